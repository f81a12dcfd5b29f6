import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from separatrix import SeparatrixError, fit
from separatrix.sklearn import DiscriminantAnalysis
from tests.samples import bundled


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([DiscriminantAnalysis(), DiscriminantAnalysis("qda", shrinkage=0.1)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_equals_scikit_learn_under_its_divisor_and_class_order():
    x, labels, _ = bundled("iris")
    labels = np.array(["10", "9", "8"]).repeat(50)
    found = DiscriminantAnalysis(divisor="mle").fit(x, labels).predict_proba(x)
    assert_allclose(found, LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x), atol=1e-10)


def test_it_is_tuned_in_a_pipeline_and_takes_priors_without_a_refit():
    x, labels, _ = bundled("wine")
    pipeline = make_pipeline(StandardScaler(), DiscriminantAnalysis("rda", shrinkage=0.1))
    search = GridSearchCV(pipeline, {"discriminantanalysis__pooling": [0, 1]}).fit(x, labels)
    assert search.best_score_ > 0.95
    search.best_estimator_[-1].set_params(priors=[0, 0, 1])
    assert set(search.predict(x)) == {"class_2"}


def test_a_data_frame_is_matched_by_column_name():
    x, labels, features = bundled("iris")
    frame = pd.DataFrame(x, columns=features)
    model = fit(frame, pd.Series(labels), method="lda")
    assert_allclose(model.predict(frame[features[::-1]]).posterior, model.predict(x).posterior)
    with pytest.raises(SeparatrixError, match="sepal length"):
        model.predict(frame[features[1:]])
