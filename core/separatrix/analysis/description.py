"""Means, scatter, and the classification rule written out in the features' own units."""

import numpy as np

from separatrix import results
from separatrix.analysis.study import NotApplicableError, Study
from separatrix.data.plain import whole
from separatrix.decision.rule import Rule
from separatrix.distributions import FTest
from separatrix.methods.gaussian.heads import LinearHead

MATRIX_SIDE = 200
MATRIX_CELLS = 200_000


def description(study: Study) -> results.Description:
    study.require_features()
    moments, width = study.moments, len(study.features)
    found: results.Description = {
        "counts": study.by_class(whole(moments.counts)),
        "means": study.by_class(study.means),
        "grand_mean": study.grand_mean,
        "pooled_sd": np.sqrt(moments.scatter.diagonal() / study.within_df),
    }
    if width > MATRIX_SIDE:
        return found | {"note": f"Matrices are left out beyond {MATRIX_SIDE} features."}
    scatter = moments.scatter.dense(by_class=len(study.classes) * width**2 <= MATRIX_CELLS)
    between = moments.between_rows.T @ moments.between_rows
    found |= {
        "pooled_covariance": scatter.pooled / study.within_df,
        "within_scatter": scatter.pooled,
        "between_scatter": between,
        "total_scatter": scatter.pooled + between,
    }
    if scatter.by_class is not None and scatter.by_class.size <= MATRIX_CELLS:
        covariances = scatter.by_class / (moments.counts - 1)[:, None, None]
        found["class_covariances"] = study.by_class(covariances)
        found["class_sd"] = study.by_class(np.sqrt(covariances.diagonal(axis1=1, axis2=2)))
    return found


def classification_functions(study: Study, rule: Rule) -> results.ClassificationFunctions:
    """Fisher's: a row belongs to the class whose constant plus coefficients times x is largest."""
    study.require_features()
    head, temperature = study.model.pipeline.head, study.model.pipeline.temperature
    if not isinstance(head, LinearHead):
        raise NotApplicableError("The model is not linear, so its rule has no linear functions.")
    mean = head.moments.origin + head.moments.centre
    shared = (
        np.zeros_like(mean) if head.covariance is None else head.covariance.solve(mean[None])[0]
    )
    constants = head.intercepts - head.coefficients @ mean - shared @ mean / 2
    return {
        "coefficients": study.by_class((head.coefficients + shared) / temperature),
        "constants": study.by_class(constants / temperature + rule.log_priors[:, 0]),
        "priors": study.by_class(rule.priors[:, 0]),
    }


def two_class(study: Study, rule: Rule) -> results.TwoClass:
    """The linear score a'x, with a = S^-1 (m1 - m2), decides the first class above its cut-off."""
    study.require_features()
    head, counts = study.lda, study.moments.counts
    if len(counts) != 2 or not isinstance(head, LinearHead):
        raise NotApplicableError("This is for two classes.")
    weights = head.coefficients[0] - head.coefficients[1]
    scores, squared = study.means @ weights, weights @ (head.means[0] - head.means[1])
    cutoff = scores.mean() + study.evidence_needed(rule)
    found: results.TwoClass = {
        "weights": weights,
        "intercept": -cutoff,
        "mean_scores": study.by_class(scores),
        "midpoint": scores.mean(),
        "cutoff": cutoff,
        "mahalanobis_d2": squared,
        "is_model_rule": study.is_the_model,
    }
    try:
        study = study.tested
        study.require_full_rank()
    except NotApplicableError as error:
        return found | {"hotelling": {"error": str(error)}}
    t2, width = study.within_df * study.eigenvalues.sum(), len(study.kept)
    left = study.within_df - width + 1
    test = FTest(t2 * left / (study.within_df * width), width, left)
    return found | {"hotelling": {"T2": t2, **test.table()}}
