import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx  # noqa: PT013

from separatrix import SeparatrixError, fit
from tests.samples import B, C, gaussian

THREE = fit(C.x, C.labels, method="lda")
TWO = fit(B.x, B.labels, method="lda")
GRID = np.random.default_rng(0).uniform(-1, 7, size=(2000, 2))


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (None, [4 / 12, 5 / 12, 3 / 12]),
        ("uniform", [1 / 3] * 3),
        ({"a": 0.2}, [0.2, 0.5, 0.3]),
        ({"a": 0.33, "b": 0.33, "c": 0.33}, [1 / 3] * 3),
        ({"a": 0, "b": 1, "c": 0}, [0, 1, 0]),
        ({"a": [0.2, 0.6], "b": 0.1}, [[0.2, 0.1, 0.7], [0.6, 0.1, 0.3]]),
    ],
)
def test_forms_of_priors(priors, expected):
    assert_allclose(THREE.predict(GRID[:2], priors=priors).priors, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"priors": {"z": 0.5}},
        {"priors": {"a": -0.2, "b": 1.2}},
        {"priors": {"a": 0.5, "b": 0.4}},
        {"priors": {"a": 1}},
        {"priors": {"a": float("nan")}},
        {"priors": {"a": True}},
        {"priors": {"a": [0.5, True]}},
        {"priors": {"a": "0.5"}},
        {"priors": {"a": [0.5]}},
        {"priors": {"a": [0.5, 1.5]}},
        {"priors": [0.5, 0.5]},
        {"priors": "even"},
        {"priors": "estimate"},
        {"costs": {"a": 3}},
        {"costs": {"a": {"b": float("inf")}}},
        {"threshold": {"a": 2}},
        {"threshold": {"a": 0.2}, "costs": {}},
        {"min_posterior": 2},
        {"outputs": ["everything"]},
        {"prior": {"a": 0.5}},
    ],
    ids=str,
)
def test_bad_decision_options_are_refused(options):
    with pytest.raises(SeparatrixError):
        TWO.predict(GRID[:2], **options)


def test_stored_defaults_are_replaced_and_cleared_but_never_changed():
    model = fit(C.x, C.labels, method="lda", priors={"a": 0.1, "b": 0.1, "c": 0.8})
    assert model.predict(GRID, priors={"a": 0.55}).priors == approx([0.55, 0.05, 0.4])
    assert model.predict(GRID, priors=None).priors == approx([4 / 12, 5 / 12, 3 / 12])
    assert model.predict(GRID).priors == approx([0.1, 0.1, 0.8])


def test_the_class_is_the_likeliest_and_a_zero_prior_rules_one_out():
    answer = THREE.predict(GRID, priors={"a": 0})
    assert_array_equal(answer.decided, answer.posterior.argmax(axis=1))
    assert not answer.posterior[:, 0].any()


def test_costs_minimise_expected_cost_and_equal_a_threshold():
    costly = TWO.with_defaults(costs={"b": {"a": 4}})
    answer = costly.predict(GRID)
    assert_allclose(answer.expected_cost, answer.posterior[:, ::-1] * [4, 1])
    assert_array_equal(answer.labels, np.where(answer.posterior[:, 1] > 0.2, "b", "a"))
    assert_array_equal(answer.labels, TWO.predict(GRID, threshold={"b": 0.2}).labels)
    assert_array_equal(costly.predict(GRID, threshold={"b": 0.5}).labels, TWO.predict(GRID).labels)


def test_an_unsure_row_has_no_class():
    answer = THREE.predict(GRID, min_posterior=0.8)
    assert_array_equal(
        [label is None for label in answer.labels], answer.posterior.max(axis=1) < 0.8
    )


def test_log_posteriors_survive_underflow():
    answer = TWO.predict([[5000, 2]])
    assert answer.posterior[0, 0] == 0
    assert answer.log_posterior[0, 0] == approx(-np.diff(answer.discriminant)[0, 0])


@pytest.mark.parametrize(
    ("width", "options"), [(8, {"method": "lda"}), (8, {"method": "qda"}), (150, {"method": "lda"})]
)
def test_typicality_of_genuine_rows_is_about_uniform(width, options):
    below = []
    for seed in range(12):
        x, labels, _ = gaussian(360, width, seed=seed)
        answer = fit(x[:60], labels[:60], **options).predict(x[60:])
        below.append(answer.typicality[np.arange(300), np.arange(300) % 3] < 0.1)
    assert 0.03 < np.mean(below) < 0.13


def study_and_batch(seed, share=0.08, rows=2000):
    rng = np.random.default_rng(seed)
    labels, sick = np.arange(1000) % 2, rng.random(rows) < share
    model = fit(
        rng.normal(size=(1000, 4)) + 1.2 * labels[:, None], labels, method="lda", validation="none"
    )
    return model, rng.normal(size=(rows, 4)) + 1.2 * sick[:, None]


def test_prevalence_is_recovered_and_its_interval_covers():
    found = [model.prevalence(batch) for model, batch in map(study_and_batch, range(200))]
    assert np.mean([abs(one.shares[1] - 0.08) < 0.02 for one in found]) > 0.9
    assert (
        0.91 <= np.mean([one.interval[1, 0] < 0.08 < one.interval[1, 1] for one in found]) <= 0.99
    )
    assert not any(one.warnings for one in found)


def test_an_absent_class_has_a_tight_interval():
    model, batch = study_and_batch(0, share=0)
    assert model.prevalence(batch).interval[1, 1] < 0.03


def test_estimated_priors_are_applied_and_drift_is_reported():
    model, batch = study_and_batch(0)
    assert model.predict(batch, priors="estimate").priors == approx(model.prevalence(batch).shares)
    assert "atypical_rows" in [notice.code for notice in model.prevalence(2 * batch).warnings]


def test_a_batch_between_the_classes_makes_the_estimates_disagree():
    x, labels, _ = gaussian(3000, 2, classes=2, seed=3, apart=0)
    x[labels == "c1"] += 1
    model = fit(x, labels, method="lda")
    batch = 0.1 * x[labels == "c0"] + 0.4
    assert "estimates_disagree" in [notice.code for notice in model.prevalence(batch).warnings]
