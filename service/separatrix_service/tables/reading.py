"""Files as batches of rows. A whole table is a file read as one batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from separatrix_service.limits import Limits
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.options import FileOptions
from separatrix_service.tables.source import Format, Source, Span
from separatrix_service.tables.table import Table, empty_table
lazy from separatrix_service.tables.formats.arrow_ipc import read_arrow
lazy from separatrix_service.tables.formats.csv_rows import read_csv, split_csv
lazy from separatrix_service.tables.formats.json_rows import read_json_file
lazy from separatrix_service.tables.formats.parquet import read_parquet, split_parquet
lazy from separatrix_service.tables.formats.statistical import read_statistical
lazy from separatrix_service.tables.formats.transposed import read_transposed
lazy from separatrix_service.tables.formats.workbook import read_workbook

BATCH_CELLS = 1_500_000


@dataclass(frozen=True, slots=True)
class Partition:
    """A file, or a `span` of one, that can be read on its own."""

    source: Source
    options: FileOptions
    limits: Limits
    hints: ColumnHints
    span: Span | None = None

    @property
    def size(self) -> int:
        return self.span.size if self.span else self.source.size

    @property
    def encoding(self) -> str:
        return self.source.encoding(self.options.encoding)

    def batches(self, cells: int | None = BATCH_CELLS) -> Iterator[Table]:
        """Tables of about so many `cells`, none empty; or, given None, one table."""
        options, unreported = self.options, 0
        if options.na_values is None and self.hints.na_values is not None:
            options = options.model_copy(update={"na_values": list(self.hints.na_values)})
        read = read_transposed if options.orientation == "columns" else _reader(self.source.format)
        for table in read(replace(self, options=options), cells):
            unreported += table.source_bytes
            if len(table):
                table.origin, table.source_bytes, unreported = self.source.name, unreported, 0
                yield table.with_options(options)

    def split(self, size: int) -> list[Partition]:
        """Pieces of about `size` bytes, if the format lets a reader start in the middle."""
        spans, format = [], self.source.format
        if self.size <= size or self.options.orientation == "columns":
            return [self]
        if format is Format.PARQUET:
            spans = split_parquet(self, size)
        elif format in (Format.CSV, Format.TSV) and self.encoding == "utf-8":
            spans = split_csv(self, size)
        return [replace(self, span=span) for span in spans] or [self]


def _reader(format: Format) -> Callable[[Partition, int | None], Iterator[Table]]:
    match format:
        case Format.CSV | Format.TSV | Format.CSV_GZIP:
            return read_csv
        case Format.XLSX | Format.XLS | Format.ODS:
            return read_workbook
        case Format.SPSS | Format.STATA | Format.SAS:
            return read_statistical
        case Format.PARQUET:
            return read_parquet
        case Format.ARROW | Format.ARROW_FILE:
            return read_arrow
        case Format.JSON:
            return read_json_file


def read_table(source: Source, options: FileOptions, limits: Limits, hints: ColumnHints) -> Table:
    if not (tables := list(Partition(source, options, limits, hints).batches(None))):
        raise empty_table()
    return tables[0]


def partitions(
    sources: Sequence[Source],
    options: FileOptions,
    limits: Limits,
    hints: ColumnHints,
    split_bytes: int | None = None,
) -> list[Partition]:
    """One partition for each file, in order; or, to share out work, pieces of `split_bytes`."""
    files = [Partition(source, options, limits, hints) for source in sources]
    return [piece for file in files for piece in file.split(split_bytes)] if split_bytes else files
