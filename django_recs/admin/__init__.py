"""The app's pages in the Django admin. Importing a module registers its page."""

from django_recs.admin import builds, overview, preview, purchases, results, rules, similarities

__all__ = ["builds", "overview", "preview", "purchases", "results", "rules", "similarities"]
