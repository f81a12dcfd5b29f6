"""The one way in which /v1 and /v2 have rows scored, and observed."""

from asyncio import to_thread
from collections.abc import Iterable
from typing import Any, Protocol

from starlette.types import Scope

from separatrix_service.http.replies import Reply
from separatrix_service.http.shared import Observer
from separatrix_service.limits import Limits
from separatrix_service.options import Options, ScoreOptions
from separatrix_service.scoring import Scored, score
from separatrix_service.store import ModelCache
from separatrix_service.tables import Table
from separatrix_service.versions import Version


class Exchange(Protocol):
    """A request in one protocol's form, which knows how to answer in that form."""

    @property
    def plain_bytes(self) -> float:
        """Its size; infinite if even a small one takes long to read or to answer."""

    def read(self, version: Version, limits: Limits) -> tuple[Options[ScoreOptions], Table]: ...

    def write(self, scored: Scored) -> Reply: ...


class Scorer:
    def __init__(
        self, models: ModelCache[Version], limits: Limits, observers: Iterable[Observer]
    ) -> None:
        self.limits = limits
        self._models, self._observers = models, list(observers)

    async def reply(self, scope: Scope, ref: str, exchange: Exchange) -> Reply:
        version = self._models.peek(ref) or await to_thread(self._models.get, ref)
        if exchange.plain_bytes <= version.light_bytes:
            reply, rows, digests = self._answer(version, exchange)
        else:
            reply, rows, digests = await to_thread(self._answer, version, exchange)
        for observer, digest in zip(self._observers, digests, strict=True):
            observer.record(version, digest)
        scope["scored"] = version, rows
        return reply

    def _answer(self, version: Version, exchange: Exchange) -> tuple[Reply, int, list[Any]]:
        options, table = exchange.read(version, self.limits)
        scored = score(version, table, options, self.limits)
        return (
            exchange.write(scored),
            len(table),
            [observer.digest(scored) for observer in self._observers],
        )
