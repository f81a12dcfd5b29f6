"""PLS, spectra, sparse signatures, robust covariances and the Laplacian kernel, beside oracles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.covariance import MinCovDet
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import MultiTaskElasticNet
from sklearn.metrics.pairwise import laplacian_kernel

from separatrix import SeparatrixError, fit
from separatrix.steps.sparse import RIDGE, group_lasso
from tests import oracles
from tests.samples import codes_of, gaussian

QUICK = {"validation": "none"}


def spectra(rows, seed):
    """A small peak that tells the class, on a baseline whose level, slope and gain all vary."""
    rng, places, labels = np.random.default_rng(seed), np.linspace(0, 1, 60), np.arange(rows) % 2
    peak = np.exp(-(((places - 0.5) / 0.05) ** 2)) * (1 + 0.3 * labels[:, None])
    level, slope, gain = rng.normal(size=(3, rows, 1))
    return (1 + 0.05 * gain) * peak + level + slope * places + rng.normal(
        0, 0.02, peak.shape
    ), labels


@pytest.mark.parametrize("shape", [(90, 8), (31, 70)], ids=["narrow", "wide"])
def test_pls_is_lda_on_nipals_scores(shape):
    x, labels, _ = gaussian(shape[0] + 10, shape[1], apart=0.3)
    indicators = labels[10:, None] == np.unique(labels)
    peer = PLSRegression(3, scale=False, tol=1e-20, max_iter=10_000).fit(x[10:], indicators * 1.0)
    expected = oracles.posterior(peer.transform(x[10:]), labels[10:], peer.transform(x[:10]))
    model = fit(x[10:], labels[10:], method="pls", pls_components=3, **QUICK)
    assert_allclose(model.predict(x[:10]).posterior, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "name"),
    [({"method": "pls"}, "pls"), ({"method": "lda", "pca_components": "cv"}, "pca")],
)
def test_cross_validation_finds_enough_components(options, name):
    model, (x, labels) = fit(*spectra(60, 0), **options), spectra(200, 1)
    assert 2 <= model.options[f"{name}_components"] <= 12
    assert (model.predict(x).labels == labels).mean() > 0.95


def test_tuned_pca_is_lda_on_that_many_components():
    x, labels = spectra(60, 0)
    model = fit(x, labels, method="lda", pca_components="cv", calibration="off", **QUICK)
    scores = PCA(model.options["pca_components"], svd_solver="full").fit_transform(x)
    assert_allclose(model.predict(x).posterior, oracles.posterior(scores, labels, scores), 0, 1e-8)


def local_parabolas(x, order, window=5):
    """Savitzky and Golay's derivative, by one least-squares fit for each place."""
    found = np.empty_like(x)
    for j in range(x.shape[1]):
        places = np.arange(window) + np.clip(j - window // 2, 0, x.shape[1] - window)
        found[:, j] = order * np.polyfit(places - j, x[:, places].T, 2)[2 - order]
    return found


@pytest.mark.parametrize(
    ("options", "treat"),
    [
        ({"spectra": "snv"}, lambda x: zscore(x, axis=1, ddof=1)),
        ({"spectra": "derivative1", "spectra_window": 5}, lambda x: local_parabolas(x, 1)),
        ({"spectra": "derivative2", "spectra_window": 5}, lambda x: local_parabolas(x, 2)),
    ],
)
def test_spectra_are_treated_as_in_the_textbook(options, treat):
    x, labels, _ = gaussian(60, 15, apart=0.3)
    model = fit(x[9:], labels[9:], method="lda", **options, **QUICK)
    by_hand = fit(treat(x[9:]), labels[9:], method="lda", **QUICK).predict(treat(x[:9]))
    assert_allclose(model.pipeline.steps[0].apply(x), treat(x), atol=1e-12)
    assert_allclose(model.predict(x[:9]).posterior, by_hand.posterior, atol=1e-7)


@pytest.mark.parametrize("window", [4, 61])
def test_a_window_that_cannot_be_centred_is_refused(window):
    with pytest.raises(SeparatrixError, match="spectra_window"):
        fit(*spectra(20, 0), spectra="derivative1", spectra_window=window)


def test_the_group_lasso_is_scikit_learns_multitask_elastic_net():
    rng, penalty = np.random.default_rng(0), 0.6
    z = rng.normal(size=(30, 50)) / 30**0.5
    targets = z[:, :3] @ rng.normal(size=(3, 3)) + 0.1 * rng.normal(size=(30, 3))
    curvature = np.linalg.norm(z, 2) ** 2 + RIDGE
    found = group_lasso(z, z.T @ targets, penalty, np.zeros((50, 3)), curvature)
    total = penalty + RIDGE
    peer = MultiTaskElasticNet(total / 30, l1_ratio=penalty / total, fit_intercept=False, tol=1e-12)
    assert_allclose(found, peer.fit(z, targets).coef_.T, atol=1e-3)
    assert 0 < found.any(axis=1).sum() < 25


def test_a_signature_is_short_finds_the_signal_and_needs_no_other_column():
    rng, labels = np.random.default_rng(0), np.arange(260) % 3
    x = rng.normal(size=(260, 500))
    x[:, :6] += 3 * np.tile(np.eye(3), 2)[labels]
    model = fit(x[:60], labels[:60], method="lda", select="sparse", max_features=10)
    selected = [model.features.index(name) for name in model.card()["selected"]]
    assert len(selected) <= 10
    assert len(set(selected) & set(range(6))) >= 4
    rows = np.full_like(x[60:], np.nan)
    rows[:, selected] = x[60:, selected]
    assert_allclose(model.predict(rows).posterior, model.predict(x[60:]).posterior)
    assert (model.predict(rows).labels == labels[60:]).mean() > 0.95


def test_robust_qda_agrees_with_scikit_learns_mcd_under_contamination():
    x, labels, _ = gaussian(800, 3, classes=2)
    x[:120] += 12
    model = fit(x, labels, method="qda", covariance="robust", **QUICK)
    assert "robust_trimmed" in codes_of(model)
    clean, distances = x[120:], model.predict(x[120:]).distance
    for k, name in enumerate(model.classes):
        peer = MinCovDet(random_state=0).fit(x[labels == name])
        assert_allclose(distances[:, k], peer.mahalanobis(clean), rtol=0.1, atol=0.1)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_robust_model_is_that_of_the_clean_rows(method):
    x, labels, _ = gaussian(2400, 4, apart=0.7)
    expected = oracles.posterior(x, labels, x[-500:], pooling=float(method == "lda"))
    x[:600:3] += 15
    errors = [
        np.abs(
            fit(x, labels, method=method, covariance=kind, **QUICK).predict(x[-500:]).posterior
            - expected
        ).mean()
        for kind in ("robust", "classical")
    ]
    assert errors[0] < 0.025 < 0.05 < errors[1]


def test_the_laplacian_kernel_is_lda_in_its_feature_space():
    x, labels, _ = gaussian(40, 3, apart=0.5)
    options = {"kernel": "laplacian", "kernel_gamma": 0.3, "shrinkage": 0.1}
    model = fit(x[10:], labels[10:], **options, **QUICK)
    lower = np.linalg.cholesky(laplacian_kernel(x[10:], gamma=0.3))
    new = np.linalg.solve(lower, laplacian_kernel(x[10:], x[:10], gamma=0.3)).T
    expected = oracles.posterior(lower, labels[10:], new, shrinkage=0.1, target="spherical")
    assert_allclose(model.predict(x[:10]).posterior, expected, atol=1e-8)
