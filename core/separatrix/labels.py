"""Class labels: their text and their order."""

import math
from collections.abc import Iterable

import numpy as np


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
