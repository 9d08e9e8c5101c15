import gzip
import json

import pytest

from tests.plant import PUMP_SOURCE, minutes_ago, reading, send

READINGS = "/api/v1/types/pump/readings/"


def test_a_type_is_added_read_and_changed(api):
    admin, url = api(), "/api/v1/types/"
    assert api("planner").post(url, {"source": PUMP_SOURCE}).status_code == 403
    assert [admin.post(url, {"source": PUMP_SOURCE}).status_code for _ in "12"] == [201, 409]
    assert admin.put(f"{url}pump/", {"source": f'name = "P"{PUMP_SOURCE}'}).json()["name"] == "P"
    assert admin.get(f"{url}pump/").json()["channels"]["heat"]["unit"] == "°C"
    other = {"source": PUMP_SOURCE.replace("pump", "fan")}
    assert admin.put(f"{url}pump/", other).status_code == 400


def test_a_device_is_added_moved_and_found(api, pump_type):
    admin, url = api(), "/api/v1/devices/"
    new = {"name": "p1", "type": "pump"}
    assert [admin.post(url, new).status_code for _ in "12"] == [201, 409]
    assert admin.patch(f"{url}p1/", {"site": "North"}).json()["site"] == "North"
    send(pump_type, reading({"heat": 99}, "p2"))
    for query, name in ("site=North", "p1"), ("status=stop&type=pump", "p2"):
        assert [device["name"] for device in admin.get(f"{url}?{query}").json()["results"]] == [
            name
        ]


@pytest.mark.parametrize("url", [READINGS, "/api/v1/assessments/"])
def test_paging_gives_each_row_once(api, pump_type, url, django_assert_max_num_queries):
    times = [minutes_ago(n) for n in range(3)]
    send(pump_type, *(reading({"heat": 20}, name, time) for name in "abc" for time in times))
    viewer, following, seen = api("viewer"), f"{url}?limit=2", []
    while following:
        with django_assert_max_num_queries(6):
            page = viewer.get(following).json()
        seen += [(row["device"], row["time"]) for row in page["results"]]
        following = page["next"]
    assert len(seen) == len(set(seen)) == 9
    query = {"device": "b", "since": times[1].isoformat(), "until": times[0].isoformat()}
    assert len(viewer.get(url, query).json()["results"]) == 1


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (gzip.compress(json.dumps([reading({"heat": 20})]).encode()), 200),
        (gzip.compress(b" " * (2**25 + 1), 1), 413),
        (b"not gzip", 400),
    ],
    ids=["good", "too large", "damaged"],
)
def test_a_body_may_be_gzipped(api, pump_type, body, status):
    answer = api().post(
        READINGS, body, content_type="application/json", HTTP_CONTENT_ENCODING="gzip"
    )
    assert answer.status_code == status


def test_long_form_names_the_row_as_sent(api, pump_type):
    rows = [
        {"device": device, "time": "2024-01-01", "tag": tag, "value": value}
        for device, tag, value in [("a", "heat", 1), ("a", "hum", 2), ("b", "heat", "x")]
    ]
    answer = api().post(READINGS, rows).json()
    assert (answer["stored"], answer["rejected"][0]["row"]) == (1, 2)
    assert answer["ignored_columns"] == ["hum"]


@pytest.mark.parametrize("url", ["nothing/", "jobs/?cursor=cD14", "assessments/?since=soon"])
def test_errors_have_one_shape(api, url):
    answer = api().get(f"/api/v1/{url}")
    assert answer.status_code in {400, 404}
    assert answer.json()["detail"]
