"""Resolve training options into a plan. Every refusal of a combination is made here."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from separatrix.errors import SeparatrixError
from separatrix.options import TrainingOptions

KERNEL_OPTIONS = ("kernel", "kernel_gamma", "degree", "coef0", "landmarks")


class KernelPlan(NamedTuple):
    kind: str
    gamma: float | Literal["cv"]
    degree: int
    coef0: float
    landmarks: int


@dataclass(frozen=True, slots=True)
class Plan:
    """The options as given, and beside them each value that depends on other options."""

    options: TrainingOptions
    method: str
    pooling: float | Literal["cv"]
    shrinkage: float | Literal["cv", "ledoit_wolf"]
    target: str
    kernel: KernelPlan | None
    transform: str
    validation: str
    folds: int
    test_size: float
    stepwise: tuple[float, float] | None
    """The levels to enter and to remove."""

    @property
    def is_tuned(self) -> bool:
        return "cv" in (self.pooling, self.shrinkage, self.kernel and self.kernel.gamma)

    @property
    def needs_class_scatter(self) -> bool:
        return self.method in ("qda", "rda")

    @property
    def steps(self) -> list[str]:
        """The options in force that change the rows before the head sees them."""
        options = self.options
        in_force = {
            "transform": self.transform != "none",
            f"outliers={options.outliers}": options.outliers in ("drop", "winsorize"),
            "select=stepwise": self.stepwise,
            "resample=smote": options.resample == "smote",
            "pca_components": options.pca_components,
            "method=kernel": self.kernel,
        }
        return [name for name, used in in_force.items() if used]

    @property
    def row_options(self) -> list[str]:
        """The options in force for which moments and a sample of the rows are not enough."""
        in_force = {
            "shrinkage=ledoit_wolf": self.shrinkage == "ledoit_wolf",
            f"validation={self.validation}": self.validation in ("loo", "holdout"),
            "bootstrap": self.options.bootstrap,
        }
        return self.steps + [name for name, used in in_force.items() if used]


def resolve(options: TrainingOptions) -> Plan:
    method: str = options.method
    kernel_options = [name for name in KERNEL_OPTIONS if getattr(options, name) is not None]
    if method == "auto" and kernel_options:
        method = "kernel"
    elif method == "auto" and options.pooling is not None:
        method = "rda"
    validation: str = options.validation
    if validation == "auto" and (options.folds or options.test_size):
        validation = "kfold" if options.folds else "holdout"
    enter = 0.05 if options.p_to_enter is None else options.p_to_enter
    remove = min(1.0, 2 * enter) if options.p_to_remove is None else options.p_to_remove
    fixed_pooling = {"lda": 1.0, "kernel": 1.0, "qda": 0.0}.get(method)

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
        options.test_size is not None and validation != "holdout",
        "test_size belongs to validation=holdout. Use that, or leave test_size out.",
    )
    _refuse_if(
        options.select == "none" and (options.p_to_enter, options.p_to_remove) != (None, None),
        "p_to_enter and p_to_remove belong to select=stepwise. Use that, or leave them out.",
    )
    _refuse_if(
        remove < enter,
        "A feature would enter and leave for ever. Give a p_to_remove of at least p_to_enter.",
    )
    _refuse_if(
        0 < options.bootstrap < 20,
        "So few bootstrap replicates give no interval. Ask for 20 or more; 2000 is usual.",
    )
    _refuse_if(
        options.bootstrap > 0 and method == "kernel",
        "A kernel model has no coefficients to bootstrap. Leave bootstrap out.",
    )

    if method == "auto" and options.components:
        fixed_pooling = 1.0
    pooling = options.pooling if fixed_pooling is None else fixed_pooling
    shrinkage = options.shrinkage
    if shrinkage is None:
        shrinkage = 0.0 if method in ("lda", "qda") else "cv"
    kernel = None
    if method == "kernel":
        kernel = KernelPlan(
            options.kernel or "rbf",
            options.kernel_gamma or "cv",
            options.degree or 2,
            1.0 if options.coef0 is None else options.coef0,
            options.landmarks or 500,
        )
    return Plan(
        options,
        method,
        "cv" if pooling is None else pooling,
        shrinkage,
        options.shrinkage_target or ("spherical" if kernel else "diagonal"),
        kernel,
        # A kernel adds up features, so unless its scale is given their units must not matter.
        options.transform or ("standardize" if kernel and kernel.gamma == "cv" else "none"),
        validation,
        options.folds or 5,
        options.test_size or 0.25,
        (enter, remove) if options.select == "stepwise" else None,
    )


def check_shape(plan: Plan, rows: int, features: int, classes: int, sparse: bool) -> None:
    """Refuse what data of this shape cannot support."""
    components, reduced = plan.options.components, plan.options.pca_components
    _refuse_if(
        (reduced or 0) > min(features, rows - 1),
        f"{rows} rows of {features} features have no {reduced} principal axes. "
        f"Lower pca_components to {min(features, rows - 1)} or less.",
    )
    axes = classes - 1 if plan.kernel else min(classes - 1, reduced or features)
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
