"""The command line on large Parquet files. It writes about 9 GB to the temporary folder."""

import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import LocalCluster

import separatrix
from benchmarks.measure import classes_of, header, megabytes, row, run, seconds
from tests.server import SEPARATRIX

FILE_ROWS, FILES = 1_000_000, 50
LDA = "--method", "lda"
JUST_READ = """
import sys, pyarrow.parquet as pq
for name in sys.argv[1:]:
    for batch in pq.ParquetFile(name).iter_batches():
        pass
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        with ThreadPoolExecutor(2) as threads:
            write = partial(_write, Path(name), *classes_of(FILE_ROWS, 20, 3))
            files = list(threads.map(write, range(FILES)))

        def train(count: int, *flags: str) -> tuple[float, int]:
            options = "--target", "y", "--store", name, "--activate", "true", *flags
            return run([*SEPARATRIX, "train", "m", *files[:count], *options])

        header("Work, 20 features", "Time", "Peak memory")
        read = [sys.executable, "-c", JUST_READ, *files]
        run(read)  # Reading and training then both find the files in the page cache.
        results = {
            "Only reading 50 million rows with pyarrow": run(read),
            "Training on 50 million, no options": train(FILES),
            "Training on 5 million, LDA": train(FILES // 10, *LDA),
            "Training on 50 million, LDA": train(FILES, *LDA),
        }
        for count in 1, 10:
            flags = "--store", name, "--output", Path(name, "scores.parquet")
            results[f"Scoring {count} million, LDA"] = run(
                [*SEPARATRIX, "predict", "m", *files[:count], *flags]
            )
        for work, (duration, memory) in results.items():
            row(work, seconds(duration), megabytes(memory))
        for workers in 1, 2:
            loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster:
                duration, _ = train(FILES, *LDA, "--cluster", cluster.scheduler_address)
            row(f"Training on 50 million, LDA, Dask workers: {workers}", seconds(duration), "")

    data = separatrix.Dataset.checked(*classes_of(400_000, 20, 3), "abc")
    halves = (data.take(slice(first, None, 2)) for first in (0, 1))
    summary = separatrix.Summary.merge(
        *(separatrix.Summary.of(d, separatrix.plan_for({}), [i]) for i, d in enumerate(halves))
    )
    sizes = (megabytes(len(pickle.dumps(part))) for part in (summary.trimmed(), summary.moments))
    row("A partition's summary, and the moments in it", "", ", ".join(sizes))


def _write(folder: Path, x: np.ndarray, labels: np.ndarray, seed: int) -> Path:
    """The same classes in every file, but no row twice."""
    noise, path = np.random.default_rng(seed).normal(0, 0.1, len(x)), folder / f"{seed:02}.parquet"
    columns = {f"f{j}": x[:, j] + np.roll(noise, j) for j in range(x.shape[1])}
    pq.write_table(pa.table(columns | {"y": labels}), path)
    return path
