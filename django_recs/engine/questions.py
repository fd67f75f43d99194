"""The questions that the blend answers. Each is scored on its own, and has its own weights."""

from dataclasses import dataclass

from django_recs import lists
from django_recs.lists import ListType


@dataclass(frozen=True)
class Task:
    """A list, and what is usually known when it is asked for."""

    name: str
    list_type: ListType
    has_history: bool = True
    # The most products of a replayed order that stand for the page's product or the cart.
    anchors: int = 0


def _plain(list_type: ListType) -> Task:
    return Task(
        list_type.name, list_type, list_type.is_personal, int(list_type.product == "required")
    )


PAGE = Task("page", lists.CUSTOMERS_LIKE_YOU, anchors=1)
CART = Task("cart", lists.ALSO_BOUGHT, anchors=5)
TASKS = {task.name: task for task in (*map(_plain, lists.LISTS.values()), PAGE, CART)}
SCORED = [task for task in TASKS.values() if task.list_type.learns]
# What is bought with a single product is what its page shows a visitor, so they share weights.
LEARNT = [task for task in SCORED if task.name != lists.ALSO_BOUGHT.name]


def task_of(list_type: ListType, *, has_history: bool, context: int) -> Task:
    """``context`` counts the products of the page, the cart and this visit."""
    list_type = lists.CUSTOMERS_LIKE_YOU if list_type == lists.RANK else list_type
    if list_type == PAGE.list_type and context:
        return PAGE
    if list_type == CART.list_type:
        return CART if has_history or context > 1 else PAGE
    return TASKS[list_type.name]
