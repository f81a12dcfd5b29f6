"""Columns of number lists, such as embeddings, as one column for each element."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from separatrix_service.limits import Limits
from separatrix_service.tables.header import Header, folded
from separatrix_service.tables.options import ColumnOptions
from separatrix_service.tables.table import Coded, Floats, Lists, Table, check_shape


def element_names(name: str, length: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(length)]


def elements(names: Iterable[str], vectors: Mapping[str, int]) -> list[str]:
    """The names, with each vector's in place of its own."""
    known = {folded(name): element_names(name, length) for name, length in vectors.items()}
    return [element for name in names for element in known.get(folded(name), [name])]


def usual_lengths(table: Table, options: ColumnOptions) -> dict[str, int]:
    """The columns in which nearly every list has one length. The others are then mistakes."""
    others = [options.target, options.groups, *(options.exclude or ()), *(options.categories or ())]
    taken, found = {folded(name) for name in others if name}, dict[str, int]()
    for position, column in table.coded.items():
        name = table.names[position]
        if name and folded(name) not in taken and (lists := _lists(table, column)):
            table.coded[position] = replace(column, lists=lists)  # Text is parsed only once.
            lengths, counts = np.unique(lists.lengths[lists.lengths != -1], return_counts=True)
            if len(counts) and (usual := int(lengths[counts.argmax()])) > 0:
                share = counts.max() / counts.sum()
                found |= {name: usual} if share >= (0.9 if usual > 1 else 1) else {}
    return found


def spread(table: Table, vectors: Mapping[str, int], limits: Limits) -> Table:
    """The table with each of these columns that it has replaced by its elements."""
    if not vectors:
        return table
    header, lengths = Header(table.names), dict[int, int]()
    # Unnamed arrays hold their vectors in the model's order.
    nested = [at for at, column in table.coded.items() if column.lists]
    for index, (name, length) in enumerate(vectors.items()):
        found = header.matching(name) if table.named else nested[index : index + 1]
        lengths |= dict.fromkeys(found[:1], length)
    if not lengths:
        return table
    check_shape(len(table), len(table.names) + sum(lengths.values()), limits)
    names: list[str] = []
    blocks, coded, slot = [], {}, 0
    for position, name in enumerate(table.names):
        if position in lengths:
            block, wrong = _block(table, table.column(position), lengths[position])
            if wrong is not None:
                coded[len(names)], block = wrong, block[:, 1:]
            blocks.append(block)
        elif position in table.coded:
            coded[len(names)] = table.coded[position]
        else:
            blocks.append(table.numbers[:, slot : slot + 1])
        slot += position not in table.coded
        names += element_names(name, lengths[position]) if position in lengths else [name]
    numbers = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
    return replace(table, names=tuple(names), numbers=numbers, coded=coded, finite=False)


def _block(table: Table, column: Coded, length: int) -> tuple[np.ndarray, Coded | None]:
    """The (n, length) numbers. If some cell is no such list, also a first column that shows it."""
    values, starts, lengths = _lists(table, column, surely=True) or Lists.of([])
    right = lengths == length
    if right.all() and len(values) == len(table) * length and (np.diff(starts) == length).all():
        return values.reshape(-1, length), None
    block = np.full((len(table), length), np.nan)
    block[right] = values[starts[right, None] + np.arange(length)]
    if (right | (lengths == -1)).all():
        return block, None
    cells = [
        first if own in (length, -1) else f"no list of {length} numbers"
        for first, own in zip(block[:, 0].tolist(), lengths.tolist(), strict=True)
    ]
    return block, Coded.of(cells)


def _lists(table: Table, column: Coded, surely: bool = False) -> Lists | None:
    """As the format holds them, or as a text file writes them: [0.1, 0.2] or [0.1 0.2]."""
    if column.lists:
        return column.lists
    if not surely and not any(str(cell).lstrip().startswith("[") for cell in column.values[:5]):
        return None
    cells = [_parsed(text) if (text := table.notation.name(c)) else None for c in column.values]
    lengths = np.array([-1 if cell is None else len(cell) for cell in cells], np.intp)
    values = np.concatenate([[], *(cell for cell in cells if cell is not None)])
    return Lists.end_to_end(values, lengths).take(column.codes)


def _parsed(text: str) -> Floats:
    """Empty if it is no list of numbers."""
    with suppress(ValueError):
        if text[0] + text[-1] == "[]":
            return np.array(text[1:-1].replace(",", " ").split(), np.float64)
    return np.empty(0)
