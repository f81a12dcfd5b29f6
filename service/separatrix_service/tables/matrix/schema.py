"""A model's columns, and how they become its matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from separatrix import SeparatrixError, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import tidy
from separatrix_service.tables.header import Header
from separatrix_service.tables.matrix.vectors import spread
from separatrix_service.tables.options import Decimal, FileOptions
from separatrix_service.tables.table import Errors, Floats, Table, check_shape, refuse

BOOLEAN = ("false", "true")


@dataclass(frozen=True)
class Schema:
    """A feature with `levels` is a category, coded against its first level."""

    features: tuple[str, ...]
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    target: str | None = None
    # If it was trained on unnamed arrays of which some columns were left out, their full width.
    array_width: int | None = None
    # How the training file was written, for scoring files too short to show it themselves.
    decimal: Decimal | None = field(default=None, compare=False)
    na_values: tuple[str, ...] | None = field(default=None, compare=False)
    # The order in which unnamed arrays hold the features, where it is not their own.
    row_order: tuple[str, ...] | None = None
    groups: str | None = None  # A column that was found to identify subjects.
    vectors: dict[str, int] = field(default_factory=dict, hash=False)  # Lists, by their length.

    @classmethod
    def numeric(cls, names: Sequence[str]) -> Self:
        return cls.from_state({"features": list(names)})

    @property
    def inputs(self) -> tuple[str, ...]:
        """The features in the order that an unnamed array gives them."""
        return self.row_order or self.features

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each column of the matrix."""
        terms: list[str] = []
        for name in self.features:
            terms += [f"{name}={level}" for level in self.levels.get(name, ())[1:]] or [name]
        return tuple(terms)

    @cached_property
    def blocks(self) -> tuple[int, ...]:
        """For each term, the index of its feature."""
        return tuple(np.repeat(np.arange(len(self.features)), self._widths).tolist())

    @cached_property
    def _widths(self) -> list[int]:
        return [len(self.levels[name]) - 1 if name in self.levels else 1 for name in self.features]

    def to_state(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        try:
            schema = msgspec.convert(state, cls)
        except msgspec.ValidationError as error:
            raise _invalid(str(error)[:200]) from None
        for names in (schema.features, *schema.levels.values()):
            if len(set(names)) < len(names) or not all(
                name and name == tidy(name) for name in names
            ):
                raise _invalid(f"{listed(names)} must be distinct, trimmed and not empty")
        if not schema.features or not schema.levels.keys() <= set(schema.features):
            raise _invalid("it needs features, with every category among them")
        if sorted(schema.inputs) != sorted(schema.features):
            raise _invalid("`row_order` must name each feature once")
        if min(schema.vectors.values(), default=1) < 1:
            raise _invalid("a vector needs a length")
        if any(len(levels) < 2 for levels in schema.levels.values()):
            raise _invalid("a category needs two levels")
        return schema

    def encode(
        self,
        table: Table,
        limits: Limits,
        optional: frozenset[str] = frozenset(),
        errors: Errors | None = None,
    ) -> Floats:
        """The (n, terms) matrix, NaN where missing. It may be the table's own: do not write to it.

        Features in `optional` may be absent from the table, and are then missing throughout.
        Given `errors`, a row with a bad cell is noted there and left all NaN, instead of refused.
        """
        if self.vectors:
            table = spread(table, self.vectors, limits)
        if self.na_values and not table.notation.na_values:  # JSON and tensors come without hints.
            table = table.with_options(FileOptions(na_values=list(self.na_values)))
        if self.row_order and not table.named and self._in_model_order(table):
            table = replace(table, names=self.row_order, named=True)
        in_order = table.names == self.features if table.named else self._in_model_order(table)
        if in_order and not table.coded and not self.levels:
            x = table.numbers
            if table.finite:
                return x
        else:
            check_shape(len(table), len(self.terms), limits)
            table = replace(table, names=self.features) if in_order else table  # For messages.
            positions = None if in_order else table.find(self.features, optional)
            x = self._gather(table, positions or range(len(self.features)), errors)
        if (infinite := np.isinf(x)).any():
            refuse(self._infinite(table, infinite), errors)
        if errors:
            x = x.copy()
            x[list(errors)] = np.nan
        return x

    def _infinite(self, table: Table, cells: Any) -> Iterator[tuple[int, SeparatrixError]]:
        for row in map(int, np.flatnonzero(cells.any(axis=1))):
            message = (
                f"In {table.place(row)}, column {listed([self.terms[cells[row].argmax()]])} is "
                "infinite or too large to hold. Correct it, or leave it empty if it is missing."
            )
            yield row, SeparatrixError("infinite_value", message)

    def _in_model_order(self, table: Table) -> bool:
        if len(table.names) == len(self.features):
            return True
        if len(table.names) == self.array_width:
            return False
        raise SeparatrixError(
            "column_count",
            f"Each row has {len(table.names):,} values, but the model has {len(self.features):,} "
            f"features: {listed(self.inputs)}. Send those in order, or name yours in `columns`.",
        )

    def _gather(
        self, table: Table, positions: Sequence[int | None], errors: Errors | None
    ) -> Floats:
        starts = np.cumsum([0, *self._widths])
        plain = {
            index: position
            for index, position in enumerate(positions)
            if position is not None
            and position not in table.coded
            and self.features[index] not in self.levels
        }
        slots = table.slots(list(plain.values()))
        if len(plain) == len(self.features):
            adjacent = (np.diff(slots) == 1).all()
            return table.numbers[:, slice(slots[0], slots[-1] + 1) if adjacent else slots]
        x = np.empty((len(table), len(self.terms)), order="F")
        for index, slot in zip(plain, slots.tolist(), strict=True):
            x[:, starts[index]] = table.numbers[:, slot]
        for index, position in enumerate(positions):
            if index in plain:
                continue
            block = x[:, starts[index] : starts[index + 1]]
            if position is None:
                block[:] = np.nan
            elif levels := self.levels.get(self.features[index]):
                _write_dummies(block, table, position, levels, errors)
            else:
                block[:, 0] = table.number_column(position, errors)
        return x


def _write_dummies(
    block: Floats, table: Table, position: int, levels: tuple[str, ...], errors: Errors | None
) -> None:
    column, known = table.column(position), Header(levels)
    indices: list[int | None] = []
    for value in column.values:
        if isinstance(value, str) and tidy(value) in levels:  # Even one called NA.
            indices.append(levels.index(tidy(value)))
        elif (name := table.notation.name(value)) is None:
            indices.append(-1)
        elif levels == BOOLEAN and name in ("0", "1"):
            indices.append(int(name))
        else:
            indices.append(found[0] if len(found := known.matching(name)) == 1 else None)
    if None in indices:
        clause = f"which the model has not seen. Use one of {listed(levels)}, or leave it empty"
        unseen = [index is None for index in indices]
        refuse(table.bad_cells(position, unseen, lambda _: ("unseen_level", clause)), errors)
    codes = np.array([index or 0 for index in indices], np.intp)[column.codes]
    block[:] = codes[:, None] == np.arange(1, len(levels))
    block[codes < 0] = np.nan


def _invalid(cause: str) -> SeparatrixError:
    return SeparatrixError("invalid_schema", f"The model's columns are not valid: {cause}.")
