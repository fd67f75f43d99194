"""A shop that leaves cascades to the database, as Django does since 6.1."""

from tests.databases import database
from tests.settings import *  # noqa: F403

DATABASES = {"default": database("cascades")}
INSTALLED_APPS = ["tests.projects.cascades", "django_recs"]
RECS = {"SHOP": "tests.projects.cascades.recs.Store"}
