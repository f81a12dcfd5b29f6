from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from separatrix import Dataset, Summary, fit, plan_for, streaming, train, update
from tests.samples import codes_of, gaussian, quick

SPLITS = {
    "method": st.sampled_from(["lda", "qda"]),
    "offset": st.sampled_from([0, 1e9]),
    "by_class": st.booleans(),
    "cuts": st.lists(st.integers(150, 299), min_size=1, max_size=5, unique=True),
}


def pieces(offset, by_class, cuts):
    x, labels, _ = gaussian(300, 4, apart=0.5)
    order = labels.argsort() if by_class else np.arange(300)
    return x + offset, labels, np.split(order, sorted(cuts))


def summary_of(x, labels, place, options):
    classes, codes = np.unique(labels, return_inverse=True)
    return Summary.of(Dataset.checked(x, codes, classes.tolist()), plan_for(options), [place])


def assert_same(found, expected, x):
    for output in "posterior", "discriminant", "canonical":
        assert_allclose(
            getattr(found.predict(x), output), getattr(expected.predict(x), output), 0, 1e-9
        )


@quick
@given(**SPLITS)
def test_a_streamed_fit_equals_the_whole(method, **split):
    (x, labels, parts), options = pieces(**split), {"method": method}
    summaries = [summary_of(x[rows], labels[rows], i, options) for i, rows in enumerate(parts)]
    model = train(reduce(Summary.merge, summaries).folds(), options)
    assert_same(model, fit(x, labels, **options), x)


@quick
@given(**SPLITS)
def test_an_updated_fit_equals_the_whole(method, **split):
    x, labels, (first, *later) = pieces(**split)
    model = fit(x[first], labels[first], method=method)
    for rows in later:
        model = update(model, x[rows], labels[rows])
    assert_same(model, fit(x, labels, method=method), x)


def test_a_wide_model_updates_exactly():
    x, labels, _ = gaussian(60, 50, apart=0.2)
    options = {"method": "lda", "shrinkage": 0.3}
    model = update(fit(x[:20], labels[:20], **options), x[20:30], labels[20:30])
    assert_same(model, fit(x[:30], labels[:30], **options), x)
    assert_same(update(model, x[30:], labels[30:]), fit(x, labels, **options), x)


def test_the_sample_is_bounded_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(streaming, "SAMPLE_CELLS", 1)
    x, labels, _ = gaussian(30_000, 3)
    labels[-10:] = "c9"
    parts = np.split(np.arange(30_000), 10)
    summary = reduce(
        Summary.merge, (summary_of(x[r], labels[r], i, {}) for i, r in enumerate(parts))
    )
    sample = summary.folds().rows
    assert 0.99 * streaming.LEAST_SAMPLE_ROWS < len(sample) <= streaming.LEAST_SAMPLE_ROWS
    assert (sample.codes == 3).sum() == 10
    assert np.median(sample.numbers) == pytest.approx(1500, abs=150)
    found, whole = (
        model.validation.summary for model in (train(summary.folds(), {}), fit(x, labels))
    )
    assert np.sum(found["confusion"]) == 30_000
    assert found["accuracy"] == pytest.approx(whole["accuracy"], abs=0.03)


def test_a_new_class_makes_room_in_the_default_priors():
    x, labels, _ = gaussian(100, 2, classes=2)
    model = fit(x[:90], labels[:90], method="lda", priors={"c1": 0.01}, threshold={"c1": 0.2})
    updated = update(model, x[90:], ["new"] * 10)
    assert updated.card()["priors"] == pytest.approx({"c0": 0.891, "c1": 0.009, "new": 0.1})
    assert codes_of(updated) == ["defaults_changed"]
