"""Decides how much a rebuild has to do."""

from dataclasses import dataclass

import numpy as np
from django.db.models import F

from django_recs.building.sources import Sources
from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.db.columns import in_chunks, read_columns
from django_recs.mirror.codes import Codes, KeyEncoder, numbers
from django_recs.models import Similarity
from django_recs.storage.manifest import Manifest, age

# A shop this small is built in full every time: it costs less than a second.
SMALL_SHOP_LINES = 20_000
# Rows that new orders did not touch are kept until this share of the lines has changed.
MAX_DRIFT = 0.05
# The weights are learnt again after this long, or when the lines have changed by this factor.
RELEARN_AFTER = 14 * 86_400
RELEARN_GROWTH = 1.25


@dataclass(frozen=True, kw_only=True)
class StoredFingerprints:
    """The fingerprints of the live build's rows of one kind, sorted by the subject's code."""

    subjects: Codes
    fingerprints: Codes

    def of(self, subjects: Codes) -> Codes:
        """Zero for a subject with no row."""
        if not len(self.subjects):
            return np.zeros(len(subjects), np.int64)
        at = np.searchsorted(self.subjects, subjects).clip(max=len(self.subjects) - 1)
        return np.where(self.subjects[at] == subjects, self.fingerprints[at], 0)

    def gone(self, subjects: Codes) -> Codes:
        """Subjects that have no purchases any more, and whose row is not yet an empty one."""
        return self.subjects.compress(~np.isin(self.subjects, subjects) & (self.fingerprints != 0))


def read_fingerprints(live: Manifest | None, kind: str, encoder: KeyEncoder) -> StoredFingerprints:
    if live is None:
        return StoredFingerprints(
            subjects=np.empty(0, np.int64), fingerprints=np.empty(0, np.int64)
        )
    rows = primary(Similarity).filter(build__range=(live.base, live.build), kind=kind)
    found = [np.empty((3, 0), np.int64)]
    # Whole, the query is answered from an index; only a table too large for that is cut up.
    for chunk in in_chunks(rows) if live.purchases > 2_000_000 else [rows]:
        count, columns = read_columns(chunk, key=F("key"), build=F("build"), mark=F("fingerprint"))
        if count:
            subjects = encoder.encode_joined(columns["key"], count)
            found.append(np.stack([subjects, numbers(columns["build"]), numbers(columns["mark"])]))
    subjects, builds, fingerprints = np.concatenate(found, axis=1)
    newest_first = np.lexsort((-builds, subjects))
    subjects, first = np.unique(subjects[newest_first], return_index=True)
    return StoredFingerprints(subjects=subjects, fingerprints=fingerprints[newest_first][first])


def can_build_on(live: Manifest, purchases: int) -> bool:
    """Whether a routine build may keep the live build's embeddings and untouched rows."""
    return (
        (live.strategy, live.neighbours) == (conf.strategy, conf.neighbours)
        and age(live.base_built_at) < conf.max_age
        and purchases > SMALL_SHOP_LINES
        and drift(live, purchases) <= MAX_DRIFT * purchases
    )


def drift(live: Manifest, purchases: int) -> int:
    return live.drift + abs(purchases - live.purchases)


def must_learn(live: Manifest | None, sources: Sources) -> bool:
    if live is None or live.strategy != conf.strategy:
        return True
    smaller, larger = sorted((live.learnt_from, sources.purchases))
    is_old = age(live.learnt_at) > RELEARN_AFTER
    return larger > RELEARN_GROWTH * smaller or is_old
