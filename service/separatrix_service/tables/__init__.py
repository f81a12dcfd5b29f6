"""Tables in and out: any format becomes a `Table`, and a `Schema` turns that into a matrix.

pyarrow and calamine are slow to import, so they load when a format first needs them.
"""

from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.json_bodies import decode_json
from separatrix_service.tables.json_rows import read_json
from separatrix_service.tables.labels import Labelled, labelled, match_labels
from separatrix_service.tables.options import ColumnOptions, FileOptions
from separatrix_service.tables.output import TableWriter, write_table
from separatrix_service.tables.reading import Partition, partitions, read_table
from separatrix_service.tables.schema import Schema
from separatrix_service.tables.source import Format, Source, format_of
from separatrix_service.tables.survey import Survey
from separatrix_service.tables.table import Coded, Table

__all__ = [
    "Coded",
    "ColumnHints",
    "ColumnOptions",
    "FileOptions",
    "Format",
    "Labelled",
    "Partition",
    "Schema",
    "Source",
    "Survey",
    "Table",
    "TableWriter",
    "decode_json",
    "format_of",
    "labelled",
    "match_labels",
    "partitions",
    "read_json",
    "read_table",
    "write_table",
]
