"""Numbers such as -999 that stand for a missing value."""

import math
from collections import Counter

from separatrix import label_text
from separatrix_service.tables.table import Floats

_NINES = [*(10.0**digits - 1 for digits in range(2, 11)), 99.9, 999.9, 9999.9, 99.99, 999.99]
# Questionnaires tell a refusal from "don't know" by these. Alone, they are weaker evidence.
_BESIDE_NINES = [77, 88, 97, 98, 666, 777, 888, 996, 997, 998, 6666, 7777, 8888, 9996, 9997, 9998]
# Instruments and array files fill a gap with the most that they can hold.
_FILLS = [32767, 32768, 65535, 2**31 - 1, 2**31, 1e20, 1e30, 9.96921e36, 3.4e38, 3.4028235e38, 1e99]
CODES = frozenset(
    {-1, 9, -9, -999.25, *(sign * c for c in _NINES + _BESIDE_NINES + _FILLS for sign in (1, -1))}
)


def without_codes(values: Floats) -> tuple[Floats, Counter[float]]:
    """Peel possible codes off both ends of the range. One inside it is an ordinary value."""
    codes = Counter[float]()
    while len(values) and (ends := {float(values.min()), float(values.max())}.intersection(CODES)):
        for code in ends:
            others = values[values != code]
            codes[code], values = len(values) - len(others), others
    return values, codes


def missing_codes(
    codes: Counter[float], low: float, high: float, whole: list[float], cells: int, columns: int
) -> list[float]:
    """Those `codes` that lie too far from the other values, `low` to `high`, to be measured.

    `whole` lists the others, unless they have fractions.
    """
    found = []
    prices = all(label_text(v).endswith("9" if whole else "99") for v in whole or (low, high))
    for code in sorted(codes, key=abs) if low <= high else ():
        gap, count = max(low - code, code - high), codes[code]
        weak = abs(code) in _BESIDE_NINES or code == 9
        wrong_sign = code < 0 <= low and not weak
        if code == -1:  # It takes positive measurements that stop short of it.
            far = count > 1 and 2 * count < cells and low >= (3 if whole else 0) and high > 1
        elif code == 9:  # After a scale such as 1 to 5.
            far = 3 * count < cells and low <= 1 <= high <= 5 and len(whole) == high - low + 1
        elif abs(code) < 100 and (code > 0 or count < 3):  # An age or a percentage can be 99.
            far = gap > 3 * (high - low) or wrong_sign
        else:
            far = gap > (0.5 if count > 2 else 2) * (high - low) or wrong_sign
        # An outlier may hit a code exactly by chance: less often the more digits it has to match,
        # and more often the more columns there are.
        digits = count * math.log10(abs(code)) + 2 * (not whole) - 2 * weak
        if not far or (prices and 0 < code < 25 * high):
            low, high = min(low, code), max(high, code)
        elif wrong_sign or digits > math.log10(columns) + 0.5:
            found.append(code)
    return found
