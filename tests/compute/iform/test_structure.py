"""The search's protection from population structure and relatives."""

import numpy as np
import pytest

from compute.gwas.call_patterns import compute_call_pattern_axes
from compute.iform import Rules, fit_iform, fit_traits
from compute.simulation.genotypes import simulate_sibships
from testing.gwas import make_genotype_source
from testing.simulations.association import simulate_f2, simulate_two_populations


def simulate_groups(design, rng):
    if design == "populations":
        return simulate_two_populations(rng, 300, 400)
    return simulate_sibships(rng, 6, 50, 50, 8), np.arange(400) // 8


@pytest.mark.parametrize(
    ("design", "chromosome_length"), [("populations", 50), ("populations", 300), ("sibships", 50)]
)
def test_group_means_give_no_term_and_a_qtl_is_still_found(design, chromosome_length):
    rng = np.random.default_rng(0)
    dosages, groups = simulate_groups(design, rng)
    chroms, groups = np.arange(300) // chromosome_length, groups.astype(int)
    causal = int(dosages.std(axis=1).argmax())
    corrected_count = uncorrected_count = detected_count = 0
    for _ in range(6):
        means = rng.normal(size=groups.max() + 1)
        trait = (means / means.std())[groups] + rng.normal(size=400)
        corrected_count += len(fit_iform(dosages, trait, chroms=chroms).terms) > 0
        uncorrected_count += len(fit_iform(dosages, trait).terms) > 0
        fit = fit_iform(dosages, trait + dosages[causal], chroms=chroms)
        detected_count += (causal,) in list(fit.terms["variants"])
    assert corrected_count <= 1
    assert uncorrected_count >= 5
    assert detected_count >= 5


@pytest.mark.parametrize("chromosome_length", [20, 80])
def test_a_cross_is_not_corrected(chromosome_length):
    rng = np.random.default_rng(1)
    chroms = np.arange(80) // chromosome_length
    dosages = simulate_f2(rng, chroms[-1] + 1, chromosome_length, np.zeros(300, bool), 0)[:80]
    trait = dosages[5] + dosages[45] * dosages[70] + rng.normal(size=300)
    fit = fit_iform(dosages, trait, chroms=chroms)
    assert fit.ancestry_axis_count == 0
    assert fit.terms.equals(fit_iform(dosages, trait).terms)


def test_markers_that_segregate_in_a_noisy_group_give_no_term():
    rng = np.random.default_rng(2)
    is_noisy = np.arange(400) < 100
    dosages = rng.binomial(2, 0.4, (100, 400)) * is_noisy.astype(float)
    traits = np.where(is_noisy, 1.8, 1) * rng.normal(size=(10, 400))

    def count_models(rules):
        fits = (fit_iform(dosages, trait, is_noisy[:, None] * 1.0, rules) for trait in traits)
        return sum(fit.terms["neglog10p"].max() > 3.5 for fit in fits)

    assert count_models(Rules(transform="none")) == 0
    assert count_models(Rules(procedure="published")) >= 3


def test_groups_with_different_missing_calls_give_no_term():
    rng = np.random.default_rng(3)
    is_second = np.arange(400) >= 200
    dosages = rng.binomial(2, 0.3, (120, 400)).astype(float)
    dosages[0] = rng.binomial(2, np.where(is_second, 0.8, 0.2))
    dosages[60:90, is_second] = np.nan
    source, traits = make_genotype_source(dosages), is_second[:, None] + rng.normal(size=(400, 1))
    axes = compute_call_pattern_axes(source, np.ones(120, bool), np.arange(400))
    for call_pattern_axes, expected in [(None, [(0,)]), (axes, [])]:
        (result,) = fit_traits(
            source, traits, np.empty((400, 0)), Rules(), call_pattern_axes=call_pattern_axes
        )
        assert list(result.fit.terms["variants"]) == expected
