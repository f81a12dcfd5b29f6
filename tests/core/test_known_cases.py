"""Small cases whose answers were computed in 60-digit arithmetic, and examples from books."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from scipy.special import softmax

from separatrix import SeparatrixError, fit, from_state, least_squares
from separatrix.analysis import analyse
from tests.samples import A, B, C, case, codes_of, gaussian, message_of

B0, Q0 = (0.391289866488, 0.376508724808), (0.433555197350, 0.378183278933)
SOLVERS = ["auto", "cholesky", "eigen", "svd", "lsqr", "cg", "randomized_svd"]
BOTH = pytest.mark.parametrize(("method", "expected"), [("lda", B0), ("qda", Q0)])


def chance_of_a(x, labels, row, decision=None, **options):
    """Under the unbiased divisor, then under maximum likelihood."""
    models = (fit(x, labels, divisor=d, **{"method": "lda"} | options) for d in ("unbiased", "mle"))
    return tuple(model.predict([row], **decision or {}).posterior[0, 0] for model in models)


def beside(sample, column):
    return np.column_stack([sample.x, column])


@BOTH
def test_plain(method, expected):
    assert chance_of_a(B.x, B.labels, [3, 2], method=method) == approx(expected, abs=1e-11)


@pytest.mark.parametrize("solver", SOLVERS)
def test_training_priors_stay_out_of_the_covariance(solver):
    found = chance_of_a(A.x, A.labels, [5], priors={"a": 0.9, "b": 0.1}, solver=solver)
    assert found == approx((0.755062232681, 0.683229470779), abs=1e-11)


def test_priors_at_scoring():
    found = chance_of_a(B.x, B.labels, [3, 2], {"priors": {"a": 0.9, "b": 0.1}})
    assert found == approx((0.878518457217, 0.871688873939), abs=1e-11)


def test_a_constant_column_is_dropped_by_name():
    x = beside(A, np.full(8, 0.1))
    assert chance_of_a(x, A.labels, [3, 0.1]) == approx((0.461654749751, 0.491342078588), abs=1e-11)
    assert "'x2'" in message_of(fit(x, A.labels), "constant_feature")


@BOTH
def test_a_redundant_column_is_dropped_by_name(method, expected):
    x = beside(B, B.x.sum(axis=1))
    assert chance_of_a(x, B.labels, [3, 2, 5], method=method) == approx(expected, abs=1e-11)
    assert "'x3'" in message_of(fit(x, B.labels, method=method), "redundant_feature")


@pytest.mark.parametrize("method", ["lda", "qda", "auto"])
@pytest.mark.parametrize("disguise", [0, 1])
def test_a_perfect_separator_decides(method, disguise):
    model = fit(beside(B, (B.labels == "b") + disguise * B.x[:, 0]), B.labels, method=method)
    assert model.predict([[1, 1, 1 + disguise]]).posterior[0, 1] > 0.999
    assert "'x3'" in message_of(model, "perfect_separator")


@pytest.mark.parametrize("method", ["lda", "qda", "rda", "auto"])
def test_no_spread_at_all(method):
    model = fit(*case(a=[2, 2], b=[5, 5])[:2], method=method)
    assert model.predict([[5], [2]]).labels.tolist() == ["b", "a"]


@BOTH
@pytest.mark.parametrize("units", [(0.001, 0.001), (1e-9, 1), (1e12, 1e-12)])
def test_units_do_not_matter(method, expected, units):
    row = np.multiply([3, 2], units)
    assert chance_of_a(B.x * units, B.labels, row, method=method) == approx(expected, abs=1e-11)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, np.float64), (1e6, np.float32)])
def test_offsets_do_not_matter(offset, dtype, solver):
    x, row = (B.x + offset).astype(dtype), np.array([3 + offset, 2 + offset], dtype)
    assert chance_of_a(x, B.labels, row, solver=solver) == approx(B0, abs=1e-9)


@pytest.mark.parametrize("units", [(1, 1), (1, 1000)])
def test_shrinkage_is_free_of_units(units):
    found = chance_of_a(B.x * units, B.labels, np.multiply([4, 4], units), shrinkage=0.2)
    assert found == approx((0.272670984205, 0.231888941081), abs=1e-11)


def test_a_dummy_under_qda_names_class_and_column():
    model = fit(beside(B, [0, 0, 0, 0, 0, 1, 1, 0, 1]), B.labels, method="qda")
    assert "'a'" in message_of(model, "singular_class")
    assert "'x3'" in message_of(model, "singular_class")


def test_a_missing_value_is_integrated_out():
    found = chance_of_a(B.x, B.labels, [np.nan, 4])
    assert found == approx((0.321225946183, 0.289432147502), abs=1e-11)


def test_an_outlier_is_atypical():
    answer = fit(B.x, B.labels, method="lda").predict([[40, 2]], min_typicality=0.01)
    assert answer.distance[0] == approx([1064.145833, 945])
    assert answer.typicality[0, 1] == approx(6.8393e-7, rel=1e-4)
    assert answer.labels[0] is None


def test_overflow_gives_finite_numbers_or_a_refusal():
    assert np.isfinite(fit(B.x, B.labels, method="lda").predict([[1e200, 2]]).posterior).all()
    with pytest.raises(SeparatrixError, match="Row 2, column 'x1'"):
        fit(B.x, B.labels, method="qda").predict([[1, 2], [1e200, 2]])


def test_canonical_table():
    model = fit(C.x, C.labels, method="lda")
    study = analyse(model)
    assert study["canonical"]["eigenvalues"] == approx([4.834538548, 0.443239230])
    assert study["manova"]["wilks"]["statistic"] == approx(0.118755891)
    assert abs(model.predict([[3, 2]]).canonical[0]) == approx([0.935285973, 0.015496717])


def test_rda():
    found = chance_of_a(B.x, B.labels, [3, 2], method="rda", pooling=0.5, shrinkage=0)
    assert found[0] == approx(0.423932405544, abs=1e-11)


def test_leave_one_out():
    validation = fit(B.x, B.labels, method="lda", validation="loo").validation
    third = validation.held_out.log_likelihoods[:, 2] + np.log([4, 5])
    assert softmax(third)[0] == approx(0.530115, abs=1e-6)
    assert validation.summary["accuracy"] == approx(6 / 9)


@pytest.mark.parametrize(
    ("shape", "method", "draws"), [((20, 18), "lda", 20), ((60, 100), "auto", 8)]
)
def test_pure_noise_validates_at_chance(shape, method, draws):
    labels = np.arange(shape[0]) % 2
    noise = (np.random.default_rng(seed).normal(size=shape) for seed in range(draws))
    found = [fit(x, labels, method=method).validation.summary["accuracy"] for x in noise]
    assert np.mean(found) == approx(0.5, abs=0.06)


@pytest.mark.parametrize("validation", ["auto", "loo", "holdout"])
def test_repeated_subjects_show_no_signal_with_groups(validation):
    subject, by_row, by_group = np.arange(60) // 6, [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(10, 8))[subject] + 0.01 * rng.normal(size=(60, 8))
        for found, groups in (by_row, None), (by_group, subject):
            model = fit(x, subject % 2, method="lda", groups=groups, validation=validation)
            found.append(model.validation.summary["accuracy"])
    assert np.mean(by_row) > 0.85
    assert np.mean(by_group) < 0.65


def test_one_dimensional_boundary():
    x, labels = [[-1], [1], [1], [3]], [0, 0, 1, 1]
    model = fit(x, labels, method="lda", divisor="mle")
    assert np.diff(model.predict([[0], [1], [5]]).discriminant)[:, 0] == approx([-2, 0, 8])
    assert model.predict([[1.5]]).posterior[0, 1] == approx(0.731, abs=5e-4)
    assert fit(x, labels, method="lda").predict([[1.5]]).posterior[0, 1] == approx(0.622, abs=5e-4)
    assert model.predict([[2.098], [2.1]], priors={0: 0.9}).labels.tolist() == [0, 1]


def test_fishers_direction():
    means, counts = {"x": [1, 0], "y": [0, 0]}, {"x": 50, "y": 50}
    model = from_state({"counts": counts, "means": means, "covariance": [[2, 1], [1, 3]]})
    first, second = analyse(model)["two_class"]["weights"]
    assert first / second == approx(-3)


@pytest.mark.parametrize("ridge", [0, 7.5])
def test_least_squares_gives_fishers_direction(ridge):
    x, labels, _ = gaussian(41, 4, classes=2)
    found = least_squares(x, labels, ridge)
    gap = x[labels == "c0"].mean(axis=0) - x[labels == "c1"].mean(axis=0)
    total = 40 * np.cov(x, rowvar=False)
    assert_allclose(found.weights, np.linalg.solve(total + ridge * np.eye(4), 41 * gap))
    assert found.intercept == approx(-found.weights @ x.mean(axis=0))
    if not ridge:
        ratios = found.weights / analyse(fit(x, labels, method="lda"))["two_class"]["weights"]
        assert_allclose(ratios, ratios[0])


def test_lda_of_wide_data_is_shrunk_with_a_warning():
    model = fit(*gaussian(30, 200)[:2], method="lda")
    assert model.options["shrinkage"] > 0
    assert codes_of(model) == ["too_few_rows"]
