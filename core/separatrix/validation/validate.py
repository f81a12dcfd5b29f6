"""Validate a fit, keep what is needed to judge it again later, and warn of what was found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from separatrix import results
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.plain import plain
from separatrix.data.sample import Sample
from separatrix.decision.rule import Rule
from separatrix.errors import Notice, listed
from separatrix.fitting import Fitted, fit_pipeline
from separatrix.methods.pool.members import can_pool
from separatrix.plan import Plan, resolve
from separatrix.tuning.calibration import HeldOut
from separatrix.validation.baselines import baselines
from separatrix.validation.dependence import design_effect
from separatrix.validation.metrics import decisions, metrics, shown_confusion
from separatrix.validation.schemes import hold_out, reusable_folds, scorable_rows
from separatrix.validation.scores import Scores, kept_rows


@dataclass(frozen=True, slots=True, eq=False)
class Validation:
    summary: results.Validation
    """The scheme, and metrics of all held-out rows under the model's own decision options."""
    held_out: Scores
    """At most `kept_rows` of them."""
    fitted: Scores
    """Training rows as the final model scores them, which flatters it."""

    def under(self, rule: Rule, with_curves: bool = True) -> results.Validation:
        """The summary again, from the kept scores under another rule."""
        found = metrics(self.held_out, rule, with_curves=with_curves)
        return {**self.summary, **found, "resubstitution": _resubstitution(self.fitted, rule)}

    def restated(self, rule: Rule) -> Validation:
        return replace(self, summary=self.under(rule, with_curves=False))


def validate(
    sample: Sample,
    plan: Plan,
    fitted: Fitted,
    rule: Rule,
    progress: Callable[[float], None],
) -> tuple[Validation | None, list[Notice]]:
    if plan.validation == "none":
        return None, []
    scores, scheme = hold_out(sample, plan, fitted, progress)
    if scores is None:
        message = "Too few rows remain once any is held out, so the model was not validated."
        return None, [Notice("not_validated", message)]
    data, seed = sample.rows, plan.options.seed
    most = len(scores.codes) if scores.is_sample else scorable_rows(fitted)
    own_rows = data.sample(min(kept_rows(len(data.classes)), most), seed)
    own = Scores.of(fitted.log_likelihoods(own_rows), own_rows)
    kept = scores.bounded(seed)
    if scheme["method"] != "holdout":
        effect = design_effect(kept, own)
        scores, kept = replace(scores, dependence=effect), replace(kept, dependence=effect)
    summary: Any = {**scheme, **metrics(scores, rule, with_curves=False)}
    summary["resubstitution"] = _resubstitution(own, rule)
    if plan.options.method == "auto" and isinstance(sample, Folds):
        summary |= _beside_simpler_models(sample, plan, fitted, scores)
    validation, notices = Validation(summary, kept, own), []
    if scheme["method"] != "holdout" and not scores.is_sample:
        notices += _unjudged(scores, data)
    if fitted.pipeline.temperature == 1 and plan.options.method != "auto":
        notices += _overconfidence(validation.held_out, rule)
    return validation, notices


def _beside_simpler_models(
    folds: Folds, plan: Plan, fitted: Fitted, scores: Scores
) -> dict[str, Any]:
    tuned = reusable_folds(plan, fitted.choice)
    found = baselines(tuned.folds if tuned else folds)
    if tuned:
        by_lda, shrinkage = Scores.of(tuned.by_lda, tuned.rows), tuned.lda_shrinkage
    elif fitted.choice.rows and can_pool(plan.options, folds.rows):
        by_lda, shrinkage = _as_lda(folds, plan)
    else:
        by_lda = None
    if by_lda is None:
        return {"baselines": found}
    rule = Rule(folds.rows.classes, fitted.pipeline.moments.shares)
    own, lda = (metrics(one, rule, with_curves=False) for one in (scores, by_lda))
    found["lda"] = {key: lda[key] for key in ("accuracy", "log_loss")} | {"shrinkage": shrinkage}
    losses = own["log_loss"], lda["log_loss"]
    gain = 1 - losses[0] / losses[1] if losses[0] is not None and losses[1] else None
    return {"baselines": found, "gain_over_lda": gain}


def _as_lda(folds: Folds, plan: Plan) -> tuple[Any, float]:
    """The held-out scores that method=lda would have had on the same folds, and its shrinkage."""
    options = replace(plan.options, method="lda", calibration="auto", keep_rows=True)
    plan = resolve(replace(options, validation="kfold") if plan.validation == "auto" else options)
    fitted = fit_pipeline(folds, plan)
    scores, _ = hold_out(folds, plan, fitted, lambda share: None)
    return scores, fitted.pipeline.head.settings["shrinkage"]


def _resubstitution(scores: Scores, rule: Rule) -> results.Resubstitution:
    decided = decisions(scores, rule)[1]
    judged = scores.weights[decided >= 0].sum()
    found = {
        "note": "Training rows scored by the model that was fitted to them, so optimistic.",
        "accuracy": scores.weights[decided == scores.codes].sum() / judged if judged else None,
        "confusion": shown_confusion(scores, decided),
    }
    return plain(found)


def _unjudged(scores: Scores, data: Dataset) -> list[Notice]:
    judged = np.bincount(scores.codes, minlength=len(data.classes))
    if judged.all():
        return []
    message = (
        f"Class {listed(data.classes[k] for k in np.flatnonzero(judged == 0))} has too few rows or "
        "groups to hold any out. It was trained on, but the validation says nothing about it."
    )
    return [Notice("class_not_validated", message)]


def _overconfidence(scores: Scores, rule: Rule) -> list[Notice]:
    held = HeldOut.of(scores.log_likelihoods[None], scores.codes, scores.weights, rule.shares)
    temperature = held.temperatures()
    raw, tempered = held.losses(np.ones(1))[0], held.losses(temperature)[0]
    if temperature[0] < 1.5 or not held.clearly_lower(tempered, than=raw):
        return []
    message = (
        "Held-out posteriors are too extreme: calibration would lower "
        f"the log loss from {raw @ held.shares:.3g} to {tempered @ held.shares:.3g}. Other priors "
        "will then move decisions too little. Train with calibration=on or method=auto."
    )
    return [Notice("overconfident", message)]
