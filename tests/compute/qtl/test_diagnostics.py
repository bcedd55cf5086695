"""Tests of the inference of a cross's design and coding, and of its map diagnostics."""

from dataclasses import replace

import numpy as np
import pytest

from compute.core.errors import UntestableError
from compute.qtl import coding, diagnostics
from compute.qtl.cross import AA, AB, BB, MISSING, NOT_AA
from compute.qtl.markers import impute_missing_dosages, rank_proxy_markers
from testing.simulations.crosses import compute_all_probabilities, simulate_cross


def simulate_f2(seed=0, **options):
    rng = np.random.default_rng(seed)
    return simulate_cross(rng, "f2", 200, chromosome_count=8, spacing_cm=8, **options)


def test_the_design_is_inferred_and_a_population_is_refused():
    rng = np.random.default_rng(0)
    backcross = simulate_cross(rng, "bc", 60).chromosomes
    inbred = [replace(part, calls=2 * part.calls) for part in backcross]
    designs = backcross, inbred, simulate_cross(rng, "f2", 60).chromosomes
    assert list(map(coding.infer_cross_type, designs)) == ["bc", "riself", "f2"]
    calls = rng.binomial(2, rng.uniform(0.05, 0.5, (100, 1)), (100, 500)).astype(np.int8)
    with pytest.raises(UntestableError, match="fit no cross"):
        coding.infer_cross_type([replace(backcross[0], calls=calls)])


def test_calls_that_count_a_reference_allele_are_recoded_by_parent():
    is_swapped = np.isin(np.arange(11), [0, 4, 5])[:, None]
    chromosome = simulate_f2().chromosomes[0]
    swapped = replace(
        chromosome, calls=np.where(is_swapped, 2 - chromosome.calls, chromosome.calls)
    )
    oriented, swapped_count = coding.orient_by_linkage(swapped)
    assert swapped_count == 3
    np.testing.assert_equal(oriented.calls, chromosome.calls)

    cross = simulate_cross(np.random.default_rng(1), "bc", 50, chromosome_count=1, spacing_cm=8)
    calls = cross.chromosomes[0].calls
    swapped = replace(cross.chromosomes[0], calls=np.where(is_swapped, calls, 2 - calls))
    oriented = coding.orient_backcross(replace(cross, chromosomes=[swapped]))
    assert oriented.founder_names == ("B", "A")
    np.testing.assert_equal(oriented.chromosomes[0].calls, calls)


def test_the_map_rate_is_estimated_from_linkage():
    cross = simulate_f2(missing=0.05)
    in_megabases = [replace(part, positions=part.positions / 4) for part in cross.chromosomes]
    rate = coding.estimate_map_rate(replace(cross, chromosomes=in_megabases))
    assert rate == pytest.approx(4, rel=0.1)


def test_a_clean_cross_with_a_dominant_marker_passes_every_diagnostic():
    cross = simulate_f2(missing=0.1)
    calls = cross.chromosomes[0].calls[3]
    calls[np.isin(calls, (AB, BB))] = NOT_AA
    assert not len(diagnostics.find_duplicated_samples(cross))
    assert not len(diagnostics.find_distorted_markers(cross))
    assert not len(diagnostics.find_misplaced_markers(cross))


def test_diagnostics_find_exactly_the_planted_faults():
    cross = simulate_f2(missing=0.05)
    first, second, third, *_ = cross.chromosomes
    for part in cross.chromosomes:
        part.calls[:, 17] = part.calls[:, 4]
    first.calls[5] = second.calls[2]
    third.calls[0, (third.calls[0] == AA) & (np.arange(200) > 30)] = MISSING
    assert diagnostics.find_duplicated_samples(cross).tolist() == [[4, 17]]
    assert diagnostics.find_distorted_markers(cross).tolist() == [third.variants[0]]
    assert diagnostics.find_misplaced_markers(cross).tolist() == [[5, second.variants[2]]]


def test_a_fully_typed_marker_is_a_better_proxy_than_a_closer_sparse_one():
    cross = simulate_f2()
    chromosome = cross.chromosomes[0]
    chromosome.calls[4, 40:] = MISSING
    probabilities = compute_all_probabilities(cross, 0)[0]
    samples = np.arange(cross.sample_count)
    assert rank_proxy_markers(chromosome, probabilities, 4, samples)[0] in (3, 5)
    assert rank_proxy_markers(chromosome, probabilities, 8, samples)[0] == 8


def test_imputed_dosages_count_the_same_allele_as_the_calls():
    truth, cross = simulate_f2(), simulate_f2()
    cross.chromosomes[0].calls[4, :50] = MISSING
    probabilities = compute_all_probabilities(cross, 0)[0].values
    imputed = impute_missing_dosages(2 - cross.chromosomes[0].dosages, probabilities)
    errors = imputed - (2 - truth.chromosomes[0].dosages)
    assert np.sqrt(np.mean(errors[4, :50] ** 2)) < 0.35  # the mean dosage gives 0.71
    assert np.count_nonzero(errors) <= 50
