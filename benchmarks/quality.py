"""`auto` beside five tuned or calibrated classifiers of scikit-learn: log loss, then cost."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.measure import against, classes_of, header, megabytes, race, row, seconds
from separatrix import fit, to_state

PEERS = ("LDA", "Logistic", "SVC", "Forest", "Boosting")


def peer(name: str, x: Any, labels: Any) -> Any:
    """Fitted. The last three are calibrated out of fold, by a temperature."""
    folds = StratifiedKFold(3, shuffle=True, random_state=0)

    def calibrated(model: Any) -> Any:
        return CalibratedClassifierCV(model, method="temperature", cv=folds, ensemble=False)

    match name:
        case "LDA":
            model = LinearDiscriminantAnalysis()
        case "Logistic":
            tuned = LogisticRegressionCV(cv=folds, scoring="neg_log_loss")
            model = make_pipeline(StandardScaler(), tuned)
        case "SVC":
            grid = {"C": [0.3, 3, 30], "gamma": np.array([0.1, 0.5, 2.5]) / x.shape[1]}
            search = GridSearchCV(SVC(), grid, cv=folds, refit=False)
            best = search.fit(StandardScaler().fit_transform(x), labels).best_params_
            model = make_pipeline(StandardScaler(), calibrated(SVC(**best)))
        case "Forest":
            model = calibrated(RandomForestClassifier(300, random_state=0))
        case _:
            model = calibrated(HistGradientBoostingClassifier(random_state=0))
    with warnings.catch_warnings(action="ignore"):
        return model.fit(x, labels)


def clusters(rows: int, features: int) -> tuple[Any, Any]:
    """Three classes of two clusters each, in ten of the features."""
    shape = {"n_informative": 10, "n_redundant": 0, "n_classes": 3}
    return datasets.make_classification(rows, features, **shape, random_state=0)


def shells(rows: int, features: int) -> tuple[Any, Any]:
    """Three nested shells of skewed features, every one of which counts."""
    x, labels = datasets.make_gaussian_quantiles(
        n_samples=rows, n_features=features, random_state=0
    )
    return np.exp(x / 2), labels


def tables() -> Iterator[tuple[str, Any, Any]]:
    for name in "iris", "wine", "breast_cancer":
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    x, labels = datasets.load_digits(return_X_y=True)
    yield "digits, every third", x[::3], labels[::3]
    x, progress = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, above the median", x, progress > np.median(progress)

    rng = np.random.default_rng(0)
    yield "Gaussian", *classes_of(600, 10, 3)
    yield "Clusters", *clusters(600, 20)
    x, labels = datasets.make_moons(600, noise=0.25, random_state=0)
    yield "Moons among noise", np.hstack([x, rng.normal(size=(600, 8))]), labels
    x, response = datasets.make_friedman1(600, noise=1, random_state=0)
    yield "Friedman's first, above the median", x, response > np.median(response)
    x = rng.random((600, 8))
    yield "Thresholds", x, ((x[:, 0] > 0.3) & (x[:, 1] < 0.6) | (x[:, 2] > 0.8))
    x, labels = rng.normal(size=(90, 500)), np.arange(90) % 3
    x[:, :12] += 1.2 * np.tile(np.eye(3), 4)[labels]
    yield "Wide", x, labels
    yield "Noise", rng.normal(size=(300, 10)), np.arange(300) % 2


def losses(x: Any, labels: Any, train: Any, test: Any) -> list[float]:
    """Summed over the test rows: ours, then each peer's."""
    codes = np.unique(labels, return_inverse=True)[1]
    ours = fit(x[train], codes[train], validation="none").predict(x[test]).posterior
    theirs = [peer(name, x[train], codes[train]).predict_proba(x[test]) for name in PEERS]
    truth = np.arange(len(test)), codes[test]
    return [-np.log(posterior[truth].clip(min=1e-15)).sum() for posterior in (ours, *theirs)]


def quality() -> None:
    """Three stratified folds. Each peer's log loss is in bold where it beats ours."""
    header("Data", "Shape", "Separatrix", *PEERS)
    ratios, folds = [], StratifiedKFold(3, shuffle=True, random_state=1)
    for name, x, labels in tables():
        jobs = (delayed(losses)(x, labels, *split) for split in folds.split(x, labels))
        ours, *theirs = np.sum(Parallel(n_jobs=-1)(jobs), axis=0) / len(x)
        cells = (f"**{loss:.3f}**" if loss < ours - 5e-4 else f"{loss:.3f}" for loss in theirs)
        row(name, f"{len(x)} x {x.shape[1]}", f"{ours:.3f}", *cells)
        ratios.append(ours / np.array(theirs))
    means = np.exp(np.log(ratios).mean(axis=0))
    row("Ours as a share, geometric mean", "", "", *(f"{mean:.2f}" for mean in means))


def array_bytes(state: Any) -> int:
    if isinstance(state, np.ndarray | str) or not isinstance(state, Iterable):
        return getattr(state, "nbytes", 0)
    return sum(map(array_bytes, state.values() if isinstance(state, Mapping) else state))


def training() -> None:
    header("Trained and validated on one core", "Time", "Members", "Stored arrays")
    for name, (x, labels) in {
        "iris": datasets.load_iris(return_X_y=True),
        "Gaussian, 1,000 x 30": classes_of(1_000, 30, 3),
        "Clusters, 1,000 x 30": clusters(1_000, 30),
        "Shells, 1,000 x 30": shells(1_000, 30),
        "Clusters, 20,000 x 100": clusters(20_000, 100),
        "Clusters, 200,000 x 100": clusters(200_000, 100),
        "Gaussian, 200,000 x 100": classes_of(200_000, 100, 3),
    }.items():
        start = time.perf_counter()
        model = fit(x, labels)
        spent = time.perf_counter() - start
        members = ", ".join(member["method"] for member in model.members)
        row(name, seconds(spent), members, megabytes(array_bytes(to_state(model))))


def scoring() -> None:
    header("Scoring on one core", "Rows", "Separatrix", "SVC", "Forest")
    for name, (x, labels) in {
        "Clusters, 1,000 x 30": clusters(1_000, 30),
        "Shells, 1,000 x 30": shells(1_000, 30),
        "breast_cancer": datasets.load_breast_cancer(return_X_y=True),
    }.items():
        scorers = [fit(x, labels).predict]
        scorers += [peer(rival, x, labels).predict_proba for rival in ("SVC", "Forest")]
        for count in 1, 10_000:
            rows = x[np.arange(count) % len(x)]
            ours, *theirs = race(*(partial(score, rows) for score in scorers), rounds=2)
            row(name, f"{count:,}", seconds(ours), *(against(ours, own) for own in theirs))


def main() -> None:
    quality()
    with threadpool_limits(1):
        fit(*clusters(100, 10))  # SciPy's modules load on first use.
        for table in training, scoring:
            print()
            table()
