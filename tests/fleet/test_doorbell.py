from queue import SimpleQueue
from threading import Event
from types import SimpleNamespace

from fleet import doorbell
from fleet.doorbell import Bell, ring


def test_rings_never_wait_for_the_broker_and_those_meanwhile_become_one(
    transactional_db, monkeypatch
):
    sent, answers = SimpleQueue(), Event()

    def send_task(name, **_):
        sent.put(name)
        answers.wait(60)

    doorbell._ringer.submit(int).result()  # Other tests' rings.
    monkeypatch.setattr(doorbell, "current_app", SimpleNamespace(send_task=send_task))
    ring(Bell.READINGS)
    assert sent.get(timeout=60) == Bell.READINGS
    for _ in range(100):
        ring(Bell.READINGS)
    ring(Bell.JOBS)
    answers.set()
    assert [sent.get(timeout=60), sent.get(timeout=60)] == [Bell.READINGS, Bell.JOBS]
