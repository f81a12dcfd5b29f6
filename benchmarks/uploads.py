"""Posting a file and training on it, beside pandas and scikit-learn in one process."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose
from python_calamine import load_workbook
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.measure import against, classes_of, header, race, row, seconds
from tests.server import running_server

TRAIN = "/v1/models/m?target=y&method=lda&divisor=mle&validation=none&activate=true"


def frame_of(rows: int, features: int, classes: int) -> pd.DataFrame:
    x, labels = classes_of(rows, features, classes)
    columns = [f"f{j}" for j in range(features)]
    return pd.concat(
        [pd.DataFrame(x.round(6), columns=columns), pd.Series(labels, name="y")], axis=1
    )


def peer_fit(path: Path) -> LinearDiscriminantAnalysis:
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    labels = frame.pop("y")
    return LinearDiscriminantAnalysis().fit(frame.to_numpy(), labels)


def read_sheet(path: Path) -> None:
    load_workbook(path).get_sheet_by_name("Sheet1", load_merged_cells=False).to_python()


def post(url: str, path: Path) -> None:
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "--form", f"data=@{path}", url]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    header("Post and train", "Separatrix", "pandas and scikit-learn")
    with tempfile.TemporaryDirectory() as name, running_server(Path(name, "models")) as server:
        frame, csv, parquet = frame_of(200_000, 50, 3), Path(name, "a.csv"), Path(name, "a.parquet")
        frame.to_csv(csv, index=False)
        frame.to_parquet(parquet)
        for label, path in ("CSV", csv), ("Parquet", parquet):
            ours, theirs = race(partial(post, server.url + TRAIN, path), partial(peer_fit, path))
            x = frame.iloc[:9, :-1].to_numpy()
            answer = server.client.post("/v1/models/m/predict", json={"rows": x.tolist()}).json()
            assert_allclose(
                pd.DataFrame(answer["posterior"]), peer_fit(path).predict_proba(x), atol=1e-6
            )
            row(f"200,000 x 50 {label}", seconds(ours), against(ours, theirs))

        frame_of(200, 20_000, 4).to_csv(csv, index=False)
        ours, theirs, reading = race(
            partial(post, f"{server.url}{TRAIN}&shrinkage=0.5", csv),
            partial(peer_fit, csv),
            partial(pd.read_csv, csv),
            rounds=3,
        )
        row(
            "200 x 20,000 CSV",
            seconds(ours),
            f"{against(ours, theirs)}; reading alone, {against(ours, reading)}",
        )

        frame_of(30_000, 15, 3).to_excel(workbook := Path(name, "a.xlsx"), index=False)
        ours, reading = race(
            partial(post, server.url + TRAIN, workbook), partial(read_sheet, workbook), rounds=3
        )
        row(
            "30,000 x 15 xlsx", seconds(ours), f"calamine's reading alone, {against(ours, reading)}"
        )
