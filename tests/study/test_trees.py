import numpy as np
import pytest

from multidiscom import study
from multidiscom.exceptions import InputError


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    Y = np.column_stack([X[:, 0] ** 2, np.abs(X[:, 1])]) + 0.2 * rng.normal(size=(n, 2))
    X[: n // 4, 2] = np.nan
    Y[::7, 1] = np.nan
    return X, Y


def test_trees_find_in_compare_the_bends_that_a_line_misses():
    methods = ["Boosted-Trees", "Random-Forest", "Mean-Ridge"]
    split = [(np.arange(0, 300, 2), np.arange(1, 300, 2))]
    found = study.compare(*draw(300, 0), methods=methods, cv=split)
    r2 = found.scores.groupby("method")["r2"].mean()
    assert r2["Boosted-Trees"] > 0.8 and r2["Random-Forest"] > 0.6 and r2["Mean-Ridge"] < 0.1


@pytest.mark.parametrize("method", [study.BoostedTrees, study.RandomForest])
def test_a_tuning_set_is_not_trained_on(method):
    (X, Y), (X_val, Y_val) = draw(100, 1), draw(100, 2)
    model = method().fit(X, Y[:, 0], X_val=X_val, y_val=Y_val[:, 0] + 100)
    assert model.predict(X_val).shape == (100,) and model.predict(X_val).max() < 5


def test_the_study_refuses_a_method_with_no_coefficients():
    data = study.simulate(study.Design((3, 3, 3)), seed=0)
    with pytest.raises(InputError, match="no coefficients"):
        study.evaluate(study.RandomForest().fit(data.X, data.Y), data)
