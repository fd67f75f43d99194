"""A preview of the weekly mail. Nothing is sent."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from django_recs import recommend
from django_recs.recommend import Recommendation

PICKS = 6
FOR_ANYONE = {"trending", "popular", "suggested", "featured"}


def weekly_mails(
    customers: Iterable[User], site: str, sent_before: Callable[[User], Any]
) -> Iterator[tuple[list[Recommendation], str]]:
    """Each customer's picks and mail, as a weekly job would make them: with no request."""
    lists = recommend.for_customers(customers, limit=PICKS, variety=True, exclude=sent_before)
    for customer, picks in lists:
        # A customer who is held out, or has no orders yet, gets what anyone would.
        is_personal = any(pick.reason not in FOR_ANYONE for pick in picks)
        context = {"customer": customer, "picks": picks, "site": site, "is_personal": is_personal}
        yield picks, render_to_string("demo_shop/mail.html", context)


@require_safe
@never_cache
def preview(request: HttpRequest) -> HttpResponse:
    mails, sent = {}, list[Recommendation]()
    if request.user.is_authenticated:
        site = request.build_absolute_uri("/").removesuffix("/")
        for week in ("This week", "Next week"):
            ((picks, mails[week]),) = weekly_mails([request.user], site, lambda customer: sent)
            sent.extend(picks)
    return render(request, "demo_shop/mail_preview.html", {"mails": mails.items()})
