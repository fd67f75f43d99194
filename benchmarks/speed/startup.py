"""python -m benchmarks.speed.startup: ``manage.py check`` in a new project, with and without us."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed.harness import report, seconds

ROUNDS = 30
SHOP_ONLY = """
from project.settings import *
INSTALLED_APPS += ["store"]
DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE"}
"""
WITH_APP = f"""{SHOP_ONLY}
INSTALLED_APPS += ["django_recs"]
RECS = {{"SHOP": "store.recs.Store"}}
ROOT_URLCONF = "urls_with_app"
"""
FILES = {
    "shop_only.py": SHOP_ONLY,
    "with_app.py": WITH_APP,
    "urls_with_app.py": """
from django.urls import include, path
from django_recs import recommend
from project.urls import urlpatterns
urlpatterns += [path("recs/", include("django_recs.urls"))]
""",
    "store/__init__.py": "",
    "store/models.py": """
from django.db import models
class Product(models.Model):
    pass
class Line(models.Model):
    product = models.ForeignKey(Product, models.CASCADE)
    user = models.ForeignKey("auth.User", models.CASCADE)
    order = models.IntegerField()
    date = models.DateTimeField()
""",
    "store/recs.py": """
from django_recs.shop import Shop
class Store(Shop):
    line_model = "store.Line"
    product_field, customer_field, order_field, date_field = "product", "user", "order", "date"
""",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "django", "startproject", "project", folder], check=True
        )
        Path(folder, "store").mkdir()
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        # As after an install, which compiles every module once.
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}

        def check(settings: str) -> float:
            command = [sys.executable, "manage.py", "check", f"--settings={settings}"]
            return seconds(
                lambda: subprocess.run(
                    command, cwd=folder, env=environment, check=True, capture_output=True
                )
            )

        pairs = [(check("shop_only"), check("with_app")) for _ in range(ROUNDS)]
    without, with_app = map(median, zip(*pairs, strict=True))
    report("manage.py check", f"{1000 * without:.0f} ms")
    report("with the app and its URLs", f"{1000 * with_app:.0f} ms, {with_app / without - 1:+.1%}")


if __name__ == "__main__":
    main()
