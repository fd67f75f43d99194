import numpy as np
import pytest

from django_recs.db.columns import SEPARATOR
from django_recs.mirror.key_codes import KeyEncoder, positions_of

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


@pytest.mark.parametrize("known", [[12, 11, 19], [12, -5, 1], [12, 10**15], []])
def test_a_code_is_found_where_a_list_would_find_it(known):
    codes = [-5, 1, 11, 12, 13, 19, 20, 21, 10**15]
    found = positions_of(np.array(codes), np.array(known, np.int64))
    assert found.tolist() == [known.index(code) if code in known else -1 for code in codes]
