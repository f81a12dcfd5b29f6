"""Held-out log loss with no options, beside scikit-learn's default LDA, on its bundled data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks.measure import header, row
from separatrix import fit

SPLITS = 20


def tasks() -> Iterator[tuple[str, Any, Any, int]]:
    """Real sets, and how many rows to train on: from many for each feature to fewer than one."""
    for name, sizes in (
        ("iris", [120]),
        ("wine", [140, 24]),
        ("breast_cancer", [450, 60, 24]),
        ("digits", [1400, 150, 50]),
    ):
        x, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        for size in sizes:
            yield name, x, labels, size
    x, progress = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, above the median", x, progress > np.median(progress), 350


def main() -> None:
    header("Data", "Trained on", "Separatrix", "scikit-learn", "Ratio")
    ratios = []
    for name, x, labels, size in tasks():
        losses = []
        for train, test in StratifiedShuffleSplit(SPLITS, train_size=size, random_state=0).split(
            x, labels
        ):
            ours = fit(x[train], labels[train]).predict(x[test]).posterior
            theirs = (
                LinearDiscriminantAnalysis().fit(x[train], labels[train]).predict_proba(x[test])
            )
            losses.append([log_loss(labels[test], posterior) for posterior in (ours, theirs)])
        ours, theirs = np.mean(losses, axis=0)
        ratios.append(ours / theirs)
        row(name, f"{size:,} x {x.shape[1]}", f"{ours:.3f}", f"{theirs:.3f}", f"{ratios[-1]:.2f}")
    row("Geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}")
