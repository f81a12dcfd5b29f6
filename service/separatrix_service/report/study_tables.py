"""The classical tables: description, canonical analysis and tests."""

from collections.abc import Sequence
from typing import Any

from separatrix.results import (
    Analysis,
    Canonical,
    ClassificationFunctions,
    Description,
    MultivariateTest,
)
from separatrix_service.report import features
from separatrix_service.report.blocks import (
    COLUMNS,
    Absent,
    Blocks,
    Column,
    Record,
    Table,
    is_absent,
    needs,
    picked,
    table,
)
from separatrix_service.report.formats import (
    Format,
    count,
    fixed,
    number,
    p_value,
    percent,
    short,
    span,
    stand_ins,
    tagged,
)

WILKS = ("Wilks' Λ", "wilks", number)
F_TEST = ("F", "F", fixed), ("df1", "df1", count), ("df2", "df2", count), ("p", "p", p_value)
MANOVA = {
    "wilks": "Wilks' lambda",
    "pillai": "Pillai's trace",
    "hotelling_lawley": "Hotelling-Lawley trace",
    "roy": "Roy's largest root",
}
WEIGHTS: dict[str, tuple[str, Format]] = {
    "coefficients": ("Raw", number),
    "standardized_coefficients": ("Standardised", fixed),
    "structure": ("Loading", fixed),
}
MATRICES = {
    "pooled_covariance": "Pooled covariance",
    "within_scatter": "Within-class scatter",
    "between_scatter": "Between-class scatter",
    "total_scatter": "Total scatter",
}
AXES, CLASS_MATRICES = 2, 3


def by_feature(
    analysis: Analysis, title: str, columns: Sequence[Column], note: str = "", rest: str = "JSON"
) -> Table:
    columns = [Column("Feature", analysis["features"]), *columns]
    kept = "by loading or univariate F, the strongest"
    return table(title, columns, note, features.tabled(analysis), kept, rest)


def _columns(headings: Sequence[str], rows: Sequence[Any], form: Format) -> list[Column]:
    pairs = zip(headings, zip(*rows, strict=True), strict=True)
    return [Column(heading, values, form) for heading, values in pairs]


@needs("description", "Means")
def means(analysis: Analysis, found: Description) -> Blocks:
    columns = [
        Column("All classes", found["grand_mean"], number),
        *(Column(name, values, number) for name, values in found["means"].items()),
    ]
    yield by_feature(analysis, "Means", columns)
    columns = [
        Column("Pooled", found["pooled_sd"], number),
        *(Column(name, values, number) for name, values in found.get("class_sd", {}).items()),
    ]
    yield by_feature(analysis, "Standard deviations", columns)


@needs("description", "Covariance and scatter")
def matrices(analysis: Analysis, found: Record) -> Blocks:
    if "note" in found:
        yield Absent("Covariance and scatter", found["note"])
        return
    every, kept = analysis["features"], sorted(features.by_strength(analysis)[:COLUMNS])
    tags, note = stand_ins([every[j] for j in kept]), ""
    names = tagged(tags, [every[j] for j in kept])
    if len(kept) < len(every):
        note = f"Shown: by univariate F, the strongest {COLUMNS} of {len(every)} features."
    own = found.get("class_covariances", {})
    titled = {title: found[key] for key, title in MATRICES.items()}
    if len(own) <= CLASS_MATRICES:
        titled |= {f"Covariance of class {short(name)}": matrix for name, matrix in own.items()}
    for title, matrix in titled.items():
        rows = [[matrix[i][j] for j in kept] for i in kept]
        yield table(title, [Column("Feature", names), *_columns(tags, rows, number)], note)
    if len(own) > CLASS_MATRICES:
        yield Absent("Class covariances", f"All {len(own):,} are in the JSON.")


@needs("classification_functions", "Classification functions")
def classification_functions(analysis: Analysis, found: ClassificationFunctions) -> Blocks:
    columns = [Column(name, values, number) for name, values in found["coefficients"].items()]
    note = (
        "A row's likeliest class is the one whose constant plus coefficients times features is "
        "largest. The constants include the priors."
    )
    functions = by_feature(analysis, "Classification functions", columns, note, "CSV")
    functions.rows.append(["(Constant)", *map(number, [*found["constants"].values()][:COLUMNS])])
    yield functions


def two_class(analysis: Analysis) -> Blocks:
    if is_absent(found := analysis["two_class"]):
        return
    note = f"A row is decided as {short(analysis['classes'][0])} when its score passes the cut-off."
    if not found["is_model_rule"]:
        note += " This is plain LDA, for reference; the model has its own boundary."
    columns = [Column("Weight", found["weights"], number)]
    yield by_feature(analysis, "Hyperplane", columns, note, "CSV")
    hotelling: Record = found["hotelling"]
    figures = {f"Mean score of {name}": score for name, score in found["mean_scores"].items()} | {
        "Fisher's midpoint": found["midpoint"],
        "Cut-off under the rule in force": found["cutoff"],
        "Mahalanobis D²": found["mahalanobis_d2"],
        "Hotelling's T²": hotelling.get("T2"),
    }
    columns = [Column("Figure", list(figures)), Column("Value", [*figures.values()], number)]
    note = hotelling.get("error", "T² has the F and p of the multivariate tests.")
    yield table("Separation of the two classes", columns, note)


@needs("canonical", "Canonical analysis")
def canonical(analysis: Analysis, found: Canonical) -> Blocks:
    axes = found["axes"]
    columns = [
        Column("Axis", axes),
        Column("Eigenvalue", found["eigenvalues"], number),
        Column("Share of trace", found["proportion_of_trace"], percent),
        Column("Canonical correlation", found["correlations"], fixed),
        Column("Discriminant power", found["discriminant_power"], fixed),
    ]
    yield table("Canonical axes", columns, "Discriminant power is the squared correlation.")
    if is_absent(tests := found["root_tests"]):
        yield Absent("Tests of the axes", tests["error"])
    else:
        spans = [axis if axis == axes[-1] else f"{axis} to {axes[-1]}" for axis in axes]
        bartlett = ("χ²", "chi2", fixed), ("p of χ²", "chi2_p", p_value)
        columns = [Column("Axes", spans), *picked(tests, WILKS, *F_TEST, *bartlett)]
        note = "Whether these axes together separate anything, by Rao's F and Bartlett's χ²."
        yield table("Tests of the axes", columns, note)
    if "structure" in found:
        columns = _columns(axes, found["coefficients"], number)
        note = "Scores have unit variance within classes."
        raw = by_feature(analysis, "Raw canonical coefficients", columns, note, "CSV")
        raw.rows.append(["(Constant)", *map(number, found["constants"][:COLUMNS])])
        yield raw
        columns = _columns(axes, found["standardized_coefficients"], fixed)
        note = "Per pooled standard deviation of the feature."
        yield by_feature(analysis, "Standardised canonical coefficients", columns, note, "CSV")
        columns = _columns(axes, found["structure"], fixed)
        note = "Loadings: correlations of features with axes, within classes."
        yield by_feature(analysis, "Structure matrix", columns, note, "CSV")
    columns = _columns(axes, list(found["centroids"].values()), fixed)
    yield table("Centroids", [Column("Class", analysis["classes"]), *columns])


@needs("bootstrap", "Bootstrap intervals")
def bootstrap(analysis: Analysis, found: Record) -> Blocks:
    estimates: Record = analysis["canonical"]
    if "structure" not in estimates:
        return
    note = f"Bias-corrected {found['level']:.0%} intervals from {found['replicates']:,} replicates."
    if len(estimates["axes"]) > AXES:
        note += f" Shown: the first {AXES} axes; the rest is in the JSON."
    for j, axis in enumerate(estimates["axes"][:AXES]):
        columns = []
        for key, (heading, form) in WEIGHTS.items():
            rows = zip(estimates[key], found[key]["lower"], found[key]["upper"], strict=True)
            cells = [f"{form(at[j])} [{span((low[j], high[j]), form)}]" for at, low, high in rows]
            columns.append(Column(heading, cells, str))
        yield by_feature(analysis, f"Bootstrap intervals for {axis}", columns, note)


@needs("manova", "Multivariate tests")
def manova(analysis: Analysis, found: dict[str, MultivariateTest]) -> Blocks:
    columns = picked((found[key] for key in MANOVA), ("Value", "statistic", number), *F_TEST)
    note = "Whether the class means differ. Roy's F is an upper bound, so its p is a lower one."
    yield table("Multivariate tests", [Column("Test", list(MANOVA.values())), *columns], note)


@needs("univariate", "Univariate tests")
def univariate(analysis: Analysis, found: Record) -> Blocks:
    columns = [Column(heading, found[key], form) for heading, key, form in (WILKS, *F_TEST[::3])]
    note = (
        f"Each feature alone, on {count(found['df1'])} and {count(found['df2'])} degrees of "
        "freedom, with no correction for the number of tests."
    )
    yield by_feature(analysis, "Univariate tests", columns, note)


def stepwise(analysis: Analysis) -> Blocks:
    if is_absent(found := analysis["stepwise"]):
        return
    steps = [f"{n}. {step['action']}" for n, step in enumerate(found["steps"], 1)]
    overall = ("Overall F", "F_overall", fixed)
    columns = picked(found["steps"], ("Feature", "feature", None), WILKS, overall, *F_TEST[::3])
    note = (
        f"Features enter at p < {found['p_to_enter']:g} and leave at p > "
        f"{found['p_to_remove']:g}; {len(found['selected']):,} were kept."
    )
    yield table("Stepwise selection", [Column("Step", steps), *columns], note)
