"""Any Unicode in keys, addresses and titles builds, and is served."""

import random

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_recs import history, recommend
from django_recs.models import Purchase, Rule
from tests.projects.profile_shop.models import Book, Genre, Profile, Sale, SaleItem
from tests.projects.profile_shop.recs import Bookshop
from tests.projects.profile_shop.replication import catch_up
from tests.real_shops import run, synced

pytestmark = pytest.mark.django_db(databases=["default", "replica"])

AWKWARD = "\x1f\x1e\n\t ,;'\"\\%_01٣²ßİ\u0301\u200b\u2028\ufeff\uffff📚"


class GuestBookshop(Bookshop):
    """The title stands in for a guest's address: any text will do."""

    guest_field = "book__title"


def texts(chance, count):
    def character():
        code = chance.randrange(1, 0x110000)
        is_text = not 0xD800 <= code <= 0xDFFF
        return chr(code) if is_text and chance.random() < 0.3 else chance.choice(AWKWARD)

    found = {}
    while len(found) < count:
        found["".join(character() for _ in range(chance.randint(1, 6)))] = None
    return list(found)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_builds_and_is_served(seed, settings, committed):
    settings.RECS = {**settings.RECS, "SHOP": f"{__name__}.GuestBookshop"}
    chance = random.Random(seed)
    genres = [Genre.objects.create(slug=slug) for slug in texts(chance, 3)]
    books = [
        Book.objects.create(isbn=isbn, title=title)
        for isbn, title in zip(texts(chance, 8), texts(chance, 8), strict=True)
    ]
    for number, book in enumerate(books):
        book.genres.add(genres[number % 3])
    readers = [Profile.objects.create(handle=handle) for handle in texts(chance, 8)]
    for number, reference in enumerate(texts(chance, 10)):
        sale = Sale.objects.create(reference=reference, buyer=[*readers, None, None][number])
        SaleItem.objects.bulk_create(SaleItem(sale=sale, book=b) for b in (books * 2)[number:][:4])
    history.record(readers[0], books[7])
    with committed():
        Rule.objects.create(action="block", category=genres[1].pk, list_name="trending")
    run("recs_rebuild")
    catch_up()

    assert synced() == "Synced 0 orders; 40 lines count."
    assert {found.item for found in recommend.buy_again(readers[0])} == set(books[:4])
    assert {found.item for found in recommend.customers_like_you(readers[0])} == set(books[4:])
    assert {found.item for found in recommend.similar_customers(readers[0], limit=2)} <= set(
        readers
    )
    assert len(recommend.similar_customers(readers[0])) == 6
    assert {found.item for found in recommend.trending()} == set(books) - set(books[1::3])


def test_a_cascade_from_many_users_erases_their_profiles_by_the_batch(committed):
    book = Book.objects.create(isbn="1")
    for number in range(100):
        user = User.objects.create(username=f"user{number}")
        sale = Sale.objects.create(
            reference=number, buyer=Profile.objects.create(handle=f"p{number}", user=user)
        )
        SaleItem.objects.create(sale=sale, book=book)
    run("recs_sync")
    with CaptureQueriesContext(connection) as queries:
        User.objects.all().delete()
    assert len(queries) < 60
    run("recs_sync")
    assert len(set(Purchase.objects.using("default").values_list("guest"))) == 100
