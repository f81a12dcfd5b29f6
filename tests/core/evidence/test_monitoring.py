"""The monitor's statistics, on simulated traffic whose truth is known."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import separatrix
from benchmarks.monitor import POPULATIONS, PRIOR, Population, codes, rates
from separatrix import evidence
from tests.kinds import KINDS, sample_for
from tests.samples import gaussian

LARGE = Population(3_000, 3_000)
FIRST = np.arange(10) == 0


@cache
def trained(method="lda", validation="auto"):
    options = {"method": method, "validation": validation}
    return Population(3_000, 3_000, options=options).model(np.random.default_rng(0))


def traffic(share=PRIOR, shift=0, rows=3_000):
    return LARGE.traffic(np.random.default_rng(1), share, shift, rows)


@pytest.mark.parametrize(
    "name", ["500 + 500 rows, 10 features", "1,450 + 50 rows, one informative feature of 3"]
)
def test_changes_are_reported_for_what_they_are_and_calm_is_not(name):
    found = rates(POPULATIONS[name], runs=40, windows=1)
    assert found["Outbreak: reported"] >= 0.9 <= found["Shift: reported"]
    assert found["interval covers"] >= 0.9
    for false in "Calm: any warning, ever", "taken for drift", "taken for an outbreak":
        assert found[false] <= 0.05


@pytest.mark.parametrize("kind", [("lda", "auto"), ("lda", "none"), ("qda", "auto")])
@pytest.mark.parametrize("shift", [0.5, -2, 8, 1_000])
@pytest.mark.parametrize("share", [PRIOR, 0.3])
def test_a_shifted_feature_is_measured_and_spares_the_prevalence(kind, shift, share):
    found = evidence.monitor(trained(*kind), traffic(share, shift * FIRST))
    features = found["features"].values()
    assert_allclose([one["shift"] for one in features], shift * FIRST, rtol=0.03, atol=0.07)
    assert [one["drifted"] for one in features] == FIRST.tolist()
    assert found["prevalence"]["sick"] == pytest.approx(share, abs=0.025)
    assert codes(found) == {"drift"} | ({"prevalence_differs"} if share != PRIOR else set())


@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("shift", [0.15, 0.5, [0.5] * 5 + [0] * 5])
def test_features_that_move_toward_a_class_together_are_no_outbreak(method, shift):
    assert codes(evidence.monitor(trained(method), traffic(shift=np.array(shift)))) == {"drift"}


def test_priors_are_those_applied():
    x = traffic(0.2)
    assert codes(evidence.monitor(trained(), x)) == {"prevalence_differs"}
    for priors in {"sick": 0.2}, {"sick": [0.1, 0.3] * 1_500}, "estimate":
        found = evidence.monitor(trained(), x, priors=priors)
        assert found["priors"]["sick"] == pytest.approx(0.2, abs=0.02)
        assert not found["warnings"]


def test_gaps_and_slips_are_counted_and_mislead_nothing():
    x = traffic()
    x[:900, 1], x[:, 2], x[-30:, 3], x[-1, 4] = np.nan, np.nan, -999, 1e150
    found = evidence.monitor(trained(), x)
    features = found["features"]
    assert [features[name]["missing"] for name in ("x1", "x2", "x3")] == [0, 0.3, 1]
    assert features["x3"]["shift"] is None
    assert features["x4"]["out_of_range"] == found["out_of_range"] == found["undecided"] == 0.01
    assert found["prevalence"]["sick"] == pytest.approx(PRIOR, abs=0.025)
    assert not found["warnings"]


def test_few_rows_give_no_estimate_and_then_no_warning():
    assert evidence.monitor(trained(), traffic(1, rows=29))["prevalence"] is None
    found = evidence.monitor(trained(), traffic(1, rows=99))
    assert found["prevalence"]["sick"] > 0.8
    assert not found["warnings"]


def test_sums_of_parts_are_the_sums_of_the_whole():
    baseline = evidence.Baseline(model := trained())

    def summed(x):
        answer = model.predict(x)
        return baseline.summarise(x, answer.decided, answer.log_likelihood, answer.priors * len(x))

    x = traffic()
    parts = summed(x[:1]) + summed(x[1:])
    for name, whole in vars(summed(x)).items():
        assert_allclose(vars(parts)[name], whole)


def test_classes_with_equal_means_are_counted_by_their_scores():
    def rings(outer, rng=np.random.default_rng(0)):  # noqa: B008
        angle, radius = rng.uniform(0, 2 * np.pi, len(outer)), rng.normal(1 + 2 * outer, 0.4)
        return np.c_[radius * np.cos(angle), radius * np.sin(angle)]

    model = separatrix.fit(rings(labels := np.arange(600) % 2), labels, method="kernel")
    found = evidence.monitor(model, rings(np.arange(3_000) < 300))
    assert found["prevalence"]["1"] == pytest.approx(0.1, abs=0.02)
    assert codes(found) == {"prevalence_differs"}


def test_many_classes():
    x, labels, _ = gaussian(12_000, 12, classes=12)
    model = separatrix.fit(x[:2_400], labels[:2_400], method="lda")
    assert not evidence.monitor(model, x[2_400:])["warnings"]
    found = evidence.monitor(model, np.r_[x[2_400:4_800], x[4_800:][labels[4_800:] == "c3"]])
    assert found["prevalence"]["c3"] == pytest.approx(800 / 3_000, abs=0.03)
    assert codes(found) == {"prevalence_differs"}
    assert "'c3'" in found["warnings"][0]["message"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_is_monitored(kind):
    x, labels, _ = sample_for(kind)
    model = separatrix.fit(x, labels, **KINDS[kind])
    rows, column = np.tile(x, (4, 1)), model.pipeline.used[0]
    found = evidence.monitor(model, rows)
    assert not found["warnings"]
    assert all(low <= 1 / 3 <= high for low, high in found["interval"].values())
    rows[:, column] += 5 * x[:, column].std()
    found = evidence.monitor(model, rows)
    assert found["features"][model.features[column]]["drifted"]
    assert codes(found) == {"drift"}
