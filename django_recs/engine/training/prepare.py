"""What a build computes before its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from django_recs.engine.data import ENOUGH_PROOF, Arrays, BuildOptions, Dataset, Times
from django_recs.engine.data.arrays import prefixed
from django_recs.engine.data.browsing import Browsing
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import MAX_PRODUCTS
from django_recs.engine.data.purchases import Baskets, CustomerItems, distinct_pairs
from django_recs.engine.data.totals import BROWSING, Totals
from django_recs.engine.data.words import title_words
from django_recs.engine.features.sales import SALES, Buyers
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training.model import fit_model
from django_recs.engine.training.ride_alongs import find_ride_alongs
from django_recs.engine.training.text import word_vectors

# The two kinds of item, as they begin the names of stored arrays.
KINDS = ("products", "categories")


@dataclass(frozen=True, kw_only=True, slots=True)
class Prepared:
    """The arrays of one build."""

    # Fitted by a full build; grows only with the catalogue. A routine build has none of its own.
    model: Arrays
    # Small, and new at every build.
    trends: Arrays
    # What the trends were computed from, for the next routine build to add to.
    totals: Arrays
    # All that ``RowBuilder`` needs.
    inputs: Arrays


def prepare(dataset: Dataset, options: BuildOptions) -> Prepared:
    """A full build."""
    tables = BuildTables(dataset, Clock.fit(purchase_times(dataset), dataset.now))
    (products, categories), (browsing, by_category) = (
        tables.pairs.values(),
        tables.browsing.values(),
    )
    # The model ends at the last product that anyone bought or looked at, as it knows no other.
    width = int(max(products.item.max(initial=-1), browsing.item.max(initial=-1))) + 1
    products, browsing = (
        replace(products, width=width),
        replace(browsing, shape=(browsing.shape[0], width)),
    )
    model = fit_model(products, categories, browsing, by_category, options)
    prepared = tables.summarise({kind: Totals() for kind in KINDS}, options)
    ride_alongs = find_ride_alongs(dataset, tables.baskets)
    trends = {**prepared.trends, "title_words": title_words(dataset.texts)}
    inputs = {**prepared.inputs, **word_inputs(dataset)}
    return replace(
        prepared, model=model, trends=trends | {"ride_alongs": ride_alongs}, inputs=inputs
    )


def purchase_times(dataset: Dataset) -> Times:
    times: Times = dataset.lines.time[_bought(dataset)]
    return times


def word_inputs(dataset: Dataset) -> Arrays:
    words = word_vectors(dataset.texts)
    arrays = {name: getattr(words, name) for name in ("data", "indices", "indptr")}
    return prefixed("words", {**arrays, "width": np.array(words.shape[1])})


def _bought(dataset: Dataset) -> Any:
    bought = dataset.lines.is_purchase
    return slice(None) if bought.all() else bought


class BuildTables:
    """A dataset's lines as the sparse tables that a build works from.

    A dataset that holds only some customers comes with the ``stored`` totals of all of them.
    """

    def __init__(self, dataset: Dataset, clock: Clock, stored: Arrays | None = None) -> None:
        shape = (len(dataset.identified), width := len(dataset.texts))
        if width > MAX_PRODUCTS:
            raise ValueError(f"A catalogue may hold {MAX_PRODUCTS:,} products, not {width:,}.")
        lines, bought = dataset.lines, _bought(dataset)
        customer, product = lines.customer[bought], lines.product[bought]
        age = clock.ages(lines.time[bought], dataset.now)
        pairs = CustomerItems.collect(shape, customer, product, age, age, lines.quantity[bought])
        pairs = replace(pairs, nameless=dataset.nameless)
        self.baskets = Baskets.collect(width, lines.order[bought], customer, product, age)
        del customer, product, age
        self.clock, self.memberships = clock, distinct_pairs(dataset.product_categories)
        grouping = self.memberships, dataset.category_count
        self.pairs = {"products": pairs, "categories": pairs.by_category(*grouping)}
        if stored is not None:
            for kind in KINDS:
                breadth = float(stored[f"{kind}.reseller_breadth"])
                self.pairs[kind] = replace(self.pairs[kind], known_reseller_breadth=breadth)
        browsing = Browsing.of_products(dataset, clock)
        self.nameless_visits = Browsing.nameless_visits(dataset, clock)
        self.browsing = {"products": browsing, "categories": browsing.by_category(*grouping)}

    def summarise(self, totals: dict[str, Totals], options: BuildOptions) -> Prepared:
        """All of a build that follows from sales, with ``totals`` filled in on the way."""
        trends = {**self.clock.save(), "memberships": self.memberships}
        for kind in KINDS:
            trends |= prefixed(kind, _sales(self.pairs[kind], self.browsing[kind], totals[kind]))
        baskets, pairs, of_products = self.baskets, self.pairs["products"], totals["products"]

        counted = pairs.trust[baskets.customer].astype(np.float64)
        order_count = max(float(of_products.sum("all orders", counted.sum())), 1)
        orders = np.bincount(baskets.item, baskets.per_entry(counted), baskets.width)
        order_share = of_products.sum("orders", orders) / order_count
        trends["products.order_share"] = order_share.astype(np.float16)
        inputs = {
            "strategy": np.array(options.strategy),
            "neighbours": np.array(options.neighbours),
            # How many buyers of each product there are for each one in these tables.
            "buyer_factor": trends["products.buyers"] / pairs.buyers.clip(1),
            "order_share": order_share,
            "order_count": np.array(order_count),
            **prefixed("pairs", pairs.save()),
            **prefixed("baskets", baskets.save()),
            "memberships": self.memberships,
            **prefixed("nameless_visits", self.nameless_visits.save()),
            **prefixed("visits", self.browsing["products"].visits().save()),
        }
        if STRATEGIES[options.strategy].exact_neighbours:
            inputs |= prefixed("category_pairs", self.pairs["categories"].save())
        saved: dict[str, Any] = {}
        for kind in KINDS:
            breadth = np.array(self.pairs[kind].reseller_breadth)
            saved |= prefixed(kind, {**totals[kind].arrays, "reseller_breadth": breadth})
        return Prepared(model={}, trends=trends, totals=saved, inputs=inputs)


def _sales(purchases: CustomerItems, browsing: Browsing, totals: Totals) -> Arrays:
    """Per item: its buyers, its trending score and its sales features."""
    buyers = Buyers(purchases, browsing, totals)
    columns = dict(zip(SALES.names, SALES.compute(buyers).astype(np.float16), strict=True))
    return {
        "buyers": totals.sum("buyers and resellers", purchases.buyers).astype(np.int32),
        "eligible": totals.sum("proof and resellers'", purchases.proof(1)) >= ENOUGH_PROOF,
        "linkable": totals.sum("proof", purchases.proof(purchases.trust)) >= ENOUGH_PROOF,
        "browsed": totals.sum(BROWSING, browsing.browsers) > 0,
        "trending": buyers.trending,
        "last_sale_age": buyers.last_sale_age,
        **prefixed("sales", columns),
    }
