"""Backup and restore, on a service that a gateway is writing to."""

import sqlite3
from contextlib import closing

import pytest

from tests.durability.drill import drill
from tests.durability.outsiders import STEADY_DEVICES, batch

UNACCOUNTED_FOR = """
    SELECT count(*) FROM fleet_reading r
    WHERE NOT EXISTS (SELECT 1 FROM fleet_pendingscore WHERE device_id = r.device_id)
    AND (device_id, time) NOT IN (SELECT device_id, time FROM scoring_assessment)
"""


@pytest.mark.parametrize(
    "on_servers", [False, pytest.param(True, marks=pytest.mark.servers)], ids=["SQLite", "servers"]
)
def test_a_busy_service_is_backed_up_and_restored(tmp_path, on_servers):
    with drill(tmp_path, on_servers=on_servers) as running:
        gateway, path = running.gateway, tmp_path / "plant.backup"
        running.await_recovery()
        promised = gateway.accepted
        running.installation.run("backup", path)
        with closing(sqlite3.connect(path)) as backup:
            ((readings,),) = backup.execute("SELECT count(*) FROM fleet_reading")
            ((devices,),) = backup.execute("SELECT count(*) FROM fleet_device")
            assert backup.execute(UNACCOUNTED_FOR).fetchall() == [(0,)]
        saved = devices - STEADY_DEVICES
        assert saved >= promised
        assert readings == saved * len(batch(0))

        # With this limit, a process that clung to the type would find every reading too hot.
        running.await_recovery()
        running.sql("UPDATE fleet_machinetype SET source = replace(source, '95', '5')")
        running.await_recovery()
        running.installation.run("restore", path, "--replace")
        running.await_recovery()
        gone = f"SELECT 1 FROM fleet_device WHERE name = 'hot-{saved}'"
        assert not running.sql(gone)

        for number in range(saved, gateway.accepted):
            running.api.post("types/pump/readings/", json=batch(number)).raise_for_status()
        running.expire_leases()
        running.settle()
        broken = running.broken_promises()
        del broken["notifications doubled"]  # The alerts that the restore undid are raised anew.
        assert broken == dict.fromkeys(broken, 0)
        assert "IntegrityError" not in running.service.process.output()
