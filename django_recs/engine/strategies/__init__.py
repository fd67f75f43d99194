"""The ways to rank what is new to a customer, each declared once. ``STRATEGY`` chooses one.

Settings checks read this module at start-up, so it loads NumPy only when a strategy is used.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from django_recs.engine.features import families
from django_recs.lists import ListType

if TYPE_CHECKING:
    from django_recs.engine.data import Floats, Indices
    from django_recs.engine.embeddings import Embedding
    from django_recs.engine.features.caller import Caller


def follows_strategy(list_type: ListType) -> bool:
    """Whether the strategy has a say in this list. The blend ranks the others."""
    return list_type.is_personal and list_type.ranks != "own products"


@dataclass(frozen=True)
class Strategy:
    """What a strategy needs from a build, and how it scores."""

    name: str
    # An optional package that it needs.
    package: str | None = None

    # What the console calls its evidence.
    family = families.TASTE
    # Whether customers' rows hold the exact nearest neighbours and the sums of their purchases.
    # One order then changes the rows of customers who did not place it.
    exact_neighbours = False
    # Whether customers' rows link to what their peers bought.
    links_to_peers = False

    @property
    def is_installed(self) -> bool:
        return self.package is None or find_spec(self.package) is not None

    def embeddings(self) -> dict[str, "Embedding"]:
        """Those that a full build must fit for it, by the name that they are stored under."""
        return {}

    def reads_customer_row(self, list_type: ListType) -> bool:
        reads = self.exact_neighbours or (self.links_to_peers and not list_type.holds_categories)
        return reads and follows_strategy(list_type)

    def score(self, caller: "Caller", customer_row: bytes) -> "tuple[Indices, Floats] | None":
        """Items in ascending order, and their scores. None leaves this caller to the blend."""
        return None


class Blend(Strategy):
    """Weighs every feature by what the shop's own past orders teach."""

    links_to_peers = True


class Neighbours(Strategy):
    """Adds up what the most similar customers bought."""

    family = families.PEERS
    exact_neighbours = True

    def score(self, caller: "Caller", customer_row: bytes) -> "tuple[Indices, Floats] | None":
        from django_recs.engine.strategies.scoring import by_neighbours

        return by_neighbours(caller, customer_row)


@dataclass(frozen=True, kw_only=True)
class Embedded(Strategy):
    """Places customers and items in one space, and offers the items nearest to the customer."""

    # The module and class, in ``engine.embeddings``.
    path: str

    def embeddings(self) -> dict[str, "Embedding"]:
        return {self.name: resolve_name(f"django_recs.engine.embeddings.{self.path}")()}

    def score(self, caller: "Caller", customer_row: bytes) -> "tuple[Indices, Floats] | None":
        from django_recs.engine.strategies.scoring import by_embedding

        return by_embedding(caller, self.name, self.embeddings()[self.name])


# What an evaluation measures every strategy against.
BEST_SELLERS = "best_sellers"
BLEND = Blend("blend")
STRATEGIES = {
    strategy.name: strategy
    for strategy in (
        BLEND,
        Neighbours("neighbours"),
        Embedded("svd", path="svd:TruncatedSVD"),
        Embedded("wals", path="wals:WeightedALS", package="implicit"),
        Embedded("neural", path="neural:Neural"),
    )
}


def installed_strategies() -> list[str]:
    return [name for name, strategy in STRATEGIES.items() if strategy.is_installed]
