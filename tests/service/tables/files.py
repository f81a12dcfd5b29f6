"""Sample data, and short ways from bytes to what training and scoring would see."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest
import xlwt
from sklearn import datasets

from separatrix import SeparatrixError
from separatrix_service.limits import Limits
from separatrix_service.tables import (
    ColumnHints,
    ColumnOptions,
    FileOptions,
    Format,
    Source,
    TableProfile,
    labelled,
    read_table,
)

LIMITS = Limits()


def _frame(bunch):
    frame = pd.DataFrame(bunch.data, columns=bunch.feature_names)
    return frame.assign(label=bunch.target_names[bunch.target])


IRIS = _frame(datasets.load_iris())
WINE = _frame(datasets.load_wine())


def written(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


def xls(frame):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    return written(book.save)


def arrow_stream(frame, **options):
    table, file = pa.table(frame), io.BytesIO()
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as out:
        out.write_table(table, max_chunksize=40)
    return file.getvalue()


def records(frame):
    return json.dumps({"rows": frame.to_dict("records")}).encode()


def source(data, format=Format.CSV):
    return Source(data.encode() if isinstance(data, str) else data, format)


class Trained:
    def __init__(self, data, format=Format.CSV, limits=LIMITS, **given):
        options = ColumnOptions(**{"target": "label"} | given)
        hints = ColumnHints.of(options)
        table = read_table(source(data, format), FileOptions(**given), limits, hints)
        profile = TableProfile.of(table, options, limits)
        self.classes = profile.classes
        self.schema, notices = profile.schema()
        self.notices = dict(notices)
        self.rows = labelled(table, self.schema, options, limits, classes=self.classes)
        self.x = self.rows.x
        self.labels = [self.rows.labels[code] for code in self.rows.codes]


def scored(schema, data, format=Format.CSV, **given):
    hints = ColumnHints.of(schema=schema)
    table = read_table(source(data, format), FileOptions(**given), LIMITS, hints)
    return schema.encode(table, LIMITS)


def refusal(function, *arguments, **options):
    with pytest.raises(SeparatrixError) as caught:
        function(*arguments, **options)
    return f"{caught.value.code}: {caught.value}"
