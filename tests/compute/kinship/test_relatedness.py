"""Tests of the detection of related pairs."""

import numpy as np
import pytest

from compute.kinship import relatedness
from compute.kinship.bit_planes import read_sample_bit_planes
from compute.kinship.pair_screen import SamplePairScreen
from compute.kinship.relatedness import find_relatives, select_unrelated_samples
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import make_genotype_source


def find_relatives_in_dosages(dosages, n_chroms=20, *, ploidy=2, inbred=False):
    n_variants, n_samples = dosages.shape
    chroms = np.arange(n_variants) * n_chroms // n_variants
    source = make_genotype_source(dosages, ploidy)
    return find_relatives(source, np.arange(n_samples), chroms, inbred=inbred)


def simulate_offspring(rng, *parents):
    return sum(rng.binomial(1, parent / 2) for parent in parents)


def test_relatives_are_found_in_two_populations_and_match_the_king_formula():
    rng = np.random.default_rng(4)
    frequencies = rng.uniform(0.2, 0.8, (6000, 1)) + rng.normal(0, 0.15, (6000, 2))
    founders = rng.binomial(2, frequencies.clip(0.02, 0.98)[:, np.arange(300) // 150]).T
    duplicate = founders[0]
    half_siblings = [
        simulate_offspring(rng, founders[1], founders[2]),
        simulate_offspring(rng, founders[2], founders[3]),
    ]
    dosages = np.array([*founders, duplicate, *half_siblings], float).T
    dosages[rng.random(dosages.shape) < 0.03] = np.nan

    result = find_relatives_in_dosages(dosages)

    parent_offspring_pairs = {(1, 301), (2, 301), (2, 302), (3, 302)}
    assert {(pair.a, pair.b): pair.degree for pair in result.pairs.itertuples()} == {
        (0, 300): "duplicate",
        **dict.fromkeys(parent_offspring_pairs, "first degree"),
        (301, 302): "second degree",
    }
    assert np.flatnonzero(~result.is_unrelated).tolist() == [300, 301, 302]
    for pair in result.pairs.itertuples():
        genotypes = dosages[:, [pair.a, pair.b]]
        genotypes = genotypes[~np.isnan(genotypes).any(axis=1)]
        squared_distance = (np.diff(genotypes) ** 2).sum()
        min_heterozygotes = (genotypes == 1).sum(axis=0).min()
        assert pair.kinship == pytest.approx(0.5 - squared_distance / (4 * min_heterozygotes))


def test_cohort_of_large_families_keeps_one_sample_per_family():
    rng = np.random.default_rng(5)
    siblings = []
    for parents in rng.binomial(2, 0.4, (10, 2, 4000)):
        siblings += [simulate_offspring(rng, *parents) for _ in range(12)]
    assert find_relatives_in_dosages(np.array(siblings).T).is_unrelated.sum() == 10


@pytest.mark.parametrize("n_variants", [12, 50, 300, 2000])
def test_few_variants_rarely_give_false_relatives(n_variants):
    rng = np.random.default_rng(n_variants)
    false_positive_count = 0
    for _ in range(20):
        dosages = rng.binomial(2, rng.uniform(0.05, 0.5, (n_variants, 1)), (n_variants, 300))
        if len(find_relatives_in_dosages(dosages, 4).pairs):
            false_positive_count += 1
    assert false_positive_count <= 2


@pytest.mark.parametrize("n_chroms", [1, 5, 20])
@pytest.mark.parametrize("design", ["F2", "backcross", "inbred", "haploid"])
def test_cross_has_no_related_pairs_except_its_duplicates(design, n_chroms):
    rng = np.random.default_rng(n_chroms)
    n_haplotypes = 2 if design == "F2" else 1
    chromosomes = [
        simulate_chromosome(rng, 50, 300, correlation=0.96, ploidy=n_haplotypes, maf=(0.5, 0.5))
        for _ in range(n_chroms)
    ]
    dosages = np.vstack(chromosomes) * (2 if design == "inbred" else 1)
    dosages[:, 1] = dosages[:, 0]
    result = find_relatives_in_dosages(
        dosages,
        n_chroms,
        ploidy=1 if design == "haploid" else 2,
        inbred=design in ("inbred", "haploid"),
    )
    assert result.is_unrelated.sum() >= 297
    if n_chroms == 20:  # with fewer chromosomes, a duplicate can be within the sampling noise
        assert result.pairs[["a", "b", "degree"]].values.tolist() == [[0, 1, "duplicate"]]


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_samples_are_a_maximal_independent_set(seed):
    is_related = np.random.default_rng(seed).random((60, 60)) < 0.05
    samples_a, samples_b = np.nonzero(np.triu(is_related, 1))
    is_kept = select_unrelated_samples(60, samples_a, samples_b)
    assert not (is_kept[samples_a] & is_kept[samples_b]).any()
    relatives_of_kept = {*samples_a[is_kept[samples_b]], *samples_b[is_kept[samples_a]]}
    assert set(np.flatnonzero(~is_kept)) == relatives_of_kept


@pytest.mark.parametrize("inbred", [False, True])
def test_the_screen_loses_no_relative_and_rejects_most_other_pairs(inbred, monkeypatch):
    rng = np.random.default_rng(6)
    frequencies = rng.uniform(0.1, 0.5, (6000, 1)) + rng.normal(0, 0.1, (6000, 2))
    founders = rng.binomial(2, frequencies.clip(0.02, 0.98)[:, np.arange(300) // 150]).T
    if inbred:
        founders = 2 * rng.binomial(1, founders / 2)
    # Each copy shares 8% to 30% of its genotypes with a founder, which straddles the threshold.
    is_copied = rng.random((300, 6000)) < rng.uniform(0.08, 0.3, (300, 1))
    copies = np.where(is_copied, founders, np.roll(founders, 1, axis=0))
    dosages = np.vstack([founders, copies]).T.astype(float)
    dosages[rng.random(dosages.shape) < rng.choice([0, 0.02, 0.08], 600)] = np.nan
    dosages[:3000, :10] = dosages[2000:, 300:305] = np.nan  # samples from other arrays
    expected = find_relatives_in_dosages(dosages, inbred=inbred).pairs
    assert (expected["degree"] == "second degree").sum() > 100

    compared_counts, compute_kinship = [], relatedness._compute_kinship_of_pairs

    def count_and_compute(planes, samples_a, *arguments):
        compared_counts.append(len(samples_a))
        return compute_kinship(planes, samples_a, *arguments)

    monkeypatch.setattr(relatedness, "_compute_kinship_of_pairs", count_and_compute)
    monkeypatch.setattr(relatedness, "MIN_SCREENED_SAMPLES", 0)
    assert find_relatives_in_dosages(dosages, inbred=inbred).pairs.equals(expected)
    assert sum(compared_counts[-4:-1]) < 0.2 * 600**2 / 2


def test_the_screen_kernel_selects_the_pairs_of_its_reference_distances():
    rng = np.random.default_rng(7)
    dosages = rng.binomial(2, 0.3, (200, 150)).astype(float)
    dosages[rng.random(dosages.shape) < rng.choice([0, 0.04, 0.2], 150)] = np.nan
    planes = read_sample_bit_planes(make_genotype_source(dosages), np.arange(200), np.arange(150))
    screen = SamplePairScreen.from_planes(planes, 0.0)
    pairs = np.column_stack(np.triu_indices(150, 1))
    expected = pairs[~(screen.compute_distances(*pairs.T) > 0.9501)]
    (actual,) = screen.iter_close_pairs(range(150), range(150), 0.9501)
    assert sorted(actual.tolist()) == expected.tolist()
