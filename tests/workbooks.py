"""The smallest workbook of each format. All but `ods` take numbers by (row, column), from 0."""

from io import BytesIO
from struct import pack
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
FREE, LAST, TABLE_SECTOR = -1, -2, -3


def xlsx(cells):
    book = openpyxl.Workbook()
    for (row, column), value in cells.items():
        book.active.cell(row + 1, column + 1, value)
    book.save(content := BytesIO())
    return content.getvalue()


def ods(*rows):
    """Each row is how often it repeats, then its cells as (how often, value)."""

    def cell(count, value):
        kind = "string" if isinstance(value, str) else "float"
        name = "string-value" if isinstance(value, str) else "value"
        content = "" if value is None else f'office:value-type="{kind}" office:{name}="{value}"'
        return f'<table:table-cell table:number-columns-repeated="{count}" {content}/>'

    table = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">'
        f"{''.join(cell(*each) for each in cells)}</table:table-row>"
        for count, *cells in rows
    )
    return _zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="S">{table}</table:table>',
        }
    )


def xlsb(cells):
    def record(kind, body=b""):
        return (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])) + (
            bytes([len(body)]) + body
        )

    def wide(text):
        return pack("<I", len(text)) + text.encode("utf-16-le")

    def cell(row, column, value):
        kind, body = (6, wide(value)) if isinstance(value, str) else (5, pack("<d", value))
        return record(0, pack("<I13x", row)) + record(kind, pack("<I4x", column) + body)

    data = b"".join(cell(*place, value) for place, value in cells.items())
    link = f'<Relationship Id="r" Type="{OFFICE}/{{}}" Target="{{}}"/>'
    links = f"<Relationships>{link}</Relationships>"
    return _zipped(
        {
            "_rels/.rels": links.format("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": links.format("worksheet", "worksheets/1.bin"),
            "xl/workbook.bin": record(156, bytes(8) + wide("r") + wide("S"))
            + record(144)
            + record(132),
            "xl/worksheets/1.bin": record(148, bytes(16)) + record(145) + data + record(146),
        }
    )


def xls(cells):
    def record(kind, body=b""):
        return pack("<HH", kind, len(body)) + body

    def cell(row, column, value):
        place = pack("<HH2x", row, column)
        if isinstance(value, str):
            return record(0x204, place + pack("<Hx", len(value)) + value.encode())
        return record(0x203, place + pack("<d", value))

    def book(sheet_at):
        sheet = record(0x85, pack("<I2xBx", sheet_at, 1) + b"S")
        return record(0x809, pack("<HH12x", 0x600, 5)) + sheet + record(10)

    data = b"".join(cell(*place, value) for place, value in cells.items())
    sheet = record(0x809, pack("<HH12x", 0x600, 16)) + data + record(10)
    return _compound_file(book(len(book(0))) + sheet)


def _compound_file(stream):
    """Sector 0 is the allocation table, 1 the directory, and the next eight are the stream."""

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return pack("<64sHBx3i36xiQ", name, len(name), kind, FREE, FREE, child, start, size)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4_096, LAST, 0, LAST, 0, 0
    )
    table = pack("<10i", TABLE_SECTOR, LAST, *range(3, 10), LAST)
    directory = entry("Root Entry", 5, 1, LAST, 0) + entry("Workbook", 2, FREE, 2, 4_096)
    parts = header.ljust(512, b"\xff"), table.ljust(512, b"\xff"), directory.ljust(512, b"\0")
    return b"".join(parts) + stream.ljust(4_096, b"\0")


def _zipped(members):
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()
