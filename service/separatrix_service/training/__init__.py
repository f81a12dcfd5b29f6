"""Make new versions: train on tables of any size, update, or import."""

from separatrix_service.training.fitting import fit_tables
from separatrix_service.training.submissions import (
    Submission,
    import_model,
    set_defaults,
    train,
    update,
)
from separatrix_service.training.succession import add_version

__all__ = [
    "Submission",
    "add_version",
    "fit_tables",
    "import_model",
    "set_defaults",
    "train",
    "update",
]
