"""Django sends no signal for a customer whom the database deletes with their account."""

import django
import pytest

from django_recs import history, scheduling
from django_recs.models import Interest, Purchase, Similarity
from django_recs.shop.keys import unpack
from tests.projects.cascades.models import Account, Company, Customer, Line, Order, Product
from tests.real_shops import queries, run

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(django.VERSION < (6, 1), reason="DB_CASCADE came with Django 6.1."),
]

DELETIONS = {
    "the account": lambda account: account.delete(),
    "a queryset of accounts": lambda account: Account.objects.filter(pk=account.pk).delete(),
    "the account's company": lambda account: account.company.delete(),
    "a queryset of companies": lambda account: Company.objects.filter(account=account).delete(),
}


def sign_up(name):
    account = Account.objects.create(company=Company.objects.create())
    return Customer.objects.create(account=account, email=f"{name}@example.com")


@pytest.mark.parametrize("what", DELETIONS)
def test_the_customer_is_erased_at_once(what):
    tea, leaver, other = Product.objects.create(title="tea"), sign_up("leaver"), sign_up("other")
    for buyer in ({"customer": leaver}, {"email": leaver.email}, {"customer": other}):
        Line.objects.create(order=Order.objects.create(**buyer), product=tea)
    history.record(leaver, tea)
    run("recs_rebuild")

    DELETIONS[what](leaver.account)

    assert list(Customer.objects.all()) == [other]
    assert list(Purchase.objects.values_list("customer", flat=True)) == [str(other.pk)]
    assert not Interest.objects.exists()
    assert scheduling.seconds_until_due() is not None
    run("recs_rebuild", "--if-due")
    [row] = Similarity.objects.filter(kind="customer")
    assert (row.key, unpack(row.neighbours)) == (str(other.pk), [""])


def test_deleting_many_accounts_takes_queries_by_the_batch():
    for number in range(100):
        sign_up(f"c{number}")
    with queries() as statements:
        Account.objects.all().delete()
    assert len(statements) < 50


def test_an_account_without_a_customer_asks_for_no_rebuild():
    run("recs_rebuild")
    Account.objects.create(company=Company.objects.create()).delete()
    assert scheduling.seconds_until_due() is None
