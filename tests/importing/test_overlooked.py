import pytest

from django_recs.importing import ImportRefused


def with_column(known, header, cell="17"):
    return f"{known},product,date,{header}\n5,MUG,2024-03-15,{cell}\n"


@pytest.mark.parametrize(
    ("role", "known", "header"),
    [
        *(("customer", "order", name) for name in ("Client", "Kundennummer", "Loyalty member no")),
        *(("customer", "order", name) for name in ("BuyerID", "Customer Name", "E-Mail (Kunde)")),
        *(("order", "customer", name) for name in ("Receipt", "basket_id", "N° de commande")),
        *(("order", "customer", name) for name in ("Bestellnummer", "Sales Order Ref", "TxnID")),
    ],
)
def test_an_unknown_column_of_customers_or_orders_stops_the_import(read, role, known, header):
    content = with_column(known, header)
    with pytest.raises(ImportRefused, match=f"--{role}-column .*--{role}-column none"):
        read(content)
    [row] = read(content, columns={role: header})
    assert getattr(row, role) == "17"
    [row] = read(content, columns={role: "none"})
    assert getattr(row, role) != "17"


@pytest.mark.parametrize(
    ("role", "header", "cell"),
    [
        ("quantity", "Units sold", "-2"),
        ("quantity", "Bestellmenge", "-1,0"),
        ("quantity", "QuantityOrdered", "-1"),
        ("status", "financial_status", "refunded"),
        ("status", "Order state", "Cancelled by buyer"),
    ],
)
def test_so_does_one_of_quantities_or_statuses(read, role, header, cell):
    content = with_column("order", header, f'"{cell}"')
    with pytest.raises(ImportRefused, match=f"--{role}-column .*--{role}-column none"):
        read(content)
    assert list(read(content, columns={role: header})) == []
    assert len(list(read(content, columns={role: "none"}))) == 1


def test_addresses_are_noticed_under_any_header_and_beside_ids_of_zero(read):
    with pytest.raises(ImportRefused, match="'メール' seems to name the customer"):
        read("order,customer id,product,date,メール\n1,0,MUG,2024-03-15,ann@example.com\n")


@pytest.mark.parametrize(
    ("known", "header", "cell"),
    [
        ("order", "Customer note", "Thanks"),
        ("order", "Customer phone number", "17"),
        ("order", "Client", ""),
        ("customer", "Client", "17"),
        ("customer", "Order total", "17"),
        ("customer", "Order line id", "17"),
        ("customer", "Border", "17"),
        ("order", "Units", "1"),
        ("order", "Units", "kg"),
        ("order", "Units in stock", "17"),
        ("order", "State", "Ohio"),
        ("order", "Shelf", "Trash cans"),
    ],
)
def test_other_columns_do_not(read, known, header, cell):
    assert len(list(read(with_column(known, header, cell)))) == 1
