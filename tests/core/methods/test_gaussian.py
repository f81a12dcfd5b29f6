import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from separatrix import SeparatrixError, fit, least_squares
from tests import oracles
from tests.samples import bundled, codes_of, gaussian, quick

ESTIMATORS = {
    "seed": st.integers(0, 999),
    "width": st.sampled_from([3, 6, 27, 45]),
    "pooling": st.sampled_from([0, 0.3, 1]),
    "shrinkage": st.sampled_from([0.001, 0.4, 1]),
    "target": st.sampled_from(["diagonal", "spherical"]),
}


def rda(x, labels, pooling, shrinkage, target):
    given = {"pooling": pooling, "shrinkage": shrinkage, "shrinkage_target": target}
    return fit(x, labels, validation="none", **given)


@quick
@given(**ESTIMATORS, gaps=st.integers(0, 2))
def test_every_estimator_equals_the_density_of_what_was_observed(seed, width, gaps, **estimator):
    x, labels, _ = gaussian(34, width, seed=seed, apart=0.1)
    model, rows = rda(x[5:], labels[5:], **estimator), x[:5].copy()
    observed = np.sort(np.random.default_rng(seed).permutation(width)[gaps:])
    rows[:, np.delete(np.arange(width), observed)] = np.nan
    expected = oracles.posterior(x[5:], labels[5:], rows, observed=observed, **estimator)
    assert_allclose(model.predict(rows).posterior, expected, atol=1e-8)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_missing_feature_scores_as_a_model_trained_without_it(method):
    x, labels, _ = bundled("iris")
    rows = np.where(np.arange(4) == 2, np.nan, x)
    found = fit(x, labels, method=method).predict(rows)
    without = np.delete(x, 2, axis=1)
    expected = fit(without, labels, method=method).predict(without)
    for output in "discriminant", "distance", "typicality":
        assert_allclose(getattr(found, output), getattr(expected, output), atol=1e-10)
    assert_allclose(np.delete(found.contributions, 2, axis=2), expected.contributions, atol=1e-10)


@quick
@given(seed=st.integers(0, 999), method=st.sampled_from(["lda", "qda"]), wide=st.booleans())
def test_weights_are_frequencies(seed, method, wide):
    x, labels, _ = gaussian(30, 150 if wide else 3, seed=seed, apart=0.1)
    weights = np.random.default_rng(seed).integers(0, 4, 30) + (np.arange(30) < 15)
    options = {"method": method, "shrinkage": 0.5 * wide, "validation": "none"}
    repeated = fit(x.repeat(weights, axis=0), labels.repeat(weights), **options)
    weighted = fit(x, labels, weights=weights, **options)
    assert_allclose(weighted.predict(x).discriminant, repeated.predict(x).discriminant, atol=1e-8)


def test_full_shrinkage_of_qda_is_naive_bayes():
    x, labels, _ = bundled("wine")
    found = fit(x, labels, method="qda", shrinkage=1, divisor="mle").predict(x).posterior
    assert_allclose(found, GaussianNB(var_smoothing=0).fit(x, labels).predict_proba(x), atol=1e-10)


@pytest.mark.parametrize("width", [8, 100])
def test_ledoit_wolf_equals_scikit_learn(width):
    x, labels, _ = gaussian(60, width)
    residuals = x - [x[labels == label].mean(axis=0) for label in labels]
    for target, rows in ("spherical", residuals), ("diagonal", residuals / residuals.std(axis=0)):
        model = fit(x, labels, method="lda", shrinkage="ledoit_wolf", shrinkage_target=target)
        assert model.options["shrinkage"] == pytest.approx(ledoit_wolf_shrinkage(rows))


def spectra():
    """Smooth curves with little noise: far more features than rows, and badly conditioned."""
    rng, codes = np.random.default_rng(1), np.arange(90) % 3
    peaks = np.exp(-((np.linspace(0, 1, 250) - rng.random((12, 1))) ** 2) / 0.02)
    heights = rng.normal(size=(90, 12)) + 0.3 * rng.normal(size=(3, 12))[codes]
    return heights @ peaks + 1e-3 * rng.normal(size=(90, 250)), codes


@pytest.mark.parametrize("solver", ["cholesky", "eigen", "svd", "lsqr", "cg", "randomized_svd"])
@pytest.mark.parametrize("shrinkage", [0, 1e-6, 1e-2])
def test_solvers_agree(solver, shrinkage):
    x, labels = spectra() if shrinkage else bundled("breast_cancer")[:2]
    options = {"method": "lda", "shrinkage": shrinkage, "validation": "none"}
    model, plain = (
        fit(x[9:], labels[9:], solver=solver, **options),
        fit(x[9:], labels[9:], **options),
    )
    for output in "discriminant", "canonical", "distance":
        expected = getattr(plain.predict(x[:9]), output)
        assert_allclose(getattr(model.predict(x[:9]), output), expected, rtol=1e-6, atol=1e-6)
    ran = model.card()["solver"]
    assert (ran["name"] != solver) == ("solver_replaced" in codes_of(model))
    if shrinkage != 1e-6 and solver in ("lsqr", "cg", "randomized_svd"):
        assert (ran["name"], ran["iterations"] > 0, ran["residual"] < 1e-11) == (solver, True, True)


def test_one_axis_with_uniform_priors_is_the_nearest_centroid():
    x, labels, _ = gaussian(300, 6, classes=5)
    scores = LinearDiscriminantAnalysis().fit(x, labels).transform(x)[:, :1]
    centroids = np.array([scores[labels == name].mean() for name in np.unique(labels)])
    found = fit(x, labels, method="lda", components=1).predict(x, priors="uniform")
    assert_array_equal(found.decided, np.abs(scores - centroids).argmin(axis=1))


def test_canonical_signs_ignore_row_order_and_units():
    x, labels, _ = bundled("wine")
    first = fit(x, labels, method="lda").predict(x).canonical
    second = fit(-3 * x[::-1], labels[::-1], method="lda").predict(-3 * x).canonical
    assert_allclose(first, second, atol=1e-10)
    assert (first[labels == "class_0"].mean(axis=0) < 0).all()


@pytest.mark.parametrize("method", ["lda", "qda", "rda"])
def test_wide_data_never_forms_a_matrix_of_features(method):
    x, labels = np.random.default_rng(0).normal(size=(20, 20_000)), np.arange(20) % 2
    tracemalloc.start()
    fit(x, labels, method=method, validation="none").predict(x, outputs=["distance"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


def sparse_rows(rows, width, density):
    rng = np.random.default_rng(0)
    return scipy.sparse.random_array((rows, width), density=density, rng=rng).tocsr(), np.arange(
        rows
    ) % 3


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((300, 20), {"method": "qda"}),
        ((60, 2100), {"method": "lda"}),
        ((60, 2100), {"method": "rda", "pooling": 0.5, "shrinkage": 0.3}),
        ((60, 2100), {"method": "lda", "shrinkage": 0.3, "solver": "lsqr"}),
        ((2100, 2050), {"method": "lda", "shrinkage": 0.3, "validation": "none"}),
    ],
)
def test_sparse_rows_give_the_dense_answer(shape, options):
    x, labels = sparse_rows(*shape, density=0.2 if shape[0] < 2000 else 0.01)
    found, expected = fit(x, labels, **options), fit(x.toarray(), labels, **options)
    rows = x[:9].toarray()
    assert_allclose(
        found.predict(x[:9]).discriminant, expected.predict(rows).discriminant, atol=1e-7
    )


def test_large_sparse_rows_stay_sparse():
    x, labels = sparse_rows(6000, 20_000, density=0.001)
    tracemalloc.start()
    model = fit(x, labels, validation="none")
    assert model.predict(x).posterior.shape == (6000, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    with pytest.raises(SeparatrixError, match="distance"):
        model.predict(x[:1], outputs=["distance"])


def test_sparse_least_squares_equals_dense():
    x, labels = sparse_rows(200, 30, density=0.2)
    found, expected = (least_squares(rows, labels > 0, ridge=0.5) for rows in (x, x.toarray()))
    assert_allclose(found.weights, expected.weights)
