import numpy as np
import pytest

from django_recs.db.columns import SEPARATOR
from django_recs.mirror.key_codes import KeyEncoder

DIGITS = ["0", "00", "7", "007", "", "9" * 17]


@pytest.mark.parametrize(
    "keys",
    [
        DIGITS,
        [*DIGITS, "9" * 18],
        [*DIGITS, "9" * 40],
        [*DIGITS, "-1", "1,2", "é", "٣", " 7"],
        ["1,2", "3"],
        ["1\x1f2", "\x1f"],
        [""],
    ],
)
def test_keys_keep_their_codes_in_any_company_and_decode_again(keys):
    encoder = KeyEncoder()
    codes = encoder.encode_joined(SEPARATOR.join(keys), len(keys))
    assert codes.tolist() == [KeyEncoder().encode([key])[0] for key in keys]
    assert len(np.unique(codes)) == len(keys)
    assert encoder.decode(codes) == keys
