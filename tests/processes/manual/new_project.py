"""A new ``startproject`` with a small shop, in which tests follow the manual's own code blocks."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]

MODELS = """
from django.db import models

class Product(models.Model):
    title = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=8, decimal_places=2, default=5)
    photo = models.FileField(default="photo.jpg")
    category = models.CharField(max_length=100, default="All")

    def get_absolute_url(self):
        return f"/{self.pk}/"

class Order(models.Model):
    user = models.ForeignKey("auth.User", models.SET_NULL, null=True)
    placed_at = models.DateTimeField(auto_now_add=True)

class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    product = models.ForeignKey(Product, models.CASCADE)
"""
URLS = """
from django.urls import include
from django.views.generic import DetailView
from store.models import Product
urlpatterns += [
    path("<int:pk>/", DetailView.as_view(model=Product, template_name="store/product.html")),
    path("recs/", include("django_recs.urls")),
]
"""
PAST_ORDERS = """
for number, basket in enumerate([["tea", "cups"]] * 3 + [["tyres", "oil", "map"]] * 4 + [["tea"]]):
    order = Order.objects.create(user=User.objects.create(username=f"customer{number}"))
    for title in basket:
        order.orderline_set.create(product=Product.objects.get_or_create(title=title)[0])
"""


def blocks(page, heading):
    """The language and the code of each block under a heading of a page."""
    section = (ROOT / page).read_text(encoding="utf-8").split(f"## {heading}\n")[1]
    return re.findall(r"```(\w+)\n(.*?)```", section.split("\n## ")[0], re.DOTALL)


class Project:
    def __init__(self, folder):
        self.folder = folder

    def start(self):
        """A shop with past orders, which does not know of the app yet."""
        self.python("-m", "django", "startproject", "project", ".")
        self.append("store/__init__.py", "")
        self.append("store/models.py", MODELS)
        self.append("settings.py", 'INSTALLED_APPS += ["store"]\n')
        self.manage("makemigrations", "store")
        self.manage("migrate")
        self.shell(PAST_ORDERS)

    def add_urls(self):
        self.append("project/urls.py", URLS)

    def follow(self, steps):
        """Runs each block of commands, and adds any other to the file that its first line names."""
        for language, code in steps:
            if language == "sh":
                for command in code.replace("\\\n", " ").splitlines():
                    self.python(*shlex.split(command)[1:])
            else:
                # A class that goes on from "..." takes the rest from the one before it.
                code = re.sub(r"class (\w+)\(\w+\):\n    \.\.\.", r"class \1(\1):", code)
                self.append(code.split()[1], code)

    def path(self, name):
        return self.folder / ("project/settings.py" if name == "settings.py" else name)

    def append(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        with self.path(name).open("a", encoding="utf-8") as file:
            file.write(text)

    def shell(self, code):
        """The lines that the code prints. It has all the models imported."""
        return self.manage("shell", "--verbosity=0", "-c", code).splitlines()

    def manage(self, *arguments):
        return self.python("manage.py", *arguments)

    def python(self, *arguments):
        """Answers yes to a question. Only the test runner may write to standard error."""
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env={k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"},
            input="yes",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert re.fullmatch(r"|.*\nRan [1-9].*\nOK\n.*", done.stderr, re.DOTALL), done.stderr
        return done.stdout
