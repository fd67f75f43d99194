"""The parameters of each endpoint, and the shape of its answers."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from django_recs.conf import MAX_LIMIT, MAX_OFFSET, MAX_PRODUCTS
from django_recs.lists import LISTS
from django_recs.serving.recommendation import REASONS
from django_recs.shop.keys import MAX_LENGTH

Serializer = serializers.Serializer[Any]


def _key(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=MAX_LENGTH, trim_whitespace=False, **options)


def _keys(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=_key(), max_length=MAX_PRODUCTS, **options)


class Paging(Serializer):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=10)
    offset = serializers.IntegerField(min_value=0, max_value=MAX_OFFSET, default=0)
    exclude = _keys(required=False, help_text="Keys to leave out; may be repeated.")


class Narrowing(Paging):
    category = _key(required=False, help_text="Only products of the category with this key.")


class ForCustomer(Paging):
    customer = _key(
        required=False,
        help_text="Another customer's key. Needs the permission django_recs.view_purchase.",
    )


class ForProducts(Narrowing):
    product = _keys(min_length=1, help_text="A product's key; repeat it for a whole cart.")


class OwnProducts(Narrowing, ForCustomer):
    pass


class SteeredProducts(OwnProducts):
    product = _keys(required=False, help_text="The page's product: it steers and is left out.")


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class _AnyKey(serializers.CharField):
    pass


class RecsEvent(Serializer):
    product = _AnyKey(max_length=MAX_LENGTH, trim_whitespace=False)
    kind = serializers.ChoiceField(["view", "cart"])


class RecsClick(Serializer):
    list = serializers.ChoiceField(LISTS)
    id = _AnyKey(max_length=MAX_LENGTH, help_text="The id of the result that was clicked.")


class RecsResult(Serializer):
    """Beside these, whatever the shop's serialize() adds: by default title and url."""

    id = _AnyKey()
    score = serializers.FloatField()
    reason = serializers.CharField(help_text=f"One of: {', '.join(REASONS)}.")
    reason_text = serializers.CharField()


class RecsList(Serializer):
    results = RecsResult(many=True)
