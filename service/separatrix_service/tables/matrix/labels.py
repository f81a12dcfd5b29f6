"""Labelled rows: their classes, weights and groups."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from separatrix import SeparatrixError, in_class_order, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.matrix.schema import BOOLEAN, Schema
from separatrix_service.tables.options import ColumnOptions, LabelCase
from separatrix_service.tables.table import Coded, Floats, Integers, Table


@dataclass(frozen=True, slots=True, eq=False)
class Labelled:
    """The rows of one table that have a label; `codes` index `labels`."""

    x: Floats
    labels: list[str]
    codes: Integers
    weights: Floats | None
    groups: NDArray[np.uint64] | None  # Hashes, the same in every batch and process.
    row_numbers: range | Integers
    unlabelled: int


def labelled(
    table: Table,
    schema: Schema,
    options: ColumnOptions,
    limits: Limits,
    optional: frozenset[str] = frozenset(),
) -> Labelled:
    column = label_column(table, options.target, schema.target)
    rows, labels, codes = with_labels(table, column)
    return Labelled(
        schema.encode(rows, limits, optional),
        labels,
        codes,
        None if options.weights is None else _weights(rows, options.weights),
        None if options.groups is None else _groups(rows, options.groups),
        rows.row_numbers,
        len(table) - len(rows),
    )


def label_column(table: Table, target: str | None, default: str | None = None) -> Coded:
    if table.labels is not None:
        if target is not None:
            raise SeparatrixError(
                "conflicting_labels", "Both `labels` and `target` are given. Give only one."
            )
        return table.labels
    if (name := default if target is None else target) is None:
        raise SeparatrixError(
            "missing_target",
            f"Say which column holds the classes: set `target` to one of {listed(table.names)}; "
            "or, in JSON, send `labels`.",
        )
    return table.column(table.position(name))


def with_labels(table: Table, column: Coded) -> tuple[Table, list[str], Integers]:
    """The rows that have a label, the distinct labels, and each row's index into them."""
    names = [table.notation.name(value) for value in column.values]
    labels = in_class_order({name for name in names if name is not None})
    index: dict[str | None, int] = {label: code for code, label in enumerate(labels)}
    codes = np.array([index.get(name, -1) for name in names], np.intp)[column.codes]
    if None not in names:
        return table, labels, codes
    return table.take(codes >= 0), labels, codes[codes >= 0]


def spellings(counts: Mapping[str, int], rule: LabelCase | None, what: str) -> dict[str, str]:
    """Map each name to the one that stands for it: under `merge`, its commonest spelling."""
    if rule == "keep":
        return {name: name for name in counts}
    commonest: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        chosen = commonest.setdefault(_likeness(name), name)
        if chosen != name and rule is None and name.casefold() not in BOOLEAN:
            raise SeparatrixError(
                "label_case",
                f"The {what} {listed([chosen, name])} differ only in letter case or by a likely "
                "slip. Correct one, or set `label_case` to `merge` or `keep`.",
            )
    return {name: commonest[_likeness(name)] for name in counts}


def _likeness(name: str) -> str:
    """What is left without letter case, a final full stop, spare spaces or odd forms of letters."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).split())
    return "".join(filter(str.isprintable, spaced)).casefold().removesuffix(".")


def match_labels(
    labels: Sequence[str], classes: Sequence[str], label_case: LabelCase | None
) -> list[str]:
    """The class that each label means. A label of no known class is returned as a new one."""
    known = set(classes)
    new = Counter(label for label in labels if label not in known)
    # A known class outranks any new spelling, and classes once kept apart stay apart.
    established = {_likeness(name): name for name in reversed(classes)}.values()
    chosen = spellings(dict.fromkeys(established, len(labels) + 1) | new, label_case, "labels")
    return [label if label in known else chosen[label] for label in labels]


def _weights(table: Table, name: str) -> Floats:
    weights = table.number_column(table.position(name))
    if (invalid := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise SeparatrixError(
            "invalid_weight",
            f"In {table.place(int(invalid.argmax()))}, the weight in column {listed([name])} is "
            "missing, negative or infinite. Give each row a frequency of 0 or more.",
        )
    return weights


def _groups(table: Table, name: str) -> NDArray[np.uint64]:
    column = table.column(table.position(name))
    groups = [table.notation.name(value) for value in column.values]
    if None in groups:
        row = column.first_row([group is None for group in groups])
        raise SeparatrixError(
            "missing_group",
            f"In {table.place(row)}, column {listed([name])} has no value. Give each row a group.",
        )
    hashes = b"".join(blake2b(str(group).encode(), digest_size=8).digest() for group in groups)
    return np.frombuffer(hashes, "<u8")[column.codes]
