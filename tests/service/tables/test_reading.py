import csv
import gzip
import pickle
import re
from functools import reduce

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from separatrix_service.tables import (
    ColumnHints,
    ColumnOptions,
    FileOptions,
    Format,
    Source,
    TableProfile,
    format_of,
    labelled,
    partitions,
    read_table,
)
from tests.service.tables.files import (
    IRIS,
    LIMITS,
    WINE,
    Trained,
    arrow_stream,
    records,
    refusal,
    written,
)


def plain(frame, **options):
    return frame.to_csv(index=False, **options)


def grouped(frame):
    return frame.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,}".removesuffix(".0"))


def german(frame):
    return plain(grouped(frame), sep=";").translate(str.maketrans(".,", ",."))


def r_style(frame, **options):
    numbered = frame.set_axis([str(row + 1) for row in range(len(frame))])
    return numbered.to_csv(quoting=csv.QUOTE_NONNUMERIC, **options)


def inserted(text, line, at=70):
    lines = text.split("\n")
    return "\n".join([*lines[:at], line, *lines[at:]])


def delta_encoded(frame):
    frame = frame.assign(note=[f"note {row}" for row in frame.index])
    encodings = {"label": "DELTA_BYTE_ARRAY", "note": "DELTA_LENGTH_BYTE_ARRAY"}
    return written(frame.to_parquet, use_dictionary=False, column_encoding=encodings)


TEXT_FORMS = {
    "clean": plain,
    "tabs": lambda f: plain(f, sep="\t"),
    "pipes": lambda f: plain(f, sep="|"),
    "semicolons": lambda f: plain(f, sep=";"),
    "decimal commas": lambda f: plain(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: plain(f, decimal=","),
    "thousands": lambda f: plain(grouped(f)),
    "German thousands": german,
    "currency": lambda f: plain(f.map(lambda c: c if isinstance(c, str) else f"${c:,}")),
    "BOM and CRLF": lambda f: "\ufeff" + plain(f, lineterminator="\r\n"),
    "CR": lambda f: plain(f, lineterminator="\r"),
    "doubled line ends": lambda f: plain(f).replace("\n", "\r\r\n"),
    "no last line end": lambda f: plain(f).rstrip(),
    "title": lambda f: "Survey of 2024, final\n\n" + plain(f),
    "padded title": lambda f: "Survey,,,,\n,,,,\n" + plain(f),
    "export details": lambda f: "Exported,2024-01-01\nRows,150\n" + plain(f),
    "Excel's hint": lambda f: "sep=;\n" + plain(f, sep=";"),
    "blank row": lambda f: inserted(plain(f), "  "),
    "row of delimiters": lambda f: inserted(plain(f), "," * (f.shape[1] - 1)),
    "footer": lambda f: plain(f) + ",,,,\n\nSource: Fisher\n",
    "upper case header": lambda f: plain(f.rename(columns=lambda name: f" {name.upper()} ")),
    "spaces": lambda f: plain(f).replace(",", " , "),
    "spaces before quotes": lambda f: plain(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "trailing delimiter": lambda f: plain(f).replace("\n", ",\n"),
    "trailing delimiter in rows": lambda f: plain(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": lambda f: f.to_csv(),
    "pandas index read again": lambda f: plain(f.reset_index(names="Unnamed: 0")),
    "write.csv": r_style,
    "write.csv2": lambda f: r_style(f, sep=";").replace(".", ","),
    "short header": lambda f: r_style(f, index_label=False),
    "unquoted short header": lambda f: f.to_csv(index_label=False, sep="\t"),
    "write.table": lambda f: r_style(f, index_label=False, sep=" "),
    "identifier and notes": lambda f: plain(
        f.assign(sample_id=f.index, note=[f'line {row}\nsaid "so", twice' for row in f.index])
    ),
    "inches": lambda f: plain(f.assign(note=[f"a{row}~" for row in f.index])).replace("~", '"', 9),
}
FORMS = {
    name: (Format.CSV, lambda frame, form=form: form(frame).encode())
    for name, form in TEXT_FORMS.items()
} | {
    "gzip": (Format.CSV_GZIP, lambda f: gzip.compress(plain(f).encode())),
    "xlsx": (Format.XLSX, lambda f: written(f.to_excel, startrow=2, startcol=1)),
    "Parquet": (Format.PARQUET, lambda f: written(f.to_parquet, index=True, row_group_size=40)),
    "Parquet with delta encodings": (Format.PARQUET, delta_encoded),
    "Arrow stream": (Format.ARROW, arrow_stream),
    "compressed Arrow stream": (Format.ARROW, lambda f: arrow_stream(f, compression="zstd")),
    "Arrow file": (Format.ARROW, lambda f: written(f.astype({"label": "category"}).to_feather)),
    "JSON": (Format.JSON, records),
    "pandas' records": (Format.JSON, lambda f: written(f.to_json, orient="records")),
    "pandas' split": (Format.JSON, lambda f: written(f.to_json, orient="split")),
    "pandas' table": (Format.JSON, lambda f: written(f.to_json, orient="table")),
}
OPTIONS = ColumnOptions(target="label")


def batches_of(sources, cells=150):
    parts = partitions(sources, FileOptions(), LIMITS, ColumnHints.of(OPTIONS), split_bytes=2000)
    return [batch for part in pickle.loads(pickle.dumps(parts)) for batch in part.batches(cells)]


def merged(batches):
    profiles = [
        pickle.loads(pickle.dumps(TableProfile.of(batch, OPTIONS, LIMITS))) for batch in batches
    ]
    return reduce(TableProfile.merge, profiles)


@pytest.mark.parametrize("frame", [IRIS, WINE], ids=["iris", "wine"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_data_whole_and_streamed(form, frame, tmp_path):
    format, write = FORMS[form]
    whole = Trained(data := write(frame), format)
    assert_array_equal(whole.x, frame.iloc[:, :-1])
    assert whole.labels == list(frame.label)

    (path := tmp_path / "data").write_bytes(data)
    batches = batches_of([Source(path, format)])
    assert merged(batches).schema()[0] == whole.schema
    parts = [labelled(batch, whole.schema, OPTIONS, LIMITS) for batch in batches]
    assert_array_equal(np.vstack([part.x for part in parts]), whole.x)
    assert_array_equal(np.concatenate([p.row_numbers for p in parts]), whole.rows.row_numbers)
    assert sum(batch.source_bytes for batch in batches) == pytest.approx(len(data), abs=50)


def test_files_may_differ_in_order_case_levels_and_classes():
    first = IRIS[:100].assign(colour="red", late=np.nan)
    last = IRIS[100:].assign(colour=["blue", "None"] * 25, late=1.5).iloc[:, ::-1]
    files = [plain(first).encode(), plain(last.rename(columns=str.upper)).encode()]
    profile = merged(batches_of([Source(data, Format.CSV) for data in files]))
    together = Trained(plain(pd.concat([first, last])))
    assert profile.schema()[0] == together.schema
    assert together.schema.terms[4:] == ("colour=blue", "colour=red", "late")
    assert (profile.classes, profile.rows) == (["setosa", "versicolor", "virginica"], 150)


def test_files_with_different_columns_are_refused():
    files = [Source(plain(f).encode(), Format.CSV) for f in (IRIS, IRIS.assign(extra=1))]
    assert re.match("different_columns.*'extra'", refusal(merged, batches_of(files)))


def test_a_stray_in_a_late_batch_is_found_by_its_line():
    text = "Title\n\n" + inserted(inserted(plain(IRIS), "1,17.4x,1,1,setosa", 140), "")
    profile = merged(batches_of([Source(text.encode(), Format.CSV, "a.csv")]))
    assert text.split("\n")[143].startswith("1,17.4x")
    assert "row 144 of 'a.csv', column 'sepal width (cm)' has '17.4x'" in refusal(profile.schema)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    data = plain(IRIS.replace("setosa", "sétosa")).encode(encoding)
    assert re.match("wrong_encoding.*`encoding`", refusal(Trained, data))
    assert "sétosa" in Trained(data, encoding=encoding).classes


@pytest.mark.parametrize("format", [Format.CSV, Format.JSON])
def test_a_declared_charset_is_honoured_unless_the_option_says_otherwise(format):
    def first_label(actual, charset, **options):
        text = "a,label\n1,é\n" if format is Format.CSV else '[{"a": 1, "label": "é"}]'
        source = Source(text.encode(actual), format, charset=charset)
        return read_table(source, FileOptions(**options), LIMITS, ColumnHints()).identifiers(
            "label"
        )

    assert first_label("cp1252", "Windows-1252") == ["é"]
    assert first_label("utf-8", "iso-8859-1", encoding="utf-8") == ["é"]
    assert refusal(first_label, "utf-8", "zlib").startswith("unknown_charset")
    assert refusal(first_label, "utf-8", "ascii").startswith("wrong_encoding")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,label\n"1,234",x\n7,y\n', "ambiguous_number: In row 2.*`decimal`"),
        ("a;label\n1.234;x\n7;y\n", "ambiguous_number: In row 2"),
        ("a,b,label\n1,2,x\n1,y\n3,4,y\n", "ragged_row: Row 3"),
        ("a,b,label\n5,1,2,x\n6,3,3,y\n7,2,4,y\n", "ragged_row: Row 2"),
        ('a,label\n1,x\n2,"y\n3,y\n', "unreadable_table.*row 3"),
        ("a,a,label\n1,2,x\n3,4,y\n", "duplicate_column.*1, 2"),
        ("a,label\n1,x\ninf,y\n", "infinite_value: In row 3"),
        ("a,label\n12%,x\n14%,x\n12,y\n", "not_a_number: In row 4"),
        ("a,label\n", "empty_table"),
        ("", "empty_table"),
        ("1,2,x\n3,4,y\n", "missing_column.*header"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(text, expected):
    assert re.match(expected, refusal(Trained, text))


@pytest.mark.parametrize(("decimal", "expected"), [(".", 1234), (",", 1.234)])
def test_decimal_settles_a_doubtful_number(decimal, expected):
    assert Trained('a,label\n"1,234",x\n7,y\n', decimal=decimal).x[0, 0] == expected


def test_a_workbook_gives_up_the_right_sheet_and_its_error_cells():
    book = openpyxl.Workbook()
    book.active.append(["About"])
    book.active.append(["Measured in May"])
    sheet = book.create_sheet("Data")
    for row in (["a", "label"], [1, "x"], ["#N/A", "x"], ["2.5", 1], [4, 1]):
        sheet.append(row)
    trained = Trained(written(book.save), Format.XLSX)
    assert_array_equal(trained.x[:, 0], [1, np.nan, 2.5, 4])
    assert trained.classes == ["1", "x"]
    assert "'Data'" in refusal(Trained, written(book.save), Format.XLSX, sheet="Other")
    sheet["A3"] = "#DIV/0!"
    assert "row 3, column 'a' has '#DIV/0!'" in refusal(Trained, written(book.save), Format.XLSX)


def test_the_file_name_outranks_the_media_type():
    assert format_of("application/vnd.ms-excel", "IRIS.CSV") is Format.CSV
    assert format_of("text/csv; charset=utf-8", None) is Format.CSV
    assert format_of(None, "iris.csv.gz") is Format.CSV_GZIP
    assert refusal(format_of, "image/png", "a.png").startswith("unsupported_format")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_keep_their_line_numbers_among_empty_lines(end):
    text = end.join(["a,label", "", "1.5,x", "2,y", "", "", "3,x", ""])
    assert list(Trained(text).rows.row_numbers) == [3, 4, 7]
