import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def study():
    """Simulated by questions.R."""
    return pd.read_csv(Path(__file__).with_name("questions.csv"))


@pytest.fixture
def r_answers():
    return json.loads(Path(__file__).with_name("questions.json").read_text())
