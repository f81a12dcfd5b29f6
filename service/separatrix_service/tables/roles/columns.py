"""The questions that the rules ask of a column."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from separatrix import in_class_order, listed
from separatrix_service.tables.cells import looks_numeric, parse_number
from separatrix_service.tables.matrix.labels import spellings
from separatrix_service.tables.matrix.schema import BOOLEAN
from separatrix_service.tables.options import LabelCase
from separatrix_service.tables.roles.dates import fits_a_clock
from separatrix_service.tables.roles.evidence import FEW_COLUMNS, NEAR, Evidence
from separatrix_service.tables.roles.missing_codes import missing_codes
from separatrix_service.tables.roles.names import OF_ROWS, OF_SUBJECTS, Suggests, suggested_by
from separatrix_service.tables.table import EXACT_INTEGERS

_FEW = 10  # So many distinct values can be a category, however short the table.
_MEASUREMENT = re.compile(r"[<>~]?\s?-?[\d.,]++\s?([^\d]{1,8})")
_ABBREVIATION = re.compile("[A-Z]{2,5}")
_OPEN_ENDED = re.compile(r"\d+(\+| ?(or )?more)|more", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    seen: Evidence
    named_in: Literal["categories", "numbers", "features"] | None
    rows: int
    classes: int
    columns: int
    label_case: LabelCase | None
    is_groups: bool = False

    @cached_property
    def suggests(self) -> Suggests | None:
        return suggested_by(self.name)

    @cached_property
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
    def is_whole(self) -> bool:
        count = self.seen.count
        return count["whole"] == count["numbers"] > 0 == count["words"]

    @property
    def holds_dates(self) -> bool:
        count, named = self.seen.count, self.suggests is Suggests.DATE and not self.named_in
        dates = count["with_digits" if named else "dates"]
        return self.seen.kind == "date" or 2 * dates > count["words"] + count["numbers"]

    @property
    def holds_day_numbers(self) -> bool:
        """Dates as 45306, 20240115 or 1705276800."""
        count, distinct, (low, high) = self.seen.count, len(self.seen.lowest), self.seen.range
        if count["words"] or not count["numbers"]:
            return False
        if self.suggests is Suggests.DATE:
            return low > 1900 or (self.is_whole and distinct > _FEW and low >= 0)
        if self.suggests is Suggests.EVENT and low > 5000 and high < 1.25 * low:
            return True
        if count["numbers"] < _FEW or 0 < distinct < 3 or self.columns > FEW_COLUMNS:
            return False
        like_prices = self.is_whole and low < 1e6 and not any(v % 10 for v in self.seen.lowest)
        return count["calendar"] == count["numbers"] or (
            fits_a_clock(low, high) and not like_prices
        )

    @property
    def is_distinct(self) -> bool:
        lowest = self.seen.lowest
        return lowest.total() == len(lowest) > 0 and not self.seen.count["repeated"]

    @property
    def is_identifier(self) -> bool:
        """Named like one, and with whole numbers or texts to match."""
        if self.name == "X":  # R's name for the row numbers of a file that it wrote and read again.
            return self.is_distinct and [*self.seen.lowest][: _FEW + 1] == [*range(1, _FEW + 2)]
        if not self.is_whole and not self.seen.count["words"]:
            return False
        # Past this, a file's distinct numbers are read as equal.
        rounded = self.suggests in OF_SUBJECTS and self.seen.range[1] >= EXACT_INTEGERS
        named = self.suggests in OF_ROWS and (self.is_distinct or rounded)
        return named or (self.suggests is Suggests.SUBJECT_ID and len(self.seen.lowest) > 1)

    @cached_property
    def is_counter(self) -> bool:
        """Whole numbers that are often neighbours but hardly ever equal.

        Measurements, sorted or not, are equal half as often as they are any given distance apart.
        By that, each test below passes for under 1 in 100 of the measurements most like a counter.
        """
        count, steps = self.seen.count, self.seen.count["steps"]
        if not self.is_whole or steps < _FEW:
            return False
        if max(count["rises"], count["falls"]) >= 0.85 * steps and (
            count["units"] >= 12 + 10 * count["ties"]
            or count["near"] >= 50 + 50 * count["ties"]
            or count["steady"] >= 0.9 * steps
        ):
            return True
        if not self.is_distinct:
            return False
        values = np.array(sorted(self.seen.lowest))  # The rows may have been shuffled since.
        return (values.searchsorted(values + NEAR, "right") - 1 - np.arange(len(values))).sum() > 99

    @cached_property
    def names_subjects(self) -> bool:
        """Its values repeat because several rows come from one subject."""
        seen, count, distinct = self.seen, self.seen.count, len(self.seen.lowest)
        if self.is_distinct or distinct <= max(3, self.classes) or seen.range[1] >= EXACT_INTEGERS:
            return False
        if not (self.is_whole or count["words"]) or self.holds_dates or count["censored"]:
            return False
        coded = self.is_whole or count["with_digits"] >= 0.9 * count["words"]
        match self.suggests:
            case Suggests.SUBJECT_ID:
                return True
            case Suggests.SUBJECT:
                return self._keeps_its_class(0.5) or (coded and not self.is_counter)
            case Suggests.ID:
                return self._keeps_its_class(0.5) or distinct > 3 * _FEW
            case Suggests.DATE:
                return False
        # With no name to go by, it takes a code that is handed out rather than measured.
        if self.is_whole:
            changes = count["steps"] - count["ties"]
            evenly = count["evenly"] >= 0.8 * count["repeated"] >= 0.6 * changes
            coded = self.is_counter or (evenly and count["units"] >= 0.8 * changes)
        elif self.holds_numbers:
            return False
        else:
            coded = coded or count["evenly"] >= 0.8 * distinct
        return coded and distinct >= _FEW and self._keeps_its_class(0.95)

    def _keeps_its_class(self, least: float) -> bool:
        """Whether the rows that share a value share a class, by Cohen's kappa."""
        count = self.seen.count
        beyond_chance = count["in_one_class"] - count["by_chance"]
        return beyond_chance >= max(5, least * (count["repeated"] - count["by_chance"]))

    @property
    def is_remark(self) -> bool:
        """Text on a few rows only."""
        levels, count = self.seen.levels, self.seen.count
        if not levels or self.seen.uncounted or len(levels) < 2 or count["censored"]:
            return False
        cells, most = levels.total(), 0.25 if 2 * len(levels) > levels.total() else 0.1
        if self.suggests is Suggests.REMARK:
            filler = max(levels.values())  # Such as "-" or "ok".
            cells, most = cells - filler * (filler > 0.75 * self.rows), 0.5
        return count["words"] >= max(1, count["numbers"]) and cells <= most * self.rows

    @property
    def is_free_text(self) -> bool:
        if (levels := self.seen.levels) is None or self.seen.uncounted:
            return True
        distinct, cells = len(levels), levels.total()
        return not self.named_in and (distinct == cells > 3 or distinct > max(_FEW, cells // 2))

    @cached_property
    def holds_numbers(self) -> bool:
        """Perhaps with strays among them."""
        seen, numbers, count = self.seen, self.seen.count["numbers"], self.seen.count["words"]
        if seen.kind == "category" and seen.levels is not None and not seen.uncounted:
            return False
        if not count or (numbers and 2 * seen.count["censored"] > count):
            return numbers > 0
        if seen.levels is None:  # Ticket codes are often, but not nearly always, numbers.
            return numbers >= 9 * count
        words = [level for level in seen.levels if not looks_numeric(level)]
        if len(words) > 2 * _FEW and 0 < numbers < 9 * count:
            return False
        if len(seen.levels) <= _FEW and all(map(_OPEN_ENDED.fullmatch, words)):
            return seen.uncounted  # 0, 1, 2 and 3+ are levels.
        if seen.uncounted or numbers >= count:
            return True
        # Readings among a few remarks, or every reading with its unit: not levels.
        readings = [parse_number(level, ".") or parse_number(level, ",") for level in seen.levels]
        fractions = sum(found[0] % 1 > 0 for found in readings if found)
        units = {found[1] if (found := _MEASUREMENT.fullmatch(word)) else None for word in words}
        return (
            len(seen.levels) - len(words) > _FEW
            or fractions > len(words)
            or (len(words) > _FEW and len(units) == 1 and None not in units)
        )

    @cached_property
    def missing_codes(self) -> list[float]:
        seen, others = self.seen, [v for v in self.seen.lowest if v not in self.seen.codes]
        return missing_codes(seen.codes, *seen.range, others, seen.count["numbers"], self.columns)

    @property
    def may_have_level_na(self) -> bool:
        """NA is common beside the likes of EU and APAC."""
        levels, count = self.seen.levels or Counter(), self.seen.marks["NA"]
        common = count >= max(5, self.rows / 10) and "NA" not in levels
        return common and all(map(_ABBREVIATION.fullmatch, levels)) and self.levels != BOOLEAN
