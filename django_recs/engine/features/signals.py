"""The signals that each list is scored on, with the weights that hold until some are learnt.

Most signals are logarithms, so a weight of one makes the score proportional to the signal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats
from django_recs.engine.data.packing import PRODUCT_GRAPHS, Graph

HALF_LIVES = (1, 4, 16, 64, 256)
VISIT_HALF_LIVES = (2, 8)
# Added to a count of buyers before its logarithm is taken.
SALES_FLOOR = 0.1


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    # What the merchant's console calls it; None for a fact about the caller, not the item.
    family: str | None


def certainty(shares: NDArray[Any], threshold: float) -> Floats:
    """Zero but for a share that is beyond doubt, and then large.

    A shop may have too few such cases to learn from. The default weight then keeps them on
    top, whatever was learnt of weaker evidence.
    """
    return np.asarray(20 * np.maximum(shares - threshold, 0), np.float32)


GRAPH_FAMILIES = {
    Graph.SAME_CUSTOMERS: "bought by the same customers",
    Graph.SAME_ORDER: "bought together",
    Graph.BOUGHT_NEXT: "bought next",
    Graph.SIMILAR_TEXT: "similar text",
    Graph.NEIGHBOURS_BOUGHT: "similar customers",
}
SALES = tuple(
    Signal(name, "sales")
    for name in (
        "trending",
        "buyers",
        *(f"buyers_{days}" for days in HALF_LIVES),
        *(f"new_buyers_{days}" for days in HALF_LIVES),
        "repeat_rate",
        "days_on_sale",
    )
)
LINKS = (
    *(Signal(graph.name.lower(), GRAPH_FAMILIES[graph]) for graph in Graph),
    *(Signal(f"fresh_{graph.name.lower()}", GRAPH_FAMILIES[graph]) for graph in PRODUCT_GRAPHS),
)
# The columns of ``SALES`` that are also averaged over the caller's own products.
OWN_SALES = [1, 3, 5, 12, 13]
GROUPS = {
    "links": LINKS,
    "relative_links": [Signal(f"relative_{signal.name}", signal.family) for signal in LINKS],
    "companion": [Signal("companion", GRAPH_FAMILIES[Graph.SAME_ORDER])],
    "embeddings": [
        Signal(f"{prefix}{name}", "embeddings")
        for name in ("embedding", "embedding_cosine", "audience")
        for prefix in ("", "fresh_")
    ],
    "category": [Signal("category", "category"), Signal("fresh_category", "category")],
    "exposure": [Signal("passed_over", "novelty"), Signal("share_passed_over", "novelty")],
    "sales": SALES,
    "caller": [
        Signal("history_length", None),
        Signal("idle_days", None),
        *(Signal(f"own_{SALES[column].name}", None) for column in OWN_SALES),
    ],
}
DISCOVERY = tuple(signal for group in GROUPS.values() for signal in group)
ROWS = {
    name: slice(DISCOVERY.index(group[0]), DISCOVERY.index(group[-1]) + 1)
    for name, group in GROUPS.items()
}
REORDER = (
    *(
        Signal(name, "own purchases")
        for name in (
            "times_bought",
            "quantity",
            *(f"bought_{days}" for days in HALF_LIVES),
            *(f"bought_{visits}_visits" for visits in VISIT_HALF_LIVES),
            "order_share",
        )
    ),
    *(
        Signal(name, "own rhythm")
        for name in (
            "days_since",
            "days_since_first",
            "visits_since",
            "visit_share",
            "interval",
            "due",
        )
    ),
    Signal("staple", "own purchases"),
    Signal("embedding_cosine", "embeddings"),
    Signal("fresh_embedding_cosine", "embeddings"),
    *SALES,
    Signal("history_length", None),
    Signal("visits", None),
    Signal("idle_days", None),
)

SIGNALS = {
    "customers_like_you": DISCOVERY,
    "categories": DISCOVERY,
    "also_bought": DISCOVERY,
    "similar_products": DISCOVERY,
    "buy_again": REORDER,
}
DEFAULT_WEIGHTS = {
    "customers_like_you": {
        "same_customers": 0.25,
        "fresh_same_order": 0.25,
        "companion": 1.0,
        "fresh_bought_next": 0.25,
        "neighbours_bought": 0.25,
        "embedding_cosine": 0.5,
        "trending": 0.5,
    },
    "categories": {"same_customers": 0.5, "embedding_cosine": 0.5, "trending": 0.5},
    "also_bought": {"same_order": 1.0, "companion": 1.0, "same_customers": 0.25, "trending": 0.1},
    # An alternative is described alike and shelved alike, and the same people consider it.
    "similar_products": {
        "relative_similar_text": 4.0,
        "category": 0.5,
        "relative_same_customers": 1.0,
        "embedding_cosine": 0.5,
        "trending": 0.05,
    },
    "buy_again": {
        "times_bought": 1.0,
        "bought_64": 0.5,
        "due": 0.5,
        "staple": 1.0,
        "trending": 0.25,
    },
}
