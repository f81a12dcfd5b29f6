"""The report of external validation, on rows whose miscalibration is known by construction."""

import re

import numpy as np
import pytest

from tests.api import in_process, ok
from tests.service.report.pages import Page


def rows(healthy, sick, spread=1.0, seed=1, others=0):
    rng = np.random.default_rng(seed)
    codes = np.repeat([0, 1, 2], [healthy, sick, others])
    x = spread * rng.normal(size=(len(codes), 2)) + codes[:, None]
    return {"rows": x.tolist(), "labels": np.array(["healthy", "sick", "x"])[codes].tolist()}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    send = in_process(tmp_path_factory.mktemp("models"))
    ok(send("POST", "/v1/models/two?method=lda", json=rows(3000, 3000, seed=0)))
    ok(send("POST", "/v1/models/blunt?method=lda", json=rows(300, 300, spread=4)))
    ok(send("POST", "/v1/models/three?method=lda", json=rows(50, 50, seed=0, others=50)))

    def page(body, name="two"):
        headers = {"accept": "text/html"}
        answer = send("POST", f"/v1/models/{name}/evaluate", json=body, headers=headers)
        assert answer.is_success, answer.text
        assert "<script" not in answer.text
        found = Page(answer.text)
        assert not re.search(r"\b(None|nan|inf)\b", found.text)
        return found

    return page


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (rows(400, 400), "show no detectable miscalibration."),
        (rows(400, 400, spread=1.6), "are too extreme"),
        (rows(400, 400, spread=0.6), "are too cautious"),
        (rows(720, 80), "are too high for sick."),
        (rows(720, 80) | {"priors": {"sick": 0.1}}, "show no detectable miscalibration."),
    ],
)
def test_the_verdict_on_calibration(report, body, verdict):
    page = report(body)
    assert f"Its posteriors {verdict}" in page.text
    assert "Acting on it does more good" in page.text
    assert "Decision curve" in page.text
    assert len(page.tables["Calibration slope and intercept"]) == 3


def test_rows_that_allow_only_some_figures(report):
    assert "Not shown: Decision curve" in report(rows(20, 20, others=20), "three").text
    assert report(rows(0, 30)).tables["Confusion matrix"][1] == ["healthy", "0", "0"]
    assert "abstained on all" in report(rows(5, 5) | {"min_posterior": 1}).text
    assert "Figures are at" in report(rows(2, 2) | {"priors": {"sick": [0.1] * 4}}).text


def test_a_comparison_names_the_better_version(report):
    assert "It is better than blunt@1" in report(rows(400, 400) | {"against": "blunt"}).text
    assert "It is worse than two@1" in report(rows(400, 400) | {"against": "two"}, "blunt").text
