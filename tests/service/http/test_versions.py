import gzip
import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests import oracles
from tests.api import as_csv, in_process, matrix, ok, refused
from tests.kinds import KINDS, sample_for
from tests.samples import A, B, bundled, gaussian
from tests.server import running_server

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def call(tmp_path):
    return in_process(tmp_path)


def test_the_life_of_a_model(call):
    def served(ref):
        return ok(call("POST", f"/v1/models/{ref}/predict", json={"rows": [[3, 2]]}))["version"]

    created = call("POST", "/v1/models/m", json=B.json(method="lda"))
    assert (created.status_code, created.headers["location"]) == (201, "/v1/models/m@1")
    assert ok(call("GET", "/v1/models/m@1")) == created.json()
    ok(call("POST", "/v1/models/m", json=B.json(method="qda")))
    ok(call("POST", "/v1/models/m?activate=false", json=B.json()))
    refused(call("POST", "/v1/models/m", json=B.json(labels=["a"] * 9)), 422)
    assert (served("m"), served("m@1"), served("m@3")) == (2, 1, 3)

    assert ok(call("PUT", "/v1/models/m/active", json={"version": 1}))["method"] == "lda"
    assert served("m") == 1
    refused(call("PUT", "/v1/models/m/active", json={"version": 9}), 404)
    refused(call("PUT", "/v1/models/m/active", json={"version": True}), 422)
    refused(call("DELETE", "/v1/models/m@1"), 409)
    assert call("DELETE", "/v1/models/m@3").status_code == 204
    history = ok(call("GET", "/v1/models/m/versions"))["versions"]
    assert [(entry["version"], entry["active"]) for entry in history] == [(1, True), (2, False)]

    assert call("DELETE", "/v1/models/m").status_code == 204
    refused(call("POST", "/v1/models/m/predict", json={"rows": [[3, 2]]}), 404)
    assert ok(call("POST", "/v1/models/m", json=A.json()))["version"] == 4


def test_events_and_the_card_say_who_stored_what(tmp_path):
    (keys := tmp_path / "keys").write_text("nightly first-secret\nana second-secret\n")
    send, table = in_process(tmp_path / "models", api_key_file=keys), bundled("iris").csv()

    def call(method, path, key="first-secret", **request):
        return send(
            method, f"/v1/models/m{path}", headers={"authorization": f"Bearer {key}"}, **request
        )

    files = {"data": ("Iris 2.csv", table)}
    data = {"sha256": hashlib.sha256(table).hexdigest(), "rows": 150, "name": "Iris 2.csv"}
    assert ok(call("POST", "?target=label&method=lda", files=files))["data"] == data
    updated = ok(call("POST", "/update", files=files))
    assert (updated["data"], updated["warnings"][0]["code"]) == (data, "repeated_table")
    assert ok(call("POST", "/import", json=ok(call("GET", "/export"))))["data"] is None
    for _ in range(2):
        ok(call("PUT", "/active", "second-secret", json={"version": 1}))
    refused(call("DELETE", "@1"), 409)
    for ref in ("@2", ""):
        call("DELETE", ref, "second-secret")
    events = ok(call("GET", "/events"))["events"]
    assert [(event["action"], event["version"], event["by"]) for event in events] == [
        ("train", 1, "nightly"),
        ("update", 2, "nightly"),
        ("import", 3, "nightly"),
        ("activate", 1, "ana"),
        ("delete", 2, "ana"),
        ("delete", None, "ana"),
    ]
    assert events[1]["time"] == updated["created"]
    refused(call("GET", "istyped/events"), 404)


def test_the_card_opens_with_what_matters(call):
    card = ok(call("POST", "/v1/models/m?na_values=-999", json=B.json()))
    keys = list(card)
    assert keys.index("warnings") < keys.index("headline") < keys.index("options")
    assert keys[-1] in ("candidates", "validation")
    assert card["na_values"] == card["options"]["na_values"] == ["-999"]


def test_the_list_is_paged(call):
    for name in "cab":
        ok(call("POST", f"/v1/models/{name}", json=A.json(method="lda")))
    first = ok(call("GET", "/v1/models?limit=2"))
    second = ok(call("GET", f"/v1/models?limit=2&offset={first['next_offset']}"))
    assert [entry["name"] for entry in first["models"] + second["models"]] == ["a", "b", "c"]
    assert (second["total"], second["next_offset"]) == (3, None)


def test_a_model_survives_a_restart(tmp_path):
    answers = []
    for first in True, False:
        with running_server(tmp_path) as server:
            if first:
                ok(server.client.post("/v1/models/m", json=B.json()))
            answers.append(ok(server.client.post("/v1/models/m/predict", json={"rows": [[3, 2]]})))
    assert answers[0] == answers[1]


def written(frame, how):
    getattr(frame, how)(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("filename", "write"),
    [
        ("a.csv", lambda frame: frame.to_csv()),
        (
            "a.csv",
            lambda frame: frame.to_csv(sep=";", decimal=",", index=False).encode("utf-8-sig"),
        ),
        (
            "a.csv",
            lambda frame: "Iris survey\r\n\r\n" + frame.to_csv(index=False, lineterminator="\r\n"),
        ),
        ("a.tsv", lambda frame: frame.to_csv(sep="\t", index_label=False)),
        ("a.csv.gz", lambda frame: gzip.compress(frame.to_csv(index=False).encode())),
        ("a.xlsx", lambda frame: written(frame, "to_excel")),
        ("a.parquet", lambda frame: written(frame, "to_parquet")),
        ("a.arrow", lambda frame: written(frame, "to_feather")),
    ],
)
def test_every_form_of_a_file_gives_the_same_model(call, filename, write):
    x, labels, features = bundled("iris")
    files = {"data": (filename, write(pd.DataFrame(x, columns=features).assign(Species=labels)))}
    ok(call("POST", "/v1/models/m?target=species&method=lda", files=files))
    found = matrix(ok(call("POST", "/v1/models/m/predict", files=files))["posterior"])
    assert_allclose(found, oracles.posterior(x, labels, x), atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_imports_exactly(live, kind):
    sample = sample_for(kind)
    ok(live.post("/v1/models/source", json=sample.json(**KINDS[kind], priors={"c0": 0.1})))
    export = live.get("/v1/models/source/export?include_rows=true")
    ok(live.post("/v1/models/copy/import", content=export.content))
    assert live.get("/v1/models/copy/export?include_rows=true").content == export.content
    body = {"rows": sample.x[:9].tolist(), "outputs": ["discriminant", "canonical", "typicality"]}
    source, copy = (ok(live.post(f"/v1/models/{n}/predict", json=body)) for n in ("source", "copy"))
    assert copy | {"model": "source", "version": source["version"]} == source


@pytest.mark.parametrize("kind", ["lda", "qda", "rbf", "wide_rda", "wide_pca"])
def test_an_export_gives_training_rows_only_to_those_who_ask(live, kind):
    card = ok(live.post("/v1/models/private", json=sample_for(kind).json(**KINDS[kind])))
    assert card["holds_rows"] == (kind in ("rbf", "wide_rda"))
    plain, whole = (live.get(f"/v1/models/private/export{q}") for q in ("", "?include_rows=true"))
    if card["holds_rows"]:
        assert "include_rows=true" in refused(plain, 422)["detail"]
    else:
        assert ok(plain) == ok(whole)


def test_the_senility_study(call):
    ok(call("POST", "/v1/models/m/import", content=(EXAMPLES / "senility.json").read_bytes()))
    found = ok(call("GET", "/v1/models/m/analysis"))["two_class"]
    assert found["mean_scores"] == pytest.approx({"healthy": 5.968, "senile": 3.534}, abs=5e-4)
    assert found["cutoff"] == pytest.approx(4.751, abs=5e-4)
    rows = [[0, 0, 0, score / found["weights"][3]] for score in (4.75, 4.76)]
    assert ok(call("POST", "/v1/models/m/predict", json={"rows": rows}))["class"] == [
        "senile",
        "healthy",
    ]


def test_altmans_score(call):
    ok(call("POST", "/v1/models/z/import", content=(EXAMPLES / "altman.json").read_bytes()))
    body = {"rows": [[0, 0, 0, 0, 1.8], [0.1, 0.2, 0.1, 1, 1], [0, 0, 0, 0, 3]]}
    answer = ok(call("POST", "/v1/models/z/predict", json=body))
    assert answer["class"] == ["distress", "grey", "safe"]
    assert answer["canonical"]["LD1"] == pytest.approx([1.8, 2.33, 3])
    assert "posterior" not in answer
    refused(call("POST", "/v1/models/z/predict?priors=uniform", json=body), 422)
    for route in "update", "evaluate", "prevalence":
        assert (
            refused(call("POST", f"/v1/models/z/{route}", json=body), 422)["code"]
            == "published_score"
        )
    ok(call("POST", "/v1/models/again/import", json=ok(call("GET", "/v1/models/z/export"))))


def test_concurrent_updates_lose_no_rows(tmp_path):
    sample = gaussian(360, 3)
    header, *lines = sample.csv().splitlines(keepends=True)
    first, *later = (b"".join([header, *lines[at : at + 30]]) for at in range(0, 360, 30))
    with running_server(tmp_path, workers=2) as server, ThreadPoolExecutor(6) as threads:
        post = server.client.post
        ok(post("/v1/models/m?target=label&method=qda", **as_csv(first)))
        cards = list(
            threads.map(lambda rows: ok(post("/v1/models/m/update", **as_csv(rows))), later)
        )
        found = matrix(ok(post("/v1/models/m/predict", **as_csv(sample.csv())))["posterior"])
    assert sorted(card["version"] for card in cards) == list(range(2, 13))
    assert_allclose(found, oracles.posterior(*sample[:2], sample.x, pooling=0), atol=1e-9)


def test_a_repeated_key_returns_the_first_version(call):
    def post(route, key, body):
        return call("POST", f"/v1/models/m{route}", json=body, headers={"idempotency-key": key})

    assert [ok(post("", "one", B.json()))["version"] for _ in range(2)] == [1, 1]
    updates = [ok(post("/update", "two", B.json())) for _ in range(2)]
    assert [(card["version"], card["class_counts"]["a"]) for card in updates] == [(2, 8)] * 2
    assert post("", "one", A.json()).is_client_error


@pytest.mark.parametrize(
    ("setting", "options"),
    [
        ({"max_folds": 3}, {"folds": 4}),
        ({"max_replicates": 50}, {"bootstrap": 51}),
        ({"max_landmarks": 5}, {"landmarks": 6}),
        ({"max_dense_side": 1}, {}),
        ({"max_classes": 1}, {}),
        ({"max_cells": 17}, {}),
    ],
)
def test_limits_on_training(tmp_path, setting, options):
    problem = refused(
        in_process(tmp_path, **setting)("POST", "/v1/models/m", json=B.json(**options)), 413
    )
    assert next(iter(setting)).upper() in problem["detail"]


def test_a_large_upload_is_streamed_to_the_same_model(live):
    x, labels, features = gaussian(250_000, 20)
    table = written(pd.DataFrame(x, columns=features).assign(y=labels), "to_parquet")
    card = ok(
        live.post("/v1/models/large?target=y&method=qda", files={"data": ("a.parquet", table)})
    )
    assert card["validation"]["sampled_rows"] < card["validation"]["rows"] == 250_000
    found = ok(live.post("/v1/models/large/predict", json={"rows": (x[:9] / 9).tolist()}))
    assert_allclose(
        matrix(found["posterior"]), oracles.posterior(x, labels, x[:9] / 9, pooling=0), atol=1e-9
    )


def test_the_examples_in_the_api_docs_work(live):
    tried = 0
    paths = ok(live.get("/openapi.json"))["paths"]
    for path in sorted(
        filter(lambda path: path.startswith("/v1/models/"), paths),
        key=lambda p: ("import" in p, len(p)),
    ):
        for method, operation in paths[path].items():
            media = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            named = [example["value"] for example in media.get("examples", {}).values()]
            for body in named or ([media["example"]] if media else []):
                ok(live.request(method, path.format(name="demo", ref="demo"), json=body))
                tried += 1
    assert tried >= 8
    assert "//" not in live.get("/docs").text.replace("://", "//").split("<script>")[0]


def test_later_tables_are_read_with_the_weights_and_missing_marks_of_training(call):
    table = as_csv(
        "a,b,n,y\n" + "".join(f"{a},{b},3,{y}\n" for (a, b), y in zip(B.x, B.labels, strict=True))
    )
    ok(call("POST", "/v1/models/m?target=y&weights=n&na_values=-999&method=lda", **table))
    assert ok(call("POST", "/v1/models/m/evaluate", **table))["rows"] == 27
    assert ok(call("POST", "/v1/models/m/update", **table))["class_counts"] == {"a": 24, "b": 30}
    answer = ok(call("POST", "/v1/models/m/predict", json={"rows": [[-999, 4], [None, 4]]}))
    assert answer["incomplete"] == [True, True]
