"""Routes that put questions to a version."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from separatrix_service import estimate, scoring
from separatrix_service.errors import NotAcceptableError
from separatrix_service.estimate import Cost
from separatrix_service.http import documentation
from separatrix_service.http.access import Headers, Right
from separatrix_service.http.bodies import JSON_TYPES, receive_upload, upload_cost
from separatrix_service.http.dependencies import (
    Given,
    Ref,
    SettingsDep,
    StoreDep,
    UploadDep,
    VersionDep,
)
from separatrix_service.http.replies import JSON_FIELD, Reply, json_response, preferred
from separatrix_service.http.routes import Routes
from separatrix_service.http.scorer import Form, Single
from separatrix_service.http.shapes import Analysis, Answer, Prevalence
from separatrix_service.limits import Limits
from separatrix_service.options import (
    ANALYSIS,
    PREDICT,
    PREVALENCE,
    NoOptions,
    Options,
    ScoreOptions,
    Texts,
)
from separatrix_service.scoring import Scored
from separatrix_service.tables import Format, Source, Table, write_table
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
TABLE_FORMATS = (Format.CSV, Format.TSV, Format.ARROW, Format.ARROW_FILE, Format.PARQUET)
_JSON = Format.JSON

routes = Routes("Scoring", refusals=(404, 409, 413, 503))


def _express(headers: Headers, texts: Texts, ref: str) -> Form | None:
    kind = headers.get(b"content-type", b"").lower().replace(b" ", b"")
    with suppress(NotAcceptableError):
        if kind.removesuffix(b";charset=utf-8") in JSON_TYPES and _wanted(headers) is _JSON:
            return PredictionForm(ref, texts)
    return None


def _wanted(headers: Headers) -> Format:
    return preferred(headers.get(b"accept", b"").decode("latin-1"), _JSON, *TABLE_FORMATS)


@routes.declare(
    "POST /v1/models/{ref}/predict",
    Right.PREDICT,
    PREDICT,
    body=documentation.PREDICT,
    answer=Answer,
    media=TABLE_FORMATS,
    refusals=[406],
    express=_express,
)
async def predict(request: Request, ref: Ref) -> Reply:
    """Score rows, under the stored decision options or those of this request."""
    scope = request.scope
    scorer, headers = scope["app"].state.scorer, dict(scope["headers"])
    format = _wanted(headers)
    upload = await receive_upload(scope, request.receive, headers, scorer.limits)
    return await scorer.reply(scope, ref, Prediction(upload, format))


@dataclass(slots=True)
class Prediction:
    upload: Upload
    format: Format

    @property
    def cost(self) -> Cost:
        cost = upload_cost(self.upload)
        return cost if self.format is _JSON else cost.plus(estimate.ANY_FILE)

    def read(self, version: Version, limits: Limits) -> tuple[Options[ScoreOptions], Table]:
        return self.upload.read(PREDICT, limits, version.scoring_hints)

    def write(self, scored: Scored) -> Reply:
        if (format := self.format) is _JSON:
            return Reply(scored.to_json(), [JSON_FIELD])
        headers = {
            "content-type": f"{format}; charset=utf-8" if format.startswith("text/") else format,
            "separatrix-model": scored.version.name,
            "separatrix-version": str(scored.version.number),
        }
        if warnings := scored.answer.warnings:
            # ASCII JSON, so that no name can break the header; short, as proxies limit its size.
            told = [{"code": code, "message": message[:150]} for code, message in warnings]
            headers["separatrix-warnings"] = json.dumps(told)
        return Reply.of(write_table(scored.to_columns(), format), headers)


class _OneRow(msgspec.Struct, gc=False):
    rows: tuple[msgspec.Raw]


_find_row = msgspec.json.Decoder(_OneRow).decode
_find_cells = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class PredictionForm(NamedTuple):
    """Requests are alike if they differ only in their row, so they are joined as text."""

    ref: str
    texts: Texts

    def exchange(self, body: bytes) -> Prediction:
        return Prediction(Upload(Source(body, _JSON), self.texts, {}), _JSON)

    def single(self, body: bytes) -> Single | None:
        try:
            row = bytes(_find_row(body).rows[0])
            # A record that lacks a column must not be lent it by another.
            names = _find_cells(row) if row.startswith(b"{") else ()
        except msgspec.DecodeError, UnicodeError, RecursionError:
            return None
        around = body.split(row)
        return ((*around, *names), row, None) if len(around) == 2 else None

    def joined(self, body: bytes, singles: Sequence[Single]) -> Prediction:
        return self.exchange(body.replace(singles[0][1], b",".join([one[1] for one in singles])))

    def each(self, scored: Scored, singles: Sequence[Single]) -> Iterator[bytes]:
        return scored.each_as_json()


@routes.declare(
    "POST /v1/models/{ref}/prevalence",
    Right.PREDICT,
    PREVALENCE,
    body=documentation.PREVALENCE,
    answer=Prevalence,
)
def prevalence(version: VersionDep, upload: UploadDep, settings: SettingsDep) -> Response:
    """The class shares of unlabelled rows, by maximum likelihood, with 95% intervals."""
    return json_response(scoring.prevalence(version, upload, settings))


@routes.declare("GET /v1/models/{ref}/analysis", Right.FULL, ANALYSIS, answer=Analysis)
def analysis(version: VersionDep, given: Given[NoOptions]) -> Response:
    """The statistical study. A part that cannot be computed has `error`, and spares the rest."""
    return json_response(scoring.analysis(version, given.core))


@routes.declare("GET /v1/models/{ref}/report", Right.FULL, ANALYSIS, media=["text/html"])
def report(version: VersionDep, given: Given[NoOptions], store: StoreDep) -> Response:
    """The study as one self-contained page."""
    page = scoring.report(version, store.card(f"{version.name}@{version.number}"), given.core)
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})
