"""The single-index test: its null distribution against resampling, its calibration and power."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.calls import Calls
from compute.coordinated import CoordinatedTrait, ScoreVariants, single_index
from compute.coordinated.evidence import control_verdicts_across_traits
from compute.coordinated.index_model import fit_index_model
from compute.core.errors import UntestableError
from compute.genotypes.blocks import InMemoryGenotypes
from compute.simulation.genotypes import simulate_chromosome
from testing.simulations.coordinated import build_outcome, standardize_rows


def run_test(trait, dosages, weights, families=None):
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    means = np.nanmean(dosages, axis=1, dtype=float)
    variants = ScoreVariants(source, means, np.arange(len(weights)), weights[:, None])
    no_covariates = np.empty((len(trait), 0))
    prepared = CoordinatedTrait(build_outcome(trait, no_covariates), no_covariates, families)
    score = weights @ np.nan_to_num(dosages - means[:, None])
    return single_index.run_single_index_test(prepared, score, variants, 0)


def test_moment_matching_agrees_with_resampled_signs():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(12, 12)) * np.geomspace(1, 0.1, 12)[:, None]
    centred = rng.standard_t(8, (300, 12))
    scores = (centred - centred.mean(axis=0) + 0.11) @ mixing
    chunks = [(chunk, np.zeros(len(chunk))) for chunk in np.split(scores, [100])]
    ratio, neglog10p = single_index.compute_sign_flip_test(iter(chunks))

    resampled = np.sum((rng.choice([-1.0, 1.0], (40_000, 300)) @ scores) ** 2, axis=1)
    observed = np.sum(scores.sum(axis=0) ** 2)
    expected_p = np.mean(resampled >= observed)
    assert 0.002 < expected_p < 0.1
    assert 10**-neglog10p == pytest.approx(expected_p, rel=0.2)
    assert ratio == pytest.approx(observed / resampled.mean(), rel=0.02)


def test_index_model_separates_effects_inside_and_outside_the_link():
    rng = np.random.default_rng(1)
    score, inside, outside, noise = rng.normal(size=(4, 4000))
    index = 0.8 * score + 0.6 * inside
    trait = 2 * np.tanh(index) + 0.5 * outside + 0.3 * noise
    model = fit_index_model(trait, score, np.column_stack([inside, outside]))
    assert np.corrcoef(model.index, index)[0, 1] > 0.995
    assert np.corrcoef(model.slope, np.cosh(index) ** -2)[0, 1] > 0.97


def test_pvalues_are_uniform_for_a_noisy_link_with_ld_and_twins():
    rng, families = np.random.default_rng(2), np.arange(1600) // 2
    dosages = simulate_chromosome(rng, 100, 800, correlation=0.8, maf=(0.2, 0.5))[:, families]
    pvalues, unclustered_pvalues = [], []
    for _ in range(60):
        effects = rng.normal(size=100)
        trait = np.exp(0.7 * standardize_rows(effects @ dosages)) + rng.normal(size=800)[families]
        weights = effects + rng.normal(0, 0.5, 100)
        pvalues.append(10 ** -run_test(trait, dosages, weights, families).neglog10p)
        if len(unclustered_pvalues) < 10:
            unclustered_pvalues.append(10 ** -run_test(trait, dosages, weights).neglog10p)
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert np.median(unclustered_pvalues) < 0.05


def test_interacting_pathways_are_detected_on_any_scale_and_in_any_chunk_size(monkeypatch):
    rng = np.random.default_rng(3)
    dosages = simulate_chromosome(rng, 100, 3000, correlation=0, maf=(0.2, 0.5))
    weights = np.append(0.8, rng.choice([-0.12, 0.12], 99))
    effects = weights[:, None] * (dosages - dosages.mean(axis=1, keepdims=True))
    product = effects[1::4].sum(axis=0) * effects[2::4].sum(axis=0)
    trait = effects.sum(axis=0) + 3 * product + rng.normal(0, 0.6, 3000)
    dosages[rng.random(dosages.shape) < 0.01] = np.nan
    families = rng.integers(2000, size=3000)
    result = run_test(trait, dosages, weights, families)
    assert result.neglog10p > 4
    assert (result.n_large, result.n_tested) == (1, 99)
    monkeypatch.setattr(single_index, "_SAMPLES_PER_CHUNK", 700)
    chunked = run_test(np.exp(trait), dosages, weights, families)
    assert chunked.neglog10p == pytest.approx(result.neglog10p, rel=1e-3)

    with pytest.raises(UntestableError, match="fewer than 30 unrelated families"):
        run_test(trait, dosages, weights, families % 10)
    with pytest.raises(UntestableError, match="fewer than 5 variants of small effect"):
        run_test(trait, dosages[:10], weights[:10])


def test_supported_is_controlled_across_traits():
    rows = [("supported", 1e-9, 1e-4), ("supported", 1e-9, 0.03), ("scale_dependent", 1e-9, None)]
    rows += [("not_significant", 0.5, 0.001)] * 7 + [("not_testable", None, None)]
    summaries = pd.DataFrame(rows, columns=["verdict", "p", "single_index_p"])
    controlled = control_verdicts_across_traits(summaries)
    assert list(controlled["verdict"][:3]) == ["supported", "suggestive", "scale_dependent"]
    assert list(controlled["verdict_fdr"][:3]) == pytest.approx([1e-3, 0.15, 1])
    assert np.isnan(controlled["verdict_fdr"].iloc[-1])


def test_result_does_not_depend_on_the_unit_of_the_weights():
    rng = np.random.default_rng(5)
    dosages, weights = rng.binomial(2, 0.3, (80, 600)).astype(float), rng.normal(size=80)
    trait = np.exp(0.5 * standardize_rows(weights @ dosages)) + rng.normal(size=600)
    expected, actual = (run_test(trait, dosages, unit * weights) for unit in (1, 1e12))
    assert actual.neglog10p == pytest.approx(expected.neglog10p, abs=1e-3)


def test_score_that_nearly_all_samples_share_is_untestable():
    dosages = np.tile(np.eye(5, 600), (12, 1))
    with pytest.raises(UntestableError, match="same score"):
        run_test(np.random.default_rng(6).normal(size=600), dosages, np.ones(60))
