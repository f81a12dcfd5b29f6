"""A linear map of dense or sparse rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.data.arrays import Floats, Rows, is_sparse


@dataclass(frozen=True, eq=False)
class AffineMap:
    """`matrix` (x - origin) + `offset`, as one product wherever that is accurate."""

    matrix: Floats
    offset: Floats
    origin: Floats

    @cached_property
    def _folded_offset(self) -> Floats:
        return (self.offset - self.matrix @ self.origin)[:, None]

    @cached_property
    def _must_centre(self) -> bool:
        return bool((np.abs(self.matrix) @ np.abs(self.origin)).max(initial=0) > 1e3)

    def __call__(self, x: Rows) -> Floats:
        if self._must_centre and not is_sparse(x):
            mapped = self.matrix @ (x - self.origin).T
            mapped += self.offset[:, None]
        else:
            mapped = (
                self.matrix.dot(x.T)
                if x.shape[0] <= 64 and type(x) is np.ndarray
                else self.matrix @ x.T
            )
            mapped += self._folded_offset
        return mapped
