from uuid import UUID

from django.db import models

from django_recs.importing.cell_values import clean_id
from django_recs.importing.matching import Matcher


def test_a_uuid_matches_in_any_spelling():
    key = UUID(int=0xABC)
    matcher = Matcher(models.UUIDField(), [(key, key)])
    assert matcher.find(key.hex.upper()) == {str(key)}
    assert not matcher.find("MUG")


def test_text_keys_keep_their_leading_zeros():
    matcher = Matcher(models.CharField(), [("007", "007"), ("7", "7")])
    assert matcher.find("007") == {"007"}


def test_variants_of_one_parent_may_share_a_value():
    assert Matcher(models.CharField(), [("MUG", 1), ("MUG", 1), (None, 2)]).find("mug") == {"1"}


def test_a_value_that_looks_like_a_float_matches_itself():
    matcher = Matcher(models.CharField(), [("10.0", 1), ("100.200", 2), ("100200", 3)])
    assert [matcher.find(clean_id(text)) for text in ("10.0", "100.200")] == [{"1"}, {"2"}]
