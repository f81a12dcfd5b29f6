"""The statistical study of a trained model: description, canonical analysis, tests, assumptions."""

from separatrix.analysis.compile import analyse, validation_under
from separatrix.methods.pool.words import NAMES as METHOD_NAMES

__all__ = ["METHOD_NAMES", "analyse", "validation_under"]
