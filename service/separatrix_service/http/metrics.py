"""Prometheus metrics. They are plain tallies, because the library's own counters take locks."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
lazy from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from separatrix_service.scoring import Scored
from separatrix_service.versions import Version

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
MAX_DECISION_SERIES = 2_000
_OVERFLOW = ("_other", "_other")  # No model's name starts with an underscore.

type Tally = dict[tuple[Any, ...], float]


class Metrics:
    def __init__(self) -> None:
        self._requests: Tally = defaultdict(int)  # By route, status and bucket.
        self._seconds: Tally = defaultdict(float)  # By route.
        self._decisions: Tally = defaultdict(int)  # By model and class.
        self._trainings: Tally = defaultdict(int)  # By outcome.

    def record_request(self, route: str, status: int, seconds: float, count: int = 1) -> None:
        self._requests[route, status, bisect_left(BUCKETS, seconds)] += count
        self._seconds[route,] += seconds * count

    def record_training(self, outcome: str) -> None:
        """Count a training, update or import that "succeeded", "failed" or was "cancelled"."""
        self._trainings[outcome,] += 1

    @staticmethod
    def digest(scored: Scored) -> list[tuple[int, int]]:
        """Rows by the position of their class, which is -1 for an abstention."""
        if len(decided := scored.answer.decided) <= 64:
            codes = decided.tolist()
            return [(code, codes.count(code)) for code in set(codes)]
        counts = np.bincount(decided + 1)
        return [(code - 1, counts.item(code)) for code in counts.nonzero()[0].tolist()]

    def record(self, version: Version, digest: list[tuple[int, int]]) -> None:
        for code, rows in digest:
            key = version.name, version.model.classes[code][:100] if code >= 0 else ""
            if len(self._decisions) >= MAX_DECISION_SERIES and key not in self._decisions:
                key = _OVERFLOW
            self._decisions[key] += rows

    def state(self) -> Any:
        tallies = self._requests, self._seconds, self._decisions, self._trainings
        return [list(tally.items()) for tally in tallies]

    def metrics(self, states: Sequence[Any]) -> Iterator[Metric]:
        requests, seconds, decisions, trainings = (
            [entry for tally in tallies for entry in tally] for tallies in zip(*states, strict=True)
        )
        for name, about, labels, entries in (
            ("requests", "Requests answered.", ["route", "status"], requests),
            ("rows", "Rows scored.", ["model"], decisions),
            ("decisions", "Rows by decided class.", ["model", "class"], decisions),
            ("trainings", "Trainings, updates and imports.", ["outcome"], trainings),
        ):
            family = CounterMetricFamily(f"separatrix_{name}", about, labels=labels)
            for values, count in sorted(_summed(entries, slice(len(labels))).items()):
                family.add_metric([*map(str, values)], count)
            yield family

        counts = _summed(requests, slice(None, None, 2))
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        latency = HistogramMetricFamily(
            "separatrix_request_duration_seconds", "Time to answer.", labels=["route"]
        )
        for (route,), total in sorted(_summed(seconds, slice(1)).items()):
            rising = accumulate(counts[route, bucket] for bucket in range(len(bounds)))
            latency.add_metric([route], list(zip(bounds, rising, strict=True)), total)
        yield latency


def _summed(entries: list[Any], kept: slice) -> Counter[tuple[Any, ...]]:
    sums: Counter[tuple[Any, ...]] = Counter()
    for key, value in entries:
        sums[tuple(key[kept])] += value
    return sums
