"""Whatever happens between routine builds, they stay true to what a full build would find."""

import random
from datetime import timedelta
from itertools import count

import numpy as np
import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from django_recs import history, recommend
from django_recs.models import Build, Purchase, Removal, State
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest
from tests.privacy.accounts import ERASURES, rows_naming
from tests.shopping import browse, customer, order, product, rebuild, routine_rebuild, titles
from tests.store.models import Category, Order, OrderLine, with_keys

pytestmark = pytest.mark.django_db

WARES = [f"ware{n}" for n in range(30)]


class Trading:
    """A shop with best sellers and rarities, in which things happen at random."""

    def __init__(self, seed):
        self.chance, self.numbers = random.Random(seed), count()
        self.newcomers, self.erased = set(), set()
        shelves = [Category.objects.create(name=f"shelf{n}") for n in range(3)]
        wares = {title: product(title, category=shelves[n % 3]) for n, title in enumerate(WARES)}
        users = User.objects.bulk_create(with_keys(User(username=f"c{n}") for n in range(200)))
        orders = Order.objects.bulk_create(
            Order(user=self.chance.choice(users), placed_at=timezone.now() - timedelta(hours=hours))
            for hours in range(30, 930, 3)
        )
        OrderLine.objects.bulk_create(
            OrderLine(order=placed, product=wares[title])
            for placed in orders
            for title in self.basket()
        )
        browse()

    def basket(self):
        weights = [rank**-1.5 for rank in range(1, len(WARES) + 1)]
        return sorted(set(self.chance.choices(WARES, weights, k=self.chance.randint(1, 3))))

    def an_order(self):
        """Often one of the newest, whose loss moves the clock and some last sales."""
        orders = list(Order.objects.filter(status="paid").order_by("pk"))
        return self.chance.choice(orders[-self.chance.choice([2, 20, len(orders)]) :])

    def a_buyer(self):
        return self.an_order().user or customer("c0")

    def new_customer(self):
        name = f"new{next(self.numbers)}"
        self.newcomers.add(order(name, *self.basket()).user_id)

    def order_again(self):
        buyer = self.a_buyer()
        order(buyer.username, *self.basket(), days_ago=self.chance.choice([0, 0, 20]))
        if buyer.pk in self.erased:  # They were forgotten, and start a new history.
            self.erased.remove(buyer.pk)
            self.newcomers.add(buyer.pk)

    def order_as_guest(self):
        order(None, *self.basket(), email=self.chance.choice(["", "a@example.com"]))

    def record(self):
        buyer = self.a_buyer()
        if buyer.pk not in self.erased:
            history.record(buyer, product(self.basket()[0]), kind="purchase")

    def cancel(self):
        placed = self.an_order()
        placed.status = "cancelled"
        placed.save()

    def edit(self):
        line = self.an_order().lines.earliest("pk")
        line.product = product(self.basket()[0])
        line.save()

    def send_back(self):
        placed = self.an_order()
        if placed.user and placed.user_id not in self.erased:
            order(placed.user.username, **{placed.lines.earliest("pk").product.title: -1})
            self.newcomers.discard(placed.user_id)

    def erase(self):
        buyer = self.a_buyer()
        self.erased.add(buyer.pk)
        ERASURES[self.chance.choice([*ERASURES])](buyer)


def trends():
    """The live build's figures for each item, by key, and the list that is made of them."""
    live = Manifest.loads(State.load().manifest)
    stored = parts.load({name: live.parts[name][0] for name in ("keys", "trends")})
    keys = parts.ItemKeys.from_arrays(stored["keys"])
    figures = {
        name: values[np.argsort(getattr(keys, name.partition(".")[0]))].astype(float)
        for name, values in stored["trends"].items()
        if name.startswith(("products.", "categories."))
    }
    counts = Build.objects.values("purchases", "customers").get(pk=live.build)
    return figures, counts, titles(recommend.trending())


@pytest.mark.parametrize("seed", [0, 1, 17, 29])
def test_any_sequence_keeps_the_trends_gives_neighbours_and_loses_the_erased(seed, committed):
    shop = Trading(seed)
    rebuild()
    steps = [shop.new_customer, shop.order_again, shop.cancel] * 2
    steps += [shop.order_as_guest, shop.record, shop.edit, shop.send_back, shop.erase]
    for _ in range(6):
        for step in shop.chance.choices(steps, k=shop.chance.randint(1, 8)):
            with committed():
                step()
        routine_rebuild()

        assert not Removal.objects.exists()
        assert not Purchase.objects.filter(customer__in=shop.erased).exists()
        assert not any(map(rows_naming, shop.erased))
        buying = Purchase.objects.filter(customer__in=shop.newcomers).values_list("customer")
        newcomers = list(User.objects.filter(pk__in=[key for (key,) in buying]))
        shop.newcomers.clear()
        with_neighbours = [user for user in newcomers if recommend.similar_customers(user)]
        figures, *others = trends()
        with transaction.atomic():
            rebuild(full=True)
            full_figures, *full_others = trends()
            assert with_neighbours == [u for u in newcomers if recommend.similar_customers(u)]
            transaction.set_rollback(True)
        assert others == full_others
        for name, values in full_figures.items():
            assert figures[name] == pytest.approx(values, rel=0.005, abs=0.005), name
