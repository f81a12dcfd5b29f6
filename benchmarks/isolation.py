"""One caller's harm to another. Each bad input is sent again and again while rows are scored."""

import http.client
import io
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import classes_of, header, megabytes, row, seconds
from benchmarks.peers.servers import family, settle
from tests.server import SEPARATRIX, Server, running_server

CAP, SECONDS, RATE = 2**31, 4, 250
PREDICT = "/v1/models/small/predict"
NAMES = [f"x{j}" for j in range(1, 31)]
JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
type Call = Callable[[], int]
"""Sends a request, and gives its answer's status."""


def main() -> None:
    capped = ("prlimit", f"--data={CAP}", *SEPARATRIX)
    forks = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as store,
        running_server(store, command=capped, read_seconds=2) as server,
        ProcessPoolExecutor(1, forks) as bystander,
    ):
        cases = dict(_bad_inputs(server))
        bystander.submit(time.sleep, 0).result()
        settle(server.process.pid)
        header("Input", "Answers", "Median time", "Others' p99", "Their failures", "Peak memory")
        for name, (call, callers) in cases.items():
            with _watched(server) as memory, ThreadPoolExecutor(callers) as threads:
                scoring = bystander.submit(_score_steadily, server.port)
                runs = [threads.submit(_repeat, call, scoring.done) for _ in range(callers)]
                statuses, laps = zip(*(one for run in runs for one in run.result()), strict=True)
            p99, failures = scoring.result()
            answers = ", ".join(f"{n:,} x {status}" for status, n in Counter(statuses).items())
            typical = seconds(statistics.median(laps))
            row(name, answers, typical, seconds(p99), failures, megabytes(max(memory)))
        print(f"\n{_fit_under_load(server)}\n")
    _growth()


def _bad_inputs(server: Server) -> Iterator[tuple[str, tuple[Call, int]]]:
    """Each with the number of callers that send it at once."""

    def train(name: str, rows: int, features: int, classes: int, **options: Any) -> Any:
        x, labels = classes_of(rows, features, classes)
        body = {"rows": x.tolist(), "labels": labels.tolist(), "activate": True} | options
        server.client.post(f"/v1/models/{name}", json=body).raise_for_status()
        return x

    def scoring(name: str, rows: Any, **options: Any) -> Call:
        return _post(server, f"/v1/models/{name}/predict", {"rows": rows.tolist()} | options)

    def tagged(tags: Any) -> Call:
        table = pa.table({name: np.ones(len(tags)) for name in NAMES} | {"tag": tags})
        pq.write_table(table, file := io.BytesIO(), compression="zstd")
        return _post(server, f"{PREDICT}?id=tag", file.getvalue(), PARQUET)

    x = train("small", 300, 30, 3, method="lda")
    lists = pa.ListArray.from_arrays([0, 20_000_000], np.zeros(20_000_000))
    yield "A list of 20 million values in a tiny Parquet file", (tagged(lists), 1)
    ids = pa.DictionaryArray.from_arrays(np.zeros(20_000, "int32"), ["x" * 20_000])
    yield "400 MB of ids in a tiny Parquet file", (tagged(ids), 1)

    classes = {str(k): [k % 100, k // 100] for k in range(10_000)}
    summary = {
        "means": classes,
        "counts": dict.fromkeys(classes, 5),
        "covariance": [[1, 0], [0, 1]],
    }
    for _ in range(10):  # More versions than stay loaded.
        server.client.post("/v1/models/crowd/import", json=summary).raise_for_status()
    costly = scoring("crowd", np.ones((1, 2)), costs={"0": {"1": 9}})
    yield "One row with `costs`, on 10,000 classes", (costly, 1)
    loads = cycle([scoring(f"crowd@{number}", np.ones((1, 2))) for number in range(1, 11)])
    yield "First requests to versions of 10,000 classes", (lambda: next(loads)(), 1)
    rows = train("many", 3_000, 10, 300, method="lda", validation="none")[:600]
    yield (
        "`priors=estimate`, 600 rows on 300 classes",
        (scoring("many", rows, priors="estimate"), 1),
    )
    rows = train("wide", 90, 3_000, 3, method="rda", pooling=0.5, shrinkage=0.5)[:5].astype(object)
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = None
    yield "Gaps on a wide RDA", (scoring("wide", rows), 1)

    small = {"rows": x[:, :4].tolist(), "labels": [0, 1, 2] * 100, "activate": False}
    dear = small | {"method": "lda", "transform": "yeo_johnson", "validation": "loo"}
    yield "A small table's dear fit, from 3 callers", (_post(server, "/v1/models/dear", dear), 3)
    heavy = small | {"rows": [[*cells, 1e300] for cells in small["rows"]], "weights": "x5"}
    yield "Weights of 1e300", (_post(server, "/v1/models/heavy", heavy), 1)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n".encode()
    yield "A header of 20 MB", (_raw(server, head + b"X: %s\r\n\r\n" % (b"a" * 20_000_000)), 1)
    unfinished = _raw(server, head + b"Content-Length: 50000000\r\n\r\n{")
    yield "Bodies that never finish, from 50 callers", (unfinished, 50)
    large = scoring("small", np.tile(x.round(6), (400, 1)))
    yield "34 MB of JSON, from 24 callers", (large, 24)


def _post(server: Server, path: str, body: Any, kind: str = JSON) -> Call:
    content = body if isinstance(body, bytes) else json.dumps(body, separators=",:").encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nConnection: close"
    return _raw(server, f"{head}\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content)


def _raw(server: Server, request: bytes) -> Call:
    def call() -> int:
        with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
            with suppress(ConnectionError):  # A refusal may come before the request's end.
                connection.sendall(request)
            status = int(connection.recv(12)[9:])
            with suppress(ConnectionError):
                while connection.recv(2**20):
                    pass
            return status

    return call


def _repeat(call: Call, is_over: Callable[[], bool]) -> list[tuple[int, float]]:
    found = []
    while not (found and is_over()):
        start = time.perf_counter()
        found.append((call(), time.perf_counter() - start))
    return found


def _score_steadily(port: int) -> tuple[float, int]:
    """The p99 and the failures. Time runs from when a request was due, so stalls count fully."""
    body, laps, failures = json.dumps({"rows": [[0.5] * 30]}).encode(), [], 0
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for due in time.perf_counter() + np.arange(SECONDS * RATE) / RATE:
            time.sleep(max(0, due - time.perf_counter()))
            connection.request("POST", PREDICT, body, {"Content-Type": JSON})
            with connection.getresponse() as answer:
                failures += not answer.read() or answer.status != 200
            laps.append(time.perf_counter() - due)
    return np.quantile(laps, 0.99), failures


@contextmanager
def _watched(server: Server, pause: float = 0.25) -> Iterator[list[int]]:
    """Samples of the memory of all the server's processes, counting what they share once."""

    def watch() -> None:
        while not (samples and done.wait(pause)):
            with suppress(psutil.NoSuchProcess):
                first, *others = family(server.process.pid)  # Reading its map would stall it.
                shares = sum(process.memory_full_info().pss for process in others)
                samples.append(first.memory_info().rss + shares)

    samples, done = list[int](), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(watch)
        try:
            yield samples
        finally:
            done.set()


def _fit_under_load(server: Server) -> str:
    x, labels = classes_of(20_000, 30, 3)
    body = {"rows": x.round(4).tolist(), "labels": labels.tolist(), "method": "rda"}
    fit = _post(server, "/v1/models/loaded", body)
    alone = min(_repeat(fit, lambda: True)[0][1] for _ in range(2))
    with ExitStack() as busy:
        for _ in range(psutil.cpu_count()):
            process = busy.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            busy.callback(process.kill)
        ((status, loaded),) = _repeat(fit, lambda: True)
    assert status == 201
    return f"A fit of {seconds(alone)} takes {seconds(loaded)} while every core is busy."


def _growth() -> None:
    """Each format has a fresh server, since one keeps the memory that it has freed."""
    header("Scoring 30 features", "30,000 rows", "300,000 rows", "Time", "Added memory")
    x, labels = classes_of(300_000, 30, 3)
    frame = pd.DataFrame(x.round(6), columns=NAMES)
    writers = {
        JSON: lambda rows: rows.to_json(orient="values").encode(),
        CSV: lambda rows: rows.to_csv(index=False).encode(),
        PARQUET: lambda rows: rows.to_parquet(),
    }
    with tempfile.TemporaryDirectory() as store:
        for (kind, write), name in zip(writers.items(), ["JSON", "CSV", "Parquet"], strict=True):
            with running_server(store) as server:
                body = {"rows": x[:300].tolist(), "labels": labels[:300].tolist(), "method": "lda"}
                assert _post(server, "/v1/models/small", body)() == 201
                assert _post(server, PREDICT, write(frame[:9]), kind)() == 200
                found, idle = [], None
                for count in 30_000, 300_000:
                    call = _post(server, PREDICT, write(frame[:count]), kind)
                    with _watched(server, 0.01) as memory:
                        call()
                    laps = [_repeat(call, lambda: True)[0] for _ in range(2)]
                    assert {status for status, _ in laps} == {200}
                    idle = idle or memory[0]
                    found.append((min(laps)[1], max(memory) - idle))
            cells = [f"{seconds(lap)}, {megabytes(size)}" for lap, size in found]
            row(name, *cells, *(f"{more / less:.1f}x" for less, more in zip(*found, strict=True)))
