"""External validation: a model on labelled rows that it never saw, perhaps beside a rival."""

from typing import Any, NamedTuple, NotRequired

import numpy as np

from separatrix.answer import Answer
from separatrix.data.arrays import Rows
from separatrix.data.dataset import Dataset
from separatrix.data.plain import plain
from separatrix.errors import SeparatrixError, listed
from separatrix.evidence import two_class
from separatrix.evidence.comparison import Comparison, Verdicts, compare
from separatrix.evidence.design import Design
from separatrix.model import Model, evaluation, rows_for
from separatrix.results import Evaluation, Number


class ExternalValidation(Evaluation):
    """The calibration figures and `net_benefit` are for two classes; `intervals` has limits."""

    calibration_slope: NotRequired[Number]
    calibration_intercept: NotRequired[Number]
    net_benefit: NotRequired[two_class.NetBenefit | None]
    comparison: NotRequired[Comparison]


class Rival(NamedTuple):
    """A model to compare with, and the same rows as it takes them."""

    model: Model
    x: Rows


def evaluate(
    model: Model,
    x: Any,
    labels: Any,
    *,
    against: Model | None = None,
    weights: Any = None,
    groups: Any = None,
    **options: Any,
) -> ExternalValidation:
    """`Model.evaluate`, with calibration, net benefit and any comparison.

    `against` finds its features by name: in a data frame, or else among those of `model`.
    """
    rows = rows_for(model.features, x)
    data, _ = Dataset.labelled(rows, labels, weights=weights, groups=groups)
    if against is None:
        return evaluate_dataset(model, data, **options)
    if not hasattr(x, "columns"):
        positions = {name: j for j, name in enumerate(model.features)}
        if absent := [name for name in against.features if name not in positions]:
            raise SeparatrixError(
                "missing_column",
                f"The other model also needs {listed(absent)}. Give a data frame with all columns.",
            )
        x = rows[:, [positions[name] for name in against.features]]
    rival = Rival(against, rows_for(against.features, x)[data.numbers - 1])
    return evaluate_dataset(model, data, rival, **options)


@np.errstate(all="ignore")
def evaluate_dataset(
    model: Model, data: Dataset, rival: Rival | None = None, **options: Any
) -> ExternalValidation:
    """Decision options apply to both models. Rows count by the first one's prevalence in both."""
    answer, scores = model.judge(data, **options)
    found: Any = evaluation(answer, scores)
    if rival is None and len(model.classes) != 2:
        return found
    data = data.with_classes(model.classes).with_weight_kind(model.options["weight_kind"])
    design = Design.of(data, answer.rule.prevalence)
    if len(model.classes) == 2:
        _add_two_class(found, answer, data, design)
    if rival is not None:
        other = rival.model.predict(rival.x, row_numbers=data.row_numbers, **options)
        verdicts = _verdicts(answer, data), _verdicts(other, data)
        found["comparison"] = plain(compare(*verdicts, data.codes, design))
    return found


def _add_two_class(found: Any, answer: Answer, data: Dataset, design: Design) -> None:
    """Calibration is of the second class; net benefit, of the threshold's or else the rarer."""
    shares, second = np.bincount(data.codes, design.shares, 2), data.codes == 1
    log_odds = np.diff(answer.discriminant)[:, 0]
    for figure in two_class.calibration_slope, two_class.calibration_intercept:
        defined = shares.all() and np.isfinite(log_odds).all()
        estimate = figure(log_odds, second, design) if defined else (None, [None, None])
        found[figure.__name__], found["intervals"][figure.__name__] = plain(estimate)
    threshold = answer.rule.threshold
    k = threshold[0] if threshold else int(shares[1] <= shares[0] + 1e-9)
    risk, event = answer.posterior[:, k], data.codes == k
    curve = two_class.net_benefit(data.classes[k], risk, event, design.shares)
    found["net_benefit"] = plain(curve) if shares.all() else None


def _verdicts(answer: Answer, data: Dataset) -> Verdicts:
    """In the coding of `data`, where a class that only this model has is one more."""
    classes, positions = answer.rule.classes, answer.rule.positions
    if unknown := [
        data.classes[k] for k in data.counts.nonzero()[0] if data.classes[k] not in positions
    ]:
        raise SeparatrixError(
            "unknown_class",
            f"The model to compare with has no class {listed(unknown)}; it has {listed(classes)}. "
            "Leave those rows out, or compare with another.",
        )
    truth = np.array([positions.get(name, -1) for name in data.classes])[data.codes]
    codes = {name: k for k, name in enumerate(data.classes)}
    recode = np.array([*(codes.get(name, len(codes)) for name in classes), -1])
    return Verdicts(-answer.log_posterior[np.arange(len(data)), truth], recode[answer.decided])
