"""What a user can say about a file, as values and as command-line flags."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.core.management import CommandError

ROLES = ("customer", "product", "order", "date", "quantity", "status", "title", "price")
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = ("point", "comma")


class ImportRefused(CommandError):
    """The message names the cause and, where there is one, the flag that settles it."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ReadOptions:
    """What a file does not say about itself. Each field has a flag in ``recs_import``."""

    # From a role to its column's header, for headers that are not known.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    date_order: str | None = None
    decimal: str | None = None
    # Of dates that name none. By default the project's.
    timezone: tzinfo | None = None
    skip_statuses: Sequence[str] = ()
    # Whether to read titles and prices.
    details: bool = True
    # Whether to yield returns too, as rows with a negative quantity.
    returns: bool = False
    # The shop's field that products will be matched by. A column of that name is preferred.
    product_field: str | None = None

    @staticmethod
    def add_arguments(parser: ArgumentParser) -> None:
        add = parser.add_argument_group("reading the file").add_argument
        for role in ROLES:
            add(f"--{role}-column", metavar="HEADER", help=f"The column that holds the {role}.")
        add("--encoding", default="utf-8", help="Such as cp1252 or utf-16.")
        add("--date-order", choices=DATE_ORDERS, help="How to read 01/02/2024.")
        add("--decimal", choices=DECIMAL_MARKS, help="The decimal mark.")
        add("--timezone", type=time_zone, help="Of dates that name none (default: TIME_ZONE).")
        add("--skip-status", action="append", metavar="VALUE", help="Skip rows with this status.")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], *, details: bool = True) -> Self:
        columns = {role: arguments[f"{role}_column"] for role in ROLES}
        return cls(
            columns={role: name for role, name in columns.items() if name},
            encoding=arguments["encoding"],
            date_order=arguments["date_order"],
            decimal=arguments["decimal"],
            timezone=arguments["timezone"],
            skip_statuses=arguments["skip_status"] or (),
            details=details,
            product_field=arguments.get("product_field"),
        )


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError) as error:
        # The one kind of error that argparse turns into a message.
        raise ValueError(name) from error
