"""The app's pages in the Django admin."""

from django_recs.admin import builds, overview, preview, purchases, results, rules, similarities

__all__ = ["builds", "overview", "preview", "purchases", "results", "rules", "similarities"]
