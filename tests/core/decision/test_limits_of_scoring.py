"""Rows and batches that are unlike the training rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from separatrix import SeparatrixError, fit, update
from separatrix.analysis import analyse
from tests.samples import bundled, gaussian, message_of

FLOWER = [5.1, 3.5, 1.4, 0.2]
OPTIONS = [{}, {"method": "qda"}, {"method": "kernel"}, {"transform": "yeo_johnson"}]


def iris_model(**options):
    x, labels, names = bundled("iris")
    return fit(x, labels, features=names, **options)


@pytest.mark.parametrize("options", OPTIONS)
def test_an_absurd_row_has_no_class(options):
    absurd = [[5.1, 3.5, 1.4, -999], np.multiply(FLOWER, 10), bundled("iris").x.sum(axis=0)]
    model = iris_model(**options)
    answer = model.predict([FLOWER, *absurd])
    assert answer.labels.tolist() == ["setosa", None, None, None]
    assert answer.out_of_range.tolist() == [False, True, True, True]
    assert np.isfinite(answer.posterior).all()
    assert "petal width" in message_of(model.predict(absurd[:1]), "out_of_range")
    assert None not in model.predict(absurd, out_of_range="score").labels.tolist()


def test_a_missing_code_need_not_be_as_far_out_as_a_measurement():
    rng = np.random.default_rng(0)
    age, weight = rng.uniform(18, 90, 300), rng.lognormal(4.3, 0.3, 300)
    model = fit(np.column_stack([age, weight]), np.arange(300) % 2, method="lda")
    rows = [[-99, 70], [40, 999], [40, -999], [99, 70], [110, 400]]
    assert model.predict(rows).far_rows.tolist() == [0, 1, 2]
    assert [model.predict([row]).out_of_range[0] for row in rows] == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, csr_array])
def test_it_is_found_anywhere_in_a_batch(form):
    x = np.tile(FLOWER, (20_000, 1))
    x[[0, 777, 19_999], [3, 0, 2]] = 9999
    assert iris_model(method="lda").predict(form(x)).far_rows.tolist() == [0, 777, 19_999]


@pytest.mark.parametrize("shape", [(40, 8), (500, 30), (60, 300)])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.normal(size=size),
        lambda rng, size: rng.lognormal(0, 2, size),
        lambda rng, size: rng.standard_t(3, size),
        lambda rng, size: rng.pareto(1.5, size),
        lambda rng, size: rng.poisson(0.1, size),
        lambda rng, size: rng.lognormal(size=size) * (rng.random(size) < 0.1),
    ],
)
def test_genuine_rows_keep_their_class(draw, shape):
    rng, lost = np.random.default_rng(0), []
    for _ in range(5):
        labels = np.arange(shape[0]) % 2
        model = fit(draw(rng, shape), labels, method="lda", shrinkage=0.5, validation="none")
        lost.append(model.predict(draw(rng, (1000, shape[1]))).out_of_range.mean())
    assert np.mean(lost) < 0.002


def test_an_update_widens_the_range():
    x, labels, _ = gaussian(90, 3)
    model, far = fit(x, labels, method="lda"), x[:30] + 500
    assert model.predict(far).out_of_range.all()
    assert not update(model, far, ["new"] * 30).predict(far).out_of_range.any()


def clinic(rng, rows, prevalence):
    sick = np.arange(rows) < prevalence * rows
    return rng.normal(size=(rows, 10)) + 0.7 * sick[:, None], np.where(sick, "sick", "well")


@pytest.mark.parametrize("seed", range(3))
def test_prevalence_survives_a_feature_that_moved(seed):
    rng = np.random.default_rng(seed)
    model, batch = fit(*clinic(rng, 1000, 0.5)), clinic(rng, 5000, 0.01)[0]
    assert not model.prevalence(batch).shifted
    batch[:, 3] += 2
    found = model.prevalence(batch)
    assert found.shifted == ("x4",)
    assert found.shares[0] == pytest.approx(0.01, abs=0.01)
    assert_allclose(model.predict(batch, priors="estimate").priors, found.shares)


def test_the_interval_of_prevalence_allows_for_an_overfitted_model():
    covered = []
    for rng in map(np.random.default_rng, range(100)):
        model = fit(*clinic(rng, 100, 0.5), method="lda")
        low, high = model.prevalence(clinic(rng, 2000, 0.03)[0]).interval[0]
        covered.append(low <= 0.03 <= high)
    assert np.mean(covered) >= 0.88


def test_a_batch_that_fits_no_mixture_is_refused():
    rng = np.random.default_rng(0)
    model, batch = fit(*clinic(rng, 1000, 0.5)), clinic(rng, 2000, 0.01)[0]
    with pytest.raises(SeparatrixError) as refusal:
        model.prevalence(batch + np.resize([2, -2, 1, -1, 3], 10))
    assert refusal.value.code == "drift"


def test_an_outlier_cannot_hide_in_a_small_table():
    x, labels, _ = gaussian(20, 8, classes=2)
    x[4, 2] = 500
    assert 5 in [row["row"] for row in analyse(fit(x, labels))["outliers"]["rows"]]


def test_a_rare_level_is_judged_on_its_measurements():
    x, labels, _ = gaussian(400, 3, classes=2, seed=1)
    x[:2] = x[2::2].mean(axis=0), x[3::2].mean(axis=0)
    x = np.column_stack([x, np.arange(400) < 2])
    model = fit(x, labels, method="lda")
    assert not {1, 2} & {row["row"] for row in analyse(model)["outliers"]["rows"]}
    assert None not in model.predict(x[:2], min_typicality=0.05).labels.tolist()
    assert model.predict(x[:1] + np.array([6, 6, -6, 0]), min_typicality=0.05).labels[0] is None
