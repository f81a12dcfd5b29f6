"""Where a table's bytes are, and which format they have."""

import io
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

from separatrix import listed
from separatrix_service.errors import UnreadableError, UnsupportedFormatError


class Format(StrEnum):
    """Each value is the format's media type. `ARROW` reads both the stream and the file form."""

    CSV = "text/csv"
    TSV = "text/tab-separated-values"
    CSV_GZIP = "application/gzip"
    XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    PARQUET = "application/vnd.apache.parquet"
    ARROW = "application/vnd.apache.arrow.stream"
    JSON = "application/json"


_BY_MEDIA_TYPE = {format.value: format for format in Format} | {
    "application/csv": Format.CSV,
    "application/x-gzip": Format.CSV_GZIP,
    "application/x-parquet": Format.PARQUET,
    "application/vnd.apache.arrow.file": Format.ARROW,
}
_BY_SUFFIX = {
    (".csv", ".txt"): Format.CSV,
    (".tsv",): Format.TSV,
    (".csv.gz", ".tsv.gz", ".txt.gz"): Format.CSV_GZIP,
    (".xlsx",): Format.XLSX,
    (".parquet", ".pq"): Format.PARQUET,
    (".arrow", ".arrows", ".feather"): Format.ARROW,
    (".json",): Format.JSON,
}


def format_of(media_type: str | None, filename: str | None) -> Format:
    """The file name decides first, since clients guess the media types of uploads badly."""
    for suffixes, format in _BY_SUFFIX.items():
        if filename and filename.lower().endswith(suffixes):
            return format
    if known := _BY_MEDIA_TYPE.get((media_type or "").partition(";")[0].strip().lower()):
        return known
    raise UnsupportedFormatError(
        "unsupported_format",
        f"Cannot tell a table's format from {listed([filename or media_type or ''])}. Name the "
        f"file {', '.join(suffixes[0] for suffixes in _BY_SUFFIX)}, or send one of the content "
        f"types {', '.join(Format)}.",
    )


class Source(NamedTuple):
    """A body or a file. Messages cite its `name`, if it has one."""

    data: bytes | Path
    format: Format
    name: str | None = None

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    def unreadable(self, kind: str, cause: object) -> UnreadableError:
        return UnreadableError(
            "unreadable_table",
            f"{listed([self.name]) if self.name else 'The table'} is not readable as {kind}: "
            f"{listed([str(cause)])}. Check its format, or export it again.",
        )


class Span(NamedTuple):
    """Bytes of a text file, or row groups of a Parquet file."""

    start: int
    stop: int
    first_row: int
