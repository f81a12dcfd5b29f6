"""Every option of training and of deciding, declared once: Python, HTTP and the CLI read these."""

from dataclasses import dataclass, field
from typing import Any, Literal

Output = Literal[
    "class",
    "posterior",
    "discriminant",
    "canonical",
    "log_posterior",
    "distance",
    "typicality",
    "expected_cost",
    "contributions",
    "confidence",
]


def option(default: Any, text: str, least: float | None = None, most: float | None = None) -> Any:
    return field(default=default, metadata={"description": text, "least": least, "most": most})


@dataclass(frozen=True)
class TrainingOptions:
    """How to fit. None leaves the choice to the method and the data."""

    method: str = option(
        "auto", "The estimator. `auto` keeps plain LDA unless another validates clearly better."
    )
    keep_rows: bool = option(True, "If false, the model stores no training row.")
    divisor: Literal["unbiased", "mle"] = option(
        "unbiased", "Divide scatter by n - K and n_k - 1, or by n and n_k."
    )
    shrinkage: float | Literal["cv", "ledoit_wolf"] | None = option(
        None, "How far each covariance moves toward its target: 0 to 1, or a rule.", 0, 1
    )
    shrinkage_target: Literal["diagonal", "spherical"] | None = option(
        None, "`diagonal` (the default) is free of units; `spherical` is the kernel's default."
    )
    pooling: float | Literal["cv"] | None = option(
        None, "RDA's weight on the pooled covariance: 0 is QDA, 1 is LDA.", 0, 1
    )
    solver: Literal[
        "auto", "cholesky", "eigen", "svd", "lsqr", "cg", "randomized_svd", "diagonal"
    ] = option("auto", "A preference that never changes the answer. The card says which ran.")
    components: int | None = option(None, "Classify on this many canonical axes.", 1)
    covariance: Literal["classical", "robust"] = option(
        "classical", "`robust` is the reweighted minimum covariance determinant, for lda and qda."
    )
    pca_components: int | Literal["cv"] | None = option(
        None, "First reduce to this many principal axes.", 1
    )
    pls_components: int | Literal["cv"] | None = option(
        None, "The partial least squares scores of method=pls; `cv` by default.", 1
    )
    kernel: Literal["rbf", "laplacian", "polynomial"] | None = option(
        None, "The kernel; `rbf` by default."
    )
    kernel_gamma: float | Literal["cv"] | None = option(
        None, "The kernel's scale; `cv` by default.", 1e-100, 1e100
    )
    degree: int | None = option(None, "The polynomial kernel's degree; 2 by default.", 1, 10)
    coef0: float | None = option(None, "The polynomial kernel's constant; 1 by default.", 0, 1e12)
    landmarks: int | None = option(
        None, "Rows that span the kernel space; 500 by default. Exact if all rows fit.", 2
    )
    validation: Literal["auto", "loo", "kfold", "holdout", "none"] = option(
        "auto", "How rows are held out. `none` is fastest and also skips row diagnostics."
    )
    folds: int | None = option(None, "Folds of `kfold`; 5 by default.", 2)
    test_size: float | None = option(
        None, "The share that `holdout` sets aside; 0.25 by default.", 0.01, 0.99
    )
    seed: int = option(0, "Seeds folds, samples, imputation and the bootstrap.", 0, 2**63 - 1)
    calibration: Literal["auto", "on", "off"] = option(
        "auto", "Fit a temperature. `auto` does where the fit was tuned and it clearly helps."
    )
    temperature: float | None = option(
        None, "Divide log-likelihoods by this, instead of fitting a temperature.", 1e-3, 1e15
    )
    bootstrap: int = option(0, "Replicates for intervals on canonical coefficients.", 0)
    weight_kind: Literal["frequency", "relative"] | None = option(
        None, "Whether weights count rows. By default whole numbers do, and others are relative."
    )
    missing: Literal["chained", "knn", "drop", "error"] = option(
        "chained", "What to do with missing values in training."
    )
    spectra: Literal["none", "snv", "derivative1", "derivative2"] = option(
        "none", "The standard normal variate of each row, or its Savitzky-Golay derivative."
    )
    spectra_window: int | None = option(
        None, "The odd number of features that a derivative spans; 11 by default.", 3
    )
    transform: Literal["none", "standardize", "log", "sqrt", "box_cox", "yeo_johnson"] | None = (
        option(None, "Applied to each feature first; `none` by default.")
    )
    outliers: Literal["flag", "drop", "winsorize"] | None = option(
        None, "What to do with rows far from their class, at 0.001; `flag` by default."
    )
    resample: Literal["none", "smote"] = option("none", "Even out the classes with new rows.")
    select: Literal["none", "stepwise", "sparse"] = option(
        "none", "Choose features by Wilks' lambda, or a short signature by the group lasso."
    )
    max_features: int | None = option(None, "The longest sparse signature; 50 by default.", 1)
    p_to_enter: float | None = option(None, "Stepwise entry level; 0.05 by default.", 0, 1)
    p_to_remove: float | None = option(
        None, "Stepwise removal level; twice `p_to_enter` by default, and 1 never removes.", 0, 1
    )


@dataclass(frozen=True, slots=True)
class DecisionOptions:
    """How to decide. Given at training they are the model's defaults; None clears one."""

    priors: dict[str, float | list[float]] | Literal["uniform", "estimate"] | None = option(
        None,
        "Class to probability, or to a list with one per row; `uniform`; or `estimate` from the "
        "batch. Classes left out share the remainder in their stored proportions.",
    )
    costs: dict[str, dict[str, float]] | None = option(
        None, "True class to decided class to cost. Omitted entries are 0 if right, 1 if wrong."
    )
    threshold: dict[str, float] | None = option(
        None, "With two classes: decide this class when its posterior reaches this value."
    )
    min_posterior: float | None = option(
        None, "Abstain when the decided class's posterior is below this.", 0, 1
    )
    min_typicality: float | None = option(
        None, "Abstain when the row's typicality of the decided class is below this.", 0, 1
    )
    out_of_range: Literal["abstain", "score"] | None = option(
        None, "For a row absurdly far beyond what training saw; `abstain` by default."
    )
    outputs: list[Output] | None = option(
        None, "What to answer with; by default class, posterior, discriminant and canonical."
    )
