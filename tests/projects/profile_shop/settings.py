"""Customers with a profile, string keys, naive datetimes and a read replica."""

from tests.databases import database
from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

# Two databases of their own, so that the replica can lag: see replication.py.
DATABASES = {"default": database("profile"), "replica": database("profile_replica")}
DATABASE_ROUTERS = ["tests.projects.profile_shop.replication.ReplicaRouter"]
USE_TZ = False
TIME_ZONE = "America/New_York"
ROOT_URLCONF = "tests.projects.profile_shop.urls"

INSTALLED_APPS = [
    *(app for app in INSTALLED_APPS if app != "tests.store"),
    "tests.projects.profile_shop",
]
for _database in DATABASES.values():
    # The shop has no migrations, and its tables refer to those of contrib.auth.
    _database.setdefault("TEST", {})["MIGRATE"] = False

RECS = {"SHOP": "tests.projects.profile_shop.recs.Bookshop"}
