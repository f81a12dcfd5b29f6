"""What one column has been seen to hold, and the questions that the rules ask of it."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from separatrix import SeparatrixError, in_class_order, listed
from separatrix_service.tables.cells import looks_numeric, tidy
from separatrix_service.tables.matrix.labels import spellings
from separatrix_service.tables.matrix.schema import BOOLEAN
from separatrix_service.tables.options import LabelCase
from separatrix_service.tables.table import Coded, Kind, Table

_FEW = 10  # So many distinct values can be a category, however short the table.
_SMALLEST = 1024  # So many of a column's smallest values stand for it in the test for repeats.
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|key|obs|no\.?|nr\.?|#"
    r"|(row|case|record|sample|subject|patient|customer|user|serial)[\W_]?(id|no\.?|nr|num(ber)?)"
    r"|row)|.*[a-z](Id|ID)"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+\d\d(\d\d)?|{_MONTH}\.? \d\d?,? \d{{4}})([T ,].*)?"
    r"|\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?",
    re.IGNORECASE,
)
_MEASUREMENT = re.compile(r"[<>~]?\s?-?[\d.,]++\s?([^\d]{1,8})")


def named_like_identifier(name: str) -> bool:
    return name == "X" or _IDENTIFIER.fullmatch(name) is not None


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    """Counts are of cells. `levels` is None once there are too many to be a category."""

    numbers: int = 0
    words: int = 0
    dates: int = 0  # Among the words.
    levels: Counter[str] | None = field(default_factory=Counter)
    marks: frozenset[str] = frozenset()  # Texts that mean missing, if this is a number column.
    kind: Kind = "text"
    stray: SeparatrixError | None = None  # The refusal, should the column be one of numbers.
    uncounted: bool = False  # Some numbers are not in `levels`.
    smallest: tuple[float, ...] = ()  # Kept only where the name suggests an identifier.
    commas: bool = False  # Some numbers were written with one.

    @classmethod
    def of_numbers(cls, values: np.ndarray) -> Self:
        present = values[~np.isnan(values)]
        count = min(len(present), _SMALLEST)
        smallest = np.sort(np.partition(present, count - 1)[:count]) if count else present
        return cls(len(present), uncounted=count > 0, smallest=tuple(smallest.tolist()))

    @classmethod
    def of(cls, table: Table, position: int, most_levels: int) -> Self:
        column = table.column(position)
        if column.kind in ("date", "nested"):
            return cls(words=len(table), levels=None, kind=column.kind)
        if len(column.values) > 2 * (most_levels + _SMALLEST):
            # A glance tells free text, whose every cell would otherwise be parsed.
            glance = Coded(
                np.arange(most_levels + _SMALLEST), column.values[: most_levels + _SMALLEST]
            )
            seen = cls._count(table, glance, table.notation.numbers(glance.values), most_levels)
            if seen.levels is None and not seen.numbers:
                return replace(seen, words=len(table), dates=seen.dates * len(table) // seen.words)
        numbers = table.notation.numbers(column.values)
        profile = cls._count(table, column, numbers, most_levels)
        if None in numbers:
            cure = "; or name the column in `categories` or `exclude`"
            stray = table.not_a_number(position, [number is None for number in numbers], cure)
            return replace(profile, stray=stray)
        if named_like_identifier(table.names[position]):
            smallest = cls.of_numbers(np.array(numbers, np.float64)[column.codes]).smallest
            return replace(profile, smallest=smallest)
        return profile

    @classmethod
    def _count(
        cls, table: Table, column: Coded, numbers: list[float | None], most_levels: int
    ) -> Self:
        counts = np.bincount(column.codes, minlength=len(numbers)).tolist()
        levels, tally, marks, commas = Counter[str](), Counter[str](), set(), False
        for value, number, count in zip(column.values, numbers, counts, strict=True):
            if (name := table.notation.name(value)) is not None:
                levels[name] += count
            if number is not None and math.isnan(number):
                marks.add(tidy(value) if isinstance(value, str) else "")
            elif number is not None or looks_numeric(name or ""):
                tally["numbers"] += count
                commas = commas or "," in (name or "")
            else:
                tally["words"] += count
                tally["dates"] += count * bool(_DATE.fullmatch(name or ""))
        return cls(
            tally["numbers"],
            tally["words"],
            tally["dates"],
            levels if len(levels) <= most_levels else None,
            frozenset(marks - {""}),
            column.kind,
            commas=commas,
        )

    def merge(self, other: Self, most_levels: int) -> Self:
        levels = None if self.levels is None or other.levels is None else self.levels + other.levels
        return type(self)(
            self.numbers + other.numbers,
            self.words + other.words,
            self.dates + other.dates,
            levels if levels is not None and len(levels) <= most_levels else None,
            self.marks | other.marks,
            other.kind if self.kind == "text" else self.kind,
            self.stray or other.stray,
            self.uncounted or other.uncounted,
            tuple(sorted(self.smallest + other.smallest)[:_SMALLEST]),
            self.commas or other.commas,
        )


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    seen: ColumnProfile
    chosen: bool  # Named in `features`, so it is used if it can be.
    declared: bool  # Named in `categories`.
    label_case: LabelCase | None

    @property
    def levels(self) -> tuple[str, ...]:
        counts = self.seen.levels or Counter()
        if {level.casefold() for level in counts} == set(BOOLEAN):
            return BOOLEAN
        chosen = spellings(counts, self.label_case, f"levels of {listed([self.name])}")
        return tuple(in_class_order(set(chosen.values())))

    @property
    def is_constant(self) -> bool:
        return self.seen.levels is not None and len(self.levels) < 2

    @property
    def holds_dates(self) -> bool:
        seen = self.seen
        return seen.kind == "date" or 2 * seen.dates > seen.words + seen.numbers

    @property
    def is_identifier(self) -> bool:
        seen, smallest = self.seen, self.seen.smallest
        if self.name == "X":  # R's name for the row numbers of a file that it wrote and read again.
            return len(smallest) > _FEW and smallest == tuple(range(1, len(smallest) + 1))
        if not named_like_identifier(self.name):
            return False
        if seen.words:
            return seen.levels is None or len(seen.levels) == seen.levels.total()
        return all(map(float.is_integer, smallest)) and len(set(smallest)) == len(smallest) > 0

    @property
    def is_free_text(self) -> bool:
        if (levels := self.seen.levels) is None or self.seen.uncounted:
            return True
        distinct, cells = len(levels), levels.total()
        return not self.chosen and (distinct == cells > 3 or distinct > max(_FEW, cells // 2))

    @property
    def holds_numbers(self) -> bool:
        """Perhaps with strays among them."""
        seen = self.seen
        if seen.kind == "category" and seen.levels is not None and not seen.uncounted:
            return False
        if not seen.words:
            return seen.numbers > 0
        if seen.levels is None:  # Ticket codes are often, but not nearly always, numbers.
            return seen.numbers >= 9 * seen.words
        words = [level for level in seen.levels if not looks_numeric(level)]
        if len(words) > 2 * _FEW and 0 < seen.numbers < 9 * seen.words:
            return False
        if seen.uncounted or seen.numbers >= seen.words:
            return True
        # Many readings among a few remarks, or every reading with its unit: not levels.
        units = {found[1] if (found := _MEASUREMENT.fullmatch(word)) else None for word in words}
        return len(seen.levels) - len(words) > _FEW or (
            len(words) > _FEW and len(units) == 1 and None not in units
        )
