"""Small requests that arrive together are scored together, yet each is answered as if alone."""

import asyncio
import http.client
import json
import socket
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from separatrix_service.http import scorer
from separatrix_service.http.app import create_app
from separatrix_service.settings import Settings
from tests.api import in_process, ok
from tests.samples import bundled
from tests.server import running_server

IRIS = bundled("iris")
ROWS = IRIS.x[::7].tolist()
V1, V2 = "/v1/models/iris/predict", "/v2/models/iris/infer"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("models"), api_key="secret") as server:
        for method in "qda", "lda":
            ok(server.client.post("/v1/models/iris", json=IRIS.json(method=method)))
            ok(server.client.post(V1, json={"rows": ROWS}))
        yield server


def request(path, body, *fields, key="secret"):
    text = json.dumps(body).encode()
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json", *fields]
    lines += [f"Authorization: Bearer {key}", f"Content-Length: {len(text)}"]
    return "\r\n".join([*lines, "", ""]).encode() + text


def tensor(rows, **more):
    x = {"name": "x", "shape": np.shape(rows), "datatype": "FP64", "data": np.ravel(rows).tolist()}
    return {"inputs": [x], **more}


def record(row):
    return dict(zip(IRIS.features, row, strict=True))


def connected(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def answer_on(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        rounded = json.loads(response.read(), parse_float=lambda text: f"{float(text):.9g}")
        return response.status, rounded, sorted({*response.headers} - {"connection"})


def in_one_turn(server, requests):
    with ExitStack() as stack:
        connections = [stack.enter_context(connected(server)) for _ in requests]
        for connection in connections:
            connection.sendall(request(V1, {"rows": ROWS[:1]}))
            answer_on(connection)
        (process := psutil.Process(server.process.pid)).suspend()
        try:
            for connection, sent in zip(connections, requests, strict=True):
                connection.sendall(sent)
        finally:
            process.resume()
        return [answer_on(connection) for connection in connections]


PLAIN = [(V1, {"rows": ROWS[i : i + 1 + i % 4 // 3]}) for i in range(12)]
PLAIN += [(V2, tensor(ROWS[i : i + 1 + i % 4 // 3], id=f"r{i}")) for i in range(8)]
OPTIONS = [
    (V1, {"rows": [ROWS[row]]} | options)
    for row in (10, 17)
    for options in [
        {"priors": {"virginica": 0.01}},
        {"priors": {"virginica": 0.99}},
        {"priors": {"virginica": [0.1, 0.2]}},
        {"priors": {"virginica": [0.1]}},
        {"min_posterior": 1},
        {"min_posterior": True},
        {"outputs": ["confidence", "contributions", "typicality"]},
        {"columns": IRIS.features[::-1], "out_of_range": "score"},
        {"columns": IRIS.features, "out_of_range": "score"},
        {"columns": IRIS.features, "id": IRIS.features[0]},
    ]
]
OPTIONS += [(V1, {"rows": ROWS[i:], "priors": "estimate"}) for i in (0, 1)]
OPTIONS += [(f"{V1}?priors=uniform&outputs=class", {"rows": [row]}) for row in ROWS[:2]]
OPTIONS += [(V1.replace("iris", "iris@1"), {"rows": [row]}) for row in ROWS[:2]]
OPTIONS += [(V2, tensor([row], outputs=[{"name": "out_of_range"}])) for row in ROWS[:2]]
AMISS = [
    (V1, {"rows": [[5.1, 3.5, 1.4, last]]}) for last in (None, -999.0, 1e308, "?!", "0,2", "1,234")
]
SHORT, LONG = (tensor([ROWS[0]]) for _ in range(2))
LONG["inputs"][0]["data"].append(SHORT["inputs"][0]["data"].pop())
AMISS += [(V2, {"inputs": [SHORT["inputs"][0] | {"data": ROWS[1:n]}]}) for n in (2, 3)]
AMISS += [(V2, SHORT), (V2, LONG), (V1, {"rows": ROWS[:1], "labels": ["setosa"]})]
AMISS += [
    (V1, {"rows": [record(ROWS[9]) | tag], "id": "tag"}) for tag in ({"tag": "a"}, {}, {"tag": 7})
]
AMISS += [(V1, {"rows": [[1.0]]}), (V1, {"rose": 1}), (f"{V1}?rose=1", {"rows": ROWS[:1]})]
AMISS += [(V1.replace("iris", "rose"), {"rows": ROWS[:1]}), (V2, tensor([[1.0, 2.0]]))]


@pytest.mark.parametrize("asked", [PLAIN, OPTIONS, PLAIN[:6] + AMISS + PLAIN[6:]])
def test_options_and_errors_stay_each_requests_own(server, asked):
    alone = []
    for path, body in asked:
        with connected(server) as connection:
            connection.sendall(request(path, body, "Connection: close"))  # The ordinary way.
            alone.append(answer_on(connection))
    assert in_one_turn(server, [request(*each) for each in asked]) == alone


def test_each_needs_its_own_key_and_is_counted(server):
    def counted():
        lines = server.client.get("/metrics").text.splitlines()
        wanted = ("separatrix_rows_total", 'separatrix_requests_total{route="predict",status="200"')
        return np.array([float(line.split()[-1]) for line in lines if line.startswith(wanted)])

    before, keys = counted(), ["secret", "guess", "secret"]
    answers = in_one_turn(server, [request(V1, {"rows": ROWS[:2]}, key=key) for key in keys])
    assert [status for status, _, _ in answers] == [200, 401, 200]
    assert (counted() - before).tolist() == [3 + 2, 3 + 4]


def test_a_rollback_counts_from_the_next_request(server):
    for number in 1, 2:
        ok(server.client.put("/v1/models/iris/active", json={"version": number}))
        assert ok(server.client.post(V1, json={"rows": ROWS[:1]}))["version"] == number


@pytest.mark.parametrize("cut", [1, 40, 150, 10_000])
def test_pipelined_requests_are_answered_in_order_however_they_are_cut(server, cut):
    sent = b"".join(request(V1, {"rows": ROWS[:i]}, f"X-Request-ID: r{i}") for i in (1, 0, 2))
    sent += request(V1, {"rows": ROWS[:1]}, "X-Request-ID: r3", "Connection: close")
    with connected(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(sent), cut):
            connection.sendall(sent[start : start + cut])
            time.sleep(0.0005)
        answers = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    found = [(answer[:3], answer.split(b"x-request-id: ")[1][:2]) for answer in answers]
    assert found == [(b"200", b"r1"), (b"422", b"r0"), (b"200", b"r2"), (b"200", b"r3")]


@pytest.mark.parametrize(
    ("path", "body_of"),
    [
        (V1, lambda row: {"rows": [row], "priors": {"setosa": 0.1}}),
        (V1, lambda row: {"rows": [record(row) | {"tag": str(row)}], "id": "tag"}),
        (V2, lambda row: tensor([row], id=str(row))),
    ],
)
def test_like_requests_share_one_call_of_the_model(tmp_path, monkeypatch, path, body_of):
    class Client:
        def __init__(self, row):
            self.held = request(path, body_of(row))

        def answer(self, *_):
            self.held = b""

    async def turn():
        assert all(state.express.takes(Client(row)) for row in ROWS)
        await asyncio.sleep(0)

    ok(in_process(tmp_path)("POST", "/v1/models/iris", json=IRIS.json(method="lda")))
    state, sizes, score = create_app(Settings(store=tmp_path)).app.state, [], scorer.score
    state.models.get("iris")
    monkeypatch.setattr(scorer, "score", lambda *a: sizes.append(len(a[1])) or score(*a))
    asyncio.run(turn())
    assert sizes == [len(ROWS)]
