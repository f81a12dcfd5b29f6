"""Remove baselines from spectra, whose features are wavelengths in their order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.signal import savgol_filter

from separatrix.data.arrays import Floats
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Settings, Step, StepSpec

DERIVATIVES = frozendict(snv=0, derivative1=1, derivative2=2)
WINDOW = 11


@dataclass(frozen=True)
class Spectra(StepSpec):
    treatment: str
    window: int | None
    option = "spectra"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        asked = options.spectra != "none"
        return [cls(options.spectra, options.spectra_window)] * asked

    def fit(self, sample: Sample) -> Prepared:
        width = len(sample.features)
        window = self.window or min(WINDOW, width - 1 + width % 2)
        if width < max(3, window) or window % 2 == 0:
            raise SeparatrixError(
                "invalid_option",
                f"spectra needs 3 features or more, and an odd spectra_window no wider than they "
                f"are. There are {width:,}, and the window is {window}.",
            )
        return Prepared.by(Baseline(self.treatment, window), sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        return Baseline(
            state.text("treatment", *DERIVATIVES), int(state.number("window", 3, width))
        )


@dataclass(frozen=True, eq=False)
class Baseline(Step):
    """The standard normal variate, or a Savitzky-Golay derivative from local parabolas."""

    treatment: str
    window: int
    imputes = True

    @property
    def settings(self) -> Settings:
        return {"spectra_window": None if self.treatment == "snv" else self.window}

    def state(self) -> State:
        return {"kind": "spectra"} | vars(self)

    def apply(self, x: Floats) -> Floats:
        x = _interpolated(x)
        if order := DERIVATIVES[self.treatment]:
            return np.asarray(savgol_filter(x, self.window, polyorder=2, deriv=order))
        # Shifting first leaves a flat spectrum at exactly zero.
        shifted = x - x[:, :1]
        spread = shifted.std(axis=1, ddof=1, keepdims=True)
        return (shifted - shifted.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)


def _interpolated(x: Floats) -> Floats:
    """A gap is bridged from its neighbours; a row with no finite value is flat."""
    missing = ~np.isfinite(x)
    if not missing.any():
        return x
    x, places = np.where(missing, 0, x), np.arange(x.shape[1])
    for i in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        x[i] = np.interp(places, places[~missing[i]], x[i, ~missing[i]])
    return x
