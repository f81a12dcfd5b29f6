"""One pass over the rows that makes their moments.

Each class is shifted by one of its own rows before anything is squared. That avoids the
cancellation of raw sums of squares, and gives a constant feature exactly zero scatter.
"""

from collections.abc import Iterator

import numpy as np
lazy import scipy.sparse

from separatrix.data.arrays import BLOCK_CELLS, Floats, Ints, dense, grouped, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments, class_scatter_is_affordable
from separatrix.data.parallel import by_share
from separatrix.data.scatter import CentredRows, DenseScatter, RowScatter

SPARSE_MATRIX_SIDE = 2000
"""Sparse rows get a dense covariance or Gram matrix up to this side."""
CHUNK_CELLS = 2**21
PRODUCT_ROWS = 2048  # BLAS needs about this many rows in a product to reach its full speed.


@np.errstate(invalid="ignore", over="ignore")
def moments_of(data: Dataset, by_class: bool = False) -> Moments:
    """The moments of all rows; `by_class` insists on a scatter for each class."""
    if suits_matrices(data):
        return moments_by_part(data, None, 1, by_class)[0].centred()
    return (_sparse_moments(data) if is_sparse(data.x) else _wide_moments(data)).centred()


def suits_matrices(data: Dataset) -> bool:
    width = len(data.features)
    return width <= SPARSE_MATRIX_SIDE if is_sparse(data.x) else width <= len(data)


@np.errstate(invalid="ignore", over="ignore")
def moments_by_part(
    data: Dataset, part: Ints | None, part_count: int, by_class: bool
) -> list[Moments]:
    """The moments of each part, in matrix form. A missing value leaves them not finite."""
    np.setbufsize(512)  # Or NumPy would copy short columns to shift them. It ends with `errstate`.
    class_count, width = len(data.classes), len(data.features)
    by_class = by_class or class_scatter_is_affordable(class_count, width)
    cells = data.codes if part is None else part * class_count + data.codes
    # Each row adds to one matrix: that of its part, or of its class within its part.
    owners = cells if by_class else cells // class_count
    owner_count, shifts = part_count * (class_count if by_class else 1), _a_row_of_each_class(data)

    def add_up(share: slice) -> tuple[Floats, Floats, Floats]:
        counts, ones = np.zeros(part_count * class_count), np.ones(min(len(data), BLOCK_CELLS))
        sums, squares = np.zeros((len(counts), width)), np.zeros((owner_count, width, width))
        for owner, rows, block in _blocks_by_owner(data, share, owners, owner_count):
            weights = ones[: len(block)] if data.weights is None else data.weights[rows]
            if by_class:
                block -= shifts[owner % class_count]
                counts[owner] += len(block) if data.weights is None else weights.sum()
                sums[owner] += weights @ block
            else:
                block -= shifts[data.codes[rows]]
                counts += np.bincount(cells[rows], weights, len(counts))
                _add_by_cell(sums, cells[rows], weights, block)
            if data.weights is not None:
                block *= np.sqrt(weights)[:, None]
            squares[owner] += block.T @ block
        return counts, sums, squares

    # Each thread has matrices of its own, which must stay small beside its rows.
    (counts, sums, squares), *others = by_share(add_up, len(data), width, least=owner_count * width)
    for more in others:
        counts, sums, squares = counts + more[0], sums + more[1], squares + more[2]
    drifts = sums / np.maximum(counts, 1e-300)[:, None]
    excess = (np.sqrt(counts)[:, None] * drifts).reshape(len(squares), -1, width)
    squares -= excess.mT @ excess
    origin = shifts[data.codes[0]]
    means = drifts.reshape(part_count, class_count, width) + (shifts - origin)
    scatters = [
        DenseScatter(np.add.reduce(own), own) if by_class else DenseScatter(own[0], None)
        for own in squares.reshape(part_count, -1, width, width)
    ]
    part_counts = counts.reshape(part_count, class_count)
    return [Moments(origin, *own) for own in zip(part_counts, means, scatters, strict=True)]


def _a_row_of_each_class(data: Dataset) -> Floats:
    """(K, p). The first few rows usually show every class, which spares a pass."""
    rows = np.full(len(data.classes), -1)
    for codes in data.codes[:2048], data.codes:
        rows[codes] = np.arange(len(codes))
        if len(codes) == len(data) or rows.min() >= 0:
            break
    return dense(data.x[rows])


def _blocks_by_owner(
    data: Dataset, share: slice, owners: Ints, owner_count: int
) -> Iterator[tuple[int, Ints, Floats]]:
    """Fresh copies of a few rows of one owner at a time, with their positions."""
    width, sparse = len(data.features), is_sparse(data.x)
    # A chunk stays in cache while each owner gathers from it.
    step = max(CHUNK_CELLS // width, owner_count * min(8 * width, PRODUCT_ROWS))
    most = max(BLOCK_CELLS // width, min(4 * width, PRODUCT_ROWS))
    for start in range(share.start, share.stop, step):
        span = slice(start, min(start + step, share.stop))
        chunk, members, done = data.x[span], grouped(owners[span], owner_count), 0
        by_column = not sparse and abs(chunk.strides[0]) < abs(chunk.strides[1])
        ordered = _columns_in_order(chunk, np.concatenate(members)) if by_column else None
        for owner, rows in enumerate(members):
            for first in range(0, len(rows), most):
                some = rows[first : first + most]
                if ordered is None:
                    block = dense(chunk[some] if sparse else chunk.take(some, axis=0))
                else:
                    block = ordered[done : (done := done + len(some))]
                yield owner, some + start if start else some, block


def _columns_in_order(rows: Floats, order: Ints) -> Floats:
    """`rows[order]` where each column is contiguous, as in a file: that spares transposing."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for column, copy in zip(rows.T, columns, strict=True):
        column.take(order, out=copy, mode="wrap")  # The default mode would copy twice.
    return dense(columns.T)


def _add_by_cell(sums: Floats, cells: Ints, weights: Floats, block: Floats) -> None:
    columns = (weights, cells, np.arange(len(cells) + 1))
    sums += scipy.sparse.csc_array(columns, shape=(len(sums), len(cells))) @ block


def _wide_moments(data: Dataset) -> Moments:
    order = np.concatenate(grouped(data.codes, len(data.classes)))
    scatter = RowScatter(dense(data.x[order]), data.codes[order], len(data.classes))
    origin, weights = dense(data.x[0]).copy(), data.frequencies[order]
    means = np.zeros((len(data.classes), len(origin)))
    for k, span in enumerate(scatter.spans):
        if len(rows := scatter.rows[span]):
            shift = rows[0].copy()
            rows -= shift
            drift = weights[span] @ rows / weights[span].sum()
            rows -= drift
            means[k] = (shift - origin) + drift
    if data.weights is not None:
        scatter.rows[...] *= np.sqrt(weights)[:, None]
    return Moments(origin, data.counts, means, scatter)


def _sparse_moments(data: Dataset) -> Moments:
    data = data.take(np.concatenate(grouped(data.codes, len(data.classes))))
    data.x.sum_duplicates()
    counts, width = data.counts, len(data.features)
    rows = CentredRows(data.x, data.codes, np.zeros((len(counts), width)), data.frequencies**0.5)
    sums = rows.membership.multiply(rows.root_weights) @ data.x
    rows.means[...] = dense(sums) / np.where(counts > 0, counts, 1)[:, None]
    return Moments(np.zeros(width), counts, rows.means, RowScatter(rows, data.codes, len(counts)))
