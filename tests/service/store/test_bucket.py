"""What only a bucket has: leases, outages, and replicas that share nothing else."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import pytest
from obstore.exceptions import GenericError

from separatrix import SeparatrixError
from separatrix_service.cli import main
from separatrix_service.errors import BusyError
from separatrix_service.store import ModelCache, Store, bucket
from tests.api import ok, refused
from tests.samples import B
from tests.server import eventually, running_server

IRIS = str(Path(__file__).parents[3] / "examples/iris.csv")


class Intercepted:
    """A client whose writes go through `put`."""

    def __init__(self, client, put):
        self.client, self.put = client, put

    def __getattr__(self, name):
        return getattr(self.client, name)


def test_a_lock_lasts_while_its_holder_lives_and_no_longer(minio, monkeypatch):
    monkeypatch.setattr(bucket, "LEASE_SECONDS", 1.5)
    backend = Store(minio.new_store()).backend
    backend.put("a/orphaned", b"of a holder that died")
    assert backend.is_held("a/orphaned")
    with backend.hold("a/living"), backend.hold("a/orphaned"):
        time.sleep(0.5)
        assert backend.is_held("a/living")
    assert not backend.is_held("a/living")


def test_a_write_whose_answer_is_lost_counts_once(minio, monkeypatch):
    store = Store(minio.new_store())
    client = store.backend._client

    def put(*args, **options):
        client.put(*args, **options)
        raise GenericError("connection reset")

    monkeypatch.setattr(store.backend, "_client", Intercepted(client, put))
    assert store.commit("m", {}, {}, activate=True)["version"] == 1
    assert store.numbers("m") == [1]


def test_a_write_on_a_connection_that_was_closed_is_sent_again(minio, monkeypatch):
    store = Store(minio.new_store())
    client, is_closed = store.backend._client, cycle([True, False])

    def put(*args, **options):
        if next(is_closed):
            raise GenericError("connection reset")
        client.put(*args, **options)

    monkeypatch.setattr(store.backend, "_client", Intercepted(client, put))
    assert store.commit("m", {}, {}, activate=True)["version"] == 1


def test_a_service_that_ignores_conditions_is_refused(minio, monkeypatch):
    backend = bucket.Bucket(minio.new_store())
    client = backend._client
    monkeypatch.setattr(backend, "_client", Intercepted(client, lambda k, c, **_: client.put(k, c)))
    with pytest.raises(SeparatrixError, match="conditional writes"):
        backend.probe()


def test_a_wrong_bucket_or_key_is_named_at_the_start(minio, monkeypatch):
    with pytest.raises(BusyError, match="NoSuchBucket"):
        Store("s3://mistyped/x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-made-up-secret")
    with pytest.raises(BusyError, match="AWS_") as refusal:
        Store(minio.new_store())
    assert "made-up-secret" not in str(refusal.value)


def test_scoring_makes_no_call_to_the_bucket(minio, monkeypatch):
    store = Store(minio.new_store())
    store.commit("m", {"value": 7}, {}, activate=True)
    cache = ModelCache(store, lambda name, number, payload: payload["value"], 10**9)
    eventually(lambda: cache.peek("m"))
    monkeypatch.setattr(store, "backend", None)
    assert cache.get("m") == cache.get("m@1") == 7


def test_the_command_line_and_copy(minio, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    first, second = minio.new_store(), minio.new_store()
    assert main(["check", "--store", first]) == 2
    assert main(["train", "m", IRIS, "--target=species", "--method=lda", "--store", first]) == 0
    assert main(["copy", first, "backup"]) == main(["copy", "backup", second]) == 0
    assert main(["check", "--store", second]) == 0
    assert main(["predict", "m", IRIS, "--store", second, "-o", "scores.csv"]) == 0
    assert "'setosa' 50" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "scores.csv"]


def test_two_replicas_through_races_a_job_a_rollback_and_an_outage(minio):
    def train(client, name="m", **request):
        return client.post(f"/v1/models/{name}", json=B.json(method="lda"), **request)

    def served(client, ref="m"):
        return (
            client.post(f"/v1/models/{ref}/predict", json={"rows": [[3, 2]]}).json().get("version")
        )

    def all_serve(version):
        eventually(lambda: [served(client) for client in clients] == [version] * 2)

    url = minio.new_store()
    with running_server(url) as one, running_server(url) as other, ThreadPoolExecutor(6) as threads:
        clients = one.client, other.client
        cards = [ok(answer) for answer in threads.map(train, clients * 3)]
        assert sorted(card["version"] for card in cards) == [1, 2, 3, 4, 5, 6]
        more = {"rows": [[1, 1]], "labels": ["a"]}
        updates = threads.map(lambda c: ok(c.post("/v1/models/m/update", json=more)), clients * 2)
        assert sorted(card["class_counts"]["a"] for card in updates) == [5, 6, 7, 8]
        job = train(one.client, "n", headers={"prefer": "respond-async"}).headers["location"]
        assert eventually(lambda: ok(other.client.get(job))["result"])["version"] == 1
        ok(one.client.put("/v1/models/m/active", json={"version": 2}))
        all_serve(2)

        minio.stop()
        try:
            assert [served(client, ref) for client in clients for ref in "mn"] == [2, 1] * 2
            assert ok(one.client.get("/health/ready"))
            assert 'monitor_rows{model="m",version="2"}' in one.client.get("/metrics").text
            for attempt in (train(one.client), other.client.delete("/v1/models/m")):
                assert refused(attempt, 503)["code"] == "store_unavailable"
        finally:
            minio.start()
        assert ok(train(other.client))["version"] == 11
        all_serve(11)
        assert one.client.delete("/v1/models/m").status_code == 204
        all_serve(None)
