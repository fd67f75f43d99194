from django_recs.models.builds import Build, Part, Similarity
from django_recs.models.erasures import Erasure, ForgottenOrder
from django_recs.models.evaluations import Evaluation
from django_recs.models.imports import Import
from django_recs.models.pages import Overview, Preview
from django_recs.models.purchases import Interest, InterestRow, Purchase, PurchaseRow, Removal
from django_recs.models.results import AttributionRun, Click, Earning, Participant, Tally
from django_recs.models.rules import Rule
from django_recs.models.state import Lease, State

__all__ = [
    "AttributionRun",
    "Build",
    "Click",
    "Earning",
    "Erasure",
    "Evaluation",
    "ForgottenOrder",
    "Import",
    "Interest",
    "InterestRow",
    "Lease",
    "Overview",
    "Part",
    "Participant",
    "Preview",
    "Purchase",
    "PurchaseRow",
    "Removal",
    "Rule",
    "Similarity",
    "State",
    "Tally",
]
