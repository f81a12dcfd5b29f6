"""What a reader must know beforehand, so that it never has to guess at a known column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from separatrix_service.tables.header import folded
from separatrix_service.tables.matrix.schema import Schema
from separatrix_service.tables.matrix.vectors import elements
from separatrix_service.tables.options import ColumnOptions, Decimal


@dataclass(frozen=True, slots=True)
class ColumnHints:
    """Names are folded."""

    expected: frozenset[str] = frozenset()  # They tell the header from a title.
    text: frozenset[str] = frozenset()  # Their cells are kept as written: 01 is not 1.
    numbers: frozenset[str] = frozenset()  # Their values are kept, even if they have labels.
    decimal: Decimal | None = None
    na_values: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        options: ColumnOptions | None = None,
        schema: Schema | None = None,
        id: str | None = None,
    ) -> Self:
        """For training give `options`; for scoring, `schema` and any `id`; to evaluate, both."""
        text, other = [id], list[str]()
        numbers: list[str | None] = []
        if options:
            target = options.target or (schema.target if schema else None)
            text += [target, options.groups, *(options.categories or ())]
            numbers += [options.weights, *(options.numbers or ())]
            other += options.features or ()
        if schema:
            text += schema.levels
            inside = set(elements(schema.vectors, schema.vectors))
            numbers += [name for name in schema.features if name not in inside]
            other += schema.vectors
        return cls(
            _folded([*text, *numbers, *other]),
            _folded(text),
            _folded(numbers) - _folded(text),
            schema.decimal if schema else None,
            schema.na_values if schema else None,
        )


def _folded(names: Iterable[str | None]) -> frozenset[str]:
    return frozenset(folded(name) for name in names if name)
