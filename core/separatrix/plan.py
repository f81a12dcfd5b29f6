"""Resolve training options into recipes. Every default and every refusal is made here."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product, takewhile
from typing import Any

from separatrix.checks import split_options
from separatrix.data.sample import Sample, Scheme
from separatrix.errors import SeparatrixError, listed
from separatrix.methods import METHODS
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Recipe, StepSpec
from separatrix.recipe import extended
from separatrix.steps import STEPS

KERNEL_OPTIONS = ("kernel", "kernel_gamma", "degree", "coef0", "landmarks")
FIXED_POOLING = frozendict(lda=1.0, kernel=1.0, pls=1.0, qda=0.0)


@dataclass(frozen=True)
class Plan:
    options: TrainingOptions
    """With the defaults filled in. A `pooling` or `shrinkage` of None is to be tuned."""

    @cached_property
    def _step_grids(self) -> list[list[StepSpec]]:
        return [list(grid) for kind in STEPS.values() if (grid := kind.grid(self.options))]

    @property
    def shared_steps(self) -> list[StepSpec]:
        """Those before the first that is tuned."""
        return [grid[0] for grid in takewhile(lambda grid: len(grid) == 1, self._step_grids)]

    def recipes(self, sample: Sample) -> list[Recipe]:
        """All that are worth trying on a sample that has been through the shared steps."""
        found, shared, before = list[Recipe](), len(self.shared_steps), None
        for steps in product(*self._step_grids):
            own = sample
            # The methods worth trying depend on the features that the steps leave.
            if not any(spec.tuning_rows for spec in steps):
                own = extended(Prepared(sample), steps[shared:]).sample
                if before == own.features != sample.features:  # The rows have no more to give.
                    continue
                before = own.features
            methods = METHODS[self.options.method].grid(self.options, own)
            found += [Recipe(steps, method) for method in methods]
        return found

    @property
    def scheme(self) -> Scheme:
        # With very few folds each has two parts, so that its training rows can be split again.
        parts = self.folds * (2 if self.folds < 4 else 1)
        return Scheme(parts, self.options.seed, self.needs_class_scatter)

    @property
    def folds(self) -> int:
        return self.options.folds or 5

    @property
    def validation(self) -> str:
        return self.options.validation

    @property
    def is_tuned(self) -> bool:
        tuned = {self.options.pooling, self.options.shrinkage} & {"cv", None}
        return bool(tuned) or self.tunes_steps

    @property
    def tunes_steps(self) -> bool:
        return len(self.shared_steps) < len(self._step_grids)

    @property
    def needs_class_scatter(self) -> bool:
        return self.options.method in ("qda", "rda")

    @property
    def row_options(self) -> list[str]:
        """The options in force for which moments and a sample of the rows are not enough."""
        in_force = {grid[0].option: bool(grid[0].option) for grid in self._step_grids} | {
            "shrinkage=ledoit_wolf": self.options.shrinkage == "ledoit_wolf",
            f"validation={self.validation}": self.validation in ("loo", "holdout"),
            "bootstrap": self.options.bootstrap > 0,
        }
        return [name for name, used in in_force.items() if used]

    def outcome(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """The options as a card shows them, with what the fit has `chosen`."""
        named = {} if self.options.method == "auto" else {"method": self.options.method}
        return vars(self.options) | {"outliers": self.options.outliers or "flag"} | chosen | named


def plan_for(options: dict[str, Any]) -> Plan:
    """Check training options, alone and together, without needing any rows."""
    return resolve(split_options(options)[0])


@lru_cache(maxsize=32)  # It is a tenth of a small fit.
def resolve(given: TrainingOptions) -> Plan:
    method, validation, filled = given.method, given.validation, dict[str, Any]()
    if method not in METHODS:
        raise SeparatrixError(
            "invalid_option", f"method cannot be {listed([method])}; give {listed(METHODS, 60)}."
        )
    method = "auto" if method == "pool" else method  # As a pool's card gives it.
    if method == "auto" and _kernel_options(given):
        method = "kernel"
    elif method == "auto" and given.pooling is not None:
        method = "rda"
    elif method == "auto" and given.pls_components:
        method = "pls"
    elif method == "auto" and given.covariance == "robust":
        method = "lda"
    if validation == "auto" and (given.folds or given.test_size):
        validation = "kfold" if given.folds else "holdout"
    if method in FIXED_POOLING or given.components:
        filled["pooling"] = FIXED_POOLING.get(method, 1.0)
    if method in ("lda", "qda", "pls"):
        filled["shrinkage"] = 0.0
    if method == "pls":
        filled["pls_components"] = "cv"
    if given.select == "sparse":
        filled["max_features"] = 50
    if method == "kernel":
        filled |= {"kernel": "rbf", "kernel_gamma": "cv", "landmarks": 500}
        filled["shrinkage_target"] = "spherical"
        if given.kernel == "polynomial":
            filled |= {"degree": 2, "coef0": 1.0}
        # A kernel adds up features, so unless its scale is given their units must not matter.
        if given.kernel_gamma in (None, "cv"):
            filled["transform"] = "standardize"
    if given.select == "stepwise":
        enter = 0.05 if given.p_to_enter is None else given.p_to_enter
        filled |= {"p_to_enter": enter, "p_to_remove": min(1.0, 2 * enter)}
    if validation == "holdout":
        filled["test_size"] = 0.25
    filled = {"shrinkage_target": "diagonal", "transform": "none"} | filled
    stated = {name: value for name, value in vars(given).items() if value is not None}
    filled |= stated | {"method": method, "validation": validation}
    options = TrainingOptions(**filled)
    _refuse_conflicts(options)
    return Plan(options)


def _kernel_options(options: TrainingOptions) -> list[str]:
    return [name for name in KERNEL_OPTIONS if getattr(options, name) is not None]


def _refuse_conflicts(options: TrainingOptions) -> None:
    method, kernel_options = options.method, _kernel_options(options)
    fixed_pooling = FIXED_POOLING.get(method)
    _refuse_if(
        bool(kernel_options) and method != "kernel",
        f"{', '.join(kernel_options)} has no effect with method={method}. Use method=kernel.",
    )
    _refuse_if(
        options.kernel != "polynomial" and (options.degree, options.coef0) != (None, None),
        "degree and coef0 belong to kernel=polynomial. Use that kernel, or leave them out.",
    )
    _refuse_if(
        fixed_pooling is not None and options.pooling not in (None, fixed_pooling),
        f"method={method} fixes pooling at {fixed_pooling}. Use method=rda to choose it.",
    )
    _refuse_if(
        options.components is not None and method in ("qda", "rda"),
        f"components needs the one covariance of LDA, not method={method}. "
        "Use method=lda, or pca_components.",
    )
    _refuse_if(
        method == "kernel" and options.shrinkage in (0, "ledoit_wolf"),
        f"A kernel model cannot use shrinkage={options.shrinkage}. Give a number above 0, or cv.",
    )
    _refuse_if(
        method == "kernel" and not options.keep_rows,
        "A kernel model is made of training rows. Leave keep_rows=false out, or use method=auto.",
    )
    _refuse_if(
        options.test_size is not None and options.validation != "holdout",
        "test_size belongs to validation=holdout. Use that, or leave test_size out.",
    )
    _refuse_if(
        options.select != "stepwise" and (options.p_to_enter, options.p_to_remove) != (None, None),
        "p_to_enter and p_to_remove belong to select=stepwise. Use that, or leave them out.",
    )
    _refuse_if(
        options.select != "sparse" and options.max_features is not None,
        "max_features belongs to select=sparse. Use that, or leave max_features out.",
    )
    _refuse_if(
        method != "pls" and options.pls_components is not None,
        f"pls_components has no effect with method={method}. Use method=pls.",
    )
    _refuse_if(
        method == "pls" and options.pca_components is not None,
        "method=pls finds components of its own. Leave pca_components out.",
    )
    _refuse_if(
        options.covariance == "robust" and method not in ("lda", "qda", "rda"),
        f"covariance=robust has no effect with method={method}. Use method=lda or method=qda.",
    )
    _refuse_if(
        options.spectra in ("none", "snv") and options.spectra_window is not None,
        "spectra_window belongs to spectra=derivative1 or derivative2. Use one, or leave it out.",
    )
    _refuse_if(
        (options.p_to_remove or 0) < (options.p_to_enter or 0),
        "A feature would enter and leave for ever. Give a p_to_remove of at least p_to_enter.",
    )
    _refuse_if(
        options.calibration == "off" and options.temperature not in (None, 1),
        "calibration=off leaves the temperature at 1. Give only one of the two.",
    )
    _refuse_if(
        0 < options.bootstrap < 20,
        "So few bootstrap replicates give no interval. Ask for 20 or more; 2000 is usual.",
    )
    _refuse_if(
        options.bootstrap > 0 and method == "kernel",
        "A kernel model has no coefficients to bootstrap. Leave bootstrap out.",
    )


def check_shape(plan: Plan, rows: int, features: int, classes: int, sparse: bool = False) -> None:
    """Refuse what data of this shape cannot support."""
    name = "pls_components" if plan.options.method == "pls" else "pca_components"
    components, asked = plan.options.components, getattr(plan.options, name)
    reduced, what = asked != "cv" and asked, "PLS scores" if "pls" in name else "principal axes"
    _refuse_if(
        (reduced or 0) > min(features, rows - 1),
        f"{rows} rows of {features} features have no {reduced} {what}. "
        f"Lower {name} to {min(features, rows - 1)} or less.",
    )
    axes = classes - 1 if plan.options.kernel else min(classes - 1, reduced or features)
    _refuse_if(
        (components or 0) > axes,
        f"These classes and features have no {components} canonical axes. "
        f"Lower components to {axes} or less.",
    )
    if sparse:
        densifying = [name for name in plan.row_options if not name.startswith("validation")]
        _refuse_if(
            bool(densifying),
            f"{', '.join(densifying)} would make sparse rows dense. Drop it, or pass an array.",
        )


def _refuse_if(conflict: bool, message: str) -> None:
    if conflict:
        raise SeparatrixError("conflicting_options", message)
