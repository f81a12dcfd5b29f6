import json
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from separatrix_service.tables import (
    ColumnOptions,
    Schema,
    TableProfile,
    decode_json,
    labelled,
    read_json,
)
from tests.service.tables.files import LIMITS, refusal

SCHEMA = Schema.numeric(["a", "b"])
SIZES = [3, 5000]  # Long bodies take a shortcut.


def encoded(body):
    return SCHEMA.encode(read_json(body.encode(), LIMITS)[0], LIMITS)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("as_records", [False, True])
def test_rows_labels_and_options(as_records, count, indent):
    x = np.random.default_rng(0).normal(size=(count, 2))
    rows = x.tolist()
    rows[-1], x[-1] = [None, 2], [np.nan, 2]
    body = {"rows": [row[::-1] for row in rows], "columns": ["B", "a"]}
    if as_records:
        body = {"rows": [{"a": a, "note": "n", "b": b} for a, b in rows]}
    options = {"priors": {"rows": [1]}, "activate": True}
    body |= {"labels": [1, 1.0, *["1"] * (count - 2)], **options}
    table, found = read_json(json.dumps(body, indent=indent).encode(), LIMITS)
    result = labelled(table, SCHEMA, ColumnOptions(), LIMITS)
    assert_array_equal(result.x, x)
    assert (found, result.labels) == (options, ["1"])


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize(
    ("good", "bad", "code"),
    [
        ("[1.5, 2.5]", "[1]", "ragged_row"),
        ("[1.5, 2.5]", "[]", "ragged_row"),
        ("[1.5, 2.5]", "[1, true]", "not_a_number"),
        ("[1.5, 2.5]", '[1, "abc"]', "not_a_number"),
        ("[1.5, 2.5]", "[1, [2]]", "not_a_number"),
        ("[1.5, 2.5]", "[1, NaN]", "invalid_json"),
        ("[1.5, 2.5]", "[1, 1e999]", "invalid_json"),
        ("[1.5, 2.5]", f"[1, {10**400}]", "infinite_value"),
        ("[1.5, 2.5]", "7", "invalid_rows"),
        ("[1.5, 2.5]", "", "invalid_json"),
        ('{"a": 1.5, "b": 2}', '{"a": 1, "b": false}', "not_a_number"),
        ('{"a": 1.5, "b": 2}', "[1, 2]", "invalid_rows"),
    ],
)
def test_a_bad_last_row_is_refused(good, bad, code, count):
    message = refusal(encoded, '{"rows": [' + f"{good}," * count + bad + "]}")
    assert message.startswith(code)
    assert code == "invalid_json" or re.search(f"[Rr]ow {count + 1}", message)


@pytest.mark.parametrize("body", ['{"rows": []}', '{"rows": [[]]}', '{"rows": [{}]}'])
def test_no_values_are_refused(body):
    assert refusal(encoded, body).startswith("empty_table")


@pytest.mark.parametrize("count", SIZES)
def test_identifiers_stay_exact(count):
    ids = [2**60 + row for row in range(count)]
    body = json.dumps({"rows": [{"id": key, "a": 1, "b": 2} for key in ids]})
    assert read_json(body.encode(), LIMITS)[0].identifiers("id") == ids


def test_arrays_that_trained_a_model_can_be_scored():
    table, _ = read_json(b'{"rows": [[1, null, 2], [3, null, 4]], "labels": [0, 1]}', LIMITS)
    schema, _ = TableProfile.of(table, ColumnOptions(), LIMITS).schema()
    assert schema.features == ("x1", "x3")
    assert_array_equal(schema.encode(table, LIMITS), [[1, 2], [3, 4]])


@pytest.mark.parametrize("depth", [17, 100_000])
def test_nesting_is_limited(depth):
    nested = "[" * depth + "]" * depth
    assert refusal(decode_json, nested.encode(), LIMITS).startswith("nesting_limit")
    assert refusal(encoded, f'{{"rows": [[1, 2]], "x": {nested}}}').startswith("nesting_limit")
    assert refusal(encoded, f'{{"rows": [[1, {nested}]]}}').startswith("nesting_limit")


def test_json_needs_no_heavy_library():
    script = """
import sys
from separatrix_service.limits import Limits
from separatrix_service.tables import Schema, read_json
table, _ = read_json(b'{"rows": [{"a": 1, "b": "x"}]}', Limits())
Schema(("a", "b"), {"b": ("x", "y")}).encode(table, Limits())
print({"pyarrow", "python_calamine", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_bad_value_in_an_array_is_named_by_the_models_column():
    assert "row 1, column 'b' has 'abc'" in refusal(encoded, '{"rows": [[1, "abc"]]}')
