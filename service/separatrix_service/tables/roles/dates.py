"""The ways in which dates are written: as text, and as numbers."""

import re

import numpy as np
from numpy.typing import NDArray

from separatrix_service.tables.table import Floats

# The beginnings of months in English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTH = (
    "(jan|ene|gen|f[eé][bv]|m[aä]r|mr[zt]|a[pbv]r|ma[yig]|mei|jun|giu|jul|jui|lug|aug|ago|aoû"
    r"|se[pt]|o[ckut]t|nov|d[eéi][cz])([^\W\d_]{0,6}\.?)"
)
_ENGLISH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY, _YEAR, _GAP = r"\d\d?(st|nd|rd|th)?", r"(19|20)\d\d", "[-./_, ]"
_WHOLE_DATES = (
    rf"{_YEAR}(?P<a>[-/._]) ?\d\d?(?P=a) ?\d\d?\.?",
    r"\d\d?(?P<b>[-/._]) ?\d\d?(?P=b) ?\d\d(\d\d)?",
    r"\d{8}(?=T)",
    rf"{_DAY}{_GAP}*{_MONTH}{_GAP}*\d\d(\d\d)?",
    rf"{_YEAR}{_GAP}?{_MONTH}{_GAP}?\d\d?",
    rf"{_MONTH}{_GAP}+{_DAY}{_GAP}+([\d:]{{5,8}} )?{_YEAR}",
    rf"\d\d?\.?[- ](de )?[^\W\d]{{3,9}}\.?[- ](de )?{_YEAR}",  # A month in any language.
    r"\d{4}[年년] ?\d\d?[月월]( ?\d\d?[日일])?",
)
_PARTS_OF_DATES = (
    rf"{_MONTH}{_GAP}?{_YEAR}|{_ENGLISH}({_GAP}?'?\d\d|[- ]{_DAY})|{_DAY}[- ]{_ENGLISH}",
    rf"{_YEAR}([-/m](0[1-9]|1[012])|[- ]?q[1-4]|-?w\d\d)|(0?[1-9]|1[012])/{_YEAR}|q[1-4].{_YEAR}",
    r"(?!1:\d+$)\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?",  # But 1:40 is a dilution.
)
_DATE = re.compile(
    rf"([a-z]{{3,6}}(day)?,? )?({'|'.join(_WHOLE_DATES)})([T ,:].*)?|{'|'.join(_PARTS_OF_DATES)}",
    re.IGNORECASE,
)
# The years 2000 to 2039, and the longest that a study lasts: as a spreadsheet's days, as Julian
# days, and as Unix time from seconds to nanoseconds.
_CLOCKS = (
    (36_526, 51_135, 1_900),
    (2_451_545, 2_466_154, 1_900),
    *((9.46e8 * 1000**i, 2.21e9 * 1000**i, 1.6e8 * 1000**i) for i in range(4)),
)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def fits_a_clock(low: float, high: float) -> bool:
    """Whether the numbers lie in those years, and span between some hours and a study."""
    return any(
        first <= low and high <= last and longest / 5000 <= high - low <= longest
        for first, last, longest in _CLOCKS
    )


def are_calendar_dates(values: Floats) -> NDArray[np.bool_]:
    """Written as 20240115, perhaps with the time after it; or as 202401."""
    days = values // np.select([values > 1e13, values > 1e11], [1e6, 1e4], 1)
    days = np.where(values < 1e6, 100 * days.clip(-1, 1e6) + 1, days)
    year, month, day = days // 1e4, days // 100 % 100, days % 100
    return (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
