import gzip
import io
import json
from datetime import UTC, datetime
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleet.ingest.formats import DataFile, grid, json_records, text
from fleet.ingest.imports.readings import import_history
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.units import conversion
from fleet.ingest.parsing.vocabulary import readings_vocabulary
from fleet.models import Reading
from fleet.validation.errors import InputError, TooLargeError
from tests import workbooks
from tests.fleet.ingest.test_files import CLEAN, check
from tests.plant import MILL

RECORDS = [
    {"device": row.device, "time": row.time.replace(tzinfo=None), "failure": row.failure.happened}
    | row.values
    for row in check(CLEAN).rows
]
LONG = "Asset;Timestamp;Tag;Value;Unit\n" + "".join(
    f"{record['device']};{record['time']};{tag};{record[tag]};{'Nm' * (tag == 'torque_nm')}\n"
    for tag in ("grade", "speed_rpm", "torque_nm", "failure")
    for record in RECORDS
    if tag in record
)
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)


def parquet(records, **options):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO(), **options)
    return file.getvalue()


def workbook(records):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet, headers = book.create_sheet("Data"), list(records[0])
    for row in [], ["Report"], headers, *([r.get(h) for h in headers] for r in records):
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


SAVED = {
    "parquet": parquet(RECORDS),
    "parquet deltas": parquet(
        RECORDS, use_dictionary=["grade"], column_encoding={"device": "DELTA_BYTE_ARRAY"}
    ),
    "xlsx": workbook(RECORDS),
    "json": json.dumps(RECORDS, default=str, indent=1),
    "lines": "\n".join(json.dumps(record, default=str) for record in RECORDS),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped parquet": gzip.compress(parquet(RECORDS)),
    "long": LONG,
    "units row": HEADER + ",,-,1/min,N·m,\n" + FIRST + SECOND,
    "fenced": f"```csv\n{CLEAN}```\n",
    "totals": CLEAN + "Total,,,2959,42.8,1\n,,,,,1\nPrinted by the night shift\n",
    "header again": HEADER + FIRST + HEADER + SECOND,
    "units in cells": CLEAN.replace("42.8", "0.0428 kNm").replace("1551", "1551rpm"),
    "unit as a suffix": CLEAN.replace("torque_nm", "torque_kNm").replace("42.8", "0.0428"),
    "full width": CLEAN.translate({ord(d): 0xFF10 + int(d) for d in "0123456789"}),
    "padded quotes": CLEAN.replace(",L,", ', "L" ,'),
    "zip": zipped({"a.csv": HEADER + FIRST, "b.csv": HEADER + SECOND, "README.txt": "Hello"}),
    "spaces": CLEAN.replace(",,", ",NaN,").replace(",", " "),
    "aligned": CLEAN.replace("speed_rpm", "Spindle speed").replace(",,", ",-,").replace(",", "   "),
    "json document": json.dumps({"site": "north", "data": RECORDS}, default=str, indent=1),
    "bare rpm": CLEAN.replace("speed_rpm", "RPM"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_every_form_reads_like_the_clean_file(saved):
    assert check(saved).rows == check(CLEAN).rows


@pytest.mark.parametrize(
    ("value", "given", "wanted", "expected"),
    [
        (24.95, "°C", "K", 298.1),
        (212, "deg F", "C", 100),
        (25, "Hz", "rpm", 1500),
        (60, "1/min", "rpm", 60),
        (6.283185307179586, "rad/s", "RPM", 60),
        (1, "lb-ft", "Nm", 1.35581794833),
        (1, "MW", "mW", 1e9),
        (2, "h", "min", 120),
        (1, "g", "m/s²", 9.80665),
        (1, "kg", "g", 1000),
        (100, "psig", "bar", 6.89475729317),
        (2, "barg", "kPa", 200),
        (1, "mils", "µm", 25.4),
        (1, "mm/s rms", "mm/s", 1),
        (1, "in/s pk", "mm/s", 25.4),
        (1800, "CPM", "Hz", 30),
        (1, "kg/cm2", "bar", 0.980665),
        (1, "HP", "W", 745.699871582),
        (3, "Amps", "A", 3),
        (500, "MA", "A", 0.5),
    ],
)
def test_units_are_converted(value, given, wanted, expected):
    assert conversion(given, wanted)(value) == expected


@pytest.mark.parametrize("given", ["psig", "%", "9**9**9", "dBm"])
def test_what_cannot_be_converted_is_not(given):
    assert conversion(given, "W") is None


@pytest.mark.parametrize(("given", "wanted"), [("in/s pk", "mm/s rms"), ("psig", "bara")])
def test_values_taken_in_different_ways_are_not_converted(given, wanted):
    assert conversion(given, wanted) is None


def test_a_failure_may_be_named_and_a_name_may_hold_joiners():
    row = check(CLEAN.replace(",1\n", ",Power\n").replace("Fräse", "👩\u200d🔧")).rows[1]
    assert (row.device, row.failure) == ("👩\u200d🔧", (True, "Power"))


def test_the_repeated_hour_is_settled_by_an_option():
    content = "time,torque\n" + "".join(f"2024-10-27 02:{m},1\n" for m in ("00", "30") * 2)
    given = {"device": "a", "time_zone": "Europe/Berlin"}
    assert "--repeated-hour" in check(content, **given).rejected[0].reason
    rows = check(content, **given, repeated_hour="in-order").rows
    assert [f"{row.time:%H:%M}" for row in rows] == ["00:00", "00:30", "01:00", "01:30"]


@pytest.mark.parametrize("name", ["€", "½", "Ñ", "ÄÖÜ", "Größe"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("plain_lines", [0, 100_000])
def test_text_is_read_wherever_its_first_odd_letter_stands(name, encoding, plain_lines):
    content = "a,1,2.5\r\n" * plain_lines + f"t;{name}\n"
    assert text.decode(content.encode(encoding)) == content


@pytest.mark.parametrize(
    ("content", "options"),
    [(CLEAN.encode() + b"\x81", {}), (CLEAN.encode("cp1252"), {"encoding": "utf-8"})],
)
def test_bytes_that_fit_no_encoding_are_refused(content, options):
    with pytest.raises(InputError, match="--encoding"):
        check(content, **options)


def import_text(machine_type, content):
    file = DataFile(io.BytesIO(content), readings_vocabulary(MILL))
    return import_history(machine_type, file, Options())


def test_a_late_row_settles_how_the_early_ones_are_read(mill_type, monkeypatch):
    monkeypatch.setattr(grid, "ROWS_PER_TABLE", 1)
    content = "device;time;speed\na;03/04/2024;1.551\nä;03/13/2024;1,5\n"
    assert import_text(mill_type, content.encode("cp1252")).stored == 2
    first = Reading.objects.get(device__name="a")
    assert (first.time, first.values) == (datetime(2024, 3, 4, tzinfo=UTC), {"speed_rpm": 1551})


def test_a_file_that_breaks_late_stores_nothing(mill_type, monkeypatch):
    monkeypatch.setattr(grid, "ROWS_PER_TABLE", 1)
    with pytest.raises(InputError, match="quotes"):
        import_text(mill_type, (CLEAN + FIRST * 30 + '"open').encode())
    assert not Reading.objects.exists()


@pytest.mark.parametrize("block", [1, 2, 7])
def test_an_array_is_read_across_blocks(monkeypatch, block):
    monkeypatch.setattr(json_records, "_BLOCK", block)
    assert check(SAVED["json"]).rows == check(CLEAN).rows
    with pytest.raises(InputError, match="not valid JSON"):
        check(SAVED["json"][:-3])


def test_each_saved_copy_of_the_mill_data_holds_the_originals_readings(datasets):
    def values(path):
        batch = check(path.read_bytes(), device="m", start="2024-01-01")
        return [(row.values, row.failure.happened) for row in batch.good_rows()], batch.rejected

    original = values(datasets / "ai4i/ai4i2020.csv")
    copies = list((datasets / "ai4i/as-saved").iterdir())
    assert copies
    assert [path.name for path in copies if values(path) != original] == []


CELLS = {(1, 0): "torque", (2, 0): 4.5}
SMALL = {
    "xls": workbooks.xls(CELLS),
    "xlsb": workbooks.xlsb(CELLS),
    "ods padded to its last cell": workbooks.ods(
        (1, (1, "torque"), (1_023, None)), (1, (1, 4.5)), (2**20 - 2, (1_024, None))
    ),
    "gzipped xls": gzip.compress(workbooks.xls(CELLS)),
}
SPARSE = {
    "xlsx": workbooks.xlsx(CELLS | {(30_000, 700): 1}),
    "xlsb": workbooks.xlsb(CELLS | {(10**6, 90): 1}),
    "xlsb past calamine's own limit": workbooks.xlsb(CELLS | {(10**6, 16_000): 1}),
    "xlsb with a lone cell": workbooks.xlsb({(10**6, 16_000): 1}),
    "xls past calamine's own limit": workbooks.xls(CELLS | {(65_535, 65_535): 1}),
    "ods": workbooks.ods((10**6, (90, 1))),
    "ods past calamine's own limit": workbooks.ods((10**6, (16_000, 1))),
}


@pytest.mark.parametrize("saved", SMALL.values(), ids=SMALL)
def test_every_kind_of_workbook_is_read(saved):
    (row,) = check(saved, device="a", start="2024-01-01").good_rows()
    assert row.values == {"torque_nm": 4.5}


@pytest.mark.parametrize("saved", SPARSE.values(), ids=SPARSE)
def test_a_workbook_that_spans_too_many_cells_is_refused(saved):
    with pytest.raises(TooLargeError, match="16,777,216 cells"):
        check(saved)


def test_a_workbook_just_within_the_limit_is_read():
    saved = workbooks.xlsx(CELLS | {(16_000, 999): 1})
    assert check(saved, device="a", start="2024-01-01").rows[0].values == {"torque_nm": 4.5}


@pytest.mark.parametrize("saved", [SMALL["xls"], SMALL["xlsb"]], ids=["xls", "xlsb"])
def test_a_workbook_that_was_cut_off_is_called_unreadable(saved):
    with pytest.raises(InputError, match="Cannot read this as a workbook"):
        check(saved[:600])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        (b"MATLAB 7.3 MAT-file" + bytes(200), "MATLAB v7.3"),
        (b"<?xml version='1.0'?><a/>", "an XML"),
        (bytes(range(256)) * 4, "a binary"),
        (zipped({"word/document.xml": ""}), "a Word"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_refused_by_name(content, name):
    with pytest.raises(InputError, match=f"{name}.*Taken are CSV") as refusal:
        check(content)
    assert "--encoding" not in str(refusal.value)


def test_unlike_files_in_an_archive_are_not_mixed():
    saved = zipped({"a.csv": CLEAN, "b.csv": CLEAN.replace("torque_nm", "Torque [kNm]")})
    with pytest.raises(InputError, match="--sheet"):
        check(saved)
    assert check(saved, sheet="a.csv").rows == check(CLEAN).rows


def test_a_short_row_between_spaces_is_not_shifted():
    assert (
        "3 cells"
        in check("device time speed torque\na 2024-03-04 1 2\nb 2024-03-04 40\nc 2024-03-04 1 2\n")
        .rejected[1]
        .reason
    )
