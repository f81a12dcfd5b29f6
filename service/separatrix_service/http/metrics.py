"""Prometheus metrics. Requests add to plain tallies, and a scrape sums those of every worker."""

import atexit
import threading
import time
import uuid
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
from numpy.typing import NDArray

if TYPE_CHECKING:
    from prometheus_client.core import Metric

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
MAX_DECISION_SERIES = 2_000
_OVERFLOW = ("_other", "_other")  # No model's name starts with an underscore.
_SHARE_SECONDS = 0.25

_Tally = dict[Any, float]
_requests: _Tally = defaultdict(int)  # By route, status and bucket.
_seconds: _Tally = defaultdict(float)  # By route.
_decisions: _Tally = defaultdict(int)  # By model and class.
_trainings: _Tally = defaultdict(int)  # By outcome.
_TALLIES = (_requests, _seconds, _decisions, _trainings)
_own_file: Path | None = None
_publishing = threading.Lock()


def record_request(route: str, status: int, seconds: float) -> None:
    _requests[route, status, bisect_left(BUCKETS, seconds)] += 1
    _seconds[route] += seconds


def record_decisions(model: str, class_names: Sequence[str], decided_codes: NDArray[Any]) -> None:
    """Count scored rows. A code indexes `class_names`; -1 is an abstention."""
    if len(decided_codes) == 1:
        _count_decisions(model, class_names, decided_codes.item(), 1)
        return
    counts = np.bincount(decided_codes + 1)
    for code in np.flatnonzero(counts).tolist():
        _count_decisions(model, class_names, code - 1, counts.item(code))


def _count_decisions(model: str, class_names: Sequence[str], code: int, rows: int) -> None:
    key = model, class_names[code][:100] if code >= 0 else ""
    if len(_decisions) >= MAX_DECISION_SERIES and key not in _decisions:
        key = _OVERFLOW
    _decisions[key] += rows


def record_training(outcome: str) -> None:
    """Count a training, update or import that "succeeded", "failed" or was "cancelled"."""
    _trainings[outcome] += 1


def share_through(folder: Path) -> None:
    """Keep this worker's tallies in `folder`. They outlive it, so that no counter ever falls."""
    global _own_file
    _own_file = path = folder / f"{uuid.uuid4().hex}.json"

    def publish_forever() -> None:
        while True:
            time.sleep(_SHARE_SECONDS)
            _publish(path)

    threading.Thread(target=publish_forever, daemon=True).start()
    atexit.register(_publish, path)


def exposition() -> bytes:
    """Every worker's metrics, in Prometheus's text format."""
    from prometheus_client import generate_latest

    return generate_latest(_Collector())


def _snapshot() -> bytes:
    return orjson.dumps([list(tally.copy().items()) for tally in _TALLIES])


def _publish(path: Path) -> None:
    with _publishing, suppress(OSError):  # A full disk must not stop the next attempt.
        if (snapshot := _snapshot()) != (path.read_bytes() if path.exists() else b""):
            draft = path.with_suffix(".draft")
            draft.write_bytes(snapshot)
            draft.replace(path)


def _totals() -> list[Counter[Any]]:
    snapshots = [_snapshot()]
    if _own_file:
        _publish(_own_file)
        snapshots = [path.read_bytes() for path in _own_file.parent.glob("*.json")]
    totals: list[Counter[Any]] = [Counter() for _ in _TALLIES]
    for snapshot in snapshots:
        for total, entries in zip(totals, orjson.loads(snapshot), strict=True):
            for key, value in entries:
                total[tuple(key) if isinstance(key, list) else (key,)] += value
    return totals


class _Collector:
    def collect(self) -> Iterator[Metric]:
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        def counter(name: str, about: str, labels: list[str], tally: Counter[Any]) -> Metric:
            """Sums over the parts of each key beyond those that `labels` names."""
            sums: Counter[tuple[str, ...]] = Counter()
            for key, count in tally.items():
                sums[tuple(map(str, key[: len(labels)]))] += count
            family = CounterMetricFamily(f"separatrix_{name}", about, labels=labels)
            for values, count in sorted(sums.items()):
                family.add_metric(values, count)
            return family

        requests, seconds, decisions, trainings = _totals()
        yield counter("requests", "Requests answered.", ["route", "status"], requests)
        yield counter("rows", "Rows scored.", ["model"], decisions)
        yield counter("decisions", "Rows by decided class.", ["model", "class"], decisions)
        yield counter("trainings", "Trainings, updates and imports.", ["outcome"], trainings)

        counts: dict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKETS) + 1))
        for (route, _, bucket), count in requests.items():
            counts[route][bucket] += count
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        latency = HistogramMetricFamily(
            "separatrix_request_duration_seconds", "Time to answer.", labels=["route"]
        )
        for route in sorted(counts):
            buckets = list(zip(bounds, accumulate(counts[route]), strict=True))
            latency.add_metric([route], buckets, seconds[route,])
        yield latency
