"""Moments and steps as plain data."""

from typing import Any

from separatrix.data.arrays import is_sparse
from separatrix.data.moments import Moments
from separatrix.data.scatter import DenseScatter, RowScatter, Scatter
from separatrix.errors import SeparatrixError
from separatrix.portable.reader import Reader
from separatrix.steps.base import Step
from separatrix.steps.kernel import KernelMap
from separatrix.steps.outliers import Screen
from separatrix.steps.pca import Projection
from separatrix.steps.stepwise import Move, Selection
from separatrix.steps.transform import Transform

STEP_ORDER: tuple[str, ...] = ("transform", "winsorize", "select", "pca", "kernel")


def write_moments(moments: Moments) -> dict[str, Any]:
    scatter = moments.scatter
    state = {"origin": moments.origin, "counts": moments.counts, "means": moments.means}
    if isinstance(scatter, DenseScatter):
        if scatter.by_class is None:
            return state | {"scatter": scatter.pooled}
        return state | {"class_scatters": scatter.by_class}
    if is_sparse(scatter.rows):
        raise SeparatrixError(
            "sparse_model", "A model of large sparse data has no portable form; pickle it instead."
        )
    return state | {"centred_rows": scatter.rows, "row_classes": scatter.codes}


def read_moments(state: Reader, class_count: int, width: int, check: bool) -> Moments:
    scatter: Scatter
    if "centred_rows" in state:
        rows = state.array("centred_rows", None, width)
        scatter = RowScatter(
            rows, state.positions("row_classes", class_count, len(rows)), class_count
        )
    elif "class_scatters" in state:
        by_class = state.covariance("class_scatters", class_count, width, width, check=check)
        scatter = DenseScatter(by_class.sum(axis=0), by_class)
    else:
        scatter = DenseScatter(state.covariance("scatter", width, width, check=check), None)
    counts = state.array("counts", class_count, positive=True)
    return Moments(
        state.array("origin", width), counts, state.array("means", class_count, width), scatter
    )


def write_step(step: Step) -> dict[str, Any]:
    match step:
        case Transform(kind, columns, units, powers, centre, scale):
            bending = {"kind": kind, "columns": columns, "units": units, "powers": powers}
            return {"step": "transform", **bending, "centre": centre, "scale": scale}
        case Screen(moments, pooling):
            return {"step": "winsorize", "moments": write_moments(moments), "pooling": pooling}
        case Selection(columns, moves):
            return {"step": "select", "columns": columns, "moves": [move.table() for move in moves]}
        case Projection(centre, axes, noise_ratios):
            return {"step": "pca", "centre": centre, "axes": axes, "noise_ratios": noise_ratios}
        case KernelMap(kind, gamma, degree, coef0, landmarks, basis):
            kernel = {"kind": kind, "gamma": gamma, "degree": degree, "coef0": coef0}
            return {"step": "kernel", **kernel, "landmarks": landmarks, "basis": basis}
    raise TypeError(step)


def read_steps(
    model: Reader, features: tuple[str, ...], check: bool
) -> tuple[tuple[Step, ...], int]:
    """The steps, and how many features come out of them."""
    steps, remaining = [], STEP_ORDER
    for state in model.children("steps"):
        if not remaining:
            raise model.fault("steps", f"in the order {', '.join(STEP_ORDER)}")
        kind = state.text("step", *remaining)
        remaining = remaining[remaining.index(kind) + 1 :]
        steps.append(_read_step(kind, state, len(features), check))
        if not (features := steps[-1].names(features)):
            raise model.fault("steps", "such that some feature is left")
    return tuple(steps), len(features)


def _read_step(kind: str, state: Reader, width: int, check: bool) -> Step:
    if kind == "transform":
        columns = state.positions("columns", width)
        return Transform(
            state.text("kind", "standardize", "log", "sqrt", "box_cox", "yeo_johnson"),
            columns,
            state.array("units", len(columns), positive=True),
            state.array("powers", len(columns)),
            state.array("centre", width),
            state.array("scale", width, positive=True),
        )
    if kind == "winsorize":
        moments = state.child("moments")
        class_count = len(moments.array("counts", None))
        return Screen(
            read_moments(moments, class_count, width, check), state.number("pooling", 0, 1)
        )
    if kind == "select":
        moves = tuple(
            Move(
                line.text("action", "enter", "remove") == "enter",
                line.text("feature"),
                *(line.number(key) for key in ("wilks", "F_overall", "F", "p")),
            )
            for line in state.children("moves")
        )
        return Selection(state.positions("columns", width), moves)
    if kind == "pca":
        axes = state.array("axes", None, width)
        ratios = state.array("noise_ratios", len(axes), positive=True)
        return Projection(state.array("centre", width), axes, ratios)
    landmarks = state.array("landmarks", None, width)
    return KernelMap(
        state.text("kind", "rbf", "polynomial"),
        state.number("gamma", 0),
        int(state.number("degree", 1, 10)),
        state.number("coef0", 0),
        landmarks,
        state.array("basis", len(landmarks), None),
    )
