"""`evaluate`, on a real server."""

import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from tests.api import as_csv, ok, refused
from tests.samples import Sample, gaussian

X, LABELS, NAMES = gaussian(400, 4, classes=2, apart=0.6)
OLD, NEW = Sample(X[:100], LABELS[:100], NAMES), Sample(X[100:], LABELS[100:], NAMES)
LDA = "target=label&method=lda&divisor=mle"


@pytest.fixture(scope="module")
def client(live):
    """`judged@1` has two features in another order, and `judged@2` has all."""
    fewer = Sample(OLD.x[:, [3, 1]], OLD.labels, ["f3", "f1"])
    for sample in fewer, OLD:
        ok(live.post(f"/v1/models/judged?{LDA}&activate=true", **as_csv(sample.csv())))
    return live


def oracle_loss(columns):
    model = LinearDiscriminantAnalysis().fit(OLD.x[:, columns], OLD.labels)
    return log_loss(NEW.labels, model.predict_proba(NEW.x[:, columns]))


def test_against_reads_the_same_rows_for_both_versions(client):
    url, expected = "/v1/models/judged/evaluate", oracle_loss([0, 1, 2, 3]) - oracle_loss([3, 1])
    unnamed = Sample(NEW.x, NEW.labels).json(against="judged@1")
    unlabelled = NEW.csv() + b"1,2,3,4,\n"
    for answer in (
        client.post(url, json=unnamed),
        client.post(f"{url}?against=judged@1", **as_csv(unlabelled)),
    ):
        found = ok(answer)["comparison"]
        assert found["against"] == "judged@1"
        assert found["log_loss"]["difference"] == pytest.approx(expected)
    itself = ok(client.post(url, json=NEW.json(against="judged")))["comparison"]
    assert itself["accuracy"] == itself["log_loss"] == {"difference": 0, "interval": [0, 0]}
    assert itself["agreement"] == pytest.approx(1)


def test_the_training_table_is_no_external_validation(client):
    def warned(table, query=""):
        found = ok(client.post(f"/v1/models/judged/evaluate{query}", **as_csv(table)))
        return [one["message"][:8] for one in found["warnings"] if one["code"] == "training_rows"]

    assert warned(OLD.csv()) == warned(OLD.csv(), "?against=judged@1") == ["judged@2"]
    assert warned(OLD._replace(x=OLD.x + 0.1).csv()) == []


def test_against_names_the_version_at_fault(client):
    refused(client.post("/v1/models/judged/evaluate", json=NEW.json(against="judged@9")), 404)
    fewer = Sample(NEW.x[:, [3, 1]], NEW.labels, ["f3", "f1"]).json(against="judged@2")
    problem = refused(client.post("/v1/models/judged@1/evaluate", json=fewer), 422)
    assert "judged@2" in problem["detail"]
    assert "'f0'" in problem["detail"]


def test_evaluate_gives_a_report_to_those_who_accept_html(client):
    body = NEW.json(against="judged@1", priors={"c1": 0.1})
    found = ok(client.post("/v1/models/judged/evaluate", json=body))
    page = client.post("/v1/models/judged/evaluate", json=body, headers={"accept": "text/html"})
    assert "default-src 'none'" in page.headers["content-security-policy"]
    for shown in "Decision curve", "judged@1", f"{found['calibration_slope']:.2f}":
        assert shown in page.text
