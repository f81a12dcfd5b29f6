"""Do the class means differ? Tests of all features together, of each alone, and step by step."""

import numpy as np
lazy from scipy.special import fdtrc

from separatrix import results
from separatrix.analysis.study import NotApplicableError, Study
from separatrix.distributions import FTest, rao_f


def manova(study: Study) -> dict[str, results.MultivariateTest]:
    """The four statistics, with the F approximations of R's `summary.manova`."""
    study.require_full_rank()
    roots, width, between, within = (
        study.eigenvalues,
        len(study.kept),
        study.between_df,
        study.within_df,
    )
    few, many = min(width, between), max(width, between)
    wilks = float(np.exp(-np.log1p(roots).sum()))
    pillai, trace, roy = (roots / (1 + roots)).sum(), roots.sum(), roots.max(initial=0)
    pillai_df, trace_df = few * (within - width + few), few * (within - width - 1) + 2
    roy_df, df1 = within - many + between, few * many
    tests = {
        "wilks": (wilks, rao_f(wilks, width, between, within)),
        "pillai": (pillai, FTest(pillai_df / df1 * pillai / (few - pillai), df1, pillai_df)),
        "hotelling_lawley": (trace, FTest(trace_df * trace / (few * df1), df1, trace_df)),
        "roy": (roy, FTest(roy * roy_df / many, many, roy_df)),
    }
    return {name: {"statistic": value, **test.table()} for name, (value, test) in tests.items()}


def univariate(study: Study) -> results.Univariate:
    study.require_features()
    within, between = (
        study.moments.scatter.diagonal(),
        np.square(study.moments.between_rows).sum(axis=0),
    )
    within = np.where(study.covariances.columns.constant, np.nan, within)
    f = between / study.between_df / (within / study.within_df)
    return {
        "df1": study.between_df,
        "df2": study.within_df,
        "F": f,
        "p": fdtrc(study.between_df, study.within_df, f),
        "wilks": within / (within + between),
    }


def stepwise(study: Study) -> results.Stepwise:
    pipeline = study.model.pipeline
    moves = {**step.tables for step in pipeline.steps}.get("stepwise")
    if moves is None or study.model.options["select"] != "stepwise":
        raise NotApplicableError("No stepwise selection was run. Train with select=stepwise.")
    entries = [move for move in moves if move["action"] == "enter"]
    return {
        "p_to_enter": study.model.options["p_to_enter"],
        "p_to_remove": study.model.options["p_to_remove"],
        "order": [move["feature"] for move in entries],
        "wilks": [move["wilks"] for move in entries],
        "F_overall": [move["F_overall"] for move in entries],
        "F_to_enter": [move["F"] for move in entries],
        "steps": moves,
        "selected": [pipeline.features[j] for j in pipeline.used],
    }
