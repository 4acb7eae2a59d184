"""Inputs that have broken similar packages."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import multidiscom
from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import BoundWarning, DataWarning
from multidiscom.study import CompleteMultiTask, Design, simulate
from tests.moments.formulas import draw, pairwise

nan = np.nan
PUBLISHED = {"moments": "pairwise", "penalty": "l1", "ridge": 0}
MODELS = {
    "fixed": lambda: MultiDISCOM(),
    "huber": lambda: MultiDISCOM(moments="huber"),
    "likelihood": lambda: MultiDISCOM(moments="likelihood"),
    "published": lambda: MultiDISCOMCV(**PUBLISHED),
    "default": lambda: MultiDISCOMCV(),
}

pytestmark = pytest.mark.filterwarnings("error", "ignore::multidiscom.exceptions.DataWarning")


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def assert_sound(model, X):
    assert model.converged_
    for values in (model.coef_, model.intercept_, model.partial_correlations_, model.predict(X)):
        assert np.isfinite(values).all()
    assert np.linalg.eigvalsh(model.precision_)[0] > 0


def test_correlations_that_no_covariance_matrix_has(model):
    rng = np.random.default_rng(0)
    z, none = rng.standard_normal((3, 30)), np.full(30, nan)
    X = np.block([[z[0], none, z[2]], [z[0], z[1], none], [none, z[1], -z[2]]]).T
    Y = z.reshape(-1, 1) + rng.standard_normal((90, 2))
    modality = np.arange(3)
    assert np.linalg.eigvalsh(pairwise(X, Y, modality)[0])[0] < -0.5
    assert_sound(model.set_params(modalities=modality).fit(X, Y), X)
    if model.moments_ != "likelihood":
        assert np.linalg.eigvalsh(pairwise(X, Y, modality, model.covariance_weights_)[0])[0] > 0


@pytest.mark.parametrize("lambda_c", [0, 1e-6, 0.01])
@pytest.mark.parametrize("precision", ["joint", "two_step"])
@pytest.mark.parametrize("penalize_diagonal", [True, False])
def test_a_negative_residual_variance(penalize_diagonal, precision, lambda_c):
    X, y = np.repeat([[-2], [2], [-0.1], [0.1]], 10, axis=0), np.repeat([-2, 2, nan, nan], 10)
    options = {"precision": precision, "penalize_diagonal": penalize_diagonal}
    with pytest.warns(BoundWarning):
        model = MultiDISCOM(1e-6, lambda_c, **options).fit(X, y)
    assert_sound(model, X)
    assert model.residual_covariance_.item() == pytest.approx(-3.98, abs=0.01)
    assert np.isfinite(model.objective_)


def test_points_that_fail_are_flagged_and_never_chosen():
    X, Y, modality, _ = draw(0, 15, 40, 20)
    grid = np.geomspace(2, 2e-6, 5)
    model = MultiDISCOMCV(modalities=modality, lambdas_b=grid, lambdas_c=grid, cv=3, **PUBLISHED)
    results = model.fit(X, Y).cv_results_
    assert_sound(model, X)
    assert 0 < results["converged"].mean() < 1
    assert (results["score"].notna() == results["converged"]).all()
    assert results["score"][model.best_index_] == pytest.approx(results["score"].min())


def test_modalities_that_are_never_seen_together(model):
    X, Y, *_ = draw(1, 40, 4, 2, blocks=False)
    X[:20, 2:] = X[20:, :2] = nan
    with pytest.warns(DataWarning, match=r"first.*second.*uncorrelated"):
        model.set_params(modalities={"first": [0, 1], "second": [2, 3]}).fit(X, Y)
    assert_sound(model, X)
    assert model.coef_.any()


@pytest.mark.parametrize("moments", ["pairwise", "likelihood"])
def test_rows_with_no_response_inform_the_predictors_law(moments):
    X, Y, modality, _ = draw(2, 200, 6, 2)
    Y[::2] = nan
    weight, groups = 1 + np.arange(200) % 3, np.arange(200) // 4
    model = MultiDISCOMCV(modalities=modality, moments=moments, penalty="l1", ridge=0)
    model.set_params(weight_type="frequency").fit(X, Y, weight, groups)
    assert model.n_effective_ == pytest.approx(weight[1::2].sum())
    means = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weight)
    assert_allclose(model.predictor_model_.mean, means)
    assert_sound(model, X)
    rows = np.repeat(np.arange(200), weight)
    repeated = MultiDISCOM(**model.fitted_params_).fit(X[rows], Y[rows])
    assert_allclose(repeated.coef_, model.coef_, atol=1e-4)


def test_columns_that_are_not_zero_in_one_row_only(model):
    X, Y, modality, _ = draw(3, 60, 6, 3)
    X[:, 3], Y[:, 2] = np.arange(60) == 7, np.arange(60) == 11
    assert_sound(model.set_params(modalities=modality).fit(X, Y), X)
    assert model.coef_.shape == (3, 6) and model.coef_[:2, 2].all()


@pytest.mark.parametrize("rows", [2, 8])
def test_a_modality_in_one_fold_only_spoils_nothing_else(model, rows):
    X, Y, modality, coef = draw(4, 300, 6, 2)
    rare = np.full((300, 3), nan)
    rare[: 5 * rows : 5] = np.random.default_rng(0).standard_normal((rows, 3))
    if isinstance(model, MultiDISCOMCV):
        model.set_params(cv=np.arange(300) % 5)
    X = np.c_[X, rare]
    assert_sound(model.set_params(modalities=np.r_[modality, 3, 3, 3]).fit(X, Y), X)
    assert np.linalg.norm(model.coef_[:, :6] - coef) < 0.4 * np.linalg.norm(coef)


def test_a_response_seen_in_few_rows_spoils_no_other(model):
    X, Y, modality, coef = draw(5, 300, 6, 3)
    Y[4:, 2] = nan
    assert_sound(model.set_params(modalities=modality).fit(X, Y), X)
    assert np.linalg.norm(model.coef_[:2] - coef[:2]) < 0.4 * np.linalg.norm(coef[:2])


def test_degenerate_columns_give_a_fit_and_one_warning(model):
    X, Y, modality, coef = draw(6, 150, 6, 2)
    X = pd.DataFrame(X, columns=list("abcdef")).assign(flat=0.1, empty=nan, copy=X[:, 2])
    Y = pd.DataFrame(Y, columns=["u", "v"]).assign(twin=Y[:, 1], level=3.3)
    with pytest.warns(DataWarning) as caught:
        model.set_params(modalities=np.r_[modality, 1, 1, 1]).fit(X, Y)
    assert len(caught) == 1
    assert all(
        name in str(caught[0].message) for name in ("flat", "empty", "copy", "twin", "level")
    )
    assert_sound(model, X)
    assert not model.coef_[:, 6:8].any() and not model.coef_[3].any()
    assert_allclose(model.predict(X)[:, 3], 3.3)
    assert_allclose(model.coef_[:2, 2] + model.coef_[:2, 8], coef[:, 2], atol=0.45)


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_responses_with_little_or_no_noise(noise, blocks):
    X, Y, _, coef = draw(7, noise=noise, blocks=blocks)
    model = MultiDISCOMCV().fit(X, Y)
    assert_sound(model, X)
    assert_allclose(model.coef_, coef, atol=0.03)


def test_pure_noise_gives_next_to_nothing():
    X = draw(8, 200, 30).X
    model = MultiDISCOMCV().fit(X, np.random.default_rng(0).standard_normal((200, 3)))
    assert model.predict(X).var(axis=0).max() < 0.05
    assert model.heldout_r2_.max() < 0.05


@pytest.mark.parametrize("n", [5, 7, 12])
def test_very_few_rows(model, n):
    X, Y, modality, _ = draw(9, n, 6, 2)
    assert_sound(model.set_params(modalities=modality).fit(X, Y), X)


def test_rounded_survey_weights_do_not_pass_silently_for_millions_of_subjects():
    X, Y, *_ = draw(10, 200, 9, 4, rho=0)
    weight = np.random.default_rng(0).lognormal(10, 0.5, 200).round()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = MultiDISCOMCV().fit(X, Y, weight)
    assert model.n_effective_ <= 200 or any("weight" in str(w.message) for w in caught)


@pytest.mark.parametrize("side", [0, 1], ids=["X", "Y"])
def test_a_miscoded_cell_is_resisted_or_named(side):
    data = draw(11, 200)
    data[side][0, 0] = 9999
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = MultiDISCOMCV().fit(data.X, data.Y)
    warned = any(issubclass(w.category, DataWarning) for w in caught)
    assert warned or np.linalg.norm(model.coef_ - data.coef) < 0.3 * np.linalg.norm(data.coef)


@pytest.mark.skipif(os.name != "posix", reason="the unwritable folders are made the POSIX way")
def test_an_install_with_nowhere_to_cache(tmp_path):
    # A file in a folder's place stops even root from writing there.
    package = tmp_path / "site" / "multidiscom"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(multidiscom.__file__).parent, package, ignore=ignore)
    for source in package.rglob("__init__.py"):
        (source.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    script = (
        "import multidiscom as m; print(m.__file__);"
        "print(m.MultiDISCOM(0, precision='identity').fit([[0], [1], [2]], [1, 3, 5]).coef_[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=package.parent,
        env=kept | {"HOME": str(home), "NUMBA_OPT": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    where, slope = done.stdout.splitlines()
    assert Path(where).parent.samefile(package)
    assert float(slope) == pytest.approx(2)
    assert not list(tmp_path.rglob("*.nbi"))


def test_wild_predictor_cells_cost_about_what_they_do_the_best_rival():
    errors = []
    for seed in range(20):
        drawn = simulate(Design((15, 15, 15), contaminated_cells=0.02), seed)
        fits = (model.fit(drawn.X, drawn.Y) for model in (MultiDISCOMCV(), CompleteMultiTask()))
        errors.append([np.linalg.norm(fit.coef_ - drawn.coef) for fit in fits])
    excess = np.subtract(*np.transpose(errors))
    assert excess.mean() <= 2 * excess.std(ddof=1) / np.sqrt(excess.size)


def test_a_signal_that_many_responses_share_is_not_absorbed_by_the_precision():
    drawn = simulate(Design((10, 10, 10), group_sizes=40, n_responses=30), 0)
    model = MultiDISCOMCV(modalities=drawn.modalities).fit(drawn.X, drawn.Y)
    assert np.linalg.norm(model.coef_ - drawn.coef) < 0.25 * np.linalg.norm(drawn.coef)


def test_precise_responses_with_independent_errors_get_no_network():
    drawn = simulate(Design(noise=0.03, rho=0), 3)
    model = MultiDISCOMCV(modalities=drawn.modalities).fit(drawn.X, drawn.Y)
    assert_allclose(model.partial_correlations_, np.eye(4))
