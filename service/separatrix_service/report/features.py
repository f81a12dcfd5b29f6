"""Which features a page names, and the table of them all."""

from urllib.parse import quote

import numpy as np

from separatrix.results import Analysis, Card
from separatrix_service.report.blocks import (
    ROWS,
    Absent,
    Blocks,
    Download,
    Record,
    StoredCard,
    is_absent,
    ranked,
)
from separatrix_service.tables import Format, write_table

LEADING, SALIENT_LOADING, ARROWS = 3, 0.3, 8
EMBEDDED_CELLS = 40_000
"""About 800 kB of CSV."""
BY_AXIS = {
    "coefficients": "raw",
    "standardized_coefficients": "standardized",
    "structure": "loading",
}

type Columns = dict[str, list[str] | list[float | None]]


def leading(analysis: Analysis) -> list[tuple[str, float]]:
    """The one with the largest loading on the first axis, and the next few if they matter."""
    loadings = _loadings(analysis)[:, 0].tolist()
    salient = [j for j in _leading(analysis) if abs(loadings[j]) >= SALIENT_LOADING]
    chosen = salient or _leading(analysis)[:1]
    return [(analysis["features"][j], loadings[j]) for j in chosen if loadings[j]]


def arrows(analysis: Analysis) -> list[int]:
    """Those with the longest arrows on the first two axes."""
    return ranked(np.square(_loadings(analysis)).sum(axis=1))[:ARROWS]


def by_strength(analysis: Analysis) -> list[int]:
    """By univariate F. A perfect separator has none, and comes first."""
    if is_absent(tests := analysis["univariate"]) or is_absent(found := analysis["description"]):
        return []
    ratios, means = np.array(tests["F"], float), np.array([*found["means"].values()], float)
    return ranked(np.where(np.isnan(ratios) & (np.ptp(means, axis=0) > 0), np.inf, ratios))


def tabled(analysis: Analysis) -> list[int]:
    """The rows of a table that cannot hold all: those named elsewhere, then the strongest."""
    order = by_strength(analysis)
    kept = {*[*dict.fromkeys([*_leading(analysis), *arrows(analysis), *order[:ROWS]])][:ROWS]}
    return [j for j in order if j in kept]


def coefficients(card: Card, analysis: Analysis | None) -> Columns:
    """Every coefficient of every feature, and the constants. Empty if the model has none."""
    if analysis is None:
        weights, intercept = card["options"]["coefficients"], card["options"]["intercept"]
        return {"feature": [*weights, "(constant)"], "coefficient": [*weights.values(), intercept]}
    found: Columns = {}
    if not is_absent(functions := analysis["classification_functions"]):
        for name, values in functions["coefficients"].items():
            found[f"function.{name}"] = [*values, functions["constants"][name]]
    if not is_absent(line := analysis["two_class"]):
        found["hyperplane"] = [*line["weights"], line["intercept"]]
    axes: Record = analysis["canonical"]
    for key, kind in BY_AXIS.items():
        for j, values in enumerate(zip(*axes.get(key, ()), strict=True)):
            constant = axes["constants"][j] if kind == "raw" else None
            found[f"{kind}.{axes['axes'][j]}"] = [*values, constant]
    return found and {"feature": [*analysis["features"], "(constant)"], **found}


def download(card: StoredCard, analysis: Analysis | None) -> Blocks:
    """The whole table, inside the page, so that a saved report still has it."""
    title, columns = "All coefficients as CSV", coefficients(card, analysis)
    if sum(map(len, columns.values())) > EMBEDDED_CELLS:
        route = f"/v1/models/{card['name']}@{card['version']}/coefficients"
        yield Absent(title, f"They are too many to put in this page. GET {route} gives them.")
    elif columns:
        address = "data:text/csv;charset=utf-8," + quote(write_table(columns, Format.CSV), ",")
        name = f"{card['name']}-{card['version']}-coefficients.csv"
        yield Download(title, name, address, len(columns["feature"]) - 1)


def _loadings(analysis: Analysis) -> np.ndarray:
    axes = analysis["canonical"]
    rows = [] if is_absent(axes) else [row[:2] for row in axes.get("structure", ())]
    return np.nan_to_num(np.array(rows, dtype=float)) if rows else np.empty((0, 1))


def _leading(analysis: Analysis) -> list[int]:
    return ranked(np.abs(_loadings(analysis)[:, 0]))[:LEADING]
