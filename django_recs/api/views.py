"""One view for all lists, and one each for ranking a page, for views and carts, and for clicks."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.db.models import Model
from django.http import HttpRequest
from rest_framework import status
from rest_framework.exceptions import NotFound, PermissionDenied, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from django_recs import history, results
from django_recs.api import serializers
from django_recs.api.access import EventThrottle, RecsView
from django_recs.http.caching import keep_private
from django_recs.http.caller import OnBehalf, customer_of, may_track, watched
from django_recs.lists import LISTS, RANK, TRENDING, ListType
from django_recs.serving.request import ListRequest, Recommendation
from django_recs.shop import get_shop, keys
from django_recs.shop.arguments import BadArgument, find, item_key, load, model_of
from django_recs.shop.paths import ModelClass, key_field


class _ResultsView(RecsView):
    """Answers with a list."""

    has_results = True

    def _whose(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments that say whom a personal list is for."""
        keep_private(self.shop_request)
        user = self.request.user  # Outside the shop's code, where a bad token would be swallowed.
        if "customer" not in given:
            return {"customer": self.caller(), "request": self.shop_request}
        if not (hasattr(user, "has_perm") and user.has_perm("django_recs.view_purchase")):
            raise PermissionDenied("customer= needs the permission django_recs.view_purchase.")
        customer = find("customer", given["customer"])
        if customer is None:
            raise NotFound(f"The shop has no customer with the key {given['customer']!r}.")
        return {"customer": customer, "request": OnBehalf(self.shop_request, customer)}

    def _response(self, recommendations: list[Recommendation], request: HttpRequest) -> Response:
        get_shop().schema.prefetch_for_cards([found.item for found in recommendations])
        return Response({"results": [self._result(found, request) for found in recommendations]})

    def _result(self, recommendation: Recommendation, request: HttpRequest) -> dict[str, Any]:
        item = recommendation.item
        ours = {
            "id": item.pk if isinstance(item, Model) else item,
            "score": recommendation.score,
            "reason": recommendation.reason,
            "reason_text": recommendation.reason_text,
        }
        return {**ours, **get_shop().serialize(item, watched(request)), **ours}


class ListView(_ResultsView):
    """Serves any declared list, with the parameters that its declaration implies."""

    # Each route passes its own to as_view().
    list_type: ListType = TRENDING

    def get_view_name(self) -> str:
        return self.list_type.label

    def get_view_description(self, html: bool = False) -> str:
        return self.list_type.description

    def get_serializer(self) -> serializers.Serializer:
        return serializers.parameters_of(self.list_type)

    def get(self, request: Request) -> Response:
        # NumPy loads with the first list, and not with the URLs.
        from django_recs.serving.serve import serve

        given = serializers.parameters_of(self.list_type).run_validation(request.query_params)
        given["request"] = self.shop_request
        if self.list_type.is_personal or given.get("personal") or "customer" in given:
            given |= self._whose(given)
        elif self.list_type.completes_cart and not given.get("product"):
            raise ValidationError({"product": ["This field is required."]})
        given["exclude"] = _excluded(self.list_type, given.get("exclude", []))
        try:
            filled = serve(ListRequest(list_type=self.list_type, **given))
        except BadArgument as error:
            raise ValidationError({"detail": str(error)}) from None
        schema = get_shop().schema
        anchors = filled.ranked.resolved.anchors if filled.ranked else []
        # An unknown product is a 404. One that the list loaded, or found to be a variant, exists.
        unconfirmed = {None, *anchors}.difference(filled.loaded)
        key = key_field(schema.product_model)
        unsure = [text for text in given.get("product", ()) if keys.parse(key, text) in unconfirmed]
        _require(schema.product_model, "product", unsure)
        if "category" in given and not filled.recommendations and schema.category:
            _require(schema.category.model, "category", [given["category"]])
        return self._response(filled.recommendations, given["request"])


class RankView(_ResultsView):
    """Puts the given products in the order that suits the caller. Hidden ones are left out."""

    get_serializer = serializers.RecsRanking

    def post(self, request: Request) -> Response:
        from django_recs.serving.beyond_lists import reorder  # It loads NumPy.

        given = _validated(self.get_serializer(data=request.data))
        whose = self._whose(given)
        ranked = reorder(ListRequest(list_type=RANK, **whose), given["products"])
        return self._response(ranked[given["offset"] :][: given["limit"]], whose["request"])


class _RecordingView(RecsView):
    """Takes a small body from any caller, at a limited rate."""

    def perform_authentication(self, request: Request) -> None:
        request.user  # noqa: B018 - outside the shop's code, where a bad token would be swallowed

    def get_throttles(self) -> list[Any]:
        return [EventThrottle(), *super().get_throttles()]


class EventView(_RecordingView):
    """Records that the caller viewed a product, or put it in their cart."""

    get_serializer = serializers.RecsEvent

    def post(self, request: Request) -> Response:
        event = _validated(self.get_serializer(data=request.data))
        customer, product = self.caller(), _require_product(event["product"])
        history.record(customer, product, event["kind"], request=self.shop_request)
        return Response(status=status.HTTP_204_NO_CONTENT)


class ClickView(_RecordingView):
    """Counts the caller's click on a result. Does nothing while results are off."""

    get_serializer = serializers.RecsClick

    def post(self, request: Request) -> Response:
        count_click(self.shop_request, request.data)
        return Response(status=status.HTTP_204_NO_CONTENT)


def count_click(request: HttpRequest, body: Any) -> None:
    """Raises one of DRF's exceptions if the body names no list or no product."""
    click, product = _validated(serializers.RecsClick(data=body)), None
    if not LISTS[click["list"]].holds_categories:
        (product,) = _require(get_shop().schema.product_model, "product", [click["id"]])
    customer = customer_of(request) if may_track(request) else None
    results.record_click(customer, product, click["list"])


def _validated(serializer: serializers.Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def _excluded(list_type: ListType, given: list[str]) -> list[str]:
    """A text key may itself hold a comma, so each value counts both whole and split."""
    model = model_of("category" if list_type.holds_categories else "product")
    found = []
    for text in filter(None, given):
        parts = [part.strip() for part in text.split(",") if part.strip()]
        if not (item_key(model, text) or all(item_key(model, part) for part in parts)):
            raise ValidationError({"exclude": [f"{text!r} is neither a key nor a list of keys."]})
        found += [text, *parts]
    return found


def _require_product(key: str) -> Model:
    """A product, or one of its variants."""
    schema = get_shop().schema
    if schema.takes_variant_keys and not schema.variants_share_table:
        with suppress(NotFound):
            return _require(schema.product.model, "product", [key])[0]
    return _require(schema.product_model, "product", [key])[0]


def _require(model: ModelClass | None, name: str, given: Collection[str]) -> list[Model]:
    """The rows with these keys, hidden or not; else a 404 that names the first that is missing."""
    if model is None:
        return []
    found = load(model, given)
    for text in sorted(given):
        if keys.parse(key_field(model), text) not in found:
            raise NotFound(f"The shop has no {name} with the key {text!r}.")
    return list(found.values())
