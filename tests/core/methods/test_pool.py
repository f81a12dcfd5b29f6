"""What `auto` chooses, how well that does on new rows, and that a pool is a whole model."""

from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge as TheirKernelRidge
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

import separatrix
from separatrix import Dataset, Summary, fit, plan_for, train, update
from separatrix.data.sample import RowSample, Scheme
from separatrix.methods.centroids import ShrunkenCentroids
from separatrix.methods.kernel_ridge.method import KernelRidge
from separatrix.methods.kernel_ridge.relevance import relevance
from separatrix.methods.kernel_ridge.ridge import solver
from tests.samples import bundled, codes_of, gaussian


def rings(rows, seed=0):
    """One class around the other, and two features of noise."""
    x, labels = make_circles(rows, noise=0.2, factor=0.4, random_state=seed)
    return np.hstack([x, np.random.default_rng(seed).normal(size=(rows, 2))]), labels


NEW = rings(2000, seed=99)


def loss(model, x=NEW[0], labels=NEW[1]):
    return log_loss(labels, model.predict(x).posterior)


def sample_of(x, labels):
    return RowSample(Dataset.labelled(x, labels)[0], Scheme())


@pytest.fixture(scope="module")
def pool():
    return fit(*rings(400))


def test_a_pool_learns_what_lda_cannot_and_says_so(pool):
    card = pool.card()
    assert loss(pool) < 0.25 < 0.68 < card["validation"]["baselines"]["lda"]["log_loss"]
    assert (card["method"], card["holds_rows"]) == ("pool", True)
    weights = [member["weight"] for member in card["members"]]
    assert len(weights) > 1
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1)
    gain = card["validation"]["gain_over_lda"]
    assert f"{gain:.0%} lower than that of plain LDA" in card["summary"]


@pytest.mark.parametrize("rows", [150, 400])
def test_the_lda_beside_it_is_what_method_lda_validates_at(rows):
    ours, lda = (fit(*rings(rows), method=m, validation="kfold") for m in ("auto", "lda"))
    beside = ours.validation.summary["baselines"]["lda"]
    assert beside["log_loss"] == pytest.approx(lda.validation.summary["log_loss"], abs=1e-9)


@pytest.mark.parametrize("rows", [120, 320])
def test_validation_does_not_flatter_it(rows):
    models = [fit(*rings(rows, seed)) for seed in range(5)]
    reported = np.mean([model.validation.summary["log_loss"] for model in models])
    assert reported > 0.9 * np.mean([loss(model) for model in models])


@pytest.mark.parametrize("shape", [(60, 4, 3), (100, 10, 2), (200, 20, 3)])
def test_gaussian_data_ends_as_lda(shape):
    for seed in range(4):
        model = fit(*gaussian(*shape, seed=seed)[:2], validation="none")
        assert model.card()["members"] == [{"method": "lda", "weight": 1}]
        assert not model.holds_rows


@pytest.mark.parametrize(("rows", "features", "classes"), [(100, 2, 2), (200, 4, 5), (90, 200, 3)])
def test_noise_ends_at_the_class_shares(rows, features, classes):
    labels, ratios = np.arange(rows + 900) % classes, []
    for seed in range(4):
        x = np.random.default_rng(seed).normal(size=(len(labels), features))
        model = fit(x[:rows], labels[:rows], validation="none")
        ratios.append(loss(model, x[rows:], labels[rows:]) / np.log(classes))
    assert np.mean(ratios) < 1.03


def test_it_beats_lda_on_real_data():
    x, labels, _ = bundled("breast_cancer")
    peer = LinearDiscriminantAnalysis().fit(x[::2], labels[::2]).predict_proba(x[1::2])
    model = fit(x[::2], labels[::2], validation="none")
    assert loss(model, x[1::2], labels[1::2]) < 0.8 * log_loss(labels[1::2], peer)


def subjects(count, seed):
    """Six near copies of each subject, one after another."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    x = (rng.normal(size=(count, 6)) + 0.6 * labels[:, None]).repeat(6, axis=0)
    return x + 0.1 * rng.normal(size=x.shape), labels.repeat(6)


def test_undeclared_replicates_fool_neither_the_model_nor_its_validation():
    model, lda, new = fit(*subjects(50, 0)), fit(*subjects(50, 0), method="lda"), subjects(500, 1)
    assert "replicates" in codes_of(model)
    assert loss(model, *new) < 1.1 * loss(lda, *new)
    assert model.validation.summary["log_loss"] > 0.75 * loss(model, *new)
    copy = separatrix.from_state(separatrix.plain(separatrix.to_state(model)))
    assert_allclose(copy.predict(new[0]).posterior, model.predict(new[0]).posterior, atol=1e-9)


@pytest.mark.parametrize("table", [rings(150), bundled("wine")[:2], subjects(50, 0)])
def test_the_path_for_one_row_equals_that_for_many(table):
    model, rows = fit(*table, validation="none"), table[0][::25] * 1.05
    assert model.method == "pool"
    alone = [model.predict(row[None]).discriminant[0] for row in rows]
    assert_allclose(alone, model.predict(rows).discriminant, atol=1e-9)


def test_units_and_offsets_do_not_matter():
    (x, labels), units = rings(150), np.array([1e-6, 1e3, 1, 1e9])
    plain, scaled = (fit(x, labels), fit((x + 100) * units, labels))
    expected = plain.predict(NEW[0]).posterior
    assert_allclose(scaled.predict((NEW[0] + 100) * units).posterior, expected, atol=1e-5)


def test_a_row_with_gaps_is_not_judged_with_false_confidence(pool):
    x = NEW[0].copy()
    x[:, 3] = np.nan
    assert loss(pool, x) < 1.15 * loss(pool)
    x[:, 0] = np.nan
    assert loss(pool, x) < 0.85


def test_contributions_go_to_the_features_that_matter(pool):
    parts = np.abs(np.diff(pool.predict(NEW[0][:200]).contributions, axis=1)).mean(axis=(0, 1))
    assert parts[:2].min() > 5 * parts[2:4].max()


def test_prevalence_is_estimated_from_its_likelihoods(pool):
    rows = np.vstack([NEW[0][NEW[1] == 0], NEW[0][NEW[1] == 1][:111]])
    assert pool.prevalence(rows).shares[1] == pytest.approx(0.1, abs=0.03)


def test_an_update_teaches_its_kernels():
    x, labels = rings(600)
    small = fit(x[:100], labels[:100], validation="none")
    updated = update(small, x[100:], labels[100:])
    assert loss(updated) < loss(small)
    assert updated.card()["members"] == small.card()["members"]


def test_a_streamed_table_past_the_landmark_budget_gives_a_bounded_pool():
    x, labels = rings(20_000)
    parts = (Dataset.checked(x[i::2], labels[i::2], ["0", "1"]) for i in (0, 1))
    summaries = (Summary.of(part, plan_for({}), [i]) for i, part in enumerate(parts))
    model = train(reduce(Summary.merge, summaries).folds(), {})
    assert loss(model) < 0.2
    assert model.validation.summary["log_loss"] == pytest.approx(loss(model), rel=0.2)
    assert np.sum(model.validation.held_out.weights) == pytest.approx(20_000)
    assert all(member.width <= 1_000 for member in model.pipeline.head.members)


@pytest.mark.parametrize("table", [rings(200), gaussian(30, 80)[:2]], ids=["narrow", "wide"])
def test_without_rows_nothing_in_the_state_has_a_line_for_each_row(table):
    def lengths(node):
        if isinstance(node, np.ndarray):
            return [len(node)] * (node.ndim > 1)
        children = node.values() if hasattr(node, "values") else node
        is_leaf = not isinstance(node, list | tuple) and not hasattr(node, "values")
        return [] if is_leaf else [n for child in children for n in lengths(child)]

    model = fit(*table, keep_rows=False)
    assert not model.holds_rows
    assert max(lengths(separatrix.to_state(model))) <= 4


def test_a_class_of_one_row_is_said_not_to_be_validated():
    x, labels = rings(320)
    assert "class_not_validated" in codes_of(fit(x, [2, *labels[1:]]))


def test_leave_one_out_is_honoured_with_one_gaussian_model():
    card = fit(*rings(30), validation="loo").card()
    assert (len(card["members"]), card["validation"]["method"]) == (1, "loo")


def test_a_kernel_member_is_kernel_ridge_regression():
    x, labels = rings(80)
    head = KernelRidge("rbf", 0, 1, 0.1).fit(sample_of(x, labels))
    scale = StandardScaler().fit(x).transform
    gamma = 1 / cdist(scale(x), scale(x), "sqeuclidean").mean()
    peer = TheirKernelRidge(alpha=0.1, kernel="rbf", gamma=gamma)
    expected = peer.fit(scale(x), np.eye(2)[labels] - 0.5).predict(scale(NEW[0]))
    assert_allclose(head.log_likelihoods(NEW[0]).T, expected, atol=1e-9)


def test_with_landmarks_it_minimises_the_same_penalised_squares():
    rng = np.random.default_rng(0)
    x, targets, weights = rng.normal(size=(50, 3)), rng.normal(size=(50, 2)), rng.random(50) + 0.5
    kernel = np.exp(-cdist(x, x[:10], "cityblock"))
    dual = solver(kernel.copy(), np.arange(10), targets, weights)(0.3)
    gradient = kernel.T * weights @ (kernel @ dual - targets) + 0.3 * kernel[:10] @ dual
    assert_allclose(gradient, 0, atol=1e-9)


@pytest.mark.parametrize("features", [5, 40])
def test_relevance_is_the_size_of_the_fitted_functions_gradient(features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, features))
    targets, width = np.eye(2)[(x[:, 0] > 0) * 1] - 0.5, cdist(x, x).mean()
    dual = np.linalg.solve(np.exp(-cdist(x, x) / width) + 0.1 * np.eye(40), targets)
    ahead, behind = (
        np.array([np.exp(-cdist(x + step, x) / width) @ dual for step in h * np.eye(features)])
        for h in (1e-5, -1e-5)
    )
    sizes = np.linalg.norm(ahead - behind, axis=(1, 2))
    assert_allclose(relevance(x, targets, rounds=1), sizes / sizes.max(), rtol=1e-5)


def test_shrunken_centroids_follow_the_paper():
    x, labels, _ = gaussian(30, 40, apart=0.5)
    groups = x.reshape(10, 3, 40)
    spread = np.sqrt(groups.var(axis=0, ddof=1).mean(axis=0))
    errors = np.sqrt(1 / 10 - 1 / 30) * spread
    d = (groups.mean(axis=0) - x.mean(axis=0)) / errors
    centroids = x.mean(axis=0) + errors * np.sign(d) * np.maximum(np.abs(d) - 2, 0)
    expected = softmax(-cdist(x / spread, centroids / spread, "sqeuclidean") / 2, axis=1)
    head = ShrunkenCentroids(2.0).fit(sample_of(x, labels))
    assert_allclose(softmax(head.log_likelihoods(x).T, axis=1), expected, atol=1e-9)
