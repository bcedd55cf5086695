"""The groups that a mixed-model scan leaves out of the GRM, and what they cost."""

import numpy as np
import pytest

import interloci
from compute.kinship.groups import assign_loco_groups
from compute.kinship.matrix import Kinship
from compute.mixed.models import is_exact_affordable
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import make_genotype_source


def test_chromosomes_stay_scaffolds_merge_and_a_dominant_chromosome_splits():
    everywhere = np.ones(10_000, bool)
    chromosomes = np.arange(10_000) // 500
    np.testing.assert_array_equal(
        assign_loco_groups(chromosomes, everywhere, everywhere), chromosomes
    )

    scaffolds = np.arange(10_000) // 2
    is_autosomal = scaffolds != 10
    groups = assign_loco_groups(scaffolds, is_autosomal, is_autosomal)
    assert groups.max() + 1 == 22
    np.testing.assert_array_equal(groups[::2], groups[1::2])
    assert groups[20] not in groups[is_autosomal]

    groups = assign_loco_groups((np.arange(10_000) >= 9500).astype(int), everywhere, everywhere)
    assert np.bincount(groups).tolist() == [2000, 2000, 2000, 2000, 1500, 500]


def test_mixed_scan_of_one_chromosome_has_the_power_of_least_squares():
    rng = np.random.default_rng(0)
    dosages = simulate_chromosome(rng, 500, 400, correlation=0.95, maf=(0.3, 0.5))
    trait = 0.8 * dosages[250] + rng.normal(size=400)
    mixed, linear = (
        interloci.run_gwas(dosages, trait, chromosomes=[1] * 500, model=model)["neglog10p"][250]
        for model in ("mixed", "linear")
    )
    assert mixed > 0.9 * linear > 15


@pytest.mark.parametrize(
    "cohort_size, sample_count, chromosome_count, expected",
    [
        (1000, 1000, 22, True),
        (1900, 1900, 22, False),
        (1900, 1900, 2, True),
        (2100, 1300, 22, False),
        (2100, 500, 22, True),
        (2100, 2100, 2, False),
    ],
)
def test_exact_solver_is_chosen_by_cost(cohort_size, sample_count, chromosome_count, expected):
    source = make_genotype_source(np.ones((44, cohort_size)))
    kinship = Kinship.of(source, np.arange(44), np.arange(44) * chromosome_count // 44)
    assert is_exact_affordable(kinship, sample_count) == expected
