"""Arrow streams and files."""

import struct
from collections.abc import Iterator

import pyarrow as pa

from separatrix_service import estimate
from separatrix_service.limits import Limits
from separatrix_service.tables.formats.arrow_columns import numbered, open_arrow, translated
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Source
from separatrix_service.tables.table import Table, check_inflated, check_shape, check_swelling

_FILE_MAGIC = b"ARROW1"


def read_arrow(partition: Partition, cells: int | None) -> Iterator[Table]:
    source, limits = partition.source, partition.limits
    with translated(source, "Arrow"), open_arrow(source) as file:
        is_file = file.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        total, inflated = _checked_rows(source, is_file, limits)
        file.seek(0)
        reader = pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(file)
        width = len(reader.schema)
        check_shape(total, width, limits)
        if not total or not width:
            return
        check_swelling(inflated - 16 * total * width, source.size, limits)
        if cells is None:
            estimate.claim(estimate.reading(total * width, width, source.size + inflated))
            if inflated or "_view" in str(set(reader.schema.types)):  # Views may share their text.
                estimate.claim(estimate.PACKED_FILE)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        pieces = _regrouped(batches, max(cells // width, 1) if cells else total)
        yield from numbered(pieces, range(1, total + 1), partition)


def _regrouped(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    held, count = [], 0
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts offsets and indices, and would crash on bad ones.
        start = 0
        while start < len(batch):
            held.append(batch.slice(start, rows - count))
            start, count = start + len(held[-1]), count + len(held[-1])
            if count == rows:
                yield pa.Table.from_batches(held)
                held, count = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _checked_rows(source: Source, is_file: bool, limits: Limits) -> tuple[int, int]:
    """Count rows and inflated bytes. pyarrow tells neither until it has inflated a batch."""
    data = source.data
    with pa.BufferReader(data) if isinstance(data, bytes) else pa.memory_map(str(data)) as file:
        whole = file.read_buffer()
    rows = inflated = 0
    try:
        for message in (
            _file_messages(whole) if is_file else pa.ipc.MessageReader.open_stream(whole)
        ):
            if message.type not in ("record batch", "dictionary"):
                continue
            # Field numbers are those of Message.fbs in the Arrow specification.
            batch = _Flat(message.metadata).child(2)
            if message.type == "dictionary":
                batch = batch.child(1)
                check_shape(batch.integer(0), 1, limits)
            else:
                rows += max(batch.integer(0), 0)
            if batch.offset(3):  # Compressed: each buffer starts with its inflated length.
                for start, length in batch.structs(2, "<qq"):
                    if length:
                        inflated += max(struct.unpack_from("<q", message.body, start)[0], 0)
                check_inflated(inflated, limits)
    except (struct.error, TypeError) as error:
        raise ValueError("a message is damaged") from error
    return rows, inflated


def _file_messages(whole: pa.Buffer) -> Iterator[pa.Message]:
    end = len(whole) - len(_FILE_MAGIC) - 4
    footer = _Flat(whole[end - struct.unpack_from("<i", whole, end)[0] : end])
    for start, _, _ in (*footer.structs(2, "<qqq"), *footer.structs(3, "<qqq")):
        yield pa.ipc.read_message(whole[start:])


class _Flat:
    """Just enough of a FlatBuffers table to read lengths from Arrow's metadata."""

    def __init__(self, data: pa.Buffer, pointer: int = 0) -> None:
        self.data = data
        self.start = pointer + self._read("<I", pointer)

    def _read(self, layout: str, position: int) -> int:
        return struct.unpack_from(layout, self.data, position)[0]

    def offset(self, field: int) -> int:
        """Zero if the field is absent."""
        fields, entry = self.start - self._read("<i", self.start), 4 + 2 * field
        return self._read("<H", fields + entry) if entry < self._read("<H", fields) else 0

    def integer(self, field: int) -> int:
        return self._read("<q", self.start + offset) if (offset := self.offset(field)) else 0

    def child(self, field: int) -> _Flat:
        return _Flat(self.data, self.start + self.offset(field))

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        if self.offset(field):
            start = self.child(field).start
            for index in range(self._read("<I", start)):
                yield struct.unpack_from(
                    layout, self.data, start + 4 + index * struct.calcsize(layout)
                )
