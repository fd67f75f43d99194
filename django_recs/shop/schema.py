"""What a ``Shop``'s paths lead to."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import models

ModelClass: TypeAlias = type[models.Model]
AnyField: TypeAlias = "models.Field[Any, Any]"

DATES = (models.DateField,)
NUMBERS = (models.IntegerField, models.DecimalField, models.FloatField)
TEXTS = (models.CharField, models.TextField)


class ShopError(ImproperlyConfigured):
    def __init__(self, problem: str, hint: str) -> None:
        super().__init__(f"{problem} {hint}")
        self.problem = problem
        self.hint = hint


@dataclass(frozen=True, kw_only=True)
class Path:
    lookup: str
    steps: tuple[Any, ...]

    @property
    def model(self) -> Any:
        """The model at the end, or None for a plain value."""
        return self.steps[-1].related_model

    @property
    def is_many(self) -> bool:
        return any(step.many_to_many or step.one_to_many for step in self.steps)

    @property
    def key_lookup(self) -> str:
        # Not the foreign key's own value, which to_field may make something else.
        return f"{self.lookup}__pk" if self.model else self.lookup

    @property
    def key_field(self) -> AnyField:
        return key_field(self.model) if self.model else self.steps[-1]

    def key_in(self, instance: Any) -> Any:
        """The key at the path's end, or None. A foreign key that holds it costs no query."""
        for step in self.steps[:-1]:
            if (instance := getattr(instance, step.name, None)) is None:
                return None
        last = self.steps[-1]
        if not last.is_relation or (last.concrete and last.target_field.primary_key):
            key = getattr(instance, last.attname)
        else:
            key = getattr(getattr(instance, last.name, None), "pk", None)
        return None if key is None else self.key_field.to_python(key)


@dataclass(frozen=True, kw_only=True)
class Schema:
    line_model: ModelClass
    # What is recommended: the parent's model where variants have their own.
    product_model: ModelClass
    customer_model: ModelClass
    product: Path
    customer: Path
    order: Path
    date: Path
    quantity: Path | None
    guest: Path | None
    amount: Path | None
    currency: Path | None
    parent: Path | None
    category: Path | None
    texts: tuple[Path, ...]

    @property
    def variants_share_table(self) -> bool:
        return self.parent is not None and same_table(self.product.model, self.product_model)

    @property
    def takes_variant_keys(self) -> bool:
        """Whether a bare key may be a variant's. In two tables, only UUIDs never coincide."""
        fields = (self.product.key_field, key_field(self.product_model))
        are_uuids = all(isinstance(field, models.UUIDField) for field in fields)
        return self.variants_share_table or (self.parent is not None and are_uuids)


def key_field(model: ModelClass) -> AnyField:
    field: Any = model._meta.pk
    while field.is_relation:
        field = field.target_field
    return field  # type: ignore[no-any-return]


def same_table(first: ModelClass, second: ModelClass) -> bool:
    return first._meta.concrete_model is second._meta.concrete_model


def resolve(shop: Any) -> Schema:
    """Reads a ``Shop``. Raises ``ShopError`` at the first attribute that is wrong."""
    line_model = _line_model(shop.line_model)

    def path(name: str, start: ModelClass = line_model, **expected: Any) -> Path:
        return follow(start, getattr(shop, name), name, **expected)

    def optional(name: str, start: ModelClass = line_model, **expected: Any) -> Path | None:
        return None if getattr(shop, name) is None else path(name, start, **expected)

    product = path("product_field", relation=True)
    customer = path("customer_field", relation=True)
    parent = optional("parent_field", product.model, relation=True)
    product_model = (parent or product).model
    if not isinstance(shop.text_fields, list | tuple):
        raise ShopError("text_fields is not a list.", 'Write text_fields = ["title"].')
    return Schema(
        line_model=line_model,
        product_model=product_model,
        customer_model=customer.model,
        product=product,
        customer=customer,
        order=path("order_field"),
        date=path("date_field", types=DATES),
        quantity=optional("quantity_field", types=NUMBERS),
        guest=optional("guest_field", types=TEXTS),
        amount=optional("amount_field", types=NUMBERS),
        currency=optional("currency_field", types=TEXTS),
        parent=parent,
        category=optional("category_field", product_model, many=True),
        texts=tuple(
            follow(product_model, lookup, "text_fields", types=TEXTS, many=True)
            for lookup in shop.text_fields
        ),
    )


def follow(
    start: ModelClass,
    lookup: object,
    attribute: str,
    *,
    relation: bool = False,
    types: tuple[type, ...] = (),
    many: bool = False,
) -> Path:
    if not lookup or not isinstance(lookup, str):
        raise ShopError(
            f"{attribute} is {lookup!r}.",
            f"Set it to an ORM path from {start._meta.label}, which has: {_field_names(start)}.",
        )
    where = f"{attribute} = {lookup!r}"
    steps: list[Any] = []
    model: Any = start
    for name in lookup.split("__"):
        if model is None:
            raise ShopError(
                f"{where}: {steps[-1].name} is not a foreign key.", "End the path at that field."
            )
        try:
            step = model._meta.pk if name == "pk" else model._meta.get_field(name)
        except FieldDoesNotExist:
            raise ShopError(
                f"{where}: {model._meta.label} has no field {name!r}.",
                f"Join names with two underscores. Its fields are: {_field_names(model)}.",
            ) from None
        if not many and (step.many_to_many or step.one_to_many):
            raise ShopError(f"{where}: {name} leads to many rows.", "Follow foreign keys only.")
        if step.is_relation and step.related_model is None:
            raise ShopError(f"{where}: {name} is a generic relation.", "Follow a foreign key.")
        steps.append(step)
        model = step.related_model
    end = getattr(steps[-1], "output_field", steps[-1])
    if relation and model is None:
        raise ShopError(f"{where} ends at a {type(end).__name__}.", "End it at a foreign key.")
    if types and not isinstance(end, types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise ShopError(f"{where} ends at a {type(end).__name__}.", f"End it at a {wanted}.")
    path = Path(lookup=lookup, steps=tuple(steps))
    if model is not None:
        _require_single_key(model)
    return path


def _line_model(label: Any) -> ModelClass:
    try:
        model = label if isinstance(label, models.base.ModelBase) else apps.get_model(label)
    except (LookupError, ValueError, AttributeError):
        raise ShopError(
            f"line_model = {label!r} is not an installed model.",
            'Name the model of order lines as "app_label.Model"; "manage.py recs_init" finds it.',
        ) from None
    _require_single_key(model)
    return model  # type: ignore[return-value]


def _require_single_key(model: Any) -> None:
    if isinstance(model._meta.pk, models.CompositePrimaryKey):
        raise ShopError(
            f"{model._meta.label} has a composite primary key.",
            "Use a model with an integer, UUID or string key.",
        )


def _field_names(model: ModelClass) -> str:
    return ", ".join(sorted(field.name for field in model._meta.get_fields()))
