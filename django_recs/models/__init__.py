from django_recs.models.builds import Build, Part, Similarity
from django_recs.models.evaluations import Evaluation
from django_recs.models.imports import Import
from django_recs.models.pages import Overview, Preview
from django_recs.models.purchases import ForgottenCustomer, ForgottenOrder, Interest, Purchase
from django_recs.models.results import AttributionRun, Click, Earning, Erasure, Participant, Tally
from django_recs.models.rules import Rule
from django_recs.models.state import Lease, State

__all__ = [
    "AttributionRun",
    "Build",
    "Click",
    "Earning",
    "Erasure",
    "Evaluation",
    "ForgottenCustomer",
    "ForgottenOrder",
    "Import",
    "Interest",
    "Lease",
    "Overview",
    "Part",
    "Participant",
    "Preview",
    "Purchase",
    "Rule",
    "Similarity",
    "State",
    "Tally",
]
