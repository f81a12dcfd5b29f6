"""However an import is spoiled, it is refused and stores nothing, or gives a model that works."""

import copy
import json
import os
import random
from pathlib import Path

import numpy as np
import orjson
import pytest

import separatrix
from separatrix import SeparatrixError
from separatrix_service import scoring
from separatrix_service.limits import Limits
from separatrix_service.store import Store
from separatrix_service.tables import Format, Schema, Source
from separatrix_service.training import Submission, import_model
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version
from tests.kinds import KINDS, sample_for

ROOT = Path(__file__).parents[2]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "15"))
NUMBERS = [-1, 0, 1, 2, 0.5, 10**9, 2**63, 10**30, 1e200, -1e200, 1e-300, float("nan")]
ODD = [*NUMBERS, None, True, "", "a", "cv", "\ud800", "\0", [], [[]], {}]


def document_of(kind):
    if kind not in KINDS:
        return json.loads((ROOT / f"examples/{kind}.json").read_text())
    sample = sample_for(kind)
    model = separatrix.fit(sample.x, sample.labels, **KINDS[kind], priors={"c0": 0.1})
    export = Version(model, Schema.numeric(model.features)).export()
    return orjson.loads(orjson.dumps(export, default=lambda array: array.tolist()))


def spoiled(value, rng):
    """With one part, at any depth, dropped, repeated or replaced."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice([*ODD, [value], {"a": value}])
    value = copy.copy(value)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, how = rng.choice(keys), rng.random()
    if how < 0.1:
        del value[key]
    elif how < 0.15:
        value[key] = value[rng.choice(keys)]
    elif how < 0.2 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = spoiled(value[key], rng)
    return value


def use(version):
    rows = np.random.default_rng(0).uniform(1, 2, (3, len(version.model.features)))
    try:
        answer = version.model.predict(rows)
        assert not np.isnan(answer.canonical[answer.decided >= 0]).any()
        scoring.analysis(version, {})
    except SeparatrixError:
        pass
    orjson.dumps(version.export(), option=orjson.OPT_SERIALIZE_NUMPY)


@pytest.mark.parametrize("kind", [*KINDS, "altman", "senility"])
def test_spoiled_imports(kind, tmp_path):
    store, document, rng = Store(tmp_path), document_of(kind), random.Random(kind)
    for turn in range(ROUNDS):
        body = json.dumps(spoiled(document, rng) if turn else document).encode()
        upload, name = Upload(Source(body, Format.JSON)), f"m{turn}"
        try:
            import_model(Submission(store.root, name, upload, Limits()))
        except SeparatrixError:
            assert turn
            assert not store.history(name).parts()
        else:
            use(Version.load(store, name))
