from tests.endpoint import serving
from tests.plant import PUMP_SOURCE, reading
from tests.service import eventually


def test_a_large_batch_notifies_once_while_another_receiver_hangs(installation):
    (installation.folder / "pump.toml").write_text(PUMP_SOURCE)
    installation.run("load_type", "pump.toml")
    with installation.serve() as server, serving() as hanging, serving() as quick:
        api = server.api(installation.token("admin"))
        hanging.may_answer.clear()
        for name, endpoint in ("hanging", hanging), ("quick", quick):
            api.post("receivers/", json={"name": name, "kind": "webhook", "address": endpoint.url})

        api.post("types/pump/readings/", json=[reading({"heat": 99}, "first")])
        eventually(lambda: hanging.calls and quick.calls)
        batch = [reading({"heat": 99}, f"pump-{n}") for n in range(1_000)]
        api.post("types/pump/readings/", json=batch)
        eventually(lambda: len(quick.calls) > 1)
        assert [payload["data"]["count"] for payload in quick.payloads] == [1, 1_000]
