"""What holds for every kind of model."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter
from scipy.special import softmax

import separatrix
from separatrix import SeparatrixError, fit, protocols, results
from separatrix.analysis import analyse
from tests.kinds import KINDS, sample_for


@pytest.fixture(scope="module", params=KINDS)
def trained(request):
    x, labels, _ = sample_for(request.param)
    x.flags.writeable = False
    rows = x[:12] * 1.01
    rows[3, 1] = rows[5, :2] = np.nan
    rows.flags.writeable = False
    return fit(x, labels, **KINDS[request.param]), rows, (x, labels)


def test_it_classifies_and_validates_well(trained):
    model, _, (x, labels) = trained
    assert (model.predict(x).labels == labels).mean() > 0.85
    assert model.validation.summary["accuracy"] > 0.7


@pytest.mark.parametrize("kind", ["pool", "pool_without_rows", "wide_auto"])
def test_pools_are_among_the_kinds(kind):
    assert fit(*sample_for(kind)[:2], validation="none", **KINDS[kind]).method == "pool"


def test_priors_are_one_exact_addition(trained):
    model, rows, _ = trained
    plain, priors = model.predict(rows), np.array([0.01, 0.29, 0.7])
    skewed = model.predict(rows, priors=dict(zip(model.classes, priors, strict=True)))
    assert_allclose(
        skewed.posterior, softmax(plain.discriminant + np.log(priors / plain.priors), axis=1)
    )
    assert_allclose(softmax(skewed.discriminant, axis=1), skewed.posterior)
    assert_array_equal(skewed.canonical, plain.canonical)


def test_a_row_scores_alike_alone_and_in_a_long_batch(trained):
    model, rows, _ = trained
    copies = 4000 if rows.shape[1] < 10 else 40
    long = model.predict(np.asfortranarray(np.tile(rows, (copies, 1))))
    assert len(long.incomplete) in (0, copies, 2 * copies)
    for i in (0, 3, 5):
        alone = model.predict(rows[i : i + 1])
        for output in "discriminant", "canonical", "distance", "typicality":
            assert_allclose(getattr(alone, output)[0], getattr(long, output)[i - 12], 1e-6, 1e-7)
        assert alone.labels[0] == long.labels[i - 12]


def test_contributions_sum_to_the_discriminant(trained):
    model, rows, _ = trained
    if model.method == "kernel":
        with pytest.raises(SeparatrixError, match="kernel"):
            model.predict(rows, outputs=["contributions"])
        return
    answer = model.predict(rows)
    assert_allclose(answer.contributions.sum(axis=2), answer.discriminant, atol=1e-8)
    # What belongs to no feature is the same for every complete row.
    rest = np.delete(answer.contributions[:, :, -1], [3, 5], axis=0)
    assert_allclose(rest, rest[[0] * 10], atol=1e-6)


def test_it_survives_json_and_pickle_exactly(trained):
    model, rows, _ = trained
    document = json.loads(json.dumps(separatrix.plain(separatrix.to_state(model))))
    imported = separatrix.from_state(document)
    assert separatrix.plain(separatrix.to_state(imported)) == document
    for copy in imported, pickle.loads(pickle.dumps(model)):
        for output in "discriminant", "canonical", "typicality":
            expected = getattr(model.predict(rows), output)
            assert_allclose(getattr(copy.predict(rows), output), expected, rtol=1e-11, atol=1e-11)


def test_results_are_strict_json_of_their_declared_types(trained):
    model, _, (x, labels) = trained
    documents = {
        results.Card: model.card(),
        results.Analysis: analyse(model, priors={"c0": 0}),
        results.Evaluation: model.evaluate(x, labels),
    }
    for kind, document in documents.items():
        text = json.dumps(document, allow_nan=False)
        assert TypeAdapter(kind).validate_json(text, strict=True, extra="forbid") == document


def test_each_head_can_do_what_the_manual_says(trained):
    head = trained[0].pipeline.head
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    names = re.search(r"^\| Head \|(.*)\|$", manual, re.MULTILINE)[1].split("|")
    marks = re.search(rf"^\| `{type(head).__name__}` \|(.*)\|$", manual, re.MULTILINE)[1].split("|")
    for name, mark in zip(names, marks, strict=True):
        assert isinstance(head, getattr(protocols, name.strip(" `"))) == (mark.strip() == "Yes")


def test_it_takes_more_rows_and_a_new_class(trained):
    model, rows, (x, _) = trained
    newcomers = np.abs(x[:20] + 4 * x.std(axis=0))
    updated = separatrix.update(model, np.vstack([rows, newcomers]), ["c0"] * 12 + ["a"] * 20)
    assert updated.classes == ("a", *model.classes)
    assert updated.moments.total == model.moments.total + 32
    assert updated.validation is None
    assert (updated.predict(newcomers).labels == "a").mean() > 0.5


def test_a_row_with_no_values_has_no_class(trained):
    model, rows, _ = trained
    answer = model.predict(np.full((1, rows.shape[1]), np.nan))
    assert answer.labels[0] is None
    assert_allclose(answer.posterior[0], answer.priors)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_value_is_refused_by_place(trained, value):
    model, rows, _ = trained
    rows = rows[:2].copy()
    rows[1, model.pipeline.used[0]] = value
    with pytest.raises(SeparatrixError, match="Row 2, column"):
        model.predict(rows)
