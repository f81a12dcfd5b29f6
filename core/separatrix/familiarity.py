"""Is a row like those that the model was trained on? Whether it is in range, and how typical."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.data.arrays import Floats, Ints, Rows, blocks, dense
from separatrix.data.inputs import Extent, Inputs
from separatrix.decision.range_check import RangeCheck
from separatrix.methods.gaussian.typicality import typicality
from separatrix.pipeline import Pipeline
from separatrix.recipe import replay
from separatrix.steps.outliers import OutlierScreen, measurements


@dataclass(frozen=True, eq=False)
class Familiarity:
    pipeline: Pipeline
    inputs: Inputs | None
    extent: Extent | None
    held_out_distances: Floats | None

    @cached_property
    def range_check(self) -> RangeCheck:
        """On the rows as they are sent; or, if nothing is known of those, after the steps."""
        pipeline = self.pipeline
        if self.inputs:
            return RangeCheck.of(self.inputs, self.extent, pipeline.used)
        if self.extent:
            return RangeCheck.around(self.extent)
        checked = np.arange(0 if pipeline.is_opaque else len(pipeline.head_features))
        return RangeCheck.of(Inputs.from_moments(pipeline.moments), None, checked)

    def far_rows(self, x: Rows) -> Ints:
        return self.range_check.rows(x if self.inputs or self.extent else self._after_steps(x))

    def far_features(self, x: Rows) -> list[str]:
        names = self.pipeline.features
        if not (self.inputs or self.extent):
            names, x = self.pipeline.head_features, self._after_steps(x)
        return [names[j] for j in np.flatnonzero(self.range_check.beyond(dense(x)).any(axis=0))]

    @cached_property
    def indicators(self) -> frozenset[str]:
        """The features that are only ever 0 or 1."""
        binary = np.flatnonzero(self.inputs.look_binary if self.inputs and not self.extent else [])
        columns = self.extent.indicators if self.extent else binary
        return frozenset(self.pipeline.features[j] for j in columns)

    @cached_property
    def _measurements(self) -> OutlierScreen | None:
        """What judges typicality if some features are indicators, since a rare level is not odd."""
        names, geometry = self.pipeline.head_features, self.pipeline.geometry
        if self.indicators.isdisjoint(names) or not geometry.covariances.has_plain_form:
            return None
        pooling = float(geometry.method.pooling > 0)
        return OutlierScreen(self.pipeline.moments, pooling, measurements(names, self.indicators))

    @np.errstate(all="ignore")
    def typicality(self, x: Rows, distances: Floats) -> Floats:
        """P-values (K, n), from the rows and their squared distances over all features."""
        if (screen := self._measurements) is None:
            dimensions = self.pipeline.dimensions(x)
            return typicality(
                distances, dimensions, self.pipeline.geometry, self.held_out_distances
            )
        if (head := screen.head) is None:
            return np.ones_like(distances)
        parts = []
        for span in blocks(x.shape[0], len(head.means) * x.shape[1] // 8):
            measured = dense(self._after_steps(x[span]))[:, screen.columns]
            dimensions = (~np.isnan(measured[:, head.covariances.kept])).sum(axis=1)
            own = np.nan_to_num(head.distances(measured), nan=np.inf)
            parts.append(typicality(own, dimensions, head, None))
        return np.hstack(parts)

    @np.errstate(all="ignore")
    def _after_steps(self, x: Rows) -> Rows:
        return replay([step for step in self.pipeline.steps if not step.hides_outliers], x)
