"""Routes that add a version: train, update and import."""

from asyncio import CancelledError, to_thread
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import Annotated

from fastapi import Header, Request, Response

import separatrix
from separatrix_service import training
from separatrix_service.estimate import Allowance, OutgrownError, spending
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.bodies import SPOOL_BYTES, receive_upload, upload_cost
from separatrix_service.http.dependencies import Name, Ref
from separatrix_service.http.job_routes import JobView, accepted
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.http.shapes import ModelCard
from separatrix_service.jobs.runner import ON_LOOP
from separatrix_service.options import IMPORT, TRAIN, UPDATE
from separatrix_service.store import Card, check_name
from separatrix_service.tables import Format
from separatrix_service.training import Submission
from separatrix_service.uploads import Upload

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
    limits = state.settings.limits
    headers, record_training = dict(scope["headers"]), state.metrics.record_training
    try:
        with ExitStack() as resources:
            if int(headers.get(b"content-length", 0)) > SPOOL_BYTES:
                state.runner.check_room()
            scratch = cache(lambda: resources.enter_context(state.store.scratch()))
            upload = await receive_upload(scope, request.receive, headers, limits, scratch)
            cost = upload_cost(upload)
            if work is training.train and upload.source.format is not Format.JSON:
                # A mistyped option is refused now, not after a wait in the queue.
                with suppress(OutgrownError):
                    spending(Allowance(ON_LOOP), _check_options, upload)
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
            card = await state.runner.fit(cost, work, submission)
            with suppress(CancelledError):  # The version is stored, so that is the answer.
                await to_thread(resources.pop_all().close)  # Deleting a large upload takes time.
    except Exception:
        record_training("failed")
        raise
    record_training("succeeded")
    location = f"{scope['root_path']}/v1/models/{card['name']}@{card['version']}"
    return json_response(card, 201, location=location)


def _check_options(upload: Upload) -> None:
    separatrix.plan_for(TRAIN.parse(upload.texts, upload.values).core)
