from datetime import UTC

import pytest

from django_recs.importing import ReadOptions, read_orders


@pytest.fixture
def read(tmp_path):
    def read(content, name="orders.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_orders(path, ReadOptions(**{"timezone": UTC, **options}))

    return read
