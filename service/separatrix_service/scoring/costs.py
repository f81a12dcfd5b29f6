"""What the estimate needs to know of a version, and its claims for scoring with one."""

from collections.abc import Mapping
from math import isnan
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from separatrix import Model, to_state
from separatrix_service import estimate
from separatrix_service.estimate import Shape
from separatrix_service.limits import Limits
from separatrix_service.tables import Table, check_swelling
from separatrix_service.versions import Version

_shapes: WeakKeyDictionary[Version, Shape] = WeakKeyDictionary()


def shape_of(version: Version) -> Shape:
    if (shape := _shapes.get(version)) is None:
        model = version.model
        work = len(model.features)
        if isinstance(model, Model):
            # A wide model never squares its features: a row meets each stored number a few times.
            most = 4 * _numbers_in(to_state(model))
            work = max(model.pipeline.head.work, min(model.pipeline.work_per_row, most))
        sizes = len(model.features), len(model.classes), len(model.axes)
        shape = _shapes[version] = Shape(*sizes, max(map(len, model.classes)), work)
    return shape


def _numbers_in(state: Any) -> int:
    parts = state.values() if isinstance(state, dict) else state if isinstance(state, list) else ()
    return getattr(state, "size", 1) + sum(map(_numbers_in, parts))


def claim_scoring(
    version: Version, table: Table, decision: Mapping[str, Any], limits: Limits
) -> None:
    """Refuse too large an answer, and claim the cost of any other, before the rows are encoded."""
    model, shape, rows = version.model, shape_of(version), len(table)
    if isinstance(model, Model) and model.rule.options:
        decision = model.rule.options | dict(decision)
    outputs = decision.get("outputs") or ()
    width = shape.width(outputs if isinstance(outputs, list | tuple) else [outputs])
    if rows * width > limits.max_output_cells:
        cure = "Send fewer rows at a time"
        limits.check("max_output_cells", rows * width, "numbers in the answer", cure)
    estimate.claim(estimate.scoring(shape, rows, width, decision))


def claim_gaps(version: Version, x: Any) -> None:
    values = x.ravel("K")
    if isnan(np.vdot(values, values)):  # Much quicker than looking at each.
        gappy = np.isnan(x).any(axis=1)
        estimate.claim(estimate.marginalising(shape_of(version), int(gappy.sum())))


def claim_echo(identifiers: list[Any], table: Table, limits: Limits) -> None:
    """A file holds a repeated text once, but the answer has it for every row."""
    characters = sum(len(cell) for cell in identifiers if type(cell) is str)
    if table.source_bytes:
        check_swelling(characters, table.source_bytes, limits)
    estimate.claim(estimate.echoing(len(identifiers), characters))
