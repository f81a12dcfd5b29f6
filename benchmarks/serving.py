"""Scoring over HTTP beside other servers. Needs Linux, two cores, uv and wrk."""

import http.client
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.measure import classes_of, header, row
from benchmarks.peers.servers import make_models, started

ROUNDS, SECONDS, BATCH = 3, 3, 10_000
NAMES = [f"x{j}" for j in range(1, 31)]
PRIORS = {"0": 0.01, "1": 0.09, "2": 0.9}
ARROW = "application/vnd.apache.arrow.stream"
PREDICT, INFER = "/v1/models/lda/predict", "/v2/models/lda/infer"
ONE_ROW, OVERRIDE = "1 row, requests/s", "1 row with priors, requests/s"
ARRAYS, RECORDS = "10,000 rows as JSON arrays, rows/s", "10,000 rows as JSON records, rows/s"
AS_ARROW, AS_TENSOR = "10,000 rows as Arrow, rows/s", "10,000 rows as a binary tensor, rows/s"
START, MEMORY = "Start to first answer, s", "Idle memory, MB"
SERVERS = {
    "separatrix": "Separatrix",
    "mlserver": "MLServer",
    "onnxruntime": "FastAPI + onnxruntime",
    "scikit_learn": "FastAPI + scikit-learn",
}


class Request(NamedTuple):
    path: str
    body: bytes
    headers: dict[str, str]

    @classmethod
    def json(cls, path: str, **body: Any) -> Request:
        text = json.dumps(body, separators=(",", ":"))
        return cls(path, text.encode(), {"Content-Type": "application/json"})

    def send(self, port: int) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", *self)
            response = connection.getresponse()
            if response.status >= 300:
                raise ConnectionError(response.read()[:300])
            return response.read()


def main() -> None:
    x, labels = classes_of(3_000 + BATCH, 30, 3)
    order = np.argsort([(labels[:i] == label).sum() for i, label in enumerate(labels)])
    x, labels = x[order], labels[order]  # Classes in turn, so that they train with equal priors.
    x, results = x.round(6), defaultdict(list)
    table = {"x": x[:3_000], "labels": labels[:3_000]}
    expected = LinearDiscriminantAnalysis().fit(*table.values()).predict_proba(x[3_000:])
    cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "table.npz", **table)
        make_models(folder)
        os.sched_setaffinity(0, {1})
        try:
            with started("separatrix", folder) as (_, port):
                body = {"rows": x[:3_000].tolist(), "labels": labels[:3_000].tolist()}
                _when_up(Request.json("/v1/models/lda?method=lda&divisor=mle", **body), port)
            for server in [*SERVERS] * ROUNDS:
                for measure, value in _one_round(server, folder, x[3_000:], expected):
                    results[measure, server].append(value)
        finally:
            os.sched_setaffinity(0, cores)
    _print({key: statistics.median(values) for key, values in results.items()})


def _requests(server: str, x: Any) -> dict[str, Request]:
    records = [dict(zip(NAMES, values, strict=True)) for values in x.tolist()]
    if server == "mlserver":
        outputs = [{"name": "predict"}, {"name": "predict_proba"}]
        return {
            measure: Request.json(
                INFER, inputs=[_tensor(rows, data=rows.ravel().tolist())], outputs=outputs
            )
            for measure, rows in ((ONE_ROW, x[:1]), (ARRAYS, x))
        }
    arrays, named = (PREDICT, PREDICT) if server == "separatrix" else ("/arrays", "/records")
    requests = {
        ONE_ROW: Request.json(arrays, rows=x[:1].tolist()),
        ARRAYS: Request.json(arrays, rows=x.tolist()),
        RECORDS: Request.json(named, rows=records),
    }
    if server == "separatrix":
        table, sink = pa.table(dict(zip(NAMES, x.T, strict=True))), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        inputs = [_tensor(x, parameters={"binary_data_size": x.nbytes})]
        head = Request.json(INFER, inputs=inputs, parameters={"binary_data_output": True}).body
        requests |= {
            OVERRIDE: Request.json(PREDICT, rows=x[:1].tolist(), priors=PRIORS),
            AS_ARROW: Request(
                PREDICT, sink.getvalue().to_pybytes(), {"Content-Type": ARROW, "Accept": ARROW}
            ),
            AS_TENSOR: Request(
                INFER, head + x.tobytes(), {"Inference-Header-Content-Length": str(len(head))}
            ),
        }
    return requests


def _tensor(x: Any, **more: Any) -> dict[str, Any]:
    return {"name": "x", "datatype": "FP64", "shape": x.shape, **more}


def _posteriors(measure: str, reply: bytes) -> Any:
    if measure == AS_ARROW:
        return pa.ipc.open_stream(reply).read_pandas().filter(like="posterior").to_numpy()
    body, end = json.JSONDecoder().raw_decode(reply.decode("latin-1"))
    if measure == AS_TENSOR:
        for output in body["outputs"]:
            if output["name"] == "posterior":
                return np.frombuffer(reply, count=3 * BATCH, offset=end).reshape(-1, 3)
            end += output["parameters"]["binary_data_size"]
    found = body["outputs"][1]["data"] if "outputs" in body else body["posterior"]
    return np.array([*found.values()]).T if isinstance(found, dict) else np.reshape(found, (-1, 3))


def _one_round(server: str, folder: Path, x: Any, expected: Any) -> Iterator[tuple[str, float]]:
    requests, launch = _requests(server, x), time.perf_counter()
    with started(server, folder) as (pid, port):
        _when_up(requests[ONE_ROW], port)
        yield START, time.perf_counter() - launch
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        yield MEMORY, sum(process.memory_info().rss for process in family) / 1e6
        for measure, request in requests.items():
            found = _posteriors(measure, request.send(port))
            right = expected[: len(found)] * ([*PRIORS.values()] if measure == OVERRIDE else 1)
            assert_allclose(found, right / right.sum(axis=1, keepdims=True), atol=1e-6)
            yield (
                measure,
                _concurrent(request, port, folder) if len(found) == 1 else _in_turn(request, port),
            )


def _when_up(request: Request, port: int) -> None:
    for _ in range(6_000):
        with suppress(ConnectionError):
            request.send(port)
            return
        time.sleep(0.01)
    request.send(port)


def _concurrent(request: Request, port: int, folder: Path) -> float:
    """Requests a second over 16 connections, after a second of warming up."""
    (script := folder / "post.lua").write_text(
        f'wrk.method = "POST"\nwrk.body = [=[{request.body.decode()}]=]'
    )
    command = ["wrk", "-t1", "-c16", "-s", script, "-H", "Content-Type: application/json"]
    for duration in 1, SECONDS:
        url = f"http://127.0.0.1:{port}{request.path}"
        output = subprocess.check_output([*command, f"-d{duration}", url], text=True)
    assert "Non-2xx" not in output
    return float(re.findall(r"Requests/sec:\s*(\S+)", output)[0])


def _in_turn(request: Request, port: int) -> float:
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        request.send(port)
        count += 1
    return count * BATCH / elapsed


def _print(medians: dict[tuple[str, str], float]) -> None:
    """Where a peer lacks a feature, the ratio is to its plain JSON."""
    header("30 features, 3 classes", *SERVERS.values())
    for measure in ONE_ROW, OVERRIDE, ARRAYS, RECORDS, AS_ARROW, AS_TENSOR, START, MEMORY:
        ours = medians[measure, "separatrix"]
        shown = "{:.2f}" if measure == START else "{:,.0f}"
        cells = [shown.format(ours)]
        for server in [*SERVERS][1:]:
            theirs = medians.get(
                (measure, server), medians[ONE_ROW if measure == OVERRIDE else ARRAYS, server]
            )
            ratio = theirs / ours if measure in (START, MEMORY) else ours / theirs
            cells.append(
                f"{shown.format(theirs) if (measure, server) in medians else '-'} ({ratio:.1f}x)"
            )
        row(measure, *cells)
