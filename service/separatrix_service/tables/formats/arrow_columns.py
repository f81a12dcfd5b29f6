"""Arrow's columns as a `Table`. CSV, Parquet and Arrow files all pass through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from pyarrow import types

from separatrix import SeparatrixError
from separatrix_service.tables.cells import tidy
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Source
from separatrix_service.tables.table import Coded, Integers, Kind, Lists, Table, coded_column

_FLOAT64, _INT64 = pa.float64(), pa.int64()
_NUMBERS = {
    pa.type_for_alias(name).id
    for name in ("null", "float16", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
}
_TEXTS = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_())}

_PLAIN = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_BYTES = {kind.id for kind in (pa.binary(), pa.binary(1), pa.large_binary(), pa.binary_view())}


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
    if isinstance(column.type, pa.BaseExtensionType):
        is_uuid, stored = column.type == pa.uuid(), column.type.storage_type
        plain = _coded(pa.chunked_array([chunk.storage for chunk in column.chunks], stored))
        if not is_uuid:
            return plain
        return replace(plain, values=[_uuid(cell) for cell in plain.values])
    declared = types.is_dictionary(column.type)
    held = column.type.value_type if declared else column.type
    kind: Kind = "date" if types.is_temporal(held) else "category" if declared else "text"
    if held.id not in _NUMBERS | _TEXTS | _BYTES and not types.is_decimal(held) and kind != "date":
        return Coded.nested(_array(column.is_null()) > 0, _lists(column))
    if types.is_null(held):
        return Coded(np.zeros(len(column), np.intp), [None])
    if declared:
        column.validate(full=True)  # A damaged Parquet page can point outside its dictionary.
    else:
        column = column.cast(_PLAIN.get(held.id, held)).dictionary_encode()
    array = column.combine_chunks()
    dictionary = array.dictionary
    if kind == "date" or types.is_decimal(held):
        dictionary = dictionary.cast(pa.string())
    values = dictionary.to_pylist()
    if held.id in _BYTES:
        values = [
            _text(cell, types.is_fixed_size_binary(held)) if cell else None for cell in values
        ]
    codes = _array(array.indices, len(dictionary))
    if not declared and types.is_string(held):  # These are distinct already.
        return Coded(codes, [*values, None] if array.null_count else values)
    distinct = coded_column([*values, None])
    return Coded(distinct.codes[codes], distinct.values, kind).take(slice(None))


def _array(values: Any, null: float = 0, kind: pa.DataType = _INT64) -> Any:
    """`to_numpy` would import pandas wherever that is installed."""
    values = values.cast(kind, safe=False)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return np.from_dlpack(values.fill_null(null) if values.null_count else values)


def holds_number_lists(kind: pa.DataType) -> bool:
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return is_list and kind.value_type.id in _NUMBERS and not types.is_null(kind.value_type)


def _lists(column: pa.ChunkedArray) -> Lists | None:
    if not holds_number_lists(column.type):
        return None
    array = column.combine_chunks()
    lengths = _array(array.value_lengths(), -1)
    return Lists.end_to_end(_array(array.flatten(), np.nan, _FLOAT64), lengths)


def _text(cell: bytes, fixed_size: bool) -> str:
    """Older writers store text as bytes. Anything else, such as a hash, is shown in hexadecimal."""
    with suppress(UnicodeError):
        if not fixed_size and (text := cell.decode()).isprintable():
            return text
    return cell.hex()


def _uuid(digits: Any) -> str | None:
    return digits and str(UUID(digits))
