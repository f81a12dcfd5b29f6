"""Rows that are copies of each other. Held out one at a time, each would be scored by its twin."""

from dataclasses import replace

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from separatrix.data.arrays import Ints, Mask, Rows, blocks, dense, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.errors import Notice

HARMLESS_SHARE = 0.01
"""So few copies cannot flatter a validation noticeably."""
CHANCE = 0.05
"""A repeat is taken for a copy if chance would give fewer repeats of that row than this."""
JUDGED_COLUMNS = 200


def fingerprints(x: Rows) -> Ints:
    """A number for each row, equal for equal rows in any batch and on any machine."""
    odd = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    if is_sparse(x):
        return (x @ (odd / 2**64)).view(np.uint64)
    found = np.empty(len(x), np.uint64)
    for span in blocks(len(x), 4 * x.shape[1]):
        bits = dense(x[span]).view(np.uint64)
        mixed = bits >> 32  # Round numbers have their information in the high bits alone.
        mixed ^= bits
        np.einsum("ij,j->i", mixed, odd, out=found[span])
    return found


def with_copies_grouped(data: Dataset) -> tuple[Dataset, list[Notice]]:
    """The same rows, in groups that also keep the copies of a row together."""
    keys = fingerprints(data.x) + data.codes.astype(np.uint64)
    ordered, least = np.sort(keys), HARMLESS_SHARE * len(data)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) <= least:
        return data, []
    _, firsts, kind, repeats = np.unique(keys, True, True, True)
    repeated = np.flatnonzero(repeats > 1)
    is_copied = np.zeros(len(firsts), bool)
    is_copied[repeated] = _beyond_chance(data.x, firsts[repeated], repeats[repeated])
    if (extra := int((repeats[is_copied] - 1).sum())) <= least:
        return data, []
    originals = np.where(is_copied[kind], firsts[kind], np.arange(len(data)))
    message = (
        f"{extra:,} of {len(data):,} {'sampled ' * data.is_sample}rows are copies of others. "
        "The copies of a row count as one in tests and intervals, and stay in one fold."
    )
    groups = originals if data.groups is None else _joined(originals, data.groups)
    grouped = replace(data, groups=groups, groups_are_copies=data.groups is None)
    return grouped, [Notice("copied_rows", message)]


def _beyond_chance(x: Rows, rows: Ints, repeats: Ints) -> Mask:
    """Whether each row is too particular to have come up again among the others."""
    count, width = x.shape
    is_rare = repeats <= max(5, count / 15)  # Dependent columns make some patterns very common.
    if is_sparse(x):
        return is_rare & (np.diff(x.indptr)[rows] > 3)
    expected = np.full(len(rows), float(count))
    for column in x.T[:: 1 + width // JUDGED_COLUMNS]:
        ordered, own = np.sort(column), column[rows]
        alike = ordered.searchsorted(own, "right") - ordered.searchsorted(own) - repeats
        expected *= (alike + 0.02) / (count - repeats + 0.02)
    return is_rare & (expected < CHANCE)


def _joined(originals: Ints, groups: Ints) -> Ints:
    """Groups that share a copied row become one."""
    names, unit = np.unique(groups, return_inverse=True)
    links = coo_array((np.ones(len(unit)), (unit, unit[originals])), shape=(len(names),) * 2)
    return connected_components(links, directed=False)[1][unit]
