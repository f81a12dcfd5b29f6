"""One pass over the rows of a partition, which is the same in this process and on a cluster."""

from collections.abc import Iterable
from typing import NamedTuple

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

    def over(self, tables: Iterable[Table], place: int = 0) -> Scanned:
        scanned = Scanned()
        for index, table in enumerate(tables):
            profile, summary = TableProfile.of(table, self.columns, self.limits), None
            misfit = self.schema is None
            if self.schema and profile.rows and not scanned.misfit:
                try:
                    rows = labelled(
                        table, self.schema, self.columns, self.limits, classes=self.classes
                    )
                except SeparatrixError:
                    if not self.provisional:
                        raise
                    misfit = True
                else:
                    data = rows.labels and dataset_of(rows, self.schema, self.classes, self.columns)
                    summary = Summary.of(data, self.plan, (place, index)) if data else None
            scanned = scanned.merge(Scanned(profile, summary, misfit))
        return scanned


def scan_partition(partition: Partition, place: int, scan: Scan) -> Scanned:
    scanned = scan.over(partition.batches(), place)
    return scanned._replace(summary=scanned.summary and scanned.summary.trimmed())
