"""Turns DEMO_DATABASE into an entry for Django's DATABASES."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit


def database_settings(location: str) -> dict[str, Any]:
    """`location` is a postgresql:// URL or the path of an SQLite file."""
    if location.startswith(("postgresql://", "postgres://")):
        url = urlsplit(location)
        return {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": unquote(url.path.removeprefix("/")),
            "USER": unquote(url.username or ""),
            "PASSWORD": unquote(url.password or ""),
            "HOST": unquote(url.hostname or ""),
            "PORT": url.port or "",
            "OPTIONS": dict(parse_qsl(url.query)),
        }
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(location).resolve(),
        "OPTIONS": {
            # Together these let a checkout wait for a rebuild's write instead of failing.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        },
    }
