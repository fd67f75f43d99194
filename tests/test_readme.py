"""Follows the README in a new ``startproject``, with the Python that README_PYTHON names."""

import os
import re
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parent.parent / "README.md"
PYTHON = os.environ.get("README_PYTHON", sys.executable)

MODELS = """
from django.db import models

class Product(models.Model):
    title = models.CharField(max_length=100)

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
VISIT = """
import importlib.resources, re
from django.contrib.staticfiles import finders
from django.test import Client
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.get(username="customer7"))
page = client.get(f"/{Product.objects.get(title='tea').pk}/").content.decode()
print(re.findall(r'recs-item">(\\w+)', page)[0])
print(client.get("/recs/customers-like-you/").json()["results"][0]["title"])
client.force_login(User.objects.create_superuser("admin"))
print(client.get("/admin/django_recs/", follow=True).status_code)
files = importlib.resources.files("django_recs")
print(bool(finders.find("django_recs/deferred.js")), (files / "py.typed").is_file())
print((files / "locale/en/LC_MESSAGES/django.po").is_file())
"""


def test_the_readmes_steps_put_a_personal_list_on_a_product_page(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}

    def python(*arguments):
        done = subprocess.run(
            [PYTHON, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def append(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)

    python("-m", "django", "startproject", "project", ".")
    append("store/__init__.py", "")
    append("store/models.py", MODELS)
    append("project/settings.py", 'INSTALLED_APPS += ["store"]\n')
    python("manage.py", "makemigrations", "store")
    python("manage.py", "migrate")
    python("manage.py", "shell", "-c", PAST_ORDERS)

    steps = README.read_text().split("## A list on your product page")[1].split("\n## ")[0]
    blocks = re.findall(r"```(\w+)\n(.*?)```", steps, re.DOTALL)
    assert len(blocks) == 4
    for language, code in blocks:
        if language == "sh":
            for command in code.splitlines():
                python(*command.split()[1:])
        else:
            name = code.split()[1]
            append(f"project/{name}" if name == "settings.py" else name, code)

    append("project/urls.py", URLS)
    shown = python("manage.py", "shell", "--verbosity=0", "-c", VISIT)
    assert shown.split() == ["cups", "cups", "200", "True", "True", "True"]
    assert 'line_model = "store.OrderLine"' in python("manage.py", "recs_init")
