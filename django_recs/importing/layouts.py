"""What exports call their columns and statuses.

To know another export, add a ``Layout`` to ``EXPORTERS``. Each column that is read plays a role:

- ``order``, ``date``, ``time``, ``zone``, ``customer`` and ``email`` describe the order.
- ``product``, ``title`` and ``quantity`` describe the line. ``price`` is for one unit, and
  ``total`` for all of them.
- ``kind`` says what the row records, such as a sale, a return or a view.
- ``status`` says what became of the line, and ``order status`` of the whole order.
- ``cancelled`` is filled in only if the order was cancelled.
- ``returned`` is how many of the line's units came back.
- ``parent`` is filled in only if the row is a part of another line.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django_recs.importing.cell_values import simplify, words

# The kinds of row. A return and a cancellation each take back a purchase in another row.
PURCHASE, RETURN, CANCELLATION, VIEW, CART = "purchase", "return", "cancellation", "view", "cart"
EVENTS = (VIEW, CART)

# The reasons for skipping a row.
RETURNED, CANCELLED, NO_PURCHASE = "returned", "cancelled", "not a purchase"

_KINDS = {
    **dict.fromkeys(["return", "refund"], RETURN),
    **dict.fromkeys(["cart", "addtocart"], CART),
    "view": VIEW,
    "cancellation": CANCELLATION,
}
# Such an order was left at the payment page. A bare "pending" may also mean "not yet sent".
_UNPAID = dict.fromkeys(["pendingpayment", "wcpending"], NO_PURCHASE)
_REASONS_BY_WORD = {
    **dict.fromkeys(["returned", "returning", "refunded", "restocked", "reversed"], RETURNED),
    **dict.fromkeys(["cancel", "cancelled", "canceled", "void", "voided", "expired"], CANCELLED),
    **dict.fromkeys(["failed", "declined", "rejected", "fraud", "unfulfillable"], CANCELLED),
    **dict.fromkeys(["draft", "trash", "abandoned", "remove", "wishlist"], NO_PURCHASE),
}
# "Partially refunded" does not say which line came back.
_DOUBTS = frozenset({"partial", "partially", "partly", "not"})


class Statuses:
    """Tells which statuses stop a row from counting. ``counted`` gathers the others."""

    def __init__(self, known: Mapping[str, str], skipped: Iterable[str]) -> None:
        self.counted: set[str] = set()
        chosen = {simplify(status): f"status {status}" for status in skipped}
        self._reasons = {**_UNPAID, **known, **chosen}

    def reason_to_skip(self, statuses: Iterable[str]) -> str:
        """Returns why a row with these statuses is skipped, or "" if it counts."""
        statuses = [status.strip() for status in statuses if status.strip()]
        reason = next(filter(None, map(self._reason, statuses)), "")
        if not reason:
            self.counted.update(status for status in statuses if simplify(status) not in _KINDS)
        return reason

    def _reason(self, status: str) -> str:
        name, found = simplify(status), words(status)
        # WooCommerce writes wc-pending.
        reason = self._reasons.get(name) or self._reasons.get(name.removeprefix("wc"))
        if reason:
            return reason
        reasons = (_REASONS_BY_WORD[word] for word in found if word in _REASONS_BY_WORD)
        return next(reasons, "") if _DOUBTS.isdisjoint(found) else ""


def kind_of(kind: str, statuses: Iterable[str]) -> str:
    """Tells what a row records. "Returned" means a return only in the column of kinds."""
    if simplify(kind) in ("returned", "refunded"):
        return RETURN
    return next(filter(None, (_KINDS.get(simplify(text)) for text in [kind, *statuses])), PURCHASE)


@dataclass(frozen=True, kw_only=True, slots=True)
class Layout:
    """How one program writes orders. Headers match whatever their case and punctuation."""

    name: str
    # Any one of these headers shows that a file has this layout. "A+B" needs both.
    signs: Sequence[str] = ()
    # From a role to its headers, the best first. Those of ``PLAIN`` are tried after these.
    headers: Mapping[str, Sequence[str]]
    # Whether its ids are the exporter's own, and so say nothing about this shop's primary keys.
    foreign_ids: bool = True
    # From a status with a meaning of its own here to the reason for skipping its rows.
    statuses: Mapping[str, str] = field(default_factory=dict)
    # A row with no SKU and one of these as its title or status is a payment, not a product.
    not_products: Sequence[str] = ()
    # How the number of an order begins if it takes an earlier order back.
    cancellation_prefixes: tuple[str, ...] = ()
    # Whether a line is followed by a row for the variant that was chosen, with the same SKU.
    repeats_variants: bool = False
    # How to read 01/02/24 if no other date in the file settles it.
    date_order: str | None = None
    # Headers of a column that holds several items in each cell.
    packed: Sequence[str] = ()
    # Finds each item in such a cell. By default, items are JSON or ``name:Mug|sku:MUG``.
    item_pattern: str | None = None
    # Whether a quotation mark in a file with tabs is just a character.
    bare_quotes: bool = False
    # Which export to ask for, if this one names no products.
    advice: str = ""


PLAIN = Layout(
    name="a plain list",
    headers={
        "order": [
            *("order", "order id", "order number", "order no"),
            *("invoice", "invoice no", "invoice number"),
        ],
        "date": [
            *("date", "timestamp", "order date", "created at"),
            *("purchase date", "invoice date", "sale date"),
        ],
        "customer": ["customer", "customer id", "user id"],
        "email": ["customer email", "email", "email address", "billing email", "buyer email"],
        "product": ["product", "product id", "sku", "product sku", "item sku"],
        "title": ["title", "product name", "item name"],
        "quantity": ["quantity", "qty", "item quantity"],
        "returned": ["refunded qty", "refunded quantity", "returned qty", "returned quantity"],
        "price": ["price", "unit price"],
        "kind": ["kind", "event type", "transaction type"],
        "status": ["status", "order status", "item status", "line status", "payment status"],
    },
    foreign_ids=False,
)

EXPORTERS = (
    Layout(
        name="UCI Online Retail",
        signs=["StockCode"],
        headers={"product": ["StockCode"], "title": ["Description"]},
        foreign_ids=False,
        cancellation_prefixes=("C", "c"),
    ),
    Layout(
        name="Shopify",
        signs=["Lineitem sku", "Lineitem name", "Lineitem quantity"],
        headers={
            "order": ["Name"],
            "date": ["Created at"],
            "product": ["Lineitem sku"],
            "title": ["Lineitem name"],
            "quantity": ["Lineitem quantity"],
            "price": ["Lineitem price"],
            "status": ["Lineitem fulfillment status"],
            "order status": ["Financial Status"],
            "cancelled": ["Cancelled at", "Canceled at"],
        },
        not_products=["Tip", "not_eligible"],
    ),
    Layout(
        name="Magento",
        signs=["increment_id", "qty_ordered", "item:qty_ordered", "Purchase Point"],
        headers={
            "order": ["increment_id", "order_increment_id"],
            "date": ["created_at", "order_created_at"],
            "product": ["item:sku", "sku"],
            "title": ["item:name", "product_name", "name"],
            "quantity": ["item:qty_ordered", "qty_ordered"],
            "price": ["item:price", "price"],
            "order status": ["state", "status", "order_state", "order_status"],
            "returned": ["item:qty_refunded", "item:qty_canceled", "qty_refunded", "qty_canceled"],
            "parent": ["item:parent_item_id", "parent_item_id"],
        },
        # An order is closed once it has been refunded in full.
        statuses={"closed": RETURNED},
        repeats_variants=True,
        advice="Magento's order grid names no products: export the orders with their items.",
    ),
    Layout(
        name="Amazon's transactions",
        signs=["settlement id+date/time"],
        headers={"date": ["date/time"], "kind": ["type"]},
        statuses={"adjustment": NO_PURCHASE},
    ),
    Layout(
        name="Amazon",
        signs=["amazon-order-id", "quantity-purchased", "ASIN"],
        headers={
            "order": ["amazon-order-id", "order-id"],
            "date": ["purchase-date"],
            "product": ["sku", "seller-sku", "Merchant SKU", "ASIN"],
            "title": ["product-name", "Title"],
            "quantity": ["quantity-purchased", "quantity", "quantity-shipped", "Shipped Quantity"],
            "total": ["item-price"],
        },
        bare_quotes=True,
    ),
    Layout(
        name="Etsy's sold orders",
        signs=["Buyer User ID"],
        headers={"date": ["Sale Date"], "customer": ["Buyer User ID"], "order status": ["Status"]},
        date_order="mdy",
        packed=["SKU"],
        item_pattern=r"(?P<sku>[^,]+)",
        advice='Download "Order Items" from Etsy instead.',
    ),
    Layout(
        name="Etsy",
        signs=["Sale Date+Listing ID", "Sale Date+Item Name+Buyer", "Sale Date+Ship Name"],
        headers={
            "date": ["Sale Date"],
            "customer": ["Buyer"],
            "product": ["SKU", "Listing ID"],
            "title": ["Item Name"],
        },
        date_order="mdy",
    ),
    Layout(
        name="Square",
        signs=["Price Point Name", "Gross Sales+Transaction ID", "Item+Time+Transaction ID"],
        headers={
            "order": ["Transaction ID"],
            "customer": ["Customer ID", "Customer Name"],
            "time": ["Time"],
            "zone": ["Time Zone"],
            "title": ["Item"],
            "total": ["Gross Sales"],
        },
        not_products=["Custom Amount"],
        advice='Export the "Items Detail CSV" from Square instead.',
    ),
    Layout(
        name="WooCommerce Analytics",
        signs=["Product(s)+Items sold"],
        headers={"title": ["item_name"], "order status": ["Status"]},
        statuses={"pending": NO_PURCHASE},
        packed=["Product(s)"],
        item_pattern=r"(?P<quantity>-?\d+) ?× (?P<name>.+?)(?=, -?\d+ ?× |$)",
    ),
    # The plugins Advanced Order Export, Customer/Order/Coupon Export, WebToffee's Order Export
    # and WP All Export.
    Layout(
        name="WooCommerce",
        signs=[
            *("Email (Billing)", "Quantity (- Refund)", "Item Cost+Order Number"),
            *("line_item", "line_items", "item_product_id", "item_refunded_qty"),
            *("billing_email+item_sku", "Product Item SKU", "Product Item Name"),
            *("Customer User ID", "Billing Email Address", "Customer Account Email Address"),
        ],
        headers={
            "customer": ["customer_id", "Customer User ID", "customer_user"],
            "email": [
                *("customer_email", "Customer Account Email Address", "Customer User Email"),
                *("billing_email", "Email (Billing)", "Billing Email Address"),
            ],
            "product": [
                *("SKU", "item_sku", "Product Item SKU"),
                *("Product ID", "item_product_id", "Product Item id"),
            ],
            "title": ["Item Name", "Product Name", "Product Item Name", "Name"],
            "quantity": ["Quantity (- Refund)", "Product Item Quantity"],
            "price": ["Item Cost", "item_price"],
            "total": ["item_total", "Product Item Total"],
            "order status": ["Order Status", "status"],
            "returned": ["item_refunded_qty"],
        },
        statuses={"pending": NO_PURCHASE},
        packed=["line_item", "line_items"],
        advice="Export the orders again with their products' SKUs.",
    ),
)
