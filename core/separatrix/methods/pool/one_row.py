"""A pool's arithmetic for a single row, where each call to NumPy costs more than its work.

So the members' arrays are joined end to end, and each operation is done once for them all.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy.linalg import block_diag
lazy from scipy.spatial.distance import cdist

from separatrix.data.arrays import Floats, squared_norms
from separatrix.methods.kernel_ridge.method import LEAST_EXPONENT, KernelHead
from separatrix.methods.pool.calibration import Calibration
from separatrix.protocols import Head


class OneRow:
    def __init__(self, members: Sequence[Head], calibration: Calibration) -> None:
        """Kernels come last among the `members`."""
        kernels = [member for member in members if isinstance(member, KernelHead)]
        self.others = members[: len(members) - len(kernels)]
        self.kernels = JoinedKernels(kernels) if kernels else None
        self.slopes = block_diag(*calibration.slopes)
        self.intercepts, self.calibration = calibration.intercepts.ravel(), calibration

    def log_ratios(self, x: Floats) -> Floats:
        """(K, M) for a (1, p) row: the values of `Calibration.log_ratios`."""
        scores = [member.log_likelihoods(x)[:, 0] for member in self.others]
        if self.kernels:
            scores.append(self.kernels.scores(x[0]))
        shares = self.calibration.shares
        logits = self.slopes.dot(np.concatenate(scores)) + self.intercepts
        logits = logits.reshape(-1, len(shares)).T
        ratios = np.exp(logits - np.maximum.reduce(logits))
        return np.log(ratios / shares.dot(ratios) + self.calibration.floor)


class JoinedKernels:
    def __init__(self, kernels: Sequence[KernelHead]) -> None:
        scalings = [kernel.space.scaling for kernel in kernels]
        ramps = zip(*(scaling.ramps for scaling in scalings), strict=True)
        self.starts, self.runs, self.slopes = (np.concatenate(own, axis=None) for own in ramps)
        self.lowest = np.concatenate([scaling.values[0] for scaling in scalings])
        # Each ramp reads one feature of the row, and adds to one coordinate of one kernel.
        self.parts, features, coordinates, end = [], [], [], 0
        for kernel, scaling in zip(kernels, scalings, strict=True):
            span = slice(end, end := end + len(scaling.columns))
            features += [scaling.columns] * (len(scaling.knots) - 1)
            coordinates += [np.arange(span.start, end)] * (len(scaling.knots) - 1)
            marks = kernel.space.landmarks
            pulls = np.ascontiguousarray(2 * marks.T) if kernel.space.power == 2 else None
            self.parts.append((span, marks, pulls))
        self.features, self.coordinates = np.concatenate(features), np.concatenate(coordinates)
        self.gammas = np.concatenate([np.full(len(one.dual), one.gamma) for one in kernels])
        self.lengths = np.concatenate(
            [squared_norms(marks) * (pulls is not None) for _, marks, pulls in self.parts]
        )
        self.duals = block_diag(*(kernel.dual.T for kernel in kernels))

    def scores(self, row: Floats) -> Floats:
        """Every kernel's K scores, one after another."""
        covered = np.minimum(np.maximum(row[self.features] - self.starts, 0.0), self.runs)
        scaled = (
            np.bincount(self.coordinates, covered * self.slopes, len(self.lowest)) + self.lowest
        )
        nearness = []
        for span, marks, pulls in self.parts:
            z = scaled[span]
            nearness.append(
                -cdist(z[None], marks, "cityblock")[0] if pulls is None else z.dot(pulls) - z.dot(z)
            )
        exponents = (np.concatenate(nearness) - self.lengths) * self.gammas
        return self.duals.dot(np.exp(np.maximum(exponents, LEAST_EXPONENT)))
