"""Pictures of the training rows: on the canonical axes, on the principal ones, and by distance."""

from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from separatrix.results import Analysis, Canonical, Outliers
from separatrix_service.report import canvas, features
from separatrix_service.report.blocks import Absent, Blocks, Key, Plot, Record, is_absent, needs
from separatrix_service.report.canvas import GUIDE, INK, STYLES, as_svg, new_axes, style
from separatrix_service.report.formats import count, number, percent, stand_ins

BINS = 36
NO_ROWS = "This version holds no rows: it was imported, updated or trained with validation=none."


@needs("canonical", "Canonical map")
def canonical_map(analysis: Analysis, canonical: Canonical) -> Blocks:
    yield _histograms(analysis) if len(canonical["axes"]) == 1 else _plane(analysis)


def _plane(analysis: Analysis) -> Plot:
    found, classes = analysis["map"], analysis["classes"]
    is_wide, drawn = len(classes) > 12, range(min(len(classes), STYLES))
    axes = new_axes(*_axis_labels(analysis), is_wide)
    centroids, covariances = np.array(found["centroids"]), np.array(found["covariances"])
    extent = [centroids]
    for k in drawn:
        variances, directions = np.linalg.eigh(covariances[k])
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        for level, line in ((0.68, "-"), (0.95, "--")):
            radius = np.sqrt(-2 * np.log1p(-level))
            width, height = 2 * radius * np.sqrt(variances.clip(min=0))
            outline = Ellipse(centroids[k], width, height, angle=angle, fill=False, linestyle=line)
            outline.set(color=style(k)["color"], linewidth=0.6 if is_wide else 1)
            axes.add_artist(outline)
        reach = radius * np.sqrt(covariances[k].diagonal().clip(min=0))
        extent.append(centroids[k] + [-reach, reach])
    if "canonical" in found:
        extent.append(_scatter(axes, found["canonical"], found["codes"]))
    _scatter(axes, centroids[:STYLES], drawn, ms=7, alpha=1, mec=INK, mew=0.9, zorder=5)
    _frame(axes, np.vstack(extent))
    tags = classes if canvas.fit_inside(classes) else stand_ins(classes[:STYLES])
    canvas.write_tags(axes, centroids[:STYLES], tags, avoid=centroids[:STYLES])
    note = (
        "Outlined marks are class centroids. Solid and dashed ellipses would hold 68% and 95% "
        f"of a normal class. {_rows_note(analysis)}"
    )
    if len(classes) > STYLES:
        note += f" Only the first {STYLES} of {len(classes):,} classes are outlined and tagged."
    keys = canvas.class_keys(classes, drawn, tags)
    return Plot("Canonical map", as_svg(axes, "map"), note, keys, is_wide)


def _histograms(analysis: Analysis) -> Plot:
    found, classes = analysis["map"], analysis["classes"]
    axes = new_axes("Score on LD1", "Density within the class")
    centres = np.array(found["centroids"])[:, 0]
    spreads = np.sqrt(np.array(found["covariances"])[:, 0, 0].clip(min=0))
    scores = np.array(found.get("canonical", []), dtype=float).ravel()
    extent = np.concatenate([scores, centres - 3 * spreads - 0.1, centres + 3 * spreads + 0.1])
    low, high = extent.min(), extent.max()
    edges, drawn = np.linspace(low, high, BINS + 1), range(min(len(classes), len(canvas.COLOURS)))
    for k in drawn:
        colour = style(k)["color"]
        if (own := np.equal(found.get("codes", []), k)).any():
            weights = np.array(found["weights"])[own]
            heights = np.histogram(scores[own], edges, weights=weights, density=True)[0]
            axes.stairs(heights, edges, fill=True, color=colour, alpha=0.3, linewidth=0)
            axes.stairs(heights, edges, color=colour, linewidth=0.8)
        if spreads[k] > (high - low) / (5 * BINS) or (spreads[k] and not own.any()):
            z = np.linspace(-3, 3, 61)
            density = np.exp(-(z**2) / 2) / (spreads[k] * np.sqrt(2 * np.pi))
            axes.plot(centres[k] + spreads[k] * z, density, color=colour, linewidth=1.3)
        axes.plot(centres[k], 0, ms=7, mec=INK, clip_on=False, zorder=5, **style(k))
    note = f"Marks are class centroids, and curves are normal fits. {_rows_note(analysis)}"
    if (cutoff := found.get("cutoff")) is not None:
        if is_near := abs(cutoff - (low + high) / 2) < high - low:
            axes.axvline(cutoff, color=INK, linestyle="--", linewidth=1)
        note += f" The cut-off{' (dashed)' * int(is_near)} is at {number(cutoff)}"
        note += (
            "." if found["is_model_rule"] else " for plain LDA; this model has its own boundary."
        )
    elif len(classes) == 2:
        note += " These decision options give no finite cut-off."
    if len(drawn) < len(classes):
        note += f" Shown: the first {len(drawn)} of {len(classes):,} classes."
    axes.set_ylim(bottom=0)
    keys = canvas.class_keys(classes, drawn)
    return Plot("Discriminant scores", as_svg(axes, "map"), note, keys)


@needs("canonical", "Biplot")
def biplot(analysis: Analysis, canonical: Canonical) -> Blocks:
    if "structure" not in canonical and is_absent(tests := canonical["root_tests"]):
        yield Absent("Biplot", tests["error"])
        return
    loadings = np.nan_to_num(np.array([row[:2] for row in canonical["structure"]], dtype=float))
    chosen = features.arrows(analysis)
    names = [analysis["features"][j] for j in chosen]
    tags = names if canvas.fit_inside(names) else stand_ins(names, ascii_lowercase)
    if loadings.shape[1] == 1:
        title, axes = "Loadings", _bars(loadings[chosen, 0], tags)
        note = "Each feature's correlation with LD1 within classes: a biplot of the one axis."
    else:
        title, axes = "Biplot", _arrows(analysis, loadings[chosen], tags)
        note = (
            "Arrows show each feature's correlations with the axes within classes, all magnified "
            "alike. A class lies toward the features in which it is high."
        )
    if len(loadings) > len(chosen):
        note += f" Shown: the strongest {len(chosen)} of {len(loadings):,} features."
    keys = [Key(name, tag) for name, tag in zip(names, tags, strict=True) if tag != name]
    yield Plot(title, as_svg(axes, "biplot"), note, keys)


def _bars(loadings: Any, tags: list[str]) -> Axes:
    axes = new_axes("Correlation with LD1", "Features, strongest first")
    axes.barh(range(len(tags)), loadings, height=0.6, color="#52606f")
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, (loading, tag) in enumerate(zip(loadings, tags, strict=True)):
        x, side = (-0.03, "right") if loading > 0 else (0.03, "left")
        axes.text(x, row, tag, ha=side, va="center", size=canvas.TAG_POINTS, parse_math=False)
    axes.set(xlim=(-1.05, 1.05), ylim=(max(len(tags), 4) - 0.4, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    return axes


def _arrows(analysis: Analysis, loadings: Any, tags: list[str]) -> Axes:
    found, axes = analysis["map"], new_axes(*_axis_labels(analysis))
    codes = found.get("codes", range(len(found["centroids"])))
    points = _scatter(axes, found.get("canonical", found["centroids"]), codes, alpha=0.3)
    tips = loadings * 0.7 * np.abs(points).max() / (np.abs(loadings).max() or 1)
    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0}
    for tip in tips:
        axes.annotate("", tip, (0, 0), arrowprops=arrow)
    _frame(axes, np.vstack([points, 1.35 * tips]))
    shafts = np.linspace(0 * tips, tips, 20).reshape(-1, 2)
    canvas.write_tags(axes, tips, tags, avoid=shafts)
    return axes


def principal_components(analysis: Analysis) -> Blocks:
    found, title = analysis["map"], "The same rows under PCA"
    if "codes" not in found:
        yield Absent(title, NO_ROWS)
    elif "pca" not in found:
        yield Absent(title, "This is left out for a table that is sparse, or both long and wide.")
    elif len(found["pca"][0]) < 2:
        yield Absent(title, "The rows vary in only one direction.")
    else:
        axes, classes = new_axes("PC1", "PC2"), analysis["classes"]
        _scatter(axes, found["pca"], found["codes"])
        note = (
            "Principal components of the unscaled features follow the greatest variance and "
            "ignore the classes. Colours and shapes are those of the first figure."
        )
        keys = canvas.class_keys(classes, range(len(classes) if len(classes) <= 12 else 0))
        yield Plot(title, as_svg(axes, "pca"), note, keys)


@needs("outliers", "Mahalanobis Q-Q plot")
def quantiles(analysis: Analysis, outliers: Outliers) -> Blocks:
    label = f"Chi-square quantile ({outliers['df']:,} df)"
    axes = new_axes(label, "Squared distance from own class")
    expected, observed = outliers["qq"]["expected"], outliers["qq"]["observed"]
    axes.plot(expected, observed, "o", color=INK, ms=3, mew=0, alpha=0.7)
    axes.axline((expected[0], expected[0]), slope=1, **GUIDE)
    axes.axhline(outliers["limit"], color=canvas.COLOURS[1], linestyle="--", linewidth=1)
    note = (
        "Normal classes follow the dotted line. Rows above the dashed line are outlying "
        f"(p < 0.001): {count(outliers['count'])} of {count(outliers['screened'])}."
    )
    yield Plot("Mahalanobis Q-Q plot", as_svg(axes, "qq"), note)


def _axis_labels(analysis: Record) -> tuple[str, str]:
    first, second = map(percent, analysis["canonical"]["proportion_of_trace"][:2])
    return f"LD1 ({first} of the separation)", f"LD2 ({second})"


def _rows_note(analysis: Analysis) -> str:
    if "codes" not in analysis["map"]:
        return NO_ROWS
    shown = len(analysis["map"]["codes"])
    if shown < analysis["n"]:
        return f"{shown:,} training rows are drawn, standing for {count(analysis['n'])}."
    return "All training rows are drawn."


def _scatter(axes: Axes, rows: Any, codes: Any, **looks: Any) -> Any:
    points, styles = np.array(rows, dtype=float), np.array(codes) % STYLES
    looks = {"ms": 4 if len(points) < 500 else 2.8, "mew": 0, "alpha": 0.65} | looks
    for k in np.unique(styles):
        axes.plot(*points[styles == k].T, linestyle="", **style(k), **looks)
    return points


def _frame(axes: Axes, points: Any) -> None:
    """Give both axes one scale, so that distances can be read, unless that would flatten one."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    scales = np.maximum(high - low, 1e-9) / axes.bbox.size
    if scales.max() < 6 * scales.min():
        scales[:] = scales.max()
    half, middle = 0.54 * scales * axes.bbox.size, (low + high) / 2
    x_limits, y_limits = zip(middle - half, middle + half, strict=True)
    axes.set(xlim=x_limits, ylim=y_limits)
