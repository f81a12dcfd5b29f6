"""External validation, against scikit-learn, SciPy and definitions worked by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

import separatrix
from separatrix import SeparatrixError, evidence
from tests.samples import gaussian

X, LABELS, NAMES = gaussian(700, 4, classes=2, apart=0.6)
NEW, TRUTH = X[200:], LABELS[200:]
EVENT = TRUTH == "c1"


def lda(columns=(0, 1, 2, 3), **options):
    names = [NAMES[j] for j in columns]
    rows = pd.DataFrame(X[:200, list(columns)], columns=names)
    return separatrix.fit(rows, LABELS[:200], method="lda", validation="none", **options)


def losses(model, x):
    return -np.log(model.predict(x).posterior[np.arange(len(x)), EVENT.astype(int)])


@pytest.mark.parametrize("temperature", [0.01, 0.5, 3])
@pytest.mark.parametrize("sick", [None, 0.05])
def test_calibration_is_logistic_regression_on_the_log_odds(temperature, sick):
    model, priors = lda(temperature=temperature), sick and {"c1": sick}
    found = evidence.evaluate(model, NEW, TRUTH, priors=priors)
    log_odds = np.diff(model.predict(NEW, priors=priors).log_posterior)
    weights = np.where(EVENT, sick, 1 - sick) if sick else np.ones(len(NEW))
    oracle = LogisticRegression(alpha=0, tol=1e-12).fit(log_odds, EVENT, weights)
    level = optimize.brentq(
        lambda a: weights @ (EVENT - special.expit(a + log_odds[:, 0])), -1e3, 1e3
    )
    assert found["calibration_slope"] == pytest.approx(oracle.coef_.item(), rel=1e-4)
    assert found["calibration_intercept"] == pytest.approx(level, abs=1e-6)


def test_calibration_limits_cover_the_truth():
    model = separatrix.fit(np.c_[[-2, -1, 0, 0, 1, 2]], [0, 0, 0, 1, 1, 1], method="lda")
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        labels = rng.integers(2, size=300)
        x = rng.normal(2 * labels - 1)[:, None]  # Just as the model believes.
        limits = evidence.evaluate(model, x, labels)["intervals"]
        slope, intercept = limits["calibration_slope"], limits["calibration_intercept"]
        covered.append([slope[0] < 1 < slope[1], intercept[0] < 0 < intercept[1]])
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)


def test_net_benefit_counts_hits_less_weighted_false_alarms():
    model = lda()
    curve = evidence.evaluate(model, NEW, TRUTH)["net_benefit"]
    risk = model.predict(NEW).posterior[:, 1]
    assert curve["class"] == "c1"
    for cut, ours, everyone in zip(curve["threshold"], curve["model"], curve["all"], strict=True):
        acts, odds = risk >= cut, cut / (1 - cut)
        assert ours == pytest.approx((acts & EVENT).mean() - odds * (acts & ~EVENT).mean())
        assert everyone == pytest.approx(EVENT.mean() - odds * (~EVENT).mean())
    for options in {"threshold": {"c0": 0.2}}, {"priors": {"c0": 0.1}}:
        assert evidence.evaluate(model, NEW, TRUTH, **options)["net_benefit"]["class"] == "c0"


def test_undefined_figures_are_none():
    model = lda()
    one_class = evidence.evaluate(model, NEW[EVENT], TRUTH[EVENT])
    assert one_class["calibration_slope"] is one_class["net_benefit"] is None
    separated = evidence.evaluate(model, NEW, model.predict(NEW).labels)
    assert separated["calibration_slope"] is None
    assert separated["calibration_intercept"] is not None
    assert evidence.evaluate(model, NEW, TRUTH, priors={"c1": 0})["calibration_intercept"] is None
    single = evidence.evaluate(model, NEW[:1], TRUTH[:1], against=lda((0, 1)))
    assert single["comparison"]["log_loss"]["interval"] == [None, None]


def test_comparison_is_the_paired_t_interval_whatever_the_other_columns():
    model, other = lda(), lda((2, 0))
    found = evidence.evaluate(model, NEW, TRUTH, against=other)["comparison"]
    ours, theirs = losses(model, NEW), losses(other, NEW[:, [2, 0]])
    assert found["log_loss"]["difference"] == pytest.approx((ours - theirs).mean())
    assert_allclose(
        found["log_loss"]["interval"], stats.ttest_rel(ours, theirs).confidence_interval()
    )
    ours, theirs = model.predict(NEW).labels, other.predict(NEW[:, [2, 0]]).labels
    right = 1.0 * (ours == TRUTH), 1.0 * (theirs == TRUTH)
    assert found["agreement"] == pytest.approx((ours == theirs).mean())
    assert found["accuracy"]["difference"] == pytest.approx(right[0].mean() - right[1].mean())
    limits = stats.ttest_rel(*right).confidence_interval()
    assert_allclose(found["accuracy"]["interval"], limits, atol=2e-3)

    frame = pd.DataFrame(NEW, columns=NAMES)
    reverse = evidence.evaluate(other, frame, TRUTH, against=model)["comparison"]
    assert reverse["log_loss"]["difference"] == pytest.approx(-found["log_loss"]["difference"])
    with pytest.raises(SeparatrixError, match="also needs 'f1', 'f3'"):
        evidence.evaluate(other, NEW[:, [2, 0]], TRUTH, against=model)


@pytest.mark.parametrize("options", [{"priors": {"c1": 0.05}}, {"min_posterior": 0.7}])
def test_differences_are_those_of_the_two_evaluations(options):
    model, other = lda(), lda(shrinkage=0.9)
    found = evidence.evaluate(model, NEW, TRUTH, against=other, **options)
    theirs = other.evaluate(NEW, TRUTH, **options)
    for name in "log_loss", "accuracy":
        assert found["comparison"][name]["difference"] == pytest.approx(found[name] - theirs[name])


def test_counts_add_precision_but_copies_in_a_group_and_relative_weights_do_not():
    model, other = lda(), lda((2, 0))

    def limits(rows=slice(None), **columns):
        found = evidence.evaluate(model, NEW[rows], TRUTH[rows], against=other, **columns)
        compared = (found["comparison"][name]["interval"] for name in ("log_loss", "accuracy"))
        return [*compared, found["intervals"]["calibration_slope"]]

    counts, thrice = np.arange(len(NEW)) % 5, np.arange(len(NEW)).repeat(3)
    assert_allclose(limits(weights=counts), limits(np.arange(len(NEW)).repeat(counts)))
    assert_allclose(limits(thrice, groups=thrice), limits())
    assert_allclose(limits(weights=np.full(len(NEW), 812.5)), limits())


def test_classes_are_matched_by_name():
    x, labels, _ = gaussian(300, 3, apart=2)
    three, some = separatrix.fit(x, labels, method="lda"), labels != "c0"
    two = separatrix.fit(x[some], labels[some], method="lda")
    found = evidence.evaluate(two, x[some], labels[some], against=three)["comparison"]
    alike = two.predict(x[some]).labels == three.predict(x[some]).labels
    assert found["agreement"] == pytest.approx(alike.mean())
    assert "net_benefit" not in evidence.evaluate(three, x, labels)
    with pytest.raises(SeparatrixError, match="compare with has no class 'c0'"):
        evidence.evaluate(three, x, labels, against=two)
