"""Each version's recent traffic, as a few blocks of sums that slide along with it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import orjson

from separatrix import evidence
from separatrix_service.versions import Version

type Batch = tuple[int, Any, Any, Any, Any]
"""A request's count of rows; then, perhaps of a sample, x, decisions, log-likelihoods and priors.

It is a bare tuple because one is made for every request.
"""
_CELLS_AT_ONCE = 2**20


class Span(NamedTuple):
    """How much is recent."""

    rows: int
    seconds: float


def affordable_rows(version: Version) -> int:
    """As many as are summed in a few milliseconds, which is how long the event loop can wait."""
    model = version.model
    return max(30, _CELLS_AT_ONCE // (len(model.features) + 5 * len(model.classes)))


def thinned(batch: Batch, size: int) -> Batch:
    count, *arrays, priors = batch
    if len(arrays[0]) <= size:
        return batch
    # Not every k-th row, since classes may take turns.
    rows = np.sort(np.random.default_rng(count).choice(len(arrays[0]), size, replace=False))
    x, decided, likelihoods = (None if array is None else array[rows] for array in arrays)
    return count, x, decided, likelihoods, priors


@dataclass(frozen=True)
class Block:
    first: float
    last: float
    scored: int
    """The rows that `traffic` stands for."""
    traffic: evidence.Traffic

    @cached_property
    def encoded(self) -> bytes:
        state = vars(self) | {"traffic": vars(self.traffic)}
        return orjson.dumps(state, option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def decoded(cls, state: dict[str, Any]) -> Block:
        traffic = evidence.Traffic.restore(state["traffic"])
        return cls(state["first"], state["last"], state["scored"], traffic)

    def __add__(self, other: Block) -> Block:
        times = min(self.first, other.first), max(self.last, other.last)
        return Block(*times, self.scored + other.scored, self.traffic + other.traffic)


@dataclass(slots=True)
class Window:
    """Of one version in one worker."""

    span: Span
    blocks: list[Block] = field(default_factory=list)
    seen: int = 0

    def add(self, version: Version, batches: Sequence[Batch], since: float) -> None:
        """A request is never split between blocks: half of a sorted file is no fair sample."""
        baseline, width = evidence.Baseline(version.model), len(version.model.features)
        most = self.span.rows / min(10, 2 + 10_000 // width)
        counts, xs, decided, likelihoods, priors = zip(*batches, strict=True)
        sizes = np.fromiter(map(len, xs), np.intp)
        starts = np.unique((sizes.cumsum() - sizes) // most, return_index=True)[1].tolist()
        for part in map(slice, starts, [*starts[1:], None], strict=True):
            arrays = [np.concatenate(xs[part]), np.concatenate(decided[part])]
            if likelihoods[0] is not None:
                each = [one if one.ndim == 1 else one.mean(axis=0) for one in priors[part]]
                arrays += [np.concatenate(likelihoods[part]), sizes[part] @ np.array(each)]
            block = Block(since, time.time(), sum(counts[part]), baseline.summarise(*arrays))
            self.seen += block.traffic.rows
            if self.blocks and self._has_room(self.blocks[-1], block, most):
                block += self.blocks.pop()
            self.blocks.append(block)
        self.blocks = recent(self.blocks, self.span)

    def _has_room(self, block: Block, more: Block, most: float) -> bool:
        return block.traffic.rows < most and more.last - block.first < self.span.seconds / 30

    @property
    def size(self) -> int:
        return sum(len(block.encoded) for block in self.blocks)

    def state(self) -> dict[str, Any]:
        return {"seen": self.seen, "blocks": [orjson.Fragment(b.encoded) for b in self.blocks]}


def recent(blocks: Iterable[Block], span: Span) -> list[Block]:
    """The newest blocks that fill the span, oldest first."""
    kept, rows, oldest = list[Block](), 0, time.time() - span.seconds
    for block in reversed(sorted(blocks, key=lambda block: block.last)):  # noqa: C413
        if rows < span.rows and block.last > oldest:
            kept.append(block)
            rows += block.traffic.rows
    return kept[::-1]


class Monitored(evidence.Reading):
    """`sampled_rows` is given if only so many of the `rows` were summed."""

    model: str
    version: int
    sampled_rows: int | None
    since: str | None


def monitored(version: Version, windows: Sequence[dict[str, Any]], span: Span) -> Monitored:
    """From the state of each worker's window."""
    baseline = evidence.Baseline(version.model)
    blocks = recent((Block.decoded(one) for window in windows for one in window["blocks"]), span)
    whole = reduce(add, blocks) if blocks else Block(0, 0, 0, baseline.no_traffic())
    found = evidence.reading(baseline, whole.traffic, sum(window["seen"] for window in windows))
    since = datetime.fromtimestamp(whole.first, UTC).isoformat(timespec="seconds")
    return {
        "model": version.name,
        "version": version.number,
        "since": since if blocks else None,
        "sampled_rows": found["rows"] if found["rows"] < whole.scored else None,
        **found,
        "rows": whole.scored,
        "features": _by_column(version, found["features"]),
    }


def _by_column(version: Version, terms: dict[str, Any]) -> dict[str, Any]:
    """A category is shown by the level whose share moved most."""
    schema, columns = version.schema, dict[str, Any]()
    for term, block in zip(version.model.features, schema.blocks, strict=True):
        if term in terms:
            name = schema.features[block]
            columns[name] = max(columns.get(name, terms[term]), terms[term], key=prominence)
    return columns


def prominence(feature: Any) -> tuple[bool, float]:
    return feature["drifted"], abs(feature["shift"] or 0)
