"""The links of several rows, against a dense sum."""

import numpy as np
import pytest

from django_recs.engine.data.packing import (
    Graph,
    unpack_links,
)
from django_recs.engine.features.candidates import Evidence
from tests.engine.shops import Build, shop, tastes


def test_evidence_adds_up_the_links_of_its_rows():
    rows = Build(shop(tastes())).product_rows[9:15]
    weights = np.linspace(1, 2, len(rows), dtype=np.float32)
    dense = np.zeros((len(Graph), 24))
    for row, weight in zip(rows, weights, strict=True):
        for item, graph, strength in zip(*unpack_links(row), strict=True):
            dense[graph, item] += weight * strength

    evidence = Evidence(rows, np.array([23]), 24)

    assert evidence.totals(weights[None])[0] == pytest.approx(dense[:, evidence.items], rel=1e-5)
    assert set(evidence.items) == {23, *np.flatnonzero(dense.any(axis=0))}
