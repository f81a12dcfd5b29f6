"""Make new versions: train on tables of any size, update, or import."""

from separatrix_service.training.fitting import TooHeavyError, fit_tables
from separatrix_service.training.orders import Order, import_model, train, update

__all__ = ["Order", "TooHeavyError", "fit_tables", "import_model", "train", "update"]
