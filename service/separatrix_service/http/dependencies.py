"""What routes ask FastAPI for."""

from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Request
from pydantic import BaseModel

from separatrix_service.http.bodies import query_of, receive_upload
from separatrix_service.options import Options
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


async def _given(request: Request) -> Options[Any]:
    return request.scope["declared"].options.parse(query_of(request.scope))


async def _caller(request: Request) -> str | None:
    return request.scope["caller"]


_Own = TypeVar("_Own", bound=BaseModel)  # FastAPI does not look into a generic `type` alias.
Given = Annotated[Options[_Own], Depends(_given)]
"""The query string, read as the options that the route declares."""
Caller = Annotated[str | None, Depends(_caller)]
"""The name of the key that was sent; None on a server without keys."""
StoreDep = Annotated[Store, Depends(_store)]
SettingsDep = Annotated[Settings, Depends(_settings)]
VersionDep = Annotated[Version, Depends(_version)]
UploadDep = Annotated[Upload, Depends(_upload)]
