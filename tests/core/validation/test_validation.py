import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from separatrix import Dataset, SeparatrixError, fit, plan_for
from separatrix.analysis import analyse
from separatrix.data.folds import Folds
from separatrix.data.sample import RowSample
from separatrix.validation.baselines import _logistic
from tests import oracles
from tests.samples import codes_of, gaussian, quick

METHODS = st.sampled_from(["lda", "qda"])


def held_out_posteriors(model):
    return softmax(model.validation.held_out.log_likelihoods.T, axis=1)


@quick
@given(seed=st.integers(0, 999), method=METHODS, divisor=st.sampled_from(["unbiased", "mle"]))
def test_closed_form_leave_one_out_equals_refitting(seed, method, divisor):
    x, labels, _ = gaussian(20, 3, seed=seed, apart=0.5)
    weights = np.random.default_rng(seed).integers(1, 3, 20)
    options = {"method": method, "divisor": divisor}
    found = held_out_posteriors(fit(x, labels, weights=weights, validation="loo", **options))
    for i in range(20):
        refit = fit(x, labels, weights=weights - (np.arange(20) == i), validation="none", **options)
        assert_allclose(found[i], refit.predict(x[[i]], priors="uniform").posterior[0], atol=1e-8)


def test_a_row_that_a_direction_hangs_on_is_refitted():
    x, labels, _ = gaussian(21, 2, apart=0.5)
    model = fit(np.column_stack([x, np.arange(21) == 20]), labels, method="lda", validation="loo")
    expected = oracles.posterior(x[:20], labels[:20], x[20:], priors=np.ones(3))
    assert_allclose(held_out_posteriors(model)[20], expected[0])


@quick
@given(seed=st.integers(0, 999), method=METHODS, folds=st.integers(2, 7))
def test_fold_moments_equal_refitting(seed, method, folds):
    x, labels, _ = gaussian(60, 3, seed=seed, apart=0.5)
    options = {"method": method, "folds": folds, "seed": seed}
    sample = RowSample(Dataset.checked(x, np.arange(60) % 3, "abc"), plan_for(options).scheme)
    fold = Folds.of(sample).deal.part % folds
    expected = [
        oracles.posterior(
            x[fold != f], labels[fold != f], x[fold == f], np.ones(3), pooling=method == "lda"
        )
        for f in range(folds)
    ]
    assert_allclose(held_out_posteriors(fit(x, labels, **options)), np.vstack(expected), atol=1e-9)
    assert all(np.ptp(np.bincount(np.arange(60)[fold == f] % 3)) <= 2 for f in range(folds))


def test_holdout_is_stratified():
    x, labels, _ = gaussian(300, 3)
    found = fit(x, labels, method="lda", test_size=0.2).validation.summary
    assert (found["method"], np.sum(found["confusion"], axis=1).tolist()) == ("holdout", [20] * 3)


@pytest.mark.parametrize("method", ["auto", "lda", "qda", "rda", "kernel"])
@pytest.mark.parametrize("validation", ["auto", "kfold", "holdout"])
def test_tiny_classes_do_not_fail(method, validation):
    x, labels, _ = gaussian(33, 3)
    labels[:3] = "a1", "a2", "a2"
    model = fit(x, labels, method=method, validation=validation)
    assert model.validation.summary["per_class"]["a1"]["sensitivity"] is None
    assert validation == "holdout" or "class_not_validated" in codes_of(model)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("skewed", [False, True])
def test_metrics_equal_scikit_learn(classes, skewed):
    x, labels, _ = gaussian(800, 3, classes, apart=0.8)
    model, x, labels = fit(x[:200], labels[:200], method="lda"), x[200:], labels[200:]
    shares = np.arange(1, classes + 1) / sum(range(classes + 1))
    options = {"priors": dict(zip(model.classes, shares, strict=True))} if skewed else {}
    found, answer = model.evaluate(x, labels, **options), model.predict(x, **options)
    given = {"sample_weight": shares[np.arange(600) % classes] if skewed else None}

    assert found["confusion"] == metrics.confusion_matrix(labels, answer.labels).tolist()
    assert found["accuracy"] == approx(metrics.accuracy_score(labels, answer.labels, **given))
    assert found["balanced_accuracy"] == approx(
        metrics.balanced_accuracy_score(labels, answer.labels)
    )
    assert found["kappa"] == approx(metrics.cohen_kappa_score(labels, answer.labels, **given))
    assert found["log_loss"] == approx(metrics.log_loss(labels, answer.posterior, **given))
    brier = metrics.brier_score_loss(labels, answer.posterior, scale_by_half=False, **given)
    assert found["brier"] == approx(brier / 2 if classes == 2 else brier)
    plain = model.predict(x).posterior
    auc = metrics.roc_auc_score(labels, plain[:, 1] if classes == 2 else plain, multi_class="ovo")
    assert found["auc"] == approx(auc)
    for average in "macro", "micro", "weighted":
        expected = metrics.precision_recall_fscore_support(
            labels, answer.labels, average=average, **given
        )
        assert [found[average][rate] for rate in ("ppv", "sensitivity", "f1")] == approx(
            expected[:3]
        )
    (tn, fp), (fn, _) = metrics.multilabel_confusion_matrix(labels, answer.labels, **given)[1]
    assert found["per_class"]["c1"]["specificity"] == approx(tn / (tn + fp))
    assert found["per_class"]["c1"]["npv"] == approx(tn / (tn + fn))


def test_intervals_on_a_test_set_are_wilsons():
    x, labels, _ = gaussian(300, 3, classes=2, apart=0.5)
    found = fit(x[:100], labels[:100], method="lda").evaluate(x[100:], labels[100:])
    expected = binomtest(int(np.trace(found["confusion"])), 200).proportion_ci(method="wilson")
    assert found["intervals"]["accuracy"] == approx(list(expected))


def test_the_interval_of_ppv_at_a_low_prevalence_covers():
    x, labels, _ = gaussian(200_000, 3, classes=2, apart=2)
    model, options = fit(x[:400], labels[:400], method="lda"), {"priors": {"c1": 0.02}}
    options["threshold"] = {"c1": 0.05}
    truth = model.evaluate(x, labels, **options)["per_class"]["c1"]["ppv"]
    cohorts = (slice(start, start + 300) for start in range(0, 45_000, 300))
    found = (model.evaluate(x[c], labels[c], **options)["per_class"]["c1"] for c in cohorts)
    assert (
        np.mean([low < truth < high for low, high in (f["intervals"]["ppv"] for f in found)]) > 0.9
    )


def test_cut_offs_reach_their_sensitivity_when_used_as_thresholds():
    x, labels, _ = gaussian(400, 3, classes=2, apart=0.6)
    model, priors = fit(x, labels, method="lda"), {"c1": 0.01}
    roc = analyse(model, priors=priors)["validation"]["roc"]["c1"]
    for point in roc["youden"], roc["at_sensitivity"]["0.95"]:
        found = analyse(model, priors=priors, threshold={"c1": point["threshold"]})["validation"]
        assert found["per_class"]["c1"]["sensitivity"] == approx(point["sensitivity"])
        assert found["per_class"]["c1"]["specificity"] == approx(point["specificity"])
    assert roc["at_sensitivity"]["0.95"]["sensitivity"] == approx(0.95)


def test_a_cohort_may_lack_classes_but_not_add_them():
    x, labels, _ = gaussian(90, 3)
    model, some = fit(x, labels, method="lda"), labels != "c0"
    found = model.evaluate(x[some], labels[some], min_posterior=0.9)
    assert found["per_class"]["c0"]["sensitivity"] is None
    assert np.sum(found["confusion"]) + found["abstained"] == 60
    with pytest.raises(SeparatrixError, match="'other'"):
        model.evaluate(x[:1], ["other"])


def test_kept_scores_are_bounded_but_the_card_counts_every_row():
    model = fit(*gaussian(45_000, 2)[:2], method="lda")
    assert len(model.validation.held_out.codes) <= 20_000
    assert np.sum(model.validation.summary["confusion"]) == 45_000
    assert np.sum(analyse(model)["validation"]["confusion"]) == 45_000


@pytest.mark.parametrize("width", [4, 90])
def test_the_logistic_baseline_equals_scikit_learn(width):
    x, codes = scale(gaussian(60, width, apart=0.4).x), np.arange(60) % 3
    data = Dataset.checked(x, codes, "abc")
    expected = LogisticRegression(tol=1e-8).fit(x, codes).predict_proba(x)
    assert_allclose(np.exp(_logistic(data, data)).T, expected, atol=5e-3)
