"""Routes that add a version: train, update and import."""

from asyncio import to_thread, wrap_future
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

from fastapi import Header, Request, Response

import separatrix
from separatrix import LimitError
from separatrix_service import training
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.bodies import SPOOL_BYTES, receive_upload
from separatrix_service.http.dependencies import Name, Ref
from separatrix_service.http.job_routes import JobView, accepted
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.http.shapes import ModelCard
from separatrix_service.limits import Limits
from separatrix_service.options import IMPORT, TRAIN, UPDATE
from separatrix_service.store import Card, check_name
from separatrix_service.tables import Format
from separatrix_service.training import Submission, TooHeavyError

LIGHT_LIMITS = {"max_cells": 250_000, "max_inflated_bytes": 8 * SPOOL_BYTES}

# Threads of their own, so that a burst of small fits cannot take those that scoring uses.
_light_threads = ThreadPoolExecutor(2, thread_name_prefix="light-fits")

routes = Routes("Training", refusals=(404, 409, 503, 507))
_adds_version = partial(routes.declare, answer=ModelCard, status=201, also={202: JobView})
Key = Annotated[
    str | None,
    Header(description="Repeating a request with this key returns the first one's version."),
]
Prefer = Annotated[str | None, Header(description="`respond-async` answers 202 with a job.")]


@_adds_version("POST /v1/models/{name}", Right.FULL, TRAIN, body=documentation.TRAIN)
async def train(
    name: Name, request: Request, idempotency_key: Key = None, prefer: Prefer = None
) -> Response:
    """Train a new version on a table. If that fails, the active version stays as it was."""
    return await _add_version(training.train, check_name(name), request, idempotency_key, prefer)


@_adds_version("POST /v1/models/{ref}/update", Right.FULL, UPDATE, body=documentation.UPDATE)
async def update(
    ref: Ref, request: Request, idempotency_key: Key = None, prefer: Prefer = None
) -> Response:
    """Make a new version from a stored one and more labelled rows."""
    await to_thread(request.app.state.store.resolve, ref)
    return await _add_version(training.update, ref, request, idempotency_key, prefer)


@_adds_version("POST /v1/models/{name}/import", Right.FULL, IMPORT, body=documentation.IMPORT)
async def import_model(
    name: Name, request: Request, idempotency_key: Key = None, prefer: Prefer = None
) -> Response:
    """Make a new version from an export, from summary statistics or from a published score."""
    return await _add_version(
        training.import_model, check_name(name), request, idempotency_key, prefer
    )


@_adds_version("POST /v1/models/{ref}/defaults", Right.FULL, IMPORT, body=documentation.DEFAULTS)
async def set_defaults(
    ref: Ref, request: Request, idempotency_key: Key = None, prefer: Prefer = None
) -> Response:
    """Make a new version that differs from a stored one only in its decision options."""
    return await _add_version(training.set_defaults, ref, request, idempotency_key, prefer)


async def _add_version(
    work: Callable[[Submission], Card],
    ref: str,
    request: Request,
    key: str | None,
    prefer: str | None,
) -> Response:
    state, scope = request.app.state, request.scope
    limits = Limits(**{name: getattr(state.settings, name) for name in Limits.model_fields})
    headers, record_training = dict(scope["headers"]), state.metrics.record_training
    try:
        with ExitStack() as resources:
            if int(headers.get(b"content-length", 0)) > SPOOL_BYTES:
                state.runner.check_room()
            scratch = cache(lambda: resources.enter_context(state.store.scratch()))
            upload = await receive_upload(scope, request.receive, headers, limits, scratch)
            if work is training.train and upload.source.format is not Format.JSON:
                # A mistyped option is refused now, not after a wait in the queue.
                separatrix.plan_for(TRAIN.parse(upload.texts, upload.values).core)
            submission = Submission(state.store.root, ref, upload, limits, key, by=scope["caller"])
            if "respond-async" in (prefer or "").lower():
                job = await state.runner.submit(
                    work,
                    submission,
                    model=submission.name,
                    resources=resources,
                    on_finish=record_training,
                )
                return accepted(job, scope["root_path"])
            card = await _if_light(work, submission) or await state.runner.run(work, submission)
            await to_thread(resources.close)  # Deleting a large upload would stall scoring.
    except Exception:
        record_training("failed")
        raise
    record_training("succeeded")
    location = f"{scope['root_path']}/v1/models/{card['name']}@{card['version']}"
    return json_response(card, 201, location=location)


async def _if_light(work: Callable[[Submission], Card], submission: Submission) -> Card | None:
    """Do small work in a thread, which spares starting a process. None if it proves not small."""
    if submission.upload.source.size <= SPOOL_BYTES:
        tight = {
            name: min(most, getattr(submission.limits, name)) for name, most in LIGHT_LIMITS.items()
        }
        trial = replace(
            submission, limits=submission.limits.model_copy(update=tight), only_if_light=True
        )
        with suppress(TooHeavyError):
            try:
                return await wrap_future(_light_threads.submit(work, trial))
            except LimitError as error:
                limit = "max_" + error.code.removesuffix("_limit")
                if limit not in tight or tight[limit] == getattr(submission.limits, limit):
                    raise
    return None
