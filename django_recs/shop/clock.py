"""Purchases are dated in whole seconds, which read several times faster than datetimes.

They are Unix seconds. With ``USE_TZ = False`` the shop's wall clock is taken as UTC, as its
database takes it.
"""

from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.utils import timezone

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_timestamp(moment: datetime) -> int:
    """A naive ``moment`` is in the project's time zone."""
    zone = timezone.get_default_timezone()
    if timezone.is_naive(moment):
        moment = moment.replace(tzinfo=zone if settings.USE_TZ else UTC)
    elif not settings.USE_TZ:
        moment = moment.astimezone(zone).replace(tzinfo=UTC)
    return int(moment.timestamp())


def to_datetime(timestamp: float) -> datetime:
    moment = _EPOCH + timedelta(seconds=timestamp)
    return moment if settings.USE_TZ else moment.replace(tzinfo=None)


def now() -> int:
    return to_timestamp(timezone.now())
