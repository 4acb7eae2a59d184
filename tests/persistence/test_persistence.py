import copy
import dataclasses
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import PredefinedSplit

from multidiscom import MultiDISCOM, MultiDISCOMCV, load
from multidiscom.exceptions import InputError
from multidiscom.persistence import atomic_write, from_bytes, to_bytes

HERE = Path(__file__).parent
N = 67
SMALL = {"lambdas_b": 4, "lambdas_c": 2, "moments": "pairwise", "penalty": "l1", "ridge": 0}


def simulated(p=6):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, p)), [f"subject{i}" for i in range(N)]).add_prefix("x")
    Y = pd.DataFrame(2 * X.to_numpy()[:, [0, -1]] + rng.normal(size=(N, 2)), X.index, ["u", "v"])
    X.iloc[:20, p // 2 :] = np.nan
    return X.assign(site=rng.choice(["a", "b", "c"], N)), Y


X, Y = simulated()


@pytest.fixture(scope="module")
def model():
    modalities = {"one": range(3), "two": X.columns[3:6]}
    return MultiDISCOMCV(modalities=modalities, covariates=("site",), **SMALL).fit(X, Y)


def assert_same(loaded, original):
    if dataclasses.is_dataclass(original):
        assert type(loaded) is type(original)
        assert_same(dataclasses.asdict(loaded), dataclasses.asdict(original))
    elif isinstance(original, pd.DataFrame):
        pd.testing.assert_frame_equal(loaded, original, check_exact=True)
    elif isinstance(original, dict):
        assert list(loaded) == list(original)
        for key in original:
            assert_same(loaded[key], original[key])
    else:
        assert_array_equal(loaded, original)


def rewritten(content, edit=None, **members):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["model.json"])
    if edit:
        edit(manifest)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {**files, "model.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_everything_comes_back(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert type(loaded) is MultiDISCOMCV and set(vars(loaded)) == set(vars(model))
    for name, value in vars(model).items():
        assert_same(getattr(loaded, name), value)
    assert model.coef_.any()
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert str(loaded.summary()) == str(model.summary())
    assert to_bytes(loaded) == (tmp_path / "model.npz").read_bytes()


@pytest.mark.parametrize("moments", ["pairwise", "likelihood"])
def test_a_wide_fit_of_one_response_comes_back(moments):
    wide, responses = simulated(p=700)
    wide = wide.drop(columns="site").to_numpy()
    model = MultiDISCOM(moments=moments).fit(wide, responses.u.to_numpy())
    assert_array_equal(from_bytes(to_bytes(model)).predict(wide), model.predict(wide), strict=True)


@pytest.mark.parametrize("as_list", [False, True])
def test_nothing_about_a_subject_is_saved(as_list):
    cv = PredefinedSplit(np.arange(N) % 3)
    model = MultiDISCOMCV(cv=list(cv.split()) if as_list else cv, **SMALL).fit(X, Y)
    content = to_bytes(model)
    assert from_bytes(content).cv == 3
    assert b"subject" not in content
    assert not any(value.tobytes() in content for value in np.r_[X.x0, Y.u])
    arrays = np.load(io.BytesIO(content))
    assert all(N not in arrays[name].shape for name in arrays.files if name != "model.json")


def test_version_1_still_loads():
    new = pd.read_csv(HERE / "version1.csv")
    model = load(HERE / "version1.npz")
    assert_allclose(model.predict(new), new[["y1", "y2"]], atol=1e-12)
    assert "site[south]" in str(model.summary()) and "5-fold" in model.methods()
    # What the release itself gave for this file.
    released = json.loads((HERE / "version1.json").read_text())
    for again in (model, from_bytes(to_bytes(model))):
        assert_allclose(again.predict_interval(new, 0.8), released["interval"], rtol=1e-9)
        for name, value in released["attributes"].items():
            assert_allclose(getattr(again, name), value, rtol=1e-12, err_msg=name)
    assert MultiDISCOM(**model.fitted_params_).lambda_b == model.lambda_b_


def test_the_result_is_frozen_and_is_the_file(model):
    with pytest.raises(AttributeError):
        model.coef_ = 0
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0
    with zipfile.ZipFile(io.BytesIO(to_bytes(model))) as archive:
        name, fields = json.loads(archive.read("model.json"))["result"]["record"]
    assert list(fields) == [field.name for field in dataclasses.fields(model.result_)]
    assert name == "Result"


def test_fold_labels_are_saved_as_the_number_of_folds():
    model = MultiDISCOMCV(cv=np.arange(N) % 4, **SMALL).fit(X, Y)
    assert from_bytes(to_bytes(model)).cv == 4


@pytest.mark.parametrize("p", [6, 700])
@pytest.mark.parametrize("carriers", [1, 2])
def test_columns_that_few_subjects_have_give_nobody_away(carriers, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, p)) + rng.normal(size=(300, 3)) @ rng.normal(size=(3, p))
    y, few = X[:, 0] + rng.normal(size=300), np.arange(300) < carriers
    X = np.c_[X, few, few * 123.456, np.where(few, [[77.7]] * 300, np.nan)]
    with pytest.warns(UserWarning, match="no information"):
        law = from_bytes(to_bytes(MultiDISCOMCV().fit(X, y))).predictor_model_
    assert_array_equal(law.normal.block(np.arange(p + 3))[p:, :p], 0)
    assert not law.mean[p:].any() and law.normal.block(np.arange(2))[0, 1] != 0


def test_a_small_file_cannot_ask_for_much_memory(model):
    content, header = to_bytes(model), io.BytesIO()
    huge = {"descr": "<f8", "fortran_order": False, "shape": (10**10,)}
    np.lib.format.write_array_header_1_0(header, huge)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 10**6)

    def given(value):
        return rewritten(content, lambda manifest: manifest["params"].update(modalities=value))

    for edited, cause in (
        (given({"range": [0, 10**8, 1]}), "oversized"),
        (given([{"array": "0.npy"}] * 2), "0.npy"),
        (rewritten(content, **{"0.npy": header.getvalue()}), "more cells"),
        (packed.getvalue(), "more bytes"),
        (rewritten(content, lambda manifest: manifest["result"]["record"][1].pop("coef")), "coef"),
    ):
        with pytest.raises(InputError, match=cause):
            from_bytes(edited)


def test_damage_is_reported_or_harmless(model):
    content = to_bytes(model)
    for broken in (b"", b"id,age\n", content[:-30], content[: len(content) // 2]):
        with pytest.raises(InputError, match="damaged"):
            from_bytes(broken)
    refused = 0
    for position in np.random.default_rng(0).integers(len(content), size=100):
        flipped = bytearray(content)
        flipped[position] ^= 0x10
        try:
            assert to_bytes(from_bytes(flipped)) == content
        except InputError:
            refused += 1
    assert refused > 50


def test_a_newer_file_asks_for_an_upgrade(model):
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
        from_bytes(rewritten(to_bytes(model), lambda manifest: manifest.update(version=4)))


def test_a_file_cannot_name_other_classes_or_hold_a_pickle(model):
    content, pickled = to_bytes(model), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    record = {"record": ["collections:Counter", {}]}
    for edited in (
        rewritten(content, lambda manifest: manifest.update(estimator="builtins:dict")),
        rewritten(content, lambda manifest: manifest["params"].update(cv=record)),
        rewritten(content, **{"0.npy": pickled.getvalue()}),
    ):
        with pytest.raises(InputError, match="not a multidiscom model"):
            from_bytes(edited)


def test_a_failed_save_leaves_the_old_file(model, tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    odd = copy.copy(model)
    odd.modalities = object()
    odd.result_ = model.result_  # as if it had been fitted so
    with pytest.raises(InputError, match="cannot be saved"):
        odd.save(path)
    with pytest.raises(NotFittedError):
        MultiDISCOM().save(path)
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
