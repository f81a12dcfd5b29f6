"""What the service adds to the core's results, for OpenAPI. Answers are encoded without these."""

from typing import Any, NotRequired, TypedDict

from separatrix import results
from separatrix.results import Message, Vector

type Columns = dict[str, Vector]


class Stamp(TypedDict):
    model: str
    version: int


class Analysis(Stamp, results.Analysis):
    pass


class TrainingData(TypedDict):
    sha256: str | None
    rows: int
    name: str | None


class ModelCard(results.Card):
    """`features` are the columns to send, in the order of unnamed rows."""

    name: str
    version: int
    created: str
    levels: dict[str, list[str]]
    target: str | None
    data: NotRequired[TrainingData | None]
    updated_from: NotRequired[int]


class Entry(TypedDict):
    name: str
    version: int | None
    active: bool


class Listing(TypedDict):
    """`next_offset` is the `offset` of the next page, if there is one."""

    total: int
    next_offset: int | None


class ModelList(Listing):
    models: list[Entry]


class VersionList(Listing):
    versions: list[Entry]


_Decided = TypedDict("_Decided", {"class": NotRequired[list[str | None]]})


class Answer(Stamp, _Decided, total=False):
    """Columns with one entry for each row. Only the outputs asked for are present.

    `incomplete` and `out_of_range` appear if some row is so, `error` under `bad_rows=abstain`, and
    `shifted` under `priors=estimate`.
    """

    priors: dict[str, float | list[float]]
    id: list[Any]
    posterior: Columns
    discriminant: Columns
    canonical: Columns
    log_posterior: Columns
    distance: Columns
    typicality: Columns
    expected_cost: Columns
    contributions: dict[str, Columns]
    confidence: list[float | None]
    incomplete: list[bool]
    out_of_range: list[bool]
    error: list[str | None]
    shifted: list[str]
    warnings: list[Message]


class Prevalence(Stamp):
    rows: int
    prevalence: dict[str, float]
    interval: dict[str, list[float]]
    shifted: list[str]
    warnings: list[Message]
