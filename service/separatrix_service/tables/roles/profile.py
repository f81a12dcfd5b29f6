"""A mergeable account of training rows, from which the schema and the classes follow."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from separatrix import Notice, SeparatrixError, in_class_order, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import looks_numeric, parse_number, tidy
from separatrix_service.tables.header import Header
from separatrix_service.tables.matrix.labels import label_column, spellings, with_labels
from separatrix_service.tables.matrix.schema import Schema
from separatrix_service.tables.matrix.totals import possible_totals, totals_among
from separatrix_service.tables.matrix.vectors import elements, spread, usual_lengths
from separatrix_service.tables.options import ColumnOptions, Decimal
from separatrix_service.tables.roles.candidates import candidates
from separatrix_service.tables.roles.columns import Column
from separatrix_service.tables.roles.evidence import NO_RANGE, Evidence, Range, evidence_of, joined
from separatrix_service.tables.roles.names import Suggests
from separatrix_service.tables.roles.rules import Verdicts, doubtful_na, notices_of, verdict_on
from separatrix_service.tables.table import Table

_MAY_BE_CLASSES = ("NA", "N/A", "n/a", "NULL", "null")


@dataclass(frozen=True, slots=True, eq=False)
class TableProfile:
    """Only labelled rows count. A column that has a range but no evidence holds plain numbers."""

    options: ColumnOptions
    limits: Limits
    columns: tuple[str, ...]  # Candidate features.
    spare: frozenset[str]  # No features, but perhaps groups.
    named_in: dict[str, Any]  # The option that declares a column's type.
    evidence: dict[str, Evidence]
    ranges: dict[str, Range]
    vectors: dict[str, int]
    target: str | None
    label_counts: Counter[str]
    possible_totals: frozenset[str]  # Labels, whose rows are kept out of the evidence.
    missing_labels: Counter[str]  # Texts that were read as no label.
    unlabelled: int
    files: frozenset[str | None]
    unnamed: frozenset[int]
    array_width: int | None
    decimal: Decimal | None
    na_values: frozenset[str] | None  # As the user gave them.

    @classmethod
    def of(cls, table: Table, options: ColumnOptions, limits: Limits) -> Self:
        vectors = usual_lengths(table, options)
        table = spread(table, vectors, limits)
        label_cells = label_column(table, options.target)
        rows, labels, codes = with_labels(table, label_cells)
        counts = Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
        if totals := possible_totals(rows, labels, codes):
            kept = np.array([label not in totals for label in labels])[codes]
            rows, codes = rows.take(kept), codes[kept]
        names = table.names
        positions, spare, unnamed = candidates(rows, options, vectors)
        named_in = {
            at: option
            for option in ("numbers", "categories")
            for at in table.positions(elements(getattr(options, option) or (), vectors))
        }
        missing = Counter[str]()
        for cell, size in zip(label_cells.values, np.bincount(label_cells.codes), strict=True):
            if isinstance(cell, str) and tidy(cell) and table.notation.name(cell) is None:
                missing[tidy(cell)] += int(size)
        profile = cls(
            options,
            limits,
            tuple(names[at] for at in positions),
            frozenset(names[at] for at in spare),
            {names[at]: option for at, option in named_in.items()},
            *evidence_of(rows, codes, [*positions, *spare], named_in, limits.max_levels),
            vectors,
            None if options.target is None else names[table.position(options.target)],
            counts,
            totals,
            missing,
            len(table) - counts.total(),
            frozenset([table.origin]),
            unnamed,
            None if table.named else len(names),
            table.notation.decimal,
            table.notation.na_values if table.notation.na_given else None,
        )
        profile._check_labels(complete=False)
        return profile

    @property
    def rows(self) -> int:
        return self.label_counts.total()

    def merge(self, other: Self) -> Self:
        """Columns keep this profile's order and spelling."""
        other = other._spelled_like(self)
        most, ranges = self.limits.max_levels, self.ranges | other.ranges
        merged = replace(
            self,
            spare=self.spare & other.spare,
            evidence={
                name: self._seen(name).merge(other._seen(name), most)
                for name in self.evidence | other.evidence
            },
            ranges={name: joined(self.ranges.get(name, own), own) for name, own in ranges.items()},
            label_counts=self.label_counts + other.label_counts,
            possible_totals=self.possible_totals | other.possible_totals,
            missing_labels=self.missing_labels + other.missing_labels,
            unlabelled=self.unlabelled + other.unlabelled,
            files=self.files | other.files,
            unnamed=self.unnamed | other.unnamed,
        )
        merged._check_labels(complete=False)
        return merged

    def _spelled_like(self, first: Self) -> Self:
        if self.columns == first.columns:
            return self
        found = Header(self.columns).find(first.columns, optional=set(first.columns))
        own = {self.columns[at]: first.columns[i] for i, at in enumerate(found) if at is not None}
        if odd := ({*first.columns} - {*own.values()}) | (self.columns - own.keys()):
            raise SeparatrixError(
                "different_columns",
                f"Only some of the rows have the columns {listed(sorted(odd))}. "
                "Add them to the others, or name the columns to use in `features`.",
            )
        return replace(
            self,
            evidence={own.get(name, name): seen for name, seen in self.evidence.items()},
            ranges={own.get(name, name): ends for name, ends in self.ranges.items()},
        )

    def _seen(self, name: str) -> Evidence:
        return self.evidence.get(name) or Evidence.plain(self.rows, self.ranges.get(name, NO_RANGE))

    @property
    def class_counts(self) -> dict[str, int]:
        """By label, before any spellings are merged."""
        totals = totals_among(self.possible_totals, self.label_counts, len(self.files))
        return {label: count for label, count in self.label_counts.items() if label not in totals}

    @property
    def classes(self) -> list[str]:
        self._check_labels(complete=True)
        chosen = spellings(self.class_counts, self.options.label_case, "labels")
        return in_class_order(set(chosen.values()))

    def _check_labels(self, complete: bool) -> None:
        """Until the profile is `complete`, refuse only what more rows could not mend."""
        count = len(self.label_counts)
        if complete and not count:
            raise SeparatrixError("no_labels", "No row has a label. Check `target` or `labels`.")
        if count > 3 and self.named_in.get(self.target or "") != "categories":
            parsed = [parse_number(label, self.decimal or ".") for label in self.label_counts]
            values = [found[0] for found in parsed if found and math.isfinite(found[0])]
            if any(not value.is_integer() for value in values):
                continuous = count > 10 or (complete and 2 * count > self.rows)
            else:
                continuous = complete and count > max(20, self.rows / 4)
            if continuous and len(values) > 0.9 * count:
                raise SeparatrixError(
                    "continuous_target",
                    f"The labels look like measurements, not classes: {count:,} different numbers "
                    f"in {self.rows:,} rows. Choose another `target`, or cut it into ranges; if "
                    "they are classes, name the target column in `categories`.",
                )
        self.limits.check("max_classes", count, "classes", "Check `target`")
        if complete and self.na_values is None and not all(map(looks_numeric, self.label_counts)):
            mark = max(_MAY_BE_CLASSES, key=self.missing_labels.__getitem__)
            # As common as a class would be.
            if (size := self.missing_labels[mark]) >= max(5, self.rows / max(10, 2 * count)):
                raise doubtful_na(self.target or "labels", mark, size, "class")

    def lacks_header(self) -> SeparatrixError | None:
        """A first row of data shows itself by names that would pass for values of their columns."""
        names = [*self.columns, *filter(None, [self.target])]
        if self.options.header is not None or {*names} == set(map(str, range(len(names)))):
            return None  # The latter is how pandas numbers columns.
        alike = 0
        for name in self.columns:
            (low, high), levels = self._seen(name).range, self._seen(name).levels
            if found := parse_number(name, self.decimal or "."):
                alike += 2 * low - high <= found[0] <= 2 * high - low
            else:
                alike += (levels or Counter())[name] > 1
        if not 2 * alike >= len(self.columns) > 0:
            return None
        return SeparatrixError(
            "no_header",
            f"The first row, {listed(names, 5)}, looks like data rather than names. Set `header` "
            "to false, and the columns are x1, x2 and so on; or to true if these are their names.",
        )

    def verdicts(self) -> Verdicts:
        """On each column that is not plain numbers."""
        options, sizes = self.options, (self.rows, len(self.label_counts), len(self.columns))
        chosen = None if options.features is None else "features"
        columns = {
            name: Column(
                name,
                self.evidence[name],
                None if name in self.spare else self.named_in.get(name, chosen),
                *sizes,
                options.label_case,
            )
            for name in (*self.columns, *sorted(self.spare))
            if name in self.evidence
        }
        subjects = [c for c in columns.values() if not c.named_in and c.names_subjects]
        if subjects and options.groups is None:
            # Holding out families also holds out their members.
            best = min(subjects, key=lambda c: (c.suggests not in _SURE, -_mean_size(c)))
            columns[best.name] = replace(best, is_groups=True)
        return {
            name: (column, verdict_on(column))
            for name, column in columns.items()
            if name not in self.spare or column.is_groups
        }

    def schema(self) -> tuple[Schema, list[Notice]]:
        """The columns to train on, and warnings of what was left out."""
        if not self.rows:
            self._check_labels(complete=True)
        if self.target in self.label_counts and (refusal := self.lacks_header()):
            raise refusal
        verdicts = self.verdicts()
        levels, groups, unused = {}, None, set()
        for name, (column, verdict) in verdicts.items():
            if verdict.refusal:
                raise verdict.refusal
            if verdict.role == "category":
                levels[name] = column.levels
            elif verdict.role != "number":
                unused.add(name)
                groups = name if verdict.role == "groups" else groups
        features = tuple(name for name in self.columns if name not in unused)
        notices = self.notices(verdicts)
        if not features:
            raise SeparatrixError(
                "no_features",
                " ".join(["No column is left to classify by.", *(n.message for n in notices)]),
            )
        commas = any(seen.commas for seen in self.evidence.values())
        schema = Schema(
            features,
            levels,
            self.target,
            self.array_width if self.array_width != len(features) else None,
            self.decimal if commas or self.decimal == "," else None,
            None if self.na_values is None else tuple(sorted(self.na_values)),
            groups=groups,
            vectors=self.vectors,
        )
        self.limits.check("max_features", len(schema.terms), "features", "Use fewer columns")
        return schema, notices

    def notices(self, verdicts: Verdicts) -> list[Notice]:
        notices = notices_of(verdicts, self.na_values)
        if self.unnamed:
            numbers = listed(position + 1 for position in sorted(self.unnamed))
            message = f"Columns {numbers} were left out: they have no name, like a row index."
            notices.append(Notice("unnamed_columns", message))
        if totals := sorted(self.label_counts.keys() - self.class_counts.keys()):
            message = f"The rows labelled {listed(totals)} were dropped: they describe the others."
            notices.append(Notice("summary_rows", message))
        if self.unlabelled:
            message = f"{self.unlabelled:,} rows without a label were dropped."
            if self.missing_labels:
                message += (
                    f" That includes those labelled {listed(sorted(self.missing_labels))}; "
                    "if that is a class, give `na_values` without it."
                )
            notices.append(Notice("unlabelled_rows", message))
        return notices


_SURE = (Suggests.SUBJECT_ID, Suggests.SUBJECT)


def _mean_size(column: Column) -> float:
    return column.seen.lowest.total() / len(column.seen.lowest)
