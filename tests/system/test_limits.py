"""Input past each stated limit, sent to a server whose memory and processor time are capped."""

import gzip
import json
import re
import resource
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleet.validation import limits
from tests import service, workbooks

SPARE_MEMORY = 768 * 2**20
SECONDS_A_CALL = 15  # Of the processor, which unlike the clock ignores a busy machine.
JSON, CSV, FILE = "application/json", "text/csv", "application/octet-stream"
ROW = {"device": "a", "time": "2024-01-01T00:00Z", "rpm": 100}
HEADER = b"device,time,rpm\n"
FULL = limits.MAX_BODY_BYTES - 100


def array(rows):
    return json.dumps(list(rows)).encode()


def gibibyte_of(filler):
    return gzip.compress(HEADER) + gzip.compress(filler * (2**20 // len(filler))) * 1_024


def parquet(**columns):
    pq.write_table(pa.table(columns), content := BytesIO(), store_schema=False)
    return content.getvalue()


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), [text])


def deltas(column):
    """Each text is stored as what it adds to the one before, which here is nothing."""
    table = pa.table({"device": pa.chunked_array([column] * 1_000)})
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(table, content := BytesIO(), **encoding)
    return content.getvalue()


TOO_LARGE = {
    "body": (JSON, lambda: b" " * (limits.MAX_BODY_BYTES + 1)),
    "inflated file": (FILE, lambda: gibibyte_of(b"\n")),
    "JSON rows": (JSON, lambda: array([ROW] * (limits.MAX_ROWS_PER_CALL + 1))),
    "a body of empty rows": (JSON, lambda: b"[" + b"{}," * (FULL // 3) + b"{}]"),
    "CSV rows": (CSV, lambda: HEADER + b"a,1,1\n" * (FULL // 6)),
    "Parquet rows": (FILE, lambda: parquet(rpm=pa.repeat(1, 10**7))),
    "Parquet text": (FILE, lambda: parquet(device=repeated("a" * 10**6, 1_000))),
    "Parquet lists of text": (
        FILE,
        lambda: parquet(lower=pa.ListArray.from_arrays([0, 1_000], repeated("a" * 10**6, 1_000))),
    ),
    "Parquet deltas": (FILE, lambda: deltas(pa.array(["a" * 10**6]))),
    "Parquet lists of deltas": (FILE, lambda: deltas(pa.array([["a" * 10**5] * 10]))),
    "a sparse xlsx": (FILE, lambda: workbooks.xlsx({(0, 0): 1, (10**6, 90): 1})),
    "a sparse xlsb": (FILE, lambda: workbooks.xlsb({(0, 0): 1, (10**6, 90): 1})),
    "a sparse xls": (FILE, lambda: workbooks.xls({(0, 0): 1, (65_535, 255): 1})),
    "repeated ods cells": (FILE, lambda: workbooks.ods((10**6, (90, 1)))),
    "repeated ods text": (FILE, lambda: workbooks.ods((1_000, (1, "a" * 10**6)))),
    "CSV columns": (CSV, lambda: HEADER[:-1] + b"".join(b",c%d" % n for n in range(10**6))),
    "JSON columns": (JSON, lambda: array(ROW | {f"c{n}": 1} for n in range(50_000))),
    "new devices": (
        JSON,
        lambda: array(
            ROW | {"device": f"d{n}"} for n in range(limits.MAX_NEW_DEVICES_PER_CALL + 1)
        ),
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with service.ready_installation(tmp_path_factory.mktemp("limits")) as installation:
        token = installation.token("admin")
        with installation.serve("--only", "web") as server, server.api(token) as api:
            api.post("types/shaft/readings/", content=parquet(rpm=[1]), headers=kind(FILE))
            yield server, api


@pytest.fixture
def capped(server):
    """A REST client. The server must come out of the test as the same process."""
    process, api = server
    service.eventually(lambda: _answers(api), seconds=120)  # An earlier test may have killed it.
    (pid,) = process.members(service.WEB_WORKER)
    used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]))
    caps = {
        resource.RLIMIT_DATA: used * 1_024 + SPARE_MEMORY,
        resource.RLIMIT_CPU: ticks // 100 + SECONDS_A_CALL,
    }
    for what, cap in caps.items():
        resource.prlimit(pid, what, (cap, resource.RLIM_INFINITY))
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
    yield api
    assert process.members(service.WEB_WORKER) == [pid]


def _answers(api):
    with suppress(httpx.TransportError):
        return api.get("alerts/").is_success


def kind(content_type):
    return {"Content-Type": content_type}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_too_much_is_refused_with_its_limit(capped, case):
    content_type, body = TOO_LARGE[case]
    answer = capped.post("types/shaft/readings/", content=body(), headers=kind(content_type))
    assert answer.status_code == 413, answer.text[:300]
    assert re.search(r"\d", answer.json()["detail"])


@pytest.mark.parametrize("call", ["types/shaft/readings/", "types/shaft/score/", "actions/"])
def test_an_inflated_or_deeply_nested_body_is_refused(capped, call):
    zipped = kind(JSON) | {"Content-Encoding": "gzip"}
    assert capped.post(call, content=gibibyte_of(b" "), headers=zipped).status_code == 413
    for opening in b"[", b'{"a":', b'[{"a":':
        assert capped.post(call, content=opening * 10**5, headers=kind(JSON)).status_code == 400


@pytest.mark.parametrize(
    ("field", "value"),
    [("lower", [0] * limits.WAVEFORM_SAMPLES.stop), ("device", "a" * 10**7), ("time", "1" * 10**7)],
    ids=["waveform", "name", "time"],
)
def test_an_overlong_value_costs_its_row_at_most(capped, field, value):
    answer = capped.post("types/shaft/readings/", json=[ROW | {field: value}, ROW])
    faults = answer.json()["rejected"] + answer.json()["dropped"]
    assert [(fault["row"], fault["field"]) for fault in faults] == [(0, field)]
    assert len(answer.text) < 1_000
