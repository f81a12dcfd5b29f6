"""Watch scored rows. A request only leaves its arrays here; they are summed a moment later."""

import asyncio
import heapq
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

lazy from prometheus_client.core import GaugeMetricFamily, Metric

from separatrix import SeparatrixError, ZoneAnswer
from separatrix_service.monitoring import (
    Batch,
    Monitored,
    Span,
    Window,
    affordable_rows,
    monitored,
    prominence,
    thinned,
)
from separatrix_service.scoring import Scored
from separatrix_service.settings import Settings
from separatrix_service.store import ModelCache
from separatrix_service.versions import Version

WAIT_SECONDS = 0.25
SHARE, BURST_SECONDS = 0.01, 0.05
"""Summing may take this share of the time, after such a burst. Meanwhile only new rows wait."""
MANY_REQUESTS, MANY_VERSIONS = 256, 8
MOST_BYTES = 2**22
"""Of one worker's sums. Past this, the versions that were scored longest ago are forgotten."""
IDLE_SECONDS = 300
"""After which a version that is not active has no gauges, so that a rollback ends its alerts."""
GAUGED = 20
"""Classes or features of one version."""
GAUGES = frozendict(
    rows=("Recent rows that the other gauges describe.", ()),
    undecided=("Share of rows without a class.", ()),
    out_of_range=("Share of rows with a value far beyond what training saw.", ()),
    warning=("1 while the monitor gives this warning.", ("code",)),
    prior=("Mean of the priors applied.", ("class",)),
    prevalence=("Estimated share of the class.", ("class",)),
    prevalence_lower=("Its lower 95% limit.", ("class",)),
    prevalence_upper=("Its upper 95% limit.", ("class",)),
    shift=("In within-class SDs, after allowing for the class mix.", ("feature",)),
    missing=("Share of rows that lack the feature.", ("feature",)),
)


@dataclass(slots=True)
class _Waiting:
    since: float
    enough: int
    rows: int = 0
    batches: list[Batch] = field(default_factory=list)

    def shed(self) -> None:
        """Let go of the requests that newer ones have made needless."""
        self.rows = 0
        for kept, batch in enumerate(reversed(self.batches), 1):
            self.rows += batch[0]
            if self.rows >= self.enough:
                del self.batches[:-kept]
                break


class Monitor:
    def __init__(self, models: ModelCache[Version], settings: Settings) -> None:
        self._models = models
        self._span = Span(settings.monitor_rows, settings.monitor_days * 86_400)
        self._waiting: dict[Version, _Waiting] = {}
        self._windows: dict[str, Window] = {}  # The one scored longest ago comes first.
        self._bytes = 0
        self._rested_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._gauged: dict[tuple[Any, ...], Monitored] = {}

    @staticmethod
    def digest(scored: Scored) -> Batch:
        x, answer = scored.x, scored.answer
        if isinstance(answer, ZoneAnswer):
            batch: Batch = len(x), x, answer.decided, None, None
        else:
            batch = len(x), x, answer.decided, answer.log_likelihood, answer.priors
        if len(x) > 30 and len(x) > 2 * (size := min(10_000, affordable_rows(scored.version))):
            return thinned(batch, size)  # The whole is too large to hold on to.
        return batch

    def record(self, version: Version, digest: Batch) -> None:
        if (waiting := self._waiting.get(version)) is None:
            if not self._span.rows:
                return
            if len(self._waiting) == MANY_VERSIONS:
                self._sum_up(next(iter(self._waiting)))
            enough = min(self._span.rows, affordable_rows(version))
            waiting = self._waiting[version] = _Waiting(time.time(), enough)
            self._timer = self._timer or self._call_later()
        waiting.batches.append(digest)
        waiting.rows += digest[0]
        if waiting.rows > 2 * waiting.enough:
            waiting.shed()
        elif (count := len(waiting.batches)) >= MANY_REQUESTS and waiting.rows < 16 * count:
            self._sum_up(version)  # Thousands of tiny requests at once would stall the others.

    def flush(self, version: Version) -> None:
        if version in self._waiting:
            self._sum_up(version)

    def _call_later(self) -> asyncio.TimerHandle:
        def tick() -> None:
            self._timer = None
            self._catch_up()
            self._timer = self._call_later() if self._waiting else None

        return asyncio.get_running_loop().call_later(WAIT_SECONDS, tick)

    def _catch_up(self) -> None:
        while self._waiting and (now := time.monotonic()) > self._rested_at:
            start = time.thread_time()
            self._sum_up(next(iter(self._waiting)))
            earliest = max(self._rested_at, now - BURST_SECONDS / SHARE)
            self._rested_at = earliest + (time.thread_time() - start) / SHARE

    def _sum_up(self, version: Version) -> None:
        waiting = self._waiting.pop(version)
        if waiting.rows > waiting.enough:
            waiting.shed()
            waiting.batches = [thinned(batch, waiting.enough) for batch in waiting.batches]
        window = self._windows.pop(ref := version.ref, None) or Window(self._span)
        self._bytes -= window.size
        window.add(version, waiting.batches, waiting.since)
        self._windows[ref] = window
        self._bytes += window.size
        while self._bytes > MOST_BYTES and len(self._windows) > 1:
            self._bytes -= self._windows.pop(next(iter(self._windows))).size

    def state(self) -> Any:
        self._catch_up()
        return {ref: window.state() for ref, window in self._windows.items()}

    def reading(self, version: Version, states: Sequence[Any]) -> Monitored:
        return monitored(version, _windows(states, version.ref), self._span)

    def metrics(self, states: Sequence[Any]) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(
                f"separatrix_monitor_{name}", about, labels=["model", "version", *labels]
            )
            for name, (about, labels) in GAUGES.items()
        }
        for found in self._in_use(states):
            for name, labels, value in _gauges(found):
                if value is not None:
                    texts = found["model"], str(found["version"]), *labels
                    families[name].add_metric(texts, value)
        yield from families.values()

    def _in_use(self, states: Sequence[Any]) -> list[Monitored]:
        """A reading is worked out again only after more rows, or once an hour as rows age."""
        now, readings, resolve = time.time(), {}, self._models.resolve
        for ref in sorted({ref for state in states for ref in state}):
            windows = _windows(states, ref)
            last = max((block["last"] for one in windows for block in one["blocks"]), default=0)
            with suppress(SeparatrixError):  # It may have been deleted.
                stored = resolve(ref)
                if stored and (now - last < IDLE_SECONDS or stored == resolve(stored.name)):
                    key = ref, sum(one["seen"] for one in windows), now // 3600
                    known = self._gauged.get(key)
                    readings[key] = known or self.reading(self._models.get(ref), states)
        self._gauged = readings
        return list(readings.values())


def _windows(states: Sequence[Any], ref: str) -> list[Any]:
    return [state[ref] for state in states if ref in state]


def _gauges(found: Any) -> Iterator[tuple[str, list[str], float | None]]:
    for name in "rows", "undecided", "out_of_range":
        yield name, [], found[name]
    for code in "prevalence_differs", "drift":
        yield "warning", [code], any(warning["code"] == code for warning in found["warnings"])
    priors, shares = found["priors"] or {}, found["prevalence"] or {}
    for name in heapq.nlargest(
        GAUGED, priors, lambda name: abs(shares.get(name, 0) - priors[name])
    ):
        yield "prior", [name], priors[name]
        if shares:
            yield "prevalence", [name], shares[name]
            yield "prevalence_lower", [name], found["interval"][name][0]
            yield "prevalence_upper", [name], found["interval"][name][1]
    features = found["features"]
    for name in heapq.nlargest(GAUGED, features, lambda name: prominence(features[name])):
        yield "shift", [name], features[name]["shift"]
    for name in heapq.nlargest(GAUGED, features, lambda name: features[name]["missing"] or 0):
        yield "missing", [name], features[name]["missing"]
