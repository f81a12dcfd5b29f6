import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import ttest_ind

from separatrix import fit
from separatrix.analysis import analyse
from tests.samples import bundled, gaussian


def failing(study):
    return {name for name, part in study.items() if isinstance(part, dict) and "error" in part}


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.3, "calibration": "on"}])
def test_classification_functions_reproduce_the_posteriors(options):
    x, labels, _ = bundled("wine")
    model, priors = fit(x, labels, method="lda", **options), {"class_1": 0.05}
    found = analyse(model, priors=priors)["classification_functions"]
    scores = x @ np.array([*found["coefficients"].values()]).T + [*found["constants"].values()]
    assert_allclose(softmax(scores, axis=1), model.predict(x, priors=priors).posterior, atol=1e-10)


def test_canonical_coefficients_reproduce_the_scores():
    x, labels, _ = bundled("iris")
    model = fit(x, labels, method="lda")
    found = analyse(model)["canonical"]
    assert_allclose(x @ found["coefficients"] + found["constants"], model.predict(x).canonical)


def test_hotellings_test_of_one_feature_is_students():
    x, labels, _ = gaussian(41, 1, classes=2)
    found = analyse(fit(x, labels, method="lda"))["two_class"]["hotelling"]
    expected = ttest_ind(x[labels == "c0", 0], x[labels == "c1", 0])
    assert (found["T2"], found["p"]) == pytest.approx((expected.statistic**2, expected.pvalue))


def test_a_singular_class_spoils_only_what_needs_it():
    x, labels, _ = gaussian(60, 4)
    x[labels == "c1", 2] = 1
    study = analyse(fit(x, labels, method="lda"))
    assert failing(study) == {"box_m", "two_class", "stepwise", "bootstrap"}
    assert ["error" in test for test in study["mardia"]["classes"].values()] == [False, True, False]


def test_a_wide_model_says_which_tests_do_not_apply():
    study = analyse(fit(*gaussian(30, 300)[:2]))
    assert {"manova", "box_m", "mardia", "vif"} <= failing(study)
    assert not {"univariate", "canonical", "validation"} & failing(study)
    assert "within_scatter" not in study["description"]


def test_verdicts_follow_the_data():
    x, labels, _ = gaussian(600, 3)
    checks = ("box_m", "mardia", "vif", "collinearity", "outliers")
    study = analyse(fit(x, labels, method="lda"))
    assert all(study[check]["passed"] for check in checks)
    skewed = np.exp(x)
    study = analyse(
        fit(np.column_stack([skewed, skewed[:, 0] + 0.01 * x[:, 1]]), labels, method="lda")
    )
    assert not any(study[check]["passed"] for check in checks)


def test_bootstrap_intervals_cover_the_true_coefficients():
    population = gaussian(90_000, 3, seed=1)
    truth = np.array(analyse(fit(*population[:2], method="lda"))["canonical"]["coefficients"])
    covered = []
    for start in range(0, 9000, 300):
        x, labels = (values[start : start + 300] for values in population[:2])
        model = fit(x, labels, method="lda", bootstrap=300, validation="none")
        limits = analyse(model)["bootstrap"]["coefficients"]
        covered.append((limits["lower"] < truth) & (truth < limits["upper"]))
    assert 0.88 < np.mean(covered) < 0.99
