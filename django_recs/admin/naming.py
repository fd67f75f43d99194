"""The shop's products, categories and customers: their titles, and a search for them."""

from collections.abc import Collection
from typing import Any

from django.db.models import CharField, Model, Q, QuerySet
from django.utils.translation import gettext as _

from django_recs.db.bulk import batched
from django_recs.shop import get_shop, keys, title_of
from django_recs.shop.schema import ModelClass, key_field

FOUND = 20
# No index finds a word inside a text, so only this many of the newest rows are read for one.
CUSTOMERS_READ = 50_000
PRODUCTS_READ = 250_000
_NAME_FIELDS = ("title", "name", "sku", "upc", "username", "email", "first_name", "last_name")


def load(model: ModelClass, wanted: Collection[str]) -> dict[str, Any]:
    """The rows that have these keys, also those that the shop hides."""
    parsed = [key for text in set(wanted) if text and (key := keys.parse(key_field(model), text))]
    rows = model._base_manager.order_by()
    return {str(row.pk): row for batch in batched(parsed) for row in rows.filter(pk__in=batch)}


def titles(kind: str, wanted: Collection[str]) -> dict[str, str]:
    """``kind`` is "product", "category" or "customer". Every wanted key gets a title."""
    if (model := model_of(kind)) is None:
        return {key: key for key in wanted}
    found = load(model, wanted)
    return {key: title_of(found[key]) if key in found else _("(deleted)") for key in wanted}


def attach_titles(rows: Collection[Any], **kinds: str) -> None:
    """Gives each row ``titles``: for each named field, the title of the key that it holds."""
    found = {name: titles(kinds[name], [getattr(row, name) for row in rows]) for name in kinds}
    for row in rows:
        row.titles = {name: (key := getattr(row, name)) and found[name][key] for name in kinds}


def model_of(kind: str) -> ModelClass | None:
    """None for categories that are plain values."""
    schema = get_shop().schema
    if kind == "category":
        return schema.category.model if schema.category else None
    return schema.customer_model if kind == "customer" else schema.product_model


def search(kind: str, text: str) -> dict[str, str]:
    """Titles by key: an exact key first, then what an index finds, then what holds every word."""
    schema, text = get_shop().schema, text.replace("\x00", "").strip()[: keys.MAX_LENGTH]
    if (model := model_of(kind)) is None:
        return _plain_categories(text)
    rows = model._base_manager.order_by()
    fields = _name_fields(model)
    lookups = [field.name for field in fields]
    if kind == "product":
        lookups += [path.lookup for path in schema.texts]
        if schema.parent and schema.variants_share_table:
            rows = rows.filter(**{f"{schema.parent.lookup}__isnull": True})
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
        found |= _titled(matching)
    if len(found) < FOUND and (lookups or not text):
        recent = _newest(rows, CUSTOMERS_READ if kind == "customer" else PRODUCTS_READ)
        for word in text.split()[:8]:
            anywhere = [(f"{lookup}__icontains", word) for lookup in dict.fromkeys(lookups)]
            recent = recent.filter(Q(*anywhere, _connector=Q.OR))
        found |= _titled(recent)
    return dict(list(found.items())[:FOUND])


def _titled(rows: QuerySet[Any]) -> dict[str, str]:
    return {str(row.pk): title_of(row) for row in rows[:FOUND]}


def _name_fields(model: type[Model]) -> list["CharField[Any, Any]"]:
    names = (getattr(model, "USERNAME_FIELD", ""), *_NAME_FIELDS)
    fields = model._meta.concrete_fields
    return [field for field in fields if isinstance(field, CharField) and field.name in names]


def _newest(rows: QuerySet[Any], count: int) -> QuerySet[Any]:
    newest_first = rows.model._base_manager.order_by("-pk").values_list("pk", flat=True)
    beyond = list(newest_first[count : count + 1])
    return (rows.filter(pk__gt=beyond[0]) if beyond else rows).order_by("-pk")


def _plain_categories(text: str) -> dict[str, str]:
    schema = get_shop().schema
    if schema.category is None:
        return {}
    lookup = schema.category.lookup
    products = _newest(schema.product_model._base_manager.all(), PRODUCTS_READ)
    values = products.filter(**{f"{lookup}__icontains": text}).order_by(lookup)
    found = values.values_list(lookup, flat=True).distinct()[: FOUND + 1]
    return {str(value): str(value) for value in found if value not in (None, "")}
