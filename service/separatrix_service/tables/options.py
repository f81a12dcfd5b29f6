"""What a user can say about a file and about its columns."""

import codecs
import io
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, field_validator

Decimal = Literal[".", ","]
LabelCase = Literal["merge", "keep"]

_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


def text_encoding(name: str) -> str:
    """Python's own name for it."""
    with suppress(LookupError, ValueError):
        if (name := codecs.lookup(name).name) not in _NOT_FOR_FILES:
            io.TextIOWrapper(io.BytesIO(), name)  # Refuses codecs such as zlib.
            return name
    raise ValueError("must be a text encoding, such as cp1252 or utf-16")


class _Header(BaseModel):
    """Both the reader and the rules need to know."""

    header: bool | None = Field(
        None, description="False if the first row is data; the columns are then x1, x2 and so on."
    )


class FileOptions(_Header):
    orientation: Literal["rows", "columns"] = Field(
        "rows", description="`columns` if each sample is a column, with the names in the first."
    )
    encoding: str | None = Field(
        None, description="Encoding of a CSV file that is not UTF-8, such as cp1252 or utf-16."
    )
    delimiter: str | None = Field(
        None, description="The character between CSV cells, or `tab`. Detected by default."
    )
    decimal: Decimal | None = Field(
        None, description="The decimal mark, `.` or `,`. Detected by default."
    )
    sheet: str | None = Field(
        None, description="The workbook's sheet. By default, the first that has the columns needed."
    )
    na_values: list[str] | None = Field(
        None,
        description="Cells that mean a missing value, such as -999. "
        "Once given, NA and its like are ordinary classes and levels unless listed.",
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        return None if encoding is None else text_encoding(encoding)

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", "\\t"):
            return "\t"
        if delimiter is None or (
            len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n\0\x7f'
        ):
            return delimiter
        raise ValueError("must be `tab` or one ASCII character other than a quote or line end")


class ColumnOptions(_Header):
    target: str | None = Field(None, description="The column that holds each row's class.")
    features: list[str] | None = Field(
        None, description="The columns to classify by. By default, every other usable column."
    )
    exclude: list[str] | None = Field(None, description="Columns that are not features.")
    categories: list[str] | None = Field(
        None, description="Columns to read as categories, even if their cells look like numbers."
    )
    numbers: list[str] | None = Field(
        None,
        description="Columns to read as measurements, even if they look like counters, "
        "identifiers or dates, or have values like -999.",
    )
    weights: str | None = Field(None, description="The column of row weights.")
    groups: str | None = Field(
        None,
        description="A column whose equal values keep their rows in one fold. By default, "
        "a repeated identifier such as patient_id; empty for none.",
    )
    label_case: LabelCase | None = Field(
        None,
        description="Whether to `merge` or `keep` labels, and levels of a category, that differ "
        "only in letter case or by a likely slip. By default they are refused.",
    )
