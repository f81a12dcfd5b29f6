"""The estimate must cover what work really allocates, and not by absurdly much."""

import gzip
import json
import tracemalloc
from functools import cache
from io import BytesIO
from itertools import product
from math import inf

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import separatrix
from separatrix_service import estimate
from separatrix_service.estimate import Allowance, Cost, spending
from separatrix_service.http.inference_routes import Inference
from separatrix_service.http.scorer import _answer
from separatrix_service.http.scoring_routes import Prediction
from separatrix_service.limits import MIB, Limits
from separatrix_service.tables import Format, Schema, Source
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version
from tests.samples import gaussian

POOLS = []  # A buffer that outlived its pool would crash.
MODELS = {
    "lda": ((400, 30, 3), {"method": "lda"}),
    "qda": ((900, 30, 6), {"method": "qda"}),
    "many classes": ((1_500, 5, 300), {"method": "lda"}),
    "wide rda": ((60, 600, 3), {"method": "rda", "pooling": 0.5, "shrinkage": 0.5}),
    "kernel": ((400, 10, 3), {"method": "kernel", "landmarks": 200, "kernel_gamma": 0.1}),
    "steps": ((400, 30, 3), {"method": "lda", "transform": "yeo_johnson", "pca_components": 5}),
    "pool": ((400, 10, 3), {}),
}
OPTIONS = {
    "plain": {},
    "costs": {"costs": {"c0": {"c1": 5}}, "outputs": ["expected_cost"]},
    "estimate": {"priors": "estimate"},
    "typicality": {"min_typicality": 0.01},
    "contributions": {"outputs": ["contributions"]},
    "gaps": {},
    "bad rows": {"bad_rows": "abstain"},
}


def sample_of(rows, features, classes):
    x, labels, _ = gaussian(rows, features, classes)
    x[:, 0] = np.sin(2 * x[:, 1]) + (labels == "c0") + 0.1 * x[:, 0]  # Worth a kernel.
    x[:, 1:] *= np.where(labels == "c1", -1, 1)[:, None] ** np.arange(rows)[:, None]
    return x, labels


@cache
def version_of(name):
    shape, options = MODELS[name]
    model = separatrix.fit(*sample_of(*shape), **options)
    assert name != "pool" or model.holds_rows
    return Version(model, Schema.numeric(model.features), name="m", number=1)


def check(work, known=Cost()):  # noqa: B008
    """Memory of `work`, in Python, NumPy and Arrow, against what was `known` and what it claims."""
    work()  # What it loads or caches on first use is no part of a request.
    allowance, usual = Allowance(Cost(inf, inf)), pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        spending(allowance, work)
        used = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    claimed = max(known.bytes, allowance.spent.bytes)
    assert used <= claimed + MIB
    assert claimed <= 20 * used + 80 * MIB


def check_exchange(version, exchange):
    check(lambda: _answer(version, exchange, Limits(), []), exchange.cost)


@pytest.mark.parametrize(
    ("name", "option"), sorted({*product(MODELS, OPTIONS)} - {("kernel", "contributions")})
)
def test_scoring(name, option):
    (_, features, classes), version = MODELS[name][0], version_of(name)
    rows = 600 if classes > 100 else 100 if features > 100 else 2_000
    x = sample_of(rows, features, classes)[0].astype(object)
    if option == "gaps":
        x = x[: rows // 10]
        x[np.random.default_rng(0).random(x.shape) < 0.1] = None
    if option == "bad rows":
        x[::5, 0] = "tall"
    body = json.dumps({"rows": x.tolist()} | OPTIONS[option]).encode()
    check_exchange(version, Prediction(Upload(Source(body, Format.JSON)), Format.JSON))


def written(frame, format):
    sink = BytesIO()
    match format:
        case Format.JSON:
            return frame.to_json(orient="records").encode()
        case Format.CSV:
            return frame.to_csv(index=False).encode()
        case Format.CSV_GZIP:
            return gzip.compress(written(frame, Format.CSV), 1)
        case Format.PARQUET:
            frame.to_parquet(sink)
        case Format.ARROW_FILE:
            frame.to_feather(sink)
    return sink.getvalue()


FORMATS = [Format.JSON, Format.CSV, Format.CSV_GZIP, Format.PARQUET, Format.ARROW_FILE]


@pytest.mark.parametrize("ids", [None, "short", "long"])
@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.name)
def test_formats(format, ids):
    version = version_of("lda")
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (4_000, 30), np.int8))
    frame.columns = version.model.features
    if ids:
        frame["tag"] = [f"r{i}" if ids == "short" else "é" * 200 for i in range(len(frame))]
    upload = Upload(Source(written(frame, format), format), [("id", "tag")] if ids else [])
    check_exchange(version, Prediction(upload, Format.TSV if format == Format.CSV_GZIP else format))


@pytest.mark.parametrize("form", ["flat", "nested", "text", "binary"])
def test_tensors(form):
    x = np.random.default_rng(0).integers(0, 3, (5_000, 30), np.int8)
    datatype = "BYTES" if form == "text" else "INT8"
    data = {"flat": x.ravel(), "nested": x, "text": x.astype(str)}.get(form)
    more = {"parameters": {"binary_data_size": x.size}} if data is None else {"data": data.tolist()}
    tensor = {"name": "x", "shape": x.shape, "datatype": datatype} | more
    head = json.dumps({"inputs": [tensor]}, separators=",:").encode()
    body = head + x.tobytes() * (data is None)
    check_exchange(version_of("lda"), Inference(body, str(len(head))))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        *MODELS.values(),
        ((40_000, 30, 3), {"method": "lda"}),
        ((20_000, 10, 50), {"method": "rda"}),
        ((4_000, 20, 3), {"method": "lda", "select": "stepwise", "resample": "smote"}),
        ((4_000, 20, 3), {"method": "qda", "validation": "loo", "bootstrap": 20}),
        ((1_500, 10, 3), {}),
        ((12_000, 10, 3), {"validation": "none"}),
        ((60, 3_000, 3), {}),
    ],
    ids=str,
)
def test_fitting(shape, options):
    x, labels = sample_of(*shape)
    cost = estimate.fitting(*shape, separatrix.plan_for(options))
    check(lambda: separatrix.fit(x, labels, **options), cost)
