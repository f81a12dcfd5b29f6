"""What each decision costs. Only the exceptions are kept, since classes may be thousands."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.plain import is_number
from separatrix.decision.priors import by_position
from separatrix.errors import SeparatrixError, listed


class Costs:
    """A right decision costs 0 and a wrong one 1, unless `given` says otherwise."""

    def __init__(self, given: Any, positions: Mapping[str, int]) -> None:
        self._by_decision: dict[int, dict[int, float]] = {}
        for true, row in by_position(given, positions, "costs").items():
            for decided, cost in by_position(row, positions, "costs").items():
                if not (is_number(cost) and abs(cost) < 1e100):
                    raise SeparatrixError(
                        "invalid_costs", f"A cost must be a finite number, not {listed([cost])}."
                    )
                self._by_decision.setdefault(decided, {})[true] = float(cost)

    def of(self, true: Ints, decided: Ints) -> Floats:
        costs = (true != decided).astype(np.float64)
        for k, exceptions in self._by_decision.items():
            rows = np.flatnonzero(decided == k)
            pairs = zip(true[rows].tolist(), costs[rows].tolist(), strict=True)
            costs[rows] = [exceptions.get(own, usual) for own, usual in pairs]
        return costs

    def expected(self, posterior: Floats) -> Floats:
        """(K, n), of deciding each class."""
        expected = 1 - posterior
        for k, exceptions in self._by_decision.items():
            named = exceptions if k in exceptions else exceptions | {k: 0.0}
            own = posterior[list(named)]
            rest = (1 - own.sum(axis=0)).clip(min=0) if len(named) < len(posterior) else 0
            expected[k] = np.array(list(named.values())) @ own + rest
        return expected
