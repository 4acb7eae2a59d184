"""From tables as studies keep them to the data that the library is given."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from multidiscom import MultiDISCOM, MultiDISCOMCV, load

FIXED = "--responses u,v --lambda-b 0.05 --lambda-c 0.1 --out out --force"
QUICK = {"moments": "pairwise", "penalty": "l1", "ridge": 0}
TUNED = "--responses u,v --moments pairwise --penalty l1 --ridge 0 --out out"


def library(data, **settings):
    return MultiDISCOM(0.05, 0.1, **settings).fit(data.drop(columns=["u", "v"]), data[["u", "v"]])


def assert_saved(model):
    saved = load("out/model.npz")
    assert saved.schema_.feature_names == model.schema_.feature_names
    assert np.count_nonzero(model.coef_) > 1
    assert_allclose(saved.coef_, model.coef_, atol=1e-9)


def predicted(result):
    return pd.read_csv(io.StringIO(result.out), dtype={"id": str}, index_col=0)


@pytest.mark.filterwarnings("ignore:One value holds")
def test_the_model_keeps_the_missing_codes(data, run):
    coded = data.fillna(-999).assign(mri_b=data.mri_b.mask(data.index < "003", 99))
    coded.loc["005", ["site", "age"]] = "unknown", -999
    coded.to_csv("data.csv")
    codes = (
        "--missing=-999 --missing mri_*=99 --missing site=unknown --missing <=0.1 --missing age="
    )
    run(f"fit data.csv --id id {FIXED} {codes}")
    missing = load("out/model.npz").missing
    assert missing["age"] == [] and missing["mri_a"] == [-999, "<=0.1", 99]
    clean = coded.replace({"pet_a": -999, "mri_b": 99, "site": "unknown"}, np.nan)
    assert_saved(model := library(clean, missing={"age": []}))
    assert_allclose(predicted(run("predict out data.csv")), model.predict(clean))
    assert_allclose(load("out/model.npz").predict(coded), model.predict(clean))


def test_weights_may_count_rows(data, run):
    data.assign(w=np.arange(60) % 3 + 1).to_csv("data.csv")
    run(f"fit data.csv --id id {FIXED} --weights w --weight-type frequency")
    assert load("out/model.npz").weight_type == "frequency"
    assert_saved(
        library(data.iloc[np.repeat(range(60), np.arange(60) % 3 + 1)].reset_index(drop=True))
    )


def test_one_of_several_tables_is_transposed(data, run):
    mri = ["mri_a", "mri_b"]
    data.drop(columns=mri).to_csv("clinic.csv")
    data[mri][::-1].T.rename_axis("id").to_csv("mri.tsv.gz", sep="\t")
    fit = f"fit clinic.csv mri.tsv.gz --id id {FIXED}"
    assert "--transpose mri" in run(fit, status=1).err
    run(f"{fit} --transpose mri")
    ordered = data[["age", "pet_a", "site", *mri, "u", "v"]]
    assert_saved(model := library(ordered, modalities=[0, 0, 0, 1, 1]))
    result = run("predict out clinic.csv mri.tsv.gz --transpose mri.tsv.gz")
    assert_allclose(predicted(result), model.predict(ordered))


def test_a_lone_table_with_subjects_in_columns(data, run):
    data.T.to_csv("data.csv")
    assert "--transpose" in run(f"fit data.csv --id id {FIXED}", status=1).err
    data.T.rename_axis("feature").to_csv("data.csv")
    assert "--transpose" in run(f"fit data.csv {FIXED}", status=1).err
    run(f"fit data.csv {FIXED} --transpose")
    assert_saved(library(data))


def test_row_labels_as_ids_and_names_in_another_case(data, run):
    data.rename_axis(None).rename(columns={"u": "U"}).to_csv("data.csv")
    run(f"fit data.csv --id= {FIXED}")
    assert_saved(model := library(data))
    data.rename_axis(None).rename(columns=str.upper).to_csv("new.csv")
    result = run("predict out new.csv")
    assert_allclose(predicted(result), model.predict(data))
    assert result.out.splitlines()[1].startswith("000,")


def test_value_labels_serve_predictors_and_follow_the_model(data, run):
    pyreadstat = pytest.importorskip("pyreadstat")
    data = data.assign(age=np.arange(60) % 7 + 84.0, v=(data.v > 0) * 1.0)
    data.loc[["000", "001"], "site"] = np.nan
    coded = data.assign(site=data.site.map({"north": 1, "south": 2}).fillna(9)).reset_index()
    labels = {
        "site": {1: "north", 2: "south", 9: "lost"},
        "age": {90: "90+"},
        "v": {0: "n", 1: "y"},
    }
    pyreadstat.write_sav(coded, "data.sav", variable_value_labels=labels)
    run(f"fit data.sav --id id {FIXED} --missing site=9")
    assert_saved(model := library(data))
    # Each age in this file has a label.
    pyreadstat.write_sav(coded[coded.age == 90], "new.sav", variable_value_labels=labels)
    assert_allclose(predicted(run("predict out new.sav")), model.predict(data[data.age == 90]))
    assert_allclose(predicted(run("predict out data.sav")), model.predict(data))


@pytest.mark.parametrize("name", ["RID", "SEQN", "subject", "PatientID", "family_id", "Unnamed: 0"])
@pytest.mark.parametrize("others", ["", "other.csv"])
def test_an_id_among_the_predictors_is_refused(data, run, name, others):
    data.assign(**{name: np.arange(60) // 2 * 37 % 101}).to_csv("data.csv")
    data[["age"]].add_suffix("2").pow(2).to_csv("other.csv")
    assert f"{name!r} holds ids" in run(f"fit data.csv {others} --id id {FIXED}", status=1).err


def test_a_counter_is_named_and_measurements_are_not(data, run):
    rng = np.random.default_rng(1)
    counts = {name: rng.permutation(5000)[:60] for name in ("lipid", "uric_acid", "ID1", "BID")}
    data.assign(nr=rng.permutation(60), site_id=[*"abcdefghijkl"] * 5, **counts).to_csv("data.csv")
    warning, _ = run(f"fit data.csv --id id {FIXED}").err.splitlines()
    assert "looks like an id: 'nr'." in warning
    assert "warning" not in run(f"fit data.csv --id id {FIXED} --covariates nr").err


@pytest.mark.parametrize("option", ["", "--id id", "--ignore id"])
def test_a_stored_index_gives_the_ids(data, run, option):
    data.to_parquet("data.parquet")
    run(f"fit data.parquet {FIXED} {option}")
    assert_saved(library(data))
    assert list(predicted(run("predict out data.csv")).index) == list(data.index)


def test_remarks_are_not_a_factor_unless_asked(data, run):
    data.assign(Remarks=["checked", "redo", None] * 20).to_csv("data.csv")
    assert "not used: 'Remarks'" in run(f"fit data.csv --id id {FIXED}").err
    assert_saved(library(data))
    run(f"fit data.csv --id id {FIXED} --categorical Remarks")
    assert "Remarks[redo]" in load("out/model.npz").schema_.feature_names


@pytest.fixture
def visits(data):
    """Three visits of 20 subjects, whose age is measured once."""
    visits = data.set_axis(pd.Index(np.repeat(data.index[:20], 3), name="id"))
    visits = visits.assign(age=visits.groupby("id").age.transform("first"), week=[0, 6, 12] * 20)
    visits[["age"]][::3][::-1].to_csv("base.csv")
    return visits


def test_repeated_ids_are_the_groups(visits, run):
    visits.drop(columns="age").to_csv("visits.csv")
    assert "ids repeat in table 'visits'" in run(f"fit visits.csv base.csv --id id {TUNED}").err
    X = visits[["mri_a", "mri_b", "pet_a", "site", "week", "age"]].reset_index(drop=True)
    model = MultiDISCOMCV(modalities=[0] * 5 + [1], **QUICK)
    assert_saved(model.fit(X, visits[["u", "v"]].to_numpy(), groups=visits.index.to_numpy()))
    assert_allclose(load("out/model.npz").cv_results_["score"], model.cv_results_["score"])
    result = predicted(run("predict out visits.csv base.csv"))
    assert list(result.index) == list(visits.index)
    assert_allclose(result, model.predict(X))


def test_tables_of_visits_are_joined_by_visit(visits, run):
    visits[["week", "u", "v", "mri_a"]].to_csv("clinic.csv")
    visits[["week", "pet_a"]].dropna()[::-1].to_csv("pet.csv")
    tables = "clinic.csv pet.csv base.csv"
    assert "--visit" in run(f"fit {tables} --id id {FIXED}", status=1).err
    run(f"fit {tables} --id id --visit week --covariates week {FIXED}")
    table = visits[["mri_a", "pet_a", "age", "week", "u", "v"]].reset_index(drop=True)
    assert_saved(model := library(table, modalities=[0, 1, 2, 3], covariates=["week"]))
    result = predicted(run(f"predict out {tables} --visit week"))
    assert list(result["week"]) == list(visits["week"])
    assert_allclose(result[["u", "v"]], model.predict(table))
    visits[["week", "pet_a"]].assign(week=0).to_csv("pet.csv")
    assert "several rows" in run(f"fit {tables} --id id --visit week {FIXED}", status=1).err


def test_a_repeated_id_cannot_count_a_response_twice(data, run):
    data.drop(columns="mri_a").to_csv("clinic.csv")
    data[["mri_a"]].iloc[[*range(60), 7]].to_csv("mri.csv")
    error = run(f"fit clinic.csv mri.csv --id id {FIXED}", status=1).err
    assert "table 'mri' ('007'), but the responses have one row" in error


def test_a_table_whose_ids_match_no_other(data, run):
    data.drop(columns="mri_a").to_csv("clinic.csv")
    data[["mri_a"]].add_suffix("-01A", axis=0).to_csv("mri.csv")
    tables = "clinic.csv mri.csv --id id"
    assert "All 60 ids of table 'mri'" in run(f"fit {tables} {FIXED}", status=1).err
    assert "All 60 ids of table 'mri'" in run(f"diagnose {tables} --responses u,v").out


def test_an_undeclared_code_gets_the_shells_remedy(data, run):
    data.fillna(-999).to_csv("data.csv")
    (line,) = run(f"fit data.csv --id id {FIXED}", status=1).err.splitlines()
    assert "'pet_a'" in line and "--missing COLUMN=CODE" in line
    run(f"fit data.csv --id id {FIXED} --missing pet_a=")
    assert "-999" not in run("diagnose data.csv --id id --responses u,v --missing pet_a=-999").out
