"""Canonical discriminant analysis: the axes, how much each separates, and what each is made of."""

from typing import Any

import numpy as np
lazy from scipy.special import chdtrc

from separatrix import results
from separatrix.analysis.study import NotApplicableError, Study
from separatrix.data.arrays import Floats
from separatrix.decision.rule import Rule
from separatrix.distributions import rao_f


def canonical(study: Study) -> results.Canonical:
    values, scaling = study.eigenvalues, study.axes.scaling.T
    if not len(values):
        raise NotApplicableError("The class means coincide, so no axis separates them.")
    power = values / (1 + values)
    found: results.Canonical = {
        "axes": [f"LD{j + 1}" for j in range(len(values))],
        "eigenvalues": values,
        "proportion_of_trace": values / values.sum(),
        "correlations": np.sqrt(power),
        "discriminant_power": power,
        "centroids": study.by_class(study.axes.centroids),
        "shrinkage": study.lda.method.shrinkage,
    }
    try:
        study.require_features()
        variances = study.moments.scatter.diagonal()[:, None]
        pulled = study.moments.scatter.times(scaling)
        found |= {
            "coefficients": scaling,
            "constants": -study.grand_mean @ scaling,
            "standardized_coefficients": scaling
            * np.sqrt(variances / study.covariances.pooled_divisor),
            "structure": pulled / np.sqrt(variances * (scaling * pulled).sum(axis=0)),
        }
        study.tested.require_full_rank()
        return found | {
            "root_tests": [_root_test(study.tested, first) for first in range(len(values))]
        }
    except NotApplicableError as error:
        return found | {"root_tests": {"error": str(error)}}


def _root_test(study: Study, first: int) -> results.RootTest:
    """Do the axes from this one on separate anything? By Rao's F and Bartlett's chi-square."""
    width, surprise = len(study.kept), float(np.log1p(study.eigenvalues[first:]).sum())
    wilks = float(np.exp(-surprise))
    test = rao_f(wilks, width - first, study.between_df - first, study.within_df)
    chi2 = (study.moments.total - 1 - (width + len(study.classes)) / 2) * surprise
    return {
        "first_root": first + 1,
        "wilks": wilks,
        **test.table(),
        "chi2": chi2,
        "chi2_p": chdtrc(test.df1, chi2),
    }


def bootstrap(study: Study) -> Any:
    if not study.model.options["bootstrap"]:
        raise NotApplicableError("No replicates were asked for. Train with bootstrap=2000.")
    stored: dict[str, Any] = study.diagnostic("bootstrap")
    return {
        name: {"lower": value[0], "upper": value[1]} if isinstance(value, np.ndarray) else value
        for name, value in stored.items()
    }


def canonical_map(study: Study, rule: Rule) -> results.CanonicalMap:
    """What a plot of the first two axes needs; the points only if the rows were seen."""
    axes = study.axes.scaling[:2]
    found: results.CanonicalMap = {
        "centroids": study.axes.centroids[:, :2],
        "covariances": _on_axes(study, axes),
    }
    if study.axes.centroids.shape == (2, 1):
        first, second = study.axes.centroids[:, 0]
        found["cutoff"] = (first + second) / 2 + study.evidence_needed(rule) / (first - second)
        found["is_model_rule"] = study.is_the_model
    return found | (study.model.diagnostics or {}).get("points", {})


def _on_axes(study: Study, axes: Floats) -> Floats:
    """Each class's covariance on the axes; the pooled one where a class's own is unknown."""
    scatter, counts = study.moments.scatter, study.moments.counts[:, None, None]
    pooled = axes @ scatter.times(axes.T) / study.within_df
    if (own := scatter.on_axes(axes)) is None:
        own = pooled * (counts - 1)
    return np.where(counts > 2, own / (counts - 1), pooled)
