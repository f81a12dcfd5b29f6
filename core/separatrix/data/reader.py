"""Typed access to a document that anyone may have written."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.plain import is_number
from separatrix.errors import SeparatrixError, listed

type State = dict[str, Any]
"""Builtins and arrays. Their names are the stored format."""

LARGEST = 1e250


class Reader:
    """A `trusted` document is spared the costly checks."""

    def __init__(self, document: Any, path: str = "", trusted: bool = False) -> None:
        if not isinstance(document, Mapping):
            raise SeparatrixError("invalid_import", f"{path or 'The model'} must be an object.")
        self.document, self._prefix = document, f"{path[:80]}." if path else ""
        self.trusted = trusted

    def __contains__(self, key: str) -> bool:
        return self.document.get(key) is not None

    def fault(self, key: str, expected: str) -> SeparatrixError:
        return SeparatrixError("invalid_import", f"{self._prefix}{key[:80]} must be {expected}.")

    def child(self, key: str) -> Reader:
        return Reader(self.document.get(key), self._prefix + key, self.trusted)

    def children(self, key: str) -> list[Reader]:
        if not isinstance(items := self.document.get(key), list):
            raise self.fault(key, "a list")
        return [Reader(x, f"{self._prefix}{key}[{i}]", self.trusted) for i, x in enumerate(items)]

    def text(self, key: str, *choices: str) -> str:
        if not isinstance(value := self.document.get(key), str) or (
            choices and value not in choices
        ):
            raise self.fault(key, f"one of {listed(choices)}" if choices else "text")
        return value

    def names(self, key: str, least: int = 1) -> tuple[str, ...]:
        names = self.document.get(key)
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) and n for n in names):
            raise self.fault(key, "a list of names")
        if not len(set(names)) == len(names) >= least:
            raise self.fault(key, f"{least} or more names, all different")
        return tuple(names)

    def number(self, key: str, least: float = -LARGEST, most: float = LARGEST) -> float:
        if not is_number(value := self.document.get(key)) or not least <= value <= most:
            bounded = (least, most) != (-LARGEST, LARGEST)
            raise self.fault(key, f"a number from {least:g} to {most:g}" if bounded else "a number")
        return float(value)

    def array(self, key: str, *shape: int | None, positive: bool = False) -> Floats:
        """Finite numbers of this shape, where None allows any length."""
        sizes = " x ".join("n" if size is None else str(size) for size in shape)
        fault = self.fault(key, f"{sizes} {'positive' if positive else 'finite'} numbers")
        try:
            values = np.asarray(self.document.get(key))
        except ValueError:
            raise fault from None
        if values.dtype.kind not in "fiu" or values.ndim != len(shape):
            raise fault
        fits = all(size in (None, found) for size, found in zip(shape, values.shape, strict=True))
        if not fits or not -LARGEST < values.min(initial=0) <= values.max(initial=0) < LARGEST:
            raise fault
        if positive and not (values > 0).all():
            raise fault
        # Whoever holds an untrusted document may go on to change it.
        return np.array(values, np.float64, copy=None if self.trusted else True, order="C")

    def codes(self, key: str, below: int, count: int | None = None) -> Ints:
        """Whole numbers from 0 to `below` - 1."""
        values = self.array(key, count)
        if ((values < 0) | (values >= below) | (values % 1 != 0)).any():
            raise self.fault(key, f"whole numbers below {below}")
        return values.astype(np.intp)

    def positions(self, key: str, below: int, count: int | None = None) -> Ints:
        """The same, in rising order."""
        if (np.diff(values := self.codes(key, below, count)) < 0).any():
            raise self.fault(key, f"whole numbers below {below}, in order")
        return values

    def covariance(self, key: str, *shape: int) -> Floats:
        """One symmetric matrix with no negative variance in any direction, or a stack of them."""
        matrices = self.array(key, *shape)
        if not self.trusted:
            variances = matrices.diagonal(axis1=-2, axis2=-1)
            scale = np.sqrt(np.where(variances > 0, variances, 1))
            with np.errstate(over="ignore", invalid="ignore"):
                unit = matrices / scale[..., None] / scale[..., None, :]
                if not np.abs(unit - unit.mT).max() <= 1e-6:
                    raise self.fault(key, "symmetric")
            if np.abs(unit).max() > 2 or np.linalg.eigvalsh(unit).min() < -1e-9 * shape[-1]:
                raise self.fault(
                    key, "positive semi-definite, as a covariance is; check its entries"
                )
        return matrices
