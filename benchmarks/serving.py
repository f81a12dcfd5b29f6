"""Scoring over HTTP beside other servers. Needs Linux, two cores, uv and wrk."""

import http.client
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.measure import classes_of, header, row, seconds
from benchmarks.peers.servers import family, make_models, settle, started

ROUNDS, SECONDS, BATCH = 3, 2, 10_000
NAMES = [f"x{j}" for j in range(1, 31)]
PRIORS = {"0": 0.01, "1": 0.09, "2": 0.9}
ARROW = "application/vnd.apache.arrow.stream"
PREDICT, INFER = "/v1/models/lda/predict", "/v2/models/lda/infer"
ONE_ROW, OVERRIDE = "1 row, requests/s", "1 row with priors, requests/s"
ON_V2, POOLED = "1 row on /v2, requests/s", "1 row with a pool of discriminants, requests/s"
ONE_CLIENT = "1 row from one connection, requests/s"
ARRAYS, RECORDS = "10,000 rows as JSON arrays, rows/s", "10,000 rows as JSON records, rows/s"
AS_ARROW, AS_TENSOR = "10,000 rows as Arrow, rows/s", "10,000 rows as a binary tensor, rows/s"
START, MEMORY = "Start to first answer, s", "Memory of all its processes, MB"
MLSERVER_OUTPUTS = [{"name": "predict"}, {"name": "predict_proba"}]
ROTATION = """
local requests, sent = {%s}, 0
function init()
  for i, body in ipairs(requests) do requests[i] = wrk.format("POST", nil, nil, body) end
end
function request() sent = sent %% #requests + 1; return requests[sent] end
"""
SERVERS = {
    "separatrix": "Separatrix",
    "mosec": "mosec + onnxruntime",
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
        with connected(port) as connection:
            return self.over(connection)

    def over(self, connection: http.client.HTTPConnection) -> bytes:
        connection.request("POST", *self)
        response = connection.getresponse()
        if response.status >= 300:
            raise ConnectionError(response.read()[:300])
        return response.read()


def connected(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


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
            first_fit = _train(folder, *table.values())
            for server in [*SERVERS] * ROUNDS:
                for measure, value in _one_round(server, folder, x[3_000:], expected):
                    results[measure, server].append(value)
        finally:
            os.sched_setaffinity(0, cores)
    _print({key: statistics.median(values) for key, values in results.items()})
    print(f"\nStarting a process adds {seconds(first_fit)} to a server's first fit.")


def _train(folder: Path, x: Any, labels: Any) -> float:
    """Store the models, and tell how much longer the first fit took than the same one again."""
    body = {"rows": x.tolist(), "labels": labels.tolist()}
    lda = Request.json("/v1/models/lda", **body, method="lda", divisor="mle")
    curved = labels[:1_000] + 3 * (np.abs(x[:1_000, 0]) > 0.7)
    pool = Request.json("/v1/models/pool", rows=x[:1_000].tolist(), labels=(curved % 4).tolist())
    with started("separatrix", folder) as (pid, port):
        settle(pid)
        laps = [timeit.timeit(lambda: lda.send(port), number=1) for _ in range(3)]
        assert json.loads(pool.send(port))["method"] == "pool"
    return laps[0] - min(laps)


def _single_rows(server: str, x: Any) -> dict[str, list[Request]]:
    def each(path: str, **more: Any) -> list[Request]:
        return [Request.json(path, rows=[row], **more) for row in x.tolist()]

    def tensors(**more: Any) -> list[Request]:
        inputs = [_tensor(row[None], data=row.tolist()) for row in x]
        return [Request.json(INFER, inputs=[one], **more) for one in inputs]

    if server != "separatrix":
        plain = tensors(outputs=MLSERVER_OUTPUTS) if server == "mlserver" else each("/arrays")
        return {ONE_ROW: plain, ONE_CLIENT: plain}
    return {
        ONE_ROW: each(PREDICT),
        ONE_CLIENT: each(PREDICT),
        OVERRIDE: each(PREDICT, priors=PRIORS),
        ON_V2: tensors(),
        POOLED: each(PREDICT.replace("lda", "pool")),
    }


def _batches(server: str, x: Any) -> dict[str, Request]:
    if server == "mlserver":
        inputs = [_tensor(x, data=x.ravel().tolist())]
        return {ARRAYS: Request.json(INFER, inputs=inputs, outputs=MLSERVER_OUTPUTS)}
    if server == "mosec":
        return {ARRAYS: Request.json("/arrays", rows=x.tolist())}
    records = [dict(zip(NAMES, values, strict=True)) for values in x.tolist()]
    arrays, named = (PREDICT, PREDICT) if server == "separatrix" else ("/arrays", "/records")
    requests = {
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
    def check(measure: str, request: Request) -> None:
        reply = request.send(port)
        if measure != POOLED:
            found = _posteriors(measure, reply)
            right = expected[: len(found)] * ([*PRIORS.values()] if measure == OVERRIDE else 1)
            assert_allclose(found, right / right.sum(axis=1, keepdims=True), atol=1e-6)

    singles, batches = _single_rows(server, x[:500]), _batches(server, x)
    launch = time.perf_counter()
    with started(server, folder) as (pid, port):
        _when_up(singles[ONE_ROW][0], port)
        yield START, time.perf_counter() - launch
        settle(pid)
        concurrently(singles[ONE_ROW], port, folder, 1)  # To warm up.
        yield MEMORY, sum(process.memory_full_info().pss for process in family(pid)) / 1e6
        for measure, requests in singles.items():
            check(measure, requests[0])
            shape = (SECONDS,) if measure != ONE_CLIENT else (1, 1)
            yield measure, concurrently(requests, port, folder, *shape)
        for measure, request in batches.items():
            check(measure, request)
            yield measure, _in_turn(request, port)


def _when_up(request: Request, port: int) -> None:
    for _ in range(6_000):
        with suppress(ConnectionError):
            request.send(port)
            return
        time.sleep(0.01)
    request.send(port)


def concurrently(
    requests: list[Request], port: int, folder: Path, duration: int, connections: int = 16
) -> float:
    """Requests a second. They are sent in rotation."""
    bodies = ",".join(f"[=[{request.body.decode()}]=]" for request in requests)
    (script := folder / "post.lua").write_text(ROTATION % bodies)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{duration}", "-s", script]
    url = f"http://127.0.0.1:{port}{requests[0].path}"
    output = subprocess.check_output([*command, "-HContent-Type: application/json", url], text=True)
    assert "Non-2xx" not in output
    return float(re.findall(r"Requests/sec:\s*(\S+)", output)[0])


def _in_turn(request: Request, port: int) -> float:
    count, start = 0, time.perf_counter()
    with connected(port) as connection:
        while (elapsed := time.perf_counter() - start) < SECONDS / 2:
            request.over(connection)
            count += 1
    return count * BATCH / elapsed


def _print(medians: dict[tuple[str, str], float]) -> None:
    """Where a peer lacks a feature, the ratio is to its LDA in plain JSON."""
    header("30 features, 3 classes", *SERVERS.values())
    singles = ONE_ROW, OVERRIDE, ON_V2, POOLED
    for measure in *singles, ONE_CLIENT, ARRAYS, RECORDS, AS_ARROW, AS_TENSOR, START, MEMORY:
        ours = medians[measure, "separatrix"]
        shown = "{:.2f}" if measure == START else "{:,.0f}"
        cells = [shown.format(ours)]
        for server in [*SERVERS][1:]:
            theirs = medians.get(
                (measure, server), medians[ONE_ROW if measure in singles else ARRAYS, server]
            )
            ratio = theirs / ours if measure in (START, MEMORY) else ours / theirs
            cells.append(
                f"{shown.format(theirs) if (measure, server) in medians else '-'} ({ratio:.1f}x)"
            )
        row(measure, *cells)
