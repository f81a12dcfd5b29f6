"""The statistical study of a trained model: description, canonical analysis, tests, assumptions."""

from separatrix.analysis.compile import analyse, validation_under

__all__ = ["analyse", "validation_under"]
