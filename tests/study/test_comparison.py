import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from multidiscom import MultiDISCOMCV, infer, study
from multidiscom.exceptions import DataWarning, InputError

SMALL = {"modality_sizes": (3, 3, 3), "group_sizes": 30, "n_responses": 2}
DATA = study.simulate(study.Design(**SMALL, missing_responses=0))
RIDGE = make_pipeline(SimpleImputer(), Ridge())


def test_scores_and_standard_errors_match_scikit_learn():
    folds = KFold(4, shuffle=True, random_state=0)
    result = study.compare(DATA.X, DATA.Y, methods={"ridge": RIDGE}, cv=folds)
    expected = np.array([cross_val_score(RIDGE, DATA.X, y, cv=folds) for y in DATA.Y.T])
    assert_allclose(result.summary()["r2"], expected.mean(axis=1))
    between = expected.std(1, ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    least = result.resampled.groupby("response")["r2"].std()
    assert (between > least).any()
    assert_allclose(result.summary()["std_error"], np.maximum(between, least))
    assert_allclose(result.summary(by_response=False)["r2"], expected.mean())
    assert f"{expected[1].mean():.3f}" in repr(result)


@pytest.mark.parametrize("cv, copies", [(5, 1), (StratifiedKFold(), 1), (5, 4)])
def test_stratified_folds_do_not_hide_the_luck_in_the_number_of_cases(cv, copies):
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(500, 2)), rng.random(500) < 0.1, np.arange(500).repeat(copies)
    options = {"families": "auto", "cv": cv, "groups": rows if copies > 1 else None}
    result = study.compare(X[rows], y[rows], methods={"m": LogisticRegression(C=1e-3)}, **options)
    # With no signal the log loss is the entropy of the share of cases. By the delta method:
    share = y.mean()
    expected = np.log((1 - share) / share) * np.sqrt(share * (1 - share) / 500)
    assert result.summary()["std_error"].item() == pytest.approx(expected, rel=0.2)
    # The AUC's exceeds that of one fixed ranking (Hanley and McNeil, 1982).
    fixed = np.sqrt(1 / (12 * 500 * share * (1 - share)))
    assert 1.1 < result.summary(measure="auc")["std_error"].item() / fixed < 2.5


def test_results_do_not_depend_on_scikit_learns_output_setting():
    X = pd.DataFrame(DATA.X).add_prefix("x")
    Y = pd.DataFrame({"u": DATA.Y[:, 0], "ill": DATA.Y[:, 1] > 0})
    methods = [name for name in study.METHODS if name not in ("Boosted-Trees", "Random-Forest")]
    options = {"families": "auto", "methods": methods, "cv": [(X.index[::2], X.index[1::2])]}

    def results():
        scores = study.compare(X, Y, DATA.modalities, **options).scores.drop(columns="seconds")
        return scores, infer(MultiDISCOMCV().fit(X, Y), X, Y)

    with config_context(transform_output="pandas"):
        found = results()
        assert study.SoftImputer().fit_transform(X).columns.equals(X.columns)
    assert found[0]["method"].unique().tolist() == methods
    for table, expected in zip(found, results(), strict=True):
        pd.testing.assert_frame_equal(table, expected)


def test_methods_that_cannot_run_are_reported_and_the_rest_go_on():
    data = study.simulate(study.Design(**SMALL, patterns=((0,), (1,), (2,)), noise=0.1))
    Y = pd.DataFrame(data.Y, columns=["a", "b"])
    with pytest.warns(DataWarning):
        result = study.compare(data.X, Y, data.modalities, cv=2, n_repeats=1)
    assert set(result.failures) == {"Lasso", "MBI", "MBI-Sparse", "Complete-MultiTask"}
    assert "Lasso could not run: Complete-case lasso needs" in repr(result)
    assert "MBI could not run" in repr(result)
    assert result.summary().loc[("Multi-DISCOM", "b"), "r2"] > 0
    assert result.scores["method"].nunique() == 6
    with pytest.warns(DataWarning):
        assert "could not run" in repr(study.compare(data.X, Y, methods="Lasso"))


def test_groups_stay_whole_and_held_out_rows_keep_their_gaps():
    seen = []

    class Spy(DummyRegressor):
        def fit(self, X, y, groups=None):
            self.groups_ = set(groups)
            return super().fit(X, y)

        def predict(self, X):
            seen.append((self.groups_, set(X.index // 3), X.isna().to_numpy().sum()))
            return super().predict(X)

    study.compare(DATA.X, DATA.Y, methods={"spy": Spy()}, groups=np.arange(120) // 3)
    assert len({frozenset(held) for _, held, _ in seen}) == 10
    assert all(trained.isdisjoint(held) for trained, held, _ in seen)
    assert sum(gaps for *_, gaps in seen) == 2 * np.isnan(DATA.X).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"methods": ["lasso"]}, "Imputed-Lasso"), ({"cv": [([0, 1], [1, 2])]}, "separate")],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        study.compare(DATA.X, DATA.Y, **options)
