"""Tests of the one- and two-QTL scans against direct regression, and of their permutations."""

import numpy as np
import pytest

from compute.core.chunks import Runner
from compute.qtl.kinship import AlleleSharing
from compute.qtl.pairs import scan_qtl_pairs
from compute.qtl.peaks import estimate_class_means, find_peaks
from compute.qtl.permutations import (
    compute_permutation_p,
    compute_permutation_threshold,
    draw_permutations,
    stratify_samples,
)
from compute.qtl.scan import scan_genome
from compute.stats.logistic import fit_logistic
from testing.simulations.crosses import build_outcome, compute_all_probabilities, simulate_cross

SAMPLE_COUNT = 120


@pytest.fixture(scope="module")
def chromosomes():
    rng = np.random.default_rng(0)
    cross = simulate_cross(rng, "f2", SAMPLE_COUNT, chromosome_count=3, length_cm=40, missing=0.1)
    return compute_all_probabilities(cross, 5, with_transitions=True)


def compute_rss(trait, *columns):
    design = np.column_stack(columns)
    return np.sum((trait - design @ np.linalg.lstsq(design, trait)[0]) ** 2)


def compute_lod(trait, basis, predictors):
    ratio = compute_rss(trait, basis) / compute_rss(trait, basis, predictors)
    return len(trait) / 2 * np.log10(ratio)


def draw_free_permutations(count, sample_count=SAMPLE_COUNT):
    return draw_permutations(np.zeros(sample_count, np.int64), count, seed=1)


def test_lod_scores_and_permuted_maxima_equal_direct_regression(chromosomes):
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(SAMPLE_COUNT, 2))
    values = covariates[:, 0] + chromosomes[1].values[3, :, 2] + rng.normal(size=SAMPLE_COUNT)
    values[:7] = np.nan
    outcome = build_outcome(values, covariates)
    permutations = draw_free_permutations(3, len(outcome.samples))
    scan = scan_genome(chromosomes, [outcome], permutations, sharing=None, runner=Runner())[0][1]

    residuals = outcome.values - outcome.basis @ (outcome.basis.T @ outcome.values)
    expected = [
        [compute_lod(trait, outcome.basis, values[7:]) for values in chromosomes[1].values]
        for trait in (outcome.values, *residuals[permutations.T])
    ]
    np.testing.assert_allclose(scan.lod, expected[0])
    np.testing.assert_allclose(scan.permuted_maxima, np.max(expected[1:], axis=1), atol=1e-4)


def test_logistic_lod_scores_and_permuted_maxima_equal_direct_fits(chromosomes):
    rng = np.random.default_rng(2)
    covariates = rng.normal(size=(SAMPLE_COUNT, 1))
    cases = covariates[:, 0] + chromosomes[0].values[2, :, 0] > rng.logistic(size=SAMPLE_COUNT)
    outcome, permutations = (
        build_outcome(cases, covariates, is_binary=True),
        draw_free_permutations(8),
    )
    scan = scan_genome(chromosomes, [outcome], permutations, sharing=None, runner=Runner())[0][0]

    null = fit_logistic(outcome.basis, outcome.values).log_likelihood
    orders = np.arange(SAMPLE_COUNT), *np.argsort(permutations, axis=0).T
    log_likelihoods = [
        [
            fit_logistic(np.c_[outcome.basis, values[order, 1:]], outcome.values).log_likelihood
            for values in chromosomes[0].values
        ]
        for order in orders
    ]
    expected = (np.array(log_likelihoods) - null) / np.log(10)
    np.testing.assert_allclose(scan.lod, expected[0], atol=1e-5)
    # Not every position is refitted, which can lower a maximum that is far below any threshold.
    maxima = expected[1:].max(axis=1)
    np.testing.assert_allclose(scan.permuted_maxima[maxima > 1], maxima[maxima > 1], atol=1e-5)
    np.testing.assert_allclose(scan.permuted_maxima, maxima, atol=0.1)


def test_a_fully_penetrant_locus_reaches_the_largest_possible_lod_score():
    cross = simulate_cross(np.random.default_rng(3), "bc", 100, chromosome_count=1)
    cases = cross.chromosomes[0].calls[4]
    outcome, permutations = build_outcome(cases, is_binary=True), draw_free_permutations(0, 100)
    probabilities = compute_all_probabilities(cross, 0)
    scan = scan_genome(probabilities, [outcome], permutations, sharing=None, runner=Runner())[0][0]
    expected = -np.log10(np.where(cases, cases.mean(), 1 - cases.mean())).sum()
    assert (scan.lod.argmax(), scan.lod.max()) == (4, pytest.approx(expected, abs=1e-3))


@pytest.mark.parametrize("model", ["linear", "mixed", "logistic"])
def test_thresholds_are_calibrated_for_skewed_traits_with_a_covariate(chromosomes, model):
    rng, trait_count = np.random.default_rng(4), 150
    covariates = rng.normal(size=(SAMPLE_COUNT, 1))
    traits = covariates.T + rng.lognormal(size=(trait_count, SAMPLE_COUNT))
    is_binary = model == "logistic"
    outcomes = [
        build_outcome(trait > 2 if is_binary else trait, covariates, is_binary=is_binary)
        for trait in traits
    ]
    sharing = AlleleSharing.from_probabilities(chromosomes) if model == "mixed" else None
    permutations = draw_free_permutations(19)
    p_values = [
        compute_permutation_p(
            max(scan.lod.max() for scan in scans),
            np.max([scan.permuted_maxima for scan in scans], axis=0),
        )
        for scans in scan_genome(
            chromosomes, outcomes, permutations, sharing=sharing, runner=Runner()
        )
    ]
    assert np.mean(np.less_equal(p_values, 0.05)) < 0.11
    assert np.mean(p_values) == pytest.approx(0.525, abs=0.08)


def test_pair_scan_equals_direct_regression_on_joint_probabilities(chromosomes):
    rng = np.random.default_rng(5)
    values = 2 * chromosomes[0].values[2, :, 0] * chromosomes[2].values[4, :, 1]
    outcome = build_outcome(values + rng.normal(size=SAMPLE_COUNT))
    permutations = draw_free_permutations(1)
    scans = scan_qtl_pairs(chromosomes, outcome, permutations, runner=Runner())
    assert [(scan.first, scan.second) for scan in scans][:4] == [(0, 0), (0, 1), (0, 2), (1, 1)]

    for scan in scans[0], scans[2]:
        first, second = chromosomes[scan.first], chromosomes[scan.second]
        for column, trait in enumerate((outcome.values, outcome.values[permutations[:, 0]])):
            full, additive = np.full((2, *scan.full.shape), np.nan)
            for a, b in np.argwhere(~np.isnan(scan.full)):
                joint = first.values[a][:, :, None] * second.values[b][:, None]
                if first is second:
                    joint = first.values[a][:, :, None] * np.eye(3)
                    for transition in first.transitions[a:b]:
                        joint = joint @ transition
                full[a, b] = compute_lod(trait, outcome.basis, joint.reshape(-1, 9))
                margins = np.c_[first.values[a], second.values[b]]
                additive[a, b] = compute_lod(trait, outcome.basis, margins)
            if column == 0:
                np.testing.assert_allclose([scan.full, scan.additive], [full, additive], atol=1e-3)
            singles = [*first.values, *second.values]
            one = max(compute_lod(trait, outcome.basis, values) for values in singles)
            full, add = np.nanmax(full), np.nanmax(additive)
            expected = [full, add, full - add, full - one, add - one]
            np.testing.assert_allclose(scan.maxima[:, column], expected, atol=1e-3)


def test_strata_follow_genotyping_density_and_sex():
    rng = np.random.default_rng(6)
    is_dense, is_male = np.arange(100) < 30, np.arange(100) % 2
    rates = np.where(is_dense, 0.9, 0.3) + rng.uniform(-0.05, 0.05, 100)
    strata = stratify_samples(rates, is_male)
    np.testing.assert_equal(strata, 2 * is_dense + is_male)
    assert not stratify_samples(rates[30:], np.zeros(70, np.int64)).any()

    permutations = draw_permutations(strata, 5, seed=1)
    assert (strata[permutations] == strata[:, None]).all()
    assert (np.sort(permutations, axis=0) == np.arange(100)[:, None]).all()


def test_a_statistic_is_above_the_threshold_exactly_when_its_p_value_is_small():
    maxima, statistics = np.arange(1.0, 100), np.arange(90, 101, 0.5)
    threshold = compute_permutation_threshold(maxima, 0.05)
    assert threshold == pytest.approx(95, abs=1e-3)
    np.testing.assert_equal(
        statistics > threshold, compute_permutation_p(statistics, maxima) <= 0.05
    )
    assert np.isnan(compute_permutation_threshold(maxima[:18], 0.05))


def test_peak_drop_separates_only_peaks_with_a_deep_valley():
    positions, lod = np.arange(9.0), np.array([0, 6, 9, 7, 8, 2, 5, 7, 1.0])
    assert [peak.index for peak in find_peaks(positions, lod, lod_drop=1.5)] == [2]
    peaks = find_peaks(positions, lod, lod_drop=1.5, threshold=3, peak_drop=3)
    assert [(peak.index, peak.lod_interval) for peak in peaks] == [(2, (1, 5)), (7, (6, 8))]


def test_class_means_equal_group_means_and_hide_small_groups():
    rng = np.random.default_rng(7)
    cross = simulate_cross(rng, "f2", 80, chromosome_count=1)
    calls, values = cross.chromosomes[0].calls[0], rng.normal(size=80)
    probabilities = compute_all_probabilities(cross, 0, error_rate=1e-12)[0]
    means = estimate_class_means(probabilities, 0, build_outcome(values))
    assert means["genotype"].tolist() == ["AA", "AB", "BB"]
    np.testing.assert_allclose(means["mean"], [values[calls == code].mean() for code in range(3)])

    values[np.flatnonzero(calls == 0)[2:]] = np.nan
    means = estimate_class_means(probabilities, 0, build_outcome(values))
    assert means["mean"].isna().tolist() == [True, False, True]
