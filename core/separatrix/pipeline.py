"""A fitted pipeline: frozen steps, a head and a temperature. Rows in, likelihoods out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, RowNumbers, Rows, blocks, dense, has_gaps
from separatrix.data.moments import Moments
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.methods.gaussian.heads import GaussianHead
from separatrix.methods.gaussian.method import reference_lda
from separatrix.protocols import Contributes, HasGeometry, Head, IntegratesGaps, Projects, Step
from separatrix.recipe import replay

NO_ROWS: Ints = np.empty(0, np.intp)


class BorrowedGeometry(NamedTuple):
    """A head's likelihoods beside LDA's canonical scores. LDA also fills in any gaps."""

    head: Head
    geometry: GaussianHead

    def scores(self, x: Rows) -> Floats:
        canonical = self.geometry.scores(x)[len(self.geometry.means) :]
        return np.concatenate([self.head.log_likelihoods(x), canonical])

    def marginal_scores(self, x: Floats) -> Floats:
        if not isinstance(self.head, IntegratesGaps):
            return self.scores(self.geometry.filled(x))
        canonical = self.geometry.marginal_scores(x)[len(self.geometry.means) :]
        return np.vstack([self.head.marginal_likelihoods(x), canonical])


@dataclass(frozen=True, eq=False)
class Pipeline:
    features: tuple[str, ...]
    steps: tuple[Step, ...]
    head: Head
    moments: Moments
    """Of the real training rows, after the steps."""
    temperature: float = 1.0

    @cached_property
    def _scorer(self) -> HasGeometry:
        if isinstance(self.head, HasGeometry):
            return self.head
        return BorrowedGeometry(self.head, reference_lda(self.moments))

    @property
    def geometry(self) -> GaussianHead:
        """The source of canonical scores, distances and typicality."""
        return self._scorer.geometry

    @cached_property
    def head_features(self) -> tuple[str, ...]:
        return reduce(lambda names, step: step.names(names), self.steps, self.features)

    @cached_property
    def used(self) -> Ints:
        """Positions of the features that selection left in."""
        every: Ints = np.arange(len(self.features))
        return reduce(lambda kept, step: step.needed(kept), self.steps, every)

    @property
    def imputes(self) -> bool:
        return any(step.imputes for step in self.steps)

    @property
    def is_opaque(self) -> bool:
        return any(step.is_opaque for step in self.steps)

    @property
    def holds_rows(self) -> bool:
        """Whether training rows could be read back from an export."""
        return self.moments.holds_rows or any(part.holds_rows for part in (*self.steps, self.head))

    @property
    def work_per_row(self) -> int:
        """Roughly the multiplications that scoring one row costs."""
        return max(self._width * max(len(self.features), len(self.head_features)), self.head.work)

    @property
    def _width(self) -> int:
        return max(
            len(self.features), *(part.width for part in (self.geometry, self.head, *self.steps))
        )

    @cached_property
    def _block_rows(self) -> int:
        width = self._width
        return next(blocks(1, width, least=256 if width < 2**13 else 32)).stop

    def notices(self, classes: Sequence[str]) -> list[Notice]:
        """What happened to opaque features is nobody's concern."""
        return [] if self.is_opaque else self.geometry.notices(classes, self.head_features)

    @np.errstate(all="ignore")
    def scores(self, x: Rows, row_numbers: RowNumbers = None) -> tuple[Floats, Ints]:
        """Log-likelihoods over T, then canonical scores, (K + r, n); and the rows that had gaps."""
        scorer, count, step = self._scorer, x.shape[0], self._block_rows
        if count <= step:
            scores = scorer.scores(replay(self.steps, x) if self.steps else x)
        else:
            scores = np.empty((len(self.moments.counts) + len(self.geometry.axes.spreads), count))
            for start in range(0, count, step):
                rows = slice(start, start + step)
                scores[:, rows] = scorer.scores(replay(self.steps, x[rows]))
        # Any gap, infinity or overflow shows in this sum, so clean rows need no other check.
        gappy = NO_ROWS
        if self.steps or not math.isfinite(np.vdot(scores, scores)):
            gappy = self._score_incomplete_rows(x, scores, row_numbers)
        if self.temperature != 1:
            scores[: len(self.moments.counts)] /= self.temperature
        return scores, gappy

    def _score_incomplete_rows(self, x: Rows, scores: Floats, row_numbers: RowNumbers) -> Ints:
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
                scores[:, rows[own]] = self._each_block(values[own], self._scorer.marginal_scores)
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
        steps = [step for step in self.steps if not step.hides_outliers]
        return self._each_block(x, self.geometry.distances, steps)

    def dimensions(self, x: Rows) -> Ints:
        """How many features (n,) each row's distances span."""
        kept = self.geometry.covariances.kept
        if self.imputes or not has_gaps(x):
            return np.full(x.shape[0], len(kept))
        return len(kept) - np.isnan(x)[:, self.used[kept]].sum(axis=1)

    def contributions(self, x: Rows) -> Floats:
        """What each feature adds (K, p, n) to each log-likelihood over T, beside a constant."""
        if self.is_opaque or not isinstance(head := self.head, Contributes):
            raise SeparatrixError(
                "output_unavailable",
                "A kernel mixes the features, so they have no separate contributions. "
                "Leave that output out, or train with method=lda or method=qda.",
            )
        last = self.steps[-1] if self.steps else None
        projection = last if isinstance(last, Projects) else None

        def parts(rows: Floats) -> Floats:
            offsets, slopes = head.terms(inner := projection.apply(rows) if projection else rows)
            if projection:
                points = projection.centre + (inner[:, None] - offsets) @ projection.axes
                offsets, slopes = rows[:, None] - points, slopes @ projection.axes
            return np.nan_to_num(offsets * slopes).transpose(1, 2, 0)

        steps = self.steps[:-1] if projection else self.steps
        contributions = np.zeros((len(self.moments.counts), len(self.features), x.shape[0]))
        contributions[:, self.used] = self._each_block(x, parts, steps) / self.temperature
        return contributions

    def _each_block(
        self, x: Rows, compute: Callable[[Floats], Floats], steps: Sequence[Step] | None = None
    ) -> Floats:
        """Join `compute` along its last axis, over blocks small enough to hold n x K x p."""
        width = len(self.moments.counts) * max(len(self.features), len(self.head_features))
        with np.errstate(all="ignore"):
            parts = [
                compute(replay(self.steps if steps is None else steps, dense(x[span])))
                for span in blocks(x.shape[0], width // 8)
            ]
        return np.concatenate(parts, axis=-1)
