"""A shop in the shape of Saleor: no admin, sessions, contrib.auth, DRF or templates."""

from tests.databases import database

SECRET_KEY = "for tests only"
DATABASES = {"default": database("headless")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
ROOT_URLCONF = "tests.projects.headless.urls"
AUTH_USER_MODEL = "headless.User"

INSTALLED_APPS = ["tests.projects.headless", "django_recs"]
MIDDLEWARE = ["tests.projects.headless.middleware.identify_caller"]

RECS = {"SHOP": "tests.projects.headless.recs.Storefronts"}
