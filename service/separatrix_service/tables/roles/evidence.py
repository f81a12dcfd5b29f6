"""What one column has been seen to hold. Its size is bounded, and that of two batches merges."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from separatrix import SeparatrixError
from separatrix_service.tables.cells import is_censored, looks_numeric, tidy
from separatrix_service.tables.roles.dates import are_calendar_dates, is_date
from separatrix_service.tables.roles.missing_codes import CODES, without_codes
from separatrix_service.tables.roles.names import suggested_by
from separatrix_service.tables.table import Coded, Floats, Integers, Kind, Table

type Range = tuple[float, float]

NO_RANGE = (math.inf, -math.inf)
NEAR = 5  # Whole numbers this close would as soon be equal, were they measurements.
FEW_COLUMNS = 200  # Among more, some measurement would look like a date by chance.
_LOWEST = 1024


@dataclass(frozen=True, slots=True)
class Evidence:
    """`count` tallies these, within each batch:

    - cells: `numbers`, of which `whole` and `calendar` (20240115); `words`, of which `dates`,
      `censored` (<LOD) and `with_digits`;
    - `steps` from one whole number to the next: `rises`, `falls`, `ties`, `units` (of 1), `near`,
      and `steady` (the same as the step before);
    - `repeated` values: those `in_one_class`, as many as might be so `by_chance`, and those
      repeated `evenly` (as often as most are).
    """

    count: Counter[str] = field(default_factory=Counter)
    range: Range = NO_RANGE  # Of the numbers, less the `codes`.
    codes: Counter[float] = field(default_factory=Counter)  # Such as -999, at an end of the range.
    lowest: Counter[Any] = field(default_factory=Counter)  # They stand for all, to find repeats.
    levels: Counter[str] | None = field(default_factory=Counter)  # None once there are too many.
    uncounted: bool = False  # Some numbers are not in `levels`.
    marks: Counter[str] = field(default_factory=Counter)  # Texts that mean missing among numbers.
    kind: Kind = "text"
    stray: SeparatrixError | None = None  # The refusal, should the column be one of numbers.
    commas: bool = False  # Some numbers were written with one.

    @classmethod
    def plain(cls, rows: int, range: Range) -> Self:
        """Of numbers in which a first look found nothing."""
        count = rows * (range[0] <= range[1])
        return cls(Counter(numbers=count), range, uncounted=count > 0)

    @classmethod
    def of_numbers(cls, values: Floats, classes: Integers) -> Self:
        present = np.isfinite(values)
        values, classes = values[present], classes[present]
        measured, codes = without_codes(values)
        count = Counter(numbers=len(values), whole=int((values == values.round()).sum()))
        lowest = Counter[Any]()
        if len(values) and count["whole"] == len(values):
            distinct, index, sizes = np.unique(values, return_inverse=True, return_counts=True)
            lowest.update(dict(zip(distinct[:_LOWEST].tolist(), sizes.tolist(), strict=False)))
            count.update(_steps(values) | _repeats(index, classes))
            count["calendar"] = int(sizes[are_calendar_dates(distinct)].sum())
        ends = (float(measured.min()), float(measured.max())) if len(measured) else NO_RANGE
        return cls(count, ends, codes, lowest, uncounted=len(values) > 0)

    @classmethod
    def of_cells(cls, table: Table, position: int, classes: Integers, most_levels: int) -> Self:
        column, notation = table.column(position), table.notation
        if column.kind in ("date", "nested"):
            return cls(Counter(words=len(table)), levels=None, kind=column.kind)
        # A glance tells free text, whose every cell would otherwise be parsed.
        glance = Coded(np.arange(most := most_levels + _LOWEST), column.values[:most])
        seen = cls._of_values(table, glance, most_levels) if len(column.values) > 2 * most else None
        if seen and seen.levels is None and seen.count["numbers"] < seen.count["words"]:
            scaled = {key: count * len(table) // most for key, count in seen.count.items()}
            seen = replace(seen, count=Counter(scaled))
            if 2 * scaled["dates"] > len(table):
                return seen
        else:
            numbers = notation.numbers(column.values)
            seen = cls._of_values(table, column, most_levels, numbers)
            if None not in numbers:
                read = cls.of_numbers(np.array(numbers, np.float64)[column.codes], classes)
                count = read.count | seen.count
                return replace(
                    seen, count=count, range=read.range, codes=read.codes, lowest=read.lowest
                )
            cure = "; or name the column in `categories` or `exclude`"
            _, stray = next(table.strays(position, numbers, cure))
            seen = replace(seen, stray=stray)
        return seen._with_repeats(table, position, classes)

    @classmethod
    def _of_values(
        cls, table: Table, column: Coded, most: int, numbers: list[float | None] | None = None
    ) -> Self:
        numbers = numbers or table.notation.numbers(column.values)
        sizes = np.bincount(column.codes, minlength=len(numbers)).tolist()
        levels, count, marks, commas = Counter[str](), Counter[str](), Counter[str](), False
        for value, number, size in zip(column.values, numbers, sizes, strict=True):
            if len(levels) > most and number is not None and number == number:
                count["numbers"] += size  # It can be no category any more.
                continue
            if name := table.notation.name(value) or "":
                levels[name] += size
            if number is not None and math.isnan(number):
                if isinstance(value, str) and tidy(value):
                    marks[tidy(value)] += size
            elif number is not None or looks_numeric(name):
                count["numbers"] += size
                commas = commas or "," in name
            else:
                count["words"] += size
                count["dates"] += size * is_date(name)
                count["censored"] += size * is_censored(name)
                count["with_digits"] += size * any(map(str.isdigit, name[:40]))
        few = levels if len(levels) <= most else None
        return cls(count, levels=few, marks=marks, kind=column.kind, commas=commas)

    def _with_repeats(self, table: Table, position: int, classes: Integers) -> Self:
        """Of text that might name subjects."""
        column = table.column(position)
        sizes = np.bincount(column.codes, minlength=len(column.values))
        if sizes.max(initial=0) == 1:  # Nothing repeats, so a few stand for all.
            column = Coded(np.arange(len(some := _least(column.values))), some)
            sizes, classes = np.ones(len(some), np.intp), classes[: len(some)]
        names = list(map(table.notation.name, column.values))
        present = np.array([name is not None for name in names], bool)[column.codes]
        count = self.count + Counter(_repeats(column.codes[present], classes[present]))
        size_of = dict(zip(names, sizes.tolist(), strict=True))
        return replace(self, count=count, lowest=Counter({n: size_of[n] for n in _least(names)}))

    def merge(self, other: Self, most_levels: int) -> Self:
        levels = None if self.levels is None or other.levels is None else self.levels + other.levels
        lowest = self.lowest + other.lowest
        kept = sorted(lowest, key=lambda value: (isinstance(value, str), value))[:_LOWEST]
        return type(self)(
            self.count + other.count,
            joined(self.range, other.range),
            self.codes + other.codes,
            Counter({value: lowest[value] for value in kept}),
            levels if levels is not None and len(levels) <= most_levels else None,
            self.uncounted or other.uncounted,
            self.marks + other.marks,
            other.kind if self.kind == "text" else self.kind,
            self.stray or other.stray,
            self.commas or other.commas,
        )


def _least(cells: Sequence[Any]) -> list[Any]:
    return heapq.nsmallest(_LOWEST, filter(None, cells), key=str)


def joined(first: Range, second: Range) -> Range:
    return min(first[0], second[0]), max(first[1], second[1])


def evidence_of(
    table: Table,
    classes: Integers,
    positions: list[int],
    named_in: dict[int, str],
    most_levels: int,
) -> tuple[dict[str, Evidence], dict[str, Range]]:
    """On each column that needs a closer look; and the range of each that holds plain numbers."""
    names, x, evidence, plain = table.names, table.numbers, {}, []
    for at in positions:
        if at in table.coded or named_in.get(at) == "categories":
            evidence[names[at]] = Evidence.of_cells(table, at, classes, most_levels)
        else:
            plain.append(at)
    low = np.fmin.reduce(x, axis=0, initial=np.inf)
    high = np.fmax.reduce(x, axis=0, initial=-np.inf)
    numeric = [name for at, name in enumerate(names) if at not in table.coded]
    closer = _stands_out(x, numeric, low, high) | (low > high)
    slots = table.slots(plain)
    for slot in slots[closer[slots]].tolist():
        evidence[numeric[slot]] = Evidence.of_numbers(x[:, slot], classes)
    ranges = zip(low[slots].tolist(), high[slots].tolist(), strict=True)
    return evidence, dict(zip(map(names.__getitem__, plain), ranges, strict=True))


def _stands_out(x: Floats, names: list[str], low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Which columns of numbers a rule might take for something else. The rest cost nothing more."""
    found = np.isin([low, high], list(CODES)).any(axis=0)
    whole = np.flatnonzero(~_has_fractions(x[:8]))
    whole = whole[~_has_fractions(x[:1000, whole])]
    top, is_few = x[:1000, whole], len(names) <= FEW_COLUMNS
    with np.errstate(invalid="ignore", over="ignore"):
        steps, spread = np.diff(top, axis=0), high - low
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        ordered = 3 * np.minimum(rises, falls) < np.maximum(rises, falls)
        # Among thousands of counts many are distinct by chance, but few are crowded too.
        crowded = is_few | (spread[whole] < 20 * len(x))
        distinct = crowded & (np.diff(np.sort(top, axis=0), axis=0) != 0).all(axis=0)
        narrow = (low > 1900) & (spread < 0.25 * low)  # As dates are.
    found[whole] |= ordered | distinct
    named = np.union1d(whole, np.flatnonzero((low > 5000) | narrow))
    found[named] |= np.array([suggested_by(names[at]) is not None for at in named.tolist()], bool)
    return found | (is_few & narrow)


def _has_fractions(x: Floats) -> NDArray[np.bool_]:
    return (x != x.round()).any(axis=0, where=x == x)


@np.errstate(over="ignore")
def _steps(values: Floats) -> dict[str, int]:
    steps = np.diff(values)
    sizes = np.abs(steps)
    flags = {
        "rises": steps > 0,
        "falls": steps < 0,
        "ties": steps == 0,
        "units": sizes == 1,
        "near": (sizes > 0) & (sizes <= NEAR),
        "steady": (steps[1:] == steps[:-1]) & (sizes[1:] > 0),
    }
    return {"steps": len(steps)} | {name: int(own.sum()) for name, own in flags.items()}


def _repeats(index: Integers, classes: Integers) -> dict[str, int]:
    """`index` numbers the distinct values."""
    sizes = np.bincount(index)
    if not (repeated := sizes > 1).any():
        return {}
    a_class = np.zeros(len(sizes), classes.dtype)
    a_class[index] = classes
    mixed = np.bincount(index, classes != a_class[index], len(sizes)) > 0
    largest_share = np.bincount(classes).max() / len(classes)
    return {
        "repeated": int(repeated.sum()),
        "in_one_class": int((repeated & ~mixed).sum()),
        "by_chance": round((largest_share ** (sizes[repeated] - 1)).sum()),
        "evenly": int(np.bincount(sizes[repeated]).max()),
    }
