"""Puts the products of a category or search page in a customer's order."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice
from typing import Any

from django.db.models import Manager, Model, QuerySet

from django_recs.conf import MAX_RANKED
from django_recs.engine.ranking import codes
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.serve import serve
from django_recs.shop import get_shop
from django_recs.shop.arguments import BadArgument, as_list, product_keys


def reorder(asked: ListRequest, products: Any) -> list[Recommendation]:
    """An instance comes back as it was given, so that the page keeps its annotations."""
    given = _at_most(products)
    served = serve(replace(asked, within=given))
    instances = [product for product in given if isinstance(product, Model)]
    if served.ranker is None:  # A fault, which is logged, must not empty the shop's own page.
        return [Recommendation(item=one, score=0.0, reason=codes.SUGGESTED) for one in instances]
    schema, by_key = get_shop().schema, defaultdict(list)
    for product in dict.fromkeys(one for one in instances if one.pk is not None):
        for key in product_keys(schema, [product]):  # A variant stands where its parent does.
            by_key[key].append(product)
    return [
        replace(found, item=item)
        for found, candidate in zip(served.recommendations, served.candidates, strict=True)
        for item in by_key.get(candidate.key, [found.item])
    ]


def _at_most(products: Any) -> list[Any]:
    """Refuses too many without reading them all."""
    if isinstance(products, QuerySet | Manager):
        products = (products.all() if isinstance(products, Manager) else products)[: MAX_RANKED + 1]
    elif hasattr(products, "__next__"):
        products = islice(products, MAX_RANKED + 1)
    if len(given := as_list(products)) > MAX_RANKED:
        raise BadArgument(f"rank takes at most {MAX_RANKED:,} products.")
    return given
