import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from separatrix import SeparatrixError, fit
from separatrix.methods.gaussian.method import Gaussian
from separatrix.methods.gaussian.sweep import sweep
from separatrix.tuning.calibration import HeldOut
from tests.samples import bundled, codes_of, gaussian, quick


@quick
@given(
    seed=st.integers(0, 999),
    width=st.sampled_from([3, 12, 40]),
    pooling=st.sampled_from([0, 0.5, 1]),
    target=st.sampled_from(["diagonal", "spherical"]),
)
def test_a_sweep_equals_one_fit_for_each_shrinkage(seed, width, pooling, target):
    x, labels, _ = gaussian(33, width, seed=seed)
    grid = [0, 1e-3, 0.5, 1][width == 40 :]
    options = {"pooling": pooling, "shrinkage_target": target, "validation": "none"}
    models = [fit(x[3:], labels[3:], shrinkage=value, **options) for value in grid]
    estimators = [Gaussian(pooling, value, target) for value in grid]
    swept, _ = sweep(models[0].pipeline.head.covariances, x[:3], estimators)
    for scores, model in zip(swept, models, strict=True):
        assert_allclose(
            log_softmax(scores.T, axis=1), model.predict(x[:3]).log_posterior, 1e-6, 1e-7
        )


@pytest.mark.parametrize("inflation", [0.3, 1, 40, 1e7])
def test_the_temperature_minimises_log_loss(inflation):
    rng, codes = np.random.default_rng(0), np.arange(4000) % 2
    half_ratio = inflation * (rng.normal(size=4000) + 2 * codes - 1)
    scores = np.array([-half_ratio, half_ratio])
    found = HeldOut.of(scores[None], codes, np.ones(4000), np.full(2, 0.5)).temperatures()[0]
    best = minimize_scalar(
        lambda t: np.logaddexp(0, (2 - 4 * codes) * half_ratio / np.exp(t)).mean(), bounds=(-3, 20)
    )
    assert found == pytest.approx(np.exp(best.x), rel=0.01)


def test_auto_keeps_plain_lda_where_it_is_the_true_model():
    models = [
        fit(*gaussian(300, 5, seed=seed, apart=0.6)[:2], validation="none") for seed in range(10)
    ]
    chosen = {(m.method, m.options["shrinkage"], m.pipeline.temperature) for m in models}
    assert chosen == {("lda", 0, 1)}


def test_auto_goes_quadratic_where_spreads_differ_and_shows_its_rivals():
    x, labels, _ = gaussian(400, 3, classes=2, apart=0.2)
    x[labels == "c1"] *= 3
    card = fit(x, labels).card()
    assert card["members"][0]["method"] == "rda"
    assert {row["method"] for row in card["candidates"]} >= {"lda", "rda", "rbf", "laplacian"}
    baselines = card["validation"]["baselines"]
    assert card["validation"]["log_loss"] < baselines["logistic"]["log_loss"]
    assert baselines["majority"] == pytest.approx({"accuracy": 0.5, "log_loss": np.log(2)})


def test_auto_mends_the_overconfidence_that_a_named_method_only_reports():
    x, labels, _ = gaussian(2080, 60, classes=2, apart=0.2)
    textbook, tuned = (fit(x[:80], labels[:80], method=method) for method in ("lda", "auto"))
    assert "overconfident" in codes_of(textbook)
    assert textbook.pipeline.temperature == 1
    peer = LinearDiscriminantAnalysis().fit(x[:80], labels[:80]).predict_proba(x[80:])
    assert tuned.evaluate(x[80:], labels[80:])["log_loss"] < 0.3 * log_loss(labels[80:], peer)


def test_calibration_can_be_forced_on_or_off():
    x, labels, _ = gaussian(60, 200, apart=0.2)
    assert fit(x, labels, calibration="off").pipeline.temperature == 1
    assert fit(*bundled("iris")[:2], method="lda", calibration="on").pipeline.temperature != 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "lad"}, "method"),
        ({"shrinkge": 0.1}, "shrinkage"),
        ({"shrinkage": 1.5}, "shrinkage"),
        ({"shrinkage": True}, "shrinkage"),
        ({"folds": 2.5}, "folds"),
        ({"method": "lda", "pooling": 0.5}, "pooling"),
        ({"method": "qda", "components": 1}, "components"),
        ({"method": "lda", "kernel": "rbf"}, "kernel"),
        ({"method": "kernel", "degree": 3}, "polynomial"),
        ({"method": "kernel", "shrinkage": 0}, "shrinkage"),
        ({"components": 3}, "components"),
        ({"pca_components": 5}, "pca_components"),
        ({"validation": "kfold", "test_size": 0.2}, "test_size"),
        ({"p_to_enter": 0.1}, "stepwise"),
        ({"threshold": {"setosa": 0.5}}, "two classes"),
        ({"priors": {"setosa": [0.5]}}, "by row"),
    ],
    ids=str,
)
def test_a_bad_option_or_combination_is_refused_by_name(options, named):
    with pytest.raises(SeparatrixError, match=named):
        fit(*bundled("iris")[:2], **options)
