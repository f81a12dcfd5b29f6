"""What every frozen step offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from separatrix.data.arrays import Floats, Ints


class Step(ABC):
    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """Map (n, p) rows to (n, q) rows, leaving `x` as it was."""

    @property
    def width(self) -> int:
        """Cells that one row needs at once, if that can be more than its features."""
        return 0

    imputes = False
    """Whether gaps are filled here, since they could not be integrated out afterwards."""

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return tuple(features)

    def check(self, x: Floats, features: Sequence[str], row_numbers: Ints) -> None:  # noqa: B027
        """Refuse, by row and column, a value that the step cannot take."""
