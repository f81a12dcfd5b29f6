"""Files as batches of rows. A whole table is a file read as one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from separatrix import SeparatrixError, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.json_bodies import check_size
from separatrix_service.tables.json_rows import read_json
from separatrix_service.tables.options import FileOptions
from separatrix_service.tables.source import Format, Source, Span
from separatrix_service.tables.table import Table, empty_table

BATCH_CELLS = 1_500_000


@dataclass(frozen=True, slots=True)
class Partition:
    """A file, or a `span` of one, that can be read on its own."""

    source: Source
    options: FileOptions
    limits: Limits
    hints: ColumnHints
    size: int
    span: Span | None = None

    def batches(self, cells: int | None = BATCH_CELLS) -> Iterator[Table]:
        """Tables of about so many `cells`, none empty; or, given None, one table."""
        options, unreported = self.options, 0
        if options.na_values is None and self.hints.na_values is not None:
            options = options.model_copy(update={"na_values": list(self.hints.na_values)})
        for table in self._read(options, cells):
            unreported += table.source_bytes
            if len(table):
                table.origin, table.source_bytes, unreported = self.source.name, unreported, 0
                yield table.with_options(options)

    def _read(self, options: FileOptions, cells: int | None) -> Iterator[Table]:
        source, limits, hints = self.source, self.limits, self.hints
        match source.format:
            case Format.JSON:
                yield replace(_json_file(source, options.encoding, limits), source_bytes=self.size)
            case Format.XLSX:
                from separatrix_service.tables.xlsx import read_xlsx

                yield replace(read_xlsx(source, options, limits, hints), source_bytes=self.size)
            case Format.PARQUET:
                from separatrix_service.tables.parquet import parquet_batches

                yield from parquet_batches(source, limits, hints, self.span, self.size, cells)
            case Format.ARROW | Format.ARROW_FILE:
                from separatrix_service.tables.arrow_ipc import arrow_batches

                yield from arrow_batches(source, limits, hints, cells)
            case _:
                from separatrix_service.tables.csv_rows import csv_batches

                yield from csv_batches(source, options, limits, hints, self.span, cells)


def read_table(source: Source, options: FileOptions, limits: Limits, hints: ColumnHints) -> Table:
    tables = list(Partition(source, options, limits, hints, source.size).batches(None))
    if not tables:
        raise empty_table()
    return tables[0]


def partitions(
    sources: Sequence[Source],
    options: FileOptions,
    limits: Limits,
    hints: ColumnHints,
    split_bytes: int | None = None,
) -> list[Partition]:
    """One partition for each file, in order; or, to share out work, pieces of `split_bytes`.

    Parquet splits between row groups. Plain UTF-8 CSV splits between rows, after one quick scan.
    """
    found = []
    for source in sources:
        spans: Sequence[tuple[Span | None, int]] = []
        if split_bytes and source.size > split_bytes:
            if source.format is Format.PARQUET:
                from separatrix_service.tables.parquet import parquet_spans

                spans = parquet_spans(source, limits, split_bytes)
            elif source.format in (Format.CSV, Format.TSV) and (
                source.encoding(options.encoding) in (None, "utf-8")
            ):
                from separatrix_service.tables.csv_rows import csv_spans

                spans = csv_spans(source, options, limits, hints, split_bytes)
        for span, size in spans or [(None, source.size)]:
            found.append(Partition(source, options, limits, hints, size, span))
    return found


def _json_file(source: Source, encoding: str | None, limits: Limits) -> Table:
    check_size(source.size, limits)
    table, options = read_json(source.utf8(encoding), limits)
    if options:
        raise SeparatrixError(
            "options_in_file",
            f"A JSON file holds only `rows`, `columns` and `labels`. Give {listed(options)} "
            "as options beside it.",
        )
    return table
