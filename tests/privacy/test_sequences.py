"""Whatever happens to orders and accounts, Purchase is right and holds nothing of the erased."""

import random
from collections import Counter, defaultdict
from itertools import count

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from django_recs import history
from django_recs.models import Interest, Purchase
from django_recs.shop.keys import guest_key
from tests.privacy.accounts import ERASURES, account, delete_by_sql, import_rows, imported
from tests.shopping import order, product
from tests.store.models import Order, OrderLine

pytestmark = pytest.mark.django_db(transaction=True)


class Story:
    """Acts at random, and keeps its own simple account of what must be stored."""

    def __init__(self, seed, folder):
        self.chance, self.folder, self.numbers = random.Random(seed), folder, count()
        # For each erased order, a number for the erasure that took it last.
        self.erased_orders = {}
        # Addresses whose old orders must not be imported, and who holds each imported order.
        self.erased_addresses, self.imports, self.viewers = set(), {}, set()

    def user(self):
        users = list(User.objects.order_by("pk"))
        if len(users) < 3:
            return account(f"user{next(self.numbers)}")
        return self.chance.choice(users)

    def place(self):
        user = self.user()
        order(user.username, *self.chance.sample("abcde", 2), email=user.email)

    def edit(self):
        if orders := list(Order.objects.order_by("pk")):
            placed = self.chance.choice(orders)
            placed.status = self.chance.choice(["paid", "paid", "cancelled"])
            placed.save()

    def view(self):
        history.record(user := self.user(), product("a"))
        self.viewers.add(str(user.pk))

    def import_order(self):
        address = self.chance.choice([self.user().email, *sorted(self.erased_addresses)])
        number = f"old{next(self.numbers)}"
        import_rows(self.folder, (address, number, "a"))
        if address not in self.erased_addresses:
            self.imports[number] = str(User.objects.get(email=address).pk)

    def merge(self):
        if (main := self.user()) != (duplicate := self.user()):
            Order.objects.filter(user=duplicate).update(user=main, email=main.email)
            self._erase(duplicate, self.chance.choice(["delete", "queryset"]))

    def erase(self):
        self._erase(self.user(), self.chance.choice([*ERASURES]))

    def delete_unnoticed(self):
        """Only what was mirrored can be known of them afterwards."""
        user = self.user()
        if not any(placed.status != "paid" for placed in Order.objects.filter(user=user)):
            call_command("recs_sync", verbosity=0)
            earlier = dict(self.erased_orders)
            self._erase(user, "sql")
            self.erased_orders |= earlier

    def _erase(self, user, how):
        key, erasure = str(user.pk), next(self.numbers)
        self.erased_orders |= {placed.pk: erasure for placed in Order.objects.filter(user=user)}
        self.imports = {number: owner for number, owner in self.imports.items() if owner != key}
        self.viewers.discard(key)
        if how != "sql":
            self.erased_addresses.add(user.email)
        ERASURES.get(how, delete_by_sql)(user)

    def check(self):
        call_command("recs_sync", verbosity=0)
        stored = {int(row.line): row for row in Purchase.objects.filter(source="")}
        lines = OrderLine.objects.filter(order__status="paid").select_related("order")
        assert stored.keys() == {line.pk for line in lines}
        pseudonyms = defaultdict(set)
        for line in lines:
            row = stored[line.pk]
            if line.order_id in self.erased_orders:
                assert row.customer == ""
                assert row.guest not in ("", guest_key(line.order.email))
                pseudonyms[self.erased_orders[line.order_id]].add(row.guest)
            else:
                assert (row.customer, row.guest) == (str(line.order.user_id), "")
        assert all(len(names) == 1 for names in pseudonyms.values())
        assert max(Counter(min(names) for names in pseudonyms.values()).values(), default=1) == 1
        assert dict(imported().values_list("order", "customer")) == self.imports
        assert set(Interest.objects.values_list("customer", flat=True)) == self.viewers


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_leaves_purchases_right_and_nothing_of_the_erased(seed, tmp_path):
    story = Story(seed, tmp_path)
    steps = [story.edit, story.view, story.import_order, story.merge, story.erase]
    steps += [story.delete_unnoticed, story.place, story.place, story.place]
    for _ in range(6):
        for step in story.chance.choices(steps, k=7):
            step()
        story.check()
    assert story.erased_orders
