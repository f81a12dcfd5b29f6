"""A stored version: a model with the columns that feed it, as a payload and as a card."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import separatrix
from separatrix import Dataset, DecisionOptions, Model, Notice, PublishedScore
from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.limits import Limits
from separatrix_service.options import LabelOptions, ScoreOptions
from separatrix_service.store import Card, Payload, Store
from separatrix_service.tables import (
    ColumnHints,
    ColumnOptions,
    Header,
    Labelled,
    Schema,
    Table,
    labelled,
    match_labels,
)

DECISION_OPTIONS = tuple(option.name for option in fields(DecisionOptions))
FIRST = ("method", "members", "target", "warnings", "headline", "classes", "class_counts", "priors")
LAST = ("validation", "candidates")
"""Of a card's keys, so that a terminal shows what matters before what is long."""
BRIEF = ("name", "version", "active", "created", "method", "error", "updated_from")
HEADLINES = ("method", "rows", "accuracy", "balanced_accuracy", "kappa", "auc", "log_loss")


@dataclass(frozen=True, eq=False)
class Version:
    """`name` and `number` are empty until it has been stored."""

    model: Model | PublishedScore
    schema: Schema
    columns: dict[str, Any] = field(default_factory=dict)
    """The column options that it was trained with."""
    name: str = ""
    number: int = 0
    rows: int | None = None
    """Of the table, in a version that has just been trained."""

    @classmethod
    def from_payload(cls, name: str, number: int, payload: Payload) -> Self:
        model = separatrix.from_state(payload["model"], trusted=True)
        model = separatrix.with_evidence(model, payload["evidence"])
        return cls(model, Schema.from_state(payload["schema"]), payload["columns"], name, number)

    @classmethod
    def load(cls, store: Store, ref: str) -> Self:
        stored, payload = store.load(ref)
        return cls.from_payload(stored.name, stored.number, payload)

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.number}"

    def payload(self) -> Payload:
        return {
            "model": separatrix.to_state(self.model),
            "evidence": separatrix.to_evidence(self.model),
            "schema": self.schema.to_state(),
            "columns": self.columns,
        }

    def export(self) -> dict[str, Any]:
        """The model as portable data, with none of the row-level evidence."""
        state = separatrix.to_state(self.model)
        return (
            state | {"schema": self.schema.to_state()} if isinstance(self.model, Model) else state
        )

    def card(self) -> Card:
        card: Card = {**self.model.card(), "headline": self.headline()}
        schema = self.schema
        if card["headline"] and decision_of(card):
            card["headline"]["note"] = "Without the stored decision options; `validation` has them."
        card["options"] |= self.columns
        if schema.na_values is not None:
            card["options"]["na_values"] = schema.na_values
        if "selected" in card:
            card["selected"] = [name for name in schema.inputs if name not in self.unused]
        card |= {"features": schema.inputs, "levels": schema.levels, "target": schema.target}
        card["na_values"] = schema.na_values
        order = (*FIRST, *(key for key in card if key not in LAST), *LAST)
        return {key: card[key] for key in order if key in card}

    def headline(self) -> dict[str, Any] | None:
        """A few held-out metrics under no decision options, so that versions can be compared."""
        card: Any = self.model.card()
        if card["validation"] and (decision := decision_of(card)):
            card = self.with_defaults(dict.fromkeys(decision)).model.card()
        return card["validation"] and _headline(card["validation"])

    def with_defaults(self, decision: dict[str, Any]) -> Self:
        if not decision:
            return self
        return replace(self, model=self.gaussian("decision options").with_defaults(**decision))

    def with_warnings(self, notices: list[Notice]) -> Self:
        model = self.gaussian("warnings")
        return replace(self, model=replace(model, warnings=(*notices, *model.warnings)))

    def gaussian(self, wanted: str) -> Model:
        """The model, for something that a published score cannot give."""
        if isinstance(self.model, PublishedScore):
            raise separatrix.no_probabilities(wanted)
        return self.model

    @cached_property
    def unused(self) -> frozenset[str]:
        """The features that selection left out, which a table need not have."""
        if isinstance(self.model, PublishedScore):
            return frozenset()
        used = {self.schema.features[self.schema.blocks[term]] for term in self.model.pipeline.used}
        return frozenset(self.schema.features) - used

    def scoring_hints(self, options: ScoreOptions) -> ColumnHints:
        hints = ColumnHints.of(schema=self.schema, id=options.id)
        stored = ColumnHints.of(id=self.columns.get("id"))
        return replace(hints, text=hints.text | stored.text)

    def identifiers(self, table: Table, options: ScoreOptions) -> list[Any] | None:
        """The column that the request names; or else the stored one, if the table has it."""
        if options.id is not None:
            return table.identifiers(options.id)
        if "id" not in self.columns or "id" in options.model_fields_set:
            return None
        stored = self._stored_column("id", table)
        return None if stored is None else table.identifiers(stored)

    def label_hints(self, options: LabelOptions) -> ColumnHints:
        return ColumnHints.of(self._column_options(options), self.schema)

    def labelled_rows(
        self, table: Table, options: LabelOptions, limits: Limits
    ) -> tuple[Dataset, list[Notice]]:
        """More rows for this model, whose labels are matched to its classes where they can be."""
        columns = self._column_options(options)
        for role in {"weights", "groups"} - options.model_fields_set:
            setattr(columns, role, self._stored_column(role, table))
        rows = labelled(table, self.schema, columns, limits, self.unused, self.model.classes)
        data = dataset_of(rows, self.schema, list(self.model.classes), columns)
        classes = len({*data.classes, *self.model.classes})
        limits.check("max_classes", classes, "classes", "Check `target`")
        message = f"{rows.unlabelled:,} rows without a label were dropped."
        return data, [Notice("unlabelled_rows", message)] if rows.unlabelled else []

    def _stored_column(self, role: str, table: Table) -> str | None:
        """The column that had this role in training, if the table has it too."""
        name = self.columns.get(role)
        return name if name is not None and Header(table.names).matching(name) else None

    def _column_options(self, options: LabelOptions) -> ColumnOptions:
        case = options.label_case or self.columns.get("label_case")
        return ColumnOptions(
            target=options.target, weights=options.weights, groups=options.groups, label_case=case
        )


def decision_of(card: Card) -> dict[str, Any]:
    """The stored decision options."""
    options = card["options"]
    return {name: options[name] for name in DECISION_OPTIONS if options.get(name) is not None}


def brief(card: Card, store: Store) -> Card:
    """A stored card as an entry in a list."""
    entry = {name: card[name] for name in BRIEF if name in card}
    if "error" in card:
        return entry
    entry["decision"] = decision = decision_of(card)
    metrics = card.get("headline", None if decision else card["validation"])
    if card["validation"] and not metrics:  # A card of format 1 has no headline.
        with suppress(ConflictError, NotFoundError):
            metrics = Version.load(store, f"{card['name']}@{card['version']}").headline()
    return entry | {"validation": _headline(metrics)} if metrics else entry


def _headline(metrics: dict[str, Any]) -> dict[str, Any]:
    return {name: metrics[name] for name in HEADLINES}


def dataset_of(
    rows: Labelled, schema: Schema, classes: list[str], options: ColumnOptions
) -> Dataset:
    """The rows as the core takes them, coded against those classes that they have."""
    names = match_labels(rows.labels, classes, options.label_case)
    data = Dataset.checked(
        rows.x,
        rows.codes,
        names,
        schema.terms,
        rows.weights,
        rows.groups,
        rows.row_numbers,
        schema.blocks if schema.levels else None,
    )
    return data.with_classes(separatrix.in_class_order(set(names)))
