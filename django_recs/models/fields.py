from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _CharField = models.CharField[str | int, str]
else:
    _CharField = models.CharField


class KeyField(_CharField):
    """One of the shop's keys. By default MariaDB takes "ab", "AB" and "ab " for the same."""

    def db_parameters(self, connection: Any) -> Any:
        parameters = super().db_parameters(connection)
        if connection.vendor == "mysql":
            return {**parameters, "collation": "utf8mb4_nopad_bin"}
        return parameters
