"""Finds what rides along on orders without being shopped for: gifts, tips, postage, insurance.

Sales alone cannot tell a free gift from a florist's vase. So a product needs a plain sign, its
title or its price, and must also be hardly ever bought alone. When in doubt it is shown.
"""

import re

import numpy as np

from django_recs.engine.data import Dataset, Indices
from django_recs.engine.data.purchases import Baskets

# Fewer orders cannot show that a product is not bought alone.
MIN_ORDERS = 5
HARDLY_EVER = 0.1

# In the languages that the lists' own words are shipped in. Each is a whole part of a title.
NAMES = (
    r"(\w+ )?postage( (and|&) pack(ing|aging))?|tip|gratuity|gift ?wrap(ping)?|free gift",
    r"((free|standard|express|next.day|international) )?(shipping|delivery|carriage)"
    r"( (fee|cost|charge)s?| (and|&) handling| protection| insurance)?",
    r"(standard|express)?versand(kosten)?|porto|trinkgeld|geschenkverpackung|gratisprobe",
    r"verzend(kosten|ing)|bezorgkosten|fooi|cadeauverpakking|gratis (proefmonster|cadeau)",
    r"(frais de )?livraison|frais de port|pourboire|emballage cadeau|échantillon (gratuit|offert)",
    r"(gastos de )?envío|propina|(envoltorio|envoltura) (de|para) regalo|muestra gratis",
    r"(spese di )?spedizione|mancia|confezione regalo|campione (omaggio|gratuito)",
    r"frete|portes( de envio)?|taxa de entrega|gorjeta|embrulho para presente|amostra grátis",
    r"(koszty? )?(wysyłk[ai]|dostaw[ay])|napiwek|pakowanie na prezent|darmowa próbka",
    r"(\w+ ){0,3}(insurance|sample( sachet)?)|(\w+ )?(parcel|package|order|delivery) protection",
    r"\w*versicherung|\w*verzekering|(assurance|seguro|assicurazione|ubezpieczenie)( \w+){0,2}",
    r"(配送|運送)?保険料?|[运運][费費][险險]",
    r"送料|配送料|代引き?手数料|ギフトラッピング|無料サンプル|[运運邮郵小][费費]|[赠贈]品",
)
CHARGE = re.compile("|".join(NAMES), re.IGNORECASE)
# What parts a title's name from its size, price band or kind: "Parcel insurance (up to £50)".
DETAILS = re.compile(
    r" [-–—] |[,:(/|£$€¥#\d]| (?:up to|under|over|for|by|band|tier|level|small|medium|large)\b",
    re.IGNORECASE,
)


def find_ride_alongs(dataset: Dataset, baskets: Baskets) -> Indices:
    orders = np.bincount(baskets.item, minlength=baskets.width)
    is_suspect = np.zeros(baskets.width, np.bool_)
    is_suspect[dataset.given_away] = True
    for product in np.flatnonzero(orders >= MIN_ORDERS).tolist():
        is_suspect[product] |= _names_a_charge(dataset.texts[product])
    if not (is_suspect.any() and len(baskets.item)):
        return np.empty(0, np.intp)
    # An order of suspects alone was placed for the rarest of them: the port, not the postage.
    commonness = np.where(is_suspect, orders * baskets.width + np.arange(baskets.width), -1)
    rarest = np.minimum.reduceat(commonness[baskets.item], baskets.indptr[:-1])
    alone = np.bincount(rarest[rarest >= 0] % baskets.width, minlength=baskets.width)
    return np.flatnonzero(is_suspect & (orders >= MIN_ORDERS) & (alone <= HARDLY_EVER * orders))


def _names_a_charge(text: str) -> bool:
    name = DETAILS.split(text.partition("\n")[0], maxsplit=1)[0]
    return bool(CHARGE.fullmatch(name.strip()))
