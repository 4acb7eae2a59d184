"""Standard errors of a stratified survey."""

import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

import multidiscom as md


@pytest.fixture
def survey(study):
    X, Y = study[["age", "dose", "marker"]], study[["y", "ill", "days", "died"]]
    model = md.MultiDISCOM(0.3, families={"days": md.Survival("died"), "ill": "binary"}, tol=0.01)
    design = {"sample_weight": study.w, "groups": study.psu, "strata": study.stratum}
    return (model.fit(X, Y), X, Y), design


@pytest.mark.parametrize("rows", ["all", "domain"])
def test_they_are_those_of_the_survey_package(survey, study, r_answers, rows):
    given, design = survey
    if rows == "domain":  # three strata lose a whole unit
        design["sample_weight"] = study.w * ((study.stratum > 3) | (study.psu == 1))
    found = md.infer(*given, **design)
    for response, errors in r_answers["surveys"][rows].items():
        own = found.std_error[found.response == response]
        assert_allclose(own, errors, 0.05 if response == "days" else 1e-3)


def test_every_call_agrees(survey):
    given, design = survey
    row = md.infer(*given, **design).iloc[3]
    assert row.upper - row.estimate >= t.ppf(0.975, 24 - 12) * row.std_error * (1 - 1e-9)
    assert md.joint_test(*given, "dose", "y", **design).p_value[0] == pytest.approx(row.p_value)
    assert md.effect_covariance(*given, **design).iloc[3, 3] == pytest.approx(row.std_error**2)
    assert md.contrast(*given, "dose", [1, 2], **design).p_value[0] == pytest.approx(row.p_value)


def test_a_stratum_needs_two_units(survey, study):
    given, design = survey
    with pytest.raises(md.InputError, match="strata 5 have one group"):
        md.infer(*given, **design | {"groups": study.psu.mask(study.stratum == 5, 1)})
    with pytest.raises(md.InputError, match="strata has no label"):
        md.infer(*given, **design | {"strata": study.stratum.mask(study.stratum == 5)})
