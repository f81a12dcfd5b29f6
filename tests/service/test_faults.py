"""Real servers under crashes, races and bad disks: nothing acknowledged is lost."""

import itertools
import json
import resource
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from separatrix_service.store import Store
from tests.server import eventually, has_ended, running_server

ASYNC = {"prefer": "respond-async"}


def table(marker):
    """Rows whose class `a` is centred on `marker`, so that an answer reveals its training."""
    rows = [[marker + step] for step in (-1, 0, 1, 9, 10, 11)]
    return {"rows": rows, "labels": list("aaabbb"), "method": "lda"}


def train(client, marker=0, name="m", **request):
    return client.post(f"/v1/models/{name}", json=table(marker), **request)


def predict(client, ref="m", marker=0):
    return client.post(f"/v1/models/{ref}/predict", json={"rows": [[marker + 5]]})


def was_trained_on(client, ref, marker):
    """The midpoint of the two classes is a toss-up."""
    return predict(client, ref, marker).json()["posterior"]["a"] == pytest.approx([0.5])


@pytest.fixture(scope="module")
def slow_fit():
    """A training that takes minutes."""
    rows = np.random.default_rng(0).normal(size=(4000, 150)).round(2).tolist()
    return {"rows": rows, "labels": ["a", "b"] * 2000, "method": "qda", "bootstrap": 10_000}


def start_job(client, body):
    answer = client.post("/v1/models/m", json=body, headers=ASYNC)
    assert answer.status_code == 202, answer.text
    return answer.headers["location"]


def job_once(client, location, status):
    return eventually(lambda: (job := client.get(location).json())["status"] == status and job)


def test_a_writer_killed_at_any_moment_loses_nothing(tmp_path):
    writer = """if True:
        import sys, numpy
        from separatrix_service.store import Store
        store = Store(sys.argv[1])
        while True:
            mark = int(numpy.random.default_rng().integers(2**60))
            payload = {"marks": numpy.full(20_000, mark)}
            number = store.commit("m", payload, {"mark": mark}, activate=True)["version"]
            sys.stdout.write(f"{number} {mark}\\n")
    """
    store, acknowledged = Store(tmp_path), []
    for delay in np.random.default_rng(0).uniform(0, 0.02, size=8):
        command = [sys.executable, "-u", "-c", writer, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            acknowledged.append(process.stdout.readline())
            time.sleep(delay)
            process.kill()
            acknowledged += process.stdout.readlines()
    store.commit("m", {"marks": np.zeros(1)}, {"mark": 0}, activate=True)
    stored = {card["version"]: card["mark"] for card in store.versions("m", limit=10**6).items}
    assert {f"{number} {mark}\n" for number, mark in stored.items()} >= set(acknowledged)
    assert all((store.load(f"m@{n}")[1]["marks"] == mark).all() for n, mark in stored.items())
    assert len(list(tmp_path.rglob("*.joblib"))) == len(stored)


def test_a_server_killed_while_training_keeps_what_it_acknowledged(tmp_path):
    markers, acknowledged = itertools.count(), []

    def keep_training(client):
        with suppress(httpx.TransportError):
            for marker in markers:
                acknowledged.append((train(client, marker).json()["version"], marker))

    for enough in (5, 15, 25):
        with running_server(tmp_path) as server, ThreadPoolExecutor(3) as threads:
            trainers = [threads.submit(keep_training, server.client) for _ in range(3)]
            try:
                eventually(lambda enough=enough: len(acknowledged) >= enough)
            finally:
                server.kill()
        assert [trainer.result() for trainer in trainers] == [None] * 3
    with running_server(tmp_path) as server:
        assert all(was_trained_on(server.client, f"m@{n}", mark) for n, mark in acknowledged)
        assert predict(server.client).json()["version"] >= max(acknowledged)[0]


class TestTwoServersOnOneStore:
    @pytest.fixture(scope="class")
    @staticmethod
    def servers(tmp_path_factory):
        store = tmp_path_factory.mktemp("store")
        with running_server(store, workers=2) as one, running_server(store) as other:
            one.client.headers["connection"] = "close"  # So that requests reach both workers.
            yield one, other

    def test_racing_trainers_deleters_and_readers(self, servers):
        clients = [server.client for server in servers]
        made, seen = [(train(clients[0], 0, "race").json()["version"], 0)], []

        def churn(marker):
            client = clients[marker % 2]
            version = train(client, marker / 100, "race").json()["version"]
            made.append((version, marker / 100))
            assert client.delete(f"/v1/models/race@{version - 1}").status_code == 204
            seen.append(predict(client, "race").raise_for_status().json())

        with ThreadPoolExecutor(6) as threads:
            list(threads.map(churn, range(1, 60)))
        assert sorted(version for version, _ in made) == list(range(1, 61))
        for answer in seen:
            odds = np.exp(10 * dict(made)[answer["version"]])
            assert answer["posterior"]["a"] == pytest.approx([odds / (1 + odds)])

    def test_a_rollback_is_served_everywhere_at_once(self, servers):
        for _ in range(2):
            train(servers[0].client, name="rolled")
        for version in [1, 2] * 5:
            servers[1].client.put("/v1/models/rolled/active", json={"version": version})
            answers = [predict(server.client, "rolled").json() for server in servers * 3]
            assert {answer["version"] for answer in answers} == {version}

    def test_racing_retries_make_one_version(self, servers):
        def retry(server):
            return train(server.client, name="once", headers={"idempotency-key": "k"}).json()

        with ThreadPoolExecutor(6) as threads:
            assert {card["version"] for card in threads.map(retry, servers * 3)} == {1}
        other_rows = train(servers[0].client, 1, "once", headers={"idempotency-key": "k"})
        assert other_rows.status_code == 409

    def test_racing_updates_all_count(self, servers):
        def update(server):
            more = {"rows": [[0.5]], "labels": ["a"]}
            server.client.post("/v1/models/grown/update", json=more).raise_for_status()

        train(servers[0].client, name="grown")
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(update, servers * 6))
        assert servers[1].client.get("/v1/models/grown").json()["class_counts"]["a"] == 15

    def test_jobs_are_answered_and_cancelled_elsewhere(self, servers, slow_fit):
        here, elsewhere = servers[1].client, servers[0].client
        assert job_once(elsewhere, start_job(here, table(0)), "succeeded")["result"]["version"] == 1
        one_class = table(0) | {"labels": ["a"] * 6}
        assert job_once(elsewhere, start_job(here, one_class), "failed")["error"]["detail"]
        location = start_job(here, slow_fit)
        eventually(lambda: elsewhere.get(location).json()["stage"])
        assert elsewhere.delete(location).json()["status"] == "cancelled"
        eventually(lambda: '{outcome="cancelled"} 1' in here.get("/metrics").text)
        assert here.get("/v1/models/m").json()["version"] == 1

    def test_metrics_sum_the_workers(self, servers):
        client, requests = servers[0].client, itertools.count(1)
        train(client, name="counted")

        def answering_workers():
            for total in requests:
                yield total, predict(client, "counted").headers["x-request-id"].split("-")[0]

        answers = itertools.islice(answering_workers(), 5000)
        _, first = next(answers)
        total = next(total for total, worker in answers if worker != first)
        line = f'separatrix_rows_total{{model="counted"}} {total}.0'
        eventually(lambda: line in client.get("/metrics").text)
        assert all(line in client.get("/metrics").text for _ in range(10))


class TestOneServer:
    @pytest.fixture(scope="class")
    @staticmethod
    def store(tmp_path_factory):
        return tmp_path_factory.mktemp("store")

    @pytest.fixture(scope="class")
    @staticmethod
    def server(store):
        with running_server(store, api_key="sesame") as server:
            train(server.client).raise_for_status()
            yield server

    @pytest.mark.skipif(sys.platform != "linux", reason="Limits another process's file size.")
    def test_a_full_disk_gives_507_and_harms_nothing(self, server, store):
        processes = [psutil.Process(server.process.pid), *server.children()]
        soft, hard = processes[0].rlimit(resource.RLIMIT_FSIZE)
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (100, hard))
        try:
            assert train(server.client, 1).json()["status"] == 507
            assert train(server.client, 1, headers=ASYNC).json()["status"] == 507
            assert was_trained_on(server.client, "m", 0)
        finally:
            for process in [processes[0], *server.children()]:
                process.rlimit(resource.RLIMIT_FSIZE, (soft, hard))
        eventually(lambda: not list(store.glob(".scratch/*/*")))
        assert train(server.client).json()["version"] == 2

    def test_a_flipped_bit_takes_down_one_version(self, server, store):
        for activate in (True, False):
            train(server.client, name="flipped", params={"activate": activate})
        content = bytearray((path := store / "flipped/v2.joblib").read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
        problem = predict(server.client, "flipped@2").json()
        assert (problem["status"], problem["code"]) == (409, "corrupt_version")
        assert "flipped@2" in problem["detail"]
        assert was_trained_on(server.client, "flipped", 0)

    def test_a_killed_trainer_gives_an_error_not_a_dead_server(self, server, slow_fit):
        with ThreadPoolExecutor(1) as threads:
            training = threads.submit(server.client.post, "/v1/models/m", json=slow_fit)
            trainer = server.busy_child()
            assert was_trained_on(server.client, "m", 0)
            trainer.kill()
            assert training.result().json()["code"] == "process_died"
        job_once(server.client, start_job(server.client, table(0)), "succeeded")

    def test_an_oversized_upload_is_refused_before_it_is_sent(self, server):
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(
                b"POST /v1/models/m HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer sesame\r\n"
                b"Content-Length: 9999999999\r\nExpect: 100-continue\r\n\r\n"
            )
            with connection.makefile("rb") as answer:
                assert answer.read().startswith(b"HTTP/1.1 413")

    def test_the_log_names_a_refusal_without_its_cell_or_key(self, server):
        answer = server.client.post("/v1/models/m/predict", json={"rows": [["confidential"]]})
        request_id = answer.headers["x-request-id"]
        line = eventually(lambda: [e for e in server.log().splitlines() if request_id in e])[0]
        assert json.loads(line)["code"] == answer.json()["code"]
        assert not any(secret in server.log() for secret in ("confidential", "sesame"))


@pytest.mark.parametrize("workers", [1, 2])
def test_no_process_outlives_a_killed_server(tmp_path, slow_fit, workers):
    with running_server(tmp_path, workers=workers) as server:
        location = start_job(server.client, slow_fit)
        job_once(server.client, location, "running")
        children = server.children()
        server.kill()
        eventually(lambda: all(map(has_ended, children)))
    with running_server(tmp_path) as server:
        assert server.client.get(location).json()["error"]["code"] == "job_lost"
    assert not list(tmp_path.glob(".scratch/*/*"))


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_requests_and_jobs_finish(tmp_path, workers):
    with running_server(tmp_path, workers=workers) as server:

        def interrupted_upload():
            body = json.dumps(table(0)).encode()
            yield body[:10]
            server.process.terminate()
            time.sleep(1)
            yield body[10:]

        location = start_job(server.client, table(0))
        headers = {"content-type": "application/json"}
        answer = server.client.post("/v1/models/n", content=interrupted_upload(), headers=headers)
        assert (answer.status_code, server.process.wait(60)) == (201, 0)
    job = json.loads((tmp_path / ".jobs" / f"{Path(location).name}.json").read_text())
    assert (job["status"], Store(tmp_path).models().total) == ("succeeded", 2)


def test_a_fit_that_outlasts_the_drain_is_told_to_retry(tmp_path, slow_fit):
    with running_server(tmp_path, drain_seconds=0) as server, ThreadPoolExecutor(1) as threads:
        training = threads.submit(server.client.post, "/v1/models/m", json=slow_fit)
        trainer = server.busy_child()
        server.process.terminate()
        assert (training.result().status_code, server.process.wait(60)) == (503, 0)
        assert has_ended(trainer)
