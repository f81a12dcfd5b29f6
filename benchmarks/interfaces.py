"""Each format through HTTP and the command line, and the store, at a size and at ten times that."""

import gzip
import io
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.measure import header, race, row, run, seconds
from benchmarks.uploads import frame_of
from tests.server import SEPARATRIX, Server, running_server

SIZES = 3_000, 30_000
WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file, index=False),
    "decimal-comma.csv": lambda frame, file: frame.to_csv(file, index=False, sep=";", decimal=","),
    "blank-lines.csv": lambda frame, file: frame.to_csv(file, index=False, lineterminator="\n\n"),
    "csv.gz": lambda frame, file: file.write(gzip.compress(frame.to_csv(index=False).encode())),
    "xlsx": lambda frame, file: frame.to_excel(file, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "arrow": pd.DataFrame.to_feather,
    "json": lambda frame, file: file.write(
        b'{"rows": %s}' % frame.to_json(orient="records").encode()
    ),
}


def main() -> None:
    header("15 numbers, a category and text labels", "3,000 rows", "10x rows")
    with tempfile.TemporaryDirectory() as name, running_server(Path(name)) as server:
        for suffix, write in WRITERS.items():
            tables = [_written(size, write) for size in SIZES]
            for work, path in ("train", "m?target=y&method=lda"), ("predict", "m/predict"):
                _report(
                    f"HTTP {work}, {suffix}",
                    [partial(_post, server, path, suffix, t) for t in tables],
                )
        tables = [_written(size, WRITERS["parquet"]) for size in SIZES]
        for accept in "text/csv", "application/vnd.apache.arrow.stream":
            post = partial(_post, server, "m/predict", "parquet", accept=accept)
            _report(
                f"HTTP predict, parquet to {accept}", [partial(post, table) for table in tables]
            )
        for route in "evaluate", "prevalence", "update":
            _report(
                f"HTTP {route}, parquet",
                [partial(_post, server, f"m/{route}", "parquet", t) for t in tables],
            )
        paths = [Path(name, f"{size}.csv") for size in SIZES]
        for size, path in zip(SIZES, paths, strict=True):
            path.write_bytes(_written(size, WRITERS["csv"]))
        for command, flags in ("train", ["--target", "y"]), ("predict", []):
            lines = [[*SEPARATRIX, command, "m", path, "--store", name, *flags] for path in paths]
            _report(f"Command line {command}, csv", [partial(run, line) for line in lines])
        print()
        _many_models(server)


def _many_models(server: Server) -> None:
    export, found = server.client.get("/v1/models/m/export?include_rows=true").content, []
    header("Store", "200 models", "10x models")
    works = {
        "List a page": partial(server.client.get, "/v1/models"),
        "Read a card": partial(server.client.get, "/v1/models/m7"),
        "Import a model": partial(server.client.post, "/v1/models/new/import", content=export),
    }
    for numbers in range(200), range(200, 2_000):
        for number in numbers:
            server.client.post(f"/v1/models/m{number}/import", content=export).raise_for_status()
        found.append(race(*works.values(), rounds=2))
    for work, usual, larger in zip(works, *found, strict=True):
        row(work, seconds(usual), f"{larger / usual:.1f}x")


def _written(size: int, write) -> bytes:
    frame = frame_of(size, 15, 3)
    frame["y"] = "class " + frame["y"].astype(str)
    frame["site"] = (
        pd.Series(["north", "south", "east"]).sample(size, replace=True, random_state=0).array
    )
    write(frame, file := io.BytesIO())
    return file.getvalue()


def _post(server: Server, path: str, suffix: str, table: bytes, accept: str = "*/*") -> None:
    request = {"files": {"data": (f"a.{suffix}", table)}, "headers": {"accept": accept}}
    server.client.post(f"/v1/models/{path}", **request).raise_for_status()


def _report(work: str, sizes: list) -> None:
    usual, larger = race(*sizes, rounds=3)
    row(work, seconds(usual), f"{larger / usual:.1f}x")
