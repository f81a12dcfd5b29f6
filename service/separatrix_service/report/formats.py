"""Numbers and names as a reader expects them. None is a figure that is undefined."""

import math
import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any

from separatrix.results import Card, ValidationScheme
lazy from separatrix.analysis import METHOD_NAMES

Format = Callable[[Any], str]

UNDEFINED, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"
TIE = 1e-11
"""Rounds an exact half up, whichever side of it floating point has left the value."""
NAME_LENGTH, TAG_LENGTH = 60, 3
OPENS, CLOSES = "\N{FIRST STRONG ISOLATE}", "\N{POP DIRECTIONAL ISOLATE}"
METHODS = {
    "lda": "linear discriminant analysis",
    "qda": "quadratic discriminant analysis",
    "rda": "regularised discriminant analysis",
    "kernel": "kernel discriminant analysis",
    "pls": "partial least squares discriminant analysis",
    "pool": "pool of discriminants",
}


def fixed(value: float | None, places: int = 3) -> str:
    if value is None:
        return UNDEFINED
    text = f"{value:z,.{places}f}" if abs(value) < 1e9 else f"{value:.2e}"
    return text.replace("-", MINUS)


def number(value: float | None) -> str:
    """Four significant digits, for a figure whose scale is unknown."""
    if not value:
        return fixed(value, 0)
    if abs(value) < 1e-4:
        return f"{value:.2e}".replace("-", MINUS)
    return fixed(value, max(0, 3 - math.floor(math.log10(abs(value)) + 1e-9)))


def count(value: float | None) -> str:
    """Weights and Rao's approximation make some counts fractional."""
    return fixed(value, 2).removesuffix(".00")


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return UNDEFINED
    if 1e-12 < share < 0.001:
        return f"{100 * share:.2g}%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share + TIE:.1%}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else fixed(p)


def span(limits: Sequence[float | None], form: Format = percent) -> str:
    return UNDEFINED if None in limits else " to ".join(map(form, limits))


def apa(value: float | None, places: int = 2) -> str:
    """A figure that cannot exceed 1, which APA style prints without its zero."""
    return fixed(value, places).replace("0.", ".", 1)


def apa_p(p: float | None) -> str:
    """With its relation, as in `< .001` or `= .042`."""
    if p is not None and not 0.001 <= p <= 0.999:
        return "< .001" if p < 0.001 else "> .999"
    return f"= {apa(p, 3)}"


def short(name: str) -> str:
    """Both ends of a long name, since either may be what tells it from another."""
    half = NAME_LENGTH // 2
    return name if len(name) <= NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def named(name: str) -> str:
    """A user's name within a sentence, between the marks that isolate its writing direction."""
    if re.fullmatch(r"[-+]?[\d.]+", name):  # Or it would read as a figure.
        name = f"“{name}”"
    return OPENS + short(name).replace(OPENS, "").replace(CLOSES, "") + CLOSES


def joined(parts: Sequence[str], most: int = 5) -> str:
    shown = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most + 1 else [*parts]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(amount: float, noun: str) -> str:
    return f"{count(amount)} {noun}{'s' * (amount != 1)}"


def stand_ins(names: Sequence[str], letters: str = ascii_uppercase) -> list[str]:
    """Short tags for where names do not fit. None can be mistaken for another's name."""
    if all(len(name) <= TAG_LENGTH and name.isascii() and name.isprintable() for name in names):
        return [*names]
    pairs = [first + second for first in ("", *letters) for second in letters][: len(names)]
    if {name.lower() for name in names}.isdisjoint(tag.lower() for tag in pairs):
        return pairs
    return [f"#{tag}" for tag in pairs]


def tagged(tags: Sequence[str], names: Sequence[str]) -> list[str]:
    pairs = zip(tags, names, strict=True)
    return [name if tag == name else f"{tag}. {name}" for tag, name in pairs]


def method(name: str) -> str:
    return METHODS.get(name, f"discriminant analysis ({name})")


def member(name: str) -> str:
    """Of a pool."""
    return METHOD_NAMES.get(name, name)


def members(card: Card) -> str:
    parts = [f"{member(one['method'])} ({one['weight']:.0%})" for one in card["members"]]
    return joined(parts, len(parts))


def scheme(validation: ValidationScheme) -> str:
    if validation["method"] == "holdout":
        return f"a holdout of {validation['test_size']:.0%} of the rows"
    kind = "leave-one-out" if validation["method"] == "loo" else f"{validation['folds']}-fold"
    return f"{'nested ' * validation['nested']}{kind} cross-validation"
