"""The textbook formulas, written the slow and obvious way on SciPy's density."""

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal


def covariances(x, labels, pooling=1.0, shrinkage=0.0, target="diagonal"):
    groups = [x[labels == name] for name in np.unique(labels)]
    own = [np.atleast_2d(np.cov(rows, rowvar=False)) for rows in groups]
    pooled = sum((len(rows) - 1) * s for rows, s in zip(groups, own, strict=True))
    found = []
    for s in own:
        blend = (1 - pooling) * s + pooling * pooled / (len(x) - len(groups))
        variances = np.diag(blend)
        goal = variances if target == "diagonal" else np.full(len(blend), variances.mean())
        found.append((1 - shrinkage) * blend + shrinkage * np.diag(goal))
    return found


def posterior(x, labels, rows, priors=None, observed=slice(None), **estimator):
    names, counts = np.unique(labels, return_counts=True)
    scores = [
        multivariate_normal(
            x[labels == name].mean(axis=0)[observed], s[observed][:, observed]
        ).logpdf(rows[:, observed])
        for name, s in zip(names, covariances(x, labels, **estimator), strict=True)
    ]
    return softmax(np.column_stack(scores) + np.log(counts if priors is None else priors), axis=1)
