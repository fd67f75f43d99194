"""Six small shops without the usual foreign keys, each an app. A test chooses one in ``RECS``."""

from tests.databases import database
from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

SHAPES = ("mail_order", "variations", "generic", "tickets", "carts", "menus")

DATABASES = {"default": database("shapes")}
# The shops have no migrations, and their tables refer to those of contrib.auth.
DATABASES["default"].setdefault("TEST", {})["MIGRATE"] = False
ROOT_URLCONF = "tests.projects.shapes.urls"
INSTALLED_APPS = [
    *(app for app in INSTALLED_APPS if app != "tests.store"),
    *(f"tests.projects.shapes.{shape}" for shape in SHAPES),
]
RECS = {"SHOP": "tests.projects.shapes.mail_order.recs.Store"}
