"""Put the service together."""

import asyncio
import gc
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

import separatrix
from separatrix_service import http
from separatrix_service.http import problems
from separatrix_service.http.access import Right
from separatrix_service.http.express import Express
from separatrix_service.http.guard import Guard
from separatrix_service.http.metrics import Metrics
from separatrix_service.http.monitor import Monitor
from separatrix_service.http.openapi import openapi_document
from separatrix_service.http.routes import Route
from separatrix_service.http.scorer import Scorer, ready_to_score
from separatrix_service.http.shared import Observer, Shared
from separatrix_service.http.tracing import Tracing
from separatrix_service.jobs import Runner
from separatrix_service.jobs.process import ForkServer
from separatrix_service.settings import Settings
from separatrix_service.store import ModelCache, Store

_DOCS = ("/docs", "/openapi.json", "/static-offline-docs/{file}")  # FastAPI adds these itself.


def create_app(settings: Settings | None = None, shared_folder: Path | None = None) -> ASGIApp:
    """The workers of one server have a `shared_folder`, through which they sum what they saw."""
    settings = settings or Settings()
    app = FastAPIOffline(
        title="Separatrix",
        version=separatrix.__version__,
        redoc_url=None,
        redirect_slashes=False,  # Or DELETE .../m/$UNSET would lead to deleting all of m.
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings = settings
    app.state.store = store = Store(settings.store)
    app.state.models = ModelCache(store, ready_to_score, settings.cache_bytes)
    app.state.runner = runner = Runner(settings)
    app.state.metrics = metrics = Metrics()
    monitor = Monitor(app.state.models, settings)
    observers: dict[str, Observer] = {"metrics": metrics, "monitor": monitor}
    app.state.shared = Shared(observers, shared_folder)
    app.state.scorer = Scorer(app.state.models, runner, settings.limits, observers.values())
    app.state.tracing = tracing = Tracing() if settings.tracing else None
    declared = [Route("docs", f"GET {path}", Right.OPEN) for path in _DOCS]
    for module in pkgutil.iter_modules(http.__path__, f"{http.__name__}."):
        if module.name.endswith("_routes"):
            routes = import_module(module.name).routes
            app.include_router(routes.router)
            declared += routes.declared
    problems.install(app)
    app.openapi = partial(openapi_document, app, declared)  # type: ignore[method-assign]
    guard = Guard(app, declared, settings, metrics, runner.budget, tracing)
    app.state.express = Express(guard, app.state.scorer, settings)
    return guard


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[dict[str, Express]]:
    gc.freeze()  # Or each full collection would walk every imported module, mid-request.
    warming = asyncio.create_task(_warm_up(app.state.settings))
    sharing = asyncio.create_task(app.state.shared.publish_forever())
    try:
        yield {"express": app.state.express}  # Each connection finds it in its `app_state`.
    finally:
        gc.unfreeze()
        warming.cancel()
        await app.state.runner.close()
        sharing.cancel()
        await app.state.shared.publish()
        if app.state.tracing:
            await asyncio.to_thread(app.state.tracing.close)


async def _warm_up(settings: Settings) -> None:
    """Load the libraries that fits need, once the first requests have had the core."""
    await asyncio.sleep(0.2)
    await asyncio.to_thread(ForkServer.running, settings)
