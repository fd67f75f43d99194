"""Finds the shop's products, categories and customers by search, and gives their keys titles."""

from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import Any

from django.contrib import messages
from django.db.models import CharField, Exists, Model, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_recs.db.bulk import KEYS_PER_QUERY, primary
from django_recs.mirror.customers import find_customers
from django_recs.models import Interest, Purchase
from django_recs.shop import get_shop, keys, title_of
from django_recs.shop.paths import key_field
from django_recs.shop.titles import model_of, titles

FOUND = 20
# No index finds a word inside a text, so only this many of the newest rows are read for one.
CUSTOMERS_READ = 50_000
PRODUCTS_READ = 250_000
_NAME_FIELDS = ("title", "name", "sku", "upc", "username", "email", "first_name", "last_name")


def search(
    kind: str, text: str, limit: int = FOUND, among: Collection[str] | None = None
) -> dict[str, str]:
    """Titles by key: an exact key first, then what an index finds, then what holds every word.

    ``among`` holds the only keys to look at, however old their rows are.
    """
    schema, text = get_shop().schema, text.replace("\x00", "").strip()[: keys.MAX_LENGTH]
    if (model := model_of(kind)) is None:
        if kind == "customer":
            return _plain_customers(text, limit)
        if among is None:
            return _plain_categories(text, limit)
        return {
            key: title
            for key, title in titles(kind, among).items()
            if text.casefold() in title.casefold()
        }
    rows = model._base_manager.order_by()
    if among is not None:
        rows = rows.filter(pk__in=[*filter(None, (keys.parse(key_field(model), k) for k in among))])
    fields = _name_fields(model)
    lookups = [field.name for field in fields]
    if kind == "product":
        lookups += [path.lookup for path in schema.texts]
        rows = schema.without_variants(rows)
    searches: list[QuerySet[Any]] = []
    if text and (key := keys.parse(key_field(model), text)):
        searches.append(rows.filter(pk=key))
    for field in fields:
        if text and (field.unique or field.db_index):  # type: ignore[attr-defined]
            # A range, as LIKE uses no index on most databases.
            starts = {"gte": text, "lt": text + "\uffff", "istartswith": text}
            matching = rows.filter(**{f"{field.name}__{how}": to for how, to in starts.items()})
            searches.append(matching.order_by(field.name))
    found: dict[str, str] = {}
    for matching in searches:
        found |= _titled(matching[:limit])
    if len(found) < limit and (lookups or not text):
        if among is None:
            rows = newest(rows, CUSTOMERS_READ if kind == "customer" else PRODUCTS_READ)
        for word in text.split()[:8]:
            anywhere = [Q(**{f"{lookup}__icontains": word}) for lookup in dict.fromkeys(lookups)]
            # A subquery, as a text in a related table would repeat the row.
            holding = model._base_manager.filter(reduce(or_, anywhere), pk=OuterRef("pk"))
            rows = rows.filter(Exists(holding))
        found |= _titled(rows[:limit])
    return dict(list(found.items())[:limit])


def keys_matching(request: HttpRequest, kind: str, text: str) -> list[str]:
    """For filtering a list in the admin. It tells the reader if some had to be left out."""
    found = list(search(kind, text, KEYS_PER_QUERY + 1))
    if len(found) > KEYS_PER_QUERY:
        notice = _("More than %(count)s names match, and only that many are used. Add a word.")
        messages.warning(request, notice % {"count": KEYS_PER_QUERY})
    return found[:KEYS_PER_QUERY]


def _titled(rows: QuerySet[Any]) -> dict[str, str]:
    return {str(row.pk): title_of(row) for row in rows}


def _name_fields(model: type[Model]) -> list["CharField[Any, Any]"]:
    names = (getattr(model, "USERNAME_FIELD", ""), *_NAME_FIELDS)
    fields = model._meta.concrete_fields
    return [field for field in fields if isinstance(field, CharField) and field.name in names]


def newest(rows: QuerySet[Any], count: int) -> QuerySet[Any]:
    """Those among the last ``count`` rows of their table, so that no query reads all of it."""
    newest_first = (
        rows.model._base_manager.using(rows.db).order_by("-pk").values_list("pk", flat=True)
    )
    beyond = list(newest_first[count : count + 1])
    return (rows.filter(pk__gt=beyond[0]) if beyond else rows).order_by("-pk")


def _plain_customers(text: str, limit: int) -> dict[str, str]:
    """The very value if anything is held under it, then those on the newest lines that hold it."""
    schema = get_shop().schema
    path, key = schema.customer, schema.customer.key_of(text)
    is_held = key and any(primary(m).filter(customer=key).exists() for m in (Purchase, Interest))
    lines = newest(schema.line_model._base_manager.all(), CUSTOMERS_READ)
    values = lines.filter(**{f"{path.lookup}__icontains": text}).order_by(path.lookup)
    found = {key: text} if is_held else {}
    for value in values.values_list(path.lookup, flat=True).distinct()[: 2 * limit]:
        found.setdefault(path.key_of(value), str(value).strip())
    return dict([(key, value) for key, value in found.items() if key][:limit])


def _plain_categories(text: str, limit: int) -> dict[str, str]:
    schema = get_shop().schema
    if schema.category is None:
        return {}
    lookup = schema.category.lookup
    products = newest(schema.product_model._base_manager.all(), PRODUCTS_READ)
    choices = schema.category.key_field.flatchoices
    labelled = [value for value, label in choices if text.casefold() in str(label).casefold()]
    matching = Q(**{f"{lookup}__icontains": text}) | Q(**{f"{lookup}__in": labelled})
    values = products.filter(matching).order_by(lookup)
    found = values.values_list(lookup, flat=True).distinct()[: limit + 1]
    return {str(value): title_of(value) for value in found if value not in (None, "")}


def row_titles(kind: str, wanted: Collection[str]) -> dict[str, str]:
    if kind != "customer" or model_of(kind):
        return titles(kind, wanted)
    found = find_customers(get_shop().schema, set(wanted))
    return {key: str(found.get(key) or _("(an address on no order in the shop)")) for key in wanted}


def attach_titles(rows: Collection[Any], **kinds: str) -> None:
    """Gives each row ``titles``: for each named field, the title of the key that it holds."""
    found = {name: row_titles(kinds[name], [getattr(row, name) for row in rows]) for name in kinds}
    for row in rows:
        row.titles = {name: (key := getattr(row, name)) and found[name][key] for name in kinds}
