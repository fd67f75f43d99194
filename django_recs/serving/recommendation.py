"""One entry of a list, and the words for why it is there."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_recs.engine.ranking.codes import PERSONAL
from django_recs.http.caching import output_is_shared
from django_recs.shop import title_of
from django_recs.shop.arguments import Listed

REASONS = {
    "customers_like_you": _("Bought by customers like you"),
    "because_you_bought": _("Goes with something you bought"),
    "because_you_viewed": _("Goes with something you looked at"),
    "bought_together": _("Often bought together"),
    "same_buyers": _("Bought by the same customers"),
    "similar": _("Similar product"),
    "viewed_together": _("Viewed by the same shoppers"),
    "buy_again": _("You bought this before"),
    "recently_viewed": _("You looked at this"),
    "trending": _("Selling now"),
    "popular": _("Popular in this shop"),
    "suggested": _("You may also like"),
    "featured": _("Picked by the shop"),
    "similar_customer": _("Buys the same products"),
}
_NAMING_A_PRODUCT = {
    "because_you_bought": _("Because you bought %(product)s"),
    "because_you_viewed": _("Because you looked at %(product)s"),
    "bought_together": _("Often bought with %(product)s"),
    "same_buyers": _("Buyers of %(product)s also bought this"),
    "similar": _("Similar to %(product)s"),
    "viewed_together": _("Shoppers who viewed %(product)s also viewed this"),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Recommendation(Listed):
    """One entry of a list: the ``item``, how well it suits, and why."""

    score: float
    # A stable code: a key of REASONS.
    reason: str
    # The product that the reason names, if there is one and the shop still shows it.
    because: Any = None

    @property
    def reason_text(self) -> str:
        if output_is_shared():
            # A card that is cached by its product would tell others what this caller bought.
            return str(_("Recommended") if self.reason in PERSONAL else REASONS[self.reason])
        if self.because is not None and self.reason in _NAMING_A_PRODUCT:
            return _NAMING_A_PRODUCT[self.reason] % {"product": title_of(self.because)}
        return str(REASONS[self.reason])
