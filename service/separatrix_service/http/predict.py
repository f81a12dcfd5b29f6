"""The scoring route. It is served ahead of FastAPI's router, which would triple its cost."""

import json
from asyncio import to_thread
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from separatrix_service.http.bodies import receive_upload
from separatrix_service.http.metrics import record_decisions
from separatrix_service.limits import Limits
from separatrix_service.options import PREDICT
from separatrix_service.scoring import Scored, score
from separatrix_service.store import ModelCache
from separatrix_service.tables import Format, write_table
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

Reply = tuple[bytes, list[tuple[bytes, bytes]]]
_JSON = Format.JSON
_JSON_TYPE = (b"content-type", b"application/json")
_ANSWER_FORMATS = (Format.JSON, Format.CSV, Format.TSV, Format.ARROW, Format.PARQUET)


class Predictor:
    """An ASGI app that answers `POST /v1/models/{ref}/predict`, and hands all else to `app`."""

    def __init__(self, app: ASGIApp, models: ModelCache[Version], limits: Limits) -> None:
        self._app, self._models, self._limits = app, models, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (ref := _scored_ref(scope["path"])) is None:
            await self._app(scope, receive, send)
            return
        body, headers = await self.reply(ref, scope, receive)
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def reply(self, ref: str, scope: Scope, receive: Receive) -> Reply:
        headers = dict(scope["headers"])
        version = self._models.peek(ref) or await to_thread(self._models.get, ref)
        upload = await receive_upload(scope, receive, headers, self._limits)
        source, format = upload.source, _accepted(headers.get(b"accept"))
        if source.format is _JSON and format is _JSON and source.size <= version.light_bytes:
            scored, reply = self._answer(version, upload, format)
        else:
            scored, reply = await to_thread(self._answer, version, upload, format)
        record_decisions(version.name, version.model.classes, scored.answer.decided)
        return reply

    def _answer(self, version: Version, upload: Upload, format: Format) -> tuple[Scored, Reply]:
        options, table = upload.read(PREDICT, self._limits, version.scoring_hints)
        scored = score(version, table, options, self._limits)
        if format is _JSON:
            return scored, (scored.to_json(), [_JSON_TYPE])
        text = format in (Format.CSV, Format.TSV)
        headers = {
            "content-type": f"{format}; charset=utf-8" if text else format,
            "separatrix-model": version.name,
            "separatrix-version": str(version.number),
        }
        if warnings := scored.answer.warnings:
            # ASCII JSON, so that no name can break the header; short, as proxies limit its size.
            told = [{"code": code, "message": message[:150]} for code, message in warnings]
            headers["separatrix-warnings"] = json.dumps(told)
        body = write_table(scored.to_columns(mark_incomplete=True), format)
        return scored, (body, [(name.encode(), value.encode()) for name, value in headers.items()])


@lru_cache(maxsize=1024)
def _scored_ref(path: str) -> str | None:
    match path.split("/"):
        case ["", "v1", "models", ref, "predict"] if ref:
            return ref
    return None


@lru_cache(maxsize=64)
def _accepted(accept: bytes | None) -> Format:
    """The format that the client likes best; JSON if it names none that answers come in."""
    liked = {}
    for item in (accept or b"").decode("latin-1").lower().replace(" ", "").split(","):
        if (media_type := item.partition(";")[0]) in _ANSWER_FORMATS:
            # Qualities are written 0, 0.x or 1, so they sort as text.
            liked[Format(media_type)] = item.partition(";q=")[2] or "1"
    return max(liked, key=liked.__getitem__, default=_JSON)
