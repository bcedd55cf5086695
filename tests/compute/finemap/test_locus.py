"""Fine-mapping against a slow reference, its coverage, and the check of an LD reference."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from compute.calls import Calls
from compute.finemap.colocalisation import Signal, colocalise_signals
from compute.finemap.locus import LocusGenotypes, finemap_locus
from compute.finemap.mismatch import find_reference_mismatch
from compute.genotypes.blocks import InMemoryGenotypes, impute_mean_dosage
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships
from testing.simulations.sparse import simulate_mosaics

FOUNDERS = simulate_chromosome(
    np.random.default_rng(0), 150, 300, correlation=0.97, maf=(0.3, 0.33)
)
DOSAGES = simulate_mosaics(np.random.default_rng(1), FOUNDERS, 1500)
CALLS = Calls.from_dosages(DOSAGES)


def simulate_locus(seed, causal_count):
    rng = np.random.default_rng(seed)
    causal = rng.choice(150, causal_count, replace=False)
    trait = rng.choice([-0.4, 0.4], causal_count) @ DOSAGES[causal] + rng.normal(size=1500)
    null_model = fit_nulls(trait[:, None]).fitted[0].build_null_model(0)
    return trait, causal, LocusGenotypes(CALLS, null_model)


def fit_reference_pips(x, y, effect_count):
    """Algorithm 1 of Wang et al., on individual data and with a general-purpose optimizer."""
    x, y = stats.zscore(x), y - y.mean()
    alpha, mean, square = np.zeros((3, effect_count, x.shape[1]))
    residual_variance = y.var()
    for _ in range(30):
        for effect in range(effect_count):
            residuals = y - x @ np.delete(alpha * mean, effect, axis=0).sum(axis=0)
            beta, variance = x.T @ residuals / len(y), residual_variance / len(y)

            def compute_log_bfs(log_prior, beta=beta, variance=variance):
                total = variance + np.exp(log_prior)
                return (beta**2 * (1 / variance - 1 / total) - np.log(total / variance)) / 2

            log_prior = optimize.minimize_scalar(
                lambda value: -special.logsumexp(compute_log_bfs(value)), bounds=(-12, 2)
            ).x
            shrinkage = 1 / (1 + variance / np.exp(log_prior))
            alpha[effect], mean[effect] = (
                special.softmax(compute_log_bfs(log_prior)),
                shrinkage * beta,
            )
            square[effect] = mean[effect] ** 2 + shrinkage * variance
        fits = x @ (alpha * mean).T
        rss = (
            np.sum((y - fits.sum(axis=1)) ** 2) - np.sum(fits**2) + len(y) * np.sum(alpha * square)
        )
        residual_variance = rss / (len(y) - 1)
    return 1 - np.prod(1 - alpha, axis=0)


def test_pips_equal_those_of_a_slow_reference():
    trait, _, locus = simulate_locus(2, 2)
    effects, sets = finemap_locus(locus, effect_count=2)
    assert len(sets) == 2
    expected = fit_reference_pips(DOSAGES.T.astype(float), trait, 2)
    np.testing.assert_allclose(effects.pips, expected, atol=0.003)
    for each in sets:
        purity = np.abs(np.corrcoef(DOSAGES[each.variants])).min()
        assert each.purity == pytest.approx(purity)


def test_sets_cover_their_causal_variant_and_null_traits_have_none():
    is_covered = []
    for seed in range(40):
        _, causal, locus = simulate_locus(seed, 1 + seed % 2)
        is_covered += [np.isin(causal, each.variants).any() for each in finemap_locus(locus)[1]]
    assert len(is_covered) >= 50
    assert np.mean(is_covered) >= 0.9
    assert not any(finemap_locus(simulate_locus(seed, 0)[2])[1] for seed in range(10))


@pytest.mark.parametrize("is_binary", [False, True])
def test_operator_equals_the_score_correlations_of_relatives_with_missing_calls(is_binary):
    rng = np.random.default_rng(3)
    dosages = simulate_sibships(rng, 4, 40, 40, 5)
    trait = np.repeat(rng.normal(size=40), 5) + rng.normal(size=200)
    source, chroms = InMemoryGenotypes(Calls.from_dosages(dosages)), np.arange(160) // 40
    models = fit_nulls(
        (trait > 0 if is_binary else trait)[:, None].astype(float),
        rng.normal(size=(200, 1)),
        binary=[0] * is_binary,
        kinship=Kinship.of(source, np.arange(160), chroms),
    )
    null_model = models.fitted[0].build_null_model(0)
    called = np.where(rng.random((40, 200)) < 0.05, np.nan, dosages[:40])
    locus = LocusGenotypes(Calls.from_dosages(called), null_model)
    covariance = null_model.compute_score_covariance(impute_mean_dosage(called).T)
    correlations = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    effects = rng.normal(size=40)
    np.testing.assert_allclose(
        locus.multiply_correlations(effects), correlations @ effects, atol=1e-8
    )


def test_reference_check_passes_the_same_population_and_fails_other_ld_or_a_swapped_allele():
    rng = np.random.default_rng(4)
    matched = simulate_mosaics(rng, FOUNDERS, 500)
    diverged = simulate_mosaics(rng, FOUNDERS[:, :5], 500)
    outcomes = []
    for seed in range(10):
        _, _, locus = simulate_locus(seed, 2)
        z = locus.compute_scores(locus.null_model.residuals / locus.null_model.residuals.std())
        swapped = np.where(np.arange(150) == np.argsort(np.abs(z))[-2], -z, z)
        cases = (z, matched), (z, diverged), (swapped, matched)
        outcomes.append([find_reference_mismatch(*case) is not None for case in cases])
    false_alarms, diverged_count, swapped_count = np.sum(outcomes, axis=0)
    assert false_alarms == 0
    assert diverged_count >= 7
    assert swapped_count >= 9
    eaf = DOSAGES.mean(axis=1) / 2
    assert find_reference_mismatch(z, matched, 1 - eaf) is None
    signs = np.resize([1, -1], len(z))
    assert find_reference_mismatch(signs * z, signs[:, None] * matched, eaf) is None
    assert "another population" in find_reference_mismatch(0 * z, diverged, eaf)


def test_colocalisation_equals_enumeration_and_needs_the_signal_among_the_shared_variants():
    first, second = np.array([20.0, 19, 3, 0]), np.array([1.0, 15, 18, 12])
    signs = np.ones(4)
    comparison = colocalise_signals(
        Signal(first, signs), Signal(second, signs), np.arange(4), -signs
    )
    priors = np.where(np.eye(4), 5e-6, 1e-8)
    weights = priors * np.exp(first[:, None] + second)
    total = 1 + 1e-4 * np.exp([first, second]).sum() + weights.sum()
    assert comparison.pp_h4 == pytest.approx(weights.trace() / total, abs=1e-4)
    assert comparison.pp_h3 == pytest.approx((weights.sum() - weights.trace()) / total, abs=1e-4)
    assert (comparison.best_variant, comparison.direction) == (1, -1)
    without_peak = np.array([0, 1, -1, 3])
    assert (
        colocalise_signals(Signal(first, signs), Signal(second, signs), without_peak, signs) is None
    )


def test_locus_without_any_signal_is_no_mismatch():
    dosages = np.random.default_rng(0).binomial(2, 0.4, (5, 200)).astype(float)
    assert find_reference_mismatch(np.zeros(5), dosages) is None
