from typing import TYPE_CHECKING, Any

from django.db import models

from django_recs.db import mysql

if TYPE_CHECKING:
    _CharField = models.CharField[str | int, str]
else:
    _CharField = models.CharField


class KeyField(_CharField):
    """One of the shop's keys. By default MySQL and MariaDB take "ab" and "AB" for the same."""

    def db_parameters(self, connection: Any) -> Any:
        parameters = super().db_parameters(connection)
        if connection.vendor == "mysql":
            return {**parameters, "collation": mysql.exact_collation(connection)}
        return parameters
