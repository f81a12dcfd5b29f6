"""`auto` beside five tuned or calibrated classifiers of scikit-learn: log loss, then cost."""

import warnings
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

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
