"""Each list for one customer or product, as the shop would show it, and why each item is there."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import router
from django.db.models import Model
from django.http import Http404, HttpRequest
from django.utils.translation import gettext

from django_recs import recommend, results
from django_recs.admin import searching
from django_recs.admin.read_only import PageAdmin, has_perm
from django_recs.admin.searching import FOUND
from django_recs.db.bulk import primary
from django_recs.db.guard import savepoint
from django_recs.http.caller import OnBehalf
from django_recs.lists import LISTS
from django_recs.models import Preview, Purchase, State
from django_recs.serving.request import ListRequest, Recommendation
from django_recs.shop import get_shop, title_of
from django_recs.shop.arguments import customer_key, find, model_of, titles

if TYPE_CHECKING:
    from django_recs.serving.rank import Candidate

logger = logging.getLogger("django_recs")

PURCHASES_SHOWN = 10
# Of the evidence for an item, and of the products behind it, this many are shown.
SHOWN = 3


class PreviewRequest(OnBehalf):
    """Only staff see what it leads to, so it may borrow what else the shop's middleware has set."""

    def __init__(self, request: HttpRequest, customer: Any = None) -> None:
        self._real = request
        super().__init__(request, customer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@admin.register(Preview)
class PreviewAdmin(PageAdmin):
    """Choosing or seeing a customer also needs the permission ``view_purchase``."""

    template = "admin/django_recs/preview.html"

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        sees_customers = has_perm(request, "view_purchase")
        if request.GET.get("customer") and not sees_customers:
            raise PermissionDenied
        customer, product = _chosen(request, "customer"), _chosen(request, "product")
        text = request.GET.get("q", "").strip()
        context = {
            "q": text,
            "sees_customers": sees_customers,
            "customer": customer,
            "product": product,
            "customer_title": customer and _named(customer)[1],
            "product_title": product and title_of(product),
        }
        if text:
            kinds = ["product", "customer"] if sees_customers else ["product"]
            found = {kind: searching.search(request, kind, text, FOUND + 1) for kind in kinds}
            if sees_customers and model_of("customer") is None:
                found["customer"] = {value: value for value in found["customer"].values()}
            context["found"] = {kind: list(found[kind].items())[:FOUND] for kind in kinds}
            context["has_more"] = any(len(matches) > FOUND for matches in found.values())
            return context
        context["lists"] = list(_lists(PreviewRequest(request, customer), customer, product))
        return {**context, **(_about(customer) if customer else {})}


def _chosen(request: HttpRequest, kind: str) -> Any:
    """Returns the customer or the product that the address names, if it names one."""
    key = request.GET.get(kind)
    chosen = find(kind, key) if key else None
    if key and chosen is None:
        raise Http404
    return chosen


def _lists(request: HttpRequest, customer: Any, product: Any) -> Iterator[dict[str, Any]]:
    """Yields each list that fits what was chosen, with its entries or else its error."""
    has_categories = get_shop().schema.category is not None
    lists = [one for one in LISTS.values() if has_categories or not one.holds_categories]
    if product:
        shown = [one for one in lists if one.product != "no"]
        shown.sort(key=lambda one: one.is_personal)
    elif customer:
        shown = [one for one in lists if one.is_personal]
    else:
        shown = [one for one in lists if one.product != "required" and one.ranks == "products"]
    for list_type in shown:
        # Given a customer, "also bought" would be the list of their cart, and not of the page.
        whose = customer if list_type.is_personal else None
        asked = ListRequest(list_type=list_type, customer=whose, product=product, request=request)
        try:
            with savepoint(router.db_for_read(State)):
                entries = _entries(asked)
            yield {"type": list_type, "entries": entries}
        except Exception as error:  # Most likely in the shop's hooks, and what staff came to see.
            logger.exception("The list %s could not be previewed.", list_type.name)
            yield {"type": list_type, "error": f"{type(error).__name__}: {error}"}


def _named(customer: Any) -> tuple[Any, str]:
    """What a link calls the customer, and their title. A plain value is both."""
    if isinstance(customer, Model):
        return customer.pk, title_of(customer)
    return customer, str(customer)


def _about(customer: Any) -> dict[str, Any]:
    key = customer_key(get_shop().schema, customer)
    purchases = primary(Purchase).filter(customer=key).order_by("-timestamp", "-pk")
    latest = list(purchases[:PURCHASES_SHOWN])
    names = titles("product", [purchase.product for purchase in latest])
    return {
        "is_held_out": results.is_held_out(customer),
        "purchases": [(purchase, names[purchase.product]) for purchase in latest],
        "neighbours": [
            (*_named(one.item), one.score) for one in recommend.similar_customers(customer)
        ],
    }


@dataclass(kw_only=True)
class ExplainedItem:
    """One item of a list, with what the rules did to it and what its score is made of."""

    recommendation: Recommendation
    candidate: "Candidate"
    title: str
    # Kinds of evidence, and titles of products, each with its percentage.
    shares: list[tuple[str, int]] = field(default_factory=list)
    sources: list[tuple[str, int]] = field(default_factory=list)


def _entries(asked: ListRequest) -> list[ExplainedItem]:
    """Serves a list without counting it, and explains each item."""
    from django_recs.serving.serve import make_lists  # It loads NumPy.

    (served,) = make_lists([asked])
    ranking = served.ranked and served.ranked.ranking
    entries = []
    for found, candidate in zip(served.recommendations, served.candidates, strict=True):
        entry = ExplainedItem(recommendation=found, candidate=candidate, title=title_of(found.item))
        if ranking and not candidate.is_pinned:
            shares, sources = ranking.explain(candidate.key)
            entry.shares = _largest([(gettext(family), share) for family, share in shares.items()])
            entry.sources = _largest([one for one in sources[:SHOWN] if one[0] != candidate.key])
        entries.append(entry)
    names = titles("product", [key for entry in entries for key, _share in entry.sources])
    for entry in entries:
        entry.sources = [(names[key], share) for key, share in entry.sources]
    return entries


def _largest(shares: list[tuple[str, float]]) -> list[tuple[str, int]]:
    largest = sorted(shares, key=lambda pair: -pair[1])[:SHOWN]
    return [(name, round(share * 100)) for name, share in largest if share >= 0.01]
