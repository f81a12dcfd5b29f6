"""What simpler classifiers achieve on the same folds, to set `auto`'s choice beside."""

from typing import Any

import numpy as np
lazy from scipy.optimize import minimize

from separatrix.data.arrays import Floats, dense, is_sparse, log_softmax
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds

WORK = 2**21
"""Rows times features times classes that the logistic baseline may use."""


def baselines(folds: Folds) -> dict[str, Any]:
    counts, data = folds.rows.counts, folds.rows
    shares = counts[counts > 0] / counts.sum()
    found: dict[str, Any] = {
        "majority": {"accuracy": float(shares.max()), "log_loss": float(-shares @ np.log(shares))}
    }
    classes, width = len(data.classes), len(data.features)
    limit = min(5000, max(WORK // (classes * width), 500))
    if classes > 100 or (is_sparse(data.x) and limit * width > 2**24):
        return found
    sample = folds.thinned(limit)
    right = loss = total = np.float64(0)
    for training, test in sample.splits(5, limit):
        if len(train := training.rows):
            logs = _logistic(train, test)
            weights = test.frequencies * (train.counts[test.codes] > 0)
            right += weights @ (logs.argmax(axis=0) == test.codes)
            loss -= weights @ logs[test.codes, np.arange(len(test))]
            total += weights.sum()
    if total:
        scores = {"accuracy": float(right / total), "log_loss": float(loss / total)}
        found["logistic"] = scores | {"rows": len(sample.rows)}
    return found


def _logistic(train: Dataset, test: Dataset) -> Floats:
    """Log posteriors (K, m) of multinomial regression on standardised rows, with a unit ridge."""
    x, held = _standardised(dense(train.x), dense(test.x))
    if x.shape[1] > len(x):  # With a ridge the solution lies in the span of the rows.
        values, vectors = np.linalg.eigh(x @ x.T)
        roots = np.sqrt(values.clip(min=1e-9))
        x, held = vectors * roots, held @ x.T @ (vectors / roots)
    x, held = (np.column_stack([rows, np.ones(len(rows))]) for rows in (x, held))
    weights = train.frequencies / (train.frequencies.mean() if train.is_sample else 1)
    targets = np.arange(len(train.classes))[:, None] == train.codes
    ridge = np.append(np.ones(x.shape[1] - 1), 0)
    # Searching where the curvature is roughly round takes a third of the steps.
    stretch = np.linalg.inv(np.linalg.cholesky(0.05 * (x.T * weights) @ x + np.diag(ridge)))
    x, held, penalty = x @ stretch.T, held @ stretch.T, (stretch * ridge) @ stretch.T

    def objective(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(len(targets), -1)
        logs, pulled = log_softmax(slopes @ x.T), slopes @ penalty
        loss = np.vdot(pulled, slopes) / 2 - (logs * targets).sum(axis=0) @ weights
        return loss, (pulled + ((np.exp(logs) - targets) * weights) @ x).ravel()

    # L-BFGS would call SciPy's BLAS between NumPy's products, and their threads would collide.
    start = np.zeros(len(targets) * x.shape[1])
    found = minimize(objective, start, jac=True, method="CG", options={"maxiter": 40, "gtol": 1e-2})
    return log_softmax(found.x.reshape(len(targets), -1) @ held.T)


def _standardised(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Both on the training rows' scale, with each gap at the mean."""
    known = ~np.isnan(train)
    centre = np.sum(train, axis=0, where=known) / known.sum(axis=0).clip(min=1)
    train, test = (np.where(np.isnan(rows), 0, rows - centre) for rows in (train, test))
    scale = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    scale[scale <= 1e-14 * np.abs(centre)] = np.inf
    return train / scale, test / scale
