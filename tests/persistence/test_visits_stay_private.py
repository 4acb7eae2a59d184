"""What a saved model holds when a subject has several rows."""

import numpy as np
import pandas as pd
import pytest

import multidiscom as md

pytestmark = pytest.mark.filterwarnings("ignore::multidiscom.DataWarning")


def cohort(visits, seed=0):
    """The first of 120 subjects is alone at a site. Rows are in order of visit."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(rng.normal(size=(120, 8)), columns=list("abcdefgh"))
    subject = np.tile(np.arange(120), visits)
    X = people.assign(alone=np.arange(120) == 0).astype(float).iloc[subject].reset_index(drop=True)
    return X, X.a.rename("y") + rng.normal(size=len(X)), subject, rng


@pytest.mark.parametrize("visits", [5, 20])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_column_that_one_subject_carries_has_no_covariances(visits, chunked):
    X, y, subject, _ = cohort(visits)
    if chunked:
        table = X.assign(y=y, id=subject)
        chunks = [table[start : start + 120] for start in range(0, len(X), 120)]
        model = md.MultiDISCOMCV().fit_chunks(chunks, "y", groups="id")
    else:
        model = md.MultiDISCOMCV().fit(X, y, groups=subject)
    covariance = model.predictor_model_.normal.block(np.arange(9))
    assert not covariance[8, :8].any() and covariance[0, :8].all()


def test_a_few_large_sites_keep_their_covariances():
    X, y, _, _ = cohort(1)
    model = md.MultiDISCOMCV(cv=3).fit(X.iloc[:, :8], y, groups=np.arange(120) % 3)
    assert model.predictor_model_.normal.block(np.arange(8)).all()


def test_a_column_or_pattern_that_one_subject_has_is_not_kept():
    X, y, subject, rng = cohort(20)
    X = X.assign(alone=np.where(subject == 0, 70 + rng.normal(size=len(X)), np.nan))
    model = md.MultiDISCOMCV().fit(X, y + 3 * X.alone.fillna(70), groups=subject)
    assert model.predictor_model_.mean[8] == 0
    assert len(model.result_.error_model.patterns) == 1


def test_no_knot_is_a_subjects_value():
    X, y, subject, _ = cohort(20)
    model = md.MultiDISCOMCV(shape="additive").fit(X, y + 2 * X.b**2, groups=subject)
    knots = np.concatenate([b.knots for b in model.predictor_model_.expansion.bases.values()])
    assert np.abs(knots[:, None] - X.to_numpy()[:120, :8].ravel()).min() > 1e-9
