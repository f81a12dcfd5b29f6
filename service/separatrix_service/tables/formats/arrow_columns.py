"""Arrow's columns as a `Table`. CSV, Parquet and Arrow files all pass through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from separatrix import SeparatrixError
from separatrix_service.tables.cells import tidy
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Source
from separatrix_service.tables.table import Coded, Integers, Kind, Table, coded_column

_FLOAT64 = pa.float64()
_NUMBERS = {
    pa.type_for_alias(name).id
    for name in ("null", "float16", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
}
_TEXTS = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_())}


@contextmanager
def translated(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except SeparatrixError, FileNotFoundError, PermissionError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, EOFError) as error:
        raise source.unreadable(kind, error) from None


def open_arrow(source: Source) -> pa.NativeFile:
    # A memory map would be quicker, but counts against the process as the file is read.
    data = source.data
    return pa.BufferReader(data) if isinstance(data, bytes) else pa.OSFile(str(data))


def numbered(pieces: Iterable[pa.Table], rows: range, partition: Partition) -> Iterator[Table]:
    """The pieces that together hold these `rows`, each with its share of the partition's bytes."""
    done, size = 0, partition.size
    for piece in pieces:
        start, done = done, done + len(piece)
        if done > len(rows):
            raise ValueError("it has more rows than it declares")
        table = from_arrow(piece, partition.hints.text, rows[start:done])
        table.source_bytes = size * done // len(rows) - size * start // len(rows)
        yield table


def from_arrow(
    data: pa.Table,
    text: frozenset[str],
    row_numbers: range | Integers,
    names: tuple[str, ...] | None = None,
) -> Table:
    """Columns whose folded name is in `text` are coded even if they hold numbers."""
    names = names or tuple(map(tidy, data.schema.names))
    numeric, coded, doubles = [], {}, True
    for position, (name, kind) in enumerate(zip(names, data.schema.types, strict=True)):
        if (kind.id in _NUMBERS or types.is_decimal(kind)) and name.casefold() not in text:
            numeric.append(position)
            doubles = doubles and kind.id == _FLOAT64.id
        else:
            coded[position] = _coded(data.column(position))
    numbers = data.select(numeric) if coded else data
    if not doubles:
        columns = [column.cast(_FLOAT64, safe=False) for column in numbers.columns]
        numbers = pa.table(columns, names=numbers.schema.names)
    if not numeric or not len(data):
        return Table(names, np.empty((len(data), len(numeric))), coded, row_numbers)
    matrix = numbers.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    return Table(names, matrix, coded, row_numbers)


def _coded(column: pa.ChunkedArray) -> Coded:
    declared = types.is_dictionary(column.type)
    held = column.type.value_type if declared else column.type
    kind: Kind = "date" if types.is_temporal(held) else "category" if declared else "text"
    if held.id not in _NUMBERS | _TEXTS and not types.is_decimal(held) and kind != "date":
        return Coded(np.zeros(len(column), np.intp), [f"<{held}>"[:80]], "nested")
    if types.is_null(held):
        return Coded(np.zeros(len(column), np.intp), [None])
    if declared:
        column.validate(full=True)  # A damaged Parquet page can point outside its dictionary.
    else:
        column = column.cast(pa.large_string()) if held == pa.string_view() else column
        column = column.dictionary_encode()
    array = column.combine_chunks()
    dictionary = array.dictionary
    if kind == "date" or types.is_decimal(held):
        dictionary = dictionary.cast(pa.string())
    distinct = coded_column([*dictionary.to_pylist(), None])
    indices = array.indices.cast(pa.int64())
    # `to_numpy` would import pandas wherever that is installed.
    codes: Any = np.from_dlpack(
        indices.fill_null(len(dictionary)) if indices.null_count else indices
    )
    return Coded(distinct.codes[codes], distinct.values, kind).take(slice(None))
