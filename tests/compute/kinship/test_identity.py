"""Tests of the detection of duplicates and relatives in two cohorts."""

import numpy as np
import pytest

from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.kinship.identity import find_sample_matches
from compute.ld.correlation import LdReference
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships
from testing.gwas import make_genotype_source
from testing.simulations.cross_study import simulate_linked_markers


def match_cohorts(dosages_a, dosages_b, chromosome_count=10, is_swapped=None):
    cohorts = (
        LdReference(make_genotype_source(dosages), np.arange(dosages.shape[1]))
        for dosages in (dosages_a, dosages_b)
    )
    variants = np.arange(len(dosages_a))
    is_swapped = np.zeros(len(variants), bool) if is_swapped is None else is_swapped
    chromosomes = variants * chromosome_count // len(variants)
    pairs = np.column_stack([variants] * 2)
    return find_sample_matches(*cohorts, pairs, is_swapped, chromosomes, Runner())


def test_duplicates_and_siblings_are_told_apart_despite_genotyping_errors():
    rng = np.random.default_rng(0)
    sibling_pairs = simulate_sibships(rng, 22, 60, 100, 2)
    dosages_a = sibling_pairs[:, ::2]
    dosages_b = np.hstack([sibling_pairs[:, 1::2], dosages_a[:, :10]])
    is_error = rng.random(dosages_b.shape) < 0.03
    dosages_b = np.where(is_error, rng.integers(3, size=dosages_b.shape), dosages_b)
    dosages_b[rng.random(dosages_b.shape) < 0.1] = np.nan
    is_swapped = rng.random(len(dosages_b)) < 0.5
    dosages_b = np.where(is_swapped[:, None], 2 - dosages_b, dosages_b)

    matches = match_cohorts(dosages_a, dosages_b, 22, is_swapped)
    duplicates, relatives = (matches.pairs[matches.is_duplicate == each] for each in (True, False))
    assert sorted(duplicates.tolist()) == [[sample, 100 + sample] for sample in range(10)]
    assert len(relatives) >= 95
    assert (relatives[:, 0] == relatives[:, 1]).all()


def test_siblings_are_found_where_a_few_large_families_span_both_cohorts():
    dosages = simulate_sibships(np.random.default_rng(0), 20, 60, 10, 20)
    pairs = match_cohorts(dosages[:, ::2], dosages[:, 1::2], 20).pairs
    assert len(set(pairs[:, 1])) == 100
    assert np.mean(pairs[:, 0] // 10 == pairs[:, 1] // 10) > 0.97


def test_every_second_degree_pair_is_found_among_ten_million_pairs():
    rng = np.random.default_rng(0)
    thresholds = rng.integers(13, 128, (8192, 1), np.uint8)
    haplotypes = rng.integers(256, size=(2, 8192, 6400), dtype=np.uint8) < thresholds
    is_shared = rng.random((8192, 200)) < 0.5
    np.copyto(haplotypes[0, :, 3200:3400], haplotypes[0, :, :200], where=is_shared)
    dosages = haplotypes.sum(axis=0, dtype=np.float32)
    pairs = match_cohorts(dosages[:, :3200], dosages[:, 3200:]).pairs
    assert (pairs[:, 0] == pairs[:, 1]).all()
    assert len(pairs) >= 198


def test_unrelated_cohorts_have_no_match():
    dosages = simulate_chromosome(np.random.default_rng(0), 1000, 600, correlation=0.5)
    assert not len(match_cohorts(dosages[:, :300], dosages[:, 300:]).pairs)


@pytest.mark.parametrize(
    ("chromosomes", "spacing_cm", "meioses"), [(1, 2, 1), (2, 4, 1), (5, 10, 1), (5, 10, 2)]
)
def test_fifty_linked_markers_show_shared_samples_and_not_chance_matches(
    chromosomes, spacing_cm, meioses
):
    rng = np.random.default_rng(0)
    design = {"chromosomes": chromosomes, "markers": 50 // chromosomes, "meioses": meioses}
    false_counts, shared_counts = [], []
    for _ in range(10):
        dosages = simulate_linked_markers(rng, 400, spacing_cm=spacing_cm, **design)
        false_counts.append(
            len(match_cohorts(dosages[:, :200], dosages[:, 200:], chromosomes).pairs)
        )
        pairs = match_cohorts(dosages[:, :200], dosages[:, 100:300], chromosomes).pairs
        shared_counts.append(np.sum(pairs[:, 0] == pairs[:, 1] + 100))
    assert max(false_counts) <= 1
    assert np.median(shared_counts) == 100


def test_markers_that_are_all_alike_are_refused():
    dosages = np.repeat(np.random.default_rng(0).integers(3, size=(1, 200)), 60, axis=0)
    with pytest.raises(UntestableError, match="cannot tell samples apart"):
        match_cohorts(*np.split(dosages.astype(np.float32), 2, axis=1), 1)
