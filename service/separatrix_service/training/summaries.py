"""The work on one partition of the rows, which is the same in this process and on a cluster."""

from collections.abc import Iterable
from typing import NamedTuple

from separatrix import Plan, SeparatrixError, Summary
from separatrix_service.limits import Limits
from separatrix_service.tables import ColumnOptions, Partition, Schema, Survey, Table, labelled
from separatrix_service.versions import dataset_of


class Recipe(NamedTuple):
    schema: Schema | None

    classes: list[str]
    columns: ColumnOptions
    plan: Plan
    limits: Limits
    provisional: bool
    """The schema and classes come from the first rows only, so later ones may not fit them."""


class Digest(NamedTuple):
    survey: Survey | None = None
    summary: Summary | None = None
    misfit: bool = False
    """Some rows did not fit a provisional schema, so only the survey is complete."""

    def merge(self, other: Digest) -> Digest:
        ours, theirs = self.survey, other.survey
        survey = ours.merge(theirs) if ours and theirs else ours or theirs
        if self.misfit or other.misfit:
            return Digest(survey, None, misfit=True)
        first, second = self.summary, other.summary
        return Digest(survey, first.merge(second) if first and second else first or second)


def digest_partition(partition: Partition, place: int, recipe: Recipe) -> Digest:
    digest = digest_tables(partition.batches(), place, recipe)
    return digest._replace(summary=digest.summary and digest.summary.trimmed())


def digest_tables(tables: Iterable[Table], place: int, recipe: Recipe) -> Digest:
    digest = Digest()
    for index, table in enumerate(tables):
        survey, summary = Survey.of(table, recipe.columns, recipe.limits), None
        misfit = recipe.schema is None
        if recipe.schema and survey.rows and not digest.misfit:
            try:
                rows = labelled(table, recipe.schema, recipe.columns, recipe.limits)
            except SeparatrixError:
                if not recipe.provisional:
                    raise
                misfit = True
            else:
                data = dataset_of(rows, recipe.schema, recipe.classes, recipe.columns)
                summary = Summary.of(data, recipe.plan, (place, index)) if len(data) else None
        digest = digest.merge(Digest(survey, summary, misfit))
    return digest
