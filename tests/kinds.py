"""One model of each kind, for suites that must hold for all of them."""

import numpy as np

from tests.samples import gaussian

KINDS = {
    "auto": {},
    "lda": {"method": "lda", "bootstrap": 50},
    "qda": {"method": "qda", "divisor": "mle"},
    "rda": {"method": "rda", "calibration": "on"},
    "naive_bayes": {"method": "qda", "shrinkage": 1},
    "ledoit_wolf": {"method": "lda", "shrinkage": "ledoit_wolf", "shrinkage_target": "spherical"},
    "lsqr": {"method": "lda", "solver": "lsqr", "validation": "holdout"},
    "reduced_rank": {"method": "lda", "components": 2},
    "pca": {"method": "qda", "pca_components": 4},
    "rbf": {"method": "kernel", "landmarks": 30},
    "polynomial": {"kernel": "polynomial", "kernel_gamma": 0.01, "shrinkage": 0.001},
    "box_cox": {"method": "lda", "transform": "box_cox", "outliers": "winsorize"},
    "stepwise": {"method": "lda", "select": "stepwise", "transform": "log", "resample": "smote"},
    "pool": {},
    "pool_without_rows": {"keep_rows": False},
    "laplacian": {"kernel": "laplacian", "landmarks": 30},
    "pls": {"method": "pls", "pls_components": 3},
    "robust": {"method": "qda", "covariance": "robust"},
    "wide_auto": {},
    "wide_without_rows": {"keep_rows": False},
    "wide_lda": {"method": "lda"},
    "wide_sparse": {"method": "lda", "select": "sparse", "max_features": 8},
    "wide_spectra": {"method": "pls", "spectra": "derivative1", "spectra_window": 3},
    "wide_rda": {"method": "rda", "pooling": 0.5, "shrinkage": 0.5},
    "wide_pca": {"method": "lda", "pca_components": 5, "transform": "yeo_johnson"},
}


def sample_for(kind):
    sample = gaussian(36, 50) if kind.startswith("wide") else gaussian(91, 5, apart=1.5)
    if kind == "pool_without_rows":
        sample.x[sample.labels == "c0"] *= 3
    elif kind == "pool" or kind == "wide_auto":  # Skew is what makes a pool worth having.
        return sample._replace(x=np.exp(sample.x / sample.x.std(axis=0)) + 20)
    return sample._replace(x=sample.x + 20)
