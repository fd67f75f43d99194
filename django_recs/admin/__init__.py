"""The app's pages in the Django admin. Importing a module registers its page."""

from django_recs.admin import data_tables, overview, preview, results_page, rule_pages

__all__ = ["data_tables", "overview", "preview", "results_page", "rule_pages"]
