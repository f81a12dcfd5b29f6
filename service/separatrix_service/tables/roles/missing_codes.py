"""Numbers such as -999 that stand for a missing value."""

import math
from collections import Counter

from separatrix_service.tables.table import Floats

_NINES = [*(10.0**digits - 1 for digits in range(2, 11)), 99.9, 999.9, 9999.9, 99.99, 999.99]
# Questionnaires tell a refusal from "don't know" by these. Alone, they are weaker evidence.
_BESIDE_NINES = [77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998]
CODES = (-9.0, -999.25, *(sign * float(c) for c in _NINES + _BESIDE_NINES for sign in (1, -1)))


def without_codes(values: Floats) -> tuple[Floats, Counter[float]]:
    """Peel possible codes off both ends of the range. One inside it is an ordinary value."""
    codes = Counter[float]()
    while len(values) and (ends := {float(values.min()), float(values.max())}.intersection(CODES)):
        for code in ends:
            others = values[values != code]
            codes[code], values = len(values) - len(others), others
    return values, codes


def missing_codes(
    codes: Counter[float], low: float, high: float, whole: bool, columns: int
) -> list[float]:
    """Those `codes` that lie too far from the other values, `low` to `high`, to be measured."""
    found = []
    for code in sorted(codes, key=abs) if low <= high else ():
        gap, count = max(low - code, code - high), codes[code]
        # An outlier may hit a code exactly by chance: less often the more digits it has to match,
        # and more often the more columns there are.
        weak = abs(code) in _BESIDE_NINES
        digits = count * math.log10(abs(code)) + 2 * (not whole) - 2 * weak
        wrong_sign = code < 0 <= low and not weak
        if wrong_sign:
            reach = 0.0
        elif abs(code) < 100:  # An age or a percentage can be 99.
            reach = 3.0 if code > 0 or count < 3 else 1.0
        else:
            reach = 0.5 if count > 2 else 2.0
        if gap <= reach * (high - low):
            low, high = min(low, code), max(high, code)
        elif wrong_sign or digits > math.log10(columns) + 0.5:
            found.append(code)
    return found
