"""Makes sure that an erased person never counts as two buyers of a product.

Two buyers are enough to show a product to others, so one person must not pass for two.
"""

from dataclasses import replace

import numpy as np

from django_recs.db.bulk import filter_in, primary
from django_recs.mirror.arrays import PurchaseArrays, read_shop
from django_recs.mirror.codes import NOBODY, KeyEncoder, look_up, mix
from django_recs.mirror.lines import counted_lines
from django_recs.models import ForgottenOrder, Purchase
from django_recs.shop import Shop

# Some shops file every erased customer's orders under one account or address, such as "deleted".
# A name that covers more pseudonyms than this is taken for such a placeholder.
MAX_PSEUDONYMS = 2


def count_erased_once(shop: Shop, lines: PurchaseArrays, encoder: KeyEncoder) -> PurchaseArrays:
    """Drops an erased line if the same person may have bought its product under another name.

    That is someone who ordered again after being forgotten, or any two orders whose erased buyer
    is not known. Each of those orders becomes a buyer of its own, so that nothing links them.
    """
    markers = primary(ForgottenOrder).filter(source=Purchase.SHOP)
    is_erased = np.isin(lines.order, encoder.encode(markers.values_list("order", flat=True)))
    if not (orders := encoder.decode(np.unique(lines.order[is_erased]))):
        return lines
    of_orders = filter_in(counted_lines(shop), shop.schema.order.key_lookup, orders)
    in_shop = PurchaseArrays.joined(read_shop(shop, encoder, of_orders))
    named = in_shop[in_shop.buyer != NOBODY]
    person = look_up(lines.order, named.order, named.buyer, default=lines.buyer)
    known_as = np.unique(np.stack([person[is_erased], lines.buyer[is_erased]]), axis=1)
    names, pseudonyms = np.unique(known_as[0], return_counts=True)
    person = np.where(np.isin(person, names[pseudonyms > MAX_PSEUDONYMS]), lines.buyer, person)
    is_unknown = lines.buyer == encoder.encode([ForgottenOrder.UNKNOWN])
    buyer = np.where(is_unknown, mix(lines.order), lines.buyer)

    # For each person and product, one buyer keeps their lines: the one who is not erased, if any.
    involved = np.flatnonzero(np.isin(person, person[is_erased]))
    involved = involved[np.lexsort((-lines.timestamp[involved], is_erased[involved]))]
    pairs = mix(person[involved], lines.product[involved])
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    kept = np.ones(len(lines), np.bool_)
    kept[involved] = buyer[involved] == buyer[involved[first]][pair]
    return replace(lines, buyer=buyer)[kept]
