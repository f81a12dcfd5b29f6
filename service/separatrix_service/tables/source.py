"""Where a table's bytes are, and which format they have."""

import io
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

from separatrix import LimitError, listed
from separatrix_service.errors import UnreadableError, UnsupportedFormatError
from separatrix_service.tables.options import text_encoding


class Format(StrEnum):
    """Each value is the format's media type. Either Arrow form may be read under either name."""

    CSV = "text/csv"
    TSV = "text/tab-separated-values"
    CSV_GZIP = "application/gzip"
    XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    XLS = "application/vnd.ms-excel"
    ODS = "application/vnd.oasis.opendocument.spreadsheet"
    SPSS = "application/x-spss-sav"
    STATA = "application/x-stata-dta"
    SAS = "application/x-sas-data"
    PARQUET = "application/vnd.apache.parquet"
    ARROW = "application/vnd.apache.arrow.stream"
    ARROW_FILE = "application/vnd.apache.arrow.file"
    JSON = "application/json"


TEXT_FORMATS = (Format.CSV, Format.TSV, Format.CSV_GZIP)
_BY_MEDIA_TYPE = {format.value: format for format in Format} | {
    "application/csv": Format.CSV,
    "application/x-gzip": Format.CSV_GZIP,
    "application/x-parquet": Format.PARQUET,
}
_BY_SUFFIX = {
    (".csv", ".txt", ".data", ".dat"): Format.CSV,
    (".tsv", ".tab"): Format.TSV,
    (".csv.gz", ".tsv.gz", ".txt.gz", ".data.gz", ".dat.gz"): Format.CSV_GZIP,
    (".xlsx", ".xlsm"): Format.XLSX,
    (".xls",): Format.XLS,
    (".ods",): Format.ODS,
    (".sav", ".zsav"): Format.SPSS,
    (".dta",): Format.STATA,
    (".sas7bdat",): Format.SAS,
    (".parquet", ".pq"): Format.PARQUET,
    (".arrow", ".feather"): Format.ARROW_FILE,
    (".arrows",): Format.ARROW,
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
    charset: str | None = None  # As its content type declares. The option `encoding` outranks it.

    def encoding(self, given: str | None) -> str:
        """Of a format that is text."""
        try:
            return given or (text_encoding(self.charset) if self.charset else "utf-8")
        except ValueError:
            raise UnsupportedFormatError(
                "unknown_charset",
                f"The content type's charset {listed([self.charset])} is not a text encoding. "
                "Name one such as utf-8 or windows-1252.",
            ) from None

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size

    @property
    def title(self) -> str:
        return listed([self.name]) if self.name else "The table"

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    def unreadable(self, kind: str, cause: object) -> UnreadableError:
        return UnreadableError(
            "unreadable_table",
            f"{self.title} is not readable as {kind}: {listed([str(cause)])}. "
            "Check its format, or export it again.",
        )

    def too_large(self) -> LimitError:
        return LimitError(
            "inflated_bytes_limit",
            f"{self.title} decodes to far more than its {self.size:,} bytes would suggest. Remove "
            "stray cells and long values, send it as CSV, or raise SEPARATRIX_MAX_INFLATED_BYTES.",
        )

    def wrong_encoding(self, encoding: str) -> UnreadableError:
        return UnreadableError(
            "wrong_encoding",
            f"{self.title} is not {encoding.upper()} text. Save it as UTF-8, or set `encoding`: "
            "Excel's CSV in Western Europe and the Americas is cp1252, and its Unicode Text is "
            "utf-16.",
        )

    def utf8(self, given: str | None = None) -> bytes:
        """All of a text, recoded if it is in another encoding."""
        data = self.data if isinstance(self.data, bytes) else self.data.read_bytes()
        encoding = self.encoding(given)
        try:
            return data if encoding == "utf-8" else data.decode(encoding).encode()
        except UnicodeError:
            raise self.wrong_encoding(encoding) from None


class Span(NamedTuple):
    """Bytes of a text file, or row groups of a Parquet file."""

    start: int
    stop: int
    first_row: int
    size: int  # Its share of the file's bytes.
