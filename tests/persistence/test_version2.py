"""Files that the release of format 2 wrote."""

import json

import pytest
from numpy.testing import assert_allclose

from multidiscom import load
from multidiscom.persistence import from_bytes, to_bytes
from tests.persistence.make_version2 import FOLDER, answers

RELEASED = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_a_file_opens_whole_and_predicts_as_it_did(name):
    model = load(FOLDER / f"{name}.npz")
    assert model.result_.curved == (name == "curved")
    assert model.schema_.response_names[0] in str(model.summary()) and model.methods()
    for each in (model, from_bytes(to_bytes(model))):
        for key, values in answers(name, each).items():
            assert_allclose(values, RELEASED[name][key], rtol=1e-7, atol=1e-9, err_msg=key)
