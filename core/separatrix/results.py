"""The shape of every result. JSON, OpenAPI and the report all follow these types.

Arrays follow the result's `features` and `classes`. An undefined number is None.
"""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

if TYPE_CHECKING:  # Results are built from NumPy's values, and then made `plain`.
    type Number = Any
    type Vector = Any
    type Matrix = Any
    type Stack = Any
else:
    type Number = float | None
    type Vector = list[Number]
    type Matrix = list[Vector]
    type Stack = list[Matrix]


class Message(TypedDict):
    code: str
    message: str


class Absent(TypedDict):
    """Why a part could not be computed."""

    error: str


class Rates(TypedDict):
    sensitivity: Number
    specificity: Number
    ppv: Number
    npv: Number
    f1: Number


class ClassRates(Rates):
    rows: Number
    intervals: dict[str, Vector]


class Cutoff[T](TypedDict):
    threshold: T
    sensitivity: T
    specificity: T


class Roc(Cutoff[Vector]):
    youden: Cutoff[Number]
    at_sensitivity: dict[str, Cutoff[Number]]


Reliability = TypedDict(
    "Reliability",
    {
        "class": str | None,
        "predicted": Vector,
        "observed": Vector,
        "share": Vector,
        "error": Number,
    },
)


class Metrics(TypedDict):
    """`confusion` is true by decided, and `intervals` are 95% limits."""

    rows: Number
    sampled_rows: int | None
    prevalence: dict[str, Number]
    accuracy: Number
    balanced_accuracy: Number
    kappa: Number
    auc: Number
    log_loss: Number
    brier: Number
    expected_cost: Number
    coverage: Number
    abstained: Number
    confusion: Matrix | None
    per_class: dict[str, ClassRates]
    macro: Rates
    micro: Rates
    weighted: Rates
    intervals: dict[str, Vector]
    calibration: NotRequired[Reliability]
    roc: NotRequired[dict[str, Roc]]


class Evaluation(Metrics):
    warnings: list[Message]


class Resubstitution(TypedDict):
    note: str
    accuracy: Number
    confusion: Matrix | None


class ValidationScheme(TypedDict):
    method: str
    nested: bool
    folds: NotRequired[int]
    test_size: NotRequired[float]
    groups: NotRequired[int]


class Validation(ValidationScheme, Metrics):
    resubstitution: Resubstitution
    gain_over_lda: NotRequired[Number]
    baselines: NotRequired[dict[str, dict[str, Number]]]


class Solver(TypedDict):
    name: str
    iterations: int | None
    residual: Number


class Member(TypedDict):
    method: str
    weight: float


class Card(TypedDict):
    """`options` has every choice filled in, and `priors` are used when a request gives none."""

    method: str
    summary: NotRequired[str]
    members: NotRequired[list[Member]]
    holds_rows: NotRequired[bool]
    classes: list[str]
    features: list[str]
    selected: NotRequired[list[str]]
    class_counts: dict[str, Number] | None
    priors: dict[str, Number] | None
    warnings: list[Message]
    validation: Validation | None
    options: dict[str, Any]
    temperature: NotRequired[float]
    solver: NotRequired[Solver]
    candidates: NotRequired[list[dict[str, Any]]]


class Description(TypedDict, total=False):
    counts: dict[str, Number]
    means: dict[str, Vector]
    grand_mean: Vector
    pooled_sd: Vector
    note: str
    pooled_covariance: Matrix
    within_scatter: Matrix
    between_scatter: Matrix
    total_scatter: Matrix
    class_covariances: dict[str, Matrix]
    class_sd: dict[str, Vector]


class ClassificationFunctions(TypedDict):
    coefficients: dict[str, Vector]
    constants: dict[str, Number]
    priors: dict[str, Number]


class FTest(TypedDict):
    F: Number
    df1: Number
    df2: Number
    p: Number


class Hotelling(FTest):
    T2: Number


class MultivariateTest(FTest):
    statistic: Number


class RootTest(FTest):
    first_root: int
    wilks: Number
    chi2: Number
    chi2_p: Number


class TwoClass(TypedDict):
    weights: Vector
    intercept: Number
    mean_scores: dict[str, Number]
    midpoint: Number
    cutoff: Number
    mahalanobis_d2: Number
    is_model_rule: bool
    hotelling: NotRequired[Hotelling | Absent]


class Coefficients[T](TypedDict, total=False):
    coefficients: T
    standardized_coefficients: T
    structure: T


class Canonical(Coefficients[Matrix]):
    axes: list[str]
    eigenvalues: Vector
    proportion_of_trace: Vector
    correlations: Vector
    discriminant_power: Vector
    centroids: dict[str, Vector]
    shrinkage: Number
    constants: NotRequired[Vector]
    root_tests: NotRequired[list[RootTest] | Absent]


class Bootstrap(Coefficients[dict[str, Matrix]]):
    """Each has `lower` and `upper` limits."""

    replicates: int
    level: float


class Univariate(TypedDict):
    df1: Number
    df2: Number
    F: Vector
    p: Vector
    wilks: Vector


class StepwiseMove(TypedDict):
    action: str
    feature: str
    wilks: Number
    F_overall: Number
    F: Number
    p: Number


class Stepwise(TypedDict):
    p_to_enter: float
    p_to_remove: float
    order: list[str]
    wilks: Vector
    F_overall: Vector
    F_to_enter: Vector
    steps: list[StepwiseMove]
    selected: list[str]


class Check(TypedDict, total=False):
    """Of an assumption: a verdict, or else an `error`, with whatever figures there are."""

    passed: bool
    verdict: str
    remedy: str
    error: str


class BoxM(Check, total=False):
    log_determinants: dict[str, Number]
    pooled_log_determinant: Number
    M: Number
    chi2: Number
    df: Number
    p: Number


class Mardia(Check, total=False):
    classes: dict[str, dict[str, Number] | Absent]


class Vif(Check, total=False):
    values: Vector


class Collinearity(Check, total=False):
    eigenvalues: Vector
    condition_indices: Vector
    variance_proportions: Matrix


class Outliers(Check, total=False):
    count: int
    screened: int
    limit: Number
    df: int
    rows: list[dict[str, Number | str]]
    qq: dict[str, Vector]


class PredictiveValues(TypedDict):
    prevalence: Vector
    ppv: Vector
    npv: Vector


class StudiedValidation(Validation):
    at_sample_shares: Validation
    predictive_values: dict[str, PredictiveValues]


class CanonicalMap(TypedDict, total=False):
    centroids: Matrix
    covariances: Stack
    cutoff: Number
    is_model_rule: bool
    codes: list[int]
    weights: Vector
    canonical: Matrix
    pca: Matrix


class Judgement[V](TypedDict):
    """The validation under the decision options in force."""

    classes: list[str]
    priors: dict[str, Number]
    decision: dict[str, Any]
    validation: V | Absent


class Analysis(Judgement[StudiedValidation]):
    method: str
    n: Number
    features: list[str]
    caveats: list[str]
    description: Description | Absent
    classification_functions: ClassificationFunctions | Absent
    two_class: TwoClass | Absent
    canonical: Canonical | Absent
    manova: dict[str, MultivariateTest] | Absent
    univariate: Univariate | Absent
    stepwise: Stepwise | Absent
    box_m: BoxM
    mardia: Mardia
    vif: Vif
    collinearity: Collinearity
    outliers: Outliers
    bootstrap: Bootstrap | Absent
    map: CanonicalMap
