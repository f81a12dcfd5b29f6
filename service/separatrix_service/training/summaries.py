"""One pass over the rows of a partition, which is the same in this process and on a cluster."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from separatrix import Plan, SeparatrixError, Summary
from separatrix_service.limits import Limits
from separatrix_service.tables import (
    ColumnOptions,
    Partition,
    Schema,
    Table,
    TableProfile,
    labelled,
)
from separatrix_service.versions import dataset_of

MOST_THREADS = 4
"""Each holds a batch, and one reader cannot feed more."""


class Scanned(NamedTuple):
    profile: TableProfile | None = None
    summary: Summary | None = None
    misfit: bool = False
    """Some rows did not fit a provisional schema, so only the profile is complete."""

    def merge(self, other: Scanned) -> Scanned:
        ours, theirs = self.profile, other.profile
        profile = ours.merge(theirs) if ours and theirs else ours or theirs
        if self.misfit or other.misfit:
            return Scanned(profile, None, misfit=True)
        first, second = self.summary, other.summary
        return Scanned(profile, first.merge(second) if first and second else first or second)


class Scan(NamedTuple):
    """Profiles rows and, given a schema, summarises them for the core."""

    schema: Schema | None
    classes: list[str]
    columns: ColumnOptions
    plan: Plan
    limits: Limits
    provisional: bool
    """The schema and classes come from the first rows only, so later ones may not fit them."""

    def over(
        self, tables: Iterable[Table], place: int = 0, profiles: Sequence[TableProfile] = ()
    ) -> Scanned:
        """Batches are summarised in other threads while this one reads on, and merged in order.

        The first few may have their `profiles` already.
        """
        scanned = Scanned()

        def of_batch(index: int, table: Table) -> Scanned:
            (profile,) = profiles[index : index + 1] or [
                TableProfile.of(table, self.columns, self.limits)
            ]
            if self.schema and not scanned.misfit:
                return self._summarised(table, profile, self.schema, (place, index))
            return Scanned(profile, None, misfit=True)

        # These take the place of BLAS's threads, which would spin between two batches.
        with threadpool_limits(1, "blas") as blas:
            threads = min(MOST_THREADS, blas.get_original_num_threads()["blas"] or 1)
            with ThreadPoolExecutor(threads) as pool:
                for own in pool.map(of_batch, count(), tables, buffersize=threads):
                    scanned = scanned.merge(own)
        return scanned

    def _summarised(
        self, table: Table, profile: TableProfile, schema: Schema, place: tuple[int, int]
    ) -> Scanned:
        if not profile.rows:
            return Scanned(profile)
        try:
            rows = labelled(table, schema, self.columns, self.limits, classes=self.classes)
        except SeparatrixError:
            if not self.provisional:
                raise
            return Scanned(profile, None, misfit=True)
        data = rows.labels and dataset_of(rows, schema, self.classes, self.columns)
        return Scanned(profile, Summary.of(data, self.plan, place) if data else None)


def scan_partition(partition: Partition, place: int, scan: Scan) -> Scanned:
    scanned = scan.over(partition.batches(), place)
    return scanned._replace(summary=scanned.summary and scanned.summary.trimmed())
