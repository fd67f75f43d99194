"""Order lines, reduced to the two tables that a build works from."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from django_recs.engine.data import (
    ENOUGH_PROOF,
    NAMED_PROOF,
    NAMELESS_PROOF,
    Arrays,
    Floats,
    Positions,
    no_positions,
    sparse,
)
from django_recs.engine.data.arrays import distinct_pairs, pointers, ranges, run_starts
from django_recs.engine.data.sparse import Matrix

# Squares of larger quantities would overflow.
MAX_QUANTITY = 1e15
# No one is taken for a reseller with this many products or fewer.
MIN_RESELLER_PRODUCTS = 5


@dataclass(frozen=True, kw_only=True)
class SparseTable:
    """A sparse matrix's layout, to which subclasses add columns."""

    indptr: NDArray[Any]
    item: Positions
    width: int

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        columns: dict[str, Any] = {**arrays, "width": int(arrays["width"])}
        return cls(**columns)

    def save(self) -> Arrays:
        return {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}

    def matrix(self, values: NDArray[Any]) -> Matrix:
        return sparse.matrix(values, self.item, self.indptr, self.width)

    @cached_property
    def lengths(self) -> NDArray[Any]:
        return np.diff(self.indptr)

    def per_entry(self, row_values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(row_values, self.lengths)


@dataclass(frozen=True, kw_only=True)
class CustomerItems(SparseTable):
    """Customer × item: when each was first and last bought, how often, and how many in all."""

    first_age: Floats
    last_age: Floats
    times: Floats
    quantity: Floats
    nameless: Positions = field(default_factory=no_positions)
    # Where the table holds only some customers: the ``reseller_breadth`` among all of them.
    known_reseller_breadth: float = 0

    @classmethod
    def collect(
        cls,
        shape: tuple[int, int],
        customer: NDArray[Any],
        item: NDArray[Any],
        first_age: Floats,
        last_age: Floats,
        quantity: Floats,
    ) -> Self:
        keys = customer.astype(np.int64) * shape[1] + item
        order = np.argsort(keys)
        starts = run_starts(keys[order])
        del keys
        leaders = order[starts]
        return cls(
            indptr=pointers(customer[leaders], shape[0]).astype(np.int32),
            item=item[leaders].astype(np.int32, copy=False),
            width=shape[1],
            first_age=np.maximum.reduceat(first_age[order], starts),
            last_age=np.minimum.reduceat(last_age[order], starts),
            times=np.diff(starts, append=len(order)).astype(np.float32),
            quantity=np.add.reduceat(quantity[order], starts).clip(max=MAX_QUANTITY),
        )

    def by_category(self, product_categories: Positions, category_count: int) -> "CustomerItems":
        """The same purchases, as customer × category."""
        product_categories = distinct_pairs(product_categories)
        bounds = pointers(product_categories[:, 0], self.width)
        counts = np.diff(bounds).astype(np.int32)[self.item]
        customers = self.per_entry(np.arange(len(self.lengths), dtype=np.int32))
        collected = CustomerItems.collect(
            (len(self.lengths), category_count),
            np.repeat(customers, counts),
            product_categories[ranges(bounds[self.item], counts), 1],
            np.repeat(self.first_age, counts),
            np.repeat(self.last_age, counts),
            np.repeat(self.quantity, counts),
        )
        return replace(collected, nameless=self.nameless)

    @cached_property
    def buyers(self) -> NDArray[Any]:
        return np.bincount(self.item, minlength=self.width)

    @property
    def sold(self) -> int:
        """How many items have a buyer."""
        return int(np.count_nonzero(self.buyers))

    @cached_property
    def reseller_breadth(self) -> float:
        """Whoever bought more different items than this is taken for a reseller."""
        if self.known_reseller_breadth:
            return float(self.known_reseller_breadth)
        breadths = self.lengths[self.lengths > 0]
        usual = np.quantile(breadths, 0.95, method="lower") if len(breadths) else 0
        return max(MIN_RESELLER_PRODUCTS, 2 * int(usual), self.sold / 2)

    @cached_property
    def trust(self) -> Floats:
        """Per customer: zero for a reseller, whose purchases say nothing of taste, else one."""
        return (self.lengths <= self.reseller_breadth).astype(np.float32)

    @cached_property
    def linkable(self) -> NDArray[np.bool_]:
        """Per item: whether links may start from it. A reseller hides no one, so is not counted."""
        return self.proof(self.trust) >= ENOUGH_PROOF

    @cached_property
    def customer_proof(self) -> Floats:
        """Per customer: how surely they are not the same person as another."""
        each = np.full(len(self.lengths), NAMED_PROOF, np.float32)
        each[self.nameless] = NAMELESS_PROOF
        return each

    def proof(self, counted: Floats | int) -> NDArray[Any]:
        """Per item: how far the counted customers prove that it has more than one buyer."""
        return np.bincount(self.item, self.per_entry(self.customer_proof * counted), self.width)


@dataclass(frozen=True, kw_only=True)
class Baskets(SparseTable):
    """Order × product. A customer's orders are adjacent, oldest first."""

    customer: Positions
    age: Floats

    @classmethod
    def collect(
        cls, width: int, order: Positions, customer: Positions, product: Positions, age: Floats
    ) -> Self:
        last_line = np.full(int(order.max(initial=-1)) + 1, -1, np.int32)
        last_line[order] = np.arange(len(order), dtype=np.int32)
        lines = last_line[last_line >= 0]
        lines = lines[np.lexsort((-age[lines], customer[lines]))]
        rows = np.empty_like(last_line)
        rows[order[lines]] = np.arange(len(lines))
        table = csr_matrix(
            (np.ones(len(order), np.bool_), (rows[order], product)), shape=(len(lines), width)
        )
        return cls(
            indptr=table.indptr,
            item=table.indices,
            width=width,
            customer=customer[lines],
            age=age[lines],
        )

    def without_repeats(self) -> Self:
        """Keeps only the latest of one customer's orders of the very same products."""
        # Equal sets of products give equal sums of random numbers.
        numbers = np.random.default_rng(0).integers(1, 1 << 62, self.width)
        sums = np.concatenate([[0], np.cumsum(numbers[self.item])])
        contents = np.diff(sums[self.indptr]) + self.customer
        kept = np.zeros(len(contents), np.bool_)
        kept[len(contents) - 1 - np.unique(contents[::-1], return_index=True)[1]] = True
        return replace(
            self,
            indptr=np.concatenate([[0], np.cumsum(self.lengths[kept])]).astype(self.indptr.dtype),
            item=self.item[self.per_entry(kept)],
            customer=self.customer[kept],
            age=self.age[kept],
        )
