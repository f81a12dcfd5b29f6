"""The rules that give each column its role. The first that applies decides.

Where the right reading is clear, a rule takes it and gives its reason. Where it is in doubt and
would change the model, a rule refuses, and names the option that settles it.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from separatrix import LimitError, Notice, SeparatrixError, label_text, listed
from separatrix_service.tables.cells import NA_MARKS, UNCALCULATED
from separatrix_service.tables.roles.columns import Column
from separatrix_service.tables.table import uncalculated

type Role = Literal["target", "number", "category", "groups", "weights", "left_out"]


class Rule(NamedTuple):
    name: str
    role: Role | Callable[[Column], SeparatrixError | None]
    """Or the refusal."""
    applies: Callable[[Column], object]


def _missing_code(column: Column) -> SeparatrixError:
    (low, high), codes = column.seen.range, column.missing_codes
    return SeparatrixError(
        "missing_code",
        f"Column {listed([column.name])} has {', '.join(map(label_text, codes))} in "
        f"{sum(map(column.seen.codes.__getitem__, codes)):,} of its cells, while the others lie "
        f"between {low:g} and {high:g}. If that means a missing value, list it in `na_values`; "
        "if it was measured, name the column in `numbers`.",
    )


def _too_many_levels(column: Column) -> SeparatrixError:
    return LimitError(
        "levels_limit",
        f"Column {listed([column.name])} has too many levels. Merge the rare ones, or raise "
        "SEPARATRIX_MAX_LEVELS.",
    )


def doubtful_na(name: str, mark: str, count: int, what: str) -> SeparatrixError:
    return SeparatrixError(
        "ambiguous_na",
        f"Column {listed([name])} has {mark!r} in {count:,} rows, which may be a {what} or may "
        f"mean missing. Give `na_values`: empty to keep it as a {what}, or {mark} if not.",
    )


# fmt: off
RULES = (
    Rule("uncalculated", lambda c: uncalculated(f"Column {listed([c.name])}"),
         lambda c: UNCALCULATED in (c.seen.levels or ())),
    # What the options say.
    Rule("levels_limit", _too_many_levels,
         lambda c: c.named_in == "categories" and c.seen.levels is None),
    Rule("constant", "left_out", lambda c: c.named_in == "categories" and c.is_constant),
    Rule("named", "category", lambda c: c.named_in == "categories"),
    Rule("named", "number", lambda c: c.named_in == "numbers" and not c.seen.stray),
    Rule("stray", lambda c: c.seen.stray, lambda c: c.named_in == "numbers"),
    # What tells rows apart, but would tell nothing of a new one.
    Rule("nested", "left_out", lambda c: c.seen.kind == "nested"),
    Rule("date", "left_out", lambda c: c.holds_dates),
    Rule("subjects", "groups", lambda c: c.is_groups),
    Rule("identifier", "left_out", lambda c: not c.named_in and c.is_identifier),
    Rule("identifier", "left_out", lambda c: not c.named_in and c.names_subjects),
    Rule("date", "left_out", lambda c: not c.named_in and c.holds_day_numbers),
    Rule("counter", "left_out", lambda c: not c.named_in and c.is_counter),
    Rule("remark", "left_out", lambda c: not c.named_in and c.is_remark),
    # Measurements.
    Rule("stray", lambda c: c.seen.stray, lambda c: c.holds_numbers and c.seen.stray),
    Rule("missing_code", _missing_code, lambda c: c.holds_numbers and c.missing_codes),
    Rule("number", "number", lambda c: c.holds_numbers),
    # Text.
    Rule("free_text", "left_out", lambda c: c.is_free_text),
    Rule("empty", "left_out", lambda c: not c.seen.levels),
    Rule("ambiguous_na", lambda c: doubtful_na(c.name, "NA", c.seen.marks["NA"], "level"),
         lambda c: c.may_have_level_na),
    Rule("constant", "left_out", lambda c: c.is_constant),
    Rule("category", "category", lambda c: True),
)
# fmt: on

REASONS = frozendict(
    named="as the options say",
    number="measurements",
    category="text with a few values",
    subjects="a subject's identifier, so its rows are held out together. For no groups, give an "
    "empty `groups`",
    nested="objects, or lists that are not numbers of one length. Give each value a column",
    date="dates or times. Derive numbers from them, and name those in `numbers`",
    identifier="identifiers. Name them in `numbers` or `categories` to use them",
    counter="a running count, which measures nothing. Name it in `numbers` to use it",
    remark="text on only a few rows. Name it in `categories` to use it",
    free_text="text with too many values. Name it in `categories` to use it",
    unnamed="no name, like a row index",
    empty="no values",
    constant="only one value",
)


class Verdict(NamedTuple):
    role: Role
    rule: str
    refusal: SeparatrixError | None = None

    @property
    def reason(self) -> str:
        return self.refusal.message if self.refusal else REASONS[self.rule]


type Verdicts = dict[str, tuple[Column, Verdict]]


def verdict_on(column: Column) -> Verdict:
    try:
        name, role, _ = next(rule for rule in RULES if rule.applies(column))
    except SeparatrixError as refusal:  # Levels that differ only by a slip.
        return Verdict("left_out", refusal.code, refusal)
    if callable(role):
        return Verdict("left_out", name, role(column))
    if column.named_in == "features" and name in ("date", "free_text", "nested"):
        message = f"`features` names {listed([column.name])}, but it holds {REASONS[name]}."
        return Verdict(role, name, SeparatrixError("unusable_feature", message))
    return Verdict(role, name)


def notices_of(verdicts: Verdicts, na_values: frozenset[str] | None) -> list[Notice]:
    """Warnings of each column that was not simply taken as it is."""
    left_out: dict[str, list[str]] = {}
    notices, doubtful = [], {}
    for name, (column, verdict) in verdicts.items():
        if verdict.role == "groups":
            message = f"Column {listed([name])} became `groups`: {verdict.reason}."
            notices.append(Notice("inferred_groups", message))
        elif verdict.role == "left_out":
            left_out.setdefault(verdict.rule, []).append(name)
        else:
            # NA among numbers is plainly missing. Among levels, or None among numbers, less so.
            clear = column.levels if verdict.role == "category" else na_values or NA_MARKS
            if marks := column.seen.marks.keys() - clear:
                doubtful[name] = marks
    notices += [
        Notice(f"{rule}_columns", f"Columns {listed(names)} were left out: {REASONS[rule]}.")
        for rule, names in left_out.items()
        if rule in REASONS
    ]
    if doubtful:
        message = (
            f"{listed(sorted(set().union(*doubtful.values())))} in columns "
            f"{listed(sorted(doubtful))} was read as missing. To keep it as a level, name the "
            "column in `categories` and give `na_values` without it."
        )
        notices.append(Notice("read_as_missing", message))
    return notices
