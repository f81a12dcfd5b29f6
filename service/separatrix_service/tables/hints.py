"""What a reader must know beforehand, so that it never has to guess at a known column."""

from dataclasses import dataclass
from typing import Self

from separatrix_service.tables.header import folded
from separatrix_service.tables.matrix.schema import Schema
from separatrix_service.tables.options import ColumnOptions, Decimal


@dataclass(frozen=True, slots=True)
class ColumnHints:
    """Names are folded."""

    expected: frozenset[str] = frozenset()  # They tell the header from a title.
    text: frozenset[str] = frozenset()  # Their cells are kept as written: 01 is not 1.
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
        text, other = [id], []
        if options:
            target = options.target or (schema.target if schema else None)
            text += [target, options.groups, *(options.categories or ())]
            other += [options.weights, *(options.features or ())]
        if schema:
            text += schema.levels
            other += schema.features
        expected = frozenset(folded(name) for name in text + other if name)
        return cls(
            expected,
            frozenset(folded(name) for name in text if name),
            schema.decimal if schema else None,
            schema.na_values if schema else None,
        )
