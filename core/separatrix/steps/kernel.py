"""A Nystrom map into a kernel's feature space. LDA there is the kernel Fisher discriminant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, squared_norms
from separatrix.data.dataset import Dataset, numbered
from separatrix.errors import SeparatrixError
from separatrix.plan import KernelPlan
from separatrix.steps.base import Step
from separatrix.steps.impute import nearest_mean


@dataclass(frozen=True, eq=False)
class KernelMap(Step):
    kind: str
    gamma: float
    degree: int
    coef0: float
    landmarks: Floats
    """(m, p)"""
    basis: Floats
    """(m, q): makes inner products of mapped rows equal the kernel, within the landmarks' span."""
    imputes = True

    @classmethod
    def learn(cls, data: Dataset, plan: KernelPlan, sharpness: float, seed: int) -> Self:
        """A tuned gamma is `sharpness` over the rows' mean squared length."""
        landmarks = np.array(data.sample(plan.landmarks, seed).x, dtype=np.float64)
        size = squared_norms(landmarks - landmarks.mean(axis=0) * (plan.kind == "rbf")).mean()
        gamma = sharpness / float(size or 1) if plan.gamma == "cv" else plan.gamma
        step = cls(plan.kind, gamma, plan.degree, plan.coef0, landmarks, np.empty(0))
        with np.errstate(over="ignore", invalid="ignore"):
            similarities = step._similarities(landmarks)
        if not 0 < similarities.max() < 1e150:
            raise SeparatrixError(
                "kernel_overflow",
                "The kernel's values are out of range. Use transform=standardize, or lower gamma.",
            )
        values, vectors = np.linalg.eigh(similarities)
        kept = values > 1e-10 * values[-1]
        return replace(step, basis=vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def width(self) -> int:
        return len(self.landmarks)

    def apply(self, x: Floats) -> Floats:
        if np.isnan(x).any():
            x = nearest_mean(x, self.landmarks)
        return self._similarities(x) @ self.basis

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return numbered("kernel", self.basis.shape[1])

    def _similarities(self, x: Floats) -> Floats:
        if self.kind == "polynomial":
            return (self.gamma * x @ self.landmarks.T + self.coef0) ** self.degree
        rows, marks = x - self.landmarks[0], self.landmarks - self.landmarks[0]
        exponents = rows @ (2 * self.gamma * marks.T)
        exponents -= self.gamma * squared_norms(rows)[:, None]
        exponents -= self.gamma * squared_norms(marks)
        # Below this a similarity is nothing, and denormal numbers would slow every product.
        return np.exp(exponents.clip(-200, 0, out=exponents), out=exponents)
