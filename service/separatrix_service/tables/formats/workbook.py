"""Workbooks: the right sheet, and the table in it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any

from separatrix import SeparatrixError, label_text, listed
from separatrix_service.tables.cells import (
    NA_MARKS,
    UNCALCULATED,
    Notation,
    decimal_shown,
    looks_numeric,
    tidy,
)
from separatrix_service.tables.formats.formulas import uncalculated_cells
from separatrix_service.tables.formats.isolation import isolated
from separatrix_service.tables.header import MOST_NOTES, folded, header_row
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.table import (
    Table,
    check_shape,
    check_swelling,
    empty_table,
    names_for,
    table_of,
)

_DAMAGE = (EOFError, LookupError, OSError, RuntimeError, SyntaxError, ValueError)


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
        for name in sheets:
            uncalculated = _uncalculated(partition, name)  # While the sheet is being read.
            rows = next(sheets)
            check_shape(len(rows), len(rows[0]) if rows else 0, partition.limits)
            for row, column in uncalculated:
                if 0 <= row < len(rows) and column < len(rows[row]):
                    rows[row][column] = UNCALCULATED
            table = _table(rows, hints, partition.options.header is not False)
            if table and hints.expected <= set(map(folded, table.names)):
                best = table
                break
            best = best or table
    if best is None:
        raise empty_table()
    best.source_bytes = partition.size
    yield best


def _uncalculated(partition: Partition, sheet: str) -> list[tuple[int, int]]:
    source = partition.source
    with source.open() as file:
        try:
            if file.read(2) != b"PK":
                return []
            archive = zipfile.ZipFile(file)
            if "xl/workbook.xml" not in archive.NameToInfo:
                return []
            inflated = sum(part.file_size for part in archive.filelist)
            check_swelling(inflated, source.size, partition.limits)
            return uncalculated_cells(archive, sheet)
        except SeparatrixError:
            raise
        except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
            raise source.unreadable("xlsx", error) from None


def _table(sheet: list[list[Any]], hints: ColumnHints, has_header: bool) -> Table | None:
    filled = [at for at, row in enumerate(sheet) if _is_filled(row)]
    if len(filled) < 1 + has_header:
        return None
    top = [list(map(_text, sheet[at])) for at in filled[:100]]
    header = header_row(top, hints.expected if has_header else frozenset())
    first = filled[header] + has_header
    while len(filled) > header + 2 and _ends_in_notes(sheet, filled, sum(map(bool, top[header]))):
        filled.pop()
    if (last := filled[-1]) < first:
        return None
    columns = list(zip(*sheet[first : last + 1], strict=True))
    names = names_for(len(columns), top[header] if has_header else None)
    table = table_of(names, columns, range(first + 1, last + 2))
    table.named = has_header
    texts = (
        tidy(cell)
        for position, column in table.coded.items()
        if table.names[position].casefold() not in hints.text
        for cell in column.values[:100]
        if isinstance(cell, str)
    )
    table.notation = Notation(decimal_shown(texts), hints.decimal, na_values=NA_MARKS)
    return table


def _ends_in_notes(sheet: list[list[Any]], filled: list[int], width: int) -> bool:
    """Whether the last few filled rows have one text each, and an empty row above them."""
    for above, at in reversed(list(pairwise(filled[-MOST_NOTES - 1 :]))):
        note, *others = filter(None, map(_text, sheet[at]))
        if others or width < 3 or looks_numeric(note):
            return False
        if at > above + 1:
            return True
    return False


def _is_filled(row: list[Any]) -> bool:
    return float in map(type, row) or any(map(_text, row))


def _text(cell: object) -> str:
    return "" if cell is None else tidy(label_text(cell))
