"""Settings of the demo shop. They suit one person on loopback, never production."""

import os
from pathlib import Path

from demo_shop.database import database_settings

VAR_DIR = Path(__file__).resolve().parent.parent / "var"
VAR_DIR.mkdir(exist_ok=True)

SECRET_KEY = "only-for-the-demo-shop"
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

INSTALLED_APPS = [
    # First, so that its templates override those of django_recs and the admin.
    "demo_shop",
    "django_recs",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
]

RECS = {
    "SHOP": "demo_shop.recs.DemoShop",
    "REBUILD_DELAY": 3,
    "RESULTS": True,
    "HOLDOUT": float(os.environ.get("DEMO_HOLDOUT") or 0),
}

# Without a broker, django_recs rebuilds in a child process.
if broker_url := os.environ.get("DEMO_BROKER_URL"):
    CELERY_BROKER_URL = broker_url

DATABASES = {
    "default": database_settings(os.environ.get("DEMO_DATABASE") or str(VAR_DIR / "demo.sqlite3"))
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "demo_shop.urls"
LOGIN_URL = "customers"
# Cookies ignore ports: the default name would sign you out of your own project on this host.
SESSION_COOKIE_NAME = "demo_shop_session"
STATIC_URL = "static/"
TIME_ZONE = "UTC"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "demo_shop.context.shop",
            ],
        },
    }
]

REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
SPECTACULAR_SETTINGS = {
    "TITLE": "Demo shop recommendations",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
}
