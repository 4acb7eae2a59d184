"""Tuning, against loops over `MultiDISCOM` that see nothing but their training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, ShuffleSplit

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from multidiscom.study import Design, simulate
from tests.moments.formulas import draw

PLAIN = {"moments": "pairwise", "penalty": "l1", "ridge": 0}
EXACT = {"tol": 1e-9, "search_tol": 1e-9}
GRIDS = {"lambdas_b": [0.03, 0.3, 0.1], "lambdas_c": [0.3, 0.6]}


def held_out_squares(params, X, Y, splits, weight):
    """The weighted squared errors and the weights, summed by split and response."""
    squares, counts = [], []
    for train, test in splits:
        model = MultiDISCOM(**params).fit(X[train], Y[train], weight[train])
        squares.append(weight[test] @ np.nan_to_num(Y[test] - model.predict(X[test])) ** 2)
        counts.append(weight[test] @ ~np.isnan(Y[test]))
    return np.array(squares), np.array(counts)


def variance(Y, weight):
    Y = np.ma.masked_invalid(Y)
    return np.ma.average((Y - np.ma.average(Y, 0, weight)) ** 2, 0, weight).data


def params_of(row):
    weights = (row.alpha1, row.alpha2, row.alpha3)
    return {"lambda_b": row.lambda_b, "lambda_c": row.lambda_c, "covariance_weights": weights}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "cv", [KFold(4, shuffle=True, random_state=0), ShuffleSplit(3, test_size=0.3, random_state=0)]
)
def test_every_score_equals_a_loop_by_hand(cv, weighted):
    X, Y, *_ = draw(0, 100, blocks=False, noise=2)
    Y[::7, 0] = Y[::11] = np.nan
    weight = np.random.default_rng(0).lognormal(0, 0.5, 100) if weighted else np.ones(100)
    model = MultiDISCOMCV(cv=cv, **PLAIN, **EXACT, **GRIDS).fit(X, Y, weight)
    results = model.cv_results_
    assert sorted(zip(results["lambda_b"], results["lambda_c"], strict=True)) == [
        (b, c) for b in (0.03, 0.1, 0.3) for c in (0.3, 0.6)
    ]
    for row in results.itertuples():
        squares, counts = held_out_squares(
            params_of(row) | {"tol": 1e-9}, X, Y, cv.split(X), weight
        )
        expected = np.mean(squares.sum(axis=0) / counts.sum(axis=0) / variance(Y, weight))
        assert row.score == pytest.approx(expected, abs=1e-7)
    best = results.loc[results["score"].idxmin()]
    assert best.name == model.best_index_
    assert (model.lambda_b_, model.lambda_c_) == (best["lambda_b"], best["lambda_c"])


@pytest.mark.parametrize(
    "options",
    [
        PLAIN,
        PLAIN | {"covariance_weights": "frobenius"},
        PLAIN | {"moments": "huber"},
        {"moments": "likelihood", "penalty": "adaptive_rows"},
        {"moments": "pairwise", "penalty": "adaptive", "precision": "identity"},
        {},
    ],
    ids=["published", "frobenius", "huber", "likelihood", "adaptive", "default"],
)
def test_nothing_is_learnt_outside_the_training_fold(options):
    X, Y, modality, _ = draw(1, 120, 6, 2, stray=0.02, noise=1.5)
    splits = list(KFold(3).split(X))
    X[splits[0][1]] += 0.5  # so that means and scales differ by fold
    model = MultiDISCOMCV(modalities=modality, cv=splits, **EXACT, **options).fit(X, Y)
    params = model.fitted_params_ | {k: v for k, v in options.items() if k == "covariance_weights"}
    squares, counts = held_out_squares(params, X, Y, splits, np.ones(120))
    expected = 1 - squares.sum(axis=0) / counts.sum(axis=0) / np.nanvar(Y, axis=0)
    assert_allclose(model.heldout_r2_, expected, atol=1e-6)


def test_a_validation_set_scores_fits_and_never_enters_them():
    X, Y, modality, _ = draw(2, 200, blocks=False, noise=1.5)
    X, Y, X_val, Y_val = X[:140], Y[:140], X[140:], Y[140:]
    X[:40, :3] = X[40:80, 6:] = np.nan
    model = MultiDISCOMCV(modalities=modality, **PLAIN, **EXACT, **GRIDS)
    results = model.fit(X, Y, X_val=X_val, y_val=Y_val).cv_results_
    assert results["alpha2"].nunique() > 1
    for row in results[results["converged"]].itertuples():
        fit = MultiDISCOM(modalities=modality, tol=1e-9, **params_of(row)).fit(X, Y)
        expected = np.mean((Y_val - fit.predict(X_val)) ** 2 / Y.var(axis=0))
        assert row.score == pytest.approx(expected, abs=1e-7)
        if row.Index == model.best_index_:
            assert_allclose(model.predict(X), fit.predict(X), atol=1e-6)
    with pytest.raises(InputError, match="y_val"):
        model.fit(X, Y, X_val=X_val)


def test_ways_to_give_the_same_folds_agree():
    X, Y, *_ = draw(3, 90, 6, 2)
    labels = np.random.default_rng(0).permutation(90) % 3
    splits = list(PredefinedSplit(labels).split())
    forms = [
        (labels, None),
        (np.array(["a", "b", "c"])[labels].tolist(), None),
        (pd.Series(labels + 1), None),
        (PredefinedSplit(labels), None),
        (splits, None),
        (iter(splits), None),
        (GroupKFold(3), labels),
        (3, labels),
    ]
    scores = [
        MultiDISCOMCV(cv=cv, moments="likelihood", penalty="l1", ridge=0, **GRIDS)
        .fit(X, Y, groups=groups)
        .cv_results_["score"]
        for cv, groups in forms
    ]
    assert_allclose(scores[1:], [scores[0]] * 7, atol=1e-9)


def test_groups_keep_copies_of_a_subject_from_scoring_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X, Y = rng.standard_normal((30, 40))[groups], rng.standard_normal((30, 2))[groups]
    model = MultiDISCOMCV(precision="identity", **PLAIN)
    assert model.fit(X, Y).heldout_r2_.min() > 0.8
    assert model.fit(X, Y, groups=groups).heldout_r2_.max() < 0.2


def test_the_seed_fixes_the_folds():
    X, Y, *_ = draw(4, 60, 6, 2, blocks=False)
    first, again, other = (
        MultiDISCOMCV(random_state=seed, **PLAIN, **GRIDS).fit(X, Y).cv_results_["score"]
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_one_standard_error_rule():
    X, Y, *_ = draw(5, 100, blocks=False, noise=2)
    grid, splits = np.geomspace(1, 0.01, 12), list(KFold(5).split(X))
    options = {"precision": "identity", "tol": 1e-9}
    by_fold = []
    for level in grid:
        params = options | {"lambda_b": level}
        squares, counts = held_out_squares(params, X, Y, splits, np.ones(100))
        by_fold.append((squares / counts / Y.var(axis=0)).mean(axis=1))
    score, error = np.mean(by_fold, axis=1), np.std(by_fold, axis=1, ddof=1) / np.sqrt(5)
    model = MultiDISCOMCV(
        cv=splits, lambdas_b=grid, rule="1se", search_tol=1e-9, **options, **PLAIN
    ).fit(X, Y)
    assert_allclose(model.cv_results_["std_error"], error, atol=1e-7)
    expected = grid[score <= score.min() + error[score.argmin()]].max()
    assert model.lambda_b_ == expected > grid[score.argmin()]


@pytest.mark.parametrize("precision", ["joint", "identity", "two_step"])
def test_leaving_a_path_early_loses_little(precision):
    X, Y, *_ = draw(6, 100, 30, blocks=False)
    model = MultiDISCOMCV(precision=precision, lambdas_c=[0.1], cv=np.arange(100) % 3, **PLAIN)
    automatic = model.fit(X, Y).cv_results_["score"].min()
    full = model.set_params(lambdas_b=np.geomspace(5, 0.005, 60)).fit(X, Y).cv_results_
    assert len(full) == 60
    assert automatic < 1.01 * full["score"].min()


def test_the_published_joint_fit_beats_separate_ones_when_errors_correlate():
    design = Design(coefficients="separate", rho=-0.9, noise=9, n_test=0)
    errors = {"joint": [], "identity": []}
    for seed in range(24):
        data = simulate(design, seed)
        for precision, found in errors.items():
            model = MultiDISCOMCV(modalities=data.modalities, precision=precision, **PLAIN)
            model.fit(data.X, data.Y, X_val=data.X_val, y_val=data.Y_val)
            found.append(np.linalg.norm(model.coef_ - data.coef))
    assert np.mean(errors["joint"]) < 0.9 * np.mean(errors["identity"])


def test_the_path_starts_at_zero_and_holds_the_fits_at_its_levels():
    X, Y, modality, _ = draw(7)
    model = MultiDISCOMCV(modalities=modality, precision="identity", **PLAIN, **EXACT).fit(X, Y)
    assert (np.diff(model.lambda_path_) < 0).all()
    assert not model.coef_path_[0].any() and model.coef_path_[1].any()
    for level, coef in zip(model.lambda_path_[::3], model.coef_path_[::3], strict=True):
        fit = MultiDISCOM(**model.fitted_params_ | {"lambda_b": level}).fit(X, Y)
        assert_allclose(coef, fit.coef_, atol=1e-6)


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), ("auto", False)])
def test_the_progress_bar(capsys, progress, shown):
    X, Y, *_ = draw(8, 40, 3, 2, blocks=False)
    MultiDISCOMCV(progress=progress, **PLAIN, **GRIDS).fit(X, Y)
    out, err = capsys.readouterr()
    assert not out and ("tuning" in err) == shown


def test_a_final_fit_that_stops_early_warns():
    X, Y, *_ = draw(9, blocks=False)
    model = MultiDISCOMCV(tol=1e-15, max_iter=8, **PLAIN, **GRIDS)
    with pytest.warns(UserWarning, match="max_iter"):
        assert not model.fit(X, Y).converged_
