"""A mergeable account of training rows, from which the schema and the classes follow."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix import LimitError, Notice, SeparatrixError, in_class_order, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import NA_MARKS, parse_number, tidy
from separatrix_service.tables.header import Header, is_unnamed
from separatrix_service.tables.matrix.labels import label_column, spellings, with_labels
from separatrix_service.tables.matrix.schema import Schema
from separatrix_service.tables.options import ColumnOptions, Decimal
from separatrix_service.tables.roles.columns import Column, ColumnProfile, named_like_identifier
from separatrix_service.tables.roles.rules import RULES, Rule, rule_for
from separatrix_service.tables.table import Table


@dataclass(frozen=True, slots=True, eq=False)
class TableProfile:
    """Only labelled rows count. A column without a profile holds plain numbers."""

    options: ColumnOptions
    limits: Limits
    columns: tuple[str, ...]  # Candidate features.
    profiles: dict[str, ColumnProfile]
    categories: frozenset[str]  # As the user declared.
    target: str | None
    label_counts: Counter[str]
    unlabelled: int
    missing_labels: frozenset[str]  # Texts that were read as no label.
    unnamed: frozenset[int]
    array_width: int | None
    decimal: Decimal | None
    na_values: frozenset[str]

    @classmethod
    def of(cls, table: Table, options: ColumnOptions, limits: Limits) -> Self:
        label_cells = label_column(table, options.target)
        rows, labels, codes = with_labels(table, label_cells)
        header, names = Header(table.names), table.names
        positions, unnamed = _candidates(rows, header, options)
        categories = set(header.positions(options.categories or ()))
        profile = cls(
            options,
            limits,
            tuple(names[position] for position in positions),
            _profiles(rows, positions, categories, limits),
            frozenset(names[position] for position in categories),
            None if options.target is None else names[table.position(options.target)],
            Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True))),
            len(table) - len(rows),
            table.notation.na_values.intersection(tidy(str(cell)) for cell in label_cells.values),
            unnamed,
            None if table.named else len(names),
            table.notation.decimal,
            table.notation.na_values,
        )
        profile._check_labels(complete=False)
        return profile

    @property
    def rows(self) -> int:
        return self.label_counts.total()

    def merge(self, other: Self) -> Self:
        """Columns keep this profile's order and spelling."""
        theirs = other.profiles
        if other.columns != self.columns:
            found = Header(other.columns).find(self.columns, optional=set(self.columns))
            own = {
                other.columns[at]: self.columns[i] for i, at in enumerate(found) if at is not None
            }
            if odd := ({*self.columns} - {*own.values()}) | (other.columns - own.keys()):
                raise SeparatrixError(
                    "different_columns",
                    f"Only some of the files have the columns {listed(sorted(odd))}. "
                    "Add them to the others, or name the columns to use in `features`.",
                )
            theirs = {own[name]: profile for name, profile in theirs.items()}
        profiles = {
            name: self.profiles.get(name, ColumnProfile(self.rows, uncounted=self.rows > 0)).merge(
                theirs.get(name, ColumnProfile(other.rows, uncounted=other.rows > 0)),
                self.limits.max_levels,
            )
            for name in self.profiles | theirs
        }
        merged = replace(
            self,
            profiles=profiles,
            label_counts=self.label_counts + other.label_counts,
            unlabelled=self.unlabelled + other.unlabelled,
            missing_labels=self.missing_labels | other.missing_labels,
            unnamed=self.unnamed | other.unnamed,
        )
        merged._check_labels(complete=False)
        return merged

    @property
    def classes(self) -> list[str]:
        self._check_labels(complete=True)
        chosen = spellings(self.label_counts, self.options.label_case, "labels")
        return in_class_order(set(chosen.values()))

    def _check_labels(self, complete: bool) -> None:
        """Until the profile is `complete`, refuse only what more rows could not mend."""
        count = len(self.label_counts)
        if complete and not count:
            raise SeparatrixError("no_labels", "No row has a label. Check `target` or `labels`.")
        if count > 3 and self.target not in self.categories:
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

    def schema(self) -> tuple[Schema, list[Notice]]:
        """Decide each column's role, and say what was left out."""
        if not self.rows:
            self._check_labels(complete=True)
        levels: dict[str, tuple[str, ...]] = {}
        left_out: dict[str, Rule] = {}
        chosen, case = self.options.features is not None, self.options.label_case
        for name in filter(self.profiles.__contains__, self.columns):
            column = Column(name, self.profiles[name], chosen, name in self.categories, case)
            rule = rule_for(column)
            if rule.role == "number" and column.seen.stray:
                raise column.seen.stray
            if rule.role == "category":
                levels[name] = self._levels(column)
            elif chosen and rule.name in ("date", "free_text", "nested"):
                raise SeparatrixError(
                    "unusable_feature",
                    f"`features` names {listed([name])}, but such columns cannot be used as they "
                    f"are: {rule.reason}.",
                )
            elif rule.role == "left_out":
                left_out[name] = rule
        features = tuple(name for name in self.columns if name not in left_out)
        notices = self._notices(left_out, levels)
        if not features:
            raise SeparatrixError(
                "no_features",
                " ".join(["No column is left to classify by.", *(n.message for n in notices)]),
            )
        commas = any(profile.commas for profile in self.profiles.values())
        schema = Schema(
            features,
            levels,
            self.target,
            self.array_width if self.array_width != len(features) else None,
            self.decimal if commas or self.decimal == "," else None,
            None if self.na_values in (NA_MARKS, frozenset()) else tuple(sorted(self.na_values)),
        )
        self.limits.check("max_features", len(schema.terms), "features", "Use fewer columns")
        return schema, notices

    def _levels(self, column: Column) -> tuple[str, ...]:
        if column.seen.levels is None:
            raise LimitError(
                "levels_limit",
                f"Column {listed([column.name])} has more than {self.limits.max_levels:,} levels. "
                "Merge the rare ones, or raise SEPARATRIX_MAX_LEVELS.",
            )
        return column.levels

    def _notices(
        self, left_out: dict[str, Rule], levels: dict[str, tuple[str, ...]]
    ) -> list[Notice]:
        notices = [
            Notice(f"{kind}_columns", f"Columns {listed(names)} were left out: {reason}.")
            for kind, reason in {rule.name: rule.reason for rule in RULES}.items()
            if (names := [name for name, rule in left_out.items() if rule.name == kind])
        ]
        if self.unnamed:
            numbers = listed(position + 1 for position in sorted(self.unnamed))
            message = f"Columns {numbers} were left out: they have no name, like a row index."
            notices.append(Notice("unnamed_columns", message))
        if self.unlabelled:
            message = f"{self.unlabelled:,} rows without a label were dropped."
            if self.missing_labels:
                message += (
                    f" That includes those labelled {listed(sorted(self.missing_labels))}; "
                    "if that is a class, give `na_values` without it."
                )
            notices.append(Notice("unlabelled_rows", message))
        # NA among numbers is plainly missing. Among levels, or None among numbers, it may not be.
        doubtful = {
            name: marks
            for name, profile in self.profiles.items()
            if name not in left_out
            and (marks := profile.marks.difference(levels.get(name, self.na_values)))
        }
        if doubtful:
            message = (
                f"{listed(sorted(frozenset().union(*doubtful.values())))} in columns "
                f"{listed(sorted(doubtful))} was read as missing. To keep it as a level, name the "
                "column in `categories` and give `na_values` without it."
            )
            notices.append(Notice("read_as_missing", message))
        return notices


def _candidates(
    table: Table, header: Header, options: ColumnOptions
) -> tuple[list[int], frozenset[int]]:
    """The positions of possible features, and of the unnamed columns that hold anything."""
    roles = [name for name in (options.target, options.weights, options.groups) if name is not None]
    taken = set(header.positions(roles))
    if len(taken) < len(roles):
        raise SeparatrixError(
            "conflicting_columns", "`target`, `weights` and `groups` must be different columns."
        )
    excluded = set()
    for name in options.exclude or ():
        excluded.update(header.matching(name) or header.positions([name]))
    if options.features is not None:
        chosen = dict.fromkeys(header.positions(options.features))
        if clash := [table.names[at] for at in chosen if at in taken or not table.names[at]]:
            raise SeparatrixError(
                "conflicting_columns",
                f"{listed(clash)} cannot be a feature: it is the target, weights or groups, or has "
                "no name. Remove it from `features`.",
            )
        return [position for position in chosen if position not in excluded], frozenset()
    free = sorted(set(range(len(table.names))) - taken - excluded)
    unnamed = {position for position in free if is_unnamed(table.names[position])}
    positions = [position for position in free if position not in unnamed]
    if len(set(table.names)) < len(table.names):
        header.positions([table.names[position] for position in positions])  # Refuses duplicates.
    filled = (at for at in unnamed if any(map(table.notation.name, table.column(at).values)))
    return positions, frozenset(filled)


def _profiles(
    table: Table, positions: list[int], categories: set[int], limits: Limits
) -> dict[str, ColumnProfile]:
    names, profiles, plain = table.names, {}, []
    for position in positions:
        if position in table.coded or position in categories:
            profiles[names[position]] = ColumnProfile.of(table, position, limits.max_levels)
        else:
            plain.append(position)
    # One value in the first row shows that a column is not empty.
    slots = table.slots(plain)
    gaps = np.isnan(table.numbers[0, slots]).tolist() if len(table) else [True] * len(plain)
    for position, slot, gap in zip(plain, slots.tolist(), gaps, strict=True):
        if named_like_identifier(names[position]):
            profiles[names[position]] = ColumnProfile.of_numbers(table.numbers[:, slot])
        elif gap and np.isnan(table.numbers[:, slot]).all():
            profiles[names[position]] = ColumnProfile()
    return profiles
