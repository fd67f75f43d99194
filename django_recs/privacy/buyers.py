"""Makes sure that one person never counts as two buyers of a product.

Two buyers are enough to show a product to others. ``people`` says which names are one person's.
Their histories are not joined: an address may be unverified, and an erased history stays apart.
"""

from dataclasses import replace

import numpy as np

from django_recs.db.bulk import filter_in, primary
from django_recs.mirror.key_codes import NOBODY, Codes, KeyEncoder, look_up, mix
from django_recs.mirror.lines import counted_lines
from django_recs.mirror.purchase_arrays import PurchaseArrays, read_shop
from django_recs.models import ForgottenOrder, Purchase
from django_recs.privacy.people import earlier_names, other_names
from django_recs.shop import Shop

# Some shops file every erased customer's orders under one account or address, such as "deleted".
# A name that covers more pseudonyms than this is taken for such a placeholder.
MAX_PSEUDONYMS = 2


def count_people_once(
    shop: Shop, lines: PurchaseArrays, encoder: KeyEncoder, *, from_mirror: bool = True
) -> PurchaseArrays:
    """Drops a line if the same person bought its product under a better name.

    An account comes before a guest, and a guest before an erased person's pseudonym.
    Unless the lines come ``from_mirror``, none is imported or erased, and our tables are not read.
    """
    is_guest = ~lines.is_customer & (lines.buyer != NOBODY)
    if not is_guest.any():
        return lines
    markers = primary(ForgottenOrder).filter(source=Purchase.SHOP).values_list("order", flat=True)
    is_erased = np.isin(lines.order, encoder.encode(markers if from_mirror else ()))
    person = _as_the_shop_knows_them(shop, lines, is_erased, encoder)
    customers = encoder.decode(np.unique(lines.buyer[lines.is_customer]))
    guests = encoder.decode(np.unique(lines.buyer[is_guest])) if from_mirror else []
    same = (earlier_names(shop.schema, guests) if guests else {}) | other_names(
        shop.schema, customers
    )
    person = look_up(person, encoder.encode(same), encoder.encode(same.values()), default=person)
    # Orders whose erased buyer is not known are one person's, but each is a buyer of its own.
    is_unknown = lines.buyer == encoder.encode([ForgottenOrder.UNKNOWN])
    buyer = np.where(is_unknown, mix(lines.order), lines.buyer)

    involved = np.flatnonzero(np.isin(person, person[person != buyer]))
    preference = (-lines.timestamp[involved], is_guest[involved], is_erased[involved])
    involved = involved[np.lexsort(preference)]
    pairs = mix(person[involved], lines.product[involved])
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    kept = np.ones(len(lines), np.bool_)
    kept[involved] = buyer[involved] == buyer[involved[first]][pair]
    return replace(lines, buyer=buyer)[kept]


def _as_the_shop_knows_them(
    shop: Shop, lines: PurchaseArrays, is_erased: np.typing.NDArray[np.bool_], encoder: KeyEncoder
) -> Codes:
    """Each line's buyer. For an erased one, whomever the shop's own order still names."""
    orders = encoder.decode(np.unique(lines.order[is_erased]))
    if not orders:
        return lines.buyer
    of_orders = filter_in(counted_lines(shop), shop.schema.order.key_lookup, orders)
    in_shop = PurchaseArrays.joined(read_shop(shop, encoder, of_orders))
    named = in_shop[in_shop.buyer != NOBODY]
    person = look_up(lines.order, named.order, named.buyer, default=lines.buyer)
    known_as = np.unique(np.stack([person[is_erased], lines.buyer[is_erased]]), axis=1)
    names, pseudonyms = np.unique(known_as[0], return_counts=True)
    return np.where(np.isin(person, names[pseudonyms > MAX_PSEUDONYMS]), lines.buyer, person)
