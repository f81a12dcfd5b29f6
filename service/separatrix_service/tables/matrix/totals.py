"""Lines that describe a table, such as Total, Mean or its units, and so belong to no class."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from separatrix_service.tables.cells import looks_numeric
from separatrix_service.tables.table import Integers, Table

_SUMS = (
    "(grand |sub[- ]?|column |overall )?(totals?|sum)|totaal|totale|total général|total general"
    "|gesamt(ergebnis|summe)?|summe|somme|suma|soma|итого|всего|合計|合计|总计|mean"
)
_OTHERS = (
    r"average|avg|median|min(imum)?|max(imum)?|count|overall|all|s\.?d|sem|variance"
    r"|(std?|standard)[. ]*(dev(iation)?)?|mittelwert|moyenne|promedio|média|durchschnitt"
)
_REPEATABLE = re.compile(rf"({_SUMS})\W*", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"({_SUMS}|{_OTHERS})\W*(\(.*\)|± ?s.{1, 2})?|.+ (sub)?total|(sub)?total .+", re.IGNORECASE
)


def possible_totals(table: Table, labels: list[str], codes: Integers) -> frozenset[str]:
    """The labels of these rows that are rare, and called or calculated like a summary."""
    sizes = np.bincount(codes)
    found = {
        labels[code]
        for code in np.flatnonzero(sizes <= len(labels)).tolist()
        if (_SUMMARY if sizes[code] == 1 else _REPEATABLE).fullmatch(labels[code][:100])
    }
    # Where the labels are numbers, the last lines may hold their sum, and Total elsewhere.
    for row in range(max(0, len(codes) - 5), len(codes)):
        if sizes[codes[row]] == 1 and (_begins_as_summary(table, row) or _sums_up(table, row)):
            found.add(labels[codes[row]])
    if len(codes) > 1 and sizes[codes[0]] == 1 and _has_number(table, 1) > _has_number(table, 0):
        found.add(labels[codes[0]])  # A row of units.
    return frozenset(found)


def totals_among(possible: Collection[str], sizes: Mapping[str, int], files: int) -> set[str]:
    """Those that stay rare in the whole table: one for each file, or one below each class."""
    largest = max(sizes.values(), default=0)
    return {
        label
        for label in possible
        if (sizes[label] <= files and 2 * sizes[label] < largest)
        or (_REPEATABLE.fullmatch(label) and 1 < sizes[label] <= min(len(sizes), largest / 5))
    }


def _has_number(table: Table, row: int) -> bool:
    cells = (str(column.values[column.codes[row]]).strip() for column in table.coded.values())
    return bool(np.isfinite(table.numbers[row]).any()) or any(map(looks_numeric, cells))


def _begins_as_summary(table: Table, row: int) -> bool:
    if not (first := table.coded.get(0)):
        return False
    code = first.codes[row]
    named = _SUMMARY.fullmatch(str(first.values[code]).strip()[:100])
    return bool(named) and np.count_nonzero(first.codes == code) == 1


@np.errstate(all="ignore")
def _sums_up(table: Table, row: int) -> bool:
    """Whether most of its numbers are the sums, or else the means, of those above."""
    own, above = table.numbers[row], table.numbers[:row]
    sums = np.nansum(above, axis=0)
    means = sums / (above == above).sum(axis=0)
    # A mean may have been rounded, but lies far nearer than any row does by chance.
    is_mean = abs(own - means) < 0.02 * np.fmax.reduce(abs(above - means), axis=0, initial=0)
    fits = max(np.sum((own != 0) & np.isclose(own, sums, 1e-3, 0)), is_mean.sum() - 1)
    return row > 5 and fits > max(1, len(own) / 2)
