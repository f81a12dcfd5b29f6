"""A reader can check each sentence against a table of the same page."""

import io
import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

import separatrix
from separatrix.analysis import analyse
from separatrix_service.report import render_report
from separatrix_service.report.formats import stand_ins
from separatrix_service.report.outcomes import expected_counts
from tests.service.report.pages import CANCER, IRIS, Page, blobs, bundled, card_of, report_of


@pytest.fixture(scope="module")
def cancer():
    return bundled(CANCER, method="lda")


def counts_of(page):
    rows = page.tables["Confusion matrix"][1:]
    return np.array([[int(cell) for cell in row[1:]] for row in rows])


@pytest.mark.parametrize(
    "options",
    [
        {"priors": {"malignant": 0.01}},
        {"threshold": {"malignant": 0.05}},
        {"priors": {"malignant": 0.02}, "threshold": {"malignant": 0.001}},
        {"priors": {"malignant": 0.02}, "costs": {"malignant": {"benign": 500}}},
    ],
)
def test_every_figure_follows_from_the_confusion_matrix_at_one_prevalence(cancer, options):
    page = Page(report_of(cancer, **options))
    counts = counts_of(page)
    share = options.get("priors", {}).get("malignant", counts[1].sum() / counts.sum())
    joint = counts / counts.sum(axis=1, keepdims=True) * [[1 - share], [share]]
    accuracy, ppv = f"{joint.trace():.1%}", f"{joint[1, 1] / joint[:, 1].sum():.1%}"

    assert page.text.count("Figures are at") == 1
    assert re.findall(r"classif(?:ied|y) (\S+) of", page.text) == [accuracy]
    assert re.findall(r"(\S+) of cases", page.text) == [accuracy]
    assert page.tables["Performance"][1][1].startswith(accuracy)
    assert [row[1] for row in page.tables["Baselines"][1:]] == [accuracy, f"{1 - share:.1%}"]
    assert f"it is right {ppv} of the time" in page.text
    assert page.tables["Rates by class"][2][4].startswith(ppv)
    if "priors" in options:
        table = page.tables["Of 1,000 rows at this prevalence"]
        shown = [[int(cell) for cell in row[1:]] for row in table[1:]]
        assert np.abs(shown - 1000 * joint).max() <= 0.5


def test_a_baseline_from_another_prevalence_is_left_out():
    model = separatrix.fit(*blobs(2, 2, 40, 0.5))
    assert "Logistic regression" in [row[0] for row in Page(report_of(model)).tables["Baselines"]]
    assert len(Page(report_of(model, priors={"1": 0.01})).tables["Baselines"]) == 3


def test_a_ppv_without_false_positives_comes_with_its_wide_interval():
    model = separatrix.fit(*blobs(2, 2, 50, 9), method="lda")
    page = Page(report_of(model, priors={"1": 0.01}))
    assert counts_of(page)[0, 1] == 0
    lowest = re.search(r"right 100.0% of the time \((\S+)% to 100.0%\)", page.text)[1]
    alarms = binomtest(0, 50).proportion_ci(method="wilson").high
    assert float(lowest) / 100 == pytest.approx(0.01 / (0.01 + 0.99 * alarms), abs=0.01)
    assert f"0 false alarms (possibly {990 * alarms:.0f})" in page.text
    assert "Newcombe's variant" in page.text


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(1e-5, 0.999), st.sampled_from([None, 0.7, 0.99]))
def test_counts_of_people_add_up(cancer, share, least):
    held = analyse(cancer, priors={"malignant": share}, min_posterior=least)["validation"]
    counts = expected_counts(held)["malignant"]
    parts = [counts[key] for key in ("found", "missed", "false_alarms", "cleared", "undecided")]
    assert min(parts) >= 0
    assert sum(parts) == counts["people"]
    assert counts["members"] == pytest.approx(share * counts["people"], abs=0.51)
    assert counts["undecided"] == pytest.approx((1 - held["coverage"]) * counts["people"], abs=1.1)


def test_the_features_that_the_findings_name_are_in_the_tables_and_all_are_in_the_csv():
    x, codes = blobs(4, 600, 10, 0.6)
    names = ["=1+1", *(f"gene{j}" for j in range(1, 600))]
    model = separatrix.fit(x, codes, features=names, method="lda")
    page = Page(report_of(model))
    named = set(re.findall(r"gene\d+", re.search("It follows (.*?) most", page.text)[1]))
    for title in ("Structure matrix", "Classification functions", "Means", "Univariate tests"):
        assert named <= {row[0] for row in page.tables[title]}

    [address] = [link for link in page.links if link.startswith("data:")]
    table = pd.read_csv(io.StringIO(unquote(address.partition(",")[2])), index_col="feature")
    assert list(table.index) == ["'=1+1", *names[1:], "(constant)"]
    rows = np.column_stack([x, np.ones(len(x))])
    answer = model.predict(x)
    assert rows @ table["raw.LD1"] == pytest.approx(answer.canonical[:, 0])
    gaps = rows @ (table["function.1"] - table["function.0"])
    assert gaps == pytest.approx(answer.discriminant[:, 1] - answer.discriminant[:, 0])


@pytest.mark.parametrize(
    "classes",
    [
        [str(k) for k in range(1, 12)],
        [*map(str, range(10)), "unknown"],
        [*"BCDEFGHIJK", "not known"],
    ],
)
def test_a_tag_is_never_the_name_of_another_class(classes):
    for tag, name in zip(stand_ins(classes), classes, strict=True):
        assert tag == name or tag not in classes
    x, codes = blobs(len(classes), 3)
    model = separatrix.fit(x, [classes[k] for k in codes], method="lda")
    headings = Page(report_of(model)).tables["Confusion matrix"][0][1:]
    assert headings == stand_ins(model.classes)


def test_the_apa_paragraph_states_what_was_done():
    x = IRIS.data.copy()
    x[::9, 1] = np.nan
    model = separatrix.fit(
        x, IRIS.target, groups=np.arange(150) // 3, method="qda", calibration="on"
    )
    card = card_of(model)
    card["options"]["groups"] = "plant"
    text = Page(render_report(card, analyse(model))).text.rpartition("APA style")[2]
    assert "imputed by chained equations" in text
    assert "kept the cases of each plant together" in text
    assert f"temperature scaling (T = {card['temperature']:.2f})" in text
    plain = Page(report_of(bundled(IRIS, method="lda"))).text.rpartition("APA style")[2]
    assert not re.search("imputed|together|calibrated", plain)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "pls", "pls_components": 2}, "least squares discriminant analysis (2 comp"),
        ({"spectra": "derivative1", "spectra_window": 3}, "first Savitzky-Golay derivative"),
        ({"select": "sparse", "max_features": 1}, "The group lasso retained 1 predictor,"),
        ({"covariance": "robust"}, "minimum covariance determinant"),
        ({"weights": np.tile([0.5, 1.5], 75)}, "(effective N = 120)"),
    ],
)
def test_the_apa_paragraph_names_each_kind_of_fit(options, words):
    assert words in Page(report_of(bundled(IRIS, **{"method": "lda"} | options))).text


def test_a_pool_states_its_members_its_gain_and_that_it_holds_rows():
    x, _ = blobs(1, 2, 200, 0)
    model = separatrix.fit(x, np.hypot(*x.T) > 1.2)
    page = Page(report_of(model))
    weights = [row[1] for row in page.tables["Members of the pool"][1:]]
    assert weights == [f"{member['weight']:.1%}" for member in model.card()["members"]]
    assert f"evidence of {len(weights)} discriminants" in page.text
    assert "It holds training rows" in page.text
    losses = {row[0]: float(row[2]) for row in page.tables["Baselines"][1:]}
    gain = float(re.search(r"was (\d+)% lower than that of plain LDA", page.text)[1])
    assert gain == pytest.approx(100 - 100 * losses["This model"] / losses["LDA alone"], abs=1)
    assert "At the class shares of training" in Page(report_of(model, priors="uniform")).text


def test_a_method_without_wording_is_named():
    model = bundled(IRIS, method="lda")
    page = Page(render_report(card_of(model) | {"method": "toy"}, analyse(model)))
    assert "A discriminant analysis (toy) was conducted" in page.text
