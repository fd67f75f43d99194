"""A list's default heading, which says no more than is true of every item under it."""

from collections.abc import Iterable

from django.utils.translation import gettext, gettext_noop

from django_recs.engine.ranking import codes
from django_recs.lists import ALSO_BOUGHT, SIMILAR_PRODUCTS, TRENDING
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.shop.arguments import as_list

# Each heading with the reasons that bear it out, the strongest claim first.
HEADINGS: list[tuple[str, Iterable[str]]] = [
    (gettext_noop("Picked by the shop"), set()),
    (ALSO_BOUGHT.heading, {codes.BOUGHT_TOGETHER}),
    (SIMILAR_PRODUCTS.heading, {codes.SIMILAR}),
    (TRENDING.heading, {codes.TRENDING}),
    (gettext_noop("Customers also bought"), {codes.BOUGHT_TOGETHER, codes.SAME_BUYERS}),
    (gettext_noop("Popular in this shop"), {codes.TRENDING, codes.POPULAR}),
]


def heading_of(asked: ListRequest, recommendations: Iterable[Recommendation]) -> str:
    list_type = asked.list_type
    # A pinned item is where the merchant wants it, under any heading.
    reasons = {found.reason for found in recommendations} - {codes.FEATURED}
    if list_type.ranks != "products":
        return gettext(list_type.heading)
    is_personal = bool(reasons & codes.PERSONAL)
    if list_type.is_personal and not as_list(asked.product):
        # No product is on the page, so an item that is linked to one follows the caller's cart.
        is_personal = bool(reasons & codes.own_reasons(list_type))
    # What was only looked at is neither alike nor bought. Nor is what is only alike bought.
    own = codes.own_reasons(list_type) - {codes.VIEWED_TOGETHER, codes.RECENTLY_VIEWED}
    if is_personal:
        own -= {codes.SIMILAR}
    if reasons and reasons <= own and is_personal == list_type.is_personal:
        return gettext(list_type.heading)
    for heading, bearing_out in HEADINGS if not is_personal else ():
        if reasons.issubset(bearing_out):
            return gettext(heading)
    return gettext("Recommended for you") if is_personal else gettext("You may also like")
