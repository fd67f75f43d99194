"""Carries the caller's tenant to other threads and processes, for shops on django-tenants.

There a connection points at one tenant's schema, and every new one starts at the public schema.
"""

from typing import Any

from django.db import connections


def current() -> dict[str, str]:
    """The schema of each of this thread's connections. Empty without django-tenants."""
    used: list[Any] = list(connections.all(initialized_only=True))
    return {one.alias: one.schema_name for one in used if hasattr(one, "set_schema")}


def activate(schemas: dict[str, str]) -> None:
    for alias, schema in schemas.items():
        connections[alias].set_schema(schema)  # type: ignore[attr-defined]
