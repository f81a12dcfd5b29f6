"""FastAPI apps as a careful author would write them: async, typed, and one model call a request."""

from collections.abc import Callable

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

FEATURES = [f"x{j}" for j in range(1, 31)]


class Arrays(BaseModel):
    rows: list[list[float]]


class Records(BaseModel):
    rows: list[dict[str, float]]


class Scores(BaseModel):
    classes: list[int]
    posterior: list[list[float]]


def serving(posteriors: Callable[[np.ndarray], np.ndarray]) -> FastAPI:
    app = FastAPI(telemetry=dict.fromkeys(["tracing", "metrics", "logs"], False))

    def scores(rows: list[list[float]]) -> dict[str, list]:
        found = posteriors(np.array(rows))
        return {"classes": found.argmax(axis=1).tolist(), "posterior": found.tolist()}

    @app.post("/arrays", response_model=Scores)
    async def arrays(body: Arrays):
        return scores(body.rows)

    @app.post("/records", response_model=Scores)
    async def records(body: Records):
        return scores([[record[name] for name in FEATURES] for record in body.rows])

    return app


def with_scikit_learn() -> FastAPI:
    import joblib

    return serving(joblib.load("lda.joblib").predict_proba)


def with_onnxruntime() -> FastAPI:
    return serving(onnx_posteriors())


def onnx_posteriors() -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession("lda.onnx", options, ["CPUExecutionProvider"])
    return lambda x: session.run(["probabilities"], {"X": x})[0]
