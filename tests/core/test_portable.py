import copy
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from separatrix import SeparatrixError, fit, from_state, plain, to_state
from separatrix.analysis import analyse
from tests import oracles
from tests.kinds import KINDS, sample_for
from tests.samples import gaussian, quick

SUMMARY = {
    "counts": {"x": 50, "y": 50},
    "means": {"x": [1, 0], "y": [0, 0]},
    "covariance": [[2, 1], [1, 3]],
}
SCORE = {"coefficients": {"a": 2}, "cutoffs": [2, 4], "zones": ["low", "mid", "high"]}


@pytest.mark.parametrize("pooling", [0, 1])
def test_summary_statistics_give_the_model_of_their_rows(pooling):
    x, labels, _ = gaussian(50, 3)
    names, counts = np.unique(labels, return_counts=True)
    covariances = oracles.covariances(x, labels, pooling)
    summary = {
        "counts": dict(zip(names.tolist(), counts.tolist(), strict=True)),
        "means": {name: x[labels == name].mean(axis=0).tolist() for name in names.tolist()},
    }
    if pooling:
        summary["covariance"] = covariances[0].tolist()
    else:
        summary["covariances"] = dict(zip(names.tolist(), covariances, strict=True))
    assert_allclose(
        from_state(summary).predict(x).posterior, oracles.posterior(x, labels, x, pooling=pooling)
    )


def test_a_published_score_has_zones_and_no_probabilities():
    score = from_state(SCORE)
    answer = score.predict([[0.9], [1], [2], [2.1], [np.nan]])
    assert answer.labels.tolist() == ["low", "mid", "mid", "high", None]
    with pytest.raises(SeparatrixError, match="priors"):
        score.predict([[1]], priors="uniform")


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ([], "object"),
        ({}, "export"),
        ({"format": 3}, "Upgrade"),
        (SUMMARY | {"covariance": [[2, 1], [0, 3]]}, "symmetric"),
        (SUMMARY | {"covariance": [[1, 2], [2, 1]]}, "positive"),
        (SUMMARY | {"covariance": [[1]]}, "2 x 2"),
        (SUMMARY | {"counts": {"x": 50}}, "same classes"),
        (SUMMARY | {"counts": {"x": 50, "y": -1}}, "counts.y"),
        (SUMMARY | {"means": {"x": [1, 0], "y": [0, None]}}, "means.y"),
        (SUMMARY | {"method": "qda"}, "pooled"),
        (SUMMARY | {"shrinkage": "cv"}, "no rows"),
        (SCORE | {"cutoffs": [4, 2]}, "rising"),
        (SCORE | {"zones": ["low", "high"]}, "cutoffs"),
        (SCORE | {"cutoff": 1}, "cutoffs"),
    ],
)
def test_a_faulty_import_is_refused_by_name(document, named):
    with pytest.raises(SeparatrixError, match=named):
        from_state(document)


@pytest.fixture(scope="module")
def documents():
    kinds = ("lda", "rda", "lsqr", "pca", "rbf", "box_cox", "stepwise", "wide_rda")
    kinds += ("pool", "pls", "wide_without_rows", "wide_spectra")
    return [SUMMARY, SCORE, *(plain(to_state(fit(*sample_for(k)[:2], **KINDS[k]))) for k in kinds)]


@settings(quick, max_examples=600)
@given(data=st.data())
def test_a_damaged_document_is_refused_or_works(documents, data):
    node = document = copy.deepcopy(data.draw(st.sampled_from(documents)))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 3))):
            break
        node = node[key]
    node[key] = data.draw(
        st.sampled_from([None, True, -1, 0, 0.5, 1e199, 10**400, "x", [], [[]], {}])
    )
    with suppress(SeparatrixError):
        model = from_state(document)
        answer = model.predict(np.full((1, len(model.features)), 20.0))
        if model.method != "published":
            assert np.isfinite(answer.posterior).all()
            assert analyse(model)["classes"] == model.card()["classes"]
