from datetime import UTC, datetime
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.ingest.formats import DataFile
from fleet.ingest.parsing.cells import Failure
from fleet.ingest.parsing.options import DateOrder, Options
from fleet.ingest.parsing.rows import check_for_storing
from fleet.ingest.parsing.vocabulary import readings_vocabulary
from fleet.validation.errors import InputError
from tests.plant import MILL, table

CLEAN = (
    "device,time,grade,speed_rpm,torque_nm,failure\n"
    "Fräse,2024-03-13 08:00,L,1551,42.8,0\n"
    "Fräse,2024-03-04 09:30,M,1408,,1\n"
)
NOON = datetime(2024, 3, 4, 12, tzinfo=UTC)


def check(content, **options):
    content = content.encode() if isinstance(content, str) else content
    file = DataFile(BytesIO(content), readings_vocabulary(MILL), Options(**options))
    return check_for_storing(file.whole(), MILL, file.options)


def check_cells(field, *cells, **options):
    base = {"device": "a", "time": NOON.isoformat(), "grade": "L"}
    records = [base | {field: cell} for cell in cells]
    return check_for_storing(table(*records), MILL, Options(**options))


def test_a_clean_file_gives_its_values():
    first, second = check(CLEAN).good_rows()
    assert (first.device, first.time) == ("Fräse", datetime(2024, 3, 13, 8, tzinfo=UTC))
    assert first.values == {"grade": "L", "speed_rpm": 1551, "torque_nm": 42.8}
    assert second.values == {"grade": "M", "speed_rpm": 1408}
    assert (first.failure, second.failure) == (Failure(False), Failure(True))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("42.8", "42,8").replace("1551", "1.551"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        "Torque report, March\n\n" + CLEAN,
        CLEAN.replace("1551", '"1,551"').replace(",,", ",n/a,").replace(",L,", ",l,"),
        CLEAN.replace(",0\n", ",No\n").replace(",1\n", ",TRUE\n"),
        CLEAN.replace("2024-03-13", "13/03/2024").replace("2024-03-04", "04/03/2024"),
        CLEAN.replace("2024-03-13", "3/13/2024").replace("2024-03-04", "3/4/2024"),
        CLEAN.replace("device,time", "Machine,Date,Time").replace(" 0", ",0"),
        CLEAN.replace("grade,speed_rpm,torque_nm", "TYPE,RotationalSpeed[rpm],Torque (N·m)"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved):
    assert list(check(saved).good_rows()) == check(CLEAN).rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("1,2\n3,4\n", "no header.*torque_nm"),
        (CLEAN.replace("torque_nm", "Torque [kg]"), "is in 'kg'.*converted to Nm.*--unit"),
        (CLEAN.replace("torque_nm", "Torque [%]"), "is in '%'"),
        (CLEAN.replace("2024-", "24-"), "--date-order.*year-first"),
        (CLEAN.replace("time", "Time (PST)"), "PST.*--time-zone"),
        (CLEAN.replace("speed_rpm", "Torque"), "both mean torque_nm"),
        (CLEAN.replace(",L,", ',"L,'), "line 2"),
        (CLEAN.replace("2024-03-13", "05/03/2024"), "day or the month.*--date-order"),
    ],
)
def test_an_ambiguous_or_broken_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        check(content)


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-04T14:00:00+02:00",
        "2024-03-04 14:00 UTC+2",
        "2024/03/04 12:00",
        "04.03.2024 12:00",
        "4 Mar 2024 12:00 PM",
        "20240304120000",
        1709553600,
        "1709553600000",
    ],
)
def test_spellings_of_a_time(time):
    assert [row.time for row in check_cells("time", time).good_rows()] == [NOON]


@pytest.mark.parametrize("time", ["12:00", 1551, "March 2024", "4 Mar 2024 12:00 CST", True, [1]])
def test_what_is_not_a_whole_time_is_rejected(time):
    assert check_cells("time", time).rejected[0].field == "time"


def test_the_date_order_can_be_given():
    batch = check_cells("time", "03/04/2024 12:00", date_order=DateOrder.MONTH_FIRST)
    assert batch.rows[0].time == NOON
    batch = check_cells("time", "24-03-04 12:00", date_order=DateOrder.YEAR_FIRST)
    assert batch.rows[0].time == NOON


def test_a_time_without_an_offset_is_the_plants_unless_the_clocks_change(settings):
    settings.TIME_ZONE = "Europe/Berlin"
    batch = check_cells("time", "2024-03-04 13:00", "2024-10-27 02:30", "2024-03-31 02:30")
    assert batch.rows[0].time == NOON
    assert ["clocks change" in batch.rejected[row].reason for row in (1, 2)] == [True, True]
    assert check(CLEAN.replace("time", "Time (UTC)")).rows[0].time.hour == 8


def test_a_number_that_could_be_read_two_ways_is_not_guessed():
    assert "1.551 or 1551" in check_cells("speed_rpm", "1,551").rejected[0].reason


def test_a_row_with_too_many_cells_is_rejected():
    assert "7 cells" in check(CLEAN.replace("42.8", "42,8")).rejected[0].reason


def test_start_spaces_each_devices_rows_by_the_cadence():
    rows = check("device,torque\na,1\nb,2\na,3\n", start="2024-03-04 12:00").rows
    assert [row.time - NOON for row in rows] == [0 * MILL.cadence, 0 * MILL.cadence, MILL.cadence]


def test_an_option_may_not_override_a_column():
    with pytest.raises(InputError, match="has a device column"):
        check(CLEAN, device="other")


@pytest.mark.parametrize(
    ("header", "cells", "failure"),
    [
        ("failure,failure_mode", "0,power", Failure(False)),
        ("failure,failure_mode", "1,No Failure", Failure(True)),
        ("failure_mode", "power", Failure(True, "power")),
        ("Failure Type", "No Failure", Failure(False)),
        ("Machine failure,HDF,PWF", "1,1,1", Failure(True, "heat dissipation, power")),
        ("Machine failure,RNF", "0,1", Failure(False)),
        ("failure", "", None),
    ],
)
def test_failure_decides_over_its_mode(header, cells, failure):
    batch = check(f"torque,{header}\n40,{cells}\n", device="a", start="2024-01-01")
    assert [row.failure for row in batch.good_rows()] == [failure]


@given(st.integers(0, len(CLEAN)), st.binary(max_size=8) | st.text(max_size=8).map(str.encode))
def test_a_damaged_file_gives_a_message_or_accounts_for_its_rows(place, damage):
    content = CLEAN.encode()
    try:
        batch = check(content[:place] + damage + content[place:])
    except InputError:
        return
    assert all(row.device and row.time for row in batch.good_rows())
    assert len(list(batch.good_rows())) + len(batch.rejected) == len(batch.rows)
