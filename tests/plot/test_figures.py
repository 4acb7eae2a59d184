import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.exceptions import NotFittedError

from multidiscom import MultiDISCOM, MultiDISCOMCV, diagnose, infer, plot
from multidiscom.exceptions import InputError
from multidiscom.plot import tables

# Each of these stops matplotlib if it is read as mathematics.
PREDICTORS = ["$a^$", "b", "c", r"$\d$", "e", "f"]
RESPONSES = ["$y_$", "z", "w"]
MODALITIES = ["_$m^$", "pet"] * 3


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 6))
    errors = rng.standard_normal((300, 3)) @ [[1, 0.9, 0], [0, 0.5, 0], [0, 0, 1]]
    Y = errors + X[:, [0, 3, 1]] * [2, -1, 1]
    X[:100, 1::2] = np.nan
    return pd.DataFrame(X * [100, 1, 1, 1, 1, 1], columns=PREDICTORS), pd.DataFrame(
        Y, columns=RESPONSES
    )


@pytest.fixture(scope="module")
def model(data):
    return MultiDISCOMCV(modalities=MODALITIES, lambdas_b=10, lambdas_c=3, cv=3).fit(*data)


@pytest.fixture(scope="module")
def wide():
    """A model whose 60 responses form a chain and have hundreds of predictors."""
    rng = np.random.default_rng(1)
    X, Y = rng.standard_normal((30, 400)), rng.standard_normal((30, 60))
    model = MultiDISCOM(100, 10, modalities=np.arange(400) % 4).fit(X, Y)
    coef = rng.standard_normal((60, 400)) * (rng.random((60, 400)) < 0.05)
    links = np.diag(np.linspace(0.1, 0.4, 59), 1)
    network = np.eye(60) + links + links.T
    model.result_ = replace(model.result_, coef=coef, partial_correlations=network)
    return model


@pytest.fixture
def inference():
    frame = pd.MultiIndex.from_product([PREDICTORS, RESPONSES]).to_frame(
        index=False, name=["predictor", "response"]
    )
    estimate, p_value = np.arange(18.0), 0.5 ** np.arange(18)
    return frame.assign(
        estimate=estimate,
        lower=estimate - 1,
        upper=estimate + 2,
        p_value=p_value,
        q_value=2 * p_value,
    )


@pytest.fixture
def ax():
    return Figure(figsize=(7, 9), layout="constrained").subplots()


def visible_texts(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.figure.findobj(Text) if text.get_visible()]


@pytest.mark.parametrize("name", ["patterns", "path", "coefficients", "network", "forest"])
def test_names_stay_text_on_the_given_axes(name, model, inference, ax):
    assert getattr(plot, name)(inference if name == "forest" else model, ax=ax) is ax
    texts = [text for text in visible_texts(ax) if r"\$" in text]
    assert texts and not any(is_math_text(text) for text in texts)


def test_a_new_figure_is_made_without_axes(model):
    import matplotlib.pyplot as plt

    first, second = plot.network(model), plot.network(model)
    assert first.figure is not second.figure
    plt.close("all")


def test_patterns_of_a_model_and_of_a_diagnosis(model, data, ax):
    plot.patterns(diagnose(*data, MODALITIES), ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_array(), [[1, 1], [1, 0]])
    assert [text.get_text() for text in ax.get_yticklabels()] == ["200", "100"]
    assert "1 rarer patterns, 100 subjects" in tables.patterns(model, 1).title


def test_tuning_marks_the_choice_and_drops_failed_points(model, ax):
    plot.tuning(model, ax=ax).figure.draw_without_rendering()
    best = model.cv_results_.iloc[model.best_index_]
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[best["lambda_b"], best["score"]]])
    failed = copy.deepcopy(model)
    failed.cv_results_["converged"] = np.arange(len(model.cv_results_)) == model.best_index_
    assert tables.tuning(failed).rows["chosen"].tolist() == [True]


def test_each_tuning_curve_has_one_point_per_penalty(model):
    rows = tables.tuning(model).rows
    assert not rows.duplicated(["curve", "lambda_b"]).any()
    assert rows.groupby("curve")["lambda_c"].nunique().eq(1).all()
    own = rows[rows["chosen_setting"]]
    assert own["chosen"].any() and own["curve"].nunique() == own["lambda_c"].nunique()


def test_path_is_standardised(model, data):
    X, Y = data
    rows = tables.path(model, "z", max_labels=1).rows
    line = rows[rows["labelled"]]
    assert set(line["predictor"]) == {r"$\d$"} and set(line["modality"]) == {"pet"}
    expected = model.coef_path_[:, 1, 3] * X.iloc[:, 3].std(ddof=0) / Y["z"].std(ddof=0)
    np.testing.assert_allclose(line["standardized"], expected)
    np.testing.assert_array_equal(line["lambda_b"], model.lambda_path_)


def test_heatmap_cells_match_their_labels(model, data, ax):
    X, Y = data
    plot.coefficients(model, ax=ax)
    expected = pd.DataFrame(model.coef_.T, X.columns, Y.columns).mul(X.std(ddof=0), axis=0)
    rows = [text.get_text().replace(r"\$", "$") for text in ax.get_yticklabels()]
    drawn = ax.collections[0].get_array().filled(0)
    np.testing.assert_allclose(drawn, expected.loc[rows] / Y.std(ddof=0))
    assert rows == [name for name in PREDICTORS[::2] + PREDICTORS[1::2] if name in rows]


def test_network_edges_join_their_nodes_with_the_right_sign(model):
    nodes, edges, _ = tables.network(model)
    strongest, places = edges.iloc[0], nodes.set_index("response")
    assert (strongest["response_1"], strongest["response_2"]) == ("$y_$", "z")
    assert strongest["partial_correlation"] > 0.2
    np.testing.assert_array_equal(edges[["x1", "y1"]], places.loc[edges["response_1"]])
    np.testing.assert_array_equal(edges[["x2", "y2"]], places.loc[edges["response_2"]])


def test_wide_figures_keep_the_strongest_and_say_so(wide, ax):
    nodes, edges, title = tables.network(wide, max_responses=10)
    assert nodes["response"].tolist() == [f"y{k}" for k in range(50, 60)]
    assert len(edges) == 9 and "10 of 60 responses, 9 of 59 edges" in title
    plot.coefficients(wide, ax=ax).figure.draw_without_rendering()
    effects = wide.coef_ * wide.x_scale_ / wide.y_scale_[:, None]
    assert np.abs(ax.collections[0].get_array()).max() == pytest.approx(np.abs(effects).max())
    assert "30 of 60 responses" in ax.get_title()
    boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
    assert 30 <= len(boxes) <= 40 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_forest_keeps_the_smallest_p_values_and_counts_the_gaps(inference, ax):
    inference.loc[17, ["lower", "upper"]] = np.nan
    plot.forest(inference, max_rows=4, fdr=1e-4, ax=ax)
    # Each response has its own units, and so its own axis.
    panels = ax.figure.axes
    assert len({each.get_xlabel() for each in panels}) == len(panels) == 3
    markers = [each.collections[1] for each in panels]
    assert [x for each in markers for x in each.get_offsets()[:, 0]] == [15, 13, 16, 14]
    assert ax.collections[0].get_segments()[0].tolist() == [[14, 0], [17, 0]]
    assert [text.get_text() for each in panels for text in each.get_yticklabels()] == [*"fefe"]
    hollow = np.concatenate([(each.get_facecolors() == 1).all(axis=1) for each in markers])
    assert hollow.tolist() == [False, True, False, True]
    assert "4 smallest p-values of 17; 1 left out" in ax.get_title()


def test_forest_is_standardised_by_the_model(inference, model, data):
    X, Y = data
    rows = tables.forest(inference, model, responses="w", predictors=["$a^$"]).rows
    scale = X["$a^$"].std(ddof=0) / Y["w"].std(ddof=0)
    np.testing.assert_allclose(
        rows[["estimate", "lower", "upper"]], [[2 * scale, scale, 4 * scale]]
    )


def test_zeros_are_lighter_than_any_effect(model, ax):
    mesh = plot.coefficients(model, ax=ax).collections[0]
    top = mesh.norm.vmax
    effects = np.ma.masked_equal([0, *np.linspace(-top, top, 50), -1e-9, 1e-9], 0)
    zero, *others = mesh.to_rgba(effects)[:, :3] @ [0.3, 0.59, 0.11]
    assert zero > max(others) + 0.05


def test_forest_leads_with_the_predictors_of_interest(inference, data):
    model = MultiDISCOM(modalities=MODALITIES, covariates=["b", "f"]).fit(*data)
    shown = tables.forest(inference, model, responses="z").rows["predictor"]
    assert shown.tolist() == ["$a^$", "c", r"$\d$", "e", "b", "f"]


def test_forest_keeps_a_covariate_by_its_p_value(inference, data):
    model = MultiDISCOM(modalities=MODALITIES, covariates=["b", "f"]).fit(*data)
    rows, title, _ = tables.forest(inference, model, max_rows=4)
    smallest = inference.nsmallest(4, "p_value")[["response", "predictor"]]
    assert sorted(rows[["response", "predictor"]].values.tolist()) == sorted(
        smallest.values.tolist()
    )
    assert "f" in set(rows["predictor"]) and "the 4 smallest p-values of 18" in title


def test_forest_takes_a_factor_as_a_whole(inference):
    names = ["site[b]", "site[(1, 2]]", "site2[b]", "age", "site[b]:age", "age[2]"]
    inference["predictor"] = np.repeat(names, 3)
    for wanted, expected in [
        ("site", names[:2]),
        (["site[b]", "site2"], ["site[b]", "site2[b]"]),
        ("site:age", ["site[b]:age"]),
        ("age", ["age"]),
    ]:
        rows = tables.forest(inference, responses="z", predictors=wanted).rows
        assert rows["predictor"].tolist() == expected


def test_nothing_to_draw_is_said(data, inference):
    empty = MultiDISCOM(1e3, 1e3, modalities=MODALITIES).fit(*data)
    for draw, source, message in [
        (plot.coefficients, empty, "No predictor was selected."),
        (plot.network, empty, "No edges were found."),
        (plot.forest, inference.assign(lower=np.nan), "The data supports no interval."),
    ]:
        assert message in visible_texts(draw(source, ax=Figure().subplots()))


def test_one_response(data):
    X, Y = data
    model = MultiDISCOMCV(modalities=MODALITIES, lambdas_b=5, cv=3).fit(X, Y["w"])
    for draw in [plot.path, plot.coefficients, plot.network]:
        assert any(
            text.endswith("w") for text in visible_texts(draw(model, ax=Figure().subplots()))
        )


def test_bad_input_names_the_remedy(model, wide, inference):
    for call, message in [
        (lambda: plot.tuning(wide), "MultiDISCOMCV"),
        (lambda: plot.path(model, "zz"), "no response called 'zz'"),
        (lambda: plot.path(model, 3), "no response called 3"),
        (lambda: plot.forest(model), "infer"),
        (lambda: plot.forest(inference, predictors=["g"]), "no predictor called 'g'"),
        (lambda: plot.forest(inference, wide), "no response called"),
        (lambda: plot.patterns(inference), "diagnose"),
        (lambda: plot.network(model, max_edges=0), "max_edges"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(NotFittedError):
        plot.coefficients(MultiDISCOM())


def test_forest_draws_what_infer_returns(model, data, ax):
    effects = infer(model, *data)
    plot.forest(effects, responses="z", ax=ax)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_array_equal(ends, effects.loc[effects.response == "z", ["lower", "upper"]])


def test_names_of_points_at_one_height_do_not_overlap(inference, ax):
    plot.volcano(inference.assign(p_value=1e-6, q_value=1e-5, estimate=1.0), ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == 6 and all(box.count_overlaps(boxes) == 1 for box in boxes)
