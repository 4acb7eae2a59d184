import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from multidiscom import study
from multidiscom.exceptions import InputError, SizeError
from multidiscom.study.block_imputation import BlockImputer
from multidiscom.study.mbi import stack_groups
from multidiscom.study.scad import descend, scad_path

PAIRS = ((0, 1), (0, 2), (1, 2))


def draw(patterns, size, modality_sizes=(2, 2, 2)):
    design = study.Design(
        modality_sizes, patterns, size, n_responses=1, covariance="exchangeable",
        correlation=0.5, noise=1, missing_responses=0,
    )  # fmt: skip
    return study.simulate(design, 0)


def test_a_pattern_is_imputed_once_per_donor_from_what_they_share():
    data = draw(((0, 1, 2), *PAIRS), 40)
    imputer = BlockImputer(data.X, data.modalities)
    groups = stack_groups(imputer, data.X, data.Y[:, 0])
    assert [len(group.tables) for group in groups] == [1, 3, 3, 3]
    Z = (data.X - np.nanmean(data.X, axis=0)) / np.nanstd(data.X, axis=0)
    for table, shared in zip(groups[1].tables, ([0, 1, 2, 3], [0, 1], [2, 3]), strict=True):
        donors = Z[~np.isnan(Z[:, [*shared, 4, 5]]).any(axis=1)]
        regression = LinearRegression().fit(donors[:, shared], donors[:, 4:])
        assert_allclose(table[:, 4:6], regression.predict(Z[40:80, shared]))


def test_whitened_equations_give_the_gmm_objective_when_no_component_is_dropped():
    data = draw(((0, 1, 2), *PAIRS), 2000)
    group = stack_groups(BlockImputer(data.X, data.modalities), data.X, data.Y[:, 0])[1]

    def equations(coef):
        pairs = zip(group.tables, group.shared, strict=True)
        return np.hstack(
            [t[:, :-1][:, s] * (t[:, -1] - t[:, :-1] @ coef)[:, None] for t, s in pairs]
        )

    pilot, coef = data.coef[0], np.linspace(-1, 1, 6)
    g, W = equations(coef).mean(axis=0), equations(pilot).T @ equations(pilot) / 2000
    system = group.whitened(pilot)
    assert np.sum((system @ np.append(-coef, 1)) ** 2) == pytest.approx(g @ np.linalg.solve(W, g))


def test_fewer_components_than_rows_are_kept():
    data = draw(((0, 1, 2), *PAIRS), (80, 12, 12, 12), (8, 8, 8))
    group = stack_groups(BlockImputer(data.X, data.modalities), data.X, data.Y[:, 0])[1]
    assert 0 < len(group.whitened(data.coef[0])) < 12


@pytest.mark.parametrize("seed", range(5))
def test_scad_descent_reaches_a_stationary_point(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((60, 20)) * rng.uniform(0.4, 1.5, 20)
    gram = X.T @ X / 60
    target, coef, penalty = gram @ np.linspace(-1.5, 1.5, 20), np.zeros(20), 0.25
    descend(gram, target.copy(), coef, penalty, 1e-12)
    slope = np.clip((3.7 * penalty - np.abs(coef)) / 2.7, 0, penalty)
    pull, active = target - gram @ coef, coef != 0
    assert 0 < active.sum() < 20
    assert (slope == 0).any()
    assert_allclose(pull[active], (np.sign(coef) * slope)[active], atol=1e-9)
    assert (np.abs(pull[~active]) <= penalty).all()


def test_the_weights_follow_the_coefficients():
    # Squared Pearson residuals of counts: the weights move with b, and so does the solution.
    y = np.array([2.0, 4.0, 12.0])
    x, asked = np.array([1.0, 3.0, 2.0]), []

    def system(b):
        asked.append(b[0])
        return np.column_stack([x, y]) / np.sqrt(x * max(b[0], 0.1))[:, None]

    *_, last = scad_path(system, np.array([0.5]), 3)
    assert last[0] == pytest.approx(y.sum() / x.sum(), rel=0.02)
    assert last[0] == pytest.approx(asked[-1], rel=0.02)


def test_every_predictor_can_be_kept():
    X = np.random.default_rng(0).normal(size=(300, 7))
    assert_allclose(study.MBI(criterion="bic").fit(X[:, 1:], X.sum(axis=1)).coef_, 1, atol=0.2)


def test_consistent_with_no_complete_row():
    data = draw(PAIRS, 5000)
    coef = study.MBI(criterion="bic").fit(data.X, data.Y).coef_
    assert_allclose(coef, data.coef, atol=0.1)


def test_blocks_wider_than_their_donors_are_imputed_by_lasso():
    data = draw(((0, 1), (0,)), (25, 100), (30, 3))
    model = study.MBI().fit(data.X, data.Y)
    imputed = model.imputer_.transform(np.where(data.modalities == 1, np.nan, data.X_test))
    assert np.mean((imputed - data.X_test)[:, 30:] ** 2) < 0.9
    assert model.coef_[0, 0] > 0.5


def test_says_why_it_cannot_run():
    data = draw(((0,), (1,), (2,)), 30)
    with pytest.raises(InputError, match="There is none"):
        study.MBI().fit(data.X, data.Y)
    with pytest.raises(SizeError, match="2000 predictors"):
        study.MBI().fit(np.ones((10, 2001)), np.arange(10))
