"""Put the parts together. One that cannot be computed says why, and spares the others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from separatrix import results
from separatrix.analysis import assumptions, canonical, description, significance
from separatrix.analysis.study import NotApplicableError, Study
from separatrix.data.plain import plain, whole
from separatrix.decision.rule import Rule
from separatrix.errors import SeparatrixError
from separatrix.model import Model
from separatrix.validation.validate import Validation

PREVALENCES = np.array([0.1, 0.2, 0.5, 1, 2, 3, 4, *range(5, 96, 5), 97, 98, 99, 99.5, 99.9]) / 100
NOT_VALIDATED = (
    "This version has no held-out scores: it was imported, updated or trained with "
    "validation=none. Use evaluate on labelled rows."
)


def analyse(model: Model, **options: Any) -> results.Analysis:
    """The study as plain data, under any `DecisionOptions`. Arrays follow its `features`."""
    rule, study = _rule(model, options), Study(model)
    parts: dict[str, Callable[[Study], Any]] = {
        "description": description.description,
        "classification_functions": lambda s: description.classification_functions(s, rule),
        "two_class": lambda s: description.two_class(s, rule),
        "canonical": canonical.canonical,
        "manova": lambda s: significance.manova(s.tested),
        "univariate": lambda s: significance.univariate(s.tested),
        "stepwise": significance.stepwise,
        "box_m": lambda s: assumptions.box_m(s.tested),
        "mardia": assumptions.mardia,
        "vif": assumptions.vif,
        "collinearity": assumptions.collinearity,
        "outliers": assumptions.outliers,
        "bootstrap": canonical.bootstrap,
        "map": lambda s: canonical.canonical_map(s, rule),
    }
    found: dict[str, Any] = {
        "method": model.method,
        "n": whole(np.float64(model.moments.total)),
        "features": () if study.is_opaque else study.features,
        "caveats": _caveats(study, rule),
    }
    for name, compute in parts.items():
        try:
            with np.errstate(all="ignore"):
                found[name] = compute(study)
        except NotApplicableError as error:
            found[name] = {"error": str(error)}
    held = model.validation
    return plain(found | _judgement(rule, _studied(held, rule) if held else None))


@np.errstate(all="ignore")
def validation_under(model: Model, **options: Any) -> results.Judgement[results.Validation]:
    """The held-out metrics under other `DecisionOptions`. Without curves, they follow a slider."""
    rule, held = _rule(model, options), model.validation
    return _judgement(rule, held.under(rule, with_curves=False) if held else None)


def _judgement(rule: Rule, metrics: results.Validation | None) -> Any:
    priors = dict(zip(rule.classes, rule.priors[:, 0], strict=True))
    found = plain({"classes": rule.classes, "priors": priors, "decision": rule.as_defaults()})
    return found | {"validation": metrics or {"error": NOT_VALIDATED}}


def _rule(model: Model, options: dict[str, Any]) -> Rule:
    rule = model.rule.override(options)
    if rule.priors_by_row or options.get("priors") == "estimate":
        raise SeparatrixError(
            "invalid_priors", "The analysis has no batch of rows, so give one prior for each class."
        )
    return rule


@np.errstate(all="ignore")
def _studied(validation: Validation, rule: Rule) -> results.StudiedValidation:
    at_shares = validation.under(rule.override({"priors": None}))
    at_priors = at_shares if rule.prevalence is None else validation.under(rule)
    return {
        **at_priors,
        "at_sample_shares": at_shares,
        "predictive_values": _predictive_values(at_priors),
    }


def _predictive_values(metrics: results.Metrics) -> dict[str, results.PredictiveValues]:
    """What each class's decisions would be worth at other prevalences, with its cut-off fixed."""
    share, found = PREVALENCES, dict[str, results.PredictiveValues]()
    for name in metrics.get("roc", ()):
        rates = metrics["per_class"][name]
        hit, cleared = np.array([rates["sensitivity"], rates["specificity"]], dtype=float)
        found[name] = {
            "prevalence": share,
            "ppv": share * hit / (share * hit + (1 - share) * (1 - cleared)),
            "npv": (1 - share) * cleared / ((1 - share) * cleared + share * (1 - hit)),
        }
    return found


def _caveats(study: Study, rule: Rule) -> list[str]:
    options, own = study.model.options, study.model.pipeline.geometry.method
    plain_form = study.lda.method.shrinkage == 0
    held = study.model.validation and study.model.validation.held_out
    is_imputed = any(notice.code == "imputed" for notice in study.model.warnings)
    caveats = (
        (
            plain_form and own.shrinkage,
            "The model shrinks its covariance. The canonical tables and tests describe the "
            "unshrunk data, as their theory requires; the validation describes the model.",
        ),
        (
            not plain_form and not study.is_opaque,
            "There are more features than the rows can span. The canonical axes use the shrunk "
            "covariance, the multivariate tests do not apply, and training rows look far better "
            "separated than new ones will: rely on the validation.",
        ),
        (
            study.is_opaque,
            "The axes lie in the kernel's space, where the classical tests do not apply.",
        ),
        (
            options["select"] == "stepwise",
            "These rows also chose the features, so every p-value is too small. The validation "
            "repeats the selection in each fold, and can be trusted.",
        ),
        (
            options["transform"] not in (None, "none") and not study.is_opaque,
            f"Every figure describes the features after transform={options['transform']}.",
        ),
        (
            options["spectra"] != "none",
            f"Every figure describes the features after spectra={options['spectra']}.",
        ),
        (options["method"] == "pls", "Every figure describes the partial least squares scores."),
        (
            options["covariance"] == "robust",
            "The model is robust, but the tables and tests are the classical ones, of every row.",
        ),
        (options["pca_components"], "Every figure describes the principal components."),
        (
            "independent" in (study.model.diagnostics or {}),
            "The tests count each subject, or each row with its copies, once, and any gaps are "
            "filled without regard to class. They may thus differ from the descriptive tables.",
        ),
        (
            is_imputed and "independent" not in (study.model.diagnostics or {}),
            "Imputed values are treated as observed, so p-values are somewhat too small.",
        ),
        (
            held and held.is_sample,
            "The validation is recomputed from a stored sample of the held-out rows, weighted to "
            "stand for them all, so it may differ a little from the card's.",
        ),
        (rule.min_typicality, "min_typicality needs the rows, so the validation ignores it."),
    )
    return [text for applies, text in caveats if applies]
