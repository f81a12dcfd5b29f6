"""Each format through HTTP and the command line, and the store, at a size and at ten times that."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from benchmarks.measure import header, race, row, run, seconds
from benchmarks.uploads import frame_of
from tests.server import SEPARATRIX, Server, running_server
from tests.service.tables.files import xls

ROWS = 2_000
NO_INDEX = {"index": False}
WRITERS = {
    "decimal-comma.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", **NO_INDEX),
    "with-ids-and-dates.csv": lambda frame, path: _with_ids(frame).to_csv(path),
    "samples-in-columns.csv": lambda frame, path: frame.T.to_csv(path),
    "csv.gz": lambda frame, path: frame.to_csv(path, **NO_INDEX),
    "xlsx": lambda frame, path: frame.to_excel(path, **NO_INDEX),
    "xls": lambda frame, path: path.write_bytes(xls(frame)),
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "embedding.parquet": lambda frame, path: _embedded(frame).to_parquet(path),
    "arrow": pd.DataFrame.to_feather,
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "csv": lambda frame, path: frame.to_csv(path, **NO_INDEX),
    "parquet": pd.DataFrame.to_parquet,
}
TRAIN = "target=y&method=lda"


def main() -> None:
    frames = [_frame(rows) for rows in (ROWS, 10 * ROWS)]
    with tempfile.TemporaryDirectory() as name, running_server(Path(name, "store")) as server:
        header(f"{ROWS:,} rows of 16 features (and ten times that)", "Train", "Preview", "Predict")
        files = {}
        for suffix, write in WRITERS.items():
            files[suffix] = paths = [Path(name, f"{len(frame)}.{suffix}") for frame in frames]
            for frame, path in zip(frames, paths, strict=True):
                write(frame, path)
            turned = "orientation=columns" * ("in-columns" in suffix)
            routes = (
                f"models/m?{TRAIN}&activate=true&",
                f"tables/preview?{TRAIN}&",
                "models/m/predict?",
            )
            row(
                suffix, *(_timed(partial(_post, server, route + turned), paths) for route in routes)
            )
        print()
        header("Other work", f"{ROWS:,} rows (and ten times that)")
        for accept in "text/csv", "application/vnd.apache.arrow.stream":
            post = partial(_post, server, "models/m/predict", accept=accept)
            row(f"Predict, Parquet to {accept}", _timed(post, files["parquet"]))
        for route in "evaluate", "prevalence", "update":
            post = partial(_post, server, f"models/m/{route}")
            row(f"{route.capitalize()}, Parquet", _timed(post, files["parquet"]))
        for command, *flags in ("train", "--target", "y", "--method", "lda"), ("predict",):
            line = [*SEPARATRIX, command, "--store", Path(name, "store"), "m"]
            work = partial(_command, line, flags)
            row(f"Command line: {command}, CSV", _timed(work, files["csv"]))
        print()
        _many_models(server)


def _many_models(server: Server) -> None:
    export, found = server.client.get("/v1/models/m/export?include_rows=true").content, []
    header("Store", "100 models", "10x models")
    works = {
        "List a page": partial(server.client.get, "/v1/models"),
        "Read a card": partial(server.client.get, "/v1/models/m7"),
        "Import a model": partial(server.client.post, "/v1/models/new/import", content=export),
    }
    for numbers in range(100), range(100, 1_000):
        for number in numbers:
            server.client.post(f"/v1/models/m{number}/import", content=export).raise_for_status()
        found.append(race(*works.values(), rounds=2))
    for work, usual, larger in zip(works, *found, strict=True):
        row(work, seconds(usual), f"{larger / usual:.1f}x")


def _frame(rows: int) -> pd.DataFrame:
    frame = frame_of(rows, 15, 3)
    sites = np.random.default_rng(0).choice(["north", "south", "east"], rows)
    return frame.assign(y="class " + frame["y"].astype(str), site=sites)


def _with_ids(frame: pd.DataFrame) -> pd.DataFrame:
    visits = pd.date_range("2020", periods=len(frame), freq="h")
    return frame.assign(patient_id=[f"P{i // 4}" for i in range(len(frame))], seen=visits)


def _embedded(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[["y", "site"]].assign(embedding=list(frame.iloc[:, :15].to_numpy()))


def _post(server: Server, route: str, path: Path, accept: str = "*/*") -> None:
    request = {"files": {"data": (path.name, path.read_bytes())}, "headers": {"accept": accept}}
    server.client.post(f"/v1/{route}", **request).raise_for_status()


def _command(line: list, flags: list[str], path: Path) -> None:
    run([*line, path, *flags])


def _timed(work: Callable[[Path], None], paths: list[Path]) -> str:
    usual, larger = race(*(partial(work, path) for path in paths), rounds=1)
    return f"{seconds(usual)} ({larger / usual:.1f}x)"
