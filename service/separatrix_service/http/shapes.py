"""The shapes of answers, for OpenAPI. Answers themselves are encoded without these models."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

ByClass = dict[str, list[float | None]]
Rate = float | None


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Notice(Shape):
    code: str
    message: str


class ClassRates(Shape):
    sensitivity: Rate
    specificity: Rate
    ppv: Rate
    npv: Rate
    f1: Rate
    intervals: dict[str, list[Rate]] = Field(description="95% limits of each rate.")


class Metrics(Shape):
    accuracy: Rate
    balanced_accuracy: Rate
    kappa: Rate
    auc: Rate = Field(description="Hand and Till's, which is the usual one for two classes.")
    log_loss: Rate
    brier: Rate
    confusion: list[list[float]] | None = Field(description="Counts, true by decided.")
    per_class: dict[str, ClassRates]


class Evaluation(Metrics):
    model: str
    version: int
    classes: list[str]
    warnings: list[Notice]


class ModelCard(Shape):
    name: str
    version: int
    created: str
    method: str = Field(description="As chosen: lda, qda, rda, kernel or published.")
    classes: list[str]
    features: list[str] = Field(description="The columns to send, in the order of unnamed rows.")
    levels: dict[str, list[str]] = Field(description="Of each feature that is a category.")
    class_counts: dict[str, float] | None
    priors: dict[str, float] | None = Field(description="Used when a request gives none.")
    options: dict[str, Any] = Field(description="The training options, with every choice made.")
    validation: Metrics | None
    warnings: list[Notice]


class Entry(Shape):
    name: str
    version: int | None
    active: bool


class Listing(Shape):
    total: int
    next_offset: int | None = Field(description="The `offset` of the next page, if there is one.")


class ModelList(Listing):
    models: list[Entry]


class VersionList(Listing):
    versions: list[Entry]


class Answer(Shape):
    """Columns with one entry for each row. Only the outputs asked for are present."""

    model: str
    version: int
    priors: dict[str, float | list[float]] | None = Field(None, description="As applied.")
    id: list[Any] | None = Field(None, description="The column named by the option `id`.")
    class_: list[str | None] | None = Field(None, alias="class", description="Null abstains.")
    posterior: ByClass | None = None
    discriminant: ByClass | None = Field(None, description="Its softmax is the posterior.")
    canonical: ByClass | None = Field(None, description="Fisher's scores, by axis.")
    log_posterior: ByClass | None = None
    distance: ByClass | None = Field(None, description="Squared Mahalanobis distances.")
    typicality: ByClass | None = Field(None, description="The p-values of those distances.")
    expected_cost: ByClass | None = None
    contributions: dict[str, ByClass] | None = Field(None, description="By class, then feature.")
    incomplete: list[bool] | None = Field(None, description="Present if any row had a gap.")
    warnings: list[Notice]


class Prevalence(Shape):
    model: str
    version: int
    rows: int
    prevalence: dict[str, float]
    interval: dict[str, list[float]]
    warnings: list[Notice]
