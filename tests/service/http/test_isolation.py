"""One caller cannot harm the others: limits on headers, silence and memory, on a real server."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from separatrix_service.limits import MIB
from tests.api import ok, refused
from tests.samples import B
from tests.server import eventually, running_server

PREDICT = "/v1/models/b/predict"
HEAD = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n".encode()
ROW = b'{"rows": [[3, 2]]}'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"read_seconds": 0.6, "memory_bytes": 48 * MIB, "max_fit_bytes": 1024 * MIB}
    with running_server(tmp_path_factory.mktemp("models"), **settings) as server:
        ok(server.client.post("/v1/models/b", json=B.json(method="lda")))
        yield server


def connected(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def exchange(server, *pieces, pause=0):
    """The status and body of the one answer, after which the server must hang up."""
    with connected(server) as connection:
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(pause)
        answer = connection.makefile("rb").read()
    assert answer.count(b"HTTP/1.1 ") == 1
    return int(answer[9:12]), json.loads(answer.partition(b"\r\n\r\n")[2])


def many_rows(count):
    return b'{"rows": [%s]}' % b",".join([b"[3.25,2.25]"] * count)


@pytest.mark.parametrize(
    "rest",
    [
        lambda: b"X-Long: " + b"a" * 20 * MIB + b"\r\n\r\n",
        lambda: b"X-Long: " + b"a" * 66_000 + b"\r\n\r\n",
        lambda: b"X-Many: a\r\n" * 100_000 + b"\r\n",
        lambda: b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n0\r\nX-Trailer: " + b"a" * 2 * MIB,
    ],
    ids=["huge", "just over", "many", "trailer"],
)
def test_long_headers_get_431(server, rest):
    status, problem = exchange(server, HEAD + rest())
    assert (status, "MAX_HEADER_BYTES" in problem["detail"]) == (431, True)


def test_a_long_body_is_no_long_header(server):
    body, fields = many_rows(20_000), b"X-Long: %s\r\nConnection: close\r\n" % (b"a" * 60_000)
    length = b"Content-Length: %d\r\n\r\n" % len(body)
    assert exchange(server, HEAD + fields + length + body)[0] == 200


@pytest.mark.parametrize(
    "rest",
    [
        b"X-Unfinis",
        b"Content-Length: 100\r\n\r\n",
        b'Content-Length: 10000000\r\n\r\n{"rows"',
        b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
    ],
)
def test_a_request_that_stops_gets_408(server, rest):
    status, problem = exchange(server, HEAD + rest)
    assert (status, problem["code"]) == (408, "read_timeout")


def test_a_body_may_trickle_but_a_head_may_not(server):
    head = HEAD + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(ROW)
    thirds = [ROW[start : start + 3] for start in range(0, len(ROW), 3)]
    assert exchange(server, head, *thirds, pause=0.2)[0] == 200
    assert exchange(server, HEAD, *[b"X: a\r\n"] * 6, b"\r\n", pause=0.2)[0] == 408


def test_an_idle_connection_is_kept_only_once_it_has_been_used(server):
    request = HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(ROW), ROW)
    with connected(server) as used, connected(server) as unused:
        used.sendall(request)
        assert used.recv(9999).startswith(b"HTTP/1.1 200")
        with suppress(ConnectionResetError):
            assert unused.recv(1) == b""
        time.sleep(0.4)
        used.sendall(request)
        assert used.recv(9999).startswith(b"HTTP/1.1 200")


def test_a_training_that_was_cut_off_stores_nothing(server):
    body = json.dumps(B.json(method="lda")).encode()
    head = b"POST /v1/models/cut HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
    assert exchange(server, head + body)[0] == 408
    eventually(lambda: '"status":408,"code":"read_timeout"' in server.log())
    refused(server.client.get("/v1/models/cut"), 404)


def test_an_answer_that_nobody_reads_is_dropped(server):
    body = many_rows(300_000)
    with connected(server) as connection:
        connection.sendall(HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        connection.recv(1, socket.MSG_PEEK)
        time.sleep(1.5)
        received = b""
        with suppress(ConnectionResetError):
            received = connection.makefile("rb").read()
    assert not received.endswith(b"}\n")


def test_past_the_budget_callers_wait_or_get_503_and_small_ones_pass(server):
    body = many_rows(10) + b" " * 11 * MIB  # There is room for one of these at a time.

    def post(_):
        return server.client.post(PREDICT, content=body)

    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(post, range(3)))
        assert {200} <= {answer.status_code for answer in answers} <= {200, 503}
        with connected(server) as hog:
            hog.sendall(HEAD + b"Content-Length: %d\r\n\r\n%s" % (2 * len(body), body))
            waiting = threads.submit(post, None)
            while not waiting.done():
                hog.sendall(b" ")
                ok(server.client.post(PREDICT, content=ROW))
                time.sleep(0.05)
    assert refused(waiting.result(), 503)["code"] == "memory_busy"
    assert waiting.result().headers["retry-after"]
    ok(post(None))


def test_work_that_could_never_fit_is_refused_by_its_estimate(server):
    body = {"rows": [[3, 2]] * 1_500_000, "outputs": ["contributions", "distance"]}
    assert "MAX_FIT_BYTES" in refused(server.client.post(PREDICT, json=body), 413)["detail"]


def swollen(tags, format):
    table = pa.table({"x1": [3.0] * len(tags), "x2": [2.0] * len(tags), "tag": tags})
    write = pq.write_table if format == "parquet" else feather.write_feather
    write(table, sink := BytesIO(), compression="zstd")
    return {"data": (f"rows.{format}", sink.getvalue())}


@pytest.mark.parametrize("format", ["parquet", "feather"])
@pytest.mark.parametrize("rows", [1, 500])
def test_a_small_file_of_long_lists_is_refused(server, format, rows):
    lists = pa.ListArray.from_arrays(np.arange(rows + 1) * (10**7 // rows), np.zeros(10**7))
    answer = server.client.post(PREDICT, files=swollen(lists, format))
    assert refused(answer, 413)["code"] == "inflated_bytes_limit"


@pytest.mark.parametrize("format", ["parquet", "feather"])
def test_long_ids_are_not_echoed_beyond_what_was_sent(server, format):
    files = swollen(pa.DictionaryArray.from_arrays([0] * 5_000, ["x" * 20_000]), format)
    answer = server.client.post(f"{PREDICT}?id=tag", files=files)
    assert "100,000,000" in refused(answer, 413)["detail"]
    assert len(ok(server.client.post(PREDICT, files=files))["class"]) == 5_000


def test_an_answer_is_the_same_wherever_it_is_computed(server):
    answers = [ok(server.client.post(PREDICT, content=many_rows(n))) for n in (1, 5_000, 200_000)]
    found = [answer["posterior"]["a"][-1] for answer in answers]
    assert found == pytest.approx(found[:1] * 3, rel=1e-12)


def test_work_goes_on_after_every_other_process_was_killed(server):
    children = server.children()
    for child in children:
        child.kill()
    eventually(lambda: server.client.get("/v1/models/b/analysis").is_success)
    assert children


def test_readiness_goes_off_before_the_server_stops_accepting(tmp_path):
    with running_server(tmp_path, unready_seconds=2) as server:
        server.process.terminate()
        eventually(lambda: server.client.get("/v2/health/ready").status_code == 503)
        with httpx.Client(base_url=server.url, trust_env=False) as newcomer:
            assert newcomer.get("/v1/models").headers["connection"] == "close"
            assert refused(newcomer.get("/health/ready"), 503)["code"] == "shutting_down"
        assert server.process.wait(30) == 0
