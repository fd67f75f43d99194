"""System checks: each mistake in the set-up, with its fix."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.db import connections, router

from django_recs.conf import conf
from django_recs.db.threads import is_in_memory
from django_recs.engine.strategies import STRATEGIES
from django_recs.models import State
from django_recs.scaffold.guessing import what_else_it_is
from django_recs.scheduling import celery_runner
from django_recs.scheduling.runners import RUNNERS, get_runner
from django_recs.shop import Shop, get_shop
from django_recs.shop.paths import ShopError, is_user_model


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value < float("inf")  # type: ignore[operator]


def _is_count(value: object) -> bool:
    return type(value) is int and 1 <= value <= 1000


_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "SHOP": (lambda value: isinstance(value, str), "the dotted path of a Shop class"),
    "STRATEGY": (tuple(STRATEGIES).__contains__, f"one of {', '.join(STRATEGIES)}"),
    "NEIGHBOURS": (_is_count, "a whole number from 1 to 1000"),
    "RUNNER": ((*RUNNERS, None).__contains__, f"one of {', '.join(RUNNERS)}"),
    "REBUILD_DELAY": (lambda value: value is None or _is_number(value), "a number of seconds"),
    "MAX_AGE": (lambda value: _is_number(value) and value > 0, "a positive number of seconds"),
    "WORKERS": (_is_count, "a whole number from 1 to 1000"),
    "RESULTS": (lambda value: isinstance(value, bool), "True or False"),
    "HOLDOUT": (lambda value: _is_number(value) and value <= 0.5, "a share from 0 to 0.5"),
}


def check_setup(**kwargs: Any) -> list[CheckMessage]:
    others = (_check_shop, _check_runner, _check_database, _check_results)
    return list(_check_settings()) or [message for check in others for message in check()]


def _check_settings() -> Iterator[CheckMessage]:
    given = getattr(settings, "RECS", {})
    if not isinstance(given, dict):
        hint = 'Write RECS = {"SHOP": "store.recs.Store"}.'
        yield Error("RECS is not a dict.", hint=hint, id="django_recs.E001")
        return
    for key, value in given.items():
        if key not in _KEYS:
            close = get_close_matches(str(key).upper(), _KEYS, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(_KEYS)}."
            yield Error(f"RECS has an unknown key, {key!r}.", hint=hint, id="django_recs.E002")
        elif not _KEYS[key][0](value):
            hint = f"Set it to {_KEYS[key][1]}."
            yield Error(f'RECS["{key}"] is {value!r}.', hint=hint, id="django_recs.E003")
    for strategy in STRATEGIES.values():
        if given.get("STRATEGY") == strategy.name and not strategy.is_installed:
            yield Error(
                f'The "{strategy.name}" strategy needs the package {strategy.package}.',
                hint=f'Install the extra "{strategy.name}", or choose another strategy.',
                id="django_recs.E004",
            )


def _check_shop() -> Iterator[CheckMessage]:
    try:
        shop = get_shop()
        schema = shop.schema
    except ShopError as error:
        yield Error(error.problem, hint=error.hint, obj=conf.shop or None, id="django_recs.E005")
        return
    for name in vars(type(shop)):
        if name.endswith(("_field", "_fields", "_model", "_lookup")) and not hasattr(Shop, name):
            hint = f"Did you mean {get_close_matches(name, vars(Shop), n=1, cutoff=0)[0]}?"
            problem = f"Shop has no attribute {name}."
            yield Warning(problem, hint=hint, obj=conf.shop, id="django_recs.W001")
    if type(shop).get_customer is Shop.get_customer and not is_user_model(schema.customer_model):
        customers = f"values of {schema.customer.lookup}"
        hint = "Override get_customer(request) to return the caller's customer, or None."
        if schema.customer_model:
            customers = schema.customer_model._meta.label
        elif schema.customer.holds_addresses:
            hint += " Return only an address that is verified: anyone can sign up with another's."
        problem = f"Customers are {customers}, but get_customer returns the user."
        yield Error(problem, hint=hint, obj=conf.shop, id="django_recs.E006")
    for model in dict.fromkeys([schema.product.model, schema.product_model]):
        if what := what_else_it_is(
            model, schema.line_model, schema.order.model, schema.customer_model
        ):
            yield Error(
                f"The products would be {model._meta.label}, which holds {what}.",
                hint="Let product_field lead to what the shop sells. "
                '"manage.py recs_init" finds that, and shows some of it.',
                obj=conf.shop,
                id="django_recs.E011",
            )


def _check_runner() -> Iterator[CheckMessage]:
    if conf.runner == "celery" and celery_runner.project_app() is None:
        yield Error(
            'RECS["RUNNER"] is "celery", but the project configures no broker.',
            hint='Set CELERY_BROKER_URL, or use the "local" runner.',
            id="django_recs.E007",
        )
    if conf.workers > 1 and celery_runner.project_app() is None:
        yield Error(
            'RECS["WORKERS"] spreads a rebuild over Celery, but the project configures no broker.',
            hint="Set CELERY_BROKER_URL, or remove WORKERS.",
            id="django_recs.E008",
        )


def _check_database() -> Iterator[CheckMessage]:
    connection: Any = connections[router.db_for_write(State)]
    if connection.vendor not in ("sqlite", "postgresql", "mysql"):
        yield Error(
            f"django_recs does not support {connection.display_name}.",
            hint="Use PostgreSQL, MySQL, MariaDB or SQLite.",
            id="django_recs.E009",
        )
    if (
        connection.vendor != "sqlite"
        or is_in_memory(connection.alias)
        or not get_runner().automatic
    ):
        return
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or ""
    if mode.upper() not in ("IMMEDIATE", "EXCLUSIVE"):
        yield Error(
            'On SQLite, a checkout during a rebuild would fail with "database is locked".',
            hint=f'Add "OPTIONS": {{"transaction_mode": "IMMEDIATE"}} to '
            f'DATABASES["{connection.alias}"].',
            id="django_recs.E010",
        )


def _check_results() -> Iterator[CheckMessage]:
    if conf.holdout and not conf.results:
        yield Warning(
            'RECS["HOLDOUT"] holds nobody out while results are off.',
            hint='Set RECS["RESULTS"] to True, or remove HOLDOUT.',
            id="django_recs.W002",
        )
