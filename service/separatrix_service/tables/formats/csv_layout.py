"""What the top of a CSV file shows: its delimiter, header, decimal mark and column types."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

from separatrix_service.tables.cells import NA_MARKS, Notation, decimal_shown, looks_numeric, tidy
from separatrix_service.tables.formats.csv_text import LONGEST_ROW, blocks
from separatrix_service.tables.header import folded, header_row
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.table import check_shape, names_for

NO_DELIMITER = "\x1f"  # For a file of one column.
_DELIMITERS = "\t;|, "  # The less likely to be there by chance, the earlier.
_TOP_BYTES = 2**16
_TOP_ROWS = 100
_SAMPLE_CELLS = 2000
_EXCEL_HINT = re.compile(r'"?sep=([^"\w\r\n])"?[\r\n]', re.ASCII)
_PLAIN = re.compile(r"[-+]?\d*+[.,]?\d*+([eE][-+]?\d+)?")

csv.field_size_limit(LONGEST_ROW)


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    names: tuple[str, ...]
    numeric: list[bool]  # Whether each column starts with plain numbers.
    notation: Notation
    padded: bool  # Cells are aligned, or quoted ones follow a space: pyarrow reads neither.
    skip: int  # Bytes above the first row of data.
    first_line: int


class _Row(NamedTuple):
    cells: list[str]
    last_line: int


def read_layout(partition: Partition) -> Layout | None:
    """None if the file is blank."""
    options, limits, hints = partition.options, partition.limits, partition.hints
    has_header = options.header is not False
    expected = hints.expected if has_header else frozenset()
    text = _top(replace(partition, span=None))
    bom = len(codecs.BOM_UTF8) * text.startswith("\ufeff")
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="").readlines()
    excel = _EXCEL_HINT.match(lines[0]) if lines else None
    start = 1 if excel else 0
    given = options.delimiter or (excel[1] if excel and excel[1] in _DELIMITERS else None)
    candidates = [given] if given else [mark for mark in _DELIMITERS if mark in text]
    for mark in candidates:
        check_shape(0, max((line.count(mark) for line in lines[:_TOP_ROWS]), default=0), limits)
    readings = [
        (mark, rows, header_row([row.cells for row in rows], expected))
        for mark in (candidates if given else [*candidates, NO_DELIMITER])
        if (rows := _rows(lines, start, mark))
    ]
    if not readings:
        return None
    delimiter, rows, at = max(
        readings, key=lambda reading: _merit(reading[0], reading[1][reading[2] :], hints)
    )
    body = [row.cells for row in rows[at + has_header :]]
    names = names_for(len(rows[at].cells), rows[at].cells if has_header else None)
    above = rows[at + has_header - 1].last_line if at + has_header else start
    if has_header and body and all(len(row) == len(names) + 1 for row in body[:10]):
        if not any(row[-1].strip() for row in body):
            names = (*names, "")
        elif _has_row_names(body, quoted=lines[rows[at + 1].last_line - 1].startswith('"')):
            names = ("", *names)
    sample = [row for row in body if len(row) == len(names)][: _SAMPLE_CELLS // len(names) + 1]
    columns = [
        () if name.casefold() in hints.text else cells
        for name, cells in zip(names, zip(*sample, strict=True), strict=False)
    ] or [()] * len(names)
    by_row = chain.from_iterable(zip(*filter(None, columns), strict=True))
    numbers = map(str.strip, islice(by_row, 2 * _SAMPLE_CELLS))
    notation = Notation(
        options.decimal or decimal_shown(numbers),
        hints.decimal,
        delimiter == ";" or (hints.decimal == "," and delimiter != ","),
        NA_MARKS if options.na_values is None else frozenset(map(tidy, options.na_values)),
    )
    numeric = [
        bool(cells) and all(_PLAIN.fullmatch(cell) or cell in NA_MARKS for cell in cells)
        for cells in columns
    ]
    skip = bom + sum(len(line.encode()) for line in lines[:above])
    padded = ("  " if delimiter == " " else f'{delimiter} "') in text
    return Layout(delimiter, names, numeric, notation, padded, skip, above + 1)


def _top(partition: Partition) -> str:
    """The first few whole lines."""
    source, top, line_ends = partition.source, bytearray(), 0
    with closing(blocks(partition, _TOP_BYTES)) as pieces:
        for block, _ in pieces:
            if top:  # Counted past any title, so that a very wide header is followed by rows.
                line_ends += block.count(b"\n") or block.count(b"\r")
            top += block
            if line_ends >= 3:
                del top[max(top.rfind(b"\n"), top.rfind(b"\r")) + 1 :]
                break
            if len(top) > LONGEST_ROW:
                raise source.unreadable("CSV", "its first rows have no end")
    try:
        text = top.decode()
    except UnicodeError:
        raise source.wrong_encoding(partition.encoding) from None
    if "\0" in text[:4]:  # UTF-16 without its mark.
        raise source.wrong_encoding(partition.encoding)
    return text


def _rows(lines: list[str], start: int, delimiter: str) -> list[_Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        if any(map(str.strip, cells)):
            rows.append(_Row(cells, start + reader.line_num))
            if len(rows) == _TOP_ROWS:
                break
    return rows


def _merit(delimiter: str, rows: list[_Row], hints: ColumnHints) -> tuple[float, ...]:
    """The right delimiter reveals the names expected, and makes rows as long as the header."""
    header, body = rows[0].cells, rows[1:]
    if len(header) == 1 and delimiter != NO_DELIMITER:
        return (-1,)
    matches = len(hints.expected.intersection(map(folded, header)))
    excess = Counter(len(row.cells) - len(header) for row in body)
    even = max(excess[0], excess[1] - 0.5) / len(body) if body else 1
    return matches, len(header) > 1 and even > 0.4, delimiter not in (" ", NO_DELIMITER), even


def _has_row_names(body: list[list[str]], quoted: bool) -> bool:
    """R leaves its row names out of the header. A stray delimiter in each row looks similar."""
    firsts = [row[0].strip() for row in body]
    if len(set(firsts)) < len(firsts):
        return False
    if quoted or not any(map(looks_numeric, firsts)):
        return True
    counts = (list(map(str, range(first, first + len(body)))) for first in (0, 1))
    return len(body) > 2 and firsts in counts
