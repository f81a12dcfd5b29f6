"""Put the service together."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

import separatrix
from separatrix_service.http import (
    inference_protocol,
    job_routes,
    model_routes,
    operations,
    problems,
    scoring_routes,
    training_routes,
)
from separatrix_service.http.documentation import openapi_document
from separatrix_service.http.guard import Guard
from separatrix_service.http.predict import Predictor
from separatrix_service.jobs import Runner
from separatrix_service.settings import Settings
from separatrix_service.store import ModelCache, Store
from separatrix_service.versions import Version


def create_app(settings: Settings | None = None) -> ASGIApp:
    settings = settings or Settings()
    app = FastAPIOffline(
        title="Separatrix",
        version=separatrix.__version__,
        redoc_url=None,
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings = settings
    app.state.store = store = Store(settings.store)
    app.state.models = ModelCache(store, Version.from_payload, settings.cache_bytes)
    app.state.runner = Runner(settings)
    app.state.predictor = Predictor(app, app.state.models, settings)
    for routes in (training_routes, scoring_routes, model_routes, job_routes, operations):
        app.include_router(routes.router)
    app.include_router(inference_protocol.router)
    problems.install(app)
    app.openapi = partial(openapi_document, app)  # type: ignore[method-assign]
    return Guard(app.state.predictor, settings)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    gc.freeze()  # Or each full collection would walk every imported module, mid-request.
    try:
        yield
    finally:
        gc.unfreeze()
        await app.state.runner.close()
