"""Rows that are out of range or bad, and batches that have drifted, through every interface."""

import io
import signal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from separatrix_service.cli import main
from separatrix_service.cluster import Cluster
from tests.api import as_csv, in_process, ok, refused
from tests.samples import Sample, bundled

ARROW = "application/vnd.apache.arrow.stream"
IRIS = bundled("iris")
GOOD, FAR = [6.0, 2.9, 4.9, 1.6], [5.1, 3.5, 1.4, -999]


def patients(count, sick, seed):
    rng = np.random.default_rng(seed)
    is_sick = np.arange(count) < sick * count
    x = rng.normal(size=(count, 10)) + 0.7 * is_sick[:, None]
    return Sample(x, np.where(is_sick, "sick", "well"), [f"f{j}" for j in range(10)])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def call(store):
    call, order = in_process(store), np.random.default_rng(0).permutation(150)
    sites = [[*row, site] for row, site in zip(IRIS.x.tolist(), order % 2 > 0, strict=True)]
    sites = [[*row[:4], "north" if row[4] else "south"] for row in sites]
    for name, body in {
        "iris": IRIS.json(),
        "logs": IRIS.json(transform="log"),
        "sites": IRIS.json(rows=sites, columns=[*IRIS.features, "site"]),
        "clinic": patients(2_000, 0.5, 0).json(),
    }.items():
        ok(call("POST", f"/v1/models/{name}", json=body | {"method": "lda"}))
    return call


def from_json(answer):
    flat = pd.json_normalize(answer).iloc[0].drop(["model", "version", "warnings"])
    return pd.DataFrame({name: cells for name, cells in flat.items() if "priors." not in name})


@pytest.fixture(params=["json", "csv", "arrow", "v2", "command line"])
def scores(request, call, store, tmp_path, monkeypatch, capsys):
    """A function from rows and options to the answer as a frame, and its warnings as text."""

    def v1(name, rows, **options):
        accept = {"json": "application/json", "csv": "text/csv", "arrow": ARROW}[request.param]
        body = {"rows": rows} | options
        answer = call("POST", f"/v1/models/{name}/predict", json=body, headers={"accept": accept})
        assert answer.is_success, answer.text
        if request.param == "json":
            return from_json(answer.json()), str(answer.json()["warnings"])
        warnings = answer.headers.get("separatrix-warnings", "")
        if request.param == "csv":
            return pd.read_csv(io.StringIO(answer.text), skip_blank_lines=False), warnings
        return pa.ipc.open_stream(answer.content).read_pandas(), warnings

    def v2(name, rows, **options):
        x = {"name": "x", "shape": np.shape(rows), "datatype": "BYTES", "data": rows}
        body = {"inputs": [x], "parameters": options}
        answer = ok(call("POST", f"/v2/models/{name}/infer", json=body))
        columns = {}
        for output in answer["outputs"]:
            cells = np.reshape(np.array(output["data"], object), output["shape"])
            if output["name"] == "posterior":
                columns["posterior.versicolor"] = cells[:, 1].astype(float)
            elif cells.ndim == 1:
                columns[output["name"]] = [None if cell == "" else cell for cell in cells]
        return pd.DataFrame(columns), answer["parameters"].get("warnings", "")

    def command(name, rows, **options):
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        columns = [*IRIS.features, "site"][: len(rows[0])]
        pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "rows.csv", index=False)
        arguments = [name, tmp_path / "rows.csv", "--store", store, "-o", tmp_path / "out.parquet"]
        for option, value in options.items():
            arguments += ["--" + option.replace("_", "-"), *np.atleast_1d(value)]
        assert main(["predict", *map(str, arguments)]) == 0
        return pd.read_parquet(tmp_path / "out.parquet"), capsys.readouterr().err

    return {"v2": v2, "command line": command}.get(request.param, v1)


def test_a_row_out_of_range_has_scores_but_no_class(scores):
    answer, warnings = scores("iris", [GOOD, FAR])
    assert answer["out_of_range"].tolist() == answer["class"].isna().tolist() == [False, True]
    assert answer["posterior.versicolor"].notna().all()
    assert "petal width" in warnings
    answer, _ = scores("iris", [GOOD, FAR], out_of_range="score")
    assert answer["class"].tolist() == ["versicolor", "setosa"]


def test_confidence_is_the_posterior_of_the_decided_class(scores):
    answer, _ = scores("iris", [GOOD, FAR], outputs=["class", "confidence", "posterior"])
    assert answer["confidence"][0] == answer["posterior.versicolor"][0] > 0.5
    assert pd.isna(answer["confidence"][1])


@pytest.mark.parametrize(
    ("name", "good", "bad", "named"),
    [
        ("iris", GOOD, [5.1, "tall", 1.4, 0.2], "tall"),
        ("iris", GOOD, [5.1, 1e308, 1.4, 0.2], "too large"),
        ("logs", GOOD, [5.1, -1, 1.4, 0.2], "sepal width"),
        ("sites", [*GOOD, "north"], [*GOOD, "east"], "east"),
    ],
)
def test_bad_rows_get_an_error_and_spare_the_rest(call, scores, name, good, bad, named):
    refused(call("POST", f"/v1/models/{name}/predict", json={"rows": [good, bad]}), 422)
    alone, _ = scores(name, [good])
    answer, warnings = scores(name, [bad, good, bad], bad_rows="abstain")
    assert [named in str(error) for error in answer["error"]] == [True, False, True]
    assert answer.filter(regex="class|posterior|canonical").iloc[[0, 2]].isna().all(axis=None)
    assert answer["posterior.versicolor"][1] == pytest.approx(alone["posterior.versicolor"][0])
    assert "2 rows could not be scored" in warnings
    assert "lacks" not in warnings
    assert scores(name, [bad], bad_rows="abstain")[0]["error"].notna().all()
    assert scores(name, [good], bad_rows="abstain")[0]["error"].isna().all()


def test_a_gap_is_no_bad_row_and_priors_by_row_keep_their_rows(call):
    rows, priors = [["?!", 1, 1, 1], [None, *GOOD[1:]], GOOD], {"virginica": [0.1, 0.2, 0.99]}
    body = {"rows": rows, "priors": priors, "bad_rows": "abstain"}
    answer = ok(call("POST", "/v1/models/iris/predict", json=body))
    assert answer["incomplete"] == [False, True, False]
    assert answer["class"] == [None, "versicolor", "virginica"]
    assert [warning["code"] for warning in answer["warnings"]] == ["missing_values", "bad_rows"]


def test_a_cluster_gives_the_same_columns_for_every_piece(call, store, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Cluster, "split_bytes", 2_000)
    rows = [GOOD] * 500 + [FAR, [5.1, "tall", 1.4, 0.2]]
    pd.DataFrame(rows, columns=IRIS.features).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["iris", tmp_path / "rows.csv", "--store", store, "-o", tmp_path / "out.parquet"]
    assert main(["predict", *map(str, arguments), "--bad-rows=abstain", "--cluster=local"]) == 0
    answer = pd.read_parquet(tmp_path / "out.parquet")
    assert answer.index[answer["out_of_range"]].tolist() == [500]
    assert answer["error"].dropna().str.contains("row 503").to_dict() == {501: True}


def test_a_shifted_feature_is_left_out_of_an_estimate_and_named(call):
    batch = patients(3_000, 0.01, 1)
    batch.x[:, 3] += 2
    batch.x[0, 0] = 1e6
    found = ok(call("POST", "/v1/models/clinic/prevalence", **as_csv(batch.csv())))
    assert found["shifted"] == ["f3"]
    assert found["prevalence"]["sick"] < 0.03

    body = {"rows": batch.x.tolist(), "priors": "estimate"}
    answer = ok(call("POST", "/v1/models/clinic/predict", json=body))
    assert answer["shifted"] == ["f3"]
    assert_allclose(answer["priors"]["sick"], found["prevalence"]["sick"])
    assert sorted(warning["code"] for warning in answer["warnings"]) == ["out_of_range", "shifted"]

    x = {"name": "x", "shape": batch.x.shape, "datatype": "FP64", "data": batch.x.tolist()}
    body = {"inputs": [x], "parameters": {"priors": "estimate"}}
    answer = ok(call("POST", "/v2/models/clinic/infer", json=body))
    assert answer["parameters"]["shifted"] == '["f3"]'


def test_a_batch_that_fits_no_mixture_is_refused(call):
    rows = {"rows": (patients(500, 0.1, 2).x + 3 * (-1) ** np.arange(10)).tolist()}
    for route in "prevalence", "predict?priors=estimate":
        assert (
            refused(call("POST", f"/v1/models/clinic/{route}", json=rows), 422)["code"] == "drift"
        )


def test_openapi_describes_them(call):
    schemas = ok(call("GET", "/openapi.json"))["components"]["schemas"]
    assert {"out_of_range", "confidence", "error", "shifted"} <= {*schemas["Answer"]["properties"]}
    assert "shifted" in schemas["Prevalence"]["required"]
    operation = ok(call("GET", "/openapi.json"))["paths"]["/v1/models/{ref}/predict"]["post"]
    assert {"bad_rows", "out_of_range"} <= {one["name"] for one in operation["parameters"]}
