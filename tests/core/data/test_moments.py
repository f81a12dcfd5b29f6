import numpy as np
import pytest
import scipy.special  # noqa: F401 (Loads every BLAS before any is counted.)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from separatrix import Dataset, SeparatrixError, fit
from separatrix.data import moments as moments_module
from separatrix.data.accumulate import moments_of
from separatrix.data.labels import encode_labels
from separatrix.data.moments import merge
from tests.samples import gaussian, quick


@quick
@given(
    seed=st.integers(0, 999),
    width=st.sampled_from([1, 4, 70]),
    offset=st.sampled_from([0, 1e9]),
    cuts=st.lists(st.integers(1, 59), max_size=4, unique=True),
)
def test_merged_parts_equal_numpy_on_all_rows(seed, width, offset, cuts):
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(size=(60, width)) + offset, np.sort(np.arange(60) % 3)
    weights = rng.integers(1, 4, 60)
    data = Dataset.checked(x, codes, "abc", weights=weights)
    merged = merge([moments_of(data.take(rows)) for rows in np.split(np.arange(60), sorted(cuts))])
    for k, scatter in enumerate(merged.scatter.dense(by_class=True).by_class):
        rows, own = x[codes == k] - offset, weights[codes == k]
        assert_allclose(
            merged.origin - offset + merged.means[k], own @ rows / own.sum(), atol=1e-12
        )
        expected = np.cov(rows, rowvar=False, fweights=own) * (own.sum() - 1)
        assert_allclose(scatter, expected, atol=1e-10)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda x: x.repeat(2, axis=1)[:, ::2]])
def test_memory_order_does_not_matter_across_chunks(layout):
    x, labels, _ = gaussian(60_000, 20)
    found, expected = (
        fit(rows, labels, method="qda", validation="none") for rows in (layout(x), x)
    )
    assert_allclose(found.predict(x[:9]).discriminant, expected.predict(x[:9]).discriminant)


def test_many_classes_keep_only_the_pooled_scatter(monkeypatch):
    x, labels, _ = gaussian(600, 6, classes=30)
    options = {"method": "lda", "folds": 4, "weights": 1 + np.arange(600) % 7}
    expected = fit(x, labels, **options)
    monkeypatch.setattr(moments_module, "CLASS_SCATTER_CELLS", 100)
    found = fit(x, labels, **options)
    assert not found.moments.has_class_scatter
    assert_allclose(found.predict(x).posterior, expected.predict(x).posterior, atol=1e-10)
    assert found.validation.summary["confusion"] == expected.validation.summary["confusion"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([10, 2, -1, 2], [-1, 2, 10]),
        (["10", "2", "10"], ["2", "10"]),
        (["b", "B", "a"], ["B", "a", "b"]),
        (np.array(["b", "a"], dtype=object), ["a", "b"]),
        (["common"] * 4001 + ["rare"], ["common", "rare"]),
    ],
)
def test_classes_are_ordered_by_value_or_code_point(labels, classes):
    found, codes = encode_labels(labels)
    assert found.tolist() == classes
    assert found[codes].tolist() == list(labels)


@pytest.mark.parametrize(
    ("x", "labels", "code"),
    [
        ([1, 2, 3], "aab", "invalid_rows"),
        ([[1], [2, 3]], "ab", "invalid_rows"),
        ([["1"], ["2"]], "ab", "invalid_rows"),
        ([[1], [2], [3]], "ab", "length_mismatch"),
        ([[1], [2], [3]], "aaa", "too_few_classes"),
        ([[1], [2]], "ab", "too_few_rows"),
        ([[1], [1], [1]], "aab", "no_variation"),
        ([[1], [np.inf], [3]], "aab", "invalid_number"),
        ([[1], [1e200], [3]], "aab", "invalid_number"),
        ([[1], [2], [3]], [1, 2, np.nan], "missing_label"),
        (np.empty((0, 2)), [], "empty_table"),
    ],
)
def test_unusable_input_is_refused(x, labels, code):
    with pytest.raises(SeparatrixError) as refusal:
        fit(x, list(labels))
    assert refusal.value.code == code


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_threads_change_nothing_and_give_blas_back(method):
    x, labels, _ = gaussian(120_001, 20)
    found = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            before = threadpool_info()
            found.append(fit(x, labels, method=method, folds=4).predict(x).discriminant)
            assert threadpool_info() == before
    assert_allclose(*found, atol=1e-9)
