"""The test of marginal epistasis."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from compute.mixed.polygenic import fit_variance_ratio
from compute.mixed.solvers import ExactSolver
from compute.pairwise import scan_marginal_epistasis, scan_pairs
from compute.pairwise.marginal import compute_quadratic_form_tail
from compute.pairwise.marginal_verdicts import control_marginal_fdr
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from testing.gwas import centre_dosages, compute_dense_grm, fit_pair_model
from testing.simulations.marginal import (
    THRESHOLD,
    build_randomized_test,
    judge_focal_variant,
    simulate_marginal_study,
)


def run_marginal_scan(dosages, trait, chroms):
    """Return the results for every variant, the null model and the dense kinship."""
    source, model = fit_pair_model(dosages, trait, chroms=chroms)
    variants = np.arange(len(chroms))
    kinship = Kinship.of(source, variants, chroms).to_dense(np.arange(len(trait)))
    return scan_marginal_epistasis(source, model, kinship, variants, chroms), model, kinship


def test_marginal_epistasis_equals_a_direct_dense_computation():
    rng = np.random.default_rng(8)
    dosages, chroms = simulate_sibships(rng, 3, 40, 30, 4), np.arange(120) // 40
    trait = simulate_trait(rng, dosages, 0.6)[0]
    results, model, kinship = run_marginal_scan(dosages, trait, chroms)
    variance_ratio = fit_variance_ratio(model.null_model.outcome, ExactSolver(kinship))[1]
    covariance = np.eye(120) + variance_ratio * kinship.compute_loco_matrix(NO_CHROMOSOME)
    precision = np.linalg.inv(covariance)
    for variant in (0, 50, 119):
        centred = centre_dosages(dosages[variant].astype(float))
        fixed = np.column_stack([np.ones(120), centred])
        coefficients = np.linalg.solve(fixed.T @ precision @ fixed, fixed.T @ precision)
        projection = precision - precision @ fixed @ coefficients
        loco_grm = compute_dense_grm(dosages[chroms != chroms[variant]])
        epistatic_grm = np.outer(centred, centred) * loco_grm * (1 - np.eye(120))
        residuals = projection @ trait
        expectation = trait @ residuals / 118 * np.trace(projection @ epistatic_grm)
        score = residuals @ epistatic_grm @ residuals - expectation
        variance = 2 * residuals**2 @ epistatic_grm**2 @ residuals**2
        assert results["z"][variant] == pytest.approx(score / np.sqrt(variance), rel=1e-5)


def test_a_quadratic_form_with_equal_weights_has_the_tail_of_a_chi_square():
    z = np.array([-1, 0.5, 3, 12, 40])
    expected = -stats.chi2.logsf(8 + 4 * z, 8) / np.log(10)
    actual = compute_quadratic_form_tail(z, np.full(8, 0.3))
    np.testing.assert_allclose(actual, expected, rtol=0.01, atol=0.002)


@pytest.mark.parametrize("cohort", ["unrelated", "families", "cross"])
def test_marginal_epistasis_is_calibrated_on_heteroscedastic_additive_traits(cohort):
    rng, chroms = np.random.default_rng(9), np.arange(600) // 60
    if cohort == "families":
        dosages = simulate_sibships(rng, 10, 60, 80, 5)
    else:
        cross_options = {"correlation": 0.97, "ploidy": 1, "maf": (0.5, 0.5)}
        options = cross_options if cohort == "cross" else {"correlation": 0.3}
        dosages = np.vstack([simulate_chromosome(rng, 60, 400, **options) for _ in range(10)])
    neglog10p = []
    for variance_variant in range(25):
        genetic_values = simulate_trait(rng, dosages, 0.5)[1]
        noise = rng.normal(size=400) * (0.4 + 0.4 * dosages[variance_variant])
        results, _, _ = run_marginal_scan(dosages, genetic_values + noise, chroms)
        neglog10p.append(results["neglog10p"])
    p_values = 10 ** -np.concatenate(neglog10p)
    assert 0.02 < (p_values < 0.05).mean() < 0.07
    assert (p_values < 0.001).mean() < 0.0025


def test_marginal_epistasis_detects_many_small_interactions_that_the_pair_scan_misses():
    rng, chroms = np.random.default_rng(10), np.arange(400) // 40
    dosages = rng.binomial(2, 0.4, (400, 1500)).astype(float)
    partner_score = rng.choice([-1, 1], 360) @ centre_dosages(dosages[40:]) / np.sqrt(360 * 0.48)
    trait = 0.9 * centre_dosages(dosages[7]) * partner_score + rng.normal(size=1500)
    results = run_marginal_scan(dosages, trait, chroms)[0].sort_values("neglog10p")
    assert results["variant"].iloc[-1] == 7
    assert results["neglog10p"].iloc[-1] > 6 > 4 > results["neglog10p"].iloc[-2]
    scan = scan_pairs(*fit_pair_model(dosages, trait), np.arange(400))
    assert not scan.pairs["significant"].any()


@pytest.mark.parametrize("cohort", ["unrelated", "families", "populations"])
def test_the_randomized_test_agrees_with_the_exact_one(cohort):
    rng, chroms = np.random.default_rng(11), np.arange(400) // 40
    frequencies = 0.4 + (cohort == "populations") * rng.normal(0, 0.1, (400, 2))
    dosages = rng.binomial(2, frequencies[:, np.arange(600) % 2]).astype(float)
    if cohort == "families":
        dosages = simulate_sibships(rng, 10, 40, 100, 6).astype(float)
    partner_score = simulate_trait(rng, dosages[40:], 0.9)[0]
    trait = simulate_trait(rng, dosages, 0.6)[0] + centre_dosages(dosages[0]) * partner_score
    dosages[rng.random(dosages.shape) < 0.02] = np.nan
    trait[-50:] = np.nan
    source, test = build_randomized_test(dosages, trait, chroms, rng.normal(size=(600, 2)))
    variants, dense_kinship = np.arange(0, 400, 25), test.grm.kinship.to_dense(test.grm.samples)
    expected = scan_marginal_epistasis(source, test.model, dense_kinship, variants, chroms)
    actual = test.scan_variants(source, variants, chroms)
    assert expected["neglog10p"][0] > 2
    assert np.std(actual["z"] - expected["z"]) < 0.15
    assert actual["z"][0] == pytest.approx(expected["z"][0], rel=0.05)
    tail = test.compute_neglog10p(expected["z"].to_numpy())
    np.testing.assert_allclose(tail, expected["neglog10p"], rtol=0.1, atol=0.05)


@pytest.mark.parametrize(
    ("cause", "expected_verdicts"),
    [
        ("epistasis", {"supported"}),
        ("polygenic modifier", {"supported"}),
        ("untyped cause", {"explained_by_additive", "confounded"}),
        ("effect in one population", {"confounded"}),
        ("heritable covariate", {"confounded"}),
        ("variance", {"unequal_variance"}),
        ("exponential scale", {"scale_dependent"}),
        ("link", {"scale_dependent"}),
    ],
)
def test_a_marginal_finding_gets_the_verdict_of_its_cause(cause, expected_verdicts):
    neglog10p, verdict = judge_focal_variant(
        *simulate_marginal_study(np.random.default_rng(0), cause)
    )
    assert neglog10p > THRESHOLD
    assert verdict in expected_verdicts


@pytest.mark.parametrize("seed", [2, 13])
def test_a_link_that_survives_the_rank_transform_is_not_supported(seed):
    study = simulate_marginal_study(np.random.default_rng(seed), "link")
    assert judge_focal_variant(*study)[1] == "scale_dependent"


def test_the_polygenic_score_agrees_with_explicit_leave_one_out_predictions():
    dosages, chroms, trait, _ = simulate_marginal_study(np.random.default_rng(0), "link", 300)
    test = build_randomized_test(dosages, trait, chroms)[1]
    covariance, residuals = np.linalg.inv(test.model.solve(np.eye(300))), trait - trait.mean()
    expected = []
    for sample in range(40):
        others = np.delete(np.arange(300), sample)
        weights = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, sample])
        expected.append(weights @ residuals[others])
    errors = test.predict_leave_one_out(residuals)[:40] - expected
    assert errors.std() < 0.1 * np.std(expected)


def test_marginal_verdicts_are_corrected_across_traits():
    tests = pd.DataFrame(
        [
            ("strong", "v1", 6, "v1", "supported", None),
            ("strong", "v2", 2, "v1", "supported", None),
            ("weak", "v1", 2, "v1", "supported", None),
            ("weak", "v2", 1.9, "v1", "supported", None),
            ("artifact", "v1", 9, "v1", "confounded", "covariates"),
            *[(f"null {index}", "v1", 0.3, None, None, None) for index in range(7)],
        ],
        columns=["trait", "variant", "neglog10p", "lead_variant", "verdict", "failed_check"],
    )
    judged = control_marginal_fdr(tests)
    # Two tests in each trait with a finding, ten traits, and the ranks 1 and 2.
    expected_q = [2e-6 * 10] * 2 + [2e-2 * 10 / 2] * 2 + [np.nan] * 8
    np.testing.assert_allclose(judged["q_value"], expected_q)
    assert judged["verdict"][:5].tolist() == [*["supported"] * 2, *["suggestive"] * 2, "confounded"]
    assert judged["failed_check"][2:5].tolist() == ["study_wide", "study_wide", "covariates"]
    assert control_marginal_fdr(tests[tests["trait"] == "weak"])["verdict"].eq("supported").all()
