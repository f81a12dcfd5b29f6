"""Tables in and out. Reading has three stages, each in a folder of its own:

1. `formats` turns the bytes of any format into a `Table` of cells.
2. `roles` profiles a training table, and decides by a list of rules what each column is for.
3. `matrix` holds the `Schema` that results, which encodes this table and every later one.
"""

from separatrix_service.tables.formats.json_rows import number_rows, read_json
from separatrix_service.tables.header import Header
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.json_bodies import check_nesting, check_size, decode_json
from separatrix_service.tables.matrix.labels import Labelled, labelled, match_labels
from separatrix_service.tables.matrix.schema import Schema
from separatrix_service.tables.options import ColumnOptions, FileOptions, LabelCase
from separatrix_service.tables.output import TableWriter, write_table
from separatrix_service.tables.reading import BATCH_CELLS, Partition, partitions, read_table
from separatrix_service.tables.roles.preview import Preview, preview
from separatrix_service.tables.roles.profile import TableProfile
from separatrix_service.tables.source import Format, Source, format_of
from separatrix_service.tables.table import (
    Coded,
    Table,
    check_shape,
    check_swelling,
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
    "Preview",
    "Schema",
    "Source",
    "Table",
    "TableProfile",
    "TableWriter",
    "check_nesting",
    "check_shape",
    "check_size",
    "check_swelling",
    "decode_json",
    "empty_table",
    "format_of",
    "labelled",
    "match_labels",
    "names_for",
    "number_rows",
    "partitions",
    "preview",
    "read_json",
    "read_table",
    "table_of",
    "write_table",
]
