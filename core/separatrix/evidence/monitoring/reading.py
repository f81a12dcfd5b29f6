"""What the monitor shows of some traffic, and when it warns."""

from typing import Any, TypedDict

import numpy as np

from separatrix.data.arrays import Floats, Mask
from separatrix.data.plain import plain
from separatrix.decision.prevalence import LEAST_ROWS, Z95
from separatrix.errors import Notice, listed
from separatrix.evidence.monitoring.drift import Drift, Sources
from separatrix.evidence.monitoring.margins import Margins
from separatrix.evidence.monitoring.mixture import Estimate, FeatureMeans, PosteriorMeans
from separatrix.evidence.monitoring.traffic import MOST_CLASSES, Baseline, Traffic
from separatrix.model import Model, rows_for
from separatrix.results import Message, Number, Vector

LEVEL = 0.015
LEAST_ODDS_RATIO = 1.25
"""Priors that are nearer than this to the prevalence are as good as true."""
WARNING_ROWS = 100
"""With fewer, the normal approximation behind the margins fails."""


class FeatureReading(TypedDict):
    """`shift` is in within-class SDs, after allowing for the class mix. The others are shares."""

    shift: Number
    drifted: bool
    missing: Number
    out_of_range: Number


class Reading(TypedDict):
    """`priors` are the mean of those applied, and `interval` has 95% limits of `prevalence`."""

    rows: int
    priors: dict[str, Number] | None
    prevalence: dict[str, Number] | None
    interval: dict[str, Vector] | None
    undecided: Number
    out_of_range: Number
    features: dict[str, FeatureReading]
    warnings: list[Message]


@np.errstate(all="ignore")
def reading(baseline: Baseline, traffic: Traffic, seen: float = 0) -> Reading:
    """`seen` counts the rows monitored so far, including those that `traffic` has let go."""
    model, rows = baseline.model, np.float64(traffic.rows)
    names = [model.features[j] for j in baseline.columns]
    shifts, drifted = np.full(len(names), np.nan), np.zeros(len(names), bool)
    found: dict[str, Any] = {
        "rows": int(rows),
        "priors": None,
        "prevalence": None,
        "interval": None,
    }
    warnings: list[Notice] = []
    if isinstance(model, Model):
        priors = traffic.priors / rows if rows else model.rule.priors[:, 0]
        found["priors"] = dict(zip(model.classes, priors, strict=True))
        if sources := _sources(model, baseline, traffic, Margins(max(1, seen / rows))):
            drift, mix = sources.find_drift(model.rule.shares)
            limits = _interval(sources.estimate(mix, drift), mix, traffic.rows)
            found["prevalence"] = dict(zip(model.classes, mix, strict=True))
            found["interval"] = dict(zip(model.classes, limits, strict=True))
            if drift and sources.features:
                shifts = np.where(sources.features.known, drift.shifts, np.nan)
                drifted = drift.drifted & (rows >= WARNING_ROWS)
            if rows >= WARNING_ROWS:
                differs = _differs(sources, drift, priors, mix, traffic.rows)
                warnings += _prevalence_notice(model.classes, differs, priors, mix, limits)
                warnings += _drift_notice(names, drift) if drift else []
    columns = zip(names, shifts, drifted, traffic.missing / rows, traffic.far / rows, strict=True)
    found |= {
        "undecided": traffic.undecided / rows,
        "out_of_range": traffic.far_rows / rows,
        "features": {
            name: FeatureReading(shift=shift, drifted=bool(flag), missing=missing, out_of_range=far)
            for name, shift, flag, missing, far in columns
        },
        "warnings": warnings,
    }
    return plain(found)


def _sources(
    model: Model, baseline: Baseline, traffic: Traffic, margins: Margins
) -> Sources | None:
    if traffic.rows < LEAST_ROWS or len(model.classes) > MOST_CLASSES:
        return None
    features = FeatureMeans(baseline, model.inputs, traffic) if model.inputs else None
    posteriors = PosteriorMeans.of(baseline, traffic)
    return Sources(model, features, posteriors, margins) if features or posteriors else None


def _interval(estimate: Estimate, mix: Floats, rows: int) -> Floats:
    """(K, 2), for the population that the rows came from."""
    counted = (mix * rows + 2) / (rows + 4)
    reach = Z95 * np.sqrt(estimate.variance.sum(axis=0) + counted * (1 - counted) / rows)
    return np.array([mix - reach, mix + reach]).T.clip(0, 1)


def _differs(sources: Sources, drift: Drift | None, priors: Floats, mix: Floats, rows: int) -> Mask:
    """Test the priors, with errors as they would be if those were true."""
    if drift and (drift.is_joint or drift.drifted.mean() > 0.5):
        return np.zeros(len(priors), bool)  # Too little is left to stand on.
    model, estimate = sources.model, sources.estimate(priors, drift, near=mix)
    # Priors that are the training shares have that sample's error too.
    trained = (model.inputs or model.moments).counts.sum()
    sizes = np.array([[trained if np.allclose(priors, model.rule.shares) else np.inf], [rows]])
    variances = estimate.variance + priors * (1 - priors) / sizes
    margins = sources.margins.of(variances, LEVEL, len(priors) - (len(priors) == 2))
    margins += 3 / rows  # Counts of a rare class are skewed.
    odds = mix * (1 - priors), priors * (1 - mix)
    matters = np.maximum(*odds) > LEAST_ODDS_RATIO * np.minimum(*odds)
    return matters & (np.abs(estimate.proper - priors) > margins)


def _prevalence_notice(
    classes: tuple[str, ...], differs: Mask, priors: Floats, mix: Floats, limits: Floats
) -> list[Notice]:
    if not differs.any():
        return []
    k = int(np.where(differs, np.abs(mix - priors) / (mix + priors), -1).argmax())
    message = (
        f"About {mix[k]:.1%} of recent rows are {listed([classes[k]])} ({limits[k, 0]:.1%} to "
        f"{limits[k, 1]:.1%}), but its prior is {priors[k]:.1%}, so posteriors are off. "
        "Send or store priors that fit."
    )
    return [Notice("prevalence_differs", message)]


def _drift_notice(names: list[str], drift: Drift) -> list[Notice]:
    order = [j for j in np.argsort(-np.abs(drift.shifts)) if drift.drifted[j]]
    if order:
        cause = (
            f"No mixture of the classes explains {listed(names[j] for j in order)}, which moved "
            f"by {'up to ' * (len(order) > 1)}{drift.shifts[order[0]]:+.2f} SD."
        )
    elif drift.is_joint:
        cause = "The features moved together, in a way that no mixture of the classes explains."
    else:
        return []
    return [Notice("drift", f"{cause} Check the measurements, or train on recent rows.")]


def monitor(model: Model, x: Any, **options: Any) -> Reading:
    """Score a batch under any `DecisionOptions`, and read it as the service's monitor would."""
    baseline, answer = (
        Baseline(model),
        model.predict(rows := rows_for(model.features, x), **options),
    )
    priors = np.atleast_2d(answer.priors).mean(axis=0) * rows.shape[0]
    return reading(
        baseline, baseline.summarise(rows, answer.decided, answer.log_likelihood, priors)
    )
