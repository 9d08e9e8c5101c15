from queue import SimpleQueue
from threading import Event
from types import SimpleNamespace

from fleet.jobs import wake_workers
from fleet.jobs.wake_workers import Task, wake


def test_rings_never_wait_for_the_broker_and_those_meanwhile_become_one(
    transactional_db, monkeypatch
):
    sent, answers = SimpleQueue(), Event()

    def send_task(name, **_):
        sent.put(name)
        answers.wait(60)

    wake_workers._sender.submit(int).result()  # Other tests' messages.
    monkeypatch.setattr(wake_workers, "current_app", SimpleNamespace(send_task=send_task))
    wake(Task.READINGS)
    assert sent.get(timeout=60) == Task.READINGS
    for _ in range(100):
        wake(Task.READINGS)
    wake(Task.JOBS)
    answers.set()
    assert [sent.get(timeout=60), sent.get(timeout=60)] == [Task.READINGS, Task.JOBS]
