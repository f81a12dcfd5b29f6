"""Answers as CSV, Arrow or Parquet."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.csv as pa_csv
lazy import pyarrow.parquet as pq

from separatrix import SeparatrixError, label_text
from separatrix_service.errors import UnsupportedFormatError
from separatrix_service.tables.cells import Cell
from separatrix_service.tables.source import Format
from separatrix_service.tables.table import Coded

Column = NDArray[Any] | Sequence[Cell] | Coded

_FORMULA = re.compile(r"(?![-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?\Z)(\s*+[-+=@]|[\t\r\n])")


def write_table(columns: Mapping[str, Column], format: Format) -> bytes:
    file = io.BytesIO()
    with TableWriter(file, format) as writer:
        writer.write(columns)
    return file.getvalue()


class TableWriter:
    """Appends batches with the same columns to a binary file, which it leaves open."""

    def __init__(self, file: BinaryIO, format: Format) -> None:
        if format not in (Format.CSV, Format.TSV, Format.ARROW, Format.ARROW_FILE, Format.PARQUET):
            raise UnsupportedFormatError(
                "unsupported_format", "Answers can be written as .csv, .tsv, .parquet or .arrow."
            )
        self._file, self._format = file, format
        self._as_text = format in (Format.CSV, Format.TSV)
        self._writer: Any = None
        self._schema: Any = None
        self._has_header = False

    def write(self, columns: Mapping[str, Column]) -> None:
        names = [_inert(name) if self._as_text else name for name in columns]
        batch = pa.record_batch([self._array(column) for column in columns.values()], names=names)
        if self._schema is None:
            self._schema = batch.schema
        if self._as_text:
            self._write_text(batch)
            return
        if self._writer is None:
            self._writer = self._open()
        try:
            batch = batch.cast(self._schema)
        except pa.ArrowInvalid:
            raise SeparatrixError(
                "mixed_identifiers",
                "The `id` column holds numbers in some rows and text in others. Write CSV instead.",
            ) from None
        self._writer.write_batch(batch)

    def _open(self) -> Any:
        if self._format is Format.PARQUET:
            # Scores seldom repeat, so trying a dictionary for them only costs time.
            texts = [field.name for field in self._schema if field.type == "string"]
            return pq.ParquetWriter(self._file, self._schema, use_dictionary=texts)
        new = pa.ipc.new_stream if self._format is Format.ARROW else pa.ipc.new_file
        return new(self._file, self._schema)

    def _write_text(self, batch: Any) -> None:
        delimiter = "\t" if self._format is Format.TSV else ","
        options = pa_csv.WriteOptions(include_header=not self._has_header, delimiter=delimiter)
        pa_csv.write_csv(batch, self._file, options)
        self._has_header = True

    def _array(self, column: Column) -> Any:
        if isinstance(column, Coded):
            return self._array(column.values).take(pa.array(column.codes, mask=column.codes < 0))
        if isinstance(column, np.ndarray):
            if column.dtype.kind == "f":
                finite = np.isfinite(column)
                return pa.array(column, mask=None if finite.all() else ~finite)
            if column.dtype.kind in "biu":
                return pa.array(column)
        cells = column.tolist() if isinstance(column, np.ndarray) else column
        types = set(map(type, cells)) - {type(None)}
        if types in ({int}, {bool}):
            return pa.array(cells)
        if types == {float}:
            return self._array(np.array(cells, np.float64))
        texts = [None if cell is None else label_text(cell) for cell in cells]
        return pa.array([t and _inert(t) for t in texts] if self._as_text else texts, pa.string())

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return "'" + text if _FORMULA.match(text) else text
