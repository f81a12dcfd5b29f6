"""The one estimate of time and memory. It looks only at shapes and options, and errs high.

Work makes a `claim` for each stage as soon as it knows the stage's shape. If it has then outgrown
the place where it runs, it moves to a larger one, and loses at most what the first place allows.
"""

from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from separatrix import Plan

_MULTIPLY = 0.2e-9  # Seconds for one multiply-add in a matrix product,
_NUMBER = 80e-9  # to compute one number of an answer and write it as text,
_COLUMN = 3e-6  # and to set out one column of an answer.
BY_CLASS = ("log_posterior", "distance", "typicality", "expected_cost")


class Cost(NamedTuple):
    seconds: float = 0.0
    bytes: float = 0.0

    def plus(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def within(self, most: Cost) -> bool:
        return self.seconds <= most.seconds and self.bytes <= most.bytes


ANY_FILE = Cost(0.003)
"""Reading or writing a format other than JSON, which may first have to load its library."""
PACKED_FILE = Cost(0.2)
"""What a file unpacks to is known only from its own word, so it is read in a watched process."""


class OutgrownError(Exception):
    """The work costs its one argument at least, which is more than its place allows."""


@dataclass(slots=True)
class Allowance:
    most: Cost
    reserve: Callable[[Cost], object] | None = None
    spent: Cost = Cost()  # noqa: RUF009


allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)
"""Of the work in hand. The command line has none, and may spend what it likes."""


def claim(cost: Cost) -> None:
    if own := allowance.get():
        own.spent = own.spent.plus(cost)
        if not own.spent.within(own.most):
            raise OutgrownError(own.spent)
        if own.reserve:
            own.reserve(own.spent)


def spending[Result](own: Allowance, function: Callable[..., Result], *args: Any) -> Result:
    token = allowance.set(own)
    try:
        return function(*args)
    finally:
        allowance.reset(token)


def receiving(size: float) -> Cost:
    """A body of so many bytes, before anything is known of what it holds."""
    return Cost(15e-9 * size, 2 * size)


def decoding(size: float) -> Cost:
    """JSON as Python's objects."""
    return Cost(60e-9 * size, 24 * size)


def unpacking(values: int, as_objects: bool) -> Cost:
    """A binary tensor."""
    return Cost(4e-7 * values, 120 * values) if as_objects else Cost(2e-9 * values, 16 * values)


def reading(cells: float, columns: int, size: int) -> Cost:
    """Regular rows, which take `size` bytes before they become numbers or Python's text."""
    return Cost(2e-8 * cells + 5e-9 * size + 1e-5 * columns, 24 * cells + 4 * size + 4e3 * columns)


def reading_json(text: bytes, start: int, stop: int) -> Cost:
    """The same, judged by its beginning. Even if that misleads, a cell takes two bytes."""
    sample = min(stop - start, 1_000)
    cells = (stop - start) * text.count(b",", start, start + sample) / max(sample, 1)
    return reading(cells, 0, stop - start)


def echoing(count: int, characters: int) -> Cost:
    """Identifiers that are copied into an answer."""
    return Cost(3e-7 * count + 5e-9 * characters, 120 * count + 12 * characters)


class Shape(NamedTuple):
    """What scoring with a model depends on. `work` is the multiply-adds for one row."""

    features: int
    classes: int
    axes: int
    longest_name: int
    work: float

    def width(self, outputs: Collection[Any]) -> int:
        """Numbers in a row of the answer, with its class's name at eight characters to one.

        The default outputs are computed even if they are not asked for.
        """
        per_class = 2 + sum(name in outputs for name in BY_CLASS)
        if "contributions" in outputs:
            per_class += self.features + 1
        return self.classes * per_class + self.axes + 1 + self.longest_name // 8


def scoring(shape: Shape, rows: int, width: int, decision: Mapping[str, Any]) -> Cost:
    """Encoding, scoring and writing the answer, under the `decision` options in force."""
    features, classes, work = shape.features, shape.classes, shape.work
    seconds = width * (_COLUMN + rows * _NUMBER) + rows * (work * _MULTIPLY + features * 5e-9)
    floats = rows * (2 * features + 12 * width) + 40 * width + min(rows * work, 2**21)
    if decision.get("min_typicality") or width > shape.width(()):
        seconds += rows * classes * (work * _MULTIPLY + 1e-6)
    if width > classes * (features + 2):  # Contributions.
        seconds += 3 * rows * classes * work * _MULTIPLY
    if decision.get("costs"):
        seconds += rows * classes * 1e-7
    if decision.get("priors") == "estimate":
        seconds += 2e-3 + rows * classes * 2e-6 + 8 * classes**2 * (rows + classes) * _MULTIPLY
        floats += 8 * classes * (rows + min(rows, classes))
    return Cost(seconds, 8 * floats)


def explaining(rows: int, text_columns: int) -> Cost:
    """A message for each bad cell, and one kept for each row."""
    return Cost(5e-6 * rows * (1 + text_columns), 1_500 * rows)


def probing(shape: Shape, rows: int) -> Cost:
    """Scoring only to see whether it fails."""
    return Cost(2e-4 + rows * (shape.work * _MULTIPLY + 1e-8 * shape.features))


def marginalising(shape: Shape, gappy_rows: int) -> Cost:
    """Each row with gaps may have a marginal distribution of its own."""
    each = 2e-4 + 5 * shape.features * shape.work * _MULTIPLY
    return Cost(gappy_rows * each, 8 * (4 * shape.work + 4 * gappy_rows * shape.features))


def studying(shape: Shape) -> Cost:
    """Any question about a model as a whole, such as its analysis or its export."""
    side = min(shape.features, 2_000)
    cells = shape.classes * (shape.features + min(shape.classes, 1_000)) + side**2
    return Cost(0.1 + 1e-6 * cells + 20 * side**3 * _MULTIPLY, 2**24 + 200 * cells)


def fitting(rows: int, features: int, classes: int, plan: Plan) -> Cost:
    """Of rows that are held in memory."""
    options, side = plan.options, min(rows, features)
    covariances = classes if plan.needs_class_scatter or options.method == "auto" else 1
    refits = 1 + options.bootstrap + {"none": 0, "loo": rows}.get(plan.validation, plan.folds)
    refits *= 10 if plan.is_tuned else 1
    work = rows * features * (side + classes) + 10 * covariances * side**3
    landmarks = min(rows, options.landmarks or 0)
    seconds = refits * (1e-3 + work * _MULTIPLY) + 40 * rows * landmarks**2 * _MULTIPLY
    floats = rows * (4 * features + 12 * classes + 4 * landmarks) + 40 * covariances * side**2
    cost = Cost(seconds, 2**26 + 8 * floats)
    return cost.plus(_pooling(rows, features, classes, plan)) if options.method == "auto" else cost


def _pooling(rows: int, features: int, classes: int, plan: Plan) -> Cost:
    """The kernels of a pool see a bounded sample, so past that their cost stops growing."""
    fitted, landmarks = min(rows, 8_000), min(rows, 1_000)
    searches = 1 + {"none": 0, "loo": min(rows, 200)}.get(plan.validation, plan.folds)
    searches = 1 if rows > 300 and plan.folds == 5 and plan.validation != "holdout" else searches
    work = 20 * fitted * landmarks * (2 * landmarks + features + 500) + 1_000 * fitted * features
    scores = min(2**21, 40 * classes * rows)
    floats = 3 * fitted * (landmarks + features) + 8 * landmarks**2 + 12 * scores
    return Cost(searches * (0.1 + work * _MULTIPLY + 3e-6 * scores), 8 * floats)
