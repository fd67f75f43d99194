"""What a process keeps between requests. It grows with the catalogue, never with customers."""

import threading
from dataclasses import dataclass
from typing import Any

from django.db.models import DateTimeField, F, Value
from django.db.models.functions import Cast

from django_recs.engine.data import Arrays, BuildOptions
from django_recs.engine.ranking.ranker import Ranker
from django_recs.models import ForgottenCustomer, Rule
from django_recs.serving.rules.book import Entry, Rulebook
from django_recs.shop import keys
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """One build, ready to rank."""

    text: str
    manifest: Manifest
    keys: parts.ItemKeys
    arrays: dict[str, Arrays]
    ranker: Ranker


@dataclass(frozen=True, kw_only=True)
class Revision:
    """What changes between builds and must take effect at once."""

    token: str = ""
    forgotten: frozenset[str] = frozenset()
    rules: Rulebook | None = None

    def has_forgotten(self, customer: str) -> bool:
        return bool(self.forgotten) and keys.forgotten_key(customer) in self.forgotten


_loading = threading.Lock()
_snapshot: Snapshot | None = None
_revision = Revision()


def snapshot_of(manifest_text: str, alias: str) -> Snapshot | None:
    """None if there is no build that this version can read."""
    global _snapshot
    if (snapshot := _snapshot) is not None and snapshot.text == manifest_text:
        return snapshot
    if (manifest := Manifest.loads(manifest_text)) is None:
        return None
    with _loading:
        if _snapshot is None or _snapshot.text != manifest_text:
            _snapshot = _load(manifest_text, manifest, alias, _snapshot)
        return _snapshot


def revision_of(token: str, alias: str) -> Revision:
    global _revision
    if (revision := _revision).token != token:
        revision = _revision = _load_revision(token, alias) if token else Revision()
    return revision


def last_revision() -> Revision:
    """For a list that cannot read our tables: what was blocked stays blocked."""
    return _revision


def _load(text: str, manifest: Manifest, alias: str, previous: Snapshot | None) -> Snapshot:
    """Reads only the parts that ``previous`` lacks: after a routine build, just the trends."""
    held = previous.manifest.parts if previous else {}
    changed = {name: part[0] for name, part in manifest.parts.items() if held.get(name) != part}
    arrays = {**(previous.arrays if previous else {}), **parts.load(changed, alias)}
    key_arrays = arrays.pop("keys", None)
    options = BuildOptions(strategy=manifest.strategy, neighbours=manifest.neighbours)
    return Snapshot(
        text=text,
        manifest=manifest,
        keys=previous.keys
        if previous and not key_arrays
        else parts.ItemKeys.from_arrays(key_arrays or {}),
        arrays=arrays,
        ranker=Ranker(arrays["model"], arrays["trends"], arrays["weights"], options),
    )


def _load_revision(token: str, alias: str) -> Revision:
    """One query: the forgotten customers come in the shape of rules, with no action."""
    never = Cast(Value(None), DateTimeField())
    padding = {"id": Value(0), "product": F("digest"), "factor": Value(0.0), "at_most": Value(0)}
    padding |= {"starts_at": never, "ends_at": never}
    columns: dict[str, Any] = {
        f"rule_{name}": padding.get(name, Value("")) for name in Entry._fields
    }
    forgotten = ForgottenCustomer.objects.using(alias).annotate(**columns).values_list(*columns)
    rows = Rule.objects.using(alias).values_list(*Entry._fields).union(forgotten, all=True)
    entries = [Entry(*row) for row in rows]
    rules = [entry for entry in entries if entry.action]
    return Revision(
        token=token,
        forgotten=frozenset(entry.product for entry in entries if not entry.action),
        rules=Rulebook(rules) if rules else None,
    )
