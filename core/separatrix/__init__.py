"""Discriminant analysis on NumPy and SciPy."""

from separatrix.errors import LimitError, Notice, SeparatrixError, listed
from separatrix.labels import in_class_order, label_text

__all__ = ["LimitError", "Notice", "SeparatrixError", "in_class_order", "label_text", "listed"]
