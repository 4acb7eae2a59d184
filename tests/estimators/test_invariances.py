"""Changes to the data that must not change the answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from multidiscom import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from tests.moments.formulas import draw

X, Y, MODALITY, _ = draw(0, 90, 6, 2, stray=0.02, noise=1.5)
X.flags.writeable = Y.flags.writeable = False
FOLDS = np.arange(90) % 3
MODELS = {
    "pairwise": MultiDISCOM(),
    "frobenius": MultiDISCOM(0.1, 0.3, covariance_weights="frobenius"),
    "huber": MultiDISCOM(0.1, 0.3, moments="huber"),
    "likelihood": MultiDISCOM(0.1, 0.05, moments="likelihood", penalty="adaptive_rows", ridge=0.1),
    "tuned": MultiDISCOMCV(),
}


def fit(model, X=X, Y=Y, modality=MODALITY, folds=FOLDS, weight=None):
    model = clone(model).set_params(modalities=modality, tol=1e-9)
    if isinstance(model, MultiDISCOMCV):
        model.set_params(cv=folds)
    return model.fit(X, Y, sample_weight=weight)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    fitted = fit(MODELS[request.param])
    assert fitted.coef_.any() and fitted.converged_
    return fitted


def assert_same_fit(a, b):
    for name in ("coef_", "intercept_", "precision_", "partial_correlations_", "n_effective_"):
        assert_allclose(getattr(a, name), getattr(b, name), atol=1e-5, err_msg=name)
    assert_allclose(a.predict(X), b.predict(X), atol=1e-5)


def test_frequency_weights_are_repeated_rows(model):
    counts = np.random.default_rng(0).integers(0, 4, 90)
    rows = np.repeat(np.arange(90), counts)
    model = clone(model).set_params(weight_type="frequency")
    assert_same_fit(fit(model, weight=counts), fit(model, X[rows], Y[rows], folds=FOLDS[rows]))


def test_sampling_weights_are_relative(model):
    weight = np.random.default_rng(0).uniform(0.5, 2, 90)
    assert_same_fit(fit(model, weight=weight * 1e-6), fit(model, weight=weight * 1e6))
    for constant in (0.37, 20, 21):
        assert_same_fit(fit(model, weight=np.full(90, constant)), model)


def test_shifting(model):
    shifted = fit(model, X + 1e9, Y - 1e6)
    assert_allclose(shifted.coef_, model.coef_, atol=1e-5)
    assert_allclose(shifted.predict(X + 1e9) + 1e6, model.predict(X), atol=1e-5)


def test_rescaling(model):
    x_unit, y_unit = np.geomspace(1e-40, 1e40, 6), np.array([1e20, 1e-12])
    scaled = fit(model, X * x_unit, Y * y_unit)
    assert_allclose(scaled.predict(X * x_unit) / y_unit, model.predict(X), atol=1e-5)
    assert_allclose(scaled.precision_ * np.outer(y_unit, y_unit), model.precision_, atol=1e-5)


def test_shuffling_rows(model):
    rows = np.random.default_rng(0).permutation(90)
    assert_same_fit(fit(model, X[rows], Y[rows], folds=FOLDS[rows]), model)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_default_folds_do_not_depend_on_the_order_of_the_rows(grouped):
    rows, groups = np.random.default_rng(0).permutation(90), np.arange(90) // (1 + grouped)
    tied = np.round(Y)  # so that X must break ties
    first, second = (
        MultiDISCOMCV().fit(X[order], tied[order], groups=groups[order] if grouped else None)
        for order in (np.arange(90), rows)
    )
    assert_same_fit(first, second)
    assert_allclose(first.heldout_r2_, second.heldout_r2_, atol=1e-8)


@pytest.mark.parametrize("name", ["pairwise", "frobenius", "huber", "likelihood"])
def test_reordering_columns(name):
    model, columns = MODELS[name], [4, 0, 2, 5, 1, 3]
    # A first fit is solved loosely, so the order of its sweeps shows in the weights it sets.
    atol = 1e-5 if model.penalty == "l1" else 2e-3
    moved = fit(model, X[:, columns], Y[:, ::-1], MODALITY[columns])
    assert_allclose(moved.coef_, fit(model).coef_[::-1, columns], atol=atol)


def test_rows_are_predicted_alone_and_in_order(model):
    new = draw(1, 12, 6, stray=0.2).X
    new[0], new[5] = 0.5, np.nan
    together = model.predict(new)
    assert np.isfinite(together).all()
    assert_allclose(together, [model.predict(row[None])[0] for row in new], atol=1e-12)
    assert_allclose(together[0], model.intercept_ + model.coef_ @ new[0])


def test_columns_and_modalities_may_come_in_any_order():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    declared = {"z": ["f", "e"], "x": ["a", "b"], "y": ["d", "c"]}
    named = fit(MODELS["pairwise"], frame, modality=declared)
    assert_allclose(named.coef_, fit(MODELS["pairwise"]).coef_, atol=1e-7)
    assert_array_equal(named.predict(frame[list("cafbed")]), named.predict(frame))
    with pytest.raises(InputError, match="f"):
        named.predict(frame[list("abcde")])


@pytest.mark.parametrize("precision", ["joint", "identity", "two_step"])
def test_unstandardized_penalties_move_with_the_units(precision):
    x_unit, y_unit = 1e-4, 1e5
    model = MultiDISCOM(0.2, 0.5, precision=precision, standardize=False)
    # With C = I the loss is in Y's squared units. An estimated C cancels them.
    loss_unit = {"joint": 1, "identity": y_unit**2}.get(precision)
    if loss_unit is None:  # the two steps have different units, so only X's can be undone
        y_unit = loss_unit = 1
    moved = clone(model).set_params(
        lambda_b=0.2 * loss_unit * x_unit / y_unit, lambda_c=0.5 * y_unit**2
    )
    coef = fit(moved, X * x_unit, Y * y_unit).coef_ * x_unit / y_unit
    assert coef.any()
    assert_allclose(coef, fit(model).coef_, atol=1e-6)


@pytest.mark.parametrize("precision", ["joint", "identity"])
@pytest.mark.parametrize("estimator", [MultiDISCOM, MultiDISCOMCV])
def test_automatic_unstandardized_penalties_follow_the_units(estimator, precision):
    model = estimator(standardize=False, precision=precision)
    assert_allclose(fit(model, X * 1e-4, Y * 1e5).coef_ / 1e9, fit(model).coef_, atol=1e-5)


@pytest.mark.parametrize("classes", [False, True])
def test_threads_change_nothing(monkeypatch, classes):
    monkeypatch.setattr("multidiscom.tuning.workers._THREADED_WORK", 0)
    y = pd.DataFrame(Y).add_prefix("y")
    if classes:
        y["y0"] = pd.qcut(y["y0"], 3, labels=False).map(dict(enumerate("abc")))
    one, two = (fit(MultiDISCOMCV(n_jobs=n_jobs), X, y) for n_jobs in (None, 2))
    assert_array_equal(one.coef_, two.coef_)
    pd.testing.assert_frame_equal(one.cv_results_, two.cv_results_, check_exact=True)
