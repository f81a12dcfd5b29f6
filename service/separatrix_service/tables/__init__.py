"""Tables in and out: any format becomes a `Table`, and a `Schema` turns that into a matrix.

pyarrow and calamine are slow to import, so they load when a format first needs them.
"""

from separatrix_service.tables.header import Header
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.json_bodies import check_nesting, check_size, decode_json
from separatrix_service.tables.json_rows import read_json
from separatrix_service.tables.labels import Labelled, labelled, match_labels
from separatrix_service.tables.options import ColumnOptions, FileOptions, LabelCase
from separatrix_service.tables.output import TableWriter, write_table
from separatrix_service.tables.reading import BATCH_CELLS, Partition, partitions, read_table
from separatrix_service.tables.schema import Schema
from separatrix_service.tables.source import Format, Source, format_of
from separatrix_service.tables.survey import Survey
from separatrix_service.tables.table import (
    Coded,
    Table,
    check_shape,
    empty_table,
    names_for,
    table_of,
)

__all__ = [
    "BATCH_CELLS",
    "Coded",
    "ColumnHints",
    "ColumnOptions",
    "FileOptions",
    "Format",
    "Header",
    "LabelCase",
    "Labelled",
    "Partition",
    "Schema",
    "Source",
    "Survey",
    "Table",
    "TableWriter",
    "check_nesting",
    "check_shape",
    "check_size",
    "decode_json",
    "empty_table",
    "format_of",
    "labelled",
    "match_labels",
    "names_for",
    "partitions",
    "read_json",
    "read_table",
    "table_of",
    "write_table",
]
