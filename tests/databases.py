"""The database that a test project runs on, chosen by the environment."""

import os


def database(project):
    """TEST_DATABASE_NAME keeps runs at the same time apart; TEST_DATABASE_PORT picks a server."""
    vendor = os.environ.get("TEST_DATABASE", "sqlite")
    if vendor == "sqlite":
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": ":memory:",
            "OPTIONS": {"transaction_mode": "IMMEDIATE"},
        }
    vendor = "mysql" if vendor == "mariadb" else vendor
    server = {
        "postgresql": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": "postgres",
            "USER": "postgres",
        },
        "mysql": {
            "ENGINE": "django.db.backends.mysql",
            "NAME": "mysql",
            "USER": "root",
            "OPTIONS": {"charset": "utf8mb4"},
        },
    }[vendor]
    name = f"test_{os.environ.get('TEST_DATABASE_NAME', 'recs')}_{project}"
    charset = {"CHARSET": "utf8mb4"} if vendor == "mysql" else {}
    return {
        **server,
        "HOST": "127.0.0.1",
        "PORT": os.environ.get("TEST_DATABASE_PORT", ""),
        "TEST": {"NAME": name, **charset},
    }
