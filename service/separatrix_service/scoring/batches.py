"""Score files of any size, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from separatrix import Model, Notice
from separatrix_service.options import Options, ScoreOptions
from separatrix_service.scoring.answers import score
from separatrix_service.scoring.rows import encoded
from separatrix_service.tables import Partition
from separatrix_service.tables.reading import BATCH_CELLS
from separatrix_service.versions import Version

ESTIMATE_CELLS = 2**22


class Batch(NamedTuple):
    columns: dict[str, Any]
    decided: Any
    warnings: list[Notice]
    source_bytes: int


def score_partition(
    partition: Partition, version: Version, options: Options[ScoreOptions]
) -> Iterator[Batch]:
    # With many classes the answer is wider than the table, so it sets the size of a batch.
    widening = max(1, len(version.model.classes) // len(version.model.features))
    for table in partition.batches(BATCH_CELLS // widening):
        scored = score(version, table, options, partition.limits)
        columns, answer = scored.to_columns(), scored.answer
        # A file's columns are fixed before its last row is seen, so they cannot depend on the rows.
        columns.pop("incomplete", None)
        columns.pop("out_of_range", None)
        if isinstance(version.model, Model) and not options.core.get("outputs"):
            columns["out_of_range"] = scored.flags(answer.far_rows)
        yield Batch(columns, answer.decided, answer.warnings, table.source_bytes)


def with_fixed_priors(
    partitions: Sequence[Partition], version: Version, options: Options[ScoreOptions]
) -> tuple[Options[ScoreOptions], list[Notice]]:
    """Replace `priors=estimate` by one estimate for all batches, from a pass that samples them."""
    model = version.model
    if not isinstance(model, Model) or not model.rule.override(options.core).estimates_priors:
        return options, []
    rng, limit = np.random.default_rng(0), max(2_000, ESTIMATE_CELLS // len(model.features))
    sample, keys = np.empty((0, len(model.features))), np.empty(0)
    for partition in partitions:
        for table in partition.batches():
            x, _ = encoded(version, table, options.own, partition.limits)
            keys = np.append(keys, rng.random(len(x)))
            kept = np.sort(keys.argsort()[:limit])
            sample, keys = np.vstack([sample, x])[kept], keys[kept]
    estimate = model.prevalence(sample)
    priors = dict(zip(model.classes, estimate.shares.tolist(), strict=True))
    shown = ", ".join(f"{name!r} {share:.3g}" for name, share in list(priors.items())[:10])
    told = Notice("estimated_priors", f"Estimated from {estimate.rows:,} rows: {shown}.")
    return Options(options.own, options.core | {"priors": priors}), [told, *estimate.warnings]
