"""Orders from a file. The reader needs no Shop and no database; ``importer`` stores its rows."""

from django_recs.importing.read_options import ImportRefused, ReadOptions
from django_recs.importing.reader import OrderReader, OrderRow, read_orders

__all__ = ["ImportRefused", "OrderReader", "OrderRow", "ReadOptions", "read_orders"]
