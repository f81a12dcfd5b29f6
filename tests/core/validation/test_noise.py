"""Seeded simulations on tables in which nothing predicts the class.

SIMULATIONS=400 with pytest's -s prints rates that are precise enough to quote.
"""

import os

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from separatrix import fit
from separatrix.analysis import analyse
from tests.samples import bundled

RUNS = int(os.environ.get("SIMULATIONS", "40"))


def plain(rng, rows=100, features=5):
    return {"x": rng.normal(size=(rows, features)), "labels": np.arange(rows) % 2}


def wide(rng):
    return plain(rng, 60, 40)


def gaps(rng):
    table = plain(rng)
    table["x"][rng.random((100, 5)) < 0.3] = np.nan
    return table


def copies(rng):
    return {name: np.repeat(values, 3, axis=0) for name, values in plain(rng, 40, 10).items()}


def visits(rng):
    subjects, groups = plain(rng, 30, 10), np.repeat(np.arange(30), 5)
    x = subjects["x"][groups] + 0.3 * rng.normal(size=(150, 10))
    return {"x": x, "labels": subjects["labels"][groups], "groups": groups}


def survey(rng):
    return plain(rng, 150) | {"weights": rng.uniform(500, 3000, 150)}


def rare_class(rng):
    return {"x": rng.normal(size=(100, 20)), "labels": np.arange(100) < 12}


CASES = {
    "lda": (plain, {}),
    "qda": (plain, {"method": "qda"}),
    "kfold": (plain, {"validation": "kfold"}),
    "holdout": (plain, {"validation": "holdout"}),
    "chained": (gaps, {}),
    "knn": (gaps, {"missing": "knn"}),
    "copies": (copies, {}),
    "groups": (visits, {}),
    "weights": (survey, {}),
    "smote": (rare_class, {"resample": "smote"}),
    "drop": (plain, {"outliers": "drop"}),
    "winsorize": (plain, {"outliers": "winsorize"}),
    "yeo_johnson": (plain, {"transform": "yeo_johnson"}),
    "pca": (wide, {"pca_components": 5}),
    "shrinkage": (wide, {"shrinkage": "cv"}),
    "stepwise": (wide, {"select": "stepwise"}),
    "sparse": (wide, {"select": "sparse"}),
    "pls": (wide, {"method": "pls"}),
    "spectra": (wide, {"spectra": "snv"}),
    "robust": (plain, {"covariance": "robust"}),
    "rda": (plain, {"method": "rda"}),
    "kernel": (plain, {"method": "kernel"}),
    "auto": (plain, {"method": "auto"}),
    "auto, copies": (copies, {"method": "auto"}),
    "auto, groups": (visits, {"method": "auto"}),
}
SLOW = ("chained", "sparse", "pls", "rda", "kernel", "auto")


def is_plausible(happened, rate):
    return sum(happened) <= binom.ppf(0.999, len(happened), rate)


@pytest.mark.parametrize("case", CASES)
def test_noise_is_reported_as_noise(case):
    (table, options), aucs, misses, rejections = CASES[case], [], [], []
    for seed in range(RUNS // 4 if case.startswith(SLOW) else RUNS):
        model = fit(**table(np.random.default_rng(seed)), **{"method": "lda"} | options)
        study = analyse(model)
        low, high = study["validation"]["intervals"]["balanced_accuracy"]
        aucs.append(study["validation"]["auc"])
        misses.append(not low <= 0.5 <= high)
        if "wilks" in study["manova"]:
            rejections.append(study["manova"]["wilks"]["p"] < 0.05)
    rejected = f"{np.mean(rejections):.3f}" if rejections else "-"
    print(f"{case}: AUC {np.mean(aucs):.3f}, covers {1 - np.mean(misses):.3f}, rejects {rejected}")
    assert np.mean(aucs) < 0.505 + 3 * np.std(aucs) / len(aucs) ** 0.5
    assert is_plausible(misses, 0.06)
    if case == "stepwise":  # Its tests are the textbook's, which ignore the selection.
        assert any("every p-value is too small" in caveat for caveat in study["caveats"])
    else:
        assert is_plausible(rejections, 0.06)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_a_clear_signal_keeps_wilsons_interval(name):
    x, labels, _ = bundled(name)
    found = fit(x, labels, method="lda").validation.summary
    right = round(found["accuracy"] * len(x))
    expected = binomtest(right, len(x)).proportion_ci(method="wilson")
    assert found["intervals"]["accuracy"] == pytest.approx(list(expected))
