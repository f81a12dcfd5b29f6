import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import confusion_matrix

from tests.api import as_csv, in_process, matrix, ok, refused
from tests.samples import R_SETS, B, bundled, gaussian, r_figures

ROW = {"rows": [[3, 2]]}
PREDICT = "/v1/models/b/predict"


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    call = in_process(tmp_path_factory.mktemp("models"), max_output_cells=5000)
    ok(call("POST", "/v1/models/b", json=B.json(method="lda")))
    return call


@pytest.mark.parametrize("name", R_SETS)
@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("variant", ["plain", "skewed", "mle"])
def test_answers_equal_r(live, name, method, variant):
    sample, r = bundled(name), r_figures(name)
    options = {
        "target": "label",
        "method": method,
        "divisor": "mle" if variant == "mle" else "unbiased",
    }
    card = ok(live.post("/v1/models/r", params=options, files={"data": ("a.csv", sample.csv())}))
    priors = (
        dict(zip(card["classes"], r["skewed_priors"], strict=True)) if variant == "skewed" else None
    )
    answer = ok(
        live.post("/v1/models/r/predict", json={"rows": sample.x.tolist(), "priors": priors})
    )
    assert_allclose(
        matrix(answer["posterior"])[r["rows"]], r[method][variant]["posterior"], atol=1e-9
    )
    assert (
        confusion_matrix(sample.labels, answer["class"]).tolist() == r[method][variant]["confusion"]
    )
    if variant != "mle":
        scores = matrix(answer["canonical"])[r["rows"]]
        assert_allclose(scores * np.sign(scores[0] * r["scores"][0]), r["scores"], atol=1e-9)


def test_the_answer_has_one_shape(call):
    answer = ok(call("POST", PREDICT, json=ROW))
    keys = [
        "model",
        "version",
        "priors",
        "class",
        "posterior",
        "discriminant",
        "canonical",
        "warnings",
    ]
    assert list(answer) == keys
    assert answer["posterior"]["a"] == pytest.approx([0.391289866488])
    assert ok(call("POST", PREDICT, json={"rows": [[3, 2]] * 20}))["class"] == ["b"] * 20


@pytest.mark.parametrize(
    "request_",
    [
        {"json": ROW | {"priors": {"a": 0.9, "b": 0.1}}},
        {"json": ROW | {"priors": {"b": [0.1]}}},
        {"json": ROW, "params": [("priors", "a:0.9"), ("priors", "b:0.1")]},
        {"json": {"rows": [{"X2": 2, " x1": 3, "note": "spare"}]}, "params": {"priors": "a:0.9"}},
        {"json": {"rows": [[2, 3]], "columns": ["x2", "x1"]}, "params": {"priors": '{"a": 0.9}'}},
        {
            "content": json.dumps(ROW | {"priors": {"a": 0.9}}),
            "headers": {"content-type": "application/x-www-form-urlencoded"},
        },
        as_csv("x1,x2\n3,2\n") | {"params": {"priors": "a:0.9"}},
        {"files": {"data": ("r.csv", "x1,x2\n3,2")}, "data": {"options": '{"priors": {"a": 0.9}}'}},
        {"files": {"data": ("r.tsv", "x1\tx2\n3\t2")}, "data": {"priors": "a:0.9"}},
    ],
)
def test_every_way_to_send_a_row_and_its_priors(call, request_):
    assert ok(call("POST", PREDICT, **request_))["posterior"]["a"] == pytest.approx(
        [0.878518457217]
    )


def test_stored_priors_are_the_default_until_cleared(call):
    card = ok(call("POST", "/v1/models/rare?priors=a:0.9", json=B.json(method="lda")))
    assert card["priors"] == pytest.approx({"a": 0.9, "b": 0.1})
    requests = (
        {"json": ROW},
        {"json": ROW | {"priors": None}},
        {"json": ROW, "params": "priors=null"},
    )
    found = [ok(call("POST", "/v1/models/rare/predict", **r))["class"][0] for r in requests]
    assert found == ["a", "b", "b"]


def test_a_zero_prior_gives_null_and_gaps_are_marked(call):
    rows = [[3, 2], [None, 4], [None, None]]
    answer = ok(call("POST", PREDICT, json={"rows": rows, "priors": {"a": 0}}))
    assert answer["discriminant"]["a"] == [None] * 3
    assert (answer["class"], answer["incomplete"]) == (["b", "b", None], [False, True, True])
    assert "Row 2, 3" in answer["warnings"][0]["message"]


def test_tables_hold_the_same_as_json(call):
    body = {
        "rows": [{"x1": 3, "x2": 2, "key": "=1+1"}, {"x1": 0, "x2": 2, "key": "007"}],
        "id": "key",
    }
    expected = ok(call("POST", PREDICT, json=body))
    text = call("POST", PREDICT, json=body, headers={"accept": "application/json;q=0.5, text/csv"})
    rows = list(csv.DictReader(io.StringIO(text.text)))
    assert [row["id"] for row in rows] == ["'=1+1", "007"]
    assert [float(row["posterior.a"]) for row in rows] == expected["posterior"]["a"]
    assert text.headers["separatrix-version"] == "1"
    binary = call(
        "POST", PREDICT, json=body, headers={"accept": "application/vnd.apache.arrow.stream"}
    )
    table = pa.ipc.open_stream(binary.content).read_all().to_pydict()
    assert (table["id"], table["class"]) == (expected["id"], expected["class"])
    assert table["canonical.LD1"] == expected["canonical"]["LD1"]


def test_a_category_contributes_as_one_feature(call):
    x, labels, _ = gaussian(60, 1)
    colours = np.random.default_rng(0).choice(["red", "green", "blue"], 60).tolist()
    rows = [{"colour": c, "size": s} for c, s in zip(colours, x[:, 0].tolist(), strict=True)]
    card = ok(call("POST", "/v1/models/mixed", json={"rows": rows, "labels": labels.tolist()}))
    assert (card["features"], card["levels"]) == (
        ["colour", "size"],
        {"colour": ["blue", "green", "red"]},
    )
    body = {"rows": rows[:9], "outputs": ["discriminant", "contributions"]}
    answer = ok(call("POST", "/v1/models/mixed/predict", json=body))
    assert list(answer["contributions"]["c1"]) == ["colour", "size", "(intercept)"]
    assert_allclose(matrix(answer["contributions"]["c1"]).sum(axis=1), answer["discriminant"]["c1"])


def test_features_that_selection_left_out_need_not_be_sent(call):
    x, labels, _ = gaussian(90, 1, apart=3)
    sample = gaussian(90, 3, apart=0)._replace(labels=labels)
    sample.x[:, 1] = x[:, 0]
    card = ok(call("POST", "/v1/models/few", json=sample.json(select="stepwise", p_to_enter=0.001)))
    assert card["selected"] == ["f1"]
    assert ok(call("POST", "/v1/models/few/predict", json={"rows": [{"f1": 1}]}))["warnings"] == []


@pytest.mark.parametrize(
    ("request_", "status", "named"),
    [
        ({"json": {"rows": [[3]]}}, 422, "2 features"),
        ({"json": {"rows": [{"x1": 3}]}}, 422, "x2"),
        ({"json": {"rows": [[3, 2], [3, "two"]]}}, 422, "row 2"),
        ({"json": ROW | {"priors": {"z": 0.1}}}, 422, "'z'"),
        ({"json": ROW | {"prior": {"a": 0.1}}}, 422, "priors"),
        ({"json": ROW | {"row_numbers": [1]}}, 422, "row_numbers"),
        ({"json": ROW | {"id": 3}}, 422, "id"),
        ({"json": ROW | {"priors": "uniform"}, "params": "priors=uniform"}, 422, "twice"),
        ({"json": ROW, "params": "priors=a:0.1&priors=a:0.2"}, 422, "once"),
        ({"json": ROW, "params": "priors=a:nan"}, 422, "0 to 1"),
        ({"json": ROW, "params": "costs=a:3"}, 422, "JSON"),
        ({"json": {"rows": [[3, 2]] * 1000}}, 413, "MAX_OUTPUT_CELLS"),
        ({"json": {"rows": [[3, 2]] * 600, "outputs": ["distance", "typicality"]}}, 413, "OUTPUT"),
        ({"content": "x1,x2\n3,2"}, 400, "text/csv"),
        ({"content": '{"rows": [[NaN, 1]]}'}, 400, "null"),
        ({"content": "<a/>", "headers": {"content-type": "text/xml"}}, 415, "text/csv"),
        ({"files": {"file": ("r.csv", "x1,x2\n3,2")}}, 422, "'data'"),
        (
            {"content": "--a\r\n", "headers": {"content-type": "multipart/form-data; boundary=a"}},
            400,
            "multipart",
        ),
    ],
)
def test_a_refusal_names_its_cause(call, request_, status, named):
    assert named in refused(call("POST", PREDICT, **request_), status)["detail"]


def test_evaluate_prevalence_and_analysis(call):
    sample = gaussian(200, 2, classes=2, apart=2)
    ok(call("POST", "/v1/models/g?target=label&method=lda", **as_csv(sample.csv())))
    plain, rare = (
        ok(call("POST", f"/v1/models/g/evaluate{query}", **as_csv(sample.csv())))
        for query in ("?threshold=c1:0.5", "?priors=c1:0.01&threshold=c1:0.01")
    )
    assert plain["confusion"] == rare["confusion"]
    assert rare["per_class"]["c1"]["ppv"] < 0.7 < plain["per_class"]["c1"]["ppv"]
    estimate = ok(call("POST", "/v1/models/g/prevalence", **as_csv(sample.csv())))
    assert estimate["interval"]["c1"][0] < 0.5 < estimate["interval"]["c1"][1]
    study = ok(call("GET", "/v1/models/g/analysis?priors=c1:0.01"))["validation"]
    assert (study["prevalence"]["c1"], study["at_sample_shares"]["prevalence"]["c1"]) == (0.01, 0.5)


def test_the_report_is_served(live):
    ok(live.post("/v1/models/shown", json=B.json()))
    page = live.get("/v1/models/shown/report?priors=a:0.1")
    assert (page.status_code, "<svg" in page.text) == (200, True)
    assert refused(live.get("/v1/models/shown/report?priors=z:0.1"), 422)["code"] == "unknown_class"


def test_an_id_given_in_training_is_no_feature_and_is_copied_by_default(call):
    rows = [{"x1": a, "x2": b, "ticket": i} for i, (a, b) in enumerate(B.x.tolist())]
    card = ok(
        call("POST", "/v1/models/keyed", json={"rows": rows, "labels": [*B.labels], "id": "ticket"})
    )
    assert card["features"] == ["x1", "x2"]
    requests = as_csv("ticket,x1,x2\n007,3,2"), {"json": ROW}, {"json": {"rows": rows, "id": None}}
    found = [ok(call("POST", "/v1/models/keyed/predict", **r)).get("id") for r in requests]
    assert found == [["007"], None, None]
