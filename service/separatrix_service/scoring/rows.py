"""A table as a version's matrix, without the rows that cannot be scored if that was asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from separatrix import Model, Notice, SeparatrixError
from separatrix_service import estimate
from separatrix_service.limits import Limits
from separatrix_service.options import RowOptions
from separatrix_service.scoring.costs import claim_gaps, shape_of
from separatrix_service.tables import Table
from separatrix_service.versions import Version

type Errors = dict[int, str]
"""What is wrong with each bad row, by its position."""


def encoded(
    version: Version, table: Table, options: RowOptions, limits: Limits
) -> tuple[Any, Errors | None]:
    """The matrix; and under `bad_rows=abstain` the errors, whose rows are all NaN in it."""
    errors: Errors | None = None
    if options.bad_rows == "abstain":
        estimate.claim(estimate.explaining(len(table), len(table.coded)))
        errors = {}
    x = version.schema.encode(table, limits, version.unused, errors)
    claim_gaps(version, x)
    if errors is not None and isinstance(version.model, Model):
        rows, numbers = np.delete(np.arange(len(x)), list(errors)), np.asarray(table.row_numbers)
        if more := dict(_unscorable(version, x, rows, numbers)):
            errors |= more
            x = x.copy()
            x[list(more)] = np.nan
    return x, errors


def bad_rows_notice(errors: Errors) -> Notice:
    count = f"{len(errors):,} rows" if len(errors) > 1 else "1 row"
    return Notice("bad_rows", f"{count} could not be scored. {errors[min(errors)]}")


def _unscorable(version: Version, x: Any, rows: Any, numbers: Any) -> Iterator[tuple[int, str]]:
    """Rows with a number that the model refuses, such as -1 under a logarithm, by bisection."""
    estimate.claim(estimate.probing(shape_of(version), len(rows)))
    try:
        if len(rows):
            version.gaussian("scores").pipeline.scores(x[rows], numbers[rows])
    except SeparatrixError as error:
        if len(rows) == 1:
            yield int(rows[0]), error.message
        else:
            for half in np.array_split(rows, 2):
                yield from _unscorable(version, x, half, numbers)
