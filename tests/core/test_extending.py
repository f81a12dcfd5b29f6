"""A head and a step from outside the package need only a line in their tables."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import laplace

import separatrix
from separatrix.analysis import analyse
from separatrix.methods import METHODS
from separatrix.protocols import Head, Method, Prepared, Step, StepSpec
from separatrix.steps import STEPS
from separatrix_service.limits import Limits
from separatrix_service.store import Store
from separatrix_service.tables import Format, Source
from separatrix_service.training import Submission, train
from separatrix_service.uploads import Upload
from tests.api import in_process, matrix, ok, refused
from tests.samples import Sample


@dataclass(frozen=True, eq=False)
class Clipped(Step):
    limit: float

    def apply(self, x):
        return x.clip(-self.limit, self.limit)

    def state(self):
        return {"kind": "clip", "limit": self.limit}


@dataclass(frozen=True)
class Clip(StepSpec):
    limit: float
    option = "method=laplace"

    @classmethod
    def grid(cls, options):
        return [cls(0.05), cls(6.0)] if options.method == "laplace" else []

    def fit(self, sample):
        return Prepared.by(Clipped(self.limit), sample)

    @classmethod
    def restore(cls, state, width):
        return Clipped(state.number("limit"))

    def describe(self):
        return {"limit": self.limit}


@dataclass(frozen=True, eq=False)
class LaplaceHead(Head):
    medians: np.ndarray
    scale: float

    def log_likelihoods(self, x):
        return -np.abs(x - self.medians[:, None]).sum(axis=2) / self.scale

    def state(self):
        return {"kind": "laplace", "medians": self.medians, "scale": self.scale}


@dataclass(frozen=True)
class Laplace(Method):
    scale: float

    @classmethod
    def grid(cls, options, sample):
        return [cls(scale) for scale in (0.1, 1.0, 10.0)]

    def fit(self, sample):
        rows = sample.rows
        medians = [np.median(rows.x[rows.codes == k], axis=0) for k in range(len(rows.classes))]
        return LaplaceHead(np.array(medians), self.scale)

    @classmethod
    def restore(cls, state, moments):
        return LaplaceHead(state.array("medians", *moments.means.shape), state.number("scale"))

    def describe(self):
        return {"method": "laplace", "scale": self.scale}


@pytest.fixture(autouse=True)
def listed_in_the_tables(monkeypatch):
    monkeypatch.setitem(METHODS, "laplace", Laplace)
    monkeypatch.setitem(STEPS, "clip", Clip)


CODES = np.arange(300) % 2
X = np.random.default_rng(0).laplace(size=(300, 3)) + 1.5 * CODES[:, None]
TABLE = Sample(X, np.array(["a", "b"])[CODES], ["u", "v", "w"])
OPTIONS = {"method": "laplace", "calibration": "off"}


def expected_posterior(rows, priors):
    medians = [np.median(X[k::2].clip(-6, 6), axis=0) for k in (0, 1)]
    logs = [laplace.logpdf(rows.clip(-6, 6), median).sum(axis=1) for median in medians]
    return softmax(np.transpose(logs) + np.log(priors), axis=1)


def test_they_are_tuned_validated_and_studied():
    model = separatrix.fit(X, TABLE.labels, **OPTIONS)
    card = model.card()
    best = min(card["candidates"], key=lambda line: line["log_loss"])
    assert (len(card["candidates"]), best["limit"], best["scale"]) == (6, 6, 1)
    assert card["validation"]["nested"]
    assert 0.8 < card["validation"]["accuracy"] < 0.95
    assert_allclose(model.predict(X).posterior, expected_posterior(X, [0.5, 0.5]))
    assert analyse(model)["manova"]["wilks"]["p"] < 1e-9


def test_the_moments_give_what_the_head_does_not():
    model = separatrix.fit(X, TABLE.labels, **OPTIONS)
    lda = separatrix.fit(X.clip(-6, 6), TABLE.labels, method="lda")
    rows = np.array([[0, 1, 2], [1, np.nan, 2]])
    for output in "canonical", "distance", "typicality":
        assert_allclose(getattr(model.predict(rows), output), getattr(lda.predict(rows), output))
    with pytest.raises(separatrix.SeparatrixError, match="Train on them all"):
        separatrix.update(model, X, TABLE.labels)


def test_they_are_stored_and_served(tmp_path):
    # The server would fit in a new process, whose tables lack the toys.
    upload = Upload(Source(json.dumps(TABLE.json(**OPTIONS)).encode(), Format.JSON))
    card = train(Submission(Store(tmp_path).root, "toy", upload, Limits()))
    assert card["method"] == "laplace"
    call, request = in_process(tmp_path), {"rows": X[:5].tolist(), "priors": {"b": 0.1}}
    answer = ok(call("POST", "/v1/models/toy/predict", json=request))
    assert_allclose(matrix(answer["posterior"]), expected_posterior(X[:5], [0.9, 0.1]))
    problem = refused(
        call("POST", "/v1/models/toy/predict?outputs=contributions", json=request), 422
    )
    assert problem["code"] == "output_unavailable"
