"""The training rows one by one, each as a model that had not seen it scored it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.model import Model
from separatrix.validation.metrics import decisions


@dataclass(frozen=True, slots=True, eq=False)
class Cases:
    """One entry for each case. Classes are positions in the model's, and -1 is an abstention."""

    rows: Ints | None
    """As an editor counts them; None if the model kept no row numbers."""
    truth: Ints
    decided: Ints
    posterior: Floats
    """(n, K)"""
    is_sample: bool
    """Whether more rows were held out than the model kept."""
    warnings: list[Notice]


def held_out_cases(model: Model, *, mistakes: bool = False, **options: Any) -> Cases:
    """In the table's order; or only the `mistakes`, of which the most confident comes first."""
    if model.validation is None:
        raise SeparatrixError(
            "not_validated",
            "This version has no held-out rows: it was imported, updated or trained with "
            "validation=none. Train it again with validation.",
        )
    rule, held = model.rule.override(options), model.validation.held_out
    if rule.priors_by_row or options.get("priors") == "estimate":
        raise SeparatrixError("invalid_priors", "For cases, give one prior for each class.")
    log_posterior, decided = decisions(held, rule)
    order = np.arange(len(decided)) if held.rows is None else held.rows.argsort(kind="stable")
    if mistakes:
        order = order[(decided != held.codes)[order] & (decided[order] >= 0)]
        order = order[log_posterior[held.codes[order], order].argsort(kind="stable")]

    warnings = []
    if held.rows is None:
        message = "This version kept no row numbers. Train it again to have them."
        warnings.append(Notice("no_row_numbers", message))
    if unapplied := [name for name in ("min_typicality", "out_of_range") if name in rule.options]:
        message = f"{listed(unapplied)} needs the rows' values, so it has no effect on these cases."
        warnings.append(Notice("option_not_applied", message))
    rows = None if held.rows is None else held.rows[order]
    posterior = np.exp(log_posterior.T[order])
    return Cases(rows, held.codes[order], decided[order], posterior, held.is_sample, warnings)
