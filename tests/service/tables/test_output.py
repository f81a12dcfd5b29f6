import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from separatrix_service.tables import Coded, Format, TableWriter, format_of, write_table

COLUMNS = {
    "id": ["=1+1", " @a", "007"],
    "class": Coded(np.array([0, -1, 1]), ["-1", "-x"]),
    "+score": np.array([-0.5, np.nan, -np.inf]),
}


def test_csv_text_cannot_become_a_formula():
    assert list(csv.reader(io.StringIO(write_table(COLUMNS, Format.CSV).decode()))) == [
        ["id", "class", "'+score"],
        ["'=1+1", "-1", "-0.5"],
        ["' @a", "", ""],
        ["007", "'-x", ""],
    ]


def test_arrow_keeps_text_as_it_is():
    assert pa.ipc.open_stream(write_table(COLUMNS, Format.ARROW)).read_all().to_pydict() == {
        "id": COLUMNS["id"],
        "class": ["-1", None, "-x"],
        "+score": [-0.5, None, None],
    }


@pytest.mark.parametrize(
    ("format", "read"),
    [
        (Format.CSV, pd.read_csv),
        (Format.PARQUET, pd.read_parquet),
        (format_of(None, "a.arrow"), pd.read_feather),
        (format_of(None, "a.feather"), pd.read_feather),
        (Format.ARROW, lambda file: pa.ipc.open_stream(file).read_pandas()),
    ],
)
def test_batches_append(format, read):
    file = io.BytesIO()
    with TableWriter(file, format) as writer:
        writer.write({"id": [1, 2], "p": np.array([0.25, 0.5])})
        writer.write({"id": [3], "p": np.array([1.0])})
    file.seek(0)
    assert read(file).to_dict("list") == {"id": [1, 2, 3], "p": [0.25, 0.5, 1]}
