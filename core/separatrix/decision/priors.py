"""Turn priors as people give them into one probability for each class, or each class and row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.data.labels import label_text
from separatrix.data.plain import is_number
from separatrix.errors import SeparatrixError, listed

SUM_TOLERANCE = 0.02


def by_position(given: Any, positions: Mapping[str, int], option: str) -> dict[int, Any]:
    """Key a mapping by each class's position in place of its name."""
    if type(given) is not dict and not isinstance(given, Mapping):
        raise SeparatrixError(
            f"invalid_{option}",
            f"{option} must map class names to values, not be {listed([given])}. "
            f"The classes are {listed(positions)}.",
        )
    keyed = {}
    for label, value in given.items():
        k = positions.get(label)
        if k is None and (k := positions.get(label_text(label).strip())) is None:
            raise SeparatrixError(
                "unknown_class",
                f"{option} names the class {listed([label])}, which the model does not have. "
                f"Its classes are {listed(positions)}.",
            )
        if k in keyed:
            raise SeparatrixError(f"invalid_{option}", f"{option} names {listed([label])} twice.")
        keyed[k] = value
    return keyed


def resolve_priors(given: Any, positions: Mapping[str, int], stored: Sequence[float]) -> Floats:
    """Priors (K,), or (K, n) if any class has a list. Those left out divide the remainder.

    Each value is a plain float or an array by row; the arithmetic is the same for both.
    """
    if isinstance(given, str) and given == "uniform":
        return np.full(len(stored), 1 / len(stored))
    values = by_position(given, positions, "priors")
    by_row = not all(map(is_number, values.values()))
    if by_row:
        values = dict(zip(values, _columns(list(values.values())), strict=True))
    total: Any = 0.0
    for value in values.values():
        _require((value >= 0) & (value <= 1 + SUM_TOLERANCE), "Each prior must be from 0 to 1")
        total = total + value
    if len(values) == len(stored):
        close = abs(total - 1) <= SUM_TOLERANCE + 1e-12
        _require(
            close, "Priors for all classes must sum to 1, or leave a class out to take the rest"
        )
        priors = [values[k] / total for k in range(len(stored))]
    else:
        _require(
            total < 1 - 1e-15, "The priors leave nothing for the other classes; name them with 0"
        )
        left = [0.0 if k in values else share for k, share in enumerate(stored)]
        if not any(left):  # All were stored as zero, so they have no proportions to keep.
            left = [float(k not in values) for k in range(len(stored))]
        remainder = (1 - total) / sum(left)
        priors = [values.get(k, share * remainder) for k, share in enumerate(left)]
    return np.array(priors)


def _columns(values: list[Any]) -> Sequence[Floats]:
    try:
        arrays = [np.asarray(value) for value in values]
        lengths = {array.shape for array in arrays if array.ndim}
        numeric = all(array.dtype.kind in "fiu" and array.ndim < 2 for array in arrays)
        truths = any(bool in map(type, value) for value in values if isinstance(value, list))
        if len(lengths) == 1 and numeric and not truths:
            return [array.astype(np.float64) for array in np.broadcast_arrays(*arrays)]
    except ValueError:
        pass
    raise SeparatrixError(
        "invalid_priors", "Each prior must be a number, or a list with one number for each row."
    )


def _require(holds: Any, rule: str) -> None:
    if holds is not True and not np.all(holds):
        where = f" (row {np.argmin(holds) + 1})" if np.ndim(holds) else ""
        raise SeparatrixError("invalid_priors", f"{rule}{where}.")
