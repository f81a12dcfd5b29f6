"""Labelled rows: their classes, weights and groups."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from separatrix import SeparatrixError, in_class_order, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import UNCALCULATED
from separatrix_service.tables.header import Header
from separatrix_service.tables.matrix.schema import BOOLEAN, Schema
from separatrix_service.tables.matrix.totals import possible_totals
from separatrix_service.tables.options import ColumnOptions, LabelCase
from separatrix_service.tables.table import Coded, Floats, Integers, Table, uncalculated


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
    classes: Collection[str] | None = None,
) -> Labelled:
    """Given the `classes`, a line of totals that is none of them counts as unlabelled."""
    rows, labels, codes = with_labels(table, label_column(table, options.target, schema.target))
    if classes is not None and (new := set(labels).difference(classes)):
        totals = new & possible_totals(rows, labels, codes)
        cells = [None if label in totals else label for label in labels]
        rows, labels, codes = with_labels(rows, Coded(codes, cells))
    groups = options.groups
    if groups is None and schema.groups and Header(rows.names).matching(schema.groups):
        groups = schema.groups
    return Labelled(
        schema.encode(rows, limits, optional),
        labels,
        codes,
        None if options.weights is None else _weights(rows, options.weights),
        _groups(rows, groups, required=bool(options.groups)) if groups else None,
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
    if UNCALCULATED in names:
        raise uncalculated("The column of labels")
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
            "missing, negative or infinite. Give each row a weight of 0 or more.",
        )
    return weights


def _groups(table: Table, name: str, required: bool) -> NDArray[np.uint64]:
    """Unless a group is `required`, a row that has none is a group of its own."""
    column = table.column(table.position(name))
    groups = [table.notation.name(value) for value in column.values]
    alone = column.rows_of([group is None for group in groups])
    if required and len(alone):
        raise SeparatrixError(
            "missing_group",
            f"In {table.place(alone[0])}, column {listed([name])} has no value. "
            "Give each row a group.",
        )
    hashes = _hashes(groups)[column.codes]
    hashes[alone] = _hashes(f"\0{table.place(row)}" for row in alone)
    return hashes


def _hashes(names: Iterable[str | None]) -> NDArray[np.uint64]:
    digests = (blake2b(str(name).encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
