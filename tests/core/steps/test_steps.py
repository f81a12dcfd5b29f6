import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.impute import KNNImputer
from sklearn.preprocessing import PowerTransformer

from separatrix import Dataset, SeparatrixError, fit, train
from separatrix.analysis import analyse
from separatrix.steps.impute import nearest_mean
from tests import oracles
from tests.samples import bundled, codes_of, gaussian, message_of


@pytest.mark.parametrize(
    ("transform", "oracle"),
    [
        ("log", np.log),
        ("sqrt", np.sqrt),
        ("standardize", np.copy),
        ("box_cox", PowerTransformer("box-cox").fit_transform),
        ("yeo_johnson", PowerTransformer().fit_transform),
    ],
)
def test_a_transform_is_replayed_at_scoring(transform, oracle):
    x, labels, _ = bundled("iris")
    found = fit(x, labels, method="lda", transform=transform).predict(x).posterior
    assert_allclose(found, oracles.posterior(oracle(x), labels, oracle(x)), atol=1e-5)


def test_a_value_outside_a_transform_is_refused_by_place_and_dummies_are_spared():
    x, labels, _ = bundled("iris")
    x = np.column_stack([x, np.arange(150) % 2])
    model = fit(x, labels, method="lda", transform="log")
    with pytest.raises(SeparatrixError, match=r"Row 2, column 'x3' holds 0.*yeo_johnson"):
        model.predict([[5, 3, 1, 1, 0], [5, 3, 0, 1, 0]])


@pytest.mark.parametrize("width", [10, 80])
def test_pca_equals_scikit_learn(width):
    x, labels, _ = gaussian(45, width, apart=0.3)
    scores = PCA(4, svd_solver="full").fit_transform(x)
    found = fit(x, labels, method="lda", pca_components=4).predict(x).posterior
    assert_allclose(found, oracles.posterior(scores, labels, scores), atol=1e-9)


def test_a_small_kernel_model_is_exact():
    x, labels, _ = gaussian(40, 2, classes=2)
    rows = x[:8] + 0.3
    model = fit(x, labels, kernel="polynomial", kernel_gamma=0.5, degree=2, coef0=0, shrinkage=0.1)
    # This kernel's space is that of the products of two features.
    space = KernelPCA(3, kernel="poly", gamma=0.5, degree=2, coef0=0).fit(x)
    scores = space.transform(x), labels, space.transform(rows)
    expected = oracles.posterior(*scores, shrinkage=0.1, target="spherical")
    assert_allclose(model.predict(rows).posterior, expected, atol=1e-8)


@pytest.mark.parametrize(("rows", "landmarks"), [(150, 150), (3000, 60)])
def test_a_kernel_separates_rings(rows, landmarks):
    rings = {"noise": 0.07, "factor": 0.5}
    model = fit(*make_circles(rows, random_state=0, **rings), kernel="rbf", landmarks=landmarks)
    assert model.evaluate(*make_circles(1000, random_state=1, **rings))["accuracy"] > 0.98


def with_gaps(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def test_chained_imputation_keeps_means_and_spread():
    x, labels, _ = gaussian(3000, 4)
    model = fit(with_gaps(x, 0.3), labels, method="lda", validation="none")
    found, full = (
        analyse(model)["description"],
        analyse(fit(x, labels, method="lda"))["description"],
    )
    assert_allclose(found["pooled_covariance"], full["pooled_covariance"], atol=0.1)
    assert_allclose(found["means"]["c1"], full["means"]["c1"], atol=0.1)
    assert codes_of(model) == ["imputed"]


@pytest.mark.parametrize("missing", ["chained", "knn"])
def test_imputation_does_not_leak_held_out_labels(missing):
    noise = (with_gaps(gaussian(60, 8, apart=0, seed=s).x, 0.5, s) for s in range(8))
    models = (fit(x, np.arange(60) % 2, method="lda", missing=missing) for x in noise)
    assert np.mean([model.validation.summary["accuracy"] for model in models]) < 0.58


def test_neighbours_equal_scikit_learn():
    x = with_gaps(gaussian(50, 5).x, 0.1)
    assert_allclose(nearest_mean(x, x), KNNImputer().fit_transform(x))


def test_missing_rows_can_be_dropped_or_refused():
    x, labels, _ = gaussian(30, 3)
    gappy = x.copy()
    gappy[4, 1] = np.nan
    found = fit(gappy, labels, method="lda", missing="drop").predict(x).posterior
    assert_allclose(found, oracles.posterior(np.delete(x, 4, 0), np.delete(labels, 4), x))
    with pytest.raises(SeparatrixError, match="row 5, column 'x2'"):
        fit(gappy, labels, missing="error")


def test_outliers_are_flagged_dropped_or_pulled_in():
    x, labels, _ = gaussian(150, 3)
    x[7] += 30
    flagged, dropped, pulled = (
        fit(x, labels, method="lda", outliers=action) for action in (None, "drop", "winsorize")
    )
    assert "row 8." in message_of(flagged, "outliers")
    expected = oracles.posterior(np.delete(x, 7, 0), np.delete(labels, 7), x)
    assert_allclose(dropped.predict(x).posterior, expected, atol=1e-10)
    spreads = [model.moments.scatter.diagonal().sum() for model in (dropped, pulled, flagged)]
    assert spreads == sorted(spreads)
    # Pulling a row in must not hide it from the check for atypical rows.
    assert pulled.predict(x[[7]]).typicality.max() < 1e-10


def test_smote_changes_the_fit_but_neither_priors_nor_counts():
    x, labels, _ = gaussian(120, 3, classes=2)
    rows = np.flatnonzero((labels == "c0") | (np.arange(120) < 24))
    plain, evened = (
        fit(x[rows], labels[rows], method="lda", resample=r) for r in ("none", "smote")
    )
    assert evened.card()["class_counts"] == {"c0": 60, "c1": 12}
    assert evened.card()["priors"] == plain.card()["priors"]
    assert_allclose(evened.pipeline.head.moments.counts, 60)
    assert not np.allclose(evened.predict(x).posterior, plain.predict(x).posterior)


def test_stepwise_removes_what_later_features_make_useless():
    rng, codes = np.random.default_rng(0), np.arange(400) % 2
    first, second = rng.normal(size=(2, 400)) + codes
    x = np.column_stack([first + second + 0.7 * rng.normal(size=400), first, second])
    study = analyse(fit(x, codes, method="lda", select="stepwise"))
    assert [step["action"] for step in study["stepwise"]["steps"]] == ["enter"] * 3 + ["remove"]
    assert study["stepwise"]["selected"] == ["x2", "x3"]
    assert study["stepwise"]["steps"][-1]["wilks"] == pytest.approx(
        study["manova"]["wilks"]["statistic"]
    )


def test_a_category_enters_whole():
    rng, codes = np.random.default_rng(0), np.arange(300) % 2
    level = np.where(rng.random(300) < 0.5, codes, rng.integers(3, size=300))
    x = np.column_stack([rng.normal(size=300), level == 1, level == 2])
    data = Dataset.checked(x, codes, "ab", blocks=[0, 1, 1])
    model = train(data, {"method": "lda", "select": "stepwise", "p_to_enter": 0.001})
    assert model.card()["selected"] == ["x2", "x3"]


def test_selection_is_repeated_inside_each_fold():
    noise = (np.random.default_rng(seed).normal(size=(40, 500)) for seed in range(6))
    models = (fit(x, np.arange(40) % 2, method="lda", select="stepwise") for x in noise)
    assert np.mean([model.validation.summary["accuracy"] for model in models]) < 0.62
