"""One thin view for each list, and one for views and carts."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from django.db.models import Model
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import status
from rest_framework.exceptions import NotFound, PermissionDenied, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import SimpleRateThrottle

from django_recs import history, results
from django_recs.api import serializers
from django_recs.api.base import RecsView
from django_recs.cache_protection import keep_private
from django_recs.conf import EVENT_RATE
from django_recs.lists import LISTS
from django_recs.serving.caller import customer_of
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.serve import serve
from django_recs.shop import get_shop, keys
from django_recs.shop.arguments import BadArgument
from django_recs.shop.schema import ModelClass, key_field


def _refusals(**descriptions: str) -> dict[int, OpenApiResponse]:
    return {
        getattr(status, name): OpenApiResponse({"type": "object"}, description)
        for name, description in {
            "HTTP_400_BAD_REQUEST": "A parameter is wrong; the answer names it.",
            "HTTP_401_UNAUTHORIZED": "The caller's credentials are wrong or missing.",
            "HTTP_403_FORBIDDEN": "The caller may not ask this.",
            "HTTP_404_NOT_FOUND": "The shop has no such product, category or customer.",
            **descriptions,
        }.items()
    }


class ListView(RecsView):
    list_name: str
    parameters: type[serializers.Paging]

    def __init_subclass__(cls) -> None:
        responses = {status.HTTP_200_OK: serializers.RecsList, **_refusals()}
        extend_schema(parameters=[cls.parameters], responses=responses)(cls)

    def get(self, request: Request) -> Response:
        list_type = LISTS[self.list_name]
        if list_type.is_personal:
            keep_private(self.shop_request)
        parameters = self.parameters(data=request.query_params)
        parameters.is_valid(raise_exception=True)
        given = dict(parameters.validated_data)
        if list_type.is_personal:
            given["own_request"] = "customer" not in given
            given["customer"] = self._customer(given.get("customer"))
        try:
            filled = serve(ListRequest(list_type=list_type, request=self.shop_request, **given))
        except BadArgument as error:
            raise ValidationError({"detail": str(error)}) from None
        schema = get_shop().schema
        # Those that came with the list, or were found to be variants, need no query of their own.
        unconfirmed = {None, *filled.anchors}.difference(filled.loaded)
        key = key_field(schema.product_model)
        unsure = [text for text in given.get("product", ()) if keys.parse(key, text) in unconfirmed]
        _require(schema.product_model, "product", unsure)
        if "category" in given and not filled.recommendations and schema.category:
            _require(schema.category.model, "category", [given["category"]])
        return Response({"results": [self._result(found) for found in filled.recommendations]})

    def _customer(self, key: str | None) -> Any:
        shop = get_shop()
        user = self.request.user  # Outside the shop's code, where a bad token would be swallowed.
        if key is None:
            return customer_of(self.shop_request)
        has_perm: Callable[[str], bool] | None = getattr(user, "has_perm", None)
        if not (has_perm and has_perm("django_recs.view_purchase")):
            message = "customer= needs the permission django_recs.view_purchase."
            raise PermissionDenied(message)
        return _require(shop.schema.customer_model, "customer", [key])[0]

    def _result(self, recommendation: Recommendation) -> dict[str, Any]:
        item = recommendation.item
        ours = {
            "id": item.pk if isinstance(item, Model) else item,
            "score": recommendation.score,
            "reason": recommendation.reason,
            "reason_text": recommendation.reason_text,
        }
        return {**ours, **get_shop().serialize(item, self.shop_request), **ours}


class CustomersLikeYou(ListView):
    """Products that the caller has not bought. A visitor gets the best list there is."""

    list_name, parameters = "customers_like_you", serializers.SteeredProducts


class AlsoBought(ListView):
    """What is bought together with a product, or with a whole cart."""

    list_name, parameters = "also_bought", serializers.ForProducts


class SimilarProducts(ListView):
    """Alternatives to a product."""

    list_name, parameters = "similar_products", serializers.ForProducts


class BuyAgain(ListView):
    """The caller's own products, those due for a reorder first."""

    list_name, parameters = "buy_again", serializers.OwnProducts


class Trending(ListView):
    """What is selling now."""

    list_name, parameters = "trending", serializers.Narrowing


class Categories(ListView):
    """Categories that the caller has not bought from."""

    list_name, parameters = "categories", serializers.ForCustomer


class EventThrottle(SimpleRateThrottle):
    rate = EVENT_RATE

    def get_cache_key(self, request: Any, view: Any) -> str:
        request.user  # noqa: B018 - as in ListView._customer
        customer = customer_of(request)
        caller = f"customer {customer.pk}" if customer else self.get_ident(request)
        return f"django_recs_events_{keys.caller_key(caller)}"


_RECORDED = {
    status.HTTP_204_NO_CONTENT: None,
    **_refusals(
        HTTP_415_UNSUPPORTED_MEDIA_TYPE="The body is neither JSON nor a form.",
        HTTP_429_TOO_MANY_REQUESTS=f"The caller sent more than {EVENT_RATE}.",
    ),
}


class Events(RecsView):
    """Records that the caller viewed a product, or put it in their cart."""

    def get_throttles(self) -> list[Any]:
        return [EventThrottle(), *super().get_throttles()]

    @extend_schema(request=serializers.RecsEvent, responses=_RECORDED)
    def post(self, request: Request) -> Response:
        event = serializers.RecsEvent(data=request.data)
        event.is_valid(raise_exception=True)
        product = _require_product(event.validated_data["product"])
        customer = customer_of(self.shop_request)
        history.record(customer, product, event.validated_data["kind"], request=self.shop_request)
        return Response(status=status.HTTP_204_NO_CONTENT)


class Clicks(RecsView):
    """Counts the caller's click on a result. Does nothing while results are off."""

    def get_throttles(self) -> list[Any]:
        return [EventThrottle(), *super().get_throttles()]

    @extend_schema(request=serializers.RecsClick, responses=_RECORDED)
    def post(self, request: Request) -> Response:
        click = serializers.RecsClick(data=request.data)
        click.is_valid(raise_exception=True)
        shop, name, product = get_shop(), click.validated_data["list"], None
        if name != "categories":
            (product,) = _require(
                shop.schema.product_model, "product", [click.validated_data["id"]]
            )
        results.record_click(customer_of(self.shop_request), product, name)
        return Response(status=status.HTTP_204_NO_CONTENT)


def _require_product(key: str) -> Model:
    """A product, or one of its variants."""
    schema = get_shop().schema
    if schema.takes_variant_keys and not schema.variants_share_table:
        with suppress(NotFound):
            return _require(schema.product.model, "product", [key])[0]
    return _require(schema.product_model, "product", [key])[0]


def _require(model: ModelClass | None, name: str, given: Collection[str]) -> list[Model]:
    """The rows with these keys, hidden or not; else a 404 that names the first that is missing."""
    if model is None or not given:
        return []
    parsed = {text: keys.parse(key_field(model), text) for text in sorted(given)}
    rows = model._base_manager.filter(pk__in=[key for key in parsed.values() if key])
    found = {str(row.pk): row for row in rows}
    for text, key in parsed.items():
        if key not in found:
            raise NotFound(f"The shop has no {name} with the key {text!r}.")
    return list(found.values())
