"""Curved fits, against the simulated truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import multidiscom as md
from multidiscom.exceptions import InputError
from multidiscom.persistence import from_bytes, to_bytes
from multidiscom.plot.shapes import curve_table

MODALITIES = {"clinic": ["age", "dose", "site"], "scan": ["volume", "noise"]}


def truth(X):
    shift = np.where(X["site"] == "c", X["dose"], 0.0)
    return pd.DataFrame(
        {
            "u": np.sin(1.5 * X["age"]) + X["volume"] ** 2 + 0.5 * X["dose"],
            "v": X["age"] * X["volume"] + 1.5 * shift,
        }
    )


def draw(n, seed, absent=0.3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=["age", "dose", "volume", "noise"])
    X["site"] = pd.Categorical(rng.choice(list("abc"), n, p=[0.5, 0.25, 0.25]))
    Y = truth(X) + 0.5 * rng.normal(size=(n, 2))
    X.loc[rng.random(n) < absent, MODALITIES["scan"]] = np.nan
    return X, Y


X, Y = draw(900, 0)
NEW, NEW_Y = draw(2000, 1)
COMPLETE = draw(2000, 2, 0.0)[0]


@pytest.fixture(scope="module")
def model():
    return md.MultiDISCOMCV(modalities=MODALITIES, shape="interactions").fit(X, Y)


def test_it_finds_the_curves_the_line_and_the_interactions(model):
    assert ((model.predict(COMPLETE) - truth(COMPLETE)) ** 2).mean().max() < 0.06
    terms = model.summary().terms
    large = terms[terms["share"] > 0.04]
    assert set(zip(large["response"], large["term"], large["kind"], strict=True)) == {
        ("u", "age", "curve"),
        ("u", "volume", "curve"),
        ("u", "dose", "linear"),
        ("v", "age:volume", "interaction"),
        ("v", "dose:site", "interaction"),
        ("v", "dose", "linear"),
    }
    assert_allclose(terms.groupby("response")["share"].sum(), 1)
    # The variances of sin(1.5 z), z² and z / 2 are 0.49, 2 and 0.25.
    shares = terms[terms["response"] == "u"].set_index("term")["share"]
    assert_allclose(shares[["age", "volume", "dose"]], np.array([0.49, 2, 0.25]) / 2.74, atol=0.06)
    assert model.converged_ and model.shape_ == "interactions"


def test_an_additive_fit_has_no_interaction():
    terms = md.MultiDISCOMCV(shape="additive").fit(X, Y).summary().terms
    assert "curve" in set(terms["kind"]) and "interaction" not in set(terms["kind"])


def test_an_absent_term_counts_at_its_mean_and_not_at_the_curve_of_the_mean(model):
    absent = COMPLETE.assign(volume=np.nan, noise=np.nan)
    at_zero = truth(COMPLETE.assign(volume=0.0))["u"]
    assert (model.predict(absent)[:, 0] - at_zero).mean() == pytest.approx(1, abs=0.15)


def test_a_curve_is_flat_far_beyond_the_data(model):
    far = [model.predict_terms(COMPLETE[:1].assign(volume=v))["volume"].item() for v in (9, 15)]
    assert far[0] == far[1] < 30


def test_the_parts_add_up_to_the_prediction(model):
    for by, name in (("term", "age:volume"), ("modality", "clinic:scan")):
        parts = model.predict_terms(NEW, "v", by)
        assert_allclose(parts.sum(axis=1), model.predict(NEW)[:, 1], atol=1e-10)
        assert np.corrcoef(parts[name], (NEW["age"] * NEW["volume"]).fillna(0))[0, 1] > 0.95


def test_intervals_hold_their_level_with_and_without_the_scan(model):
    lower, upper = model.predict_interval(NEW, 0.9)
    inside = ((lower < NEW_Y) & (upper > NEW_Y)).groupby(NEW["volume"].isna()).mean()
    assert_allclose(inside, 0.9, atol=0.04)


def test_the_fitted_parameters_and_the_file_give_the_same_model(model):
    again = md.MultiDISCOM(**model.fitted_params_).fit(X, Y)
    assert_allclose(again.predict(NEW), model.predict(NEW), atol=2e-2)
    loaded = from_bytes(to_bytes(model))
    assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    assert str(loaded.summary()) == str(model.summary())
    pd.testing.assert_frame_equal(curve_table(loaded).rows, curve_table(model).rows)


def test_no_knot_is_a_subjects_value(model):
    design = model.schema_.encode(X)[0]
    for j in range(3):
        knots = model.predictor_model_.expansion.bases[j].knots
        assert np.nanmin(np.abs(design[:, j, None] - knots)) > 1e-9
        assert knots[0] < np.nanmin(design[:, j]) and np.nanmax(design[:, j]) < knots[-1]


def test_every_sample_finds_the_wave_and_its_band_holds_it():
    covered = []
    for seed in range(10):
        x, y = draw(900, seed)
        model = md.MultiDISCOMCV(modalities=MODALITIES, shape="interactions").fit(x, y)
        assert ((model.predict(COMPLETE) - truth(COMPLETE)) ** 2).mean().max() < 0.06
        age = curve_table(model, "u").rows.query("term == 'age' and -2 < x < 2")
        true = np.sin(1.5 * age["x"]) - np.sin(1.5 * x["age"]).mean()
        covered.append(((age["lower"] < true) & (true < age["upper"])).mean())
        assert (age["upper"] - age["lower"]).max() < 0.5
    assert np.mean(covered) > 0.95


@pytest.mark.parametrize("family", ["continuous", "count"])
def test_bands_hold_a_corner_that_the_curve_rounds(family):
    covered = []
    for rng in map(np.random.default_rng, range(20)):
        x = pd.DataFrame(rng.normal(size=(800, 2)), columns=["dose", "other"])
        hinge = np.maximum(x["dose"].to_numpy(), 0)
        y = hinge + rng.normal(size=800) if family == "continuous" else rng.poisson(np.exp(hinge))
        fit = md.MultiDISCOM(0.03, shape="additive", families=family).fit(x, y)
        rows = curve_table(from_bytes(to_bytes(fit))).rows.query("term == 'dose'")
        lower, upper = (np.interp(0, rows["x"], rows[end]) for end in ("lower", "upper"))
        covered.append(lower < -hinge.mean() < upper and upper - lower < 0.6)
    assert np.mean(covered) >= 0.85


def test_no_window_of_a_band_is_one_subject_s():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"visits": np.r_[rng.integers(2, size=399), 7], "age": np.arange(400.0)})
    Y = pd.DataFrame({"u": x["visits"] + x["age"] / 100 + rng.normal(size=400)})
    Y["v"] = (Y["u"] + rng.normal(size=400)).where((x["age"] < 200) | (x["age"] == 399))
    misfits = md.MultiDISCOM(0.01, shape="additive").fit(x, Y).result_.misfits
    assert misfits[0][0].max() < 1.5
    assert misfits[1][1:, -1, 0].all() and not misfits[1][1:, -1, 1].any()


def test_the_figure_shows_an_interaction_by_level(model):
    pair = curve_table(model, "v").rows.query("term == 'dose:site'")
    slopes = {given: np.polyfit(g["x"], g["estimate"], 1)[0] for given, g in pair.groupby("given")}
    assert slopes["site = c"] - slopes["site = a"] == pytest.approx(1.5, abs=0.3)
    axes = md.plot.curves(model, max_terms=4)
    assert len(axes) == 4 and {ax.get_xlabel() for ax in axes} >= {"age", "volume"}


def test_resampling_sees_the_terms(model):
    table = md.stability_selection(model, X, Y, 4).coefficients
    frequency = table.set_index(["predictor", "response"])["frequency"]
    assert frequency["curve(volume)", "u"] == frequency["age:volume", "v"] == 1
    assert frequency["volume", "v"] == 1
    value = md.modality_value(model, X, Y).set_index(["modality", "response"])["r2_loss"]
    scanned = X["volume"].notna()
    share = (X["volume"] ** 2).var() / Y["u"][scanned].var()
    assert value["scan", "u"] == pytest.approx(share, abs=0.1)


def test_infer_goes_by_the_shape_and_not_by_the_curves_that_were_selected():
    straight = md.MultiDISCOM(100.0, shape="additive").fit(X, Y)
    assert not straight.coef_.any()
    assert md.infer(straight, X, Y)["estimate"].notna().all()


def test_what_assumes_a_line_is_refused(model):
    for ask in (
        lambda: model.coef_,
        lambda: model.intercept_,
        lambda: model.coef_path_,
        lambda: md.plot.coefficients(model),
        lambda: md.plot.path(model),
    ):
        with pytest.raises(InputError, match="curves or interactions"):
            ask()
    with pytest.raises(InputError, match="rows in memory"):
        md.MultiDISCOMCV(shape="additive").fit_chunks([(X, Y)])
    with pytest.raises(InputError, match="shape must be"):
        md.MultiDISCOM(shape="curved").fit(X, Y)
    assert "group lasso" in model.methods() and "on 6 predictors" in model.methods()


def test_a_linear_truth_keeps_the_linear_fit():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(300, 10))
    y = x[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(300, 2))
    curved, linear = (md.MultiDISCOMCV(shape=s).fit(x, y) for s in ("interactions", "linear"))
    assert curved.shape_ == "linear" and "was not clearly better" in curved.methods()
    assert_array_equal(curved.coef_, linear.coef_)
    assert set(curve_table(curved).rows["kind"]) == {"linear"}


def test_held_out_error_is_honest_because_each_fold_screens_for_itself():
    rng = np.random.default_rng(4)
    x = rng.uniform(-1.7, 1.7, (150, 60))
    y = x[:, 0] ** 2 + (noise := rng.normal(size=150))
    model = md.MultiDISCOMCV(shape="interactions").fit(x, y)
    assert model.shape_ == "interactions"
    assert model.heldout_r2_[0] < 1 - noise.var() / y.var()


@pytest.mark.parametrize("absent", [0.0, 0.3])
def test_an_absent_terms_mean_follows_what_was_observed(absent):
    rng = np.random.default_rng(6)
    near, other, own = rng.normal(size=(3, 1500))
    x = np.column_stack([near, other, 0.8 * near + 0.6 * own])
    y = x[:, 2] ** 2 + x[:, 2] * other + 0.5 * rng.normal(size=1500)
    x[rng.random(1500) < absent, 2] = np.nan
    model = md.MultiDISCOM(0.02, 0.01, modalities=["a", "a", "b"], moments="likelihood")
    model.set_params(shape="interactions").fit(x, y)
    tuned = md.MultiDISCOMCV(modalities=["a", "a", "b"], shape="interactions").fit(x, y)
    x[:, 2] = np.nan
    mean = (0.8 * near) ** 2 + 0.36 + 0.8 * near * other
    for each in (model, tuned):
        assert np.mean((each.predict(x) - mean) ** 2) < 0.05 * mean.var()


@pytest.mark.parametrize(
    "options",
    [
        {"moments": "pairwise", "penalty": "l1", "ridge": 0},
        {"moments": "huber", "precision": "two_step", "lambdas_c": 1},
        {"precision": "identity", "standardize": False},
        {"criterion": "bic"},
        {"rule": "1se", "covariates": ["age", "site"]},
    ],
)
def test_every_option_can_bend(options):
    model = md.MultiDISCOMCV(shape="additive", **options).fit(X, Y)
    # No line leaves less than the variance of z², which is 2.
    assert ((model.predict(COMPLETE) - truth(COMPLETE))["u"] ** 2).mean() < 2 / 3


def test_a_validation_set_and_an_excluded_predictor():
    model = md.MultiDISCOMCV(shape="interactions", penalty_factor={"age": np.inf})
    terms = set(model.fit(X, Y, X_val=NEW, y_val=NEW_Y).summary().terms["term"])
    assert "volume" in terms and not any("age" in term for term in terms)


def test_units_order_and_counts_do_not_matter():
    def fit(x, y, **weights):
        settings = {"moments": "likelihood", "weight_type": "frequency", "tol": 1e-9}
        return md.MultiDISCOM(0.1, 0.05, shape="interactions", **settings).fit(x, y, **weights)

    def rescaled(x):
        return x.assign(age=1e6 - 50 * x["age"], volume=1e-4 * x["volume"])

    counts = np.random.default_rng(5).integers(0, 3, len(X))
    rows = np.repeat(np.arange(len(X)), counts)[::-1]
    repeated = (table.iloc[rows].reset_index(drop=True) for table in (rescaled(X), Y))
    weighted = fit(X, Y, sample_weight=counts)
    assert_allclose(fit(*repeated).predict(rescaled(NEW)), weighted.predict(NEW), atol=1e-4)
