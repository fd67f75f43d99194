"""The demo's own settings, whatever database and broker the environment names."""

from demo_shop.database import database_settings
from demo_shop.settings import *  # noqa: F403
from demo_shop.settings import RECS

DATABASES = {"default": database_settings("unused.sqlite3")}
RECS = {**RECS, "RUNNER": "manual"}
