"""How a line names its customer: by a foreign key, an e-mail address, or an id from elsewhere."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from django.db.models import EmailField, F, IntegerField, Q, Value
from django.db.models.functions import NullIf

from django_recs.shop import keys
from django_recs.shop.paths import PLAIN_KEYS, TEXTS, FieldPath, ModelClass, follow

# Begins the key of an address. No other plain key holds it, or that would be an address.
HASHED = "@"
# What shops write for a guest where there is no null.
NO_CUSTOMER = ("", "0")


@dataclass(frozen=True, kw_only=True)
class CustomerPath(FieldPath):
    """The path from a line to its customer. This class reads a foreign key."""

    @property
    def holds_addresses(self) -> bool:
        """Whether a key may be a hash, which no query of the shop's tables can find."""
        return False

    def expression(self) -> Any:
        """What is read from a line. ``key_of`` makes a customer's key of it."""
        return F(self.key_lookup)

    def of_guests(self) -> Q:
        """The lines that name no customer."""
        return Q(**{f"{self.lookup}__isnull": True})

    def key_of(self, value: Any, secret: str | None = None) -> str:
        """Empty for a guest."""
        return "" if value is None else str(value)


@dataclass(frozen=True, kw_only=True)
class PlainCustomerPath(CustomerPath):
    """A plain value. Any text with an @ is taken for an address, and is stored as a hash."""

    @property
    def holds_addresses(self) -> bool:
        return isinstance(self.key_field, TEXTS)

    def expression(self) -> Any:
        if isinstance(self.key_field, IntegerField):
            return NullIf(self.lookup, Value(0), output_field=self.key_field)
        return F(self.lookup)

    def of_guests(self) -> Q:
        if isinstance(self.key_field, IntegerField):
            return super().of_guests() | Q(**{self.lookup: 0})
        if self.holds_addresses:
            return super().of_guests() | Q(**{f"{self.lookup}__in": NO_CUSTOMER})
        return super().of_guests()

    def key_of(self, value: Any, secret: str | None = None) -> str:
        text = "" if value is None else str(value).strip()
        if is_address(text):
            return HASHED + keys.guest_key(text, secret) if self.holds_addresses else ""
        # Such as "n/a", which would make one customer of all who gave no address.
        if isinstance(self.key_field, EmailField):
            return ""
        key = keys.parse(self.key_field, text)
        return "" if key is None or key in NO_CUSTOMER else key


def is_address(value: Any) -> bool:
    return isinstance(value, str) and "@" in value


def customer_path(shop: Any, line_model: ModelClass, many: Container[Any]) -> CustomerPath:
    """Reads ``customer_field``, which may cross the relations in ``many``."""
    path = follow(
        line_model,
        shop.customer_field,
        "customer_field",
        relation=True,
        types=PLAIN_KEYS,
        many=many,
    )
    kind = CustomerPath if path.model else PlainCustomerPath
    return kind(lookup=path.lookup, steps=path.steps)
