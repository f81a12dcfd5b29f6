"""What a new version keeps of the active one, alike over HTTP and on the command line."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from separatrix_service.cli import main
from separatrix_service.versions import HEADLINES
from tests import oracles
from tests.api import as_csv, in_process, matrix, ok, refused
from tests.samples import B, C, Sample, bundled, gaussian

IRIS = bundled("iris")
REVERSED = Sample(IRIS.x[:, ::-1], IRIS.labels, IRIS.features[::-1])


@pytest.fixture
def call(tmp_path):
    return in_process(tmp_path / "models")


@pytest.fixture(params=["http", "command line"])
def train(request, call, tmp_path, capsys, monkeypatch):
    """Gives the new card, or the message of a refusal."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def over_http(sample, **options):
        query = {"target": "label", "method": "lda"} | options
        answer = call("POST", "/v1/models/m", params=query, **as_csv(sample.csv())).json()
        return answer.get("detail", answer)

    def by_command(sample, **options):
        (path := tmp_path / "table.csv").write_bytes(sample.csv())
        options = {"target": "label", "method": "lda", "store": tmp_path / "models"} | options
        if main(["train", "m", str(path), *(f"--{k}={v}" for k, v in options.items())]):
            return capsys.readouterr().err
        return ok(call("GET", f"/v1/models/m@{numbers(call)[-1]}"))

    return over_http if request.param == "http" else by_command


def numbers(call):
    return [entry["version"] for entry in ok(call("GET", "/v1/models/m/versions"))["versions"]]


def warned(card):
    return {warning["code"] for warning in card["warnings"]}


def assert_reads_rows_as_iris(call):
    answer = ok(call("POST", "/v1/models/m/predict", json={"rows": IRIS.x[::9].tolist()}))
    expected = oracles.posterior(IRIS.x, IRIS.labels, IRIS.x[::9])
    assert_allclose(matrix(answer["posterior"]), expected, atol=1e-9)
    assert ok(call("GET", "/v1/models/m"))["features"] == IRIS.features


def test_retraining_keeps_the_order_of_features(call, train):
    train(IRIS)
    for _ in range(2):
        assert "feature_order_kept" in warned(train(REVERSED))
        assert_reads_rows_as_iris(call)


def test_an_import_keeps_the_order_and_the_priors(call):
    ok(call("POST", "/v1/models/m", json=IRIS.json(method="lda", priors="uniform")))
    ok(call("POST", "/v1/models/other", json=REVERSED.json(method="lda")))
    export = ok(call("GET", "/v1/models/other/export"))
    assert ok(call("POST", "/v1/models/m/import", json=export))["options"]["priors"] == "uniform"
    assert_reads_rows_as_iris(call)


def test_decision_options_carry_over_until_they_are_cleared(call, train):
    train(IRIS, priors="virginica:0.01", min_posterior=0.6)
    card = train(IRIS, method="qda")
    assert "defaults_kept" in warned(card)
    answer = ok(call("POST", "/v1/models/m/predict", json={"rows": [[6, 2.9, 5, 1.7]]}))
    assert answer["priors"]["virginica"] == card["priors"]["virginica"] == pytest.approx(0.01)
    card = train(IRIS, priors="null")
    assert (card["priors"]["virginica"], card["options"]["min_posterior"]) == (1 / 3, 0.6)
    assert "priors" not in train(IRIS)["options"]


def test_options_that_carry_over_or_are_set_later_give_the_card_of_a_training_with_them(call):
    chosen = {"priors": {"virginica": 0.01}, "costs": {"virginica": {"versicolor": 9}}}
    plain = ok(call("POST", "/v1/models/m", json=IRIS.json(method="lda")))
    later = ok(call("POST", "/v1/models/m/defaults", json=chosen))
    carried = ok(call("POST", "/v1/models/m", json=IRIS.json(method="lda")))
    trained = ok(call("POST", "/v1/models/m", json=IRIS.json(method="lda", **chosen)))
    for card in (later, carried):
        assert card["priors"] == pytest.approx(trained["priors"])
        assert card["validation"]["confusion"] == trained["validation"]["confusion"]
        assert card["validation"]["log_loss"] == pytest.approx(trained["validation"]["log_loss"])
    assert (later["updated_from"], later["data"]) == (1, plain["data"])
    assert trained["validation"]["log_loss"] != pytest.approx(plain["validation"]["log_loss"])

    entries = ok(call("GET", "/v1/models/m/versions"))["versions"]
    assert [entry["decision"] for entry in entries] == [{}, chosen, chosen, chosen]
    for entry in entries:
        assert entry["validation"] == pytest.approx({k: plain["validation"][k] for k in HEADLINES})
    cleared = ok(call("POST", "/v1/models/m/defaults", json={"priors": None}))
    assert cleared["options"].keys() & chosen.keys() == {"costs"}


@pytest.mark.parametrize("body", [{}, [], {"method": "qda"}, {"priors": {"rose": 0.1}}])
def test_unusable_defaults_store_nothing(call, body):
    ok(call("POST", "/v1/models/m", json=B.json(method="lda")))
    refused(call("POST", "/v1/models/m/defaults", json=body), 422)
    assert numbers(call) == [1]


def test_a_threshold_replaces_stored_costs_and_new_classes_drop_both(call):
    def options_after(sample, **options):
        card = ok(call("POST", "/v1/models/m", json=sample.json(method="lda", **options)))
        return card["options"].keys() & {"costs", "threshold"}, "defaults_dropped" in warned(card)

    assert options_after(B, costs={"a": {"b": 9}}) == ({"costs"}, False)
    assert options_after(B, threshold={"a": 0.2}) == ({"threshold"}, False)
    assert options_after(C) == (set(), True)


def test_a_damaged_card_loses_no_options(call, train, tmp_path):
    train(IRIS, priors="virginica:0.01")
    (tmp_path / "models/m/v1.card.json").write_text("{")
    assert train(IRIS)["priors"]["virginica"] == pytest.approx(0.01)
    for file in tmp_path.glob("models/m/v2.*"):
        file.unlink()
    assert "defaults_dropped" in warned(train(IRIS))


def test_a_version_that_cannot_score_is_not_stored(call, train):
    train(IRIS)
    assert "contributions" in train(IRIS, method="kernel", outputs="contributions")
    train(IRIS, outputs="contributions")
    assert "outputs=null" in train(IRIS, method="kernel")
    assert numbers(call) == [1, 2]


def test_shuffled_labels_do_not_go_live(call, train):
    train(IRIS)
    rng = np.random.default_rng(0)
    for _ in range(5):
        shuffled = IRIS._replace(labels=rng.permutation(IRIS.labels))
        assert "no better than" in train(shuffled)
    assert refused(call("POST", "/v1/models/m", json=shuffled.json()), 409)["code"] == "not_better"
    assert numbers(call) == [1]
    assert train(shuffled, activate="false")["version"] == 2
    assert train(shuffled, activate="true")["version"] == 3
    assert train(shuffled)["version"] == 4  # The active version is no better.


def test_shuffled_labels_do_not_replace_an_update(call, train):
    train(IRIS)
    for _ in range(2):
        ok(call("POST", "/v1/models/m/update", json=IRIS.json()))
    shuffled = IRIS._replace(labels=np.random.default_rng(0).permutation(IRIS.labels))
    assert "no better than" in train(shuffled)


def test_a_weaker_smaller_or_overconfident_version_is_no_worthless_one(train):
    x, labels, features = gaussian(600, 12, classes=2, apart=0.6)
    noisier = x + np.random.default_rng(1).normal(size=x.shape) * 3
    for rows, options in [(noisier, {}), (x[:40], {"method": "qda"})]:
        train(Sample(x, labels, features))
        assert "version" in dict(train(Sample(rows, labels[: len(rows)], features), **options))
