"""Workbooks: the right sheet, and the table in it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from separatrix import SeparatrixError, label_text, listed
from separatrix_service.tables.cells import NA_MARKS, Notation, decimal_shown, tidy
from separatrix_service.tables.formats.isolation import isolated
from separatrix_service.tables.header import folded, header_row
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.table import Table, check_shape, empty_table, table_of


def read_workbook(partition: Partition, _cells: int | None) -> Iterator[Table]:
    """The first sheet that has the columns expected, or else the first with any table."""
    chosen, hints, best = partition.options.sheet, partition.hints, None
    with closing(isolated(partition, "sheets", chosen and folded(chosen))) as sheets:
        names = next(sheets)
        if chosen is not None and folded(chosen) not in map(folded, names):
            raise SeparatrixError(
                "unknown_sheet",
                f"The workbook has no sheet {listed([chosen])}. "
                f"Set `sheet` to one of {listed(names)}.",
            )
        for rows in filter(None, sheets):
            check_shape(len(rows), len(rows[0]), partition.limits)
            table = _table(rows, hints)
            if table and hints.expected <= set(map(folded, table.names)):
                best = table
                break
            best = best or table
    if best is None:
        raise empty_table()
    best.source_bytes = partition.size
    yield best


def _table(sheet: list[list[Any]], hints: ColumnHints) -> Table | None:
    filled = [at for at, row in enumerate(sheet) if any(map(_text, row))]
    if len(filled) < 2:
        return None
    top = [list(map(_text, sheet[at])) for at in filled[:100]]
    header = header_row(top, hints.expected)
    if not (kept := filled[header + 1 :]):
        return None
    columns = list(zip(*(sheet[at] for at in kept), strict=True))
    table = table_of(tuple(top[header]), columns, np.array(kept) + 1)
    texts = (
        tidy(cell)
        for position, column in table.coded.items()
        if table.names[position].casefold() not in hints.text
        for cell in column.values[:100]
        if isinstance(cell, str)
    )
    table.notation = Notation(decimal_shown(texts), hints.decimal, na_values=NA_MARKS)
    return table


def _text(cell: object) -> str:
    return "" if cell is None else tidy(label_text(cell))
