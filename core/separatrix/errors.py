"""What the library raises, and what it merely wants its user to know."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class SeparatrixError(ValueError):
    """Input that cannot be used. `code` is stable; the message names the cause and the cure."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # Both, so that it can cross a process boundary.
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class LimitError(SeparatrixError):
    """Input that is valid but larger than a stated limit."""


class Notice(NamedTuple):
    """A warning that travels with a model or an answer."""

    code: str
    message: str


def needs_rows(options: Sequence[str], instead: str = "") -> SeparatrixError:
    cure = f"Use {instead}" if instead else "Leave it out"
    return SeparatrixError(
        "needs_all_rows",
        f"{', '.join(options)} needs every row in memory, and these are too many. "
        f"{cure}, or train on a sample.",
    )


def listed(items: Iterable[object], most: int = 10) -> str:
    """Quote the first few items, so that no message grows with its input."""
    every = list(items)
    shown = ", ".join(_quoted(item) for item in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def _quoted(item: object) -> str:
    if not isinstance(item, str):
        return str(item)[:80]
    return repr(str(item) if len(item) <= 80 else item[:77] + "...")
