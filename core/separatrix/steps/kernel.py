"""A Nystrom map into a kernel's feature space. LDA there is the kernel Fisher discriminant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.spatial.distance import cdist

from separatrix.data.arrays import Floats, squared_norms
from separatrix.data.dataset import numbered
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Settings, Step, StepSpec
from separatrix.steps.impute import nearest_mean

RELATIVE_GAMMAS = frozendict(
    rbf=(0.1, 0.5, 2.0, 8.0), laplacian=(0.3, 1.0, 3.0), polynomial=(0.2, 1.0, 5.0)
)


@dataclass(frozen=True)
class Nystrom(StepSpec):
    options: TrainingOptions
    relative_gamma: float
    """A tuned gamma is this over the rows' mean squared length, or their mean L1 length."""
    option = "method=kernel"
    tuning_rows = 600

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        if not options.kernel:
            return []
        gammas = RELATIVE_GAMMAS[options.kernel] if options.kernel_gamma == "cv" else (1.0,)
        return [cls(options, gamma) for gamma in gammas]

    def describe(self) -> Settings:
        return {"method": "kernel", "relative_gamma": self.relative_gamma}

    def fit(self, sample: Sample) -> Prepared:
        options, kernel = self.options, str(self.options.kernel)
        rows = sample.observed.rows.sample(options.landmarks or 0, options.seed)
        landmarks = np.array(rows.x, dtype=np.float64)
        offsets = landmarks - landmarks.mean(axis=0) * (kernel != "polynomial")
        size = (np.abs(offsets) ** (1 if kernel == "laplacian" else 2)).sum(axis=1).mean()
        if not isinstance(gamma := options.kernel_gamma, float):
            gamma = self.relative_gamma / float(size or 1)
        step = KernelMap(
            kernel, gamma, options.degree or 1, options.coef0 or 0.0, landmarks, np.empty(0)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            similarities = step.similarities(landmarks)
        if not 0 < similarities.max() < 1e150:
            raise SeparatrixError(
                "kernel_overflow",
                "The kernel's values are out of range. Use transform=standardize, or lower gamma.",
            )
        values, vectors = np.linalg.eigh(similarities)
        kept = values > 1e-10 * values[-1]
        return Prepared.by(replace(step, basis=vectors[:, kept] / np.sqrt(values[kept])), sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        return KernelMap(
            state.text("kernel", *RELATIVE_GAMMAS),
            state.number("gamma", 0),
            int(state.number("degree", 1, 10)),
            state.number("coef0", 0),
            landmarks := state.array("landmarks", None, width),
            state.array("basis", len(landmarks), None),
        )


@dataclass(frozen=True, eq=False)
class KernelMap(Step):
    kernel: str
    gamma: float
    degree: int
    coef0: float
    landmarks: Floats
    """(m, p)"""
    basis: Floats
    """(m, q): makes inner products of mapped rows equal the kernel, within the landmarks' span."""
    imputes = is_opaque = holds_rows = True

    @property
    def settings(self) -> Settings:
        return {"kernel_gamma": self.gamma, "landmarks": len(self.landmarks)}

    def state(self) -> State:
        return {"kind": "kernel"} | vars(self)

    @property
    def width(self) -> int:
        return len(self.landmarks)

    def apply(self, x: Floats) -> Floats:
        if np.isnan(x).any():
            x = nearest_mean(x, self.landmarks)
        return self.similarities(x) @ self.basis

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return numbered("kernel", self.basis.shape[1])

    def similarities(self, x: Floats) -> Floats:
        if self.kernel == "polynomial":
            return (self.gamma * x @ self.landmarks.T + self.coef0) ** self.degree
        if self.kernel == "laplacian":
            exponents = -self.gamma * cdist(x, self.landmarks, "cityblock")
        else:
            rows, marks = x - self.landmarks[0], self.landmarks - self.landmarks[0]
            exponents = rows @ (2 * self.gamma * marks.T)
            exponents -= self.gamma * squared_norms(rows)[:, None]
            exponents -= self.gamma * squared_norms(marks)
        # Below this a similarity is nothing, and denormal numbers would slow every product.
        return np.exp(exponents.clip(-200, 0, out=exponents), out=exponents)
