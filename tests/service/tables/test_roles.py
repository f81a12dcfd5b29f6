"""The rules find what would mislead a model, whole and in batches, and spare real measurements."""

import re
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import datasets

from separatrix_service.tables import (
    ColumnHints,
    ColumnOptions,
    FileOptions,
    Format,
    Table,
    TableProfile,
    partitions,
)
from tests.service.tables.files import IRIS, LIMITS, Trained, refusal, source, written

ROWS = 120
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(ROWS, 2)).round(3), columns=["a", "b"]).assign(
    label=np.repeat(["case", "control"], ROWS // 2)
)
COUNT = np.arange(1, ROWS + 1)
VISITS = np.repeat(np.arange(101, 125), 5)
DAYS = np.sort(RNG.integers(300, size=ROWS))
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")
AGES = RNG.integers(18, 66, ROWS)
LEVELS = RNG.normal(200, 40, ROWS).round()


def with_cells(values, cells):
    values = np.array(values, object)
    values[list(cells)] = list(cells.values())
    return values


def roles(frame, **given):
    """The rule that decides each column, which must not depend on the format or the batches."""
    options, found = ColumnOptions(target="label", **given), []
    text = source(frame.to_csv(index=False))
    for data, cells in (
        (text, None),
        (text, 230),
        (source(frame.to_json(orient="records"), Format.JSON), None),
    ):
        (file,) = partitions([data], FileOptions(**given), LIMITS, ColumnHints.of(options))
        profiles = (TableProfile.of(table, options, LIMITS) for table in file.batches(cells))
        verdicts = reduce(TableProfile.merge, profiles).verdicts().items()
        found.append({name: v.rule for name, (_, v) in verdicts if v.rule != "number"})
    assert found[1:] == found[:-1]
    return found[0]


@pytest.mark.parametrize(
    ("name", "values", "rule"),
    [
        *((name, COUNT, "identifier") for name in ("Sample", "N°", "subject", "Lfd. Nr.", "#")),
        ("sample_no", RNG.permutation(9000)[:ROWS], "identifier"),
        ("q", COUNT, "counter"),
        ("q", COUNT[::-1] * 10, "counter"),
        ("q", RNG.permutation(COUNT) + 500, "counter"),
        ("q", RNG.integers(1, 7, ROWS).cumsum(), "counter"),
        ("q", np.r_[1:71, 1:51], "counter"),
        ("subject", np.r_[1:61, 1:61], "counter"),
        ("q", with_cells(COUNT, {7: None, 50: 50}), "counter"),
        ("visit_date", 45000 + DAYS, "date"),
        ("VisitDate", 19000.5 + DAYS, "date"),
        ("date", DAYS, "date"),
        ("q", 45000 + DAYS, "date"),
        ("q", 1_704_067_200 + 86_400 * DAYS, "date"),
        ("q", DATES.strftime("%Y%m%d").astype(int), "date"),
        *(
            ("q", DATES.strftime(form).str.upper(), "date")
            for form in ("%d%b%Y", "%d%b%y:10:00:00", "%Y-%m", "%b-%y", "%A, %B %d, %Y")
        ),
        ("q", 45000.25 + DAYS, "date"),
        ("q", (1_704_067_200 + 86_400 * DAYS) * 10**9, "date"),
        ("Entnahmedatum", 23000 + DAYS, "date"),
        ("collected_on", 19500 + DAYS, "date"),
        ("q", np.repeat(["15MRZ2024", "2-dic-24", "März 2024", "Q3 2024"], 30), "date"),
        ("Probennummer", RNG.permutation(9000)[:ROWS], "identifier"),
        ("患者ID", VISITS**2, "subjects"),
        ("q", [chr(n - 4) * 3 for n in VISITS], "subjects"),
        ("comment", with_cells(["-"] * ROWS, {7: "torn", 60: "redone"}), "remark"),
        ("q", with_cells(LEVELS / 7, {5: -1, 100: -1}), "missing_code"),
        ("q", with_cells(LEVELS / 7, {5: -32768}), "missing_code"),
        ("q", with_cells(AGES % 2, dict.fromkeys(range(0, ROWS, 12), 9)), "missing_code"),
        ("patient_id", VISITS, "subjects"),
        ("PatientID", np.tile(np.arange(24), 5), "subjects"),
        ("subject", [f"S{n}" for n in VISITS], "subjects"),
        ("mouse", np.sort(RNG.integers(24, size=ROWS)), "subjects"),
        ("q", VISITS, "subjects"),
        ("q", [f"K-{n}" for n in VISITS], "subjects"),
        ("q", with_cells([None] * ROWS, {7: "torn", 60: "redone", 61: "redone"}), "remark"),
        ("Notes", (["torn", "wet"] + [None] * 4) * 20, "remark"),
        *(
            ("q", with_cells(LEVELS / 7, {5: code, 100: code}), "missing_code")
            for code in (-999, 999, 9999, -99, -9, 999.9)
        ),
        ("age", with_cells(AGES, {110: 999}), "missing_code"),
        ("age", with_cells(AGES, {3: -99}), "missing_code"),
        ("q", with_cells(AGES % 5 + 1, {3: 98, 9: 99}), "missing_code"),
        ("q", with_cells(LEVELS, dict.fromkeys([1, 50, 99], 999)), "missing_code"),
        ("lead", with_cells(["<LOD"] * ROWS, {3: 0.2, 90: 4}), "stray"),
        ("lead", with_cells(["<0.5", "<0.1"] * 60, {3: 7}), "stray"),
        ("lead", with_cells(["neg"] * ROWS, {3: 0.2, 90: 4.1, 91: 3.3}), "stray"),
        ("region", ["NA", "EU", "APAC"] * 40, None),
        # What only looks like those.
        ("age", np.sort(AGES), "number"),
        ("income", np.sort(RNG.integers(20_000, 90_000, ROWS)), "number"),
        ("age", with_cells(AGES, {3: 99, 70: 99}), "number"),
        ("price", with_cells(RNG.integers(50, 1500, ROWS), {3: 999, 70: 999}), "number"),
        ("price", np.resize([199, 299, 499, 999], ROWS), "number"),
        ("q", 1e9 + LEVELS / 7, "number"),
        ("q", AGES % 9 - 1, "number"),
        ("children", with_cells(AGES % 5, {3: 9}), "number"),
        ("children", ["0", "1", "2", "3+"] * 30, "category"),
        ("titre", ["1:10", "1:20", "1:40"] * 40, "category"),
        ("change", with_cells(LEVELS - 200, {3: -99}), "number"),
        ("age", np.repeat(RNG.integers(18, 90, 24), 5), "number"),
        ("dose", np.tile(np.repeat(np.arange(1, 13), 5), 2), "number"),
        ("visit", np.tile(np.arange(1, 6), 24), "number"),
        ("year", 2000 + AGES // 3, "number"),
        ("days_since_date", DAYS, "number"),
        ("cell number", RNG.permutation(90_000)[:ROWS], "number"),
        ("retention time", 6000 + LEVELS, "number"),
        ("key", AGES % 12, "number"),
        ("NO", AGES, "number"),
        ("sample_weight", AGES, "number"),
        ("colour_id", AGES % 6, "number"),
        ("subject", ["maths", "art", "music", "law", "history"] * 24, "category"),
        ("zone", ["north", "south", None] * 40, "category"),
        ("pain", ["None"] * 112 + ["mild", "severe"] * 4, "category"),
        ("band", ["<18", "18-65", ">65"] * 40, "category"),
    ],
)
def test_each_column_meets_its_rule(name, values, rule):
    frame = NOISE.assign(**{name: values})
    if rule is None:
        assert re.match("ambiguous_na.*`na_values`", refusal(Trained, frame.to_csv(index=False)))
    else:
        assert roles(frame) == ({} if rule == "number" else {name: rule})


def test_options_overrule_the_rules():
    frame = NOISE.assign(n=COUNT, code=with_cells(AGES, {3: -999}), patient_id=VISITS)
    found = roles(frame, numbers=["n", "code"], groups="")
    assert found == {"n": "named", "code": "named", "patient_id": "identifier"}
    assert roles(frame, na_values=["-999"], features=["n", "code", "patient_id"]) == {}
    assert roles(frame, features=["a"]) == {"patient_id": "subjects"}
    assert re.search("-999.*`na_values`.*`numbers`", refusal(Trained, frame.to_csv(index=False)))


def test_the_coarser_of_two_identifiers_is_the_groups_and_a_row_without_one_is_alone():
    frame = NOISE.assign(sample_id=COUNT // 2, donor_id=with_cells(VISITS, {0: None, 1: None}))
    trained = Trained(frame.to_csv(index=False))
    assert (trained.schema.groups, trained.schema.features) == ("donor_id", ("a", "b"))
    expected = pd.factorize(with_cells(VISITS, {0: -1, 1: -2}))[0]
    assert_array_equal(pd.factorize(trained.rows.groups)[0], expected)


def kept(x, labels):
    table = Table.from_matrix(np.column_stack([x, labels]))
    options = ColumnOptions(target=table.names[-1])
    return len(TableProfile.of(table, options, LIMITS).schema()[0].features)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_real_tables_keep_every_column_however_they_are_sorted(name):
    x, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    for scaled in x, (100 * x).round():
        for column in range(min(x.shape[1], 15)):
            order = scaled[:, column].argsort()
            assert kept(scaled[order], labels[order]) == x.shape[1]


@pytest.mark.parametrize("rows", [20, 60, 300])
def test_sorted_whole_measurements_are_seldom_taken_for_counters(rows):
    rng = np.random.default_rng(rows)
    spread = np.geomspace(1, 10_000, 1000)
    x = np.sort((spread * rng.normal(5, 1, (rows, 1000))).round(), axis=0)
    assert kept(x, rng.integers(2, size=rows)) >= 995


def test_a_wide_table_of_skewed_counts_is_not_refused():
    rng = np.random.default_rng(0)
    x = rng.negative_binomial(0.5, 0.5 / (0.5 + np.geomspace(1, 3000, 10_000)), (30, 10_000))
    assert kept(x, np.arange(30) % 2) == 10_000


def summary_line(label, function="sum", frame=IRIS):
    return frame.iloc[:, :4].agg([function]).round(2).assign(label=label)


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([IRIS, summary_line("Total")]),
        pd.concat([summary_line("ALL:"), IRIS]),
        pd.concat([IRIS, summary_line("Mean", "mean"), summary_line("Std. dev.", "std")]),
        pd.concat([pd.DataFrame([["cm"] * 4 + ["-"]], columns=IRIS.columns), IRIS]),
        pd.concat([IRIS, summary_line("Yhteensä")]),
        pd.concat([IRIS, summary_line("Keskiarvo", "mean")]),
        pd.concat(
            part
            for _, own in IRIS.groupby("label")
            for part in (own, summary_line("Subtotal", frame=own))
        ),
    ],
)
def test_lines_that_sum_up_are_dropped(frame):
    trained = Trained(frame.to_csv(index=False))
    assert_array_equal(trained.x, IRIS.iloc[:, :4])
    assert (trained.labels, list(trained.notices)) == (list(IRIS.label), ["summary_rows"])


def test_totals_of_numeric_labels_are_dropped_but_a_class_called_total_is_not():
    frame = IRIS.assign(label=np.repeat([0, 1, 2], 50))
    text = frame.to_csv(index_label="plant") + "Mean,5.84,3.06,3.76,1.2,1.01\n"
    assert Trained(text).classes == ["0", "1", "2"]
    named = IRIS.replace({"setosa": "Total", "virginica": "Average"})[:103]
    assert Trained(named.to_csv(index=False)).labels == list(named.label)


def test_na_as_common_as_a_class_must_be_settled():
    text = IRIS.replace("setosa", "NA").to_csv(index=False)
    assert re.match("ambiguous_na.*50 rows.*`na_values`", refusal(Trained, text))
    assert Trained(text, na_values=[""]).classes == ["NA", "versicolor", "virginica"]
    assert Trained(text, na_values=["NA"]).classes == ["versicolor", "virginica"]
    few = IRIS.assign(label=with_cells(IRIS.label, dict.fromkeys(range(0, 150, 20), "NA")))
    assert Trained(few.to_csv(index=False)).rows.unlabelled == 8


@pytest.mark.parametrize("format", [Format.CSV, Format.XLSX])
def test_a_table_without_a_header(format):
    write = IRIS.to_csv if format is Format.CSV else IRIS.to_excel
    data = written(write, header=False, index=False)
    for target in "label", "setosa":
        assert "`header`" in refusal(Trained, data, format, target=target)
    trained = Trained(data, format, target="x5", header=False)
    assert_array_equal(trained.x, IRIS.iloc[:, :4])
    assert (trained.schema.features, trained.rows.row_numbers[0]) == (("x1", "x2", "x3", "x4"), 1)


def test_wavelengths_are_names():
    frame = IRIS.set_axis([400, 410, 420, 430, "setosa"], axis=1)
    assert len(Trained(frame.to_csv(index=False), target="setosa").x) == 150
