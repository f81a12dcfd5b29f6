"""The one way in which /v1 and /v2 have rows scored, and observed."""

from asyncio import to_thread
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

import numpy as np
from starlette.types import Scope

from separatrix import Model, SeparatrixError
from separatrix_service.estimate import Allowance, Cost, OutgrownError, spending
from separatrix_service.http.replies import Reply
from separatrix_service.http.shared import Observer
from separatrix_service.jobs.runner import ON_LOOP, Runner
from separatrix_service.limits import Limits
from separatrix_service.options import PREDICT, Options, ScoreOptions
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

    def layout(self, scored: Scored) -> Any:
        """What `write` needs, worked out once for all the requests that were scored together."""

    def write(self, layout: Any, rows: slice | None) -> Reply:
        """The answer for its own `rows`, or for all."""


type Opened = tuple[str, Callable[[bytes], Exchange]]
"""A ref, and a function from a body to its exchange."""
type _Read = tuple[int, Exchange, Table, Options[ScoreOptions], Version]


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

    def at_once(self, questions: Sequence[tuple[str, Exchange]]) -> list[Reply | None]:
        """Answers to small requests, by ref; None for any that has to be put to `reply` instead.

        Those with the same version, options and columns are scored as one table.
        """
        versions: dict[str, Version | None] = {}
        groups: dict[Hashable, list[_Read]] = {}
        for place, (ref, exchange) in enumerate(questions):
            try:
                if version := versions.get(ref) or versions.setdefault(ref, self._models.peek(ref)):
                    options, table = exchange.read(version, self.limits)
                    key: Hashable = place
                    # How text is read depends on the text around it.
                    if options.own is PREDICT.defaults and not table.coded:
                        decision = repr(options.core) if options.core else None
                        key = version, type(exchange), table.names, table.named, decision
                    groups.setdefault(key, []).append((place, exchange, table, options, version))
            except SeparatrixError:
                pass
        replies: list[Reply | None] = [None] * len(questions)
        for group in groups.values():
            self._together(group, replies)
        self._runner.loop_used = monotonic()
        return replies

    def _together(self, group: list[_Read], replies: list[Reply | None]) -> None:
        _, first, table, options, version = group[0]
        if len(group) > 1:
            numbers = np.concatenate([read[2].numbers for read in group])
            table = Table(table.names, numbers, {}, range(1, len(numbers) + 1), table.named)
        try:
            scored = spending(Allowance(ON_LOOP), score, version, table, options, self.limits)
        except SeparatrixError, OutgrownError:
            scored = None
        if scored and (len(group) == 1 or scored.is_separable):
            layout, stop = first.layout(scored), 0
            for place, exchange, own, _, _ in group:
                rows = slice(stop, stop := stop + len(own.numbers))
                replies[place] = exchange.write(layout, rows if len(group) > 1 else None)
            self._observe(version, [digest(scored) for digest in self._digesters])
        elif half := len(group) // 2:
            self._together(group[:half], replies)
            self._together(group[half:], replies)

    def _observe(self, version: Version, digests: list[Any]) -> None:
        for observer, digest in zip(self._observers, digests, strict=True):
            observer.record(version, digest)


def _answer(
    version: Version, exchange: Exchange, limits: Limits, digesters: list[Callable[[Scored], Any]]
) -> tuple[Reply, int, list[Any]]:
    options, table = exchange.read(version, limits)
    scored = score(version, table, options, limits)
    reply = exchange.write(exchange.layout(scored), None)
    return reply, len(table), [digest(scored) for digest in digesters]


def ready_to_score(name: str, number: int, payload: Payload) -> Version:
    """A model prepares much on first use, which is thus done where it is loaded, off the loop."""
    version = Version.from_payload(name, number, payload)
    if isinstance(version.model, Model):
        with suppress(SeparatrixError):  # A request may yet override what fails.
            version.model.rehearse()
    shape_of(version)
    return version
