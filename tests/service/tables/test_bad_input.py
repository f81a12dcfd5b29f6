"""Any bytes give a table or one of our errors, and small files cannot take large memory."""

import gzip
import json
import tracemalloc
from random import Random

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from separatrix import SeparatrixError
from separatrix_service.limits import Limits
from separatrix_service.tables import Format, Schema
from tests.service.tables.files import (
    IRIS,
    Trained,
    arrow_stream,
    records,
    refusal,
    scored,
    written,
)

FRAME = IRIS[::25].set_axis(["a", "b", "c", "d", "label"], axis=1).assign(e=["x", "y"] * 3)
SCHEMA = Schema(("a", "e"), {"e": ("x", "y")})
SAMPLES = [
    (Format.CSV, FRAME.to_csv().encode()),
    (Format.CSV_GZIP, gzip.compress(FRAME.to_csv().encode(), mtime=0)),
    (Format.XLSX, written(FRAME.to_excel)),
    (Format.PARQUET, written(FRAME.to_parquet, compression=None)),
    (Format.ARROW, arrow_stream(FRAME.astype({"e": "category"}))),
    (Format.ARROW, written(FRAME.to_feather)),
    (Format.JSON, records(FRAME)),
]
# Each reading of these starts a process.
ISOLATED = {Format.XLSX, Format.XLS, Format.ODS, Format.SPSS, Format.STATA, Format.SAS}
SMALL = Limits(max_cells=100_000, max_inflated_bytes=2**20)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def check(data, format):
    for read in (lambda: Trained(data, format).x, lambda: scored(SCHEMA, data, format)):
        try:
            x = read()
        except SeparatrixError as error:
            message = error.message
            assert len(message.encode()) < 5000
        else:
            assert x.dtype == np.float64
            assert x.size
            assert not np.isinf(x).any()


def damaged(sample, random):
    at, patch = random.randrange(len(sample)), random.randbytes(random.randrange(5))
    return sample[:at] + patch + (b"" if random.random() < 0.3 else sample[at + len(patch) :])


@pytest.mark.parametrize(("format", "sample"), SAMPLES, ids=[format.name for format, _ in SAMPLES])
def test_damaged_files(format, sample):
    random = Random(0)
    for _ in range(4 if format in ISOLATED else 150):
        check(damaged(sample, random), format)


@quick
@given(st.binary(max_size=40), st.sampled_from(sorted({*Format} - ISOLATED)))
def test_any_bytes(data, format):
    check(data, format)


@quick
@given(
    st.sampled_from(["", "a,e,label\n", "label;a;e\n", "label\n"]),
    st.lists(st.sampled_from([*',,,;\t\n\n\r" 112.xy\0é', "label", "NA", "1e999", "sep="])),
)
def test_any_text(header, pieces):
    check((header + "".join(pieces)).encode(), Format.CSV)


CELLS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["x", "y", "1", ""]),
    st.lists,
    max_leaves=2,
)


@quick
@given(st.lists(st.dictionaries(st.sampled_from(["a", "A", "e", "label", ""]), CELLS), max_size=5))
def test_any_records(rows):
    check(json.dumps({"rows": rows}).encode(), Format.JSON)


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "label", 1
    return written(book.save)


def compressed_file(frame):
    return written(frame.to_feather, compression="zstd")


ZEROS = pd.DataFrame({"a": np.zeros(200_000), "label": 0})
LONG_TEXT = pd.DataFrame({"a": ["x" * 4_000_000], "label": 0})


@pytest.mark.parametrize(
    ("format", "make"),
    [
        (Format.CSV_GZIP, lambda: gzip.compress(b"a,label\n" + b"0,0\n" * 20_000_000, 1)),
        (Format.XLSX, far_cell),
        (Format.PARQUET, lambda: written(ZEROS.to_parquet)),
        (Format.PARQUET, lambda: written(LONG_TEXT.to_parquet)),
        (Format.ARROW, lambda: compressed_file(ZEROS)),
        (Format.ARROW, lambda: compressed_file(LONG_TEXT)),
        (Format.ARROW, lambda: arrow_stream(LONG_TEXT, compression="lz4")),
    ],
)
def test_small_files_of_great_size_are_refused_in_little_memory(format, make):
    data, default = make(), pa.default_memory_pool()
    pool = pa.proxy_memory_pool(default)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        message = refusal(Trained, data, format, SMALL)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)
    assert message.startswith(("cells_limit", "inflated_bytes_limit"))
    assert peak < 30 * 2**20
    assert pool.max_memory() < 2**20
