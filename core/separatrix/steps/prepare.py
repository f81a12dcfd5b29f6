"""Learn a plan's steps from training rows, in order, and take the moments of what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats, Rows, blocks, dense, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.moments import LARGEST, Moments, merge
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.plan import Plan
from separatrix.steps.base import Step
from separatrix.steps.impute import without_gaps
from separatrix.steps.kernel import KernelMap
from separatrix.steps.outliers import Screen, Screening
from separatrix.steps.pca import Projection
from separatrix.steps.smote import oversampled
from separatrix.steps.stepwise import Selection
from separatrix.steps.transform import Transform


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    moments: Moments
    """What the head is fitted to."""
    observed: Moments
    """The same without SMOTE's rows: the source of counts, priors and the analysis."""
    steps: tuple[Step, ...] = ()
    rows: Dataset | None = None
    """The real rows after every step but the kernel; None if only their moments were at hand."""
    notices: tuple[Notice, ...] = ()
    screened: tuple[Dataset, Screening] | None = None
    """The rows as a step that drops or winsorises outliers found them."""


def replay(steps: Sequence[Step], x: Rows) -> Rows:
    for step in steps:
        x = step.apply(dense(x))
    return x


def prepare(data: Dataset, plan: Plan, sharpness: float = 1.0) -> Prepared:
    """`sharpness` scales a kernel whose gamma is being tuned."""
    options, by_class = plan.options, plan.needs_class_scatter
    if not plan.steps and (moments := moments_of(data, by_class)).is_finite:
        return Prepared(moments, moments, rows=data)
    refuse_unusable(data)
    steps: list[Step] = []

    def add(step: Step, data: Dataset) -> Dataset:
        steps.append(step)
        names = step.names(data.features)
        same = data.blocks if names == data.features else None
        return replace(data, x=step.apply(dense(data.x)), features=names, blocks=same)

    if plan.transform != "none":
        data = add(Transform.learn(data, plan.transform), data)
    data, notices = without_gaps(data, options.missing, options.seed)
    screened = None
    if options.outliers in ("drop", "winsorize"):
        screen = Screen(moments_of(data, plan.method == "qda"), float(plan.method != "qda"))
        if (screening := screen.screen(data)) is None:
            message = f"outliers={options.outliers} was skipped: it needs more rows than features."
            notices.append(Notice("outliers_skipped", message))
        else:
            screened = data, screening
            notices += screening.notices(data, options.outliers)
            data = _curbed(data, screen, screening, options.outliers)
            steps += [screen] * (options.outliers == "winsorize")
    require_two_classes(data.counts)
    if plan.stepwise:
        data = add(
            Selection.learn(moments_of(data), data.features, data.blocks, plan.stepwise), data
        )
    if options.pca_components:
        data = add(Projection.learn(moments_of(data), options.pca_components), data)

    kernel = plan.kernel and KernelMap.learn(data, plan.kernel, sharpness, options.seed)
    steps += [kernel] if kernel else []
    moments = observed = mapped_moments(data, [kernel] if kernel else [], by_class)
    if options.resample == "smote":
        evened = oversampled(data, options.seed)
        moments = mapped_moments(evened, [kernel] if kernel else [], by_class)
    return Prepared(moments, observed, tuple(steps), data, tuple(notices), screened)


def mapped_moments(data: Dataset, steps: Sequence[Step], by_class: bool) -> Moments:
    """Moments of the rows after `steps`, in blocks, as a kernel can widen them many times."""
    if not steps:
        return moments_of(data, by_class)
    names = data.features
    for step in steps:
        names = step.names(names)
    merged: list[Moments] = []
    for span in blocks(len(data), len(names), least=8192):
        part = data.take(span)
        mapped = replace(part, x=replay(steps, part.x), features=names)
        merged = [merge([*merged, moments_of(mapped, by_class)])]
    return merged[0].centred()


def require_two_classes(counts: Floats) -> None:
    if np.count_nonzero(counts) < 2:
        raise SeparatrixError(
            "too_few_classes",
            "The usable rows all have one label. Give rows of another class, and check the target.",
        )


def refuse_unusable(data: Dataset) -> None:
    """Refuse values that are infinite or whose squares would be, and gaps in sparse rows."""
    if is_sparse(data.x):
        entries = data.x.tocoo()
        bad = ~(np.abs(entries.data) < LARGEST)
        rows, columns = entries.row[bad], entries.col[bad]
    else:
        rows, columns = np.nonzero(np.abs(data.x) >= np.float64(LARGEST))
    if len(rows):
        raise SeparatrixError(
            "invalid_number",
            f"Row {data.numbers[rows[0]]}, column {listed([data.features[columns[0]]])} holds "
            f"{data.x[rows[0], columns[0]]:g}. Give a finite number below {LARGEST:g} in size.",
        )


def _curbed(data: Dataset, screen: Screen, screening: Screening, action: str) -> Dataset:
    if action == "drop":
        return data.take(np.flatnonzero(screening.distances <= screening.limit))
    means = (screen.moments.origin + screen.moments.means)[data.codes]
    return replace(data, x=screen.pulled_in(data.x, means, screening.distances))
