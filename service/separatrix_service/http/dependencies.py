"""What routes ask FastAPI for."""

from typing import Annotated, Any

import orjson
from fastapi import Depends, Path, Request, Response

from separatrix_service.http.bodies import receive_upload
from separatrix_service.settings import Settings
from separatrix_service.store import Store
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

Name = Annotated[str, Path(description="A model's name.", examples=["demo"])]
Ref = Annotated[
    str,
    Path(description="A model's name, for its active version; or `name@3`.", examples=["demo"]),
]


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _settings(request: Request) -> Settings:
    return request.app.state.settings


def _version(ref: Ref, request: Request) -> Version:
    return request.app.state.models.get(ref)


async def _upload(request: Request) -> Upload:
    scope, settings = request.scope, request.app.state.settings
    return await receive_upload(scope, request.receive, dict(scope["headers"]), settings)


StoreDep = Annotated[Store, Depends(_store)]
SettingsDep = Annotated[Settings, Depends(_settings)]
VersionDep = Annotated[Version, Depends(_version)]
UploadDep = Annotated[Upload, Depends(_upload)]


def json_response(content: Any, status: int = 200, **headers: str) -> Response:
    """The content is plain data already, so FastAPI's validation and encoding are skipped."""
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, headers, "application/json")
