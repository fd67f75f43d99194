"""How an order line names its product and its customer, and how it is put into an order."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db.models import Case, EmailField, F, IntegerField, Model, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce, NullIf

from django_recs.db.bulk import primary, rows_in
from django_recs.db.columns import in_chunks
from django_recs.shop import keys
from django_recs.shop.paths import (
    PLAIN_KEYS,
    TEXTS,
    AnyField,
    FieldPath,
    ModelClass,
    ShopError,
    follow,
    is_generic_key,
    is_kind_of,
    key_field,
    model_named,
    same_table,
)

# Begins the key of an address. No other plain key holds it, or that would be an address.
HASHED = "@"
# What shops write for a guest where there is no null.
NO_CUSTOMER = ("", "0")


@dataclass(frozen=True, kw_only=True)
class ProductPath:
    """The path from a line to its product. This class reads a foreign key."""

    lookup: str
    # The model of what is sold, which may be a variant.
    model: ModelClass
    # From what is sold: the field by which a line names it, and its parent.
    match: FieldPath
    parent: FieldPath | None

    @property
    def shares_table_with_parent(self) -> bool:
        return self.parent is not None and same_table(self.model, self.parent.model)

    @property
    def required_lookup(self) -> str:
        """A line is skipped where this is null."""
        if self.parent and not self.shares_table_with_parent:
            return f"{self.lookup}__{self.parent.lookup}"
        return self.lookup

    @property
    def value_field(self) -> AnyField:
        """The field whose values ``expression`` gives."""
        return key_field((self.parent or self).model)

    def expression(self) -> Any:
        """What is read from a line. ``translator`` makes a product's key of it."""
        return self._recommended(f"{self.lookup}__")

    def translator(self, values: Iterable[Any] | None = None) -> Callable[[Any], str] | None:
        """Gives the key for each of these values, or for any; empty if there is no such product.

        None if a line's value is the key already.
        """
        return None

    def keys_by(self, lookup: str, values: Iterable[Any] | None = None) -> Iterator[Any]:
        """Pairs of a field of what is sold and the recommended product's key, oldest first."""
        sold = primary(self.model).order_by("pk").values_list(lookup, self._recommended(""))
        if values is not None:
            return rows_in(sold, lookup, values)
        return (pair for chunk in in_chunks(sold) for pair in chunk)

    def _recommended(self, prefix: str) -> Any:
        own = F(f"{prefix}pk")
        if self.parent is None:
            return own
        parent = F(prefix + self.parent.key_lookup)
        if self.shares_table_with_parent:
            return Coalesce(parent, own, output_field=self.parent.key_field)
        return parent


@dataclass(frozen=True, kw_only=True)
class PlainProductPath(ProductPath):
    """A plain value, such as a SKU or the id in a generic foreign key.

    It is matched in Python and not by a join, as the two columns may differ in type and collation,
    have no index, or be in two databases.
    """

    field: AnyField
    # For a generic key: the lines that point at ``model``.
    of_type: Q | None

    @property
    def required_lookup(self) -> str:
        return self.lookup

    @property
    def value_field(self) -> AnyField:
        return self.field

    def expression(self) -> Any:
        # Not a filter, which could tempt a database to find an order's lines by their type.
        return Case(When(self.of_type, then=self.lookup)) if self.of_type else F(self.lookup)

    def translator(self, values: Iterable[Any] | None = None) -> Callable[[Any], str]:
        wanted = None if values is None else set(map(self._as_matched, values)) - {None}
        found: dict[str | None, str] = {}
        for value, key in self.keys_by(self.match.key_lookup, wanted):
            if value is not None and key is not None and len(str(key)) <= keys.MAX_LENGTH:
                found.setdefault(str(value), str(key))
        return lambda value: found.get(self._as_matched(value), "")

    def _as_matched(self, value: Any) -> str | None:
        """A line's value as the product's field would hold it: "007" is the integer 7."""
        own = None if value is None else keys.parse(self.value_field, value)
        return own and keys.parse(self.match.key_field, own)


def product_path(shop: Any, line_model: ModelClass) -> ProductPath:
    """Reads ``product_field``, ``product_model``, ``product_lookup`` and ``parent_field``."""
    ends: dict[str, Any] = {"relation": True, "types": PLAIN_KEYS}
    path = follow(line_model, shop.product_field, "product_field", generic=True, **ends)
    where = f"product_field = {path.lookup!r}"
    if path.model is None and shop.product_model is None:
        raise ShopError(
            f"{where} does not tell which model the products are.",
            'End it at a foreign key, or add product_model = "app_label.Model".',
        )
    model = path.model
    if shop.product_model is not None:
        model = model_named(shop.product_model, "product_model", "what is sold")
    parent = None
    if shop.parent_field is not None:
        parent = follow(path.model or model, shop.parent_field, "parent_field", relation=True)
    if path.model is not None:
        if model not in (path.model, parent and parent.model):
            raise ShopError(
                f"{where} leads to {path.model._meta.label}, not to {model._meta.label}.",
                "Remove product_model: a foreign key needs none.",
            )
        match = follow(path.model, "pk", "product_field")
        return ProductPath(lookup=path.lookup, model=path.model, match=match, parent=parent)
    of_type = None
    if generic := _generic_key(path.steps[-1]):
        prefix = "".join(f"{step.name}__" for step in path.steps[:-1])
        of_type = _points_at(model, prefix + generic.ct_field)
        path = follow(line_model, prefix + generic.fk_field, "product_field", types=PLAIN_KEYS)
    return PlainProductPath(
        lookup=path.lookup,
        field=path.key_field,
        model=model,
        parent=parent,
        match=follow(model, shop.product_lookup, "product_lookup", many=True, **ends),
        of_type=of_type,
    )


def _generic_key(field: Any) -> Any:
    """The generic key that this is, or whose id this holds: alone, the id fits any model."""
    generic_keys = filter(is_generic_key, field.model._meta.private_fields)
    return next((key for key in generic_keys if field.name in (key.name, key.fk_field)), None)


def _points_at(model: ModelClass, content_type: str) -> Q:
    """By name, as the ids of content types differ from one database to the next."""
    kinds = [
        {"app_label": kind._meta.app_label, "model": kind._meta.model_name}
        for kind in apps.get_models()
        if is_kind_of(kind, model)
        # A subclass with a primary key of its own holds other ids.
        and key_field(kind) == key_field(model)
    ]
    conditions = (Q(**{f"{content_type}__{name}": kind[name] for name in kind}) for kind in kinds)
    return reduce(or_, conditions)


@dataclass(frozen=True, kw_only=True)
class CustomerPath(FieldPath):
    """The path from a line to its customer: a foreign key, or else a plain value.

    Plain text with an @ is taken for an address, and is stored as a hash.
    """

    @property
    def holds_addresses(self) -> bool:
        """Whether a key may be a hash, which no query of the shop's tables can find."""
        return self.model is None and isinstance(self.key_field, TEXTS)

    def expression(self) -> Any:
        """What is read from a line. ``key_of`` makes a customer's key of it."""
        if self.model is None and isinstance(self.key_field, IntegerField):
            return NullIf(self.lookup, Value(0), output_field=self.key_field)
        return F(self.key_lookup)

    def of_guests(self) -> Q:
        """The lines that name no customer."""
        is_null = Q(**{f"{self.lookup}__isnull": True})
        if self.model is None and isinstance(self.key_field, IntegerField):
            return is_null | Q(**{self.lookup: 0})
        if self.holds_addresses:
            return is_null | Q(**{f"{self.lookup}__in": NO_CUSTOMER})
        return is_null

    def key_of(self, value: Any, secret: str | None = None) -> str:
        """Returns the customer's key for a value of this field, or "" for a guest."""
        text = "" if value is None else str(value)
        if self.model:
            return text
        if is_address(text):
            return HASHED + keys.guest_key(text, secret) if self.holds_addresses else ""
        # Such as "n/a", which would make one customer of all who gave no address.
        if isinstance(self.key_field, EmailField):
            return ""
        key = keys.parse(self.key_field, text.strip())
        return "" if key is None or key in NO_CUSTOMER else key


def is_address(value: Any) -> bool:
    return isinstance(value, str) and "@" in value


@dataclass(frozen=True, kw_only=True)
class Link:
    """A many-to-many relation that puts lines into orders, and how its rows lead to the lines."""

    field: Any
    # A row and its lines have the same value at these two lookups.
    row_lookup: str
    line_lookup: str

    @property
    def through(self) -> Any:
        return self.field.remote_field.through

    def rows(self, instance: Model, others: Collection[Any] | None, reverse: bool) -> QuerySet[Any]:
        """The rows that an ``m2m_changed`` with these arguments is about."""
        own, other = _sides(self.field, reverse)
        rows: QuerySet[Any] = self.through._base_manager.filter(**{own: instance})
        return rows if others is None else rows.filter(**{f"{other}__in": others})

    def lines(self, line_model: ModelClass, rows: QuerySet[Any]) -> QuerySet[Any]:
        linked = {f"{self.line_lookup}__in": rows.values(self.row_lookup)}
        return line_model._base_manager.filter(**linked)


def find_links(line_model: ModelClass, order: FieldPath) -> Iterator[Link]:
    """Yields the relations that ``order`` crosses, and any whose own table holds the lines."""
    prefix = ""
    for step in order.steps:
        if step.many_to_many:
            field = step.field if step.auto_created else step
            near, _ = _sides(field, reverse=step.auto_created)
            yield Link(field=field, row_lookup=f"{near}__pk", line_lookup=f"{prefix}pk")
        prefix += f"{step.name}__"
    for model in apps.get_models():
        for field in model._meta.local_many_to_many:
            if field.remote_field.through is line_model:
                yield Link(field=field, row_lookup="pk", line_lookup="pk")


def _sides(field: Any, reverse: bool) -> tuple[str, str]:
    """The names of the table's two foreign keys: first that of the side one starts from."""
    forward, backward = field.m2m_field_name(), field.m2m_reverse_field_name()
    return (backward, forward) if reverse else (forward, backward)
