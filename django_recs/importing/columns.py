"""Decides which column of a file plays which role."""

from collections.abc import Sequence

from django_recs.importing import items
from django_recs.importing.layouts import EXPORTERS, PLAIN, Layout
from django_recs.importing.options import ImportRefused, ReadOptions
from django_recs.importing.values import simplify

# Every column that fits one of these roles is read. Any other role takes the best one.
MANY = frozenset({"email", "status", "order status", "returned"})
# In place of a header, this says that the file has no column for a role.
NO_COLUMN = "none"


class Columns:
    """A header's layout, and the ``positions`` of each role's columns.

    Where a row holds a whole order, ``splitters`` make a row for each item. ``header`` then goes
    on with the names of the cells that they add.
    """

    def __init__(self, header: Sequence[str], options: ReadOptions) -> None:
        self.header = list(header)
        self.layout = _layout_of(header)
        self.splitters: list[items.Splitter] = []
        self._options = options
        self._packed = set(map(simplify, self.layout.packed))
        self._split_items()
        self.positions = {role: found for role in self._roles() if (found := self._find(role))}
        # Many shops give their products no SKU, so an exporter's title stands in for it.
        self.title_is_product = self.layout.foreign_ids and bool(
            self._present(self.layout.headers.get("title", ()))
        )
        if self.title_is_product and "title" in self.positions:
            by_title = (options.product_field or "").endswith(("title", "name"))
            if "product" not in self.positions or (by_title and "product" not in options.columns):
                self.positions["product"] = self.positions["title"]
        if "order" not in self.positions and "order status" in self.positions:
            self.positions.setdefault("status", []).extend(self.positions.pop("order status"))

    def name(self, role: str) -> str:
        return " and ".join(self.header[at].strip() for at in self.positions.get(role, ()))

    def describe(self) -> str:
        roles = ", ".join(f"{role} = {self.name(role)}" for role in self.positions)
        return f"Read as {self.layout.name}. Columns: {roles}."

    def check(self) -> None:
        """Refuses a header that lacks a column which every file needs."""
        found = "The header has: " + ", ".join(cell.strip() for cell in self.header)[:1000]
        for role, name in self._options.columns.items():
            if name != NO_COLUMN and not self._present([name]):
                raise ImportRefused(f"--{role}-column: there is no column {name!r}. {found}")
        if missing := [role for role in ("product", "date") if role not in self.positions]:
            flags = " and ".join(f"--{role}-column" for role in missing)
            advice = f"{self.layout.advice} " if "product" in missing else ""
            raise ImportRefused(
                f"{advice}No column for the {' or '.join(missing)}: pass {flags}. {found}".strip()
            )
        if self.positions.keys().isdisjoint(["customer", "email", "order"]):
            raise ImportRefused(
                "No column says what was bought together: "
                f"pass --customer-column or --order-column. {found}"
            )
        for role in self.positions.keys() - MANY:
            if list(map(simplify, self.header)).count(simplify(self.name(role))) > 1:
                raise ImportRefused(f"Two columns are called {self.name(role)!r}: rename one.")

    def _split_items(self) -> None:
        if self._find("product"):
            return
        of_items = {*self._packed, *map(simplify, self._names("product") + self._names("title"))}
        numbered = [name for name in self.header if items.unnumbered(name) != name]
        if any(simplify(items.unnumbered(name)) in of_items for name in numbered):
            self._add(*items.split_numbered(self.header))
        if not self._find("product") and (packed := self._present(self.layout.packed)):
            self._add(*items.split_packed(packed[0], self.layout.item_pattern))

    def _add(self, headers: list[str], splitter: items.Splitter) -> None:
        self.header += headers
        self.splitters.append(splitter)

    def _roles(self) -> list[str]:
        return list(dict.fromkeys([*PLAIN.headers, *self.layout.headers]))

    def _find(self, role: str) -> list[int]:
        found = self._present(self._names(role))
        if role == "product" and (field := self._options.product_field):
            # To match by the shop's "sku", take the file's SKUs and not its product ids.
            ending = "id" if field == "pk" else simplify(field.rpartition("__")[2])
            found.sort(key=lambda at: not simplify(self.header[at]).endswith(ending))
        return found if role in MANY else found[:1]

    def _names(self, role: str) -> list[str]:
        """The headers that a role may have, the best first."""
        named = {role: items.unnumbered(name) for role, name in self._options.columns.items()}
        if role in named and simplify(named[role]) not in self._packed:
            return [] if named[role] == NO_COLUMN else [named[role], self._options.columns[role]]
        if role == "email" and "customer" in named:
            return []
        own = [name for names in self.layout.headers.values() for name in names]
        taken = {*self._packed, *map(simplify, [*own, *named.values()])}
        plain = [name for name in PLAIN.headers.get(role, ()) if simplify(name) not in taken]
        return [*self.layout.headers.get(role, ()), *plain]

    def _present(self, names: Sequence[str]) -> list[int]:
        cells = list(map(simplify, self.header))
        return [cells.index(name) for name in dict.fromkeys(map(simplify, names)) if name in cells]


def _layout_of(header: Sequence[str]) -> Layout:
    cells = {simplify(items.unnumbered(cell)) for cell in header}
    for layout in EXPORTERS:
        if any(cells.issuperset(map(simplify, sign.split("+"))) for sign in layout.signs):
            return layout
    return PLAIN
