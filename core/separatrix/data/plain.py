"""Results as plain data, which shares nothing that a caller could change."""

import math
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

from separatrix.errors import Notice


def is_number(value: object) -> TypeGuard[float]:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def plain(value: Any) -> Any:
    """Arrays become lists, and a number that is undefined becomes None."""
    if type(value) is str:  # A wide model has many names.
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, Notice):
        return value._asdict()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def read_only(value: Any) -> Any:
    """A copy of any containers, in which each array is a view that cannot be written to."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, dict):
        return {key: read_only(item) for key, item in value.items()}
    elif type(value) in (list, tuple):
        return type(value)(map(read_only, value))
    return value


def whole(counts: Any) -> Any:
    """Counts as integers, unless fractional weights made them otherwise."""
    rounded = np.round(counts)
    return (
        rounded.astype(np.int64) if np.allclose(counts, rounded, rtol=1e-12, atol=1e-9) else counts
    )
