"""Validation, `auto` and the bootstrap beside scikit-learn's refitting."""

from functools import partial

import numpy as np
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from benchmarks.measure import against, classes_of, header, race, row, seconds
from separatrix import fit


def main() -> None:
    header("Work", "Separatrix", "scikit-learn")
    lda, rounds = LinearDiscriminantAnalysis(), 3

    x, labels = classes_of(2_000, 30, 2)
    work = partial(fit, x, labels, method="lda", divisor="mle", validation="loo")
    refits = partial(
        cross_val_predict,
        LinearDiscriminantAnalysis(priors=[0.5, 0.5]),
        x,
        labels,
        cv=LeaveOneOut(),
    )
    ours, theirs = race(work, refits, rounds=rounds)
    found = np.array(work().validation.summary["confusion"])
    assert np.abs(found - confusion_matrix(labels, refits())).max() <= 2
    row("Leave-one-out, 2,000 x 30", seconds(ours), against(ours, theirs))

    x, labels = classes_of(200_000, 100, 10)
    for method, peer in ("lda", lda), ("qda", QuadraticDiscriminantAnalysis()):
        work = partial(fit, x, labels, method=method, folds=10)
        refits = partial(cross_val_predict, peer, x, labels, cv=10)
        ours, theirs = race(work, refits, rounds=2)
        assert abs(work().validation.summary["accuracy"] - (refits() == labels).mean()) < 0.005
        row(f"10-fold {method.upper()}, 200,000 x 100", seconds(ours), against(ours, theirs))
    ours, theirs = race(partial(fit, x, labels), partial(lda.fit, x, labels), rounds=rounds)
    row("No options, 200,000 x 100, beside one plain fit", seconds(ours), against(ours, theirs))
    row("No options, iris", seconds(*race(partial(fit, *load_iris(return_X_y=True)))), "")

    x, labels = load_wine(return_X_y=True)
    resamples = np.random.default_rng(0).integers(len(x), size=(2_000, len(x)))
    ours, theirs = race(
        partial(fit, x, labels, method="lda", bootstrap=2_000),
        lambda: [lda.fit(x[rows], labels[rows]).scalings_ for rows in resamples],
        rounds=rounds,
    )
    row("2,000 bootstrap replicates, wine", seconds(ours), against(ours, theirs))
