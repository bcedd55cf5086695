"""The default scale and the saddlepoint correction, for traits that are not normal."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.gwas import scan_traits
from compute.gwas.tails import ResidualCgf, infer_genotype_counts
from compute.gwas.traits import fit_scan_models
from compute.stats.covariates import build_covariate_projection
from compute.stats.scales import choose_trait_scale
from testing.gwas import make_genotype_source, run_gwas
from testing.simulations.association import TRAIT_SHAPES, simulate_rare_and_common


def scan_linear(dosages, traits, transform="auto"):
    models = fit_scan_models(traits.T, np.empty((dosages.shape[1], 0)), transform=transform)
    variant_flags = np.ones(len(dosages), bool)
    frames = scan_traits(make_genotype_source(dosages), models, variant_flags * 0, variant_flags)
    return pd.concat(frames).set_index(["variant", "trait"]).sort_index()


@pytest.mark.parametrize("shape", TRAIT_SHAPES)
def test_rare_alleles_are_calibrated_only_by_default(shape):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.015, (4000, 500))
    traits = TRAIT_SHAPES[shape](rng, rng.normal(size=(50, 500)))
    default, uncorrected = (
        (scan_linear(dosages, traits, transform)["neglog10p"] > 4).mean() / 1e-4
        for transform in ("auto", "none")
    )
    assert default < 1.5 < 2 < uncorrected


def test_ranked_trait_gains_power_and_keeps_its_least_squares_effect():
    rng = np.random.default_rng(1)
    dosages = simulate_rare_and_common(rng, 20, 1000)
    noise = rng.normal(size=(2, 1000))
    traits = np.array([np.exp(1.5 * noise[0] + 0.5 * dosages[1]), noise[1]])
    default, uncorrected = scan_linear(dosages, traits), run_gwas(dosages, traits.T, min_maf=0.01)
    assert default.loc[(1, 0), "neglog10p"] > 1.5 * uncorrected.loc[(1, 0), "neglog10p"] > 3

    skewed, normal = default.xs(0, level="trait"), default.xs(1, level="trait")
    expected = uncorrected[["beta", "se"]]
    np.testing.assert_allclose(skewed[["raw_beta", "raw_se"]], expected.xs(0, level="trait"))
    np.testing.assert_allclose(normal[["beta", "se"]], expected.xs(1, level="trait"))
    assert normal["raw_beta"].isna().all()


@pytest.mark.parametrize("carrier_count", [10, 40, 400])
def test_saddlepoint_matches_the_exact_tail_of_poisson_residuals(carrier_count):
    mean, sample_count = 0.5, 1_000_000
    residuals = stats.poisson.ppf((np.arange(sample_count) + 0.5) / sample_count, mean)
    total_mean = carrier_count * mean
    total = np.ceil(total_mean + 4.5 * np.sqrt(total_mean))
    score = (total - total_mean) / np.sqrt(total_mean)
    total_distribution = stats.poisson(total_mean)
    mid_p = total_distribution.sf(total) + total_distribution.pmf(total) / 2
    mid_p += total_distribution.cdf(2 * total_mean - total - 0.5)

    moments = np.array([[sample_count], [carrier_count], [carrier_count]], float)
    deflation = ResidualCgf.from_residuals(residuals).compute_deflation(
        np.array([score]), infer_genotype_counts(*moments)
    )
    assert 2 * stats.norm.sf(score * deflation[0]) == pytest.approx(mid_p, rel=0.25)


def test_scale_ignores_a_mistyped_value_and_keeps_a_linear_covariate_linear():
    rng = np.random.default_rng(2)
    noise, covariate = rng.normal(size=500), rng.lognormal(size=500)
    basis = build_covariate_projection(covariate[:, None], min_df=1).basis
    assert choose_trait_scale(noise + 10 * covariate, basis).scale == "original"

    mistyped = choose_trait_scale(np.append(1e6, noise[1:]), basis)
    assert mistyped.scale == "rank_rescaled"
    np.testing.assert_allclose(np.polyfit(noise[1:], mistyped.values[1:], 1), [1, 0], atol=0.05)

    scaled = choose_trait_scale(np.exp(noise) + 30 * covariate, basis)
    assert np.corrcoef(scaled.values - basis @ (basis.T @ scaled.values), noise)[0, 1] > 0.9
