"""The live build, as a process keeps it. It grows with the catalogue, never with customers."""

import threading
from dataclasses import dataclass

from django_recs.db import tenants
from django_recs.engine.data import Arrays, BuildOptions
from django_recs.engine.ranking.ranker import Ranker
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


_loading = threading.Lock()
_snapshots: dict[tenants.Tenant, Snapshot] = {}


def snapshot_of(manifest_text: str, alias: str) -> Snapshot | None:
    """None if there is no build that this version can read."""
    tenant = tenants.current()
    if (snapshot := _snapshots.get(tenant)) is not None and snapshot.text == manifest_text:
        return snapshot
    if (manifest := Manifest.loads(manifest_text)) is None:
        return None
    with _loading:
        if (snapshot := _snapshots.get(tenant)) is None or snapshot.text != manifest_text:
            snapshot = _snapshots[tenant] = _load(manifest_text, manifest, alias, snapshot)
        return snapshot


def _load(text: str, manifest: Manifest, alias: str, previous: Snapshot | None) -> Snapshot:
    """Reads only the parts that ``previous`` lacks: after a routine build, just the trends."""
    held = previous.manifest.parts if previous else {}
    changed = {name: part[0] for name, part in manifest.parts.items() if held.get(name) != part}
    changed.pop("totals", None)  # Only the next routine build needs them.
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
