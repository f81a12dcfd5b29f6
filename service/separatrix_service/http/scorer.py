"""The one way in which /v1 and /v2 have rows scored, and observed."""

from asyncio import to_thread
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

from starlette.types import Scope

from separatrix import Model, SeparatrixError
from separatrix_service.estimate import Allowance, Cost, OutgrownError, spending
from separatrix_service.http.replies import Reply
from separatrix_service.http.shared import Observer
from separatrix_service.jobs.runner import ON_LOOP, Runner
from separatrix_service.limits import Limits
from separatrix_service.options import Options, ScoreOptions
from separatrix_service.scoring import Scored, score
from separatrix_service.scoring.costs import shape_of
from separatrix_service.store import ModelCache, Payload
from separatrix_service.tables import Table
from separatrix_service.versions import Version


class Exchange(Protocol):
    """A request in one protocol's form, which knows how to answer in that form."""

    @property
    def cost(self) -> Cost:
        """What can be told before it is read."""

    def read(self, version: Version, limits: Limits) -> tuple[Options[ScoreOptions], Table]: ...

    def write(self, scored: Scored) -> Reply: ...


type Single = tuple[Hashable, Any, Any]
"""A request of one row: a key that like requests share, the row, and a tag for its answer."""


class Form(Protocol):
    """How small requests with the same line and headers are read, joined and answered."""

    @property
    def ref(self) -> str: ...

    def exchange(self, body: bytes) -> Exchange: ...

    def single(self, body: bytes) -> Single | None: ...

    def joined(self, body: bytes, singles: Sequence[Single]) -> Exchange:
        """One request for all their rows; `body` is that of the first."""

    def each(self, scored: Scored, singles: Sequence[Single]) -> Iterator[bytes]:
        """The JSON that answers each."""


class Scorer:
    def __init__(
        self,
        models: ModelCache[Version],
        runner: Runner,
        limits: Limits,
        observers: Iterable[Observer],
    ) -> None:
        self.limits = limits
        self._models, self._runner, self._observers = models, runner, list(observers)
        self._digesters = [observer.digest for observer in self._observers]

    async def reply(self, scope: Scope, ref: str, exchange: Exchange) -> Reply:
        version = self._models.peek(ref) or await to_thread(self._models.get, ref)
        work, cost = (_answer, version, exchange, self.limits, self._digesters), exchange.cost
        try:
            if not cost.within(ON_LOOP):
                raise OutgrownError(cost)
            reply, rows, digests = spending(Allowance(ON_LOOP), *work)
            self._runner.loop_used = monotonic()
        except OutgrownError as outgrown:
            cost = outgrown.args[0]
        if not cost.within(ON_LOOP):
            reply, rows, digests = await self._runner.ask(cost, *work)
        self._observe(version, digests)
        scope["scored"] = version, rows
        return reply

    def at_once(self, ref: str, exchange: Exchange, together: bool = False) -> Scored | None:
        """Score on the loop; or give None, for a request that has to be put to `reply` instead.

        Rows of several requests `together` are scored only if none can affect another's answer.
        """
        try:
            if (version := self._models.peek(ref)) is None:
                return None
            table, scored = spending(Allowance(ON_LOOP), _scored, version, exchange, self.limits)
        except SeparatrixError, OutgrownError:
            return None
        self._runner.loop_used = monotonic()
        if together and not scored.is_separable(table):
            return None
        self._observe(version, [digest(scored) for digest in self._digesters])
        return scored

    def _observe(self, version: Version, digests: list[Any]) -> None:
        for observer, digest in zip(self._observers, digests, strict=True):
            observer.record(version, digest)


def _answer(
    version: Version, exchange: Exchange, limits: Limits, digesters: list[Callable[[Scored], Any]]
) -> tuple[Reply, int, list[Any]]:
    table, scored = _scored(version, exchange, limits)
    return exchange.write(scored), len(table), [digest(scored) for digest in digesters]


def _scored(version: Version, exchange: Exchange, limits: Limits) -> tuple[Table, Scored]:
    options, table = exchange.read(version, limits)
    return table, score(version, table, options, limits)


def ready_to_score(name: str, number: int, payload: Payload) -> Version:
    """A model prepares much on first use, which is thus done where it is loaded, off the loop."""
    version = Version.from_payload(name, number, payload)
    if isinstance(version.model, Model):
        with suppress(SeparatrixError):  # A request may yet override what fails.
            version.model.rehearse()
    shape_of(version)
    return version
