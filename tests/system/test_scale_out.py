"""Two web servers and two workers, which share PostgreSQL and Redis and nothing else."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest

from tests.plant import HEALTHY, OVERSTRAINED, SAMPLE, minutes_ago, reading
from tests.service import Installation, eventually

DEVICES, EACH = 20, 30
# An assessment that is made again replaces its row, so only a trigger can count them.
AUDIT = """
CREATE TABLE audit (device_id bigint, time timestamptz, worker int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit VALUES (NEW.device_id, NEW.time, pg_backend_pid());
    PERFORM pg_sleep(0.002);
    RETURN NEW;
END $$;
CREATE TRIGGER audit AFTER INSERT ON scoring_assessment FOR EACH ROW EXECUTE FUNCTION audit();
"""


@pytest.mark.servers
def test_hosts_with_no_shared_disk_score_every_reading_once(installation):
    installation.run("import_readings", SAMPLE, "--type", "cnc-mill")
    installation.run("train", "--type", "cnc-mill")
    token, url = installation.token("admin"), installation.env["DATABASE_URL"]
    with ExitStack() as stack:
        database = stack.enter_context(psycopg.connect(url, autocommit=True))

        def one(query):
            return database.execute(query).fetchone()

        database.execute(f"DELETE FROM fleet_pendingscore; {AUDIT}")
        apis = []
        for name in "first", "second":
            (folder := installation.folder / name).mkdir()
            host = Installation(folder, DATABASE_URL=url)
            apis.append(stack.enter_context(host.serve("--only=web", "--only=scoring")).api(token))
        sent, start = [], minutes_ago(30)

        def send_to_both(device):
            values = [*[HEALTHY] * (EACH - 1), OVERSTRAINED]
            batch = [reading(v, device, start + timedelta(seconds=n)) for n, v in enumerate(values)]
            with ThreadPoolExecutor(2) as pool:
                answers = pool.map(lambda a: a.post("types/cnc-mill/readings/", json=batch), apis)
            assert sum(answer.json()["stored"] for answer in answers) == EACH
            sent.append(device)

        def both_have_scored():
            for _ in range(DEVICES):
                send_to_both(f"new-{len(sent)}")
            return one("SELECT count(DISTINCT worker) FROM audit") >= (2,)

        eventually(both_have_scored, seconds=120)
        eventually(lambda: one("SELECT count(*) FROM fleet_pendingscore") == (0,), seconds=120)
        made = one("SELECT count(*), count(DISTINCT (device_id, time)) FROM audit")
        assert made == (len(sent) * EACH, len(sent) * EACH)
        assert one("SELECT count(*) FROM maintenance_alert WHERE band = 'stop'") == (len(sent),)
