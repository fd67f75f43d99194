"""The stored row of each product and customer, a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from django_recs.engine.data import Arrays, Positions, sparse
from django_recs.engine.data.arrays import pointers, section
from django_recs.engine.data.packing import CustomerData, Graph, Sums
from django_recs.engine.data.purchases import Baskets, CustomerItems
from django_recs.engine.data.sparse import Matrix
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training import graphs
from django_recs.engine.training.companions import Companions
from django_recs.engine.training.neighbours import Cosines, Peers
from django_recs.engine.training.text import Wording

SHOWN_NEIGHBOURS = 20
PRODUCT_GRAPHS = tuple(graph for graph in Graph if graph != Graph.NEIGHBOURS_BOUGHT)


@dataclass(frozen=True, slots=True)
class CustomerRow:
    """What a build stores for one customer."""

    # Nearest first. Their similarities are in the data.
    neighbours: Positions
    data: bytes


class RowBuilder:
    """A row depends on the inputs alone, never on the block that it is asked for in."""

    def __init__(self, inputs: Arrays) -> None:
        self._inputs = inputs
        self._pairs = CustomerItems.load(section("pairs", inputs))
        self._baskets = Baskets.load(section("baskets", inputs))
        self._graphs: dict[Graph, graphs.Walk | graphs.SameVisit | Wording] = {}
        self._strategy = STRATEGIES[str(inputs["strategy"])]
        self._summed = int(inputs["neighbours"])

    def product_rows(
        self, positions: Positions, wanted: Sequence[Graph] = PRODUCT_GRAPHS
    ) -> list[bytes]:
        if not len(positions):
            return []
        positions = np.asarray(positions, np.int32)
        links: dict[Any, Matrix] = {name: self._graph(name).rows(positions) for name in wanted}
        if Graph.SAME_ORDER in links:
            links |= self._companions.grade(links.pop(Graph.SAME_ORDER), positions)
        if Graph.SAME_VISIT in links and self._nameless_visits:
            by_visitors = self._nameless_visits.rows(positions)
            links[Graph.SAME_VISIT] = links[Graph.SAME_VISIT].maximum(by_visitors)
        return sparse.packed_rows(links)

    def customer_rows(self, positions: Positions) -> list[CustomerRow]:
        if not len(positions):
            return []
        positions = np.asarray(positions, np.int32)
        nearest = self._cosines.nearest(positions, max(SHOWN_NEIGHBOURS, self._summed))
        links = [b""] * len(positions)
        products = categories = [Sums()] * len(positions)
        if self._strategy.links_to_peers:
            links = sparse.packed_rows({Graph.NEIGHBOURS_BOUGHT: self._peers.links(positions)})
        elif self._strategy.exact_neighbours:
            products = _split(self._cosines.sums(nearest, self._summed))
            alike = self._category_cosines.nearest(positions, self._summed)
            categories = _split(self._category_cosines.sums(alike, self._summed))
        return [
            CustomerRow(
                nearest.indices[start:end],
                CustomerData(
                    similarities=nearest.data[start:end],
                    links=links[row],
                    products=products[row],
                    categories=categories[row],
                ).pack(),
            )
            for row, (start, end) in enumerate(pairwise(nearest.indptr.tolist()))
        ]

    def _graph(self, name: Graph) -> graphs.Walk | graphs.SameVisit | Wording:
        """Each is made when it is first needed, as a routine build needs only some."""
        inputs, baskets, pairs = self._inputs, self._baskets, self._pairs
        makers: dict[Graph, Callable[[], Any]] = {
            Graph.SAME_CUSTOMERS: lambda: graphs.same_customers(pairs, inputs["buyer_factor"]),
            Graph.SAME_ORDER: lambda: graphs.same_order(baskets, pairs),
            Graph.BOUGHT_NEXT: lambda: graphs.bought_next(baskets, pairs, inputs["buyer_factor"]),
            Graph.SIMILAR_TEXT: lambda: Wording(_vectors(section("words", inputs))),
            Graph.SAME_VISIT: lambda: graphs.SameVisit(Baskets.load(section("visits", inputs))),
        }
        if name not in self._graphs:
            self._graphs[name] = makers[name]()
        return self._graphs[name]

    @cached_property
    def _nameless_visits(self) -> graphs.NamelessVisits | None:
        visits = Baskets.load(section("nameless_visits", self._inputs))
        if len(np.unique(visits.customer)) < graphs.MIN_DAYS:
            return None
        product, category = self._inputs["memberships"].T
        bounds, width = pointers(product, visits.width), category.max(initial=0) + 1
        categories = sparse.matrix(np.ones(len(product)), category, bounds, width)
        words = _vectors(section("words", self._inputs))
        return graphs.NamelessVisits(visits, sparse.side_by_side([categories, words]))

    @cached_property
    def _companions(self) -> Companions:
        share, orders = self._inputs["order_share"], float(self._inputs["order_count"])
        return Companions(self._baskets, self._pairs, share, orders)

    @cached_property
    def _cosines(self) -> Cosines:
        return Cosines(self._pairs, exact=self._strategy.exact_neighbours)

    @cached_property
    def _category_cosines(self) -> Cosines:
        return Cosines(CustomerItems.load(section("category_pairs", self._inputs)), exact=True)

    @cached_property
    def _peers(self) -> Peers:
        return Peers(self._pairs)


def _vectors(words: Arrays) -> Matrix:
    return sparse.matrix(words["data"], words["indices"], words["indptr"], int(words["width"]))


def _split(rows: Matrix) -> list[Sums]:
    rows.sort_indices()
    return [
        Sums(rows.indices[start:end], rows.data[start:end])
        for start, end in pairwise(rows.indptr.tolist())
    ]
