"""Tables whose samples are columns. Each becomes a line of CSV, to be read like any other."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

from separatrix_service.tables.cells import Cell
from separatrix_service.tables.formats.csv_rows import csv_columns, read_csv
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.options import FileOptions
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import TEXT_FORMATS, Format, Source
from separatrix_service.tables.table import Table


def read_transposed(partition: Partition, cells: int | None) -> Iterator[Table]:
    options, source = partition.options, partition.source
    plain = FileOptions(encoding=options.encoding, delimiter=options.delimiter, sheet=options.sheet)
    upright = replace(partition, options=plain, hints=ColumnHints())
    delimiter, columns = (
        csv_columns(upright) if source.format in TEXT_FORMATS else _columns(upright)
    )
    delimiter = delimiter if delimiter in ",;" else "\t"  # These two bear on the decimal mark.
    file = io.BytesIO()
    text = io.TextIOWrapper(file, "utf-8", newline="", write_through=True)
    csv.writer(text, delimiter=delimiter).writerows(columns)
    turned = Source(file.getvalue(), Format.CSV, source.name)
    options = options.model_copy(update={"encoding": None, "delimiter": delimiter})
    for table in read_csv(replace(partition, source=turned, options=options), cells):
        share = table.source_bytes * partition.size // turned.size
        yield replace(table, transposed=True, source_bytes=share)


def _columns(partition: Partition) -> tuple[str, Iterator[Sequence[Cell]]]:
    return "\t", (column for table in partition.batches(None) for column in _cells(table))


def _cells(table: Table) -> Iterator[Sequence[Cell]]:
    positions = list(range(len(table.names)))
    if list(table.coded) == positions[-1:]:  # pandas stores its index last.
        positions.insert(0, positions.pop())
    for position in positions:
        column = table.column(position)
        yield [table.names[position], *map(column.values.__getitem__, column.codes.tolist())]
