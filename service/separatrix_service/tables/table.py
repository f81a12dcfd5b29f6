"""The one form that every format is read into: a matrix of numbers beside coded columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from separatrix import SeparatrixError, label_text, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import Cell, Notation, looks_numeric, parse_number, tidy
from separatrix_service.tables.header import Header
from separatrix_service.tables.options import FileOptions

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Kind = Literal["text", "category", "date", "nested"]

EXACT_INTEGERS = 2**53  # From here on a float cannot hold every integer.


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """A column as its distinct `values` and an index into them for each row.

    Work on text is thus done once for each value. In a column to be written, -1 is null.
    """

    codes: Integers
    values: Sequence[Cell]
    kind: Kind = "text"  # What the format itself declares.

    @classmethod
    def of(cls, cells: Sequence[Cell], kind: Kind = "text") -> Self:
        index: dict[Cell, int] = {}
        codes = [index.setdefault(cell, len(index)) for cell in cells]
        return cls(np.array(codes, np.intp), list(index), kind)

    def take(self, rows: NDArray[np.bool_] | slice) -> Self:
        """The chosen rows, with only the values that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        if used.all():
            return replace(self, codes=codes)
        values = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return replace(self, codes=(np.cumsum(used) - 1)[codes], values=values)

    def first_row(self, flags: Sequence[bool]) -> int:
        """The first row whose value is flagged."""
        return int(np.array(flags)[self.codes].argmax())


@dataclass(slots=True, eq=False)
class Table:
    """`numbers` holds, in order, every column whose position is not a key of `coded`."""

    names: tuple[str, ...]
    numbers: Floats
    coded: dict[int, Coded]
    row_numbers: range | Integers  # Lines of a text file, rows of a sheet; otherwise from 1.
    named: bool = True  # If not, columns are in the model's order.
    finite: bool = False  # The format cannot hold an infinity.
    labels: Coded | None = None  # Sent beside the rows.
    notation: Notation = field(default=Notation())
    origin: str | None = None
    source_bytes: int = 0  # Its share of the file, for a progress bar.

    @classmethod
    def from_matrix(cls, x: NDArray[Any], names: Sequence[str] | None = None) -> Self:
        """Wrap an (n, p) matrix; one of float64 is not copied."""
        count, width = x.shape
        if not x.size:
            raise empty_table()
        numbers = np.asarray(x, np.float64)
        return cls(names_for(width, names), numbers, {}, range(1, count + 1), names is not None)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        """Where a person finds the row of this index."""
        origin = f" of {listed([self.origin])}" if self.origin else ""
        return f"row {self.row_numbers[row]}{origin}"

    def position(self, name: str) -> int:
        return Header(self.names).positions([name])[0]

    def with_options(self, options: FileOptions) -> Self:
        """This table under the user's `decimal` and `na_values`."""
        notation, numbers = self.notation, self.numbers
        if options.decimal:
            notation = replace(notation, decimal=options.decimal)
        if options.na_values is not None:
            marks = set(map(tidy, options.na_values))
            parsed = (parse_number(mark, notation.decimal or ".") for mark in marks)
            if sentinels := [found[0] for found in parsed if found]:
                numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
            notation = replace(notation, na_values=frozenset([*marks, *map(label_text, sentinels)]))
        return replace(self, notation=notation, numbers=numbers)

    def take(self, rows: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            numbers=self.numbers[rows],
            coded={position: column.take(rows) for position, column in self.coded.items()},
            row_numbers=np.asarray(self.row_numbers)[rows],
            labels=self.labels.take(rows) if self.labels else None,
        )

    def slots(self, positions: Sequence[int]) -> Integers:
        """Where these columns, none of them coded, are in `numbers`."""
        return np.array(positions, np.intp) - np.searchsorted(sorted(self.coded), positions)

    def column(self, position: int) -> Coded:
        if position in self.coded:
            return self.coded[position]
        values, codes = np.unique(self.numbers[:, self.slots([position])[0]], return_inverse=True)
        return Coded(codes, values.tolist())

    def number_column(self, position: int) -> Floats:
        """A column that must hold numbers, with NaN where one is missing."""
        if (column := self.coded.get(position)) is None:
            return self.numbers[:, self.slots([position])[0]]
        numbers = self.notation.numbers(column.values)
        if None in numbers:
            raise self.not_a_number(position, [number is None for number in numbers])
        return np.array(numbers, np.float64)[column.codes]

    def not_a_number(self, position: int, strays: Sequence[bool], or_: str = "") -> SeparatrixError:
        """The refusal of the first cell whose value is among the `strays`."""
        column = self.coded[position]
        row = column.first_row(strays)
        cell = tidy(str(column.values[column.codes[row]]))
        found = (
            f"In {self.place(row)}, column {listed([self.names[position]])} has {listed([cell])}"
        )
        if looks_numeric(cell) and self.notation.numbers([cell]) == [None]:
            return SeparatrixError(
                "ambiguous_number",
                f"{found}, whose decimal mark is in doubt. Write every number the same way, and "
                "set `decimal` to '.' or ','.",
            )
        return SeparatrixError(
            "not_a_number",
            f"{found}, which is not a number like the others. Correct it, or list it in "
            f"`na_values` if it means a missing value{or_}.",
        )

    def identifiers(self, name: str) -> list[Cell]:
        """A column as it was sent. A file's reader must have had its name among the hints."""
        column = self.column(self.position(name))
        values = [_as_sent(value) for value in column.values]
        return [values[code] for code in column.codes.tolist()]


def _as_sent(cell: Cell) -> Cell:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_INTEGERS:
        return int(cell)
    if isinstance(cell, int) and not -(2**63) <= cell < 2**63:
        return str(cell)  # Neither Arrow nor most JSON readers could hold it.
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def table_of(
    names: tuple[str, ...], columns: Sequence[Sequence[Any]], row_numbers: range | Integers
) -> Table:
    """A table from columns of Python values, as JSON and spreadsheets have them."""
    numeric, coded = [], {}
    for position, cells in enumerate(columns):
        types = set(map(type, cells))
        if types <= {int, float, type(None)} and not (
            int in types and max(map(abs, filter(None, cells)), default=0) >= EXACT_INTEGERS
        ):
            numeric.append(cells)
        else:
            coded[position] = coded_column(cells)
    numbers = np.array(numeric, np.float64).reshape(len(numeric), len(row_numbers)).T
    return Table(names, numbers, coded, row_numbers)


def coded_column(cells: Sequence[Any]) -> Coded:
    plain = {str, int, float, type(None)}
    if set(map(type, cells)) <= plain:
        return Coded.of(cells)
    nested = all(cell is None or isinstance(cell, list | dict) for cell in cells)
    cells = [cell if type(cell) in plain else label_text(cell) for cell in cells]
    return Coded.of(cells, "nested" if nested else "text")


def names_for(width: int, given: Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return _default_names(width)
    if len(given) != width:
        raise SeparatrixError(
            "ragged_row",
            f"`columns` has {len(given):,} names, but row 1 has {width:,} values. "
            "Give one name for each value.",
        )
    return tuple(map(tidy, given))


@lru_cache(maxsize=16)
def _default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{number}" for number in range(1, width + 1))


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    limits.check("max_features", columns, "columns", "Send fewer columns")
    limits.check("max_cells", rows * columns, "cells in the table", "Send fewer rows at a time")


def check_inflated(size: int, limits: Limits) -> None:
    limits.check("max_inflated_bytes", size, "bytes of inflated data", "Send fewer rows at a time")


def empty_table() -> SeparatrixError:
    return SeparatrixError(
        "empty_table",
        "The table is empty. Send at least one row of values below any header; with curl, use "
        "--data-binary or -F, since -d removes line ends.",
    )
