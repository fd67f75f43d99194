"""ORM paths such as ``"order__user"``, followed through the shop's models."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, TypeAlias

from django.apps import apps
from django.conf import settings
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import models

ModelClass: TypeAlias = type[models.Model]
AnyField: TypeAlias = "models.Field[Any, Any]"

DATES = (models.DateField,)
NUMBERS = (models.IntegerField, models.DecimalField, models.FloatField)
TEXTS = (models.CharField, models.TextField)
# What may name a product or a customer in place of a foreign key.
PLAIN_KEYS = (*TEXTS, models.IntegerField, models.UUIDField)


class ShopError(ImproperlyConfigured):
    """A mistake in the ``Shop`` class, with a hint at its fix."""

    def __init__(self, problem: str, hint: str) -> None:
        super().__init__(f"{problem} {hint}")
        self.problem = problem
        self.hint = hint


@dataclass(frozen=True, kw_only=True)
class FieldPath:
    """A path that has been checked, with the model field at each of its steps."""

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
        return key_field(self.model) if self.model else _value_field(self.steps[-1])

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

    @property
    def accessors(self) -> list[str]:
        """The attribute that holds each step. A reverse relation has another name in queries."""
        return [getattr(step, "accessor_name", step.name) for step in self.steps]

    def values_in(self, instance: Any) -> list[Any]:
        """The values at the path's end, read through whatever the instance has prefetched."""
        found = [instance]
        for name in self.accessors:
            found = [value for one in found for value in _as_rows(getattr(one, name, None))]
        return found


def _as_rows(value: Any) -> list[Any]:
    if not isinstance(value, models.Manager):
        return [] if value is None else [value]
    rows = value.all()
    return list(rows) if rows.ordered else sorted(rows, key=lambda row: row.pk)


def key_field(model: ModelClass) -> AnyField:
    field: Any = model._meta.pk
    while field.is_relation:
        field = field.target_field
    return field  # type: ignore[no-any-return]


def same_table(first: ModelClass, second: ModelClass) -> bool:
    return first._meta.concrete_model is second._meta.concrete_model


def is_kind_of(model: type, base: ModelClass) -> bool:
    """Whether its rows are rows of ``base``: as a subclass, or through a proxy of either."""
    return issubclass(model, base._meta.concrete_model or base)


def is_user_model(model: ModelClass | None) -> bool:
    try:
        return model is not None and same_table(model, apps.get_model(settings.AUTH_USER_MODEL))
    except LookupError:  # The project does not use contrib.auth.
        return False


def is_one_of(field: Any, kinds: tuple[type, ...]) -> bool:
    """Also if it is only stored as one of them, as a ``CloudinaryField`` is as a ``CharField``."""
    return isinstance(field, kinds) or field.get_internal_type() in [k.__name__ for k in kinds]


def is_generic_key(field: Any) -> bool:
    """Without importing ``GenericForeignKey``, whose app may not be installed."""
    return bool(field.is_relation and field.related_model is None)


def follow(
    start: ModelClass,
    lookup: object,
    attribute: str,
    *,
    types: tuple[type, ...] = (),
    relation: bool = False,
    generic: bool = False,
    many: bool | Container[Any] = False,
) -> FieldPath:
    """Raises ``ShopError``, naming ``attribute``, unless the path is one of those asked for.

    With ``types`` or ``relation``, it must end at one of those types or at a relation; ``generic``
    also allows a generic foreign key. ``many`` allows all relations to many rows, or those in it.
    """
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
        if (step.many_to_many or step.one_to_many) and not (many is True or step in (many or ())):
            raise too_many(where, step)
        if is_generic_key(step) and not generic:
            raise ShopError(f"{where}: {name} is a generic relation.", "Follow a foreign key.")
        steps.append(step)
        model = step.related_model
    end = _value_field(steps[-1])
    if (types or relation) and not (relation if end.is_relation else is_one_of(end, types)):
        wanted = " or ".join([*["foreign key"] * relation, *(kind.__name__ for kind in types)])
        raise ShopError(f"{where} ends at a {type(end).__name__}.", f"End it at a {wanted}.")
    if model is not None:
        _require_single_key(model)
    return FieldPath(lookup=lookup, steps=tuple(steps))


def too_many(where: str, step: Any) -> ShopError:
    return ShopError(
        f"{where}: {step.name} leads to many rows.",
        "A line has one product and one order. Follow foreign keys, or a many-to-many relation "
        'that order_field crosses; "manage.py recs_init" finds the paths.',
    )


def model_named(label: Any, attribute: str, meaning: str) -> ModelClass:
    try:
        model = label if isinstance(label, models.base.ModelBase) else apps.get_model(label)
    except (LookupError, ValueError, AttributeError, TypeError):
        raise ShopError(
            f"{attribute} = {label!r} is not an installed model.",
            f'Name the model of {meaning} as "app_label.Model"; "manage.py recs_init" finds it.',
        ) from None
    _require_single_key(model)
    return model  # type: ignore[return-value]


def _value_field(step: Any) -> Any:
    return getattr(step, "output_field", step)  # That of a GeneratedField.


def _require_single_key(model: Any) -> None:
    if isinstance(model._meta.pk, models.CompositePrimaryKey):
        raise ShopError(
            f"{model._meta.label} has a composite primary key.",
            "Use a model with an integer, UUID or string key.",
        )


def _field_names(model: ModelClass) -> str:
    return ", ".join(sorted(field.name for field in model._meta.get_fields()))
