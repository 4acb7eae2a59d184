import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multidiscom import InputError, MultiDISCOM, diagnose, infer
from multidiscom.datasets import load_nhanes
from multidiscom.inputs import prepare
from multidiscom.inputs.degenerate import never_together
from multidiscom.inputs.summaries import N_EXTREMES, ColumnSummary

nan = np.nan
N = 240


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    ids = pd.Index([f"PT-{i:04d}" for i in range(N)], name="id")
    X = pd.DataFrame(rng.normal(size=(N, 6)), ids, [*"abcdef"])
    return X, pd.DataFrame({"memory": X.a + X.d, "fluency": X.b}) + rng.normal(size=(N, 2))


def texts(*arguments, **settings):
    return [finding.text for finding in prepare(*arguments, **settings).findings]


@pytest.mark.parametrize("seed", range(5))
def test_summaries_of_chunks_add_up_to_numpys_answers(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(90, 5)) * [0.5, 2, 50, 1, 1] + [0, 0, 0, 1e6, 0]).round()
    values[rng.random(values.shape) < 0.2] = values[:40, 4] = nan
    chunks = np.split(np.arange(90), np.sort(rng.choice(np.arange(1, 90), seed, replace=False)))
    parts = [ColumnSummary.of([values[c]], None, pd.Index(c), k) for k, c in enumerate(chunks)]
    summary = ColumnSummary.join(parts)
    assert_array_equal(summary.extreme_rows, [np.nanargmin(values, 0), np.nanargmax(values, 0)])
    for j, column in enumerate(values.T):
        x = column[~np.isnan(column)]
        assert (summary.n_observed[j], summary.n_nonzero[j]) == (len(x), np.count_nonzero(x))
        assert_allclose(
            [summary.mean[j], summary.squares[j]], [x.mean(), len(x) * x.var()], 1e-9, 1e-12
        )
        for end, sign in enumerate([1, -1]):
            distinct, ties = (a[:N_EXTREMES] for a in np.unique(sign * x, return_counts=True))
            assert_array_equal(summary.extremes[end, : len(ties), j], distinct)
            assert_array_equal(summary.ties[end, : len(ties), j], ties)


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pa.RecordBatch.from_pandas,
        lambda frame: pa.table(frame).to_reader(),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: frame.to_records(index=False),
    ],
)
def test_every_table_with_named_columns_is_matched_by_name(study, convert):
    X, Y = (frame.reset_index(drop=True) for frame in study)
    X = X.assign(site=np.resize([*"uvw"], N), a=X.a.mask(X.b > 1))
    expected = prepare(X, Y)
    assert prepare(convert(X), convert(Y)).schema == expected.schema
    data = expected.schema.align(convert(X.iloc[:, ::-1]), convert(Y.iloc[:, ::-1]))
    assert_array_equal(np.c_[data.X, data.Y], np.c_[expected.X, expected.Y])


def test_a_response_among_the_predictors_is_refused(study):
    X, Y = study
    whole = Y.assign(memory=Y.memory.round()).reset_index(drop=True)
    for predictors, responses in [
        (X.join(Y), Y),
        (X.assign(score=Y.memory), Y),
        (X.assign(memory=Y.memory.astype("f4")), Y.mask(X.a > 1)),
        ({"one": X, "two": Y[["memory"]]}, Y.sample(frac=1, random_state=0)),
        (X.reset_index(drop=True).assign(memory=whole.memory), whole),
    ]:
        with pytest.raises(InputError, match="'memory'"):
            prepare(predictors, responses)
    with pytest.raises(InputError, match="predict themselves: 'memory'"):
        MultiDISCOM().fit_chunks([(X.join(Y.memory), Y)])
    assert "'y0' (as 'x6')" in texts(X.join(Y).to_numpy(), Y.to_numpy())[0]
    assert "'memory' (by name)" in texts(X.assign(memory=X.a + X.c), Y)[0]


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name + "-01A",
        str.lower,
        lambda name: name + " ",
        lambda name: name.replace("-0", ""),
        lambda name: name[3:],
        lambda name: name.replace("PT", "SUBJ"),
    ],
)
def test_ids_spelt_differently_in_one_table(study, respell):
    X, Y = study
    clinic, rna = X[[*"abc"]], X[[*"def"]][:150]
    with pytest.raises(InputError, match=f"All 150 ids of table 'rna'.*{respell('PT-0000')!r}"):
        prepare({"clinic": clinic, "rna": rna.rename(respell)}, Y)
    some = rna.rename({name: respell(name) for name in rna.index[100:140]})
    (text,) = texts({"clinic": clinic, "rna": some}, Y)
    assert "40 of the 150 ids of table 'rna'" in text
    assert f"{respell('PT-0100')!r} where others have 'PT-0100'" in text


def test_a_formula_checks_the_ids_of_its_tables(study):
    X, Y = study
    tables = {"clinic": X[["a"]].join(Y), "rna": X[["d"]].rename(str.lower)}
    with pytest.raises(InputError, match="ids of table 'rna'"):
        MultiDISCOM(formula="memory ~ a + d").fit(tables, None)


def test_numbered_ids_far_from_the_others_range(study):
    X, Y = (frame.set_axis(pd.Index(range(N), name="id")) for frame in study)
    rna = X[["b"]].rename(lambda i: i + 10_000 * (i >= 200))
    (text,) = texts({"clinic": X[["a"]], "rna": rna}, Y)
    assert "40 of the 240 ids of table 'rna'" in text and "10200 where others have 200" in text


def test_absent_subjects_are_ordinary_and_respelt_new_ones_are_not(study):
    X, Y = study
    tables = {"clinic": X[[*"abc"]][:200], "rna": X[[*"def"]][90:]}
    data = prepare(tables, Y[:140])
    assert data.findings == []
    with warnings.catch_warnings(action="error"):
        apart = data.schema.encode({"clinic": tables["clinic"][:5], "rna": tables["rna"]})[0]
    assert len(apart) == 155
    with pytest.raises(InputError, match="'pt-0090'"):
        data.schema.encode({**tables, "rna": tables["rna"].rename(str.lower)})


def test_boxes_that_are_zero_in_an_absent_form_are_named(study):
    X, Y = study
    ticks = np.random.default_rng(1).random((N, 2)) < [0.6, 0.2]
    form = X[[*"ef"]].assign(box1=ticks[:, 0] * 1.0, box2=ticks[:, 1] * 1.0)
    form.iloc[:100] = [nan, nan, 0, 0]
    form.iloc[[110, 120], [0, 2]] = nan
    (text,) = texts({"base": X[[*"abcd"]], "form": form}, Y)
    assert "absent: 'box1', 'box2'." in text
    form.iloc[:100, 2:] = ticks[:100] * 1.0
    assert texts({"base": X[[*"abcd"]], "form": form}, Y) == []


def test_columns_never_seen_together_are_named_within_a_modality_and_with_responses(study):
    X, Y = study
    early = np.arange(N) < 100
    (text,) = texts(X.assign(a=X.a[early], b=X.b[~early]), Y, ["all"] * 6)
    assert "both columns of these pairs: ('a', 'b')." in text
    (text,) = texts(X.assign(a=X.a[early]), Y.assign(memory=Y.memory[~early]))
    assert "('a', 'memory')" in text


def test_pairs_never_together_equal_a_direct_count():
    observed = np.random.default_rng(0).random((14, 30)) < 0.35
    together = observed.T @ observed
    seen = together.diagonal()
    expected = [(a, b) for a, b in np.argwhere(~together & np.outer(seen, seen)) if a < b]
    assert never_together(observed) == expected != []


def test_a_rare_first_level_gives_way_to_the_commonest(study):
    X, Y = study
    X["site"] = ["aarhus"] + ["bern"] * 100 + ["cork"] * 139
    model = MultiDISCOM().fit(X, Y)
    assert model.schema_.levels == {"site": ["cork", "aarhus", "bern"]}
    assert infer(model, X, Y).query("predictor == 'site[bern]'").estimate.notna().all()
    chunks = [X.join(Y)[:120], X.join(Y)[120:]]
    assert MultiDISCOM().fit_chunks(chunks, list(Y)).schema_ == model.schema_
    by_formula = MultiDISCOM(formula="memory ~ site").fit(X.join(Y), Y)
    assert by_formula.schema_.feature_names == ["site[aarhus]", "site[bern]"]
    X.iloc[:10, -1] = "aarhus"
    assert prepare(X, Y).schema.levels == {"site": ["aarhus", "bern", "cork"]}


@pytest.mark.parametrize("text", ["<0.01", "> 200", "<LOD", "BLQ"])
def test_a_value_beyond_a_detection_limit_is_not_called_missing(text):
    with pytest.raises(InputError, match=f"row 2 has '{text}'.*detection limit.*0/1 column"):
        prepare(pd.DataFrame({"crp": ["1.5", "pending", text, "4"]}), [1, 2, 3, 4])
    with pytest.raises(InputError, match="declare it categorical"):
        prepare(pd.DataFrame({"age": ["<50", "50-65", ">65", "<50"]}), [1, 2, 3, 4])


def test_diagnose_reports_what_a_fit_does(study):
    X, Y = study
    X = X.assign(flat=1.0, a=X.a.mask(X.b > 2, 500), c=X.c.mask(X.d > 2, -999))
    tables = {"clinic": X.iloc[:, :4].reset_index(), "rna": X.iloc[:150, 4:].reset_index()}
    with pytest.raises(InputError) as refusal:
        MultiDISCOM(id_column="id").fit(tables, Y)
    assert diagnose(tables, Y, id_column="id").errors == [str(refusal.value)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        MultiDISCOM(id_column="id", missing=[-999]).fit(tables, Y)
    report = diagnose(tables, Y, id_column="id", missing=[-999])
    assert report.warnings[:2] == [str(each.message) for each in caught]

    tables["rna"]["id"] += "-01A"
    report = diagnose(tables, Y, id_column="id", missing=[-999])
    assert report.id_matches[["ids", "matched"]].to_numpy().tolist() == [[N, N], [150, 0], [N, N]]
    assert "A fit would be refused" in str(report)


def test_nhanes_raises_no_alarm():
    data = load_nhanes()
    assert texts(data.tables, data.Y) == texts(data.X, data.Y) == []
