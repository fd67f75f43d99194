"""What a row's kind and statuses say about it."""

from collections.abc import Iterable, Mapping

from django_recs.importing.values import simplify, words

# The kinds of row. A return and a cancellation each take back a purchase in another row.
PURCHASE, RETURN, CANCELLATION, VIEW, CART = "purchase", "return", "cancellation", "view", "cart"
EVENTS = (VIEW, CART)

# The reasons for skipping a row.
RETURNED, CANCELLED, NO_PURCHASE = "returned", "cancelled", "not a purchase"

_KINDS = {
    **dict.fromkeys(["return", "refund"], RETURN),
    **dict.fromkeys(["cart", "addtocart"], CART),
    "view": VIEW,
    "cancellation": CANCELLATION,
}
# Such an order was left at the payment page. A bare "pending" may also mean "not yet sent".
_UNPAID = dict.fromkeys(["pendingpayment", "wcpending"], NO_PURCHASE)
_REASONS_BY_WORD = {
    **dict.fromkeys(["returned", "returning", "refunded", "restocked", "reversed"], RETURNED),
    **dict.fromkeys(["cancel", "cancelled", "canceled", "void", "voided", "expired"], CANCELLED),
    **dict.fromkeys(["failed", "declined", "rejected", "fraud", "unfulfillable"], CANCELLED),
    **dict.fromkeys(["draft", "trash", "abandoned", "remove", "wishlist"], NO_PURCHASE),
}
# "Partially refunded" does not say which line came back.
_DOUBTS = frozenset({"partial", "partially", "partly", "not"})


class Statuses:
    """Tells which statuses stop a row from counting. ``counted`` gathers the others."""

    def __init__(self, known: Mapping[str, str], skipped: Iterable[str]) -> None:
        self.counted: set[str] = set()
        chosen = {simplify(status): f"status {status}" for status in skipped}
        self._reasons = {**_UNPAID, **known, **chosen}

    def reason_to_skip(self, statuses: Iterable[str]) -> str:
        """Empty if a row with these statuses counts."""
        statuses = [status.strip() for status in statuses if status.strip()]
        reason = next(filter(None, map(self._reason, statuses)), "")
        if not reason:
            self.counted.update(status for status in statuses if simplify(status) not in _KINDS)
        return reason

    def _reason(self, status: str) -> str:
        name, found = simplify(status), words(status)
        # WooCommerce writes wc-pending.
        if reason := self._reasons.get(name) or self._reasons.get(name.removeprefix("wc")):
            return reason
        reasons = (_REASONS_BY_WORD[word] for word in found if word in _REASONS_BY_WORD)
        return next(reasons, "") if _DOUBTS.isdisjoint(found) else ""


def kind_of(kind: str, statuses: Iterable[str]) -> str:
    """As a status, "returned" is the fate of that very line; as a kind, it is a return."""
    if simplify(kind) in ("returned", "refunded"):
        return RETURN
    return next(filter(None, (_KINDS.get(simplify(text)) for text in [kind, *statuses])), PURCHASE)
