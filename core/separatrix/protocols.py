"""The parts of a model. A method fits a head, and a step specification learns a step.

Specifications and methods are frozen settings; steps and heads are what they learn. Beyond the
abstract members, every member has a default that suits most parts.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from separatrix.data.arrays import Floats, Ints, Rows
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.errors import Notice
from separatrix.options import TrainingOptions

if TYPE_CHECKING:
    from separatrix.methods.gaussian.heads import GaussianHead

type Settings = Mapping[str, Any]
NOTHING: Settings = frozendict()


class Part(Protocol):
    """What steps and heads have in common."""

    @abstractmethod
    def state(self) -> State:
        """Builtins and arrays, for `restore`. Under "kind" is the part's name in its table."""

    @property
    def settings(self) -> Settings:
        """The training options whose values this part chose."""
        return NOTHING

    @property
    def width(self) -> int:
        """Cells that one row needs at once, if that can be more than its features."""
        return 0

    @property
    def holds_rows(self) -> bool:
        """Whether training rows could be read back from its state."""
        return False


class Step(Part, Protocol):
    """A frozen map of the rows, replayed whenever they are scored."""

    imputes: bool = False
    """Whether gaps are filled here, since they could not be integrated out afterwards."""
    is_opaque: bool = False
    """Whether what comes out means nothing to a reader, and may be many times as wide."""
    hides_outliers: bool = False
    """If so, distances are measured without this step."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """Map (n, p) rows to (n, q) rows, leaving `x` as it was."""

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return tuple(features)

    def needed(self, columns: Ints) -> Ints:
        """Those of the model's `columns` that are still needed after this step."""
        return columns

    def check(self, x: Floats, features: Sequence[str], row_numbers: Ints) -> None:
        """Refuse, by row and column, a value that the step cannot take."""
        return

    @property
    def tables(self) -> Settings:
        """What the analysis shows of how the step was learned."""
        return NOTHING


class Prepared(NamedTuple):
    """A sample after some steps, and what they found on the way."""

    sample: Sample
    steps: tuple[Step, ...] = ()
    notices: tuple[Notice, ...] = ()
    diagnostics: Settings = NOTHING

    @classmethod
    def by(cls, step: Step, sample: Sample) -> Self:
        return cls(sample.mapped(step), (step,))


class StepSpec(Protocol):
    tuning_rows: int | None = None
    """The most rows to tune on, for a step that is dear to learn."""

    @classmethod
    @abstractmethod
    def grid(cls, options: TrainingOptions) -> Sequence[Self]:
        """None if the options leave this step out, and several if it is to be tuned."""

    @property
    @abstractmethod
    def option(self) -> str:
        """How a message names the option behind it; empty if it leaves complete rows alone."""

    @abstractmethod
    def fit(self, sample: Sample) -> Prepared:
        """Learn a step, or only change the training rows."""

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        raise state.fault("kind", "a step that is replayed")

    def describe(self) -> Settings:
        """Its part of a line in the table of candidates."""
        return NOTHING


class Head(Part, Protocol):
    @abstractmethod
    def log_likelihoods(self, x: Rows) -> Floats:
        """(K, n) of complete rows, up to a constant for each row. It knows nothing of priors."""

    @property
    def work(self) -> int:
        """Multiplications for one row, if they can be more than its width times its features."""
        return 0

    def card(self) -> Settings:
        """What it adds to the model card."""
        return NOTHING


class Method(Protocol):
    is_favoured: bool = False
    """Whether tuning keeps it unless a rival is clearly better."""

    @classmethod
    @abstractmethod
    def grid(cls, options: TrainingOptions, sample: Sample) -> Sequence[Self]:
        """The settings worth trying, the safest first among equals. Never ask the clock."""

    @abstractmethod
    def fit(self, sample: Sample) -> Head:
        """Every class of the `sample` has rows."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Reader, moments: Moments) -> Head: ...

    @abstractmethod
    def describe(self) -> Settings:
        """Its line in the table of candidates, with its name under "method"."""

    @classmethod
    def score_grid(cls, grid: Sequence[Self], sample: Sample, x: Rows) -> tuple[Floats, Floats]:
        """Log-likelihoods and any squared distances, (C, K, m) each, under every setting.

        A method overrides this if one factorisation can serve many settings.
        """
        scores = np.array([method.fit(sample).log_likelihoods(x) for method in grid])
        return scores, np.full_like(scores, np.nan)

    @property
    def risk(self) -> float:
        """Where too few rows can be held out to tune on, the least risky setting is taken."""
        return 0

    def is_milder_than(self, other: Self) -> bool:
        """Whether it is `other` with less regularisation, which more rows will favour."""
        return False

    def for_fold(self, sample: Sample) -> Self | None:
        """The setting to refit on part of the rows; None if so few need tuning afresh."""
        return self


class Recipe(NamedTuple):
    steps: tuple[StepSpec, ...]
    method: Method

    def describe(self) -> dict[str, Any]:
        return {**self.method.describe(), **{**spec.describe() for spec in self.steps}}


# What only some parts can do.


@runtime_checkable
class Projects(Protocol):
    """A step that is (x - centre) axes', so that contributions can be traced back through it."""

    @property
    def centre(self) -> Floats: ...
    @property
    def axes(self) -> Floats: ...


@runtime_checkable
class HasGeometry(Protocol):
    """For any other head, canonical scores and distances come from LDA on the model's moments."""

    @property
    def geometry(self) -> GaussianHead: ...

    def scores(self, x: Rows) -> Floats:
        """Log-likelihoods, then canonical scores: (K + r, n). A gap leaves them not finite."""

    def marginal_scores(self, x: Floats) -> Floats:
        """The same for rows with gaps."""


@runtime_checkable
class IntegratesGaps(Protocol):
    def marginal_likelihoods(self, x: Floats) -> Floats:
        """Log-likelihoods (K, n) of rows with gaps, from the values that they have."""


@runtime_checkable
class Contributes(Protocol):
    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        """Offsets and slopes, (n, K, p): their product is a feature's part of a log-likelihood."""


@runtime_checkable
class Updates(Protocol):
    def updated(self, added: Sample, positions: Ints, moments: Moments) -> Head:
        """The head with more rows. Class k moves to `positions[k]`; `moments` cover all rows."""


@runtime_checkable
class LeavesOneOut(Protocol):
    def leave_one_out(self, data: Dataset) -> Floats | None:
        """Log-likelihoods (K, n) of its training rows by formula; NaN where that is not exact."""
