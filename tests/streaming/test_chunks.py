import numpy as np
import pandas as pd
import pytest

from multidiscom import DataWarning, InputError, MultiDISCOM, MultiDISCOMCV, chunk_folds

RESPONSES = ["u", "v"]
QUICK = {"moments": "pairwise", "penalty": "l1", "ridge": 0, "lambdas_c": 2, "lambdas_b": 8}


def in_memory(model, table, **arguments):
    return model.fit(table.drop(columns=RESPONSES), table[RESPONSES], **arguments)


@pytest.mark.parametrize("seed", range(6))
def test_any_chunking_gives_the_fit_in_memory(table, cut, assert_same_fit, seed):
    rng = np.random.default_rng(seed)
    ends = np.sort([1, 1, *rng.integers(len(table), size=4 * seed)])
    settings = {"moments": ["pairwise", "likelihood"][seed % 2], "tol": 1e-10}
    streamed = MultiDISCOM(**settings).fit_chunks(iter(cut(table, *ends)), RESPONSES)
    assert_same_fit(streamed, in_memory(MultiDISCOM(**settings), table))
    assert streamed.schema_.levels == {"site": ["bern", "oslo", "rome"]}
    assert len(streamed.schema_.modality_names) == 3


@pytest.mark.parametrize("settings", [{}, {**QUICK, "rule": "1se"}])
def test_cross_validation_equals_that_in_memory(table, cut, assert_same_fit, settings):
    whole = in_memory(MultiDISCOMCV(cv=chunk_folds(len(table), 3, 7), **settings), table)
    streamed = MultiDISCOMCV(cv=3, random_state=7, **settings)
    assert_same_fit(streamed.fit_chunks(cut(table, 100, 457, 458), RESPONSES), whole)
    np.testing.assert_allclose(streamed.predict(table), whole.predict(table), atol=1e-8)


def test_information_criterion(table, cut, assert_same_fit):
    streamed = MultiDISCOMCV(criterion="bic", **QUICK).fit_chunks(cut(table, 400), RESPONSES)
    assert_same_fit(streamed, in_memory(MultiDISCOMCV(criterion="bic", **QUICK), table))


def test_weights_and_groups(table, cut, assert_same_fit):
    rng = np.random.default_rng(1)
    weight, family = rng.random(len(table)), rng.integers(200, size=len(table))
    weight[:120] = 0
    chunks = cut(table.assign(w=weight, family=family), 100, 500)
    chunks[1] = chunks[1].astype({"family": float})
    streamed = MultiDISCOMCV(**QUICK)
    streamed.fit_chunks(chunks, RESPONSES, sample_weight="w", groups="family")
    folds = chunk_folds(len(table), groups=family)
    assert pd.Series(folds).groupby(family).nunique().max() == 1
    whole = in_memory(MultiDISCOMCV(cv=folds, **QUICK), table, sample_weight=weight)
    assert_same_fit(streamed, whole)


def test_fold_column_and_chosen_predictors(table, cut, assert_same_fit):
    folds = np.random.default_rng(2).choice(["x", "y", "z"], len(table))
    chunks = cut(table.assign(part=folds, id=np.arange(len(table))), 2, 500)
    streamed = MultiDISCOMCV(**QUICK).fit_chunks(chunks, "u", predictors=[*"eacb"], folds="part")
    assert_same_fit(streamed, MultiDISCOMCV(cv=folds, **QUICK).fit(table[[*"eacb"]], table["u"]))
    assert streamed.coef_.shape == (4,)


def test_groups_count_beside_a_column_of_folds(table, cut, assert_same_fit, messages):
    family = np.arange(len(table)) // 30
    table["b"] = table["b"].where(family == 0)  # 30 rows are enough, but one family is not
    chunks, folds = cut(table.assign(family=family, part=family % 3), 450), family % 3
    streamed, whole = MultiDISCOMCV(**QUICK), MultiDISCOMCV(cv=folds, **QUICK)
    said = messages(lambda: streamed.fit_chunks(chunks, RESPONSES, groups="family", folds="part"))
    assert said == messages(lambda: in_memory(whole, table, groups=family))
    assert streamed.result_.census.n_groups == 30
    assert_same_fit(streamed, whole)


@pytest.mark.filterwarnings("ignore:No subject has both")
def test_a_late_level_does_not_inflate_the_number_of_groups(table, cut, assert_same_fit):
    family = np.arange(len(table)) // 45
    table["b"] = table["b"].where(family == 0)  # one family of 20 is just enough
    chunks = cut(table.assign(family=family), 315, 630)
    streamed = MultiDISCOM(tol=1e-10).fit_chunks(chunks, RESPONSES, groups="family")
    whole = MultiDISCOM(tol=1e-10).fit_chunks([pd.concat(chunks)], RESPONSES, groups="family")
    assert_same_fit(streamed, whole)


def test_pairs_and_arrays(table, cut, assert_same_fit):
    values = table.drop(columns="site").to_numpy()
    X, Y = values[:, :6], values[:, 6:]
    settings = {"modalities": [0, 0, 1, 1, 2, 2], "covariates": [1], "tol": 1e-10}
    whole = MultiDISCOM(**settings).fit(X, Y)
    pairs = zip(cut(X, 300), cut(Y, 300), strict=True)
    assert_same_fit(MultiDISCOM(**settings).fit_chunks(pairs), whole)
    assert_same_fit(MultiDISCOM(**settings).fit_chunks(cut(values, 300), [6, 7]), whole)


def test_later_chunks_may_reorder_columns_and_omit_modalities(table, cut, assert_same_fit):
    settings = {"modalities": {"x": [*"ab", "site"], "y": [*"cd"], "z": [*"ef"]}, "tol": 1e-10}
    first, second, third = cut(table, 300, 600)
    chunks = [first, second[second.columns[::-1]], third.drop(columns=[*"ef"])]
    streamed = MultiDISCOM(**settings).fit_chunks(chunks, RESPONSES)
    assert_same_fit(streamed, in_memory(MultiDISCOM(**settings), table))


@pytest.mark.parametrize("dtype", [object, pd.CategoricalDtype(["lima", "rome", "oslo", "bern"])])
def test_factor_absent_at_first_or_with_an_unused_reference(table, cut, assert_same_fit, dtype):
    table["site"] = table["site"].astype(dtype).where(table.index >= 250)
    streamed = MultiDISCOM(tol=1e-10).fit_chunks(cut(table, 200, 280, 700), RESPONSES)
    assert_same_fit(streamed, in_memory(MultiDISCOM(tol=1e-10), table))


def test_warnings_are_those_of_the_whole_table(table, cut, messages):
    table = table.assign(
        twin=table["a"],
        almost=table["a"].where(table.index != 899, 0.5),
        flat=3.0,
        step=(table.index >= 300) * 1.0,
        swapped=(table.index < 300) * 1.0,
        empty=np.nan,
        lone="only",
    )
    table.loc[250:, ["e", "f"]] = np.nan
    modalities = {"cd": [*"cd"], "ef": [*"ef"]}
    modalities["rest"] = table.columns.difference([*"cdef", *RESPONSES])
    model = MultiDISCOM(modalities=modalities)
    expected = messages(lambda: in_memory(model, table))
    assert [kind for kind, _ in expected] == [DataWarning] * 2
    assert messages(lambda: model.fit_chunks(cut(table, 300, 600), RESPONSES)) == expected


def test_folds_are_even_seeded_and_not_periodic():
    folds = chunk_folds(10_000, 5, 0)
    assert (np.bincount(folds) == 2000).all()
    assert (folds[:77] == chunk_folds(77, 5, 0)).all()
    assert (folds != chunk_folds(10_000, 5, 1)).mean() > 0.7
    assert np.bincount(folds[::5]).min() > 330


def test_few_groups_leave_folds_empty_and_say_so(table, cut):
    chunks = cut(table.assign(g=np.arange(len(table)) % 4), 400)
    with pytest.warns(DataWarning, match="of the 5 folds got rows"):
        MultiDISCOMCV(**QUICK).fit_chunks(chunks, RESPONSES, groups="g")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(a=np.inf), "Chunk 1: X contains infinity in column 'a', row 400"),
        (lambda t: t.assign(extra=1.0), "Chunk 1: The first chunk lacks the columns 'extra'"),
        (lambda t: t.drop(columns="a"), "Chunk 1: X lacks the fitted columns 'a'"),
        (lambda t: t.drop(columns="v"), "Chunk 1: responses lists columns .* 'v'"),
        (lambda t: t.assign(a="refused"), "'a' holds numbers in some chunks.*'refused'"),
        (lambda t: t.assign(site=1.0), "'site' holds numbers in some chunks"),
        (lambda t: t.assign(site="Oslo"), "both 'Oslo' and 'oslo'"),
    ],
)
def test_a_bad_late_chunk_is_named(table, cut, spoil, message):
    first, second = cut(table, 400)
    with pytest.raises(InputError, match=message):
        MultiDISCOM().fit_chunks([first, spoil(second)], RESPONSES)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda t: MultiDISCOM().fit_chunks(iter([]), "u"), "no rows"),
        (lambda t: MultiDISCOM().fit_chunks([t[:1]], "u"), "at least 2"),
        (lambda t: MultiDISCOM().fit_chunks(t, "u"), "use fit"),
        (lambda t: MultiDISCOM().fit_chunks([t]), "responses="),
        (lambda t: MultiDISCOM().fit_chunks([t], "u", predictors=["a", "u"]), "another part"),
        (lambda t: MultiDISCOM().fit_chunks([t], "u", sample_weight=t["a"]), "name of a column"),
        (lambda t: MultiDISCOM().fit_chunks([t.assign(v=np.nan)], RESPONSES), "never observed"),
        (lambda t: MultiDISCOM().fit_chunks([t.assign(w=0)], "u", sample_weight="w"), "is zero"),
        (lambda t: MultiDISCOM(moments="huber").fit_chunks([t], "u"), "needs the rows"),
        (lambda t: MultiDISCOMCV(cv=[0, 1]).fit_chunks([t], "u"), "folds="),
        (lambda t: MultiDISCOMCV().fit_chunks([t.assign(k=1)], "u", folds="k"), "one fold"),
        (lambda t: MultiDISCOMCV().fit_chunks([t.assign(k=t.index)], "u", folds="k"), "as groups"),
        (lambda t: MultiDISCOMCV().fit_chunks([t], "u", folds="v"), "folds has no label"),
    ],
)
def test_bad_requests(table, fit, message):
    with pytest.raises(InputError, match=message):
        fit(table)
