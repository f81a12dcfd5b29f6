"""External validation of a version on labelled tables, perhaps beside another version."""

from collections.abc import Iterator, Sequence
from copy import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from separatrix import Dataset, DecisionOptions, Notice, SeparatrixError, in_class_order, plain
from separatrix_service.limits import Limits
from separatrix_service.options import LabelOptions, OptionSet
from separatrix_service.provenance import describing
from separatrix_service.scoring.costs import claim_scoring
from separatrix_service.store import Store
from separatrix_service.tables import ColumnHints, Table
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version
lazy from separatrix import evidence


class EvaluateOptions(LabelOptions):
    against: str | None = Field(None, description="A version to compare with, such as `name@1`.")


EVALUATE = OptionSet("EvaluateOptions", EvaluateOptions, DecisionOptions)


class Evaluated(NamedTuple):
    answer: dict[str, Any]
    decision: dict[str, Any]
    """The decision options that were in force, which a report states."""


def evaluation(
    version: Version, uploads: Sequence[Upload], limits: Limits, store: Store
) -> Evaluated:
    """The uploads have the same options."""
    model, find = version.gaussian("metrics"), cache(partial(Version.load, store))

    def hints(own: EvaluateOptions) -> ColumnHints:
        ours = version.label_hints(own)
        theirs = ours if own.against is None else find(own.against).label_hints(own)
        return replace(ours, text=ours.text | theirs.text, expected=ours.expected | theirs.expected)

    parts, rival_parts, notices, other, rows = [], [], list[Notice](), None, 0
    for upload in uploads:
        options, table = upload.read(EVALUATE, limits, hints)
        decision = options.core | {"outputs": None}
        claim_scoring(version, table, decision, limits)
        data, noticed = version.labelled_rows(table, options.own, limits)
        parts.append(data)
        notices, rows = notices + noticed, rows + len(table)
        if options.own.against is not None:
            other = find(options.own.against)
            claim_scoring(other, table, decision, limits)
            rival_parts.append(_same_rows(other, version, table, data, limits))

    classes = in_class_order({name for part in parts for name in part.classes})
    data = Dataset.joined([part.with_classes(classes) for part in parts])
    rival = None
    if other:
        rival = evidence.Rival(other.gaussian("a comparison"), np.concatenate(rival_parts))
    found = evidence.evaluate_dataset(model, data, rival, **decision)
    notices += _seen_before([version, *filter(None, [other])], uploads, rows, store)
    found["warnings"] += plain(notices)
    if other:
        found["comparison"]["against"] = other.ref
    stamp = {"model": version.name, "version": version.number, "classes": model.classes}
    return Evaluated(stamp | found, plain(model.rule.override(decision).options))


def _seen_before(
    versions: list[Version], uploads: Sequence[Upload], rows: int, store: Store
) -> Iterator[Notice]:
    for ref in dict.fromkeys(version.ref for version in versions):
        if (data := store.card(ref).get("data")) and data["rows"] == rows:
            with describing([upload.source for upload in uploads]) as described:
                if described(rows)["sha256"] == data["sha256"]:
                    cure = "Evaluate on rows that it never saw, or read its card's `validation`."
                    message = f"{ref} was trained on this very table, which flatters it. {cure}"
                    yield Notice("training_rows", message)


def _same_rows(other: Version, first: Version, table: Table, kept: Dataset, limits: Limits) -> Any:
    """The other version's matrix of the rows that the first one kept."""
    if not table.named and len(table.names) == len(first.schema.inputs):
        table = replace(table, names=first.schema.inputs, named=True)
    if len(kept) < len(table):
        table = table.take(np.isin(table.row_numbers, kept.numbers))
    try:
        return other.schema.encode(table, limits, other.unused)
    except SeparatrixError as error:
        raise type(error)(error.code, f"For {other.ref}: {error}") from None
