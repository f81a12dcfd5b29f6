"""Hold single options to the types and ranges that they were declared with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, fields
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Literal, get_args, get_origin

from separatrix.data.plain import is_number
from separatrix.errors import SeparatrixError, listed
from separatrix.options import DecisionOptions, TrainingOptions

LARGEST_WHOLE = 2**63 - 1


def _checker(declared: Field[Any]) -> Callable[[Any], Any]:
    kinds = get_args(declared.type) if get_origin(declared.type) is not Literal else ()
    kinds = kinds or (declared.type,)
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    number = float if float in kinds else int if int in kinds else None
    least, most = declared.metadata["least"], declared.metadata["most"]
    allowed = [listed(words)] if words else ["a name"] * (declared.type is str)
    allowed += ["true or false"] * (declared.type is bool)
    if number:
        span = f"from {least:g} to {most:g}" if most else f"of {least:g} or more"
        allowed.append(f"a {'whole ' * (number is int)}number {span}")

    def check(value: Any) -> Any:
        if isinstance(value, str) and (value in words or declared.type is str):
            return value
        if isinstance(value, bool) and declared.type is bool:
            return value
        typed = number and is_number(value) and (number is float or isinstance(value, Integral))
        if number and typed and least <= value <= (most or LARGEST_WHOLE):
            return number(value)
        raise SeparatrixError(
            "invalid_option",
            f"{declared.name} cannot be {listed([value])}; give {' or '.join(allowed)}.",
        )

    return check


TRAINING_NAMES = tuple(declared.name for declared in fields(TrainingOptions))
DECISION_NAMES = frozenset(declared.name for declared in fields(DecisionOptions))
CHECKS = {f.name: _checker(f) for f in (*fields(TrainingOptions), *fields(DecisionOptions))}


def refuse_unknown(given: Iterable[str], known: Iterable[str]) -> None:
    names = sorted(known)
    for name in given:
        if name not in names:
            close = get_close_matches(name[:80], names, n=1)
            cure = f"Did you mean {close[0]!r}?" if close else f"Use {listed(names, most=60)}."
            raise SeparatrixError("unknown_option", f"{listed([name])} is no option here. {cure}")


def split_options(given: Mapping[str, Any]) -> tuple[TrainingOptions, dict[str, Any]]:
    """Checked training options, and the decision options, which only the classes can check."""
    training, decision = {}, {}
    for name, value in given.items():
        if name in DECISION_NAMES:
            decision[name] = value
        elif name not in TRAINING_NAMES:
            refuse_unknown([name], CHECKS)
        elif value is not None:
            training[name] = CHECKS[name](value)
    return TrainingOptions(**training), decision
