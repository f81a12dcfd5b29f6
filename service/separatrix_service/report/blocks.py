"""What a report is made of: tables, figures, and the reasons why one is absent."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, TypeIs

import numpy as np

from separatrix import results
from separatrix_service.report.formats import Format

ROWS, COLUMNS = 40, 8
"""What fits a printed page."""


class StoredCard(results.Card):
    name: str
    version: int


class Column(NamedTuple):
    heading: str
    values: Sequence[Any]
    form: Format | None = None
    """None for a column of names."""


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    labels: int
    """How many of the first columns hold names."""
    note: str = ""
    shades: list[list[float]] = field(default_factory=list)
    """From 0 to 1, for each cell after the labels."""
    kind = "table"


class Key(NamedTuple):
    """One entry of a figure's legend."""

    name: str
    tag: str = ""
    symbol: str = ""
    colour: str = ""


@dataclass(frozen=True)
class Plot:
    title: str
    svg: str
    note: str
    keys: Sequence[Key] = ()
    is_wide: bool = False
    kind = "plot"


@dataclass(frozen=True)
class Absent:
    title: str
    reason: str
    kind = "absent"


@dataclass(frozen=True)
class Download:
    title: str
    file_name: str
    address: str
    features: int
    kind = "download"


Block = Table | Plot | Absent | Download
Blocks = Iterator[Block]
Record = Mapping[str, Any]


def table(
    title: str,
    columns: Sequence[Column],
    note: str = "",
    order: Sequence[int] | None = None,
    kept: str = "the first",
    rest: str = "JSON",
) -> Table:
    """A bounded table that says what it cut. If rows must go, `order` ranks them."""
    height, labels = len(columns[0].values), sum(column.form is None for column in columns)
    shown = range(height) if height <= ROWS else (order or range(height))[:ROWS]
    visible, cuts = columns[: labels + COLUMNS], []
    if height > ROWS:
        cuts.append(f"{kept} {ROWS} of {height:,} rows")
    if len(visible) < len(columns):
        cuts.append(f"the first {COLUMNS} of {len(columns) - labels:,} columns")
    if cuts:
        note += f" Shown: {' and '.join(cuts)}; the rest is in the {rest}."
    rows = [[(form or str)(values[i]) for _, values, form in visible] for i in shown]
    return Table(title, [column.heading for column in visible], rows, labels, note.strip())


def picked(records: Iterable[Record], *fields: tuple[str, str, Format | None]) -> list[Column]:
    """A column for each (heading, key, format). A record may lack a key."""
    rows = list(records)
    return [Column(heading, [row.get(key) for row in rows], form) for heading, key, form in fields]


def is_absent(part: object) -> TypeIs[results.Absent]:
    return isinstance(part, dict) and "error" in part


def needs(key: str, title: str) -> Callable[[Callable[..., Blocks]], Callable[[Record], Blocks]]:
    """Pass on the analysis and one part of it, or else give the reason that the part holds."""

    def decorate(build: Callable[..., Blocks]) -> Callable[[Record], Blocks]:
        @wraps(build)
        def guarded(analysis: Record) -> Blocks:
            if "error" in analysis[key]:
                yield Absent(title, analysis[key]["error"])
            else:
                yield from build(analysis, analysis[key])

        return guarded

    return decorate


def ranked(values: Sequence[float | None] | np.ndarray) -> list[int]:
    """Positions from the largest value down, with the undefined last."""
    return np.argsort(-np.array(values, dtype=float), kind="stable").tolist()


def arranged(blocks: Iterable[Block]) -> list[Block]:
    """Absent parts go last, and those that share a reason give it once."""
    present: list[Block] = []
    titles: dict[str, list[str]] = {}
    for block in blocks:
        if isinstance(block, Absent):
            titles.setdefault(block.reason, []).append(block.title)
        else:
            present.append(block)
    return present + [Absent("; ".join(each), reason) for reason, each in titles.items()]
