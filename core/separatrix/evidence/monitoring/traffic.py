"""Sums over scored rows. They add up across batches and processes, and hold no row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, Rows, dense, softmax
from separatrix.model import Model
from separatrix.pipeline import NO_ROWS
from separatrix.published import PublishedScore

TILTS = np.array([1 / 9, 1, 9])
"""Prior odds under which posteriors are summed. A rare class is best counted under low odds."""
MOST_CLASSES = 300
"""Beyond this, no prevalence is estimated: the work grows as the cube."""
_FARTHEST = 1e9


@dataclass(frozen=True, eq=False)
class Baseline:
    """A model as the monitor sees it. Features are in within-class SDs from the training mean."""

    model: Model | PublishedScore

    @cached_property
    def columns(self) -> Ints:
        """The features that the model needs."""
        model = self.model
        return model.pipeline.used if isinstance(model, Model) else np.arange(len(model.features))

    @cached_property
    def origin_and_unit(self) -> tuple[Floats, Floats]:
        """The unit is infinite for a feature that was constant, or of which nothing is known."""
        if not isinstance(self.model, Model) or (inputs := self.model.inputs) is None:
            return np.zeros(len(self.columns)), np.full(len(self.columns), np.inf)
        within, total = inputs.within_sd, inputs.total_sd
        unit = np.where(within > 1e-7 * total, within, total)
        unit[total <= 1e-14 * np.abs(inputs.mean)] = np.inf
        return inputs.mean[self.columns], unit[self.columns]

    def no_traffic(self) -> Traffic:
        return Traffic(0, 0, 0, 0, np.zeros(0), np.zeros(0), *np.zeros((5, len(self.columns))))

    @np.errstate(all="ignore")
    def summarise(
        self,
        x: Rows,
        decided: Ints,
        log_likelihoods: Floats | None = None,
        priors: Floats | None = None,
    ) -> Traffic:
        """From the rows and their `Answer`'s arrays. `priors` are summed over the rows."""
        model, x = self.model, dense(x)
        inputs = model.inputs if isinstance(model, Model) else None
        far, far_rows = np.zeros(x.shape, bool), NO_ROWS
        if isinstance(model, Model) and len(far_rows := model.familiarity.far_rows(x)) and inputs:
            far = model.familiarity.range_check.beyond(x)
        if len(self.columns) < x.shape[1]:
            x, far = x[:, self.columns], far[:, self.columns]
        origin, unit = self.origin_and_unit
        absent, values = np.isnan(x), x - origin
        values /= unit
        missing, far_counts, far_totals = np.zeros((3, len(unit)))

        # Held-out rows say how scores behave only on rows that are like them.
        comparable = np.ones(len(x), bool)
        if absent.any():
            missing, values[absent] = absent.sum(axis=0), 0
            never_absent = inputs.missing[self.columns] == 0 if inputs else slice(None)
            comparable = ~absent[:, never_absent].any(axis=1)
        if len(far_rows):
            far_counts = far.sum(axis=0)
            far_totals = values.clip(-_FARTHEST, _FARTHEST).sum(axis=0, where=far)
            values[far], comparable[far_rows] = 0, False
        posteriors = np.zeros((len(TILTS), 0))
        if log_likelihoods is not None and len(model.classes) <= MOST_CLASSES:
            even = softmax(np.ascontiguousarray(log_likelihoods[comparable].T))
            posteriors = np.array([tilted(even, odds).sum(axis=1) for odds in TILTS])
        return Traffic(
            rows=len(x),
            undecided=int(np.count_nonzero(decided < 0)),
            far_rows=len(far_rows),
            comparable=int(comparable.sum()),
            priors=np.zeros(0) if priors is None else priors,
            posteriors=posteriors,
            missing=missing,
            far=far_counts,
            far_totals=far_totals,
            totals=np.ones(len(x)) @ values,
            squares=np.einsum("ij,ij->j", values, values),
        )


@dataclass(frozen=True, eq=False)
class Traffic:
    rows: int
    undecided: int
    far_rows: int
    """Those with a value out of range."""
    comparable: int
    """Those summed in `posteriors`: in range, and without gaps that training never had."""
    priors: Floats
    posteriors: Floats
    """(tilts, K)"""
    missing: Floats
    """This and the rest are by feature."""
    far: Floats
    far_totals: Floats
    totals: Floats
    """Of the values in range, as are `squares`."""
    squares: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: ours + vars(other)[name] for name, ours in vars(self).items()})

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """From its fields, after they have been through JSON."""
        sums: dict[str, Any] = {name: np.array(one, float)[()] for name, one in state.items()}
        return cls(**sums)


def tilted(posteriors: Floats, odds: Any) -> Floats:
    """Each class's posterior, had its own prior odds been `odds` times as high."""
    return odds * posteriors / (1 + (odds - 1) * posteriors)
