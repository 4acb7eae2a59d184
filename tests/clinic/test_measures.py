"""The measures against R's, for fixed risks, and their influences against differences."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from multidiscom.families import Record
from multidiscom.performance.cohort import Cohort
from multidiscom.performance.curves import decision_curve
from multidiscom.performance.sampling import Sample
from multidiscom.performance.targets import TimedRisk

R = json.loads(Path(__file__).with_name("r_answers.json").read_text())
D = {name: np.array(values, float) for name, values in R["data"].items()}
ONES = np.ones(D["time"].size)


def timed(status, weight=ONES, horizon=R["horizon"], **marks):
    y, sample = (
        Record(D["time"], {"event": status} | marks),
        Sample(weight, np.arange(150), ONES, ONES),
    )
    ended = 1.0 * ((status == 1) & (D["time"] <= horizon))
    return TimedRisk("t", "", sample, ended, D["risk"], y, 0, horizon, -D["eta"])


@pytest.mark.parametrize(
    ("case", "status", "weight"),
    [("single", "any", ONES), ("competing", "status", ONES), ("weighted", "status", D["w"])],
)
def test_survival_measures_are_those_of_r(case, status, weight):
    target = timed(D[status], weight)
    found = target.skill() | target.calibration()
    for name, value in R[case]["estimates"].items():
        assert found[name].value == pytest.approx(value, abs=1e-8), name
    counted = target.sample._replace(copies=weight)
    for name, each in (("concordance", found["concordance"]), ("observed", target.actual())):
        assert counted.variance(each.influence) ** 0.5 == pytest.approx(R[case]["errors"][name])


def test_late_entry_and_strata_are_those_of_survival():
    target = timed(D["status"], D["w"], entry=D["entry"], strata=D["site"])
    assert target.actual().value == pytest.approx(R["late"]["observed"], abs=1e-9)
    assert target.skill()["concordance"].value == pytest.approx(R["late"]["c"], abs=1e-9)


def test_nothing_is_claimed_past_the_follow_up():
    status = np.where(D["time"] == D["time"].max(), 0, D["status"])
    target = timed(status, horizon=D["time"].max() + 1)
    found = target.skill() | target.calibration()
    assert [name for name, each in found.items() if not np.isnan(each.value)] == ["concordance"]


def test_net_benefit_by_hand():
    target = timed(D["any"], horizon=0.041)  # whoever is censored by then is so at the first time
    curve = decision_curve(target).set_index("threshold").loc[0.5]
    known = pd.Series(target.weight / target.weight.sum())
    gains = known * (2 * target.observed - 1)
    assert curve["model"] == pytest.approx(gains[D["risk"] >= 0.5].sum())
    assert curve["treat_all"] == pytest.approx(2 * target.observed.mean() - 1)


def test_every_influence_is_the_derivative_in_the_weights(every, clinic):
    X, Y = clinic.draw(1, 120)
    weight, way = np.random.default_rng(0).uniform(0.5, 2, (2, 120))
    cohort = Cohort(every.result_, every.schema_.align(X, Y, weight), 0.6)
    for target in (each for own in cohort.targets(cohort.rows).values() for each in own):
        moved = (target.sample._replace(weight=weight + h * way**3) for h in (0, 1e-4, -1e-4))
        each = (replace(target, sample=sample) for sample in moved)
        here, up, down = (t.skill() | t.calibration() for t in each)
        for name, found in here.items():
            slope = (up[name].value - down[name].value) / 2e-4
            assert found.influence @ way**3 == pytest.approx(slope, abs=1e-4), (target.name, name)
