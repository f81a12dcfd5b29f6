"""Nothing that a caller does with a model's results can change the model, or lose an option."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix import (
    Dataset,
    SeparatrixError,
    Summary,
    fit,
    from_state,
    plain,
    plan_for,
    to_state,
    train,
    update,
)
from tests.kinds import KINDS, sample_for
from tests.samples import codes_of, gaussian

X, LABELS, _ = gaussian(90, 3)
CODES = np.arange(90) % 3


def scribble(value):
    """Change whatever can be changed."""
    if isinstance(value, np.ndarray):
        if value.flags.writeable:
            value[...] = 7
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            scribble(item)
        value.clear()


@pytest.mark.parametrize("kind", KINDS)
def test_scribbling_on_inputs_and_results_changes_nothing(kind):
    x, labels, _ = sample_for(kind)
    rows, priors, asked = x[:3].copy(), {"c0": 0.2}, {"c1": 0.1}
    model = fit(x, labels, priors=priors, **KINDS[kind])
    document = plain(to_state(model))
    document["moments"] = {key: np.array(value) for key, value in document["moments"].items()}
    models = model, from_state(document)

    def said():
        answers = [
            one.predict(rows, **more) for one in models for more in ({}, {"priors": {"c1": 0.1}})
        ]
        return json.dumps(
            plain([model.card(), *([a.labels, a.priors, a.posterior] for a in answers)])
        )

    before = said()
    for answer in model.predict(rows), model.predict(rows, priors=asked):
        scribble([answer.priors, answer.labels, answer.posterior, answer.warnings])
    scribble([x, priors, asked, document, model.card(), to_state(model), model.labels])
    scribble(vars(model.rule)["priors"])
    assert said() == before


@pytest.mark.parametrize(
    "labels",
    [CODES, CODES.astype("uint8"), CODES / 2, CODES > 0, LABELS, CODES.astype(object)],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_they_were_given(labels):
    model = fit(X, labels, method="lda")
    reloaded = from_state(json.loads(json.dumps(plain(to_state(model)))))
    for other in reloaded, update(model, X[:9], labels[:9]):
        assert other.labels.dtype == labels.dtype
        assert [*map(repr, other.labels.tolist())] == [*map(repr, np.unique(labels).tolist())]


def test_a_new_class_keeps_the_type_of_the_labels():
    assert_array_equal(update(fit(X, CODES), X[:9], [5] * 9).labels, [0, 1, 2, 5], strict=True)


def test_an_update_drops_outliers_or_says_that_it_cannot():
    model, rows = fit(X, LABELS, method="lda", outliers="drop"), X[:9].copy()
    rows[4, 0] = 40
    updated = update(model, rows, LABELS[:9])
    assert (updated.moments.total - model.moments.total, codes_of(updated)) == (8, ["outliers"])
    with pytest.raises(SeparatrixError, match="outliers=drop"):
        update(fit(X, LABELS, outliers="drop", pca_components=2), rows, LABELS[:9])


@pytest.mark.parametrize("option", [{"transform": "log"}, {"outliers": "drop"}, {"bootstrap": 50}])
def test_streaming_refuses_an_option_that_needs_the_rows(option):
    data = Dataset.checked(X, CODES, "abc")
    with pytest.raises(SeparatrixError, match=next(iter(option))):
        Summary.of(data, plan_for(option), [0])
    with pytest.raises(SeparatrixError, match=next(iter(option))):
        train(Summary.of(data, plan_for({}), [0]).folds(), option)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cards_options_refit_to_the_same_model(kind):
    x, labels, _ = sample_for(kind)
    model = fit(x, labels, min_posterior=0.4, **KINDS[kind])
    again = fit(x, labels, **model.card()["options"])
    assert again.card()["options"] == model.card()["options"]
    assert_allclose(again.predict(x).posterior, model.predict(x).posterior, atol=1e-9)


def test_defaults_that_no_row_could_be_scored_under_are_refused():
    with pytest.raises(SeparatrixError, match="contributions"):
        fit(X, LABELS, method="kernel", outputs=["contributions"])


def test_one_enormous_value_leaves_a_model_that_reloads():
    x = X.copy()
    x[:, 0] = 50 - np.exp(x[:, 0])
    x[0, 0] = 1e30
    model = fit(x, LABELS, method="lda", shrinkage=0.1, transform="yeo_johnson")
    assert_allclose(from_state(to_state(model)).predict(x).posterior, model.predict(x).posterior)


def test_new_defaults_validate_and_reload_as_training_with_them_would():
    model = fit(X, LABELS, method="lda", priors={"c0": 0.1, "c1": 0.2})
    changed = model.with_defaults(priors={"c2": 0.4})
    trained = fit(X, LABELS, method="lda", priors={"c0": 0.2, "c1": 0.4})
    assert_allclose(from_state(to_state(changed)).predict(X).priors, [0.2, 0.4, 0.4])
    for metric in "accuracy", "log_loss":
        assert changed.card()["validation"][metric] == pytest.approx(
            trained.card()["validation"][metric]
        )
