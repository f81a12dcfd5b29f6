"""The one form that every format is read into: a matrix of numbers beside coded columns."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from separatrix import LimitError, SeparatrixError, label_text, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import (
    UNCALCULATED,
    Cell,
    Notation,
    is_censored,
    looks_numeric,
    parse_number,
    tidy,
)
from separatrix_service.tables.header import Header, folded
from separatrix_service.tables.options import FileOptions

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Errors = dict[int, str]  # What is wrong with each bad row, by its index.
Kind = Literal["text", "category", "date", "nested"]

EXACT_INTEGERS = 2**53  # From here on a float cannot hold every integer.
MOST_BYTES_PER_BYTE = 400  # What a file may unpack to. A workbook of constants takes about 100.


class Lists(NamedTuple):
    """A list of numbers for each row: `lengths` of the `values`, from `starts`. Null is -1 long."""

    values: Floats
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, cells: Sequence[list[Any] | None]) -> Self:
        lengths = np.array([-1 if cell is None else len(cell) for cell in cells], np.intp)
        values = list(chain.from_iterable(filter(None, cells)))
        return cls.end_to_end(np.array(values, np.float64), lengths)

    @classmethod
    def end_to_end(cls, values: Floats, lengths: Integers) -> Self:
        return cls(values, lengths.clip(0).cumsum() - lengths.clip(0), lengths)

    def take(self, rows: Any) -> Self:
        return self._replace(starts=self.starts[rows], lengths=self.lengths[rows])


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """A column as its distinct `values` and an index into them for each row.

    Work on text is thus done once for each value. In a column to be written, -1 is null.
    """

    codes: Integers
    values: Sequence[Cell]
    kind: Kind = "text"  # What the format itself declares.
    lists: Lists | None = None  # What a nested column holds, if that is numbers.

    @classmethod
    def nested(cls, null: NDArray[np.bool_], lists: Lists | None = None) -> Self:
        column = cls(null.astype(np.intp), ["a list or object", None], "nested", lists)
        return column.take(slice(None))

    @classmethod
    def of(cls, cells: Sequence[Cell], kind: Kind = "text") -> Self:
        index: dict[Cell, int] = {}
        codes = [index.setdefault(cell, len(index)) for cell in cells]
        return cls(np.array(codes, np.intp), list(index), kind)

    def take(self, rows: NDArray[np.bool_] | slice) -> Self:
        """The chosen rows, with only the values that they use."""
        codes, lists = self.codes[rows], self.lists and self.lists.take(rows)
        used = np.bincount(codes, minlength=len(self.values)) > 0
        if used.all():
            return replace(self, codes=codes, lists=lists)
        values = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return replace(self, codes=(np.cumsum(used) - 1)[codes], values=values, lists=lists)

    def rows_of(self, flags: Sequence[bool]) -> Integers:
        """The rows whose value is flagged."""
        return np.flatnonzero(np.array(flags)[self.codes])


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
    transposed: bool = False  # Its rows are the file's columns.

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

    @property
    def cells(self) -> int:
        """Counting each value of a list."""
        lists = (column.lists for column in self.coded.values() if column.lists)
        return len(self) * len(self.names) + sum(int(own.lengths.clip(0).sum()) for own in lists)

    def place(self, row: int) -> str:
        """Where a person finds the row of this index."""
        origin = f" of {listed([self.origin])}" if self.origin else ""
        line = "the sample in column" if self.transposed else "row"
        return f"{line} {self.row_numbers[row]}{origin}"

    def find(self, wanted: Sequence[str], optional: Collection[str] = ()) -> list[int | None]:
        """The position of each name. Only an `optional` one may be absent."""
        try:
            return Header(self.names).find(wanted, optional)
        except SeparatrixError as error:
            first = self.coded[0].values if 0 in self.coded else ()
            below = {folded(cell) for cell in first if isinstance(cell, str)}
            if error.code == "missing_column" and below.intersection(map(folded, wanted)):
                raise samples_in_columns(next(n for n in wanted if folded(n) in below)) from None
            raise

    def positions(self, wanted: Sequence[str]) -> list[int]:
        return [at for at in self.find(wanted) if at is not None] if wanted else []

    def position(self, name: str) -> int:
        return self.positions([name])[0]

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
            marks.update(map(label_text, sentinels))
            notation = replace(notation, na_values=frozenset(marks), na_given=True)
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

    def missing(self) -> list[int]:
        """How many cells of each column have no value."""
        counts = np.isnan(self.numbers).sum(axis=0).tolist()
        for position, column in sorted(self.coded.items()):
            empty = [self.notation.name(cell) is None for cell in column.values]
            counts.insert(position, len(column.rows_of(empty)))
        return counts

    def number_column(self, position: int, errors: Errors | None = None) -> Floats:
        """A column that must hold numbers, with NaN where one is missing."""
        if (column := self.coded.get(position)) is None:
            return self.numbers[:, self.slots([position])[0]]
        numbers = self.notation.numbers(column.values)
        if None in numbers:
            refuse(self.strays(position, numbers), errors)
        return np.array(numbers, np.float64)[column.codes]

    def bad_cells(
        self, position: int, flags: Sequence[bool], why: Callable[[str], tuple[str, str]]
    ) -> Iterator[tuple[int, SeparatrixError]]:
        """Each row whose value is flagged, with its refusal. `why` gives a code and a clause."""
        column, name, told = self.column(position), listed([self.names[position]]), {}
        for row in map(int, column.rows_of(flags)):
            if (index := column.codes[row]) not in told:
                cell = tidy(label_text(column.values[index]))
                told[index] = (listed([cell]), *why(cell))
            shown, code, clause = told[index]
            place = f"In {self.place(row)}, column {name}"
            error = SeparatrixError(code, f"{place} has {shown}, {clause}.")
            yield row, uncalculated(place) if shown == repr(UNCALCULATED) else error

    def strays(
        self, position: int, numbers: Sequence[float | None], or_: str = ""
    ) -> Iterator[tuple[int, SeparatrixError]]:
        """The bad cells of a column whose values were read as these `numbers`."""

        def why(cell: str) -> tuple[str, str]:
            if looks_numeric(cell) and self.notation.numbers([cell]) == [None]:
                return "ambiguous_number", (
                    "whose decimal mark is in doubt. Write every number the same way, and set "
                    "`decimal` to '.' or ','"
                )
            cure = "not a number like the others. Correct it"
            if is_censored(cell):
                cure = "a limit, not a measurement. Put a number in its place"
            return "not_a_number", (
                f"which is {cure}, or list it in `na_values` if it means a missing value{or_}"
            )

        return self.bad_cells(position, [number is None for number in numbers], why)

    def identifiers(self, name: str) -> list[Cell]:
        """A column as it was sent. A file's reader must have had its name among the hints."""
        if (column := self.column(self.position(name))).kind == "nested":
            raise SeparatrixError(
                "unusable_id",
                f"Column {listed([name])} holds lists or objects. Name another as `id`.",
            )
        values = [_as_sent(value) for value in column.values]
        return [values[code] for code in column.codes.tolist()]


def refuse(bad: Iterator[tuple[int, SeparatrixError]], errors: Errors | None) -> None:
    """Raise the first refusal; or, given `errors`, note there the first of each row."""
    for row, error in bad:
        if errors is None:
            raise error
        errors.setdefault(row, error.message)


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
    if (types := set(map(type, cells))) <= plain:
        return Coded.of(cells)
    if not types <= {list, dict, type(None)}:
        return Coded.of([cell if type(cell) in plain else label_text(cell) for cell in cells])
    lists = None
    if dict not in types and set(map(type, chain(*filter(None, cells)))) <= plain - {str}:
        with suppress(OverflowError):
            lists = Lists.of(cells)
    return Coded.nested(np.array([cell is None for cell in cells]), lists)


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


def check_swelling(size: int, sent: int, limits: Limits) -> None:
    """Refuse lists or text of `size` bytes that a far smaller file stands for."""
    if size > limits.max_inflated_bytes // 64 + MOST_BYTES_PER_BYTE * sent:
        raise LimitError(
            "inflated_bytes_limit",
            f"The table's lists or text come to {size:,} bytes, far more than the {sent:,} that "
            "were sent. Shorten them or leave them out, or raise SEPARATRIX_MAX_INFLATED_BYTES.",
        )


def samples_in_columns(name: str) -> SeparatrixError:
    return SeparatrixError(
        "samples_in_columns",
        f"{listed([name])} names a row, not a column. If each sample is a column of the table, "
        "set `orientation` to `columns`.",
    )


def uncalculated(place: str) -> SeparatrixError:
    return SeparatrixError(
        "uncalculated_formula",
        f"{place} has formulas that were never calculated. Open the workbook in a spreadsheet "
        "program, recalculate and save it; or leave the column out with `exclude`.",
    )


def empty_table() -> SeparatrixError:
    return SeparatrixError(
        "empty_table",
        "The table is empty. Send at least one row of values below any header; with curl, use "
        "--data-binary or -F, since -d removes line ends.",
    )
