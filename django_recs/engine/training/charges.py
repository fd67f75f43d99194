"""Knows a charge by its title. Postage depends on who orders, so its sales do not give it away."""

import re
from collections.abc import Sequence

import numpy as np

from django_recs.engine.data import Indices

# Each is a whole title, in one of the languages that the lists' own words are shipped in.
NAMES = (
    r"(\w+ )?postage( (and|&) pack(ing|aging))?|tip|gratuity|gift ?wrap(ping)?|free (gift|sample)",
    r"((free|standard|express|next.day|international) )?(shipping|delivery|carriage)"
    r"( (fee|cost|charge)s?| (and|&) handling| protection| insurance)?",
    r"(standard|express)?versand(kosten)?|porto|trinkgeld|geschenkverpackung|gratisprobe",
    r"verzend(kosten|ing)|bezorgkosten|fooi|cadeauverpakking|gratis (proefmonster|cadeau)",
    r"(frais de )?livraison|frais de port|pourboire|emballage cadeau|échantillon (gratuit|offert)",
    r"(gastos de )?envío|propina|(envoltorio|envoltura) (de|para) regalo|muestra gratis",
    r"(spese di )?spedizione|mancia|confezione regalo|campione (omaggio|gratuito)",
    r"frete|portes( de envio)?|taxa de entrega|gorjeta|embrulho para presente|amostra grátis",
    r"(koszty? )?(wysyłk[ai]|dostaw[ay])|napiwek|pakowanie na prezent|darmowa próbka",
    r"送料|配送料|代引き?手数料|ギフトラッピング|無料サンプル|[运運邮郵小][费費]|[赠贈]品",
)
CHARGE = re.compile("|".join(NAMES), re.IGNORECASE)


def named_as_charges(texts: Sequence[str]) -> Indices:
    return np.flatnonzero([bool(CHARGE.fullmatch(t.partition("\n")[0].strip())) for t in texts])
