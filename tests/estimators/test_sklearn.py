import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from multidiscom import MultiDISCOM, MultiDISCOMCV
from tests.moments.formulas import draw

both = pytest.mark.parametrize("estimator", [MultiDISCOM, MultiDISCOMCV])


@pytest.mark.filterwarnings("ignore::multidiscom.exceptions.MultiDISCOMWarning")
@parametrize_with_checks(
    [MultiDISCOM(weight_type="frequency"), MultiDISCOMCV(weight_type="frequency")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@both
def test_pipeline_pickle_and_clone(estimator):
    X, Y, *_ = draw(0, 80, 6, 2)
    X = pd.DataFrame(X, columns=list("abcdef"))
    model = estimator(modalities={"one": ["a", "b"], "two": ["c", "d"], "three": ["e", "f"]})
    predicted = model.fit(X, Y).predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    assert not hasattr(clone(model), "coef_")
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), clone(model))
    assert_allclose(pipeline.fit(X, Y).predict(X), predicted, atol=1e-5)


@both
def test_scores_skip_missing_responses(estimator):
    X, Y, modality, _ = draw(1, 90, 6, 2, stray=0.1)
    folds = KFold(2, shuffle=True, random_state=0)
    model = estimator(modalities=modality, penalty="l1", ridge=0)
    expected = []
    for train, test in folds.split(X):
        predicted = clone(model).fit(X[train], Y[train]).predict(X[test])
        pairs = zip(Y[test].T, predicted.T, strict=True)
        expected.append(np.mean([r2_score(y[y == y], fit[y == y]) for y, fit in pairs]))
    assert_allclose(cross_val_score(model, X, Y, cv=folds), expected)
    search = GridSearchCV(model, {"ridge": [1000, 0]}, cv=folds, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"ridge": 0}
    assert search.best_score_ == pytest.approx(np.mean(expected))


@both
def test_one_response_gives_one_dimensional_results(estimator):
    X, Y, *_ = draw(2, 60, 6, 1)
    flat, column = estimator().fit(X, Y[:, 0]), estimator().fit(X, Y)
    assert (flat.coef_.shape, np.shape(flat.intercept_)) == ((6,), ())
    assert (column.coef_.shape, column.intercept_.shape) == ((1, 6), (1,))
    assert_array_equal(flat.predict(X)[:, None], column.predict(X))
