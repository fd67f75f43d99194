from django_recs.models.builds import Block, Build, Part, Similarity
from django_recs.models.imports import Import
from django_recs.models.purchases import ForgottenCustomer, ForgottenOrder, Interest, Purchase
from django_recs.models.state import Lease, State

__all__ = [
    "Block",
    "Build",
    "ForgottenCustomer",
    "ForgottenOrder",
    "Import",
    "Interest",
    "Lease",
    "Part",
    "Purchase",
    "Similarity",
    "State",
]
