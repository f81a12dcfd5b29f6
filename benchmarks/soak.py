"""The server under strain: `python -m benchmarks.soak`. Needs Linux, curl and wrk."""

import argparse
import gzip
import json
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from separatrix_service.limits import MIB, Limits
from tests.server import Server, running_server

Row = tuple[str, str]
FEATURES = 30
PREDICT = "/v1/models/soak/predict"
PARQUET = "application/vnd.apache.parquet"
ROW = json.dumps({"rows": [[0.5] * FEATURES]})
WRK_SCRIPT = f"""
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = '{ROW}'
function done(summary, latency)
  local e = summary.errors
  local failures = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, failures, latency:percentile(99))
end
"""


def main(requests: int = 1_000_000, training_rows: int = 200_000) -> None:
    print("| Measure | Result |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (script := folder / "post.lua").write_text(WRK_SCRIPT)
        for benchmark in (
            lambda server: endurance(server, script, requests),
            lambda server: latency_while_training(server, script, training_rows),
            inflation,
        ):
            with running_server(folder / "models") as server:
                train(server, "soak", parquet(300, FEATURES))
                for measure, result in benchmark(server):
                    print(f"| {measure} | {result} |", flush=True)


def endurance(server: Server, script: Path, requests: int) -> Iterator[Row]:
    """Scores without pause while the model is retrained, rolled back and pruned."""
    table = parquet(300, FEATURES)
    answered = failed = retrainings = 0
    memory = []
    with ThreadPoolExecutor(1) as threads:
        while answered < requests:
            scoring = threads.submit(load, server, script, connections=16, seconds=2)
            while not scoring.done():
                version = train(server, "soak", table)
                for active in (version - 1, version):
                    time.sleep(0.1)
                    choice = {"version": active}
                    server.client.put("/v1/models/soak/active", json=choice).raise_for_status()
                server.client.delete(f"/v1/models/soak@{version - 1}").raise_for_status()
                retrainings += 1
            count, failures, _ = scoring.result()
            answered, failed = answered + count, failed + failures
            memory.append(psutil.Process(server.process.pid).memory_info().rss / MIB)
    work = f"{answered:,} 1-row requests, during {retrainings:,} retrainings and rollbacks"
    yield work, f"{failed} failed"
    yield (
        "Server's memory a tenth of the way through, and at the end",
        f"{memory[len(memory) // 10]:.1f} MiB, {memory[-1]:.1f} MiB",
    )


def latency_while_training(server: Server, script: Path, rows: int) -> Iterator[Row]:
    """Trainings run back to back, so that each measured second holds an upload or a fit."""
    (table := script.with_name("large.parquet")).write_bytes(parquet(rows, 100))
    upload = ["curl", "-sSf", "-X", "POST", "-T", str(table), "-H", f"content-type: {PARQUET}"]
    upload.append(f"{server.url}/v1/models/large?target=y")
    subprocess.check_output(upload)
    os.sync()
    probes = {
        "timing each request": lambda: p99_of_requests(server, seconds=2),
        "by wrk, which also counts the requests that a stall held back": (
            lambda: load(server, script, connections=1, seconds=2)[2]
        ),
    }
    with ThreadPoolExecutor(1) as threads:
        for how, probe in probes.items():
            idle, busy = [], []
            for _ in range(5):
                idle.append(probe())
                scoring = threads.submit(probe)
                while not scoring.done():
                    subprocess.check_output(upload)
                busy.append(scoring.result())
            calm, strained = statistics.median(idle), statistics.median(busy)
            yield (
                f"1-row p99 when idle, and while {rows:,} x 100 uploads and trains; {how}",
                f"{calm:.0f} µs, {strained:.0f} µs ({strained / calm:.1f}x)",
            )


def p99_of_requests(server: Server, seconds: float) -> float:
    """In microseconds, over a bare socket, since an HTTP client takes longer than the server."""
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    request = f"{head}\r\nContent-Length: {len(ROW)}\r\n\r\n{ROW}".encode()
    times = [time.perf_counter()]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        while times[-1] - times[0] < seconds:
            connection.sendall(request)
            answer = connection.recv(4096)
            while answer.startswith(b"HTTP/1.1 200") and not answer.endswith(b"}\n"):
                answer += connection.recv(4096)
            assert answer.startswith(b"HTTP/1.1 200"), answer
            times.append(time.perf_counter())
    return 1e6 * np.percentile(np.diff(times), 99)


def inflation(server: Server) -> Iterator[Row]:
    """Small uploads that would inflate past the default limits, to a server short of memory."""
    limits = Limits()
    members = limits.max_inflated_bytes // (64 * MIB) + 1
    csv = gzip.compress(b"x,y\n") + gzip.compress(b"0,a\n" * (16 * MIB)) * members
    zeros = pa.table({"x": np.zeros(10**6), "y": np.zeros(10**6, np.int8)})
    with pq.ParquetWriter(sink := pa.BufferOutputStream(), zeros.schema) as writer:
        for _ in range(limits.max_cells // (2 * 10**6) + 1):
            writer.write_table(zeros)

    server_process = psutil.Process(server.process.pid)
    server_process.rlimit(resource.RLIMIT_DATA, (2048 * MIB, 2048 * MIB))  # Children inherit it.
    for name, body in {"bomb.parquet": sink.getvalue().to_pybytes(), "bomb.csv.gz": csv}.items():
        started = time.perf_counter()
        answer = server.client.post("/v1/models/bomb?target=y", files={"data": (name, body)})
        seconds = time.perf_counter() - started
        peak = max(map(peak_memory, [server_process, *server.children()]))
        yield (
            f"`{name}` of {len(body) / 1024:,.0f} KiB, with memory capped at 2 GiB",
            f"{answer.status_code} `{answer.json().get('code')}` in {seconds:.2f} s, "
            f"peak {peak:.0f} MiB",
        )


def load(server: Server, script: Path, *, connections: int, seconds: int) -> tuple[int, int, int]:
    """Requests answered, failures, and the 99th percentile of latency in microseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script)]
    report = subprocess.check_output([*command, server.url + PREDICT], text=True)
    count, failures, p99 = (int(float(figure)) for figure in report.splitlines()[-1].split())
    return count, failures, p99


def train(server: Server, name: str, table: bytes) -> int:
    headers = {"content-type": PARQUET}
    answer = server.client.post(f"/v1/models/{name}?target=y", content=table, headers=headers)
    return answer.raise_for_status().json()["version"]


def parquet(rows: int, features: int) -> bytes:
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % 3
    columns = {f"x{j}": rng.normal(size=rows) + 0.2 * labels for j in range(features)}
    pq.write_table(pa.table(columns | {"y": labels}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def peak_memory(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--training-rows", type=int, default=200_000)
    main(**vars(parser.parse_args()))
