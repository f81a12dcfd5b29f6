"""A fitted pipeline: frozen steps, a Gaussian head and a temperature. Rows in, likelihoods out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.data.arrays import Floats, Ints, RowNumbers, Rows, blocks, dense
from separatrix.errors import SeparatrixError, listed
from separatrix.gaussian.estimator import Estimate
from separatrix.steps.base import Step
from separatrix.steps.kernel import KernelMap
from separatrix.steps.outliers import Screen
from separatrix.steps.pca import Projection
from separatrix.steps.prepare import replay
from separatrix.steps.stepwise import Selection

NO_ROWS: Ints = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Pipeline:
    features: tuple[str, ...]
    steps: tuple[Step, ...]
    fit: Estimate
    temperature: float = 1.0

    @cached_property
    def head_features(self) -> tuple[str, ...]:
        names = self.features
        for step in self.steps:
            names = step.names(names)
        return names

    @cached_property
    def used(self) -> Ints:
        """Positions of the features that selection left in."""
        selection = self.step(Selection)
        return np.arange(len(self.features)) if selection is None else selection.columns

    @property
    def imputes(self) -> bool:
        return any(step.imputes for step in self.steps)

    @property
    def work_per_row(self) -> int:
        """Roughly the multiplications that scoring one row costs."""
        return self._width * max(len(self.features), len(self.head_features))

    @property
    def _width(self) -> int:
        return max(len(self.features), self.fit.head.width, *(step.width for step in self.steps))

    @cached_property
    def _block_rows(self) -> int:
        width = self._width
        return next(blocks(1, width, least=256 if width < 2**13 else 32)).stop

    def step[S: Step](self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @np.errstate(all="ignore")
    def scores(self, x: Rows, row_numbers: RowNumbers = None) -> tuple[Floats, Ints]:
        """Log-likelihoods over T, then canonical scores, (K + r, n); and the rows that had gaps."""
        head, count, step = self.fit.head, x.shape[0], self._block_rows
        if count <= step:
            scores = head.scores(replay(self.steps, x) if self.steps else x)
        else:
            scores = np.empty((len(head.means) + len(head.axes.spreads), count))
            for start in range(0, count, step):
                rows = slice(start, start + step)
                scores[:, rows] = head.scores(replay(self.steps, x[rows]))
        # Any gap, infinity or overflow shows in this sum, so clean rows need no other check.
        gappy = NO_ROWS
        if self.steps or not math.isfinite(np.vdot(scores, scores)):
            gappy = self._mend(x, scores, row_numbers)
        if self.temperature != 1:
            scores[: len(head.means)] /= self.temperature
        return scores, gappy

    def _mend(self, x: Rows, scores: Floats, row_numbers: RowNumbers) -> Ints:
        """Score rows with gaps on what they have, and refuse any other that gave no number."""
        # A step may have filled a gap, or hidden a value that it cannot take.
        suspect = ~np.isfinite(scores).all(axis=0) | bool(self.steps)
        positions, gappy = np.flatnonzero(suspect), [NO_ROWS]
        numbers = np.arange(1, x.shape[0] + 1) if row_numbers is None else np.asarray(row_numbers)
        for span in blocks(len(positions), len(self.features)):
            rows = positions[span]
            values = dense(x[rows])
            for step in self.steps[:1]:
                step.check(values, self.features, numbers[rows])
            own = np.isnan(values[:, self.used]).any(axis=1)
            gappy.append(rows[own])
            if own.any() and not self.imputes:
                scores[:, rows[own]] = self._each_block(values[own], self.fit.head.marginal_scores)
            broken = np.isinf(values).any(axis=1) | ~np.isfinite(scores[:, rows]).all(axis=0)
            if broken.any():
                row = broken.argmax()
                column = np.nan_to_num(np.abs(values[row])).argmax()
                raise SeparatrixError(
                    "invalid_number",
                    f"Row {numbers[rows[row]]}, column {listed([self.features[column]])} holds "
                    f"{values[row, column]:g}, which is too large to score. Check its units.",
                )
        return np.concatenate(gappy)

    def distances(self, x: Rows) -> Floats:
        """Squared Mahalanobis distances (K, n) of the rows as they are, not winsorised."""
        steps = [step for step in self.steps if not isinstance(step, Screen)]
        return self._each_block(x, self.fit.head.distances, steps)

    def dimensions(self, x: Rows) -> Ints:
        """How many features (n,) each row's distances span."""
        kept = self.fit.family.kept
        if self.imputes or not isinstance(x, np.ndarray):
            return np.full(x.shape[0], len(kept))
        return len(kept) - np.isnan(x)[:, self.used[kept]].sum(axis=1)

    def contributions(self, x: Rows) -> Floats:
        """What each feature adds (K, p, n) to each log-likelihood over T, beside a constant."""
        if self.step(KernelMap):
            raise SeparatrixError(
                "output_unavailable",
                "A kernel mixes the features, so they have no separate contributions. "
                "Leave that output out, or train with method=lda or method=qda.",
            )
        projection, head = self.step(Projection), self.fit.head

        def parts(rows: Floats) -> Floats:
            if projection is None:
                centred, (points, slopes) = head.centred(rows), head.terms(rows)
            else:
                centred, (points, slopes) = (
                    rows - projection.centre,
                    head.terms(projection.apply(rows)),
                )
                points = (points + head.centre + head.origin) @ projection.axes
                slopes = slopes @ projection.axes
            return np.nan_to_num((centred[:, None] - points) * slopes).transpose(1, 2, 0)

        steps = [step for step in self.steps if step is not projection]
        contributions = np.zeros((len(head.means), len(self.features), x.shape[0]))
        contributions[:, self.used] = self._each_block(x, parts, steps) / self.temperature
        return contributions

    def _each_block(
        self, x: Rows, compute: Callable[[Floats], Floats], steps: Sequence[Step] | None = None
    ) -> Floats:
        """Join `compute` along its last axis, over blocks small enough to hold n x K x p."""
        width = len(self.fit.head.means) * max(len(self.features), len(self.head_features))
        with np.errstate(all="ignore"):
            parts = [
                compute(replay(self.steps if steps is None else steps, dense(x[span])))
                for span in blocks(x.shape[0], width // 8)
            ]
        return np.concatenate(parts, axis=-1)
