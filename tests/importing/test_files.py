import gzip
import io
import zipfile

import pytest

from django_recs.importing import ImportRefused

ORDERS = "order,date,product,quantity,title\n1,2024-03-15,MUG,1,Café\n2,2024-03-16,MUG,1,Café\n"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


PACKED = {
    "zip": zipped({"orders.csv": ORDERS}),
    "zip of a report": zipped({"report.txt": ORDERS}),
    "zip from a Mac": zipped({"a/": "", "a/o.csv": ORDERS, "__MACOSX/a/._o.csv": "\0"}),
    "zip with a note": zipped({"README.txt": "Hello", "orders.CSV": ORDERS}),
    "gzip": gzip.compress(ORDERS.encode(), mtime=0),
}
REFUSED = {
    "is a PDF": b"%PDF-1.7\n\xe2\xe3\xcf\xd3",
    "holds a PDF": zipped({"invoice": b"%PDF-1.7"}),
    "is a workbook": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "a workbook: save": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "holds a workbook": zipped({"orders.xlsx": ""}),
    "is an image": b"\x89PNG\r\n",
    "is an archive": b"7z\xbc\xaf\x27\x1c",
    "is XML or a web page": b"\n<!DOCTYPE html>",
    "is JSON": b'[\n {"order": 1}]',
    "zip of 2 files .a.csv, b.csv": zipped({"a.csv": ORDERS, "b.csv": ORDERS}),
    "zip of 0 files": zipped({}),
    "cut off": zipped({"orders.csv": ORDERS})[:-30],
}


@pytest.mark.parametrize("form", PACKED)
def test_a_packed_file_is_read_whatever_its_name(read, form):
    assert [row.order for row in read(PACKED[form], "download")] == ["1", "2"]


@pytest.mark.parametrize("message", REFUSED)
def test_another_kind_of_file_is_named_for_what_it_is(read, message):
    with pytest.raises(ImportRefused, match=message):
        read(REFUSED[message])


def test_a_file_cut_off_before_its_last_cell_is_refused(read):
    data = ORDERS.encode()
    for end in [*range(data.rindex(b"\n2,") + 2, data.rindex(b",") + 1), len(data) - 2]:
        with pytest.raises(ImportRefused, match="cut off"):
            list(read(data[:end]))


@pytest.mark.parametrize(
    "content", [ORDERS.strip(), ORDERS.replace(",Café", "").strip(), ORDERS + "Printed on Monday"]
)
def test_a_whole_file_needs_no_last_line_ending(read, content):
    assert len(list(read(content))) == 2
