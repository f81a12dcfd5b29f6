"""The rules that give each column its role. The first that applies decides."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from separatrix_service.tables.roles.columns import Column

type Role = Literal["number", "category", "left_out"]


class Rule(NamedTuple):
    name: str
    applies: Callable[[Column], object]
    role: Role
    reason: str = ""


RULES = (
    Rule(
        "constant", lambda c: c.declared and c.is_constant, "left_out", "they have only one value"
    ),
    Rule("declared", lambda c: c.declared, "category"),
    Rule(
        "nested",
        lambda c: c.seen.kind == "nested",
        "left_out",
        "they hold lists, objects or bytes. Give each value a column to use them",
    ),
    Rule(
        "date",
        lambda c: c.holds_dates,
        "left_out",
        "they hold dates or times. Derive numbers from them to use them",
    ),
    Rule(
        "identifier",
        lambda c: not c.chosen and c.is_identifier,
        "left_out",
        "they look like identifiers. Name them in `features` to use them",
    ),
    Rule("number", lambda c: c.holds_numbers, "number"),
    Rule(
        "free_text",
        lambda c: c.is_free_text,
        "left_out",
        "they hold text with too many values. Name them in `categories` to use them",
    ),
    Rule("empty", lambda c: not c.seen.levels, "left_out", "they have no values"),
    Rule("constant", lambda c: c.is_constant, "left_out", "they have only one value"),
    Rule("category", lambda c: True, "category"),
)


def rule_for(column: Column) -> Rule:
    return next(rule for rule in RULES if rule.applies(column))
