"""What the text of a cell means: a number, a name or a missing value."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from separatrix import label_text
from separatrix_service.tables.options import Decimal

Cell = str | int | float | None

# What programs write for a missing value. In a text file it is missing in any column.
NA_MARKS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "#NULL!", "\\N", "?"}
)
# These might be a level ("None", "-"), so they are missing only among numbers.
_NA_AMONG_NUMBERS = {mark.casefold() for mark in NA_MARKS} | {
    *("none", "nil", "missing", "n.a.", "#nv", "-nan", ".", "..", "-", "--", "\u2013", "\u2014"),
    *(f".{letter}" for letter in string.ascii_lowercase),  # Stata's and SAS's special ones.
}
_VOTERS = 101
UNCALCULATED = "#UNCALCULATED"  # Stands for a formula whose workbook holds no result of it.


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?P<sign>[-+\u2212(]?) (?P<currency>[$€£¥₹]?) \s? (?P<late_sign>-?)
        (?=[{decimal}]?\d)
        (?P<whole> [1-9]\d{{0,2}} (?:[{thousands}'\u2019\ \u00a0\u202f]\d{{3}})+
                 | [1-9]\d? (?:,\d\d)+ ,\d{{3}}  # Lakhs and crores.
                 | \d*+ )
        (?:[{decimal}](?P<fraction>\d*+))? (?P<exponent>[eE][-+]?\d++)?
        \s? (?P<unit>[%$€£¥₹]?) (?P<closed>[-)]?)""",
        re.VERBOSE,
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_PLAIN_FRACTION = re.compile(r"-?\d++\.\d++", re.ASCII)  # The usual case, five times as fast.
_NOT_DIGITS = re.compile(r"\D")
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d*)[.,]0")

_CENSORED = re.compile(
    r"[<>≤≥]=? ?([-\d.,]++(e-?\d+)?|[a-z]{2,4})|n[./]?d\.?|[lu]?lo[dq]|b[dq]l|b?lo?q|trace"
    r"|(below|above|under) .{0,20}(lo[dq]|limit|detection|range)|(not |un|non-?)detect(ed|able)?",
    re.IGNORECASE,
)


def tidy(text: str) -> str:
    """Without padding, and with each accent in its one composed form."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).strip()


def parse_number(text: str, decimal: Decimal) -> tuple[float, str] | None:
    """A number as a spreadsheet shows it, with its currency or percent sign; or None."""
    if not (found := _NUMBER[decimal].fullmatch(text)):
        return (float(text), "") if _INFINITY.fullmatch(text) else None
    sign, currency, late_sign, whole, fraction, exponent, unit, closed = found.groups("")
    if closed == "-" and not sign + late_sign:  # As accounting systems write it.
        sign, closed = "-", ""
    if (sign == "(") != (closed == ")") or closed == "-" or (sign and late_sign):
        return None
    digits = whole if whole.isdecimal() else _NOT_DIGITS.sub("", whole)
    value = float(f"{digits}.{fraction}{exponent}") / (100 if unit == "%" else 1)
    return value if sign + late_sign in ("", "+") else -value, currency + unit


def looks_numeric(text: str) -> bool:
    return bool(parse_number(text, ".") or parse_number(text, ","))


def is_censored(text: str) -> bool:
    """A reading beyond what the instrument measures, such as <LOD or >200."""
    return _CENSORED.fullmatch(text) is not None


def decimal_shown(texts: Iterable[str]) -> Decimal | None:
    """The mark that most of the telling cells use: 5.1 and 1,234.5 tell, but 1,234 does not."""
    marked = (text for text in texts if "." in text or "," in text)
    votes = (bool(parse_number(text, ".")) - bool(parse_number(text, ",")) for text in marked)
    lead = sum(islice(filter(None, votes), _VOTERS))
    return None if lead == 0 else "." if lead > 0 else ","


@dataclass(frozen=True, slots=True)
class Notation:
    """How one file writes its cells."""

    decimal: Decimal | None = None  # As given, or as the top of the file shows.
    usual_decimal: Decimal | None = None  # The training file's, for when nothing else tells.
    points_may_group: bool = False  # Whether 1.234 is as doubtful as 1,234.
    na_values: frozenset[str] = frozenset()
    na_given: bool = False  # By the user, rather than by default.

    def name(self, cell: Cell) -> str | None:
        """The cell as a label or level, or None if it is missing."""
        if cell is None or cell != cell:
            return None
        text = tidy(cell if type(cell) is str else label_text(cell))
        # pandas writes whole numbers as 1.0 once their column has a gap.
        if text[-2:] == (",0" if self.decimal == "," else ".0") and _WHOLE_FLOAT.fullmatch(text):
            text = text[:-2]
        return text if text and text not in self.na_values else None

    def numbers(self, cells: Sequence[Cell]) -> list[float | None]:
        """One column's cells as numbers: NaN if missing, None if not surely a number."""
        tidied = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
        decimal = self.decimal or decimal_shown(c for c in tidied if isinstance(c, str))
        parsed = [self._number(cell, decimal or self.usual_decimal) for cell in tidied]
        # 12% beside 12, or $5 beside €5, are not on one scale.
        units = Counter(found[1] for found in parsed if found and abs(found[0]) > 0)
        unit = max(units, key=units.__getitem__, default="")
        return [
            found[0] if found and (found[1] == unit or not abs(found[0]) > 0) else None
            for found in parsed
        ]

    def _number(self, cell: Cell, decimal: Decimal | None) -> tuple[float, str] | None:
        if not isinstance(cell, str):
            if self.name(cell) is None if self.na_values else cell is None:
                return math.nan, ""
            return float(str(cell)), ""  # Through text, a huge integer is infinite, not an error.
        if decimal == "." and not self.na_given and _PLAIN_FRACTION.fullmatch(cell):
            return float(cell), ""
        if not cell or cell in self.na_values or cell.casefold() in _NA_AMONG_NUMBERS:
            return math.nan, ""
        found = parse_number(cell, decimal or ".")
        if decimal is None and ("," in cell or self.points_may_group):
            other = parse_number(cell, ",")
            if other and other != found:
                return None
        return (math.nan, "") if found and label_text(found[0]) in self.na_values else found
