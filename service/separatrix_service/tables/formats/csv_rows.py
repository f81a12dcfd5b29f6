"""CSV rows. pyarrow parses each chunk; only one with uneven lines is first tidied in Python."""

import csv
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from separatrix import SeparatrixError, listed
from separatrix_service import estimate
from separatrix_service.tables.cells import NA_MARKS, looks_numeric
from separatrix_service.tables.formats.arrow_columns import from_arrow, translated
from separatrix_service.tables.formats.csv_layout import Layout, read_layout
from separatrix_service.tables.formats.csv_text import (
    LONGEST_ROW,
    MIB,
    Chunk,
    blocks,
    chunks,
    refuse_bomb,
)
from separatrix_service.tables.header import MOST_NOTES
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Format, Source, Span
from separatrix_service.tables.table import Integers, Table, check_shape, empty_table

_BYTES_PER_CELL = 8


def split_csv(partition: Partition, size: int) -> list[Span]:
    """Runs of whole rows of about `size` bytes. Only a scan can tell where quotes are closed."""
    if not (layout := read_layout(partition)):
        return []
    spans, start, stop, first, line = [], 0, layout.skip, layout.first_line, layout.first_line
    pieces = blocks(partition, min(size, 8 * MIB))
    for chunk, _, last in chunks(partition.source, pieces, layout.skip, layout.delimiter, False):
        stop, line = stop + len(chunk.view), line + chunk.line_ends()
        if stop - start >= size or last:
            spans.append(Span(start, stop, first, stop - start))
            start, first = stop, line
    return spans


def read_csv(partition: Partition, cells: int | None) -> Iterator[Table]:
    if not (layout := read_layout(partition)):
        return
    named = partition.options.header is not False
    with _translated(partition):
        for data, lines, size in _parsed(partition, layout, cells):
            table = from_arrow(data, partition.hints.text, lines, layout.names)
            yield replace(table, named=named, notation=layout.notation, source_bytes=size)


def csv_columns(partition: Partition) -> tuple[str, Iterator[list[str]]]:
    """The delimiter, and each column as it is written, from its name down."""
    if not (layout := read_layout(partition)):
        raise empty_table()

    def columns() -> Iterator[list[str]]:
        as_text = replace(layout, numeric=[False] * len(layout.names))
        with _translated(partition):
            for data, _, _ in _parsed(partition, as_text, None):
                for name, column in zip(layout.names, data.columns, strict=True):
                    yield [name, *column.to_pylist()]

    return layout.delimiter, columns()


@contextmanager
def _translated(partition: Partition) -> Iterator[None]:
    with translated(partition.source, "CSV"):
        try:
            yield
        except UnicodeError:
            raise partition.source.wrong_encoding(partition.encoding) from None


def _parsed(
    partition: Partition, layout: Layout, cells: int | None
) -> Iterator[tuple[pa.Table, range | Integers, int]]:
    """Batches, each with the lines that its rows start on and its share of the file's bytes."""
    source, limits = partition.source, partition.limits
    if source.format is Format.CSV_GZIP and limits.max_inflated_bytes < 2**62:
        refuse_bomb(partition)
    start, stop, line, _ = partition.span or (0, source.size, layout.first_line, 0)
    width, reported, rows = len(layout.names), start, 0
    size = None if cells is None else max(cells * _BYTES_PER_CELL, _least_block(width))
    with closing(blocks(partition, size)) as pieces:
        skip = 0 if start else layout.skip
        for chunk, position, last in chunks(source, pieces, skip, layout.delimiter, size is None):
            if ends_file := last and stop == source.size:
                chunk = _without_footer(chunk, layout)
                if (opened := chunk.open_quote(layout.delimiter)) is not None:
                    line += replace(chunk, stop=opened).line_ends()
                    raise source.unreadable("CSV", f"the quote in row {line} is never closed")
            lines = range(line, line + chunk.line_ends() + ends_file)
            check_shape(rows := rows + len(lines), width, limits)
            if cells is None:
                estimate.claim(estimate.reading(len(lines) * width, width, len(chunk.view)))
            yield *_rows(chunk, lines, layout, source), position - reported
            line, reported = lines.stop, position


def _least_block(width: int) -> int:
    """Each block costs some microseconds for each column, so a wide file needs long blocks."""
    return min(4096 * width, 2 * LONGEST_ROW) if width > 100 else 0


def _without_footer(chunk: Chunk, layout: Layout) -> Chunk:
    """Drop the final line end, and the empty rows and the few one-cell notes below the table."""
    start, delimiter = max(chunk.start, chunk.stop - MIB), layout.delimiter.encode()
    tail = chunk.data[start : chunk.stop]
    for notes in range(MOST_NOTES + 1):
        # Empty cells at the end of the last row belong to it.
        filled = len(tail.rstrip(b" \t\r\n\x1a" + delimiter))
        tail = tail[: filled + len(tail[filled:].splitlines()[0])] if tail[filled:] else tail
        if not filled and start == chunk.start:
            return replace(chunk, stop=start)
        cut = max(tail.rfind(b"\n"), tail.rfind(b"\r"))
        if notes == MOST_NOTES or cut < 0 or not _is_note(tail[cut + 1 :], layout):
            break
        tail = tail[:cut]
    return replace(chunk, stop=start + len(tail))


def _is_note(line: bytes, layout: Layout) -> bool:
    """Not a row, nor one cut short, nor one written with another delimiter."""
    text = line.decode(errors="replace")
    return not (
        layout.delimiter in text
        or '"' in text
        or looks_numeric(text.strip())
        or len(layout.names) < 3
        or max(map(text.count, ",;\t|")) >= len(layout.names) - 1
    )


def _rows(
    chunk: Chunk, lines: range, layout: Layout, source: Source
) -> tuple[pa.Table, range | Integers]:
    if not layout.padded:
        with suppress(pa.ArrowInvalid):
            if len(data := _parse(chunk.view, layout, multiline=False)) == len(lines):
                return data, lines
            if len(layout.names) > 1 and not chunk.count(b'"'):
                filled = chunk.filled_lines()
                if len(filled) == len(data) > 0 and len(lines) <= chunk.count(b"\n") + 1:
                    return data, lines.start + filled
    tidied, numbers = _tidied(chunk, lines.start, layout, source)
    if not len(numbers):
        return pa.table([pa.nulls(0)] * len(layout.names), names=layout.names), numbers
    return _parse(memoryview(tidied), layout, multiline=True), numbers


def _parse(text: memoryview, layout: Layout, multiline: bool) -> pa.Table:
    keys, notation = list(map(str, range(len(layout.names)))), layout.notation
    block = max(MIB, _least_block(len(keys)))
    # Where a point may group thousands, no fraction passes for a plain number.
    decimal = notation.decimal or ("\x7f" if notation.points_may_group else ".")

    def read(types: dict[str, pa.DataType], block: int) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(
                use_threads=len(text) > block, block_size=block, column_names=keys
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=multiline),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=["", *NA_MARKS & notation.na_values],
                true_values=[],
                false_values=[],
                decimal_point=decimal,
                check_utf8=False,  # Checked later, once for each distinct value.
            ),
        )

    number, string = pa.float64(), pa.string()
    guessed = {
        key: number if plain else string for key, plain in zip(keys, layout.numeric, strict=True)
    }
    try:
        return read(guessed, block)
    except pa.ArrowInvalid:  # Some column is not all numbers after all, or a row is very long.
        known = {key: kind for key, kind in guessed.items() if kind == string}
        return read(known, max(block, min(len(text) + 1, 2 * LONGEST_ROW)))


def _tidied(
    chunk: Chunk, first_line: int, layout: Layout, source: Source
) -> tuple[bytes, Integers]:
    """The rows without blank lines or spare delimiters, and the line on which each starts."""
    width, output = len(layout.names), io.StringIO()
    needed = max((at + 1 for at, name in enumerate(layout.names) if name), default=0)
    lines = io.TextIOWrapper(io.BytesIO(chunk.view), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True)
    writer = csv.writer(output, delimiter=layout.delimiter)
    numbers, line = [], first_line
    origin = f" of {listed([source.name])}" if source.name else ""
    for cells in reader:
        last = first_line + reader.line_num - 1
        if last > line and any(_holds_rows(cell, layout) for cell in cells):
            raise SeparatrixError(
                "stray_quote",
                f"A quote in row {line}{origin} is closed only in row {last}, and takes the rows "
                "between for one cell. Remove both quotes; or double each, and put quotes around "
                "its cell.",
            )
        if len(cells) == width > 1 or cells == [""] * width or any(map(str.strip, cells)):
            if len(cells) < needed or any(map(str.strip, cells[width:])):
                raise SeparatrixError(
                    "ragged_row",
                    f"Row {line}{origin} has {len(cells):,} cells, but the header has {width:,}. "
                    "Give it one for each column, with quotes around any that holds the "
                    "delimiter; or set `delimiter`.",
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            numbers.append(line)
        line = last + 1
    return output.getvalue().encode(), np.array(numbers, np.int64)


def _holds_rows(cell: str, layout: Layout) -> bool:
    """Whether a cell of several lines has the delimiters of whole rows, and not those of prose."""
    delimiter, each = layout.delimiter, len(layout.names) - 1
    lines = [line for line in cell.splitlines() if line.strip()]
    if (
        delimiter == " "
        or len(lines) < 2
        or cell.count(delimiter) < max(each, 1) * (len(lines) - 1)
    ):
        return False
    pieces = (piece for line in lines for piece in line.split(delimiter))
    return delimiter == "\t" or each > 3 or any(map(looks_numeric, pieces))
