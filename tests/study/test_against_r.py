"""The baselines against R's packages: live through rpy2, and from stored answers without R.

Running this file, with R and the packages installed, rewrites r_answers.json.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from multidiscom import study

HERE = Path(__file__).parent
PACKAGES = ("softImpute", "glmnet", "MRCE", "scout", "BlockMissingData")
SMALL = {"modality_sizes": (4, 4, 4), "group_sizes": 20, "n_responses": 2, "n_test": 0}
DATA = study.simulate(study.Design(**SMALL, rho=0.6), 1)
DATA.X[:] = DATA.X * np.arange(1, 13) + 5
Y_GAPS = np.where(np.arange(160).reshape(80, 2) % 17 == 0, np.nan, DATA.Y)
Y_FULL = np.nan_to_num(DATA.Y)
WEIGHTS = (0.8, 0.3, 0.9)
CALLS = {
    "soft_impute": (DATA.X, 0.5),
    "lasso": (DATA.X, Y_GAPS, 0.3),
    "imputed_mrce": (DATA.X, Y_FULL, 0.5, 0.3, 0.05),
    "discom": (DATA.X, Y_GAPS, DATA.modalities, np.array(WEIGHTS), 0.2),
}
MBI_DESIGN = study.Design(
    modality_sizes=(6, 6, 6), patterns=((0, 1, 2), (0, 1), (0, 2), (1, 2)), n_responses=1,
    covariance="exchangeable", correlation=0.4, noise=1, missing_responses=0,
)  # fmt: skip
MBI_DRAWS = [study.simulate(MBI_DESIGN, seed) for seed in range(10)]


def ask_r(name, *arguments):
    from rpy2 import robjects
    from rpy2.robjects import numpy2ri

    oracles = robjects.r["new.env"]()
    robjects.r["sys.source"](str(HERE / "oracles.R"), oracles)
    function = oracles[name]
    with (robjects.default_converter + numpy2ri.converter).context():
        return np.array(function(*arguments))


def stored(name):
    return np.array(json.loads((HERE / "r_answers.json").read_text())[name])


def live(name):
    return ask_r(name, *CALLS[name])


def oracles(*packages):
    return pytest.mark.parametrize(
        "r", [stored, pytest.param(live, marks=pytest.mark.r(*packages))]
    )


def assert_same_sparse(ours, theirs, atol):
    assert 0 < np.count_nonzero(theirs) < theirs.size
    assert_allclose(ours, theirs, atol=atol, rtol=0)


@oracles("softImpute")
def test_soft_impute_matches_softimpute(r):
    ours = study.SoftImputer(0.5, tol=1e-12).fit_transform(DATA.X)
    assert_allclose(ours, r("soft_impute"), atol=1e-6, rtol=0)
    assert np.abs(ours - study.SoftImputer(1).fit_transform(DATA.X)).max() > 1


@oracles("glmnet")
def test_lasso_matches_glmnet(r):
    model = study.Lasso(lambdas_b=[0.3]).fit(DATA.X, Y_GAPS)
    assert_same_sparse(model.coef_, r("lasso")[:, 1:], 1e-6)
    assert_allclose(model.intercept_, r("lasso")[:, 0], atol=1e-5, rtol=0)


@oracles("softImpute", "MRCE")
def test_imputed_mrce_matches_softimpute_then_mrce(r):
    model = study.ImputedMRCE(
        shrinkages=[0.5],
        imputer_tol=1e-12,
        lambdas_b=[0.3],
        lambdas_c=[0.05],
        penalize_diagonal=False,
    ).fit(DATA.X, Y_FULL)
    coef, precision = np.hsplit(r("imputed_mrce"), [12])
    assert_same_sparse(model.coef_, coef, 1e-5)
    assert precision[0, 1] != 0
    assert_allclose(model.precision_, precision, atol=1e-5, rtol=0)


@oracles("scout")
def test_discom_matches_crossprodlasso(r):
    model = study.DISCOM(modalities=DATA.modalities, covariance_weights=WEIGHTS, lambdas_b=[0.2])
    # scout computes in single precision.
    assert_same_sparse(model.fit(DATA.X, Y_GAPS).coef_, r("discom"), 1e-5)


def mbi_metrics(estimates):
    rows = [study.coefficient_metrics(b, d.coef) for b, d in zip(estimates, MBI_DRAWS, strict=True)]
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def test_mbi_is_level_with_blockmissingdata():
    # BlockMissingData adds noise to its gradient, so single fits cannot be compared.
    ours = mbi_metrics([study.MBI(criterion="bic").fit(d.X, d.Y).coef_ for d in MBI_DRAWS])
    theirs = mbi_metrics(stored("mbi"))
    assert theirs["error"] < 0.5 * np.sqrt(3)
    assert all(ours[name] <= theirs[name] for name in ours)


if __name__ == "__main__":
    from rpy2 import robjects

    answers = {name: live(name) for name in CALLS}
    answers["mbi"] = np.array([ask_r("mbi", d.X, d.Y) for d in MBI_DRAWS])
    versions = {name: robjects.r(f'format(packageVersion("{name}"))')[0] for name in PACKAGES}
    rounded = {name: answer.round(9).tolist() for name, answer in answers.items()}
    (HERE / "r_answers.json").write_text(json.dumps({"versions": versions, **rounded}) + "\n")
