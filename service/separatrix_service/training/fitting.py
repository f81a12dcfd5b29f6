"""From tables to a model: in memory while they are small, and from mergeable summaries if not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain

lazy import pyarrow as pa

import separatrix
from separatrix import Dataset, Folds, Notice, Plan, Progress, SeparatrixError
from separatrix_service import estimate
from separatrix_service.cluster import Cluster
from separatrix_service.limits import Limits
from separatrix_service.options import Options, TrainOptions
from separatrix_service.tables import (
    ColumnHints,
    ColumnOptions,
    Partition,
    Schema,
    Source,
    Table,
    TableProfile,
    check_shape,
    empty_table,
    labelled,
    partitions,
)
from separatrix_service.training.summaries import Scan, Scanned, scan_partition
from separatrix_service.versions import Version, dataset_of

SMALL_CELLS = 2**22
"""Tables up to this size are fitted whole; larger ones are streamed if the options allow."""
HELD_CELLS = 200_000_000
"""The most that is read into memory, for options that need every row."""
STREAMED_FEATURES = 2_000


def fit_tables(
    data: Table | Sequence[Source],
    options: Options[TrainOptions],
    limits: Limits,
    progress: Progress,
    cluster: Cluster | None = None,
) -> Version:
    plan = separatrix.plan_for(options.core)
    limits.check("max_folds", plan.folds, "folds", "Use fewer")
    limits.check("max_replicates", plan.options.bootstrap, "bootstrap replicates", "Use fewer")
    limits.check("max_landmarks", plan.options.landmarks or 0, "landmarks", "Use fewer")
    own = without_id(options.own)
    job = _Job(data, own, plan, limits, progress, cluster)
    rows, profile, schema, notices = job.read()
    model = separatrix.train(
        rows, options.core, progress=lambda f, stage: progress(0.6 + 0.4 * f, stage)
    )
    stated = options.own.model_dump(include={*ColumnOptions.model_fields, "id"}, exclude_none=True)
    stated |= {"groups": schema.groups} if schema.groups else {}
    return Version(model, schema, stated, rows=profile.rows + profile.unlabelled).with_warnings(
        notices
    )


def without_id(own: TrainOptions) -> TrainOptions:
    """The options with `id` among the columns that are no features."""
    if own.id is None or own.features is not None:
        return own
    return own.model_copy(update={"exclude": [*(own.exclude or ()), own.id]})


type _Read = tuple[Dataset | Folds, TableProfile, Schema, list[Notice]]


@dataclass
class _Job:
    data: Table | Sequence[Source]
    own: TrainOptions
    plan: Plan
    limits: Limits
    progress: Progress
    cluster: Cluster | None

    def read(self) -> _Read:
        """What the core trains on, the columns that it came from, and what was left out."""
        if isinstance(self.data, Table):
            return self._whole([self.data])
        # Tuning a small table on a cluster would give other folds, and so perhaps another model.
        small = 0 if self.cluster and not self.plan.is_tuned else SMALL_CELLS
        tables = self._tables()
        first, is_all = _take(tables, small)
        if is_all:
            return self._whole(first)
        refusal = separatrix.needs_rows(self.plan.row_options)
        if not self.plan.row_options:
            try:
                return self._streamed(first, tables)
            except SeparatrixError as error:
                if error.code != refusal.code:
                    raise
                refusal, first, tables = error, [], self._tables()
        rest, is_all = _take(tables, min(HELD_CELLS, self.limits.max_cells))
        if not is_all:
            raise refusal
        return self._whole(first + rest)

    def _partitions(self, split_bytes: int | None = None) -> list[Partition]:
        assert not isinstance(self.data, Table)
        own = self.own
        return partitions(self.data, own, self.limits, ColumnHints.of(own), split_bytes)

    def _reporter(self) -> Callable[[int], None]:
        assert not isinstance(self.data, Table)
        done, size = 0, max(1, sum(source.size for source in self.data))

        def advance(source_bytes: int) -> None:
            nonlocal done
            done += source_bytes
            self.progress(0.6 * min(1, done / size), "reading")

        return advance

    def _tables(self) -> Iterator[Table]:
        advance, rows = self._reporter(), 0
        for partition in self._partitions():
            for table in partition.batches():
                check_shape(rows := rows + len(table), len(table.names), self.limits)
                advance(table.source_bytes)
                yield table

    def _profiles(self, tables: list[Table]) -> list[TableProfile]:
        if not tables:
            raise empty_table()
        return [TableProfile.of(table, self.own, self.limits) for table in tables]

    def _whole(self, tables: list[Table]) -> _Read:
        profile, own = reduce(TableProfile.merge, self._profiles(tables)), self.own
        (schema, notices), classes = profile.schema(), profile.classes
        self._check_size(profile.rows, len(schema.terms), len(classes))
        estimate.claim(estimate.fitting(profile.rows, len(schema.terms), len(classes), self.plan))
        parts = []
        while tables:  # Each table is let go once it is encoded.
            rows = labelled(tables.pop(0), schema, own, self.limits, classes=classes)
            if rows.labels:
                parts.append(dataset_of(rows, schema, classes, own).with_classes(classes))
        return Dataset.joined(parts), profile, schema, notices

    def _streamed(self, first: list[Table], rest: Iterator[Table]) -> _Read:
        """One pass if the first rows show every column's role and level; otherwise two."""
        profile, schema = reduce(TableProfile.merge, profiles := self._profiles(first)), None
        with suppress(SeparatrixError):  # Later rows may mend it; if not, it is raised again below.
            schema = profile.schema()[0]
        # If the work must move to another process, let it be before the long pass.
        width = len(schema.terms if schema else profile.columns) or 1
        shape = SMALL_CELLS // width, width, len(profile.label_counts)
        estimate.claim(estimate.fitting(*shape, self.plan))
        scan = Scan(schema, sorted(profile.class_counts), self.own, self.plan, self.limits, True)
        tables = chain((first.pop(0) for _ in profiles), rest)
        whole, summary, _ = self._scan(scan, tables, profiles)

        assert whole is not None
        (schema, notices), classes = whole.schema(), whole.classes
        self._check_size(whole.rows, len(schema.terms), len(classes))
        # A rare class may have passed for a line of totals, or the reverse.
        misjudged = (whole.possible_totals & {*classes}) - {*scan.classes}
        if not summary or misjudged or schema != scan.schema or {*summary.classes} - {*classes}:
            scan = scan._replace(schema=schema, classes=classes, provisional=False)
            summary = self._scan(scan, self._tables()).summary
        pa.default_memory_pool().release_unused()  # Or Arrow would hold its batches' memory.
        if summary is None:
            raise empty_table()
        if summary.dropped:
            message = f"Left out {summary.dropped:,} rows with missing values."
            notices.append(Notice("rows_dropped", message))
        return summary.folds(classes), whole, schema, notices

    def _scan(
        self, scan: Scan, tables: Iterator[Table], profiles: Sequence[TableProfile] = ()
    ) -> Scanned:
        if scan.schema and len(scan.schema.terms) > STREAMED_FEATURES:
            wide = f"A table of over {STREAMED_FEATURES:,} features"
            raise separatrix.needs_rows([wide], "fewer")
        if self.cluster is None:
            return scan.over(tables, profiles=profiles)
        pieces = self._partitions(self.cluster.split_bytes)
        return self.cluster.map_merge(scan_partition, Scanned.merge, pieces, scan, self._reporter())

    def _check_size(self, rows: int, width: int, classes: int) -> None:
        plan, limits, side = self.plan, self.limits, min(rows, width)
        limits.check("max_dense_side", side, "rows and features alike", "Use fewer features")
        limits.check("max_cells", rows * width, "cells, counting dummies,", "Send fewer rows")
        if plan.needs_class_scatter and not plan.options.pca_components:
            cells = classes * side**2
            limits.check("max_cells", cells, "cells of class covariances", "Use method=lda")


def _take(tables: Iterator[Table], cells: int) -> tuple[list[Table], bool]:
    """Tables until they pass so many cells, and whether they ran out first."""
    taken = []
    for table in tables:
        taken.append(table)
        if (cells := cells - table.cells) < 0:
            return taken, False
    return taken, True
