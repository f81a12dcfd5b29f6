"""A pool is the same model through Python, the command line and a real server."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles

from separatrix import fit
from tests.api import matrix, ok, refused
from tests.server import SEPARATRIX, running_server

X, CODES = make_circles(900, noise=0.2, factor=0.4, random_state=0)
LABELS = np.array(["outer", "inner"])[CODES]
FRAME = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": LABELS})


def command(folder, *arguments):
    return subprocess.check_output([*SEPARATRIX, *arguments], cwd=folder, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pools")
    FRAME[:400].to_csv(folder / "train.csv", index=False)
    FRAME[400:].to_csv(folder / "new.csv", index=False)
    assert "pool" in command(folder, "train", "m", "train.csv", "--target", "y")
    return folder


def test_it_is_served_explained_updated_and_guarded(folder):
    expected = fit(X[:400], LABELS[:400]).predict(X[400:], priors={"inner": 0.1})
    request = {"rows": X[400:].tolist(), "priors": {"inner": 0.1}}
    with running_server(folder / "models") as server:
        live = server.client
        card = ok(live.get("/v1/models/m"))
        assert card["summary"].startswith("A pool of")
        answer = ok(live.post("/v1/models/m/predict", json=request))
        assert_allclose(matrix(answer["posterior"]), expected.posterior, atol=1e-9)
        doubtful = {"rows": [[0.7, None], [0.7, 0]], "costs": {"inner": {"outer": 50}}}
        outputs = ["class", "typicality", "contributions", "expected_cost", "canonical"]
        answer = ok(live.post("/v1/models/m/predict", json=doubtful | {"outputs": outputs}))
        assert answer["class"] == ["inner", "inner"]
        shares = ok(live.post("/v1/models/m/prevalence", json={"rows": X[400:].tolist()}))
        assert shares["prevalence"]["inner"] == pytest.approx(CODES[400:].mean(), abs=0.04)
        assert ok(live.get("/v1/models/m/analysis"))["method"] == "pool"
        assert "RBF kernel" in live.get("/v1/models/m/report").text
        assert "include_rows" in refused(live.get("/v1/models/m/export"), 422)["detail"]
        more = {"rows": X[400:].tolist(), "labels": LABELS[400:].tolist()}
        assert ok(live.post("/v1/models/m/update", json=more))["members"] == card["members"]


def test_a_cluster_trains_one_that_holds_no_rows(folder):
    options = "--target", "y", "--keep-rows", "false", "--cluster", "local"
    assert "pool" in command(folder, "train", "bare", "train.csv", *options)
    command(folder, "predict", "bare", "new.csv", "--output", "scores.csv")
    assert (pd.read_csv(folder / "scores.csv")["class"] == LABELS[400:]).mean() > 0.85
