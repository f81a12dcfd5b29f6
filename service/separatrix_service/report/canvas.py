"""Draw with matplotlib and hand back inline SVG.

Legends are HTML, so the browser sets names of any length and script. Only short ASCII ones, whose
width is known, are written inside a plot.
"""

import io
import re
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from separatrix_service.report.blocks import Key

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#666666")
"""Okabe and Ito's, with indigo and grey for yellow and black. Shapes repeat the distinction."""
SHAPES = (("o", "●"), ("^", "▲"), ("s", "■"), ("D", "◆"), ("v", "▼"))
STYLES = len(COLOURS) * len(SHAPES)
INK, FAINT = "#1c2430", "#8a93a0"
GUIDE: dict[str, Any] = {"color": "#55606e", "linewidth": 1, "linestyle": ":", "zorder": 1}
TAG_POINTS = 9
_SAVING = threading.Lock()  # matplotlib's settings are global.


def new_axes(x_label: str, y_label: str, is_wide: bool = False) -> Axes:
    """One unit of the display is one point. Fixed margins spare a layout pass."""
    width, height = (700, 480) if is_wide else (340, 280)
    figure = Figure(figsize=(width / 72, height / 72), dpi=72)
    axes = figure.add_axes((54 / width, 38 / height, 1 - 68 / width, 1 - 52 / height))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 4), useOffset=False)
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label)
    axes.xaxis.set_label_coords(0.5, -24 / (height - 52))
    axes.yaxis.set_label_coords(-40 / (width - 68), 0.5)
    return axes


def as_svg(axes: Axes, salt: str) -> str:
    """`salt` keeps the ids of one figure apart from another's, and the same on every run."""
    text = io.StringIO()
    with _SAVING, matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}):
        axes.figure.canvas.print_figure(text, format="svg", dpi=72)
    _, _, width, height = axes.figure.bbox.bounds
    body = text.getvalue().partition("</metadata>")[2]
    body = re.sub(r'(?<=<g) id="[^"]*"|(?<=>)\n *| font-family: [^;"]*;?', "", body)
    body = body.replace("<use xlink:href", "<use href").replace("\n", "")
    return f'<svg viewBox="0 0 {width:.0f} {height:.0f}" aria-hidden="true">{body}'


def style(k: int) -> dict[str, Any]:
    return {"color": COLOURS[k % len(COLOURS)], "marker": SHAPES[k % len(SHAPES)][0]}


def class_keys(classes: Sequence[str], shown: Iterable[int], tags: Sequence[str] = ()) -> list[Key]:
    by_name = {name: tag for name, tag in zip(classes, tags, strict=False) if tag != name}
    return [
        Key(classes[k], by_name.get(classes[k], ""), SHAPES[k % len(SHAPES)][1], style(k)["color"])
        for k in shown
    ]


def fit_inside(names: Sequence[str]) -> bool:
    return len(names) <= len(COLOURS) and all(
        len(name) <= 24 and name.isascii() and name.isprintable() for name in names
    )


def write_tags(axes: Axes, places: Any, tags: Sequence[str], avoid: Any) -> None:
    """Write each tag at the nearest spot that is free, with a line to its place if that is far."""
    points, centres = axes.transData.transform(places), axes.transData.transform(avoid)
    halves = np.full_like(centres, 3.5)
    turns = np.radians([90, 270, 0, 180, 45, 135, 315, 225])
    directions = np.tile(np.column_stack([np.cos(turns), np.sin(turns)]), (5, 1))
    gaps = np.repeat([7, 16, 28, 42, 58], len(turns))[:, None]
    low, high = axes.bbox.get_points()
    for point, tag in zip(points, tags, strict=True):
        ems = sum(1 if letter in "MWmw@%" else 0.72 if letter.isupper() else 0.58 for letter in tag)
        half = TAG_POINTS * np.array([ems / 2 + 0.15, 0.68])
        spots = point + directions * gaps + np.sign(directions.round(3)) * half
        clashes = (np.abs(spots[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        free = np.flatnonzero(~clashes & ((spots - half > low) & (spots + half < high)).all(axis=1))
        if not len(free):
            continue
        spot = spots[free[0]]
        centres, halves = np.vstack([centres, spot]), np.vstack([halves, half])
        start, end = axes.transData.inverted().transform([point, spot])
        if gaps[free[0]] > gaps[0]:
            axes.plot(*zip(start, end, strict=True), color=FAINT, linewidth=0.6, zorder=4)
        backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.8}
        text = axes.text(end[0], end[1], tag, size=TAG_POINTS, parse_math=False, bbox=backing)
        text.set(ha="center", va="center", color=INK, zorder=6)
