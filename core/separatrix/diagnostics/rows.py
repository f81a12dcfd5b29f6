"""Everything that the analysis needs from the training rows, in a form of bounded size."""

from typing import Any

import numpy as np

from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Ints, dense, grouped, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.diagnostics.bootstrap import bootstrap
from separatrix.diagnostics.mardia import affordable_rows, mardia
from separatrix.errors import Notice
from separatrix.fitting.fit import Fitted
from separatrix.gaussian.estimator import study_estimate
from separatrix.gaussian.heads import Head
from separatrix.plan import Plan
from separatrix.steps.outliers import Screen, Screening
from separatrix.steps.pca import Projection

PLOT_ROWS = 1_500
QUANTILES = 200
LISTED_OUTLIERS = 100
PCA_SIDE = 2_000


def diagnose(
    data: Dataset, plan: Plan, fitted: Fitted
) -> tuple[dict[str, Any] | None, list[Notice]]:
    """Plain data and arrays, under the keys that apply."""
    options, prepared = plan.options, fitted.prepared
    rows = data if prepared.rows is None else prepared.rows
    found: dict[str, Any] = {}
    notices: list[Notice] = []
    screened = prepared.screened
    wants_flags = options.outliers == "flag" or (not options.outliers and plan.validation != "none")
    if wants_flags and not plan.kernel:
        screen = Screen(prepared.observed, float(plan.method != "qda"))
        if (screening := screen.screen(rows)) is not None:
            screened, notices = (rows, screening), screening.notices(rows, "flag")
    if screened:
        found["outliers"] = _outliers(*screened)
    if options.bootstrap or plan.validation != "none":
        study = study_estimate(prepared.observed, fitted.pipeline.fit, bool(plan.kernel))
    if options.bootstrap:
        found["bootstrap"] = bootstrap(rows, study, options.bootstrap, options.seed)
    if plan.validation != "none":
        found["points"] = _points(rows, plan, fitted, study.head)
        if not plan.kernel and study.family.has_plain_form:
            found["mardia"] = _mardia(rows, study.family.kept, options.seed)
    return found or None, notices


def _outliers(data: Dataset, screening: Screening) -> dict[str, Any]:
    distances, outlying = screening.distances, screening.outlying
    worst = outlying[np.argsort(-distances[outlying], kind="stable")][:LISTED_OUTLIERS]
    # The Q-Q plot keeps evenly spaced ranks, and every one of the highest.
    even = np.linspace(0, len(data) - 1, QUANTILES).astype(np.intp)
    ranks = np.union1d(even, np.arange(len(data))[-QUANTILES // 4 :])
    return {
        "screened": len(data),
        "count": len(outlying),
        "limit": screening.limit,
        "df": screening.df,
        "rows": data.numbers[worst],
        "codes": data.codes[worst],
        "distances": distances[worst],
        "levels": (ranks + 0.5) / len(data),
        "quantiles": np.sort(distances)[ranks],
    }


def _points(rows: Dataset, plan: Plan, fitted: Fitted, head: Head) -> dict[str, Any]:
    """A sample of rows on the first two canonical axes and on the first two principal ones."""
    limit = min(PLOT_ROWS, max(200, 2**22 // len(rows.features)))
    sample = rows.sample(limit, plan.options.seed)
    x = fitted.pipeline.steps[-1].apply(dense(sample.x)) if plan.kernel else sample.x
    canonical = head.scores(x)[len(head.means) :][:2].T
    points = {"codes": sample.codes, "weights": sample.frequencies, "canonical": canonical.copy()}
    moments = fitted.prepared.observed
    if plan.kernel:
        moments = moments_of(sample)
    if not is_sparse(rows.x) and min(len(rows), len(rows.features)) <= PCA_SIDE:
        points["pca"] = Projection.learn(moments, 2).apply(dense(sample.x))
    return points


def _mardia(rows: Dataset, kept: Ints, seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    limit, found = affordable_rows(len(rows.classes), len(kept)), []
    for members in grouped(rows.codes, len(rows.classes)):
        if len(members) > limit:
            members = rng.choice(members, limit, replace=False)
        weights = np.ones(len(members)) if rows.is_sample else rows.frequencies[members]
        found.append(mardia(dense(rows.x[members])[:, kept], weights))
    return found
