"""What the lists earn: impressions, clicks, orders and revenue. Off until ``RECS["RESULTS"]``."""

from django_recs.results.counting import record_click
from django_recs.shop.holdout import is_held_out

__all__ = ["is_held_out", "record_click"]
