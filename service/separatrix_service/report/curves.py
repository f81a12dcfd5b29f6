"""Pictures of the rows judged: ROC, calibration, predictive values and net benefit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from separatrix.results import Analysis, Metrics, StudiedValidation
from separatrix_service.report.blocks import Absent, Blocks, Plot, Record, needs
from separatrix_service.report.canvas import GUIDE, INK, as_svg, class_keys, new_axes, style
from separatrix_service.report.formats import fixed, percent
from separatrix_service.report.outcomes import class_of_interest

CURVES = 5


@needs("validation", "ROC curve")
def roc(analysis: Analysis, validation: StudiedValidation) -> Blocks:
    if not validation.get("roc"):
        yield Absent("ROC curve", _why_no_curves(validation))
        return
    axes = _unit_square("False positive rate (1 \N{MINUS SIGN} specificity)", "Sensitivity")
    axes.plot([0, 1], [0, 1], **GUIDE)
    shown, cut = _curve_classes(analysis, validation)
    for k in shown:
        name = analysis["classes"][k]
        curve, rates = validation["roc"][name], validation["per_class"][name]
        alarms = 1 - np.array([1, *curve["specificity"]], dtype=float)
        axes.plot(alarms, [0, *curve["sensitivity"]], color=style(k)["color"], linewidth=1.4)
        if rates["specificity"] is not None:
            _mark(axes, 1 - rates["specificity"], rates["sensitivity"], k)
    note = (
        "Each curve is one class against the rest, and its mark is the rule in force. "
        f"The dotted line is chance. AUC {fixed(validation['auc'])}"
        f"{' (mean over pairs of classes)' * (len(analysis['classes']) > 2)}.{cut}"
    )
    yield Plot("ROC curve", as_svg(axes, "roc"), note, class_keys(analysis["classes"], shown))


@needs("validation", "Calibration")
def calibration(analysis: Analysis, validation: StudiedValidation) -> Blocks:
    if (curve := validation.get("calibration")) is None:
        yield Absent("Calibration", _why_no_curves(validation))
        return
    is_binary = curve["class"] is not None
    whose = "this class" if is_binary else "the likeliest class"
    axes = _unit_square(f"Posterior of {whose}", "Share of rows truly in it")
    axes.plot([0, 1], [0, 1], **GUIDE)
    looks = style(1) if is_binary else {"color": INK, "marker": "o"}
    areas = 6 + 150 * np.sqrt(curve["share"])
    axes.scatter(curve["predicted"], curve["observed"], areas, clip_on=False, **looks)
    note = (
        "Honest posteriors lie on the dotted line. Larger marks hold more rows, and small ones "
        f"are noisy. The mean gap is {percent(curve['error'])}."
    )
    keys = class_keys(analysis["classes"], [1] * is_binary)
    yield Plot("Calibration", as_svg(axes, "calibration"), note, keys)


@needs("validation", "Predictive values")
def predictive_values(analysis: Analysis, validation: StudiedValidation) -> Blocks:
    if not validation["predictive_values"]:
        yield Absent("Predictive values", _why_no_curves(validation))
        return
    axes = _unit_square("Prevalence of the class", "PPV (solid) and NPV (dashed)")
    shown, cut = _curve_classes(analysis, validation)
    for k in shown:
        name = analysis["classes"][k]
        curve = validation["predictive_values"][name]
        for rate in ("ppv", "npv"):
            line = "-" if rate == "ppv" else "--"
            axes.plot(curve["prevalence"], curve[rate], line, color=style(k)["color"], lw=1.4)
            _mark(axes, validation["prevalence"][name], validation["per_class"][name][rate], k)
        limits = validation["per_class"][name]["intervals"]["ppv"]
        if None not in limits and len(shown) > 1:  # Several bands would hide one another.
            axes.vlines(validation["prevalence"][name], *limits, color=style(k)["color"], lw=1)
        elif None not in limits:
            band = _at_prevalences(limits, validation["prevalence"][name], curve["prevalence"])
            axes.fill_between(curve["prevalence"], *band, color=style(k)["color"], alpha=0.12, lw=0)
    note = (
        "How often a decision for the class (PPV) or against it (NPV) would be right at each "
        f"prevalence, with the cut-off held fixed. Marks are the prevalence in force, with the "
        f"PPV's 95% interval as a bar or a band.{cut}"
    )
    keys = class_keys(analysis["classes"], shown)
    yield Plot("PPV and NPV against prevalence", as_svg(axes, "predictive"), note, keys)


def decision_curve(evaluation: Record) -> Blocks:
    if not (curve := evaluation.get("net_benefit")):
        yield Absent("Decision curve", "This needs a model of two classes, and rows of both.")
        return
    k, cuts = evaluation["classes"].index(curve["class"]), curve["threshold"]
    axes = new_axes("Threshold posterior", "Net benefit")
    axes.plot(cuts, curve["model"], color=style(k)["color"], linewidth=1.6)
    axes.plot(cuts, curve["all"], "--", color=INK, linewidth=1)
    axes.axhline(0, **GUIDE)
    top = evaluation["prevalence"][curve["class"]] or 1
    axes.set(xlim=(0, 1), ylim=(-0.25 * top, 1.08 * top))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    note = (
        "Net benefit is the share of rows rightly acted on, less the false alarms weighted by the "
        "threshold's odds. The model (solid) is worth using at thresholds where it lies above both "
        "acting on everyone (dashed) and on no one (dotted)."
    )
    keys = class_keys(evaluation["classes"], [k])
    yield Plot("Decision curve", as_svg(axes, "benefit"), note, keys)


def _at_prevalences(limits: list[float], prevalence: float, others: list[float]) -> np.ndarray:
    """Predictive values move with the prevalence as their odds do, by Bayes' rule."""
    values, shares = np.array(limits)[:, None], np.array(others)
    right = values * shares / prevalence
    return right / (right + (1 - values) * (1 - shares) / (1 - prevalence))


def _curve_classes(analysis: Analysis, validation: Metrics) -> tuple[list[int], str]:
    """Which classes to draw, and a sentence on any that were left out."""
    classes = analysis["classes"]
    drawable = [k for k, name in enumerate(classes) if name in validation["roc"]]
    if len(classes) == 2:  # One curve mirrors the other.
        return [classes.index(class_of_interest(validation, analysis["decision"]))], ""
    if len(drawable) <= CURVES:
        return drawable, ""
    drawable.sort(key=lambda k: validation["per_class"][classes[k]]["f1"] or 0)
    cut = f" Shown: the {CURVES} of {len(classes)} classes with the lowest F1."
    return sorted(drawable[:CURVES]), cut


def _why_no_curves(validation: Metrics) -> str:
    if sum(bool(share) for share in validation["prevalence"].values()) < 2:
        return "This needs two classes that have rows to judge and a prior above zero."
    return "There are too many classes for a curve of each; the tables give their rates."


def _unit_square(x_label: str, y_label: str) -> Axes:
    axes = new_axes(x_label, y_label)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def _mark(axes: Axes, x: float, y: float | None, k: int) -> None:
    axes.plot([x], np.array([y], dtype=float), ms=6.5, mec=INK, zorder=5, clip_on=False, **style(k))
