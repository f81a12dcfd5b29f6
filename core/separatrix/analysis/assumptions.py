"""Checks of what the model assumes. Each has `passed`, a one-line `verdict` and a `remedy`."""

from typing import Any

import numpy as np
lazy from scipy.special import bdtrc, chdtrc, chdtri

from separatrix import results
from separatrix.analysis.study import NotApplicableError, Study
from separatrix.covariance.solvers.direct import full_rank_cholesky, invert_lower
from separatrix.data.arrays import Floats
from separatrix.errors import listed
from separatrix.steps.outliers import LEVEL

HIGH_VIF, HIGH_CONDITION = 10, 30
PROPORTION_ROWS = 30


def box_m(study: Study) -> results.BoxM:
    scatter, degrees = study.require_full_rank(), study.moments.counts - 1
    if scatter.by_class is None:
        raise NotApplicableError("Only the pooled covariance is known or was kept for this model.")
    own = np.array(
        [_log_det(w / max(df, 1)) for w, df in zip(scatter.by_class, degrees, strict=True)]
    )
    pooled, width = _log_det(scatter.pooled / study.within_df), len(study.kept)
    found: results.BoxM = {
        "log_determinants": study.by_class(own),
        "pooled_log_determinant": pooled,
    }
    if np.isnan(own).any():
        singular = listed(study.classes[k] for k in np.flatnonzero(np.isnan(own)))
        return found | {"error": f"Class {singular} has a singular covariance, so M is undefined."}
    m, df = study.within_df * pooled - degrees @ own, study.between_df * width * (width + 1) // 2
    spread = (1 / degrees).sum() - 1 / study.within_df
    chi2 = m * (1 - spread * (2 * width**2 + 3 * width - 1) / (6 * (width + 1) * study.between_df))
    p = float(chdtrc(df, max(chi2, 0)))
    return (
        found
        | {"M": m, "chi2": chi2, "df": df, "p": p}
        | _judged(
            p >= LEVEL,
            "The classes' covariances do not differ detectably (at 0.001).",
            "The classes' covariances differ (p < 0.001); LDA assumes that they are equal.",
            "method=qda or method=rda",
        )
    )


def mardia(study: Study) -> results.Mardia:
    study.require_features()
    if not study.covariances.has_plain_form:
        study.require_full_rank()
    classes = study.by_class(study.diagnostic("mardia"))
    tested = {name: test for name, test in classes.items() if "error" not in test}
    if not tested:
        return {
            "classes": classes,
            "error": "No class has enough rows for a covariance of its own.",
        }
    level = 0.05 / (2 * len(tested))
    failed = [
        name for name, test in tested.items() if min(test["skew_p"], test["kurtosis_p"]) < level
    ]
    return {"classes": classes} | _judged(
        not failed,
        "No class departs detectably from multivariate normality (at 0.05 over all tests).",
        f"Class {listed(failed, 5)} departs from multivariate normality (at 0.05 over all tests).",
        "transform=yeo_johnson, calibration=on or method=kernel",
    )


def vif(study: Study) -> results.Vif:
    lower = np.linalg.cholesky(_correlations(study))
    values = study.spread_over_features(np.square(invert_lower(lower)).sum(axis=0))
    high = [study.features[j] for j in np.argsort(-values) if values[j] > HIGH_VIF]
    return {"values": values} | _judged(
        not high,
        f"No feature is nearly a combination of the others (every VIF is at most {HIGH_VIF}).",
        f"The VIF of {listed(high, 5)} is above {HIGH_VIF}, so coefficients are unstable.",
        "shrinkage=cv, select=stepwise or exclude",
    )


def collinearity(study: Study) -> results.Collinearity:
    """Belsley's condition indices. Proportions are listed for the weakest dimensions only."""
    values, vectors = np.linalg.eigh(_correlations(study))
    values, vectors = values[::-1], vectors[:, ::-1]
    indices, shares = np.sqrt(values[0] / values), vectors**2 / values
    proportions = study.spread_over_features(shares / shares.sum(axis=1, keepdims=True)).T
    found = {
        "eigenvalues": values,
        "condition_indices": indices,
        "variance_proportions": proportions[-PROPORTION_ROWS:],
    }
    involved = listed((study.features[j] for j in np.flatnonzero(proportions[-1] > 0.5)), 5)
    return found | _judged(
        indices[-1] <= HIGH_CONDITION,
        f"The largest condition index is {indices[-1]:.1f}, within the usual {HIGH_CONDITION}.",
        f"The largest condition index is {indices[-1]:.0f}: a near dependency"
        + (f" involves {involved}." if involved else " is spread over many features."),
        "shrinkage=cv or pca_components",
    )


def outliers(study: Study) -> results.Outliers:
    study.require_features()
    if not study.covariances.has_plain_form:
        study.require_full_rank()
    seen = study.diagnostic("outliers")
    count, screened = seen["count"], seen["screened"]
    found = {name: seen[name] for name in ("count", "screened", "limit", "df")} | {
        "rows": [
            {"row": row, "class": study.classes[code], "distance": distance}
            for row, code, distance in zip(
                seen["rows"], seen["codes"], seen["distances"], strict=True
            )
        ],
        "qq": {"expected": chdtri(seen["df"], 1 - seen["levels"]), "observed": seen["quantiles"]},
    }
    tally = f"{count:,} of {screened:,} rows lie far from their class (p < {LEVEL})"
    extreme = seen["quantiles"][-1] > chdtri(seen["df"], 0.05 / screened)
    return found | _judged(
        not extreme and (count == 0 or bdtrc(count - 1, screened, LEVEL) >= 0.05),
        f"{tally}, as chance allows.",
        f"{tally}: more, or farther, than chance allows.",
        "outliers=drop or outliers=winsorize",
    )


def _judged(passed: bool, good: str, bad: str, remedy: str) -> Any:
    return {"passed": bool(passed), "verdict": good if passed else bad, "remedy": remedy}


def _log_det(covariance: Floats) -> float:
    lower = full_rank_cholesky(covariance)
    return np.nan if lower is None else 2 * float(np.log(lower.diagonal()).sum())


def _correlations(study: Study) -> Floats:
    within = study.require_full_rank().pooled
    if len(within) > 2000:
        raise NotApplicableError("This is left out beyond 2,000 features.")
    scale = np.sqrt(within.diagonal())
    return within / scale / scale[:, None]
