import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import separatrix
from separatrix.analysis import analyse
from separatrix_service.report import render_report
from tests.service.report.pages import (
    AWKWARD,
    CANCER,
    IRIS,
    MODELS,
    Page,
    awkward,
    blobs,
    bundled,
    card_of,
    report_of,
)

ALTMAN = {
    "coefficients": {"<x1>": 1.2, "x2": 0.999},
    "cutoffs": [1.81, 2.99],
    "zones": ["distress", "grey", "safe"],
}


def value(cell):
    return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", ""))


@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model_has_a_small_self_contained_page(kind):
    model = MODELS[kind]()
    analysis = analyse(model)
    html = render_report(card_of(model), analysis)
    page = Page(html)

    assert len(html.encode()) < 1_500_000
    assert not re.search(r"<script|https?:|@import|\bsrc=", html)
    assert not re.search(r"\b(None|nan|inf)\b", page.text)
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = {link for link in page.links if not link.startswith("data:text/csv")}
    assert links <= {f"#{name}" for name in ids}
    assert all(len(rows) <= 42 for rows in page.tables.values())
    for text in [*analysis["caveats"], *(notice.message for notice in model.warnings)]:
        assert text.replace("`", "") in page.text
    for part in ("canonical", "manova", "box_m", "mardia", "outliers", "validation"):
        assert analysis[part].get("error", "") in page.text


def test_findings_come_first_and_the_apa_paragraph_last():
    text = Page(report_of(MODELS["lda"]())).text.replace("APA paragraph", "")
    order = (
        "Findings",
        "Canonical map",
        "Biplot",
        "under PCA",
        "Q-Q plot",
        "Confusion matrix",
        "ROC curve",
        "Calibration",
        "PPV and NPV against prevalence",
        "Multivariate tests",
        "APA",
    )
    assert sorted(order, key=text.index) == list(order)


def test_iris_has_its_textbook_figures():
    page = Page(report_of(MODELS["lda"]()))
    assert "Λ = .023, F(8, 288) = 199.15, p < .001" in page.text
    assert "M = 146.66, χ²(20) = 140.94, p < .001" in page.text
    assert "It classified 98.0% of held-out rows correctly" in page.text

    oracle = LinearDiscriminantAnalysis(priors=[1 / 3] * 3)
    decided = cross_val_predict(oracle, IRIS.data, IRIS.target, cv=LeaveOneOut())
    shown = [list(map(value, row[1:])) for row in page.tables["Confusion matrix"][1:]]
    assert shown == confusion_matrix(IRIS.target, decided).tolist()
    means = [value(row[-1]) for row in page.tables["Means"][1:]]
    assert means == pytest.approx(IRIS.data[100:].mean(axis=0), rel=1e-3)


def test_predictive_values_pass_through_the_validated_rates():
    validation = analyse(separatrix.fit(*blobs(2, 2, 100, 0.5), method="lda"))["validation"]
    curve = validation["predictive_values"]["1"]
    half = curve["prevalence"].index(0.5)
    (cleared, alarms), (missed, found) = validation["confusion"]
    assert curve["ppv"][half] == pytest.approx(found / (found + alarms))
    assert curve["npv"][half] == pytest.approx(cleared / (cleared + missed))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"priors": {"1": 0.1}},
        {"threshold": {"0": 0.2}},
        {"threshold": {"1": 0.2}, "priors": {"1": 0.3}},
        {"costs": {"0": {"1": 7, "0": 1}}},
    ],
)
def test_the_cut_off_is_where_the_model_changes_its_decision(options):
    x, codes = blobs(2, 3, 200, 0.5)
    model = separatrix.fit(x, codes, method="lda", calibration="on")
    analysis, answer = analyse(model, **options), model.predict(x, **options)
    first, line = answer.labels == 0, analysis["two_class"]
    assert line["is_model_rule"]
    assert 0 < first.mean() < 1
    assert (first == (answer.canonical[:, 0] < analysis["map"]["cutoff"])).all()
    assert (first == (x @ line["weights"] > line["cutoff"])).all()


def test_a_cut_off_that_is_not_the_models_own_says_so():
    assert "for plain LDA; this model has its own boundary" in report_of(MODELS["qda"]())


def test_a_printed_threshold_gives_the_printed_sensitivity():
    model = bundled(CANCER, method="lda")
    for name, _, threshold, sensitivity, _ in Page(report_of(model)).tables["Cut-offs"][1:]:
        rates = analyse(model, threshold={name: value(threshold)})["validation"]["per_class"][name]
        assert f"{rates['sensitivity']:.1%}" == sensitivity


def test_a_cut_table_keeps_the_strongest_features_and_says_so():
    x, codes = blobs(2, 300, 15, 0)
    x[:, 250] += 5 * codes
    page = Page(report_of(separatrix.fit(x, codes, method="lda")))
    assert page.tables["Univariate tests"][1][0] == "x251"
    assert "the strongest 40 of 300 rows" in page.text


def test_auto_shows_its_candidates_and_baselines():
    page = Page(report_of(bundled(IRIS)))
    losses = [value(row[-1]) for row in page.tables["Candidates"][1:]]
    assert len(losses) > 1
    assert losses == sorted(losses)
    assert page.tables["Baselines"][2][:2] == ["Always the commonest class", "33.3%"]


@pytest.mark.parametrize("classes", [2, len(AWKWARD)])
def test_names_appear_as_typed(classes):
    html = report_of(awkward(classes=classes))
    for name in AWKWARD:
        assert name.replace("\x07", "\N{SYMBOL FOR BELL}") in Page(html).text
    assert "<b>x" not in html
    assert "\x07" not in html


def test_names_inside_a_plot_stay_text():
    names = AWKWARD[:3]
    plots = re.findall("<svg.*?</svg>", report_of(awkward(names)))
    for plot in plots[:2]:
        assert set(names) <= set(Page(f"</head>{plot}").words)


def test_a_page_does_not_grow_with_the_rows():
    model = separatrix.fit(*blobs(3, 4, 40_000), method="lda")
    html = report_of(model)
    assert len(html.encode()) < 1_000_000
    assert "standing for 120,000" in html
    assert "stored sample of the held-out rows" in html


def test_the_same_study_gives_the_same_page():
    model = MODELS["lda"]()
    assert report_of(model) == report_of(model)


def test_a_published_score_shows_its_coefficients_and_zones():
    page = Page(render_report(card_of(separatrix.from_state(ALTMAN)), None))
    assert page.tables["Coefficients"][1:] == [["<x1>", "1.2"], ["x2", "0.999"]]
    assert page.tables["Zones"][2] == ["grey", "1.81", "2.99"]
    assert "implies no probabilities" in page.text


def test_the_libraries_load_only_when_a_page_needs_them():
    script = (
        "import sys, separatrix_service.report as report\n"
        "import separatrix_service.report.findings\n"
        "assert not {'jinja2', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_units_are_printed_in_scientific_notation(scale):
    x, codes = blobs(3, 2)
    page = Page(report_of(separatrix.fit(x * scale, codes, method="lda")))
    shown = [value(row[1]) / scale for row in page.tables["Means"][1:]]
    assert shown == pytest.approx(np.mean(x, axis=0), rel=1e-2)
