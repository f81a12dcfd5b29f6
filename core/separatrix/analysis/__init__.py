"""The statistical study of a trained model: description, canonical analysis, tests, assumptions."""

from separatrix.analysis.compile import analyse

__all__ = ["analyse"]
