"""Tables in JSON: `rows` as arrays or as records, with the options beside them."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, compress, starmap
from operator import attrgetter
from struct import Struct
from struct import error as struct_error
from typing import Any

import msgspec
import numpy as np
import simdjson

from separatrix import SeparatrixError, listed
from separatrix_service import estimate
from separatrix_service.limits import Limits
from separatrix_service.tables.json_bodies import check_nesting, check_size, parse
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.table import (
    EXACT_INTEGERS,
    Floats,
    Table,
    check_shape,
    coded_column,
    empty_table,
    names_for,
    table_of,
)

# Rows decoded a piece at a time stay in the cache and never wake the garbage collector.
_PIECE = 2**15
_FEW_BYTES = 1_500  # Up to here the general reader is the quicker.
_NULL = -7.7e307  # Stands for null, which simdjson's buffer of numbers cannot hold.
_ROWS = re.compile(rb'"rows"\s*:\s*\[\s*([\[{])')
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_NUMBER_TYPES = frozenset({int, float, type(None)})
_ONLY_FLOATS = frozenset({float})


def read_json(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]]:
    """The table, and every other top-level key as it was sent."""
    if len(body) > _FEW_BYTES and (regular := _read_regular(body, limits)):
        table, options = regular
    else:
        estimate.claim(estimate.decoding(len(body)))
        options = parse(body, limits)
        if type(options) is not dict:
            rows, options = options, {}
        elif (rows := options.pop("rows", None)) is None and "data" in options:
            rows = options.pop("data")  # As pandas writes with orient="split" or "table".
            options.pop("index" if "columns" in options else "schema", None)
        table = _read_any(rows, options, limits)
    if options:
        check_nesting(options, limits)
        if (labels := options.pop("labels", None)) is not None:
            _attach_labels(table, labels)
    return table, options


def read_json_file(partition: Partition, _cells: int | None) -> Iterator[Table]:
    check_size(partition.size, partition.limits)
    table, options = read_json(partition.source.utf8(partition.encoding), partition.limits)
    if options:
        raise SeparatrixError(
            "options_in_file",
            f"A JSON file holds only `rows`, `columns` and `labels`. Give {listed(options)} "
            "as options beside it.",
        )
    table.source_bytes = partition.size
    yield table


def _read_any(rows: Any, options: dict[str, Any], limits: Limits) -> Table:
    if type(rows) is not list:
        raise _malformed(
            "The body must be a JSON object with a list `rows`, or such a list alone, as pandas "
            'writes with orient="records"'
        )
    if not rows:
        raise empty_table()
    first, count = rows[0], len(rows)
    kind = type(first)
    if kind is not list and kind is not dict:
        raise _malformed("Row 1 is neither an array nor an object")
    for index in range(1, count):
        if type(rows[index]) is not kind:
            raise _malformed(f"Row {index + 1} is not of the same form as row 1")
        if kind is list and len(rows[index]) != len(first):
            raise SeparatrixError(
                "ragged_row",
                f"Row {index + 1} has {len(rows[index]):,} values, but row 1 has {len(first):,}. "
                "Write null for a missing value.",
            )
    keys = None if kind is list else list(first if count == 1 else dict.fromkeys(chain(*rows)))
    width = len(first if keys is None else keys)
    if not width:
        raise empty_table()
    if count * width > limits.max_cells or width > limits.max_features:
        check_shape(count, width, limits)
    if keys is not None:
        rows = [list(map(row.get, keys)) for row in rows]
    names, named = _names(width, keys, options)
    cells = rows[0] if count == 1 else list(chain.from_iterable(rows))
    types = set(map(type, cells))
    if types == _ONLY_FLOATS or (
        types <= _NUMBER_TYPES and max(map(abs, filter(None, cells)), default=0) < EXACT_INTEGERS
    ):
        numbers = np.array(rows, np.float64)
        return Table(names, numbers, {}, range(1, count + 1), named, True)
    if list in types or dict in types:
        check_nesting({"rows": rows}, limits)
    table = table_of(names, list(zip(*rows, strict=True)), range(1, count + 1))
    table.named = named
    return table


def _names(
    width: int, keys: list[str] | None, options: dict[str, Any]
) -> tuple[tuple[str, ...], bool]:
    if (given := options.pop("columns", None)) is None:
        return names_for(width, keys), keys is not None
    if keys is not None:
        raise _malformed("Records name their own columns, so `columns` cannot be given")
    if type(given) is not list or not set(map(type, given)) <= {str, int}:
        raise _malformed("`columns` must be a list of names")
    return names_for(width, list(map(str, given))), True


def _attach_labels(table: Table, labels: Any) -> None:
    if type(labels) is not list or {list, dict} & set(map(type, labels)):
        raise _malformed("`labels` must be a list of texts or numbers")
    if len(labels) != len(table):
        raise SeparatrixError(
            "label_count",
            f"There are {len(labels):,} labels for {len(table):,} rows. Give one for each row.",
        )
    table.labels = coded_column(labels)


def _malformed(cause: str) -> SeparatrixError:
    return SeparatrixError(
        "invalid_rows",
        f'{cause}. Send {{"rows": [[5.1, 3.5]]}} or {{"rows": [{{"a": 5.1, "b": 3.5}}]}}.',
    )


def _read_regular(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]] | None:
    """A shortcut for many rows of one shape. Anything else is None, and left to `_read_any`.

    The end of `rows` is guessed, and proved when both it and the rest of the body decode.
    """
    check_size(len(body), limits)
    if 2 * limits.max_cells < len(body):
        limits.check("max_cells", body.count(b",") // 2, "or more cells", "Send fewer rows")
    if not (found := _ROWS.search(body)):
        return None
    start, records = found.start(1), found[1] == b"{"
    if records:
        end = body.find(b"]", start)
    else:
        next_key = body.find(b'"', start)
        end = body.rfind(b"]", start, next_key if next_key > 0 else None)
    if end < 0:
        return None
    around = estimate.decoding(len(body) - end + start)
    estimate.claim(estimate.reading_json(body, start, end).plus(around))
    try:
        options = _decode_object(body[:start] + b"0" + body[end:])
        if options.pop("rows", None) != [0] or body.find(b'"rows"', end) > 0:
            return None
        keys, table = (_records if records else _arrays)(body, start, end)
    except ValueError, TypeError, RecursionError, struct_error, msgspec.DecodeError:
        return None
    numbers = table.numbers
    is_small = np.vdot(numbers, numbers) < EXACT_INTEGERS**2  # Quick, and nearly always enough.
    if not is_small and np.fmax.reduce(np.abs(numbers), None) >= EXACT_INTEGERS:
        return None
    check_shape(len(table), len(table.names), limits)
    table.names, table.named = _names(len(table.names), keys, options)
    return table, options


def _pieces(body: bytes, start: int, end: int, closer: bytes) -> Iterator[bytes]:
    view = memoryview(body)
    while cut := body.find(closer + b",", start + _PIECE, end) + 1:
        yield b"".join((b"[", view[start:cut], b"]"))
        start = cut + 1
    yield b"".join((b"[", view[start:end], b"]"))


def _matrix(rows: list[Any], width: int) -> Floats:
    try:
        packed = b"".join(starmap(Struct(f"{width}d").pack, rows))
        return np.frombuffer(packed).reshape(-1, width)
    except struct_error:  # A null, or else a ragged row, which fails here too.
        if (matrix := np.array(rows, np.float64)).shape != (len(rows), width):
            raise
        return matrix


def number_rows(text: bytes) -> Floats:
    """JSON arrays of numbers and nulls, all of one length. Anything else raises ValueError."""
    nulls = text.count(b"null") if b"n" in text else 0
    try:
        rows: Any = simdjson.Parser().parse(text.replace(b"null", b"%r" % _NULL) if nulls else text)
        # The buffer is flat, however ragged or deep the arrays are.
        (width,), values = set(map(len, rows)), np.frombuffer(rows.as_buffer(of_type="d"))
    except (TypeError, AttributeError, RuntimeError) as error:
        raise ValueError("not numbers") from error
    if len(text) - len(text.replace(b"[", b"")) != 1 + len(rows):  # Quicker than `count`.
        raise ValueError("nested too deep")
    if nulls:
        if np.count_nonzero(missing := values == _NULL) != nulls:
            raise ValueError("a number passes for null")
        values = np.where(missing, np.nan, values)
    return values.reshape(len(rows), width)


def _arrays(body: bytes, start: int, end: int) -> tuple[None, Table]:
    parts = [*map(number_rows, _pieces(body, start, end, b"]"))]
    table = Table.from_matrix(np.concatenate(parts) if len(parts) > 1 else parts[0])
    table.finite = True
    return None, table


def _records(body: bytes, start: int, end: int) -> tuple[list[str], Table]:
    first = msgspec.json.decode(body[start : body.find(b"}", start) + 1])
    numeric = tuple(type(cell) in _NUMBER_TYPES for cell in first.values())
    width = sum(numeric)
    if not 1 < width <= len(first) <= 1000:
        raise ValueError("a class of its own would not pay")
    decode, numbers_of = _record_reader(tuple(first), numeric)
    others: dict[int, list[Any]] = {at: [] for at, number in enumerate(numeric) if not number}
    parts = []
    for piece in _pieces(body, start, end, b"}"):
        if not (rows := decode(piece)):
            raise ValueError("a trailing comma")
        parts.append(_matrix(list(map(numbers_of, rows)), width))
        for position, cells in others.items():
            cells += map(attrgetter(f"_{position}"), rows)
    numbers = np.concatenate(parts)
    coded = {position: coded_column(cells) for position, cells in others.items()}
    return list(first), Table(tuple(first), numbers, coded, range(1, len(numbers) + 1), True, True)


@lru_cache(maxsize=32)
def _record_reader(
    keys: tuple[str, ...], numeric: tuple[bool, ...]
) -> tuple[Callable[[bytes], list[Any]], Callable[[Any], tuple[Any, ...]]]:
    """A decoder for records like the first, and a function that picks out their numbers."""
    fields = [f"_{position}" for position in range(len(keys))]
    record: Any = msgspec.defstruct(
        "Record",
        [
            (field, float | None if number else str | bool | None, None)
            for field, number in zip(fields, numeric, strict=True)
        ],
        rename=dict(zip(fields, keys, strict=True)),
        forbid_unknown_fields=True,
        gc=False,
    )
    decode = msgspec.json.Decoder(list[record]).decode
    return decode, msgspec.structs.astuple if all(numeric) else attrgetter(
        *compress(fields, numeric)
    )
