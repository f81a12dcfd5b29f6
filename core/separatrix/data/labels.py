"""Class labels: their text and their order."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.data.arrays import Ints
from separatrix.data.reader import Reader, State
from separatrix.errors import SeparatrixError

LABEL_TYPES = re.compile(r"object|str|bool|(u?int|float)(8|16|32|64)")


def label_text(label: object) -> str:
    """The name of a class in options and messages: 1, 1.0 and "1" are all "1"."""
    if isinstance(label, bool | np.bool_):
        return "true" if label else "false"
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def in_class_order(names: Iterable[str]) -> list[str]:
    """By value if every name is a number, otherwise by code point."""
    ordered = sorted(names)
    try:
        if all(math.isfinite(float(name)) for name in ordered):
            ordered.sort(key=float)
    except ValueError:
        pass
    return ordered


def encode_labels(labels: Any) -> tuple[NDArray[Any], Ints]:
    """The distinct labels in class order, as the caller typed them, and each row's position."""
    values = np.asarray(labels)
    if values.ndim != 1:
        raise SeparatrixError("invalid_labels", "labels must be a flat list, one for each row.")
    distinct, codes = factorize(values)
    if any(label is None or label != label for label in distinct.tolist()):
        raise SeparatrixError("missing_label", "Some labels are missing; leave those rows out.")
    if values.dtype.kind in "iub":
        return distinct, codes
    names = [label_text(label) for label in distinct]
    position = {name: k for k, name in enumerate(in_class_order(set(names)))}
    ranks = np.array([position[name] for name in names], dtype=np.intp)
    ordered = np.empty(len(position), distinct.dtype)
    ordered[ranks] = distinct
    return ordered, ranks[codes]


def labels_state(labels: NDArray[Any]) -> State:
    """Labels of a type that JSON cannot hold are kept as their text."""
    kind = "str" if labels.dtype.kind == "U" else labels.dtype.name
    values = [label.item() if isinstance(label, np.generic) else label for label in labels.tolist()]
    if LABEL_TYPES.fullmatch(kind) and {*map(type, values)} <= {str, int, float, bool}:
        return {"type": kind, "values": values}
    return {"type": "object", "values": [*map(label_text, labels.tolist())]}


def restore_labels(state: Reader, classes: Sequence[str]) -> NDArray[Any]:
    if LABEL_TYPES.fullmatch(kind := state.text("type")):
        with suppress(TypeError, ValueError):
            labels = np.array(state.document.get("values"), dtype=kind)
            if labels.ndim == 1 and tuple(map(label_text, labels.tolist())) == tuple(classes):
                return labels
    raise state.fault("values", "the classes, in their own type")


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Like `np.unique` with its inverse, but without sorting every row."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < 2**16:
        small = values.astype(np.intp, copy=False)
        seen = np.bincount(small) > 0
        distinct = seen.nonzero()[0].astype(values.dtype)
        return distinct, small if len(distinct) == len(seen) else (seen.cumsum() - 1)[small]
    if values.dtype.kind == "O":
        items = values.tolist()
        position = {item: k for k, item in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
        return np.fromiter(position, object), codes
    distinct = np.unique(values[:: 1 + len(values) // 1000])
    codes = distinct.searchsorted(values)
    if (unseen := distinct.take(codes, mode="clip") != values).any():
        distinct = np.union1d(distinct, values[unseen])
        codes = distinct.searchsorted(values)
    return distinct, codes
