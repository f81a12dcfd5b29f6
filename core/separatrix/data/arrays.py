"""Array types, and the one gate through which a caller's rows pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from separatrix.errors import SeparatrixError

type Floats = NDArray[Any]
"""Doubles. NumPy's stubs lose the precision in much of `linalg`, so it is not spelled out."""
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Rows = Any
"""Observations by features: a NumPy array of any real type and order, or a SciPy CSR array."""

type RowNumbers = Sequence[int] | Ints | None
"""What messages call each row; by default its position, counted from 1."""

LARGEST = 1e100
"""Of a training value: sums of squares, and their products with counts, must not overflow."""
BLOCK_CELLS = 2**17  # A megabyte of doubles stays in cache from one operation to the next.
ROWS_IN_LINE = 64


def as_rows(x: Any) -> Rows:
    """Check that `x` is a table of real numbers, without copying an array."""
    if type(x) is not np.ndarray and hasattr(x, "tocsr"):
        rows = scipy.sparse.csr_array(x, dtype=np.float64)
    else:
        try:
            rows = np.asarray(x)
            if rows.dtype.kind == "O":
                rows = rows.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise SeparatrixError(
                "invalid_rows", f"x must be rows of numbers, all of one length: {error}"
            ) from None
    if rows.dtype.kind not in "fiub":
        raise SeparatrixError(
            "invalid_rows", f"x holds {rows.dtype} values; convert them to real numbers."
        )
    if rows.ndim != 2:
        raise SeparatrixError(
            "invalid_rows",
            f"x has shape {rows.shape}; give rows by features, such as [[1.0, 2.0]] for one row.",
        )
    return rows


def is_sparse(rows: Rows) -> bool:
    return not isinstance(rows, np.ndarray)


def dense(rows: Rows) -> Floats:
    return rows.toarray() if is_sparse(rows) else np.asarray(rows, dtype=np.float64)


def has_gaps(rows: Rows) -> bool:
    return not is_sparse(rows) and bool(np.isnan(rows).any())


def blocks(count: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of `count` rows that each hold about `BLOCK_CELLS` cells, or `least` rows."""
    step = max(least, BLOCK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def dense_blocks(rows: Rows) -> Iterator[tuple[slice, Floats]]:
    """Dense rows whole, and sparse ones a few at a time."""
    for span in blocks(rows.shape[0], rows.shape[1] // 64) if is_sparse(rows) else [slice(None)]:
        yield span, dense(rows[span])


def grouped(codes: Ints, size: int) -> list[Ints]:
    """The positions of each code from 0 to `size` - 1, in their original order."""
    # NumPy sorts 8- and 16-bit integers by radix, in linear time.
    order = codes.astype(
        np.uint8 if size <= 2**8 else np.uint16 if size <= 2**16 else np.intp
    ).argsort(kind="stable")
    ends = np.bincount(codes, minlength=size).cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def numbers_of(rows: Ints, row_numbers: RowNumbers) -> list[int]:
    return (rows + 1 if row_numbers is None else np.asarray(row_numbers)[rows]).tolist()


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("...j,...j->...", rows, rows)


def column_limits(x: Floats) -> Floats:
    """The least and the greatest value (2, p) of each column, gaps aside."""
    if len(x) > 4 * ROWS_IN_LINE > x.shape[1] and x.flags.c_contiguous:
        # NumPy is slow along short rows, so many are laid end to end.
        rest, width = len(x) % ROWS_IN_LINE, x.shape[1]
        lines = x[rest:].reshape(-1, ROWS_IN_LINE * width)
        folded = np.array([np.fmin.reduce(lines), np.fmax.reduce(lines)]).reshape(-1, width)
        x = np.concatenate([x[:rest], folded])
    return np.array([np.fmin.reduce(x), np.fmax.reduce(x)], dtype=np.float64)


def softmax(scores: Floats, axis: int = 0) -> Floats:
    if scores.size == scores.shape[axis] < 20:  # One row: NumPy's reductions would cost the most.
        shares = np.exp(scores - max(scores.ravel().tolist()))
        return shares / sum(shares.ravel().tolist())
    shares = scores - np.maximum.reduce(scores, axis, keepdims=True)
    np.exp(shares, out=shares)
    shares /= np.add.reduce(shares, axis, keepdims=True)
    return shares


def log_softmax(scores: Floats, axis: int = 0) -> Floats:
    shifted = scores - scores.max(axis, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted


def log_mean(a: Floats, b: Floats) -> Floats:
    """The log of the slope of exp between a and b, which is the logarithmic mean of its values."""
    gap = np.abs(a - b).clip(min=1e-300)
    return np.maximum(a, b) + np.log(-np.expm1(-gap) / gap)


def widened(shares: Floats, positions: Ints, actual: Floats) -> Floats:
    """Old shares at their new `positions`, scaled to leave new classes their `actual` shares."""
    found = actual.copy()
    found[positions] = shares * actual[positions].sum()
    return found
