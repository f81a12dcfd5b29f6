"""Workbooks, statistical packages, samples in columns, and lists of numbers."""

import io
import json
import re
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from separatrix_service.tables import (
    ColumnHints,
    FileOptions,
    Format,
    Schema,
    format_of,
    read_table,
)
from tests.service.tables.files import (
    IRIS,
    LIMITS,
    Trained,
    arrow_stream,
    records,
    refusal,
    scored,
    source,
    written,
    xls,
)

FRAME = IRIS[::10].set_axis(["a", "b", "c", "d", "label"], axis=1)
X = FRAME.iloc[:, :4].to_numpy()


def parquet(columns):
    return written(lambda file: pq.write_table(pa.table(columns), file))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xls", xls),
        ("a.ods", lambda frame: written(frame.to_excel, engine="odf", index=False)),
        ("a.dta", lambda frame: written(frame.astype({"label": "category"}).to_stata)),
        ("a.dat", lambda frame: frame.to_string(index=False).encode()),
        ("a.data", lambda frame: frame.to_csv(index=False).encode() + b"\n"),
    ],
)
def test_other_formats_read_as_csv_does(name, write):
    trained = Trained(write(FRAME), format_of(None, name))
    assert_array_equal(trained.x, X)
    assert trained.labels == list(FRAME.label)


def test_spss_gives_its_value_labels_and_declared_missing_codes(tmp_path):
    frame = pd.DataFrame(
        {"age": [30, 999, 50, 41], "sex": [1, 2, 9, 2], "q": [1, 3, 5, 5], "label": [1, 1, 2, 3]}
    )
    labels = {
        "sex": {1: "male", 2: "female", 9: "refused"},
        "q": {1: "never", 5: "always"},
        "label": {1: "well", 2: "ill"},
    }

    def saved(rows):
        missing = {"age": [999], "sex": [9]}
        path = tmp_path / "a.sav"
        pyreadstat.write_sav(rows, path, variable_value_labels=labels, missing_ranges=missing)
        return path.read_bytes()

    trained = Trained(saved(frame), Format.SPSS)
    assert (trained.schema.terms, trained.classes) == (
        ("age", "sex=male", "q"),
        ["3", "ill", "well"],
    )
    assert_array_equal(trained.x, [[30, 1, 1], [np.nan, 0, 3], [50, np.nan, 5], [41, 0, 5]])
    assert_array_equal(scored(trained.schema, saved(frame[:1]), Format.SPSS), [[30, 1, 1]])


@pytest.mark.parametrize("format", [Format.XLS, Format.SAS])
def test_another_file_under_such_a_name_is_refused(format):
    assert refusal(Trained, "a,label\n1,x\n", format).startswith("unreadable_table")


def with_formulas(*results):
    book = openpyxl.Workbook()
    book.active.append(["a", "ratio", "label"])
    for line in range(2, 6):
        book.active.append([line, f"=A{line}/2", "xy"[line % 2]])
    file, results = io.BytesIO(), iter(results)
    with zipfile.ZipFile(io.BytesIO(written(book.save))) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            result = lambda _: f"<v>{next(results)}</v>"  # noqa: E731
            new.writestr(name, re.sub("<v ?/>|<v></v>", result, old.read(name).decode()))
    return file.getvalue()


def test_formulas_count_only_if_they_were_calculated():
    for data in with_formulas(0, 0, 0, 0), with_formulas("", "", "", ""):
        assert re.match("uncalculated_formula.*'ratio'", refusal(Trained, data, Format.XLSX))
    assert Trained(data, Format.XLSX, exclude=["ratio"]).x.shape == (4, 1)
    assert "row 2" in refusal(scored, Schema.numeric(["ratio"]), data, Format.XLSX)
    assert_array_equal(Trained(with_formulas(0, 1, 0, 2), Format.XLSX).x[:, 1], [0, 1, 0, 2])


def test_an_empty_row_inside_a_sheet_keeps_its_place():
    book = openpyxl.Workbook()
    for row in ["a", "b", "c"], [1, 2, 3], [], [4, 5, 6], [], ["Source: a survey"]:
        book.active.append(row)
    x = scored(Schema.numeric(["a", "c"]), written(book.save), Format.XLSX)
    assert_array_equal(x, [[1, 3], [np.nan, np.nan], [4, 6]])


@pytest.mark.parametrize(("delimiter", "rows"), [("\t", 12), (",", 1), (";", 5)])
def test_two_stray_quotes_do_not_swallow_the_rows_between(delimiter, rows):
    notes = ["dry"] * len(FRAME)
    notes[1], notes[1 + rows] = "~wet corner", "pot of 12~"
    text = FRAME.assign(note=notes).to_csv(index=False, sep=delimiter).replace("~", '"')
    assert re.match(f"stray_quote.*row 3.*row {3 + rows}", refusal(Trained, text))


def test_uuids_and_bytes_are_echoed_as_their_values():
    key = uuid.UUID(int=2**100 + 7)
    columns = {
        "uuid": pa.array([key.bytes, None], pa.uuid()),
        "hash": pa.array([b"\xff\x00", b"ab"], pa.binary(2)),
        "text": pa.array([b"P-1", b"\xfe"]),
    }
    for data, format in (parquet(columns), Format.PARQUET), (arrow_stream(columns), Format.ARROW):
        table = read_table(source(data, format), FileOptions(), LIMITS, ColumnHints())
        found = [table.identifiers(name) for name in columns]
        assert found == [[str(key), None], ["ff00", "6162"], ["P-1", "fe"]]


SAMPLES = FRAME.set_axis([f"S{row}" for row in range(len(FRAME))])
TURNED = {
    "labels first": (Format.CSV, SAMPLES.iloc[:, [4, 0, 1, 2, 3]].T.to_csv(index_label="Gene")),
    "labels last": (Format.CSV, SAMPLES.T.to_csv(sep=";").replace(".", ",")),
    "xlsx": (Format.XLSX, written(SAMPLES.T.to_excel)),
    "Parquet": (Format.PARQUET, written(SAMPLES.T.astype(str).reset_index().to_parquet)),
}


@pytest.mark.parametrize("form", TURNED)
def test_samples_in_columns(form):
    format, data = TURNED[form]
    assert "`orientation`" in refusal(Trained, data, format)
    trained = Trained(data, format, orientation="columns")
    assert_array_equal(trained.x, X)
    assert (trained.schema.features, trained.labels) == (tuple("abcd"), list(FRAME.label))


VECTOR_FORMS = {
    "Parquet": (Format.PARQUET, parquet),
    "Arrow": (Format.ARROW, arrow_stream),
    "JSON": (Format.JSON, lambda columns: records(pd.DataFrame(columns))),
    "CSV": (Format.CSV, lambda columns: pd.DataFrame(columns).to_csv(index=False)),
}


@pytest.mark.parametrize("form", VECTOR_FORMS)
def test_lists_of_one_length_are_features(form):
    format, write = VECTOR_FORMS[form]
    tags = [[1] * (row % 3) for row in range(len(X))]
    columns = {"v": X[:, :3].tolist(), "d": X[:, 3], "tags": tags, "label": list(FRAME.label)}
    trained = Trained(write(columns), format, features=["v", "d"])
    schema = trained.schema
    assert schema.features == ("v[0]", "v[1]", "v[2]", "d")
    assert_array_equal(trained.x, X)
    if form != "CSV":
        assert Trained(write(columns), format).schema == schema
    new = {"d": [4.0, 4.0], "v": [[1.0, 2.0, 3.0], None]}
    assert_array_equal(scored(schema, write(new), format), [[1, 2, 3, 4], [np.nan] * 3 + [4]])
    longer = write(new | {"v": [[1.0, 2.0, 3.0], [1.0] * 4]})
    assert "no list of 3 numbers" in refusal(scored, schema, longer, format)
    for row in [[1, 2, 3], 4], [1, 2, 3, 4]:
        assert_array_equal(scored(schema, json.dumps([row]), Format.JSON), [[1, 2, 3, 4]])
