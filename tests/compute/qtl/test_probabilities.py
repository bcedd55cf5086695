"""Tests of the hidden Markov model against enumeration, and of each design's transitions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from compute.qtl.cross import AA, AB, BB, FULL_SIB, MISSING, NOT_AA, NOT_BB, ChromosomeCalls
from compute.qtl.phasing import BOTH, MATERNAL, PATERNAL, phase_full_sib_chromosome
from compute.qtl.probabilities import compute_genotype_probabilities, insert_pseudomarkers
from compute.qtl.transitions import build_haplotype_inheritance
from compute.simulation.crosses import simulate_gametes
from testing.simulations.crosses import assemble_cross


def enumerate_f2_paths(positions, calls, error_rate):
    """Return every pair of gametes as genotypes, and each pair's posterior probability."""
    fractions = (1 - np.exp(-2 * np.diff(positions) / 100)) / 2
    gametes = np.array(list(product((0, 1), repeat=len(positions))))
    priors = np.where(np.diff(gametes), fractions, 1 - fractions).prod(axis=1)
    genotypes = (gametes[:, None] + gametes).reshape(-1, len(positions))
    weights = np.outer(priors, priors).ravel()
    for genotype, call in zip(genotypes.T, calls, strict=True):
        if call <= BB:
            weights *= np.where(genotype == call, 1 - error_rate, error_rate / 2)
        elif call != MISSING:
            excluded = AA if call == NOT_AA else BB
            weights *= np.where(genotype == excluded, error_rate, 1 - error_rate / 2)
    return genotypes, weights / weights.sum()


@pytest.mark.parametrize("calls", [(AA, BB, AB), (NOT_AA, MISSING, NOT_BB), (MISSING,) * 3])
def test_f2_probabilities_and_joint_probabilities_equal_enumeration(calls):
    chromosome = ChromosomeCalls(
        "1", np.array([2.0, 9, 32]), np.arange(3), np.array(calls, np.int8)[:, None]
    )
    cross = assemble_cross("f2", [chromosome])
    result = compute_genotype_probabilities(
        cross, chromosome, step_cm=15, error_rate=0.02, at_markers=False, with_transitions=True
    )
    assert (result.positions.tolist(), result.variants.tolist()) == ([2, 17, 32], [0, -1, 2])

    genotypes, weights = enumerate_f2_paths([2, 9, 17, 32], [*calls[:2], MISSING, calls[2]], 0.02)
    indicators = np.eye(3)[genotypes[:, [0, 2, 3]]]
    np.testing.assert_allclose(result.values[:, 0], np.einsum("g,gpc->pc", weights, indicators))
    joint = result.values[0, 0][:, None] * (result.transitions[0, 0] @ result.transitions[1, 0])
    expected_joint = np.einsum("g,ga,gb->ab", weights, indicators[:, 0], indicators[:, 2])
    np.testing.assert_allclose(joint, expected_joint)


def test_a_grid_point_at_a_marker_is_that_marker():
    positions, markers, is_on_grid = insert_pseudomarkers(np.array([3.3, 4.3, 4.3, 5.9]), 1)
    np.testing.assert_allclose(positions, [3.3, 4.3, 4.3, 5.3, 5.9])
    assert markers.tolist() == [0, 1, 2, -1, 3]
    assert is_on_grid.tolist() == [True, True, False, True, False]


def breed_gametes(rng, parents, fraction):
    """Return a gamete of each of `parents`, which have the shape (2 copies, 2 loci, n)."""
    copies = rng.integers(2, size=parents.shape[2])
    copies = np.array([copies, copies ^ (rng.random(len(copies)) < fraction)])
    return np.take_along_axis(parents, copies[None], axis=0)[0]


@pytest.mark.parametrize("cross_type", ["riself", "risib", "riself4", "riself8", "risib8"])
def test_inbred_line_transitions_equal_simulated_breeding(cross_type):
    rng, fraction, line_count = np.random.default_rng(0), 0.1, 12_000
    founder_count = int(cross_type[-1]) if cross_type[-1].isdigit() else 2
    order = rng.permutation(founder_count) + 1
    parents = [np.full((2, 2, line_count), founder - 1, np.int8) for founder in order]

    def mate(mother, father):
        return np.array([breed_gametes(rng, parent, fraction) for parent in (mother, father)])

    is_selfed = "self" in cross_type
    while len(parents) > (1 if is_selfed else 2):
        parents = [mate(*parents[index : index + 2]) for index in range(0, len(parents), 2)]
    for _ in range(15 if is_selfed else 40):
        parents = [mate(parents[0], parents[-1]) for _ in parents]
    observed = np.zeros((founder_count, founder_count))
    np.add.at(observed, tuple(parents[0][0]), 1 / line_count)

    initial, steps = build_haplotype_inheritance(
        cross_type, np.array([fraction]), order, is_x=False
    )
    expected = initial[:, None] * steps[0]
    assert np.abs((observed - expected) / np.sqrt(expected / line_count)).max() < 4


@pytest.mark.parametrize("is_x", [False, True])
@pytest.mark.parametrize(
    ("cross_type", "cross_info"),
    [
        ("risib", [1]),
        ("ail", [8]),
        ("risib4", [2, 4, 1, 3]),
        ("riself16", range(16, 0, -1)),
        ("magic19", []),
        ("dh6", [5]),
        ("do", [10]),
        ("hs", [50]),
        ("genail3", [6, 1, 2, 5]),
    ],
)
def test_transitions_keep_founder_frequencies_and_vanish_at_distance_zero(
    cross_type, cross_info, is_x
):
    fractions = np.array([0, 0.02, 0.3])
    initial, steps = build_haplotype_inheritance(
        cross_type, fractions, np.array(cross_info, np.int64), is_x=is_x
    )
    np.testing.assert_allclose(steps.sum(axis=2), 1)
    np.testing.assert_allclose(initial @ steps, np.tile(initial, (3, 1)), atol=1e-12)
    np.testing.assert_allclose(steps[0], np.eye(len(initial)), atol=1e-12)


def test_outbred_founder_proportions_are_recovered():
    rng, positions = np.random.default_rng(1), np.arange(0, 40, 0.25)
    founders = rng.integers(2, size=(len(positions), 4)).astype(float)
    ancestry = [
        2 * simulate_gametes(rng, positions, 30) + simulate_gametes(rng, positions, 30)
        for _ in range(2)
    ]
    calls = sum(np.take_along_axis(founders, copy, axis=1) for copy in ancestry).astype(np.int8)
    chromosome = ChromosomeCalls("1", positions, np.arange(len(positions)), calls, founders)
    cross = assemble_cross("genail4", [chromosome], "ABCD", cross_info=[3, 1, 1, 1, 1])
    result = compute_genotype_probabilities(cross, chromosome, step_cm=0, error_rate=0.001)
    expected = sum(np.eye(4)[copy] for copy in ancestry) / 2
    assert np.abs(result.values - expected).mean() < 0.01


@pytest.mark.parametrize("knows_parents", [True, False])
def test_full_sib_phases_give_the_inherited_haplotypes(knows_parents):
    rng, positions = np.random.default_rng(2), np.arange(0, 100, 2.0)
    segregations = [BOTH, BOTH, *rng.choice([MATERNAL, PATERNAL, BOTH], len(positions) - 2)]
    inherited = [simulate_gametes(rng, positions, 150) for _ in range(2)]
    calls = sum(
        (gametes ^ rng.integers(2, size=(len(positions), 1)))
        * (np.array(segregations) != other_parent)[:, None]
        for gametes, other_parent in zip(inherited, (PATERNAL, MATERNAL), strict=True)
    ).astype(np.int8)
    calls[rng.random(calls.shape) < 0.1] = MISSING
    chromosome = ChromosomeCalls("1", positions, np.arange(len(positions)), calls)
    cross = assemble_cross(FULL_SIB, [chromosome])
    known = segregations if knows_parents else [None] * len(positions)
    chromosome = phase_full_sib_chromosome(cross, chromosome, known)
    cross = replace(cross, chromosomes=[chromosome])
    result = compute_genotype_probabilities(cross, chromosome, step_cm=0, error_rate=0.001)

    # A parent's two haplotypes can be named in either order, and so can unknown parents.
    estimates = (result.values @ result.classes.alleles)[:, :, [1, 3]].reshape(-1, 2).T
    correlations = np.abs(np.corrcoef(estimates, np.reshape(inherited, (2, -1)))[:2, 2:])
    assert (np.diag(correlations) if knows_parents else correlations.max(axis=1)).min() > 0.95
