"""Model names, which are safe as folder names, and references to their versions."""

import re
from functools import lru_cache

from separatrix import SeparatrixError, listed

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise SeparatrixError(
            "invalid_name",
            f"{listed([name])} is not a model name. Use up to 100 ASCII letters, digits, "
            "'_', '-' and '.', starting with a letter or digit.",
        )
    return name


@lru_cache(maxsize=16_384)
def split_ref(ref: str) -> tuple[str, int | None]:
    """Split `iris@3` into ("iris", 3), and `iris`, the active version, into ("iris", None)."""
    name, at, number = ref.partition("@")
    if at and not re.fullmatch(r"[0-9]{1,18}", number):
        raise SeparatrixError(
            "invalid_version",
            f"{listed([number])} is not a version. Write NAME for the active one, or NAME@3.",
        )
    return check_name(name), int(number) if at else None
