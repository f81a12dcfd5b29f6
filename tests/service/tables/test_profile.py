import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from separatrix_service.tables import Format, match_labels
from tests.service.tables.files import IRIS, WINE, Trained, records, refusal, written

WRITERS = {
    Format.CSV: lambda frame: frame.to_csv(index=False),
    Format.PARQUET: lambda frame: written(frame.to_parquet),
    Format.XLSX: lambda frame: written(frame.to_excel, index=False),
}


def trained(frame, **options):
    return Trained(frame.to_csv(index=False), **options)


@pytest.mark.parametrize("format", WRITERS)
def test_columns_take_their_roles(format):
    frame = IRIS.assign(
        colour=["red", "green", None] * 50,
        wild=[True, False] * 75,
        PlantId=range(150),
        seen=pd.to_datetime(["2024-01-05", "2024-02-05"] * 75),
        remark=[f"remark {row}" for row in range(150)],
        blank=np.nan,
        site="Gaspé",
    )
    result = Trained(WRITERS[format](frame), format)
    assert result.schema.terms[4:] == ("colour=red", "wild=true")
    assert_array_equal(result.x[:3, 4:], [[1, 1], [0, 0], [np.nan, 1]])
    left_out = {code: message.split("'")[1] for code, message in result.notices.items()}
    assert left_out == {
        "identifier_columns": "PlantId",
        "date_columns": "seen",
        "free_text_columns": "remark",
        "empty_columns": "blank",
        "constant_columns": "site",
    }


def test_options_choose_and_declare_columns():
    frame = IRIS.assign(id=range(150), code=["01", "1", "2"] * 50)
    schema = trained(frame, features=["ID", "code"], categories=["code"]).schema
    assert (schema.terms, schema.blocks) == (("id", "code=1", "code=2"), (0, 1, 1))
    assert trained(frame, exclude=["code"]).x.shape == (150, 4)
    assert refusal(trained, frame, exclude=["nope"]).startswith("missing_column")
    assert refusal(trained, frame, features=["label"]).startswith("conflicting_columns")


def test_readings_with_units_are_not_taken_for_levels():
    frame = IRIS.assign(length=[f"{value} cm" for value in IRIS.iloc[:, 0]])
    assert re.match("not_a_number.*'5.1 cm'", refusal(trained, frame))


@pytest.mark.parametrize(
    "mark", ["", "NA", "n/a", "#N/A", "NaN", "null", "?", "#NULL!", ".a", ".", " - ", "None"]
)
def test_spellings_of_a_missing_number(mark):
    assert_array_equal(Trained(f"a,label\n1,x\n{mark},x\n3,y\n").x[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize("format", WRITERS)
def test_a_sentinel_is_missing_once_listed(format):
    data = WRITERS[format](pd.DataFrame({"a": [1.5, -999], "label": ["x", "y"]}))
    assert_array_equal(Trained(data, format, na_values=["-999"]).x[:, 0], [1.5, np.nan])


def test_none_and_na_do_not_vanish_silently():
    text = "a,zone,label\n" + "1,EU,None\n2,NA,None\n3,None,x\n4,EU,NA\n" * 3
    default = Trained(text)
    assert (default.classes, default.schema.levels) == (["None", "x"], {"zone": ("EU", "None")})
    assert re.match("3 rows.*'NA'", default.notices["unlabelled_rows"])
    assert "'NA' in columns 'zone'" in default.notices["read_as_missing"]
    kept = Trained(text, na_values=[""])
    assert "NA" in kept.classes
    assert "NA" in kept.schema.levels["zone"]


def test_labels_keep_their_text():
    assert Trained("a,label\n1,01\n2,1\n3, 1 \n").labels == ["01", "1", "1"]
    assert Trained("a,label\n1,e\u0301\n2,é\n3,x\n").classes == ["x", "é"]
    mixed = pd.DataFrame({"a": range(4), "label": pd.Series([1, 1.0, "1", True], dtype=object)})
    assert Trained(records(mixed), Format.JSON).labels == ["1", "1", "1", "true"]


def test_integer_labels_with_a_gap_match_the_clean_file():
    result = trained(pd.DataFrame({"a": ["1", "total", "3", "4"], "label": [10, None, 2, 2]}))
    assert (result.classes, result.rows.unlabelled) == (["2", "10"], 1)
    assert list(result.rows.row_numbers) == [2, 4, 5]


def test_labels_that_differ_by_case():
    text = "a,label\n1,yes\n2,Yes\n3,yes\n4,no\n"
    assert re.match("label_case.*'yes', 'Yes'", refusal(Trained, text))
    assert Trained(text, label_case="merge").classes == ["no", "yes"]
    assert Trained(text, label_case="keep").classes == ["Yes", "no", "yes"]
    assert match_labels(["YES", "new"], ["no", "yes"], "merge") == ["yes", "new"]
    assert match_labels(["YES"], ["no", "yes"], "keep") == ["YES"]
    assert match_labels(["a", "A"], ["A", "a"], None) == ["a", "A"]
    assert match_labels(["True"], ["false", "true"], None) == ["true"]
    assert refusal(match_labels, ["YES"], ["no", "yes"], None).startswith("label_case")


@pytest.mark.parametrize("target", ["alcohol", "proline"])
def test_a_continuous_target_is_refused_unless_declared(target):
    assert refusal(trained, WINE, target=target).startswith("continuous_target")
    assert len(trained(WINE, target=target, categories=[target]).classes) == WINE[target].nunique()


def test_weights_and_groups_agree_across_formats():
    frame = IRIS.assign(n=[1, 2, 0] * 50, plot=[7, 8, 2**60, 2**60 + 1, 7] * 30)
    options = {"weights": "n", "groups": "plot"}
    text = trained(frame, **options).rows
    assert_array_equal(text.weights, frame.n)
    assert_array_equal(pd.factorize(text.groups)[0], pd.factorize(frame["plot"])[0])
    for data, format in (written(frame.to_parquet), Format.PARQUET), (records(frame), Format.JSON):
        assert_array_equal(Trained(data, format, **options).rows.groups, text.groups)
    assert "invalid_weight: In row 2" in refusal(trained, frame.assign(n=-1), **options)
    assert "missing_group: In row 2" in refusal(trained, frame.assign(plot=None), **options)


@pytest.mark.parametrize("slip", [">50K.", ">50\uff2b", ">50\u200bK"])
def test_labels_that_look_alike_are_refused_until_settled(slip):
    text = f"a,label\n1,>50K\n2,{slip}\n3,<=50K\n4,>50K\n"
    assert refusal(Trained, text).startswith("label_case")
    assert Trained(text, label_case="merge").classes == ["<=50K", ">50K"]


@pytest.mark.parametrize("text", ["-2.5", "(2.5)", "2.5-", "\u22122.5"])
def test_spellings_of_a_negative_number(text):
    assert_array_equal(Trained(f"a,label\n1,x\n{text},y\n").x[:, 0], [1, -2.5])
