"""Everything that the analysis needs from the training rows, in a form of bounded size."""

from typing import Any

import numpy as np

from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Ints, dense, grouped, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.sample import Sample
from separatrix.diagnostics.bootstrap import bootstrap
from separatrix.diagnostics.independent import independent_rows
from separatrix.diagnostics.mardia import affordable_rows, mardia
from separatrix.errors import Notice
from separatrix.fitting import Fitted
from separatrix.methods.gaussian.heads import GaussianHead
from separatrix.methods.gaussian.method import reference_lda
from separatrix.pipeline import Pipeline
from separatrix.plan import Plan
from separatrix.recipe import replay
from separatrix.steps.outliers import find_outliers
from separatrix.steps.pca import Projection

PLOT_ROWS = 1_500
PCA_SIDE = 2_000


def diagnose(
    given: Dataset, plan: Plan, fitted: Fitted
) -> tuple[dict[str, Any] | None, list[Notice]]:
    """Plain data and arrays, under the keys that apply."""
    options, pipeline, is_validated = plan.options, fitted.pipeline, plan.validation != "none"
    sample, found, notices = fitted.prepared.sample.observed, {**fitted.prepared.diagnostics}, []
    rows = sample.readable.rows
    wants_flags = options.outliers == "flag" or (not options.outliers and is_validated)
    if wants_flags and not pipeline.is_opaque:
        screening = find_outliers(rows, pipeline.moments, by_class=options.method == "qda")
        if screening is not None:
            found["outliers"], notices = screening.summary(rows), screening.notices(rows, "flag")
    independent = None if pipeline.is_opaque else independent_rows(given, fitted, options.seed)
    if independent is not None and not is_sparse(rows.x):
        found["independent"] = moments_of(independent).state()
    if options.bootstrap or is_validated:
        lda = reference_lda(pipeline.moments, pipeline.geometry, pipeline.is_opaque)
    if options.bootstrap:
        found["bootstrap"] = bootstrap(rows, lda, options.bootstrap, options.seed)
    if is_validated:
        found["points"] = _points(sample, pipeline, lda)
        if not pipeline.is_opaque and lda.covariances.has_plain_form:
            found["mardia"] = _mardia(independent or rows, lda.covariances.kept, options.seed)
    return found or None, notices


def _points(sample: Sample, pipeline: Pipeline, lda: GaussianHead) -> dict[str, Any]:
    """Some rows on the first two canonical axes and on the first two principal ones."""
    rows = sample.readable.rows
    some = rows.sample(min(PLOT_ROWS, max(200, 2**22 // len(rows.features))), sample.scheme.seed)
    x = replay([step for step in pipeline.steps if step.is_opaque], some.x)
    canonical = lda.scores(x)[len(lda.means) :][:2].T
    points = {"codes": some.codes, "weights": some.frequencies, "canonical": canonical.copy()}
    if not is_sparse(rows.x) and min(len(rows), len(rows.features)) <= PCA_SIDE:
        moments = moments_of(some) if pipeline.is_opaque else pipeline.moments
        points["pca"] = Projection.learn(moments, 2).apply(dense(some.x))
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
