import numpy as np
import pandas as pd
import pytest

from multidiscom.cli import main


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ids = pd.Index([f"{i:03}" for i in range(60)], name="id")
    data = pd.DataFrame(rng.normal(size=(60, 4)), ids, ["age", "mri_a", "mri_b", "pet_a"])
    data["site"] = rng.choice(["north", "south"], 60)
    data["u"] = data.mri_a + data.age + rng.normal(size=60)
    data["v"] = data.pet_a + rng.normal(size=60)
    data.loc[:"019", "pet_a"] = np.nan
    data.to_csv("data.csv")
    return data


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run
