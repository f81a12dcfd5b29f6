"""Models from what papers print: summary statistics, or a linear score with zones."""

from dataclasses import replace

import numpy as np

from separatrix.checks import DECISION_NAMES, refuse_unknown, split_options
from separatrix.covariance.estimates import Covariances
from separatrix.data.dataset import numbered
from separatrix.data.labels import in_class_order
from separatrix.data.moments import Moments
from separatrix.data.plain import read_only
from separatrix.data.reader import Reader
from separatrix.data.scatter import DenseScatter
from separatrix.decision.rule import Rule
from separatrix.methods.gaussian.method import Gaussian
from separatrix.model import Model
from separatrix.pipeline import Pipeline
from separatrix.plan import check_shape, resolve
from separatrix.published import PublishedScore

STATISTICS = ("features", "counts", "means", "covariance", "covariances")
ESTIMATION = ("method", "divisor", "pooling", "shrinkage", "shrinkage_target", "components")


def from_summary(state: Reader) -> Model:
    """Covariances are taken as computed with `divisor`, so the model uses them as they stand."""
    refuse_unknown(state.document, (*STATISTICS, *ESTIMATION, *DECISION_NAMES))
    given, defaults = split_options(
        {k: v for k, v in state.document.items() if k not in STATISTICS}
    )
    by_name, count_of = state.child("means"), state.child("counts")
    classes = Reader({"means": list(by_name.document)}).names("means", least=2)
    classes = tuple(in_class_order(classes))
    if set(count_of.document) != set(classes):
        raise state.fault("counts", "given for the same classes as means")
    width = len(by_name.array(classes[0], None))
    features = state.names("features") if "features" in state else numbered("x", width)
    if not features:
        raise state.fault("means", "lists of one number or more")
    width = len(features)
    means = np.array([by_name.array(name, width) for name in classes])
    counts = np.array([count_of.number(name, 1, 1e15) for name in classes])

    divisors = counts - (given.divisor == "unbiased")
    if ("covariance" in state) == ("covariances" in state):
        raise state.fault("covariance", "given, or else covariances by class, but not both")
    if "covariance" in state:
        scatter = DenseScatter(state.covariance("covariance", width, width) * divisors.sum(), None)
    else:
        each = [state.child("covariances").covariance(name, width, width) for name in classes]
        by_class = np.array(each) * divisors[:, None, None]
        scatter = DenseScatter(by_class.sum(axis=0), by_class)
    moments = Moments(means[0], counts, means - means[0], scatter).centred()

    if given.method == "auto" and given.pooling is None:
        given = replace(given, method="lda" if scatter.by_class is None else "qda")
    plan = resolve(replace(given, shrinkage=given.shrinkage or 0.0, validation="none"))
    check_shape(plan, int(moments.total), width, len(classes))
    pooling, shrinkage = plan.options.pooling, plan.options.shrinkage
    if not (isinstance(pooling, float) and isinstance(shrinkage, float)):
        raise state.fault("pooling and shrinkage", "numbers, as there are no rows to tune them on")
    target = given.shrinkage_target or "diagonal"
    method = Gaussian(pooling, shrinkage, target, given.divisor, components=given.components)
    head = method.estimate(Covariances(moments, given.divisor, target))
    return Model(
        np.array(classes, dtype=object),
        Pipeline(features, (), head, moments),
        Rule(classes, moments.shares),
        plan.outcome({**head.settings, "calibration": "off"}),
        tuple(head.notices(classes, features)),
    ).with_defaults(**defaults)


def from_published(state: Reader) -> PublishedScore:
    refuse_unknown(state.document, ("coefficients", "intercept", "cutoffs", "zones"))
    weights = state.child("coefficients")
    features = Reader({"coefficients": list(weights.document)}).names("coefficients")
    zones = state.names("zones", least=2)
    cutoffs = state.array("cutoffs", len(zones) - 1)
    if (np.diff(cutoffs) <= 0).any():
        raise state.fault("cutoffs", "in rising order")
    coefficients = np.array([weights.number(name) for name in features])
    intercept = state.number("intercept") if "intercept" in state else 0.0
    return PublishedScore(features, read_only(coefficients), intercept, read_only(cutoffs), zones)
