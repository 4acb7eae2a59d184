"""Each check passes for the package's estimator, and fails for a wrong one."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from multidiscom import study
from multidiscom.moments import frobenius_weights, pairwise_moments
from multidiscom.study import theory

SIZES = (1600, 25600)


def at_the_rate(errors):
    return theory.slopes(errors).between(-0.62, -0.38)


def mean_imputed(fit):
    return lambda data: fit(replace(data, X=np.nan_to_num(data.X)))


def test_proposition_2_1_weights_lower_the_frobenius_risk():
    def risk(weights):
        return theory.frobenius_risk(study.Design(modality_sizes=(15, 15, 15)), 8, weights)

    def complement(*data):
        return tuple(1 - weight for weight in frobenius_weights(*data))

    plain, optimal = risk(lambda *data: (1, 1, 1)), risk(frobenius_weights)
    assert (optimal < 0.9 * plain).all()
    assert not (risk(complement) < 0.9 * plain).any()


def test_theorem_3_1_moments_converge_at_the_rate():
    def zero_filled(X, Y, *settings):
        return pairwise_moments(np.nan_to_num(X), Y, *settings)

    assert at_the_rate(theory.moment_errors((100, 6400), 16)).all()
    assert not at_the_rate(theory.moment_errors((100, 6400), 2, zero_filled)).any()


def test_theorem_3_4_estimates_converge_at_the_rate():
    assert at_the_rate(theory.estimation_errors(SIZES, 4)).all()
    assert not at_the_rate(
        theory.estimation_errors(SIZES, 1, mean_imputed(theory.fit_at_rate))
    ).any()


def test_theorem_3_5_signs_are_recovered_where_a5_holds():
    def recovery(design, *fit):
        return theory.sign_recovery(design, [25600], 3, *fit).iloc[0]

    holds, fails = recovery(theory.CORRELATED), recovery(theory.CONFOUNDED)
    # For s equicorrelated active predictors the norm is s r / (1 + (s - 1) r).
    assert abs(holds["a5"] - 0.9 / 1.6) < 1e-10
    assert holds["recovered"] == 1
    assert fails["a5"] > 1
    assert fails["recovered"] == 0
    assert recovery(theory.CORRELATED, mean_imputed(theory.fit_for_signs))["recovered"] == 0


def test_toy_example_weighting_hurts_when_rho_has_the_sign_of_the_coefficients_product():
    # Separate lassos are biased by b = λ sign(B) / 2. Two-step ones are biased by C⁻¹ b, where
    # C⁻¹ is the error covariance plus b b'. Here b = (±1/4, 1/4), so b'b = 1/8.
    root = np.sqrt(50_000)
    options = {"truths": [[[0, 0], [b * root, 3.5 * root]] for b in (2, -2)], "lambda_b": root / 2}
    errors = study.toy_example(50_000, 1, [-0.9, 0.9], **options).groupby("method")["error"]
    bias = np.sqrt(1 / 8)
    assert_allclose(errors.get_group("Separate") / root, bias, atol=0.015)
    factor = 1 + 1 / 8 + np.array([-0.9, 0.9, 0.9, -0.9])
    assert_allclose(errors.get_group("Two-step") / root, bias * factor, atol=0.02)


def test_toy_example_two_step_falls_behind_and_the_joint_fit_does_not():
    errors = study.toy_example(50, 100, [-0.9], truths=[[[0, 0], [2, 3.5]]])
    error = errors.groupby("method")["error"].mean()
    assert error["Two-step"] > max(error["Separate"], error["Joint"]) + 0.1
