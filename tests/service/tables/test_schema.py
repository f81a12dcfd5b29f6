import json
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from separatrix_service.tables import ColumnHints, FileOptions, Schema, Table, read_table
from tests.service.tables.files import LIMITS, Trained, refusal, scored, source

CODED = Schema(("a", "code"), {"code": ("01", "1", "NA")}, "label")
ONE = Schema.numeric(["price"])


def test_scoring_follows_the_schema():
    x = scored(CODED, "To score\nextra, CODE ,a,extra\nz,01,1,z\nz,1,2,z\n,,,\nz,NA,NA,z\n")
    assert_array_equal(x, [[1, 0, 0], [2, 1, 0], [np.nan] * 3, [np.nan, 0, 1]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,code\n1,02\n", "unseen_level: In row 2.*'02'"),
        ("a,code\nabc,01\n", "not_a_number: In row 2.*'abc'"),
        ("a\n1\n", "missing_column.*'code'"),
        ('a,code\n"1,234",01\n', "ambiguous_number"),
        ("a,code\n1,234,01\n", "ragged_row"),
    ],
)
def test_scoring_refusals(text, expected):
    assert re.match(expected, refusal(scored, CODED, text))


def test_one_column_files():
    assert_array_equal(scored(ONE, "price\n5,1\n6,25\n")[:, 0], [5.1, 6.25])
    assert_array_equal(scored(ONE, 'Prices, 2024\n\nprice\n5\n""\n6\n')[:, 0], [5, np.nan, 6])
    assert refusal(scored, ONE, "price\n1,234\n").startswith("ambiguous_number")


def test_the_training_file_settles_how_one_row_is_written():
    english = Trained('price,label\n"1,234.5",x\n-9,y\n', na_values=["-9"]).schema
    german = Trained("price;label\n1234,5;x\n9;y\n").schema
    assert_array_equal(scored(english, "price\n1,234\n-9\n")[:, 0], [1234, np.nan])
    assert scored(german, "price\n1,234\n")[0, 0] == 1.234
    assert scored(german, "price\n1.234\n")[0, 0] == 1234
    assert scored(german, "price\n1.25\n")[0, 0] == 1.25


def test_one_column_cannot_serve_two_features_that_differ_by_case():
    assert "no column 'A'" in refusal(scored, Schema.numeric(["a", "A"]), "a,b\n1,2\n")


def test_a_matrix_is_not_copied_and_optional_features_may_be_absent():
    x, schema = np.ones((3, 2)), Schema.numeric(["a", "b"])
    assert schema.encode(Table.from_matrix(x), LIMITS) is x
    only_b = Table.from_matrix(x[:1, :1], ["b"])
    assert_array_equal(schema.encode(only_b, LIMITS, frozenset("a")), [[np.nan, 1]])
    assert refusal(ONE.encode, Table.from_matrix(x), LIMITS).startswith("column_count")


def test_identifiers_are_copied_as_written():
    hints = ColumnHints.of(schema=ONE, id="Key")
    table = read_table(source("key,price\n007,1\nNA,2\n1.0,3\n"), FileOptions(), LIMITS, hints)
    assert table.identifiers("Key") == ["007", "NA", "1.0"]


def test_state_survives_json():
    assert Schema.from_state(json.loads(json.dumps(CODED.to_state()))) == CODED


@pytest.mark.parametrize(
    "state",
    [
        None,
        {"features": []},
        {"features": ["a", "a"]},
        {"features": [1]},
        {"features": ["a"], "levels": {"b": ["x", "y"]}},
        {"features": ["a"], "levels": {"a": ["x"]}},
    ],
)
def test_invalid_state_is_refused(state):
    assert refusal(Schema.from_state, state).startswith("invalid_schema")


def test_arrays_may_have_an_order_of_their_own():
    schema = Schema.from_state(Schema(("a", "b"), row_order=("b", "a")).to_state())
    assert_array_equal(schema.encode(Table.from_matrix(np.array([[1, 2]])), LIMITS), [[2, 1]])
    assert_array_equal(scored(schema, "a,b\n1,2\n"), [[1, 2]])


def test_bad_rows_can_be_noted_instead_of_refused():
    text = "a,code\n1,1\nabc,02\n2,02\ninf,01\n,01\n"
    table = read_table(source(text), FileOptions(), LIMITS, ColumnHints.of(schema=CODED))
    x = CODED.encode(table, LIMITS, errors=(errors := {}))
    assert_array_equal(x, [[1, 1, 0], *[[np.nan] * 3] * 3, [np.nan, 0, 0]])
    assert errors.keys() == {1, 2, 3}
    for row, cause in (1, "'a' has 'abc'"), (2, "'code' has '02'"), (3, "'a' is infinite"):
        assert errors[row].startswith(f"In row {row + 2}, column {cause}")
