"""Oscar's own product page, through all its middleware, with and without two lists."""

import random
import tempfile
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import connection
from django.test import Client, override_settings
from django.test.utils import CaptureQueriesContext

from benchmarks.speed.harness import latencies, report

PICTURE = "product.png"
VISITS = 100
TEMPLATE = """{% extends "oscar/catalogue/detail.html" %}{% load recs %}
{% block content %}{{ block.super }}
  {% if request.GET.lists == "drawn" %}
    {% recs "also_bought" product=product limit=4 %}
    {% recs "customers_like_you" product=product limit=4 %}
  {% elif request.GET.lists == "fetched" %}
    {% get_recs "also_bought" product=product limit=4 as companions %}
    {% get_recs "customers_like_you" product=product limit=4 as picks %}
  {% endif %}
{% endblock %}"""
CASES = {
    "product page": "none",
    "with two lists of four, not drawn": "fetched",
    "with two lists of four, as Oscar's cards": "drawn",
}


def measure_page() -> None:
    from PIL import Image

    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", (400, 400)).save(Path(folder, PICTURE))
        page = Path(folder, "oscar/catalogue/detail.html")
        page.parent.mkdir(parents=True)
        page.write_text(TEMPLATE)
        templates: Any = deepcopy(settings.TEMPLATES)
        templates[0]["DIRS"] = [folder]
        with override_settings(TEMPLATES=templates, MEDIA_ROOT=folder):
            _measure(_visits())


def _measure(visits: list[tuple[Client, str]]) -> None:
    calls = {name: partial(_open, lists) for name, lists in CASES.items()}
    times = latencies(calls, visits)
    plain = times["product page"][0]
    for name, (middle, _) in times.items():
        with CaptureQueriesContext(connection) as queries:
            calls[name](visits[0])
        report(name, f"{middle:.1f} ms ({middle / plain:.2f}×), {len(queries)} queries")


def _visits() -> list[tuple[Client, str]]:
    """Each is a customer who is signed in, and a product's address."""
    from oscar.core.loading import get_model

    products = list(get_model("catalogue", "Product").objects.order_by("pk")[:1000])
    visits: list[tuple[Client, str]] = []
    for customer, product in zip(
        get_user_model().objects.order_by("pk")[:VISITS],
        random.Random(0).sample(products, VISITS),
        strict=True,
    ):
        client = Client()
        client.force_login(customer)
        client.handler = visits[0][0].handler if visits else client.handler  # One middleware chain.
        visits.append((client, product.get_absolute_url()))
    return visits


def _open(lists: str, visit: tuple[Client, str]) -> None:
    client, url = visit
    response = client.get(url, {"lists": lists})
    assert response.status_code == 200
    assert response.content.count(b'class="recs-item ') == (8 if lists == "drawn" else 0)
