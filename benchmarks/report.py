"""The report's size and time as the training rows grow, and scoring while it renders."""

import io
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.measure import header, megabytes, race, row, seconds
from benchmarks.uploads import frame_of
from tests.server import Server, running_server


def main() -> None:
    header("Training rows", "Report", "Renders in", "p99 of scoring meanwhile", "A slider's move")
    with tempfile.TemporaryDirectory() as store, running_server(store) as server:
        for rows in 1_000, 1_000_000:
            frame_of(rows, 10, 3).to_parquet(table := io.BytesIO())
            files = {"data": ("a.parquet", table.getvalue())}
            server.client.post("/v1/models/m?target=y", files=files).raise_for_status()
            fetch = partial(server.client.get, "/v1/models/m/report")
            size, (duration,) = len(fetch().raise_for_status().content), race(fetch, rounds=3)
            slide = partial(server.client.get, "/v1/models/m/outcomes?priors=uniform")
            slide().raise_for_status()
            (move,) = race(slide, rounds=9)
            with ThreadPoolExecutor(1) as threads:
                rendering, waits = threads.submit(fetch), []
                while not rendering.done():
                    waits.append(_one_scoring(server))
            row(
                f"{rows:,}",
                megabytes(size),
                seconds(duration),
                seconds(statistics.quantiles(waits, n=100)[-1]),
                seconds(move),
            )


def _one_scoring(server: Server) -> float:
    start = time.perf_counter()
    server.client.post("/v1/models/m/predict", json={"rows": [[0] * 10]}).raise_for_status()
    return time.perf_counter() - start
