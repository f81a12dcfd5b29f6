"""Column names: finding their row in a sheet, and matching them as people type them."""

import re
from collections.abc import Collection, Sequence
from statistics import median_low

from separatrix import SeparatrixError, listed
from separatrix_service.tables.cells import looks_numeric, tidy

# What pandas, Arrow and R call a column that had no name.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+|rownames|")
MOST_NOTES = 5  # Lines below a table.


def folded(name: str) -> str:
    return tidy(name).casefold()


def is_unnamed(name: str) -> bool:
    return _PLACEHOLDER.fullmatch(name) is not None


class Header:
    """Finds columns by exact name, or else regardless of letter case."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: position for position, name in enumerate(names)}
        self._loose: dict[str, list[int]] = {}

    def matching(self, name: str) -> list[int]:
        if name in self._exact and len(self._exact) == len(self.names):
            return [self._exact[name]]
        if not self._loose:
            for position, own in enumerate(self.names):
                self._loose.setdefault(own.casefold(), []).append(position)
        loose = self._loose.get(folded(name), [])
        return [position for position in loose if self.names[position] == tidy(name)] or loose

    def find(self, wanted: Sequence[str], optional: Collection[str] = ()) -> list[int | None]:
        """The position of each name. Only an `optional` one may be absent."""
        exact = set(wanted)
        positions: list[int | None] = []
        for name in wanted:
            # Where both `a` and `A` are wanted, one cannot stand in for the other.
            found = [
                position
                for position in self.matching(name)
                if self.names[position] == name or self.names[position] not in exact
            ]
            if len(found) > 1:
                raise SeparatrixError(
                    "duplicate_column",
                    f"Columns {listed(position + 1 for position in found)} are all named "
                    f"{listed([name])}. Rename them, or leave them out with `exclude`.",
                )
            positions.append(found[0] if found else None)
        absent = [
            name
            for name, position in zip(wanted, positions, strict=True)
            if position is None and name not in optional
        ]
        if absent:
            raise SeparatrixError(
                "missing_column",
                f"The table has no column {listed(absent)}. Its columns are {listed(self.names)}. "
                "Check the spelling; if the first row is data, set `header` to false.",
            )
        return positions

    def positions(self, wanted: Sequence[str]) -> list[int]:
        return [position for position in self.find(wanted) if position is not None]


def header_row(rows: Sequence[Sequence[str]], expected: frozenset[str]) -> int:
    """Which of a sheet's first rows, none of them blank, names the columns.

    A title is narrower than the table. Of the rows between it and the numbers, the header is the
    first with the most of the `expected` names, which are folded.
    """
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    usual = median_low(filled[len(filled) // 2 :])
    best, most = None, (False, False, -1)
    for index, row in enumerate(rows):
        matches = len(expected.intersection(map(folded, row))) if expected else 0
        wide = 2 * filled[index] > usual
        if most[1] and matches < 2 and any(looks_numeric(cell.strip()) for cell in row):
            if most[0] or len(expected) < 2:
                break
        elif (merit := (matches > 0, wide, matches)) > most:
            best, most = index, merit
        if wide and matches == len(expected):
            break
    return best or 0
