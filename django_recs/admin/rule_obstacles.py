"""Why a rule does nothing just now. It asks the code that serves lists, as for a visitor."""

from collections.abc import Collection
from functools import cached_property

from django.db import router
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from django_recs.admin.health import ride_alongs
from django_recs.admin.preview import PreviewRequest
from django_recs.db.bulk import primary
from django_recs.db.guard import errors_logged, savepoint
from django_recs.lists import LISTS
from django_recs.models import Rule
from django_recs.serving.load import VisibleProducts
from django_recs.serving.resolve import Narrowing
from django_recs.serving.rulebook import Rulebook
from django_recs.shop import get_shop
from django_recs.shop.arguments import load, model_of


class RuleObstacles:
    """Loads what a page of rules names once, and then judges each rule."""

    def __init__(self, rules: Collection[Rule], request: HttpRequest) -> None:
        self._shop, self._visitor = get_shop(), PreviewRequest(request)
        self._ride_alongs = ride_alongs()
        named = [key for rule in rules for key in (rule.product, rule.page_product)]
        self._products = load(self._shop.schema.product_model, named)
        model, named = model_of("category"), [rule.category for rule in rules]
        self._categories = set(load(model, named) if model else named)

    def of(self, rule: Rule) -> str:
        """A sentence, or nothing if the rule is in force."""
        if rule.starts_at and timezone.now() < rule.starts_at:
            return _("It has not started yet.")
        if rule.ends_at and rule.ends_at <= timezone.now():
            return _("It has ended.")
        if rule.page_product and rule.page_product not in self._products:
            return _("The product of its page has been deleted.")
        if rule.action == Rule.Action.BOOST and rule.factor == 1:
            return _("A factor of 1 changes nothing.")
        # Rules must stay editable while the shop's own hooks fail.
        alias = router.db_for_read(self._shop.schema.product_model)
        with errors_logged("The shop could not tell what it shows."), savepoint(alias):
            return self._of_product(rule) if rule.product else self._of_category(rule)
        return _("The shop could not tell which products it shows.")

    def _of_product(self, rule: Rule) -> str:
        if rule.product not in self._products:
            return _("The product has been deleted.")
        if rule.action == Rule.Action.BLOCK:
            return ""
        if rule.product == rule.page_product:
            return _("A product is never recommended on its own page.")
        if rule.action == Rule.Action.BOOST and rule.product in self._ride_alongs:
            return _("It is taken for a gift, a tip or postage, which only a pin shows.")
        if (categories := self._shown.get(rule.product)) is None:
            return _("The shop hides this product from visitors, or it is not available.")
        return _("Another rule blocks this product.") if self._is_blocked(rule, categories) else ""

    def _of_category(self, rule: Rule) -> str:
        if (path := self._shop.schema.category) is None:
            return _("The shop has no categories.")
        if rule.category and rule.category not in self._categories:
            return _("The category has been deleted.")
        if rule.action == Rule.Action.BLOCK or not rule.category:
            return ""
        if self._is_blocked(rule, {rule.category}):
            return _("Another rule blocks this category.")
        keys = [rule.category, *self._shop.get_subcategories(rule.category)]
        products = self._shop.get_products(self._visitor).filter(**{f"{path.key_lookup}__in": keys})
        return "" if products.exists() else _("The shop shows no product of this category.")

    def _is_blocked(self, rule: Rule, categories: set[str]) -> bool:
        """Whether its subject is blocked in every list on which the rule could act."""
        pages = [rule.page_product] if rule.page_product else []
        for list_type in LISTS.values():
            if rule.list_name not in ("", list_type.name) or (pages and list_type.product == "no"):
                continue
            effects = self._book.effects(list_type, pages)
            if list_type.holds_categories:
                if not rule.product and rule.category not in effects.blocked:
                    return False
            elif (
                rule.product not in effects.blocked and not categories & effects.blocked_categories
            ):
                return False
        return True

    @cached_property
    def _book(self) -> Rulebook:
        return Rulebook(primary(Rule))

    @cached_property
    def _shown(self) -> dict[str, set[str]]:
        """The categories of each named product that a visitor may be shown."""
        visible = VisibleProducts(self._shop, self._visitor, Narrowing(), with_categories=True)
        visible.load(self._products)
        loaded = visible.loaded.items()
        return {key: visible.categories_of(one) for key, one in loaded if visible.is_available(key)}
