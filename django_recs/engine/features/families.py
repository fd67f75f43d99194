"""The words under which the console adds up features. Reading them loads no NumPy."""

from django_recs.lists import gettext_noop

SAME_CUSTOMERS = gettext_noop("bought by the same customers")
SAME_ORDER = gettext_noop("bought together")
BOUGHT_NEXT = gettext_noop("bought next")
TEXT = gettext_noop("similar text")
SAME_VISIT = gettext_noop("viewed together")
PEERS = gettext_noop("similar customers")
TASTE = gettext_noop("overall taste")
CATEGORY = gettext_noop("category")
NOVELTY = gettext_noop("novelty")
SALES = gettext_noop("sales")
OWN_VIEWS = gettext_noop("own views")
OWN_PURCHASES = gettext_noop("own purchases")
OWN_RHYTHM = gettext_noop("own rhythm")
