"""Fills the bookshop with keys that a careless reader would confuse, split or mangle."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from tests.projects.profile_shop.models import Book, Genre, Profile, Sale, SaleItem

# The keys of the books "crime0"… and "poem0"…, and of their readers.
BOOKS = {
    "crime": ["7", "007", "ab", "AB", "ab ", "0"],
    "poem": ["a,b/c?d&e", "100%s 'x' \"y\" \\", "é📚", "e📖", "-1", "9" * 30],
}
READERS = {
    "crime": ["ann", "ANN", "ann ", "1", "01", "änn"],
    "poem": ["2", "%", "_", "-", "b", "B"],
}


def reader(handle):
    return Profile.objects.using("default").get(pk=handle)


def new_reader(handle):
    user = User.objects.create(username=f"user{User.objects.count()}")
    return Profile.objects.create(handle=handle, user=user)


@transaction.atomic
def sell(buyer, *books, qty=1, **fields):
    number = Sale.objects.using("default").count()
    # Each two references differ only in case.
    sale = Sale.objects.create(reference=f"{'sS'[number % 2]}/{number // 2}", buyer=buyer, **fields)
    for book in books:
        SaleItem.objects.create(sale=sale, book_id=book, qty=qty)
    return sale


def two_tastes():
    """Each reader lacks a third of their genre's books. The first of each is also a classic."""
    classics = Genre.objects.create(slug="classics & co")
    for name, books in BOOKS.items():
        genre = Genre.objects.create(slug=name)
        for n, isbn in enumerate(books):
            book = Book.objects.create(isbn=isbn, title=f"{name}{n}")
            book.genres.add(genre, *([] if n else [classics]))
        for number, handle in enumerate(READERS[name]):
            bought = [isbn for n, isbn in enumerate(books) if (n + number) % 3]
            sell(new_reader(handle), *bought, made=timezone.now() - timedelta(days=1 + number))
