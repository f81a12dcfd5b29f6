"""Parquet files, checked against the limits from their footer before any page is read."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from separatrix_service import estimate
from separatrix_service.limits import Limits
from separatrix_service.tables.formats.arrow_columns import numbered, open_arrow, translated
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Span
from separatrix_service.tables.table import Table, check_inflated, check_shape, check_swelling


def split_parquet(partition: Partition, size: int) -> list[Span]:
    """Runs of row groups of about `size` bytes."""
    source, limits = partition.source, partition.limits
    with translated(source, "Parquet"), open_arrow(source) as file:
        counts = _checked_row_counts(pq.read_metadata(file), limits)
    spans, start, done, rows, total = [], 0, 0, 0, max(sum(counts), 1)
    for stop, count in enumerate(counts, 1):
        rows += count
        share = source.size * rows // total - source.size * done // total
        if share >= size or stop == len(counts):
            spans.append(Span(start, stop, done + 1, share))
            start, done = stop, rows
    return spans


def read_parquet(partition: Partition, cells: int | None) -> Iterator[Table]:
    source, limits = partition.source, partition.limits
    with translated(source, "Parquet"), open_arrow(source) as file:
        metadata = pq.read_metadata(file)
        counts = _checked_row_counts(metadata, limits)
        start, stop, first, _ = partition.span or (0, len(counts), 1, 0)
        if not (total := sum(counts[start:stop])) or not metadata.num_columns:
            return
        schema = metadata.schema.to_arrow_schema()
        # Left as a dictionary, a long text repeated a million times is held once.
        delta = _delta_encoded(metadata)  # pyarrow cannot read these as dictionaries.
        texts = [f.name for f in schema if f.type in _BYTE_ARRAYS and f.name not in delta]
        parquet = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=texts,
            pre_buffer=False,
            buffer_size=0 if cells is None or len(schema) > 1000 else 2**16,
        )
        groups = range(start, stop)
        values = _values(metadata, groups)
        check_swelling(8 * (values - total * metadata.num_columns), source.size, limits)
        if cells is None:
            size = sum(metadata.row_group(at).total_byte_size for at in groups)
            estimate.claim(estimate.reading(values, metadata.num_columns, size))
            pieces = [parquet.read_row_groups(groups)]
        else:
            batches = parquet.iter_batches(max(cells * total // max(values, 1), 1), groups)
            pieces = (pa.Table.from_batches([batch]) for batch in batches)  # type: ignore[assignment]
        for table in numbered(pieces, range(first, first + total), partition):
            for position, column in table.coded.items():
                if column.kind == "category" and schema.field(position).type in _BYTE_ARRAYS:
                    table.coded[position] = replace(column, kind="text")
            yield table


_BYTE_ARRAYS = {pa.string(), pa.large_string(), pa.binary(), pa.large_binary()}


def _values(metadata: pq.FileMetaData, groups: range) -> int:
    """The cells of these row groups, counting each value of a list."""
    schema, count = metadata.schema, 0
    lists = [at for at in range(len(schema)) if schema.column(at).max_repetition_level]
    for group in map(metadata.row_group, groups):
        count += group.num_rows * (len(schema) - len(lists))
        count += sum(group.column(at).num_values for at in lists)
    return count


def _delta_encoded(metadata: pq.FileMetaData) -> set[str]:
    schema = metadata.schema
    texts = [at for at in range(len(schema)) if schema.column(at).physical_type == "BYTE_ARRAY"]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in texts)
    return {c.path_in_schema for c in chunks if any("DELTA" in name for name in c.encodings)}


def _checked_row_counts(metadata: pq.FileMetaData, limits: Limits) -> list[int]:
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    if any(group.num_rows < 0 for group in groups):
        raise ValueError("a row group has a negative length")
    check_shape(sum(group.num_rows for group in groups), metadata.num_columns, limits)
    check_inflated(sum(group.total_byte_size for group in groups), limits)
    check_shape(_values(metadata, range(len(groups))), 1, limits)
    return [group.num_rows for group in groups]
