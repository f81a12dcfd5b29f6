"""What training would make of each column, told before any training."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from separatrix import SeparatrixError, label_text
from separatrix.results import Message
from separatrix_service.limits import Limits
from separatrix_service.tables.header import Header, folded, is_unnamed
from separatrix_service.tables.matrix.vectors import spread
from separatrix_service.tables.options import ColumnOptions
from separatrix_service.tables.roles.profile import TableProfile
from separatrix_service.tables.roles.rules import Role, Verdict
from separatrix_service.tables.table import (
    Coded,
    Table,
    check_shape,
    empty_table,
    samples_in_columns,
)

_SHOWN_ROWS = 1_000


@dataclass
class ColumnPreview:
    name: str
    role: Role
    reason: str
    missing: int
    examples: list[str]
    distinct: int
    """Values in the first 1,000 rows."""
    error: Message | None
    """Without a `target`, the refusal that this column would cause."""


@dataclass
class Preview:
    rows: int
    warnings: list[Message]
    columns: list[ColumnPreview]


def preview(tables: Iterable[Table], options: ColumnOptions, limits: Limits) -> Preview:
    """With labels it refuses what training would. Without, it tells what it can."""
    profile, top, missing, labelled = None, None, Counter[int](), True
    for table in tables:
        if not (labelled := options.target is not None or table.labels is not None):
            table = replace(table, labels=Coded(np.zeros(len(table), np.intp), ["any"]))
        own = TableProfile.of(table, options, limits)
        profile = profile.merge(own) if profile else own
        table = spread(table, own.vectors, limits)
        check_shape(profile.rows, len(table.names), limits)
        top = top or table.take(np.arange(len(table)) < _SHOWN_ROWS)
        missing.update(dict(enumerate(table.missing())))
    if profile is None or top is None:
        raise empty_table()
    verdicts = profile.verdicts()
    warnings = [Message(code=code, message=text) for code, text in profile.notices(verdicts)]
    if labelled:
        _ = profile.schema(), profile.classes
    elif doubt := _is_transposed(top) or profile.lacks_header():
        warnings.insert(0, Message(code=doubt.code, message=doubt.message))
    known = {name: verdict for name, (_, verdict) in verdicts.items()}
    known = dict.fromkeys(profile.columns, Verdict("number", "number")) | known
    roles: dict[Role, str | None] = {
        "target": options.target,
        "weights": options.weights,
        "groups": options.groups or None,
    }
    header = Header(top.names)
    for role, name in roles.items():
        if name is not None:
            known[top.names[header.matching(name)[0]]] = Verdict(role, "named")
    columns = [
        _column(top, at, known.get(name) or _unused(name, options), missing[at])
        for at, name in enumerate(top.names)
    ]
    return Preview(profile.rows + profile.unlabelled, warnings, columns)


def _is_transposed(top: Table) -> SeparatrixError | None:
    """Names down the first column, and beside them one same row of labels among numbers."""
    if len(top.coded) < len(top.names) or len(top.names) < 4 or len(top) < 3:
        return None
    names, *samples = (top.coded[at] for at in range(min(10, len(top.names))))
    rows = [c.rows_of([n is None for n in top.notation.numbers(c.values)]) for c in samples]
    if len(names.values) < len(top) or not 0 < 2 * len(rows[0]) < len(top):
        return None
    name = label_text(names.values[names.codes[rows[0][0]]])
    return samples_in_columns(name) if all(rows[0][0] in own for own in rows) else None


def _unused(name: str, options: ColumnOptions) -> Verdict:
    named = options.features is not None or folded(name) in map(folded, options.exclude or ())
    return Verdict("left_out", "unnamed" if is_unnamed(name) and not named else "named")


def _column(top: Table, position: int, verdict: Verdict, missing: int) -> ColumnPreview:
    if column := top.coded.get(position):
        values = list(filter(None, map(top.notation.name, column.values)))
    else:
        numbers = top.numbers[:, top.slots([position])[0]]
        values = list(dict.fromkeys(numbers[numbers == numbers].tolist()))
    reason, refusal = verdict.reason, verdict.refusal
    return ColumnPreview(
        top.names[position],
        verdict.role,
        f"{reason[0].upper()}{reason[1:].removesuffix('.')}.",
        missing,
        [label_text(value)[:80] for value in values[:5]],
        len(values),
        Message(code=refusal.code, message=refusal.message) if refusal else None,
    )
