"""Copies, groups, weights and gaps count for what they are worth, and no more."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway
from sklearn.ensemble import AdaBoostClassifier

from separatrix import SeparatrixError, fit
from separatrix.analysis import analyse
from separatrix.sklearn import DiscriminantAnalysis
from tests.samples import bundled, codes_of, gaussian


def width(model):
    low, high = model.validation.summary["intervals"]["accuracy"]
    return high - low


def test_copies_add_no_evidence():
    x, labels, _ = gaussian(90, 4, apart=0.5)
    once = fit(x, labels, method="lda", validation="kfold")
    thrice = fit(np.tile(x, (3, 1)), np.tile(labels, 3), method="lda")
    assert "copied_rows" in codes_of(thrice)
    assert width(thrice) == pytest.approx(width(once), rel=0.2)
    expected = f_oneway(*(x[labels == name] for name in once.classes)).pvalue
    assert_allclose(analyse(thrice)["univariate"]["p"], expected)


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    answers = rng.random((400, 4)) < 0.3 + 0.4 * labels[:, None]
    model = fit(answers, labels, method="lda")
    assert "copied_rows" not in codes_of(model)
    assert model.validation.summary["method"] == "loo"


def test_leave_one_out_stays_the_textbooks_among_copies():
    x, labels, _ = gaussian(20, 6, classes=2, apart=0.2)
    x, labels = np.tile(x, (2, 1)), np.tile(labels, 2)
    refits = [
        fit(np.delete(x, i, 0), np.delete(labels, i), method="lda", validation="none")
        .predict(x[[i]], priors="uniform")
        .labels[0]
        for i in range(40)
    ]
    found = fit(x, labels, method="lda", validation="loo").validation.summary
    assert found["accuracy"] == pytest.approx(np.mean(refits == labels))


def test_survey_weights_count_as_kishs_rows():
    x, labels, _ = bundled("iris")
    weights = np.random.default_rng(0).uniform(500, 3000, 150)
    model = fit(x, labels, weights=weights, method="lda")
    low, high = model.validation.summary["intervals"]["accuracy"]
    assert 0.9 < low < 0.96
    assert high > 0.985
    kish = weights.sum() ** 2 / (weights @ weights)
    assert analyse(model)["univariate"]["df2"] == pytest.approx(kish - 3)


@pytest.mark.parametrize(
    ("weight", "kind"), [(1 / 150, None), (1e-200, None), (7, "relative"), (1, "frequency")]
)
def test_equal_relative_weights_are_no_weights(weight, kind):
    x, labels, _ = bundled("iris")
    weighted = fit(x, labels, weights=np.full(150, weight), weight_kind=kind, method="lda")
    unweighted = fit(x, labels, method="lda")
    assert_allclose(weighted.predict(x).posterior, unweighted.predict(x).posterior, atol=1e-12)
    assert width(weighted) == pytest.approx(width(unweighted))


def test_absurd_weights_are_refused():
    x, labels, _ = bundled("iris")
    with pytest.raises(SeparatrixError, match="weight from 0 to"):
        fit(x, labels, weights=np.full(150, 1e300))


def test_adaboost_can_reweight_the_rows():
    x, labels, _ = bundled("breast_cancer")
    boosted = AdaBoostClassifier(DiscriminantAnalysis(method="lda"), n_estimators=5)
    assert boosted.fit(x, labels).score(x, labels) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_nearly_empty_columns_do_no_harm(seed):
    x, labels, _ = gaussian(3290, 10, classes=2, seed=seed, apart=0.4)
    x[np.random.default_rng(seed).random(x.shape) < [0.97, 0.9, 0.6, *[0] * 7]] = np.nan

    def loss(columns):
        model = fit(x[:290, columns], labels[:290])
        return model.evaluate(x[290:, columns], labels[290:])["log_loss"]

    assert loss(slice(None)) < 1.05 * loss(slice(2, None))
