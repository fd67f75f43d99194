import numpy as np
import pytest

from django_recs.mirror.codes import Codebook
from django_recs.shop.keys import SEPARATOR

DIGITS = ["0", "00", "7", "007", "", "9" * 17]


@pytest.mark.parametrize(
    "keys",
    [
        DIGITS,
        [*DIGITS, "9" * 18],
        [*DIGITS, "9" * 40],
        [*DIGITS, "-1", "1,2", "é", "٣", " 7"],
        [""],
    ],
)
def test_keys_keep_their_codes_in_any_company_and_decode_again(keys):
    book = Codebook()
    codes = book.encode_joined(SEPARATOR.join(keys), len(keys))
    assert codes.tolist() == [Codebook().encode([key])[0] for key in keys]
    assert len(np.unique(codes)) == len(keys)
    assert book.decode(codes) == keys


def test_a_key_that_holds_the_separator_is_refused():
    with pytest.raises(ValueError, match=r"U\+001F"):
        Codebook().encode_joined(f"1{SEPARATOR}2{SEPARATOR}3", 2)
