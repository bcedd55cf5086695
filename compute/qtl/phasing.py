"""Infer the parents' haplotypes in an outbred full-sib family, from linkage in the offspring."""

from dataclasses import replace

import numpy as np

from compute.core.arrays import FloatArray
from compute.qtl.cross import AA, AB, BB, FULL_SIB, NOT_AA, NOT_BB, ChromosomeCalls, Cross
from compute.qtl.models import build_full_sib_emissions
from compute.qtl.probabilities import compute_genotype_probabilities
from compute.qtl.transitions import (
    build_haplotype_inheritance,
    combine_gametes,
    compute_recombination_fractions,
)

MATERNAL, PATERNAL, BOTH = "maternal", "paternal", "both"  # the heterozygous parent of a marker
_PHASES = ((0, 1), (1, 0))
_PHASING_ERROR_RATE = 0.02  # high, so that a few wrong calls do not decide a phase
_MIN_CLASS_PROPORTION = 0.05  # of each homozygote, if both parents are heterozygous


def phase_full_sib_chromosome(
    cross: Cross, chromosome: ChromosomeCalls, segregations: list[str | None]
) -> ChromosomeCalls:
    """Return `chromosome` with the parents' haplotypes as its `founders`.

    Markers are phased in map order, each by its likelihood given those before it. Those with one
    heterozygous parent go first, since they tell the two parents' haplotypes apart.

    Args:
        cross: The family.
        chromosome: One of its chromosomes.
        segregations: Each marker's heterozygous parent, or None to infer it.
    """
    candidates = [
        _list_haplotypes(calls, segregation)
        for calls, segregation in zip(chromosome.calls, segregations, strict=True)
    ]
    is_intercross = np.array(
        [(options[0].reshape(2, 2).sum(axis=1) == 1).all() for options in candidates]
    )
    founders = np.full((len(candidates), 4), np.nan)
    for is_selected in (~is_intercross, is_intercross):
        known = compute_genotype_probabilities(
            cross,
            replace(chromosome, founders=founders),
            step_cm=0,
            error_rate=_PHASING_ERROR_RATE,
        )
        markers = np.flatnonzero(is_selected)
        founders[markers] = _choose_haplotypes(chromosome, markers, candidates, known.values)
    return replace(chromosome, founders=founders)


def _list_haplotypes(calls: np.ndarray, segregation: str | None) -> FloatArray:
    """Return the parental alleles that a marker can have, shape (n_options, 4)."""
    counts = np.bincount(calls, minlength=NOT_AA + 1)
    has_both_homozygotes = counts[[AA, BB]].min() > _MIN_CLASS_PROPORTION * counts[: BB + 1].sum()
    is_intercross = has_both_homozygotes or counts[[NOT_AA, NOT_BB]].any()
    if segregation == BOTH or (segregation is None and is_intercross):
        return np.array([mother + father for mother in _PHASES for father in _PHASES], float)
    if not counts[AB]:
        return np.full((1, 4), np.nan)
    homozygote = (1, 1) if counts[BB] > counts[AA] else (0, 0)
    options = [phase + homozygote for phase in _PHASES if segregation != PATERNAL]
    options += [homozygote + phase for phase in _PHASES if segregation != MATERNAL]
    return np.array(options, float)


def _choose_haplotypes(
    chromosome: ChromosomeCalls,
    markers: np.ndarray,
    candidates: list[FloatArray],
    known: FloatArray,
) -> FloatArray:
    """Pick one of the `candidates` of each of `markers`, given the `known` state probabilities."""
    fractions = compute_recombination_fractions(chromosome.positions[markers])
    gamete = build_haplotype_inheritance(FULL_SIB, fractions, np.empty(0, np.int64), is_x=False)
    _, steps = combine_gametes(gamete, gamete)
    predicted = np.ones(known.shape[1:])
    chosen = np.empty((len(markers), 4))
    for index, marker in enumerate(markers):
        by_code = build_full_sib_emissions(candidates[marker], _PHASING_ERROR_RATE)
        updated = by_code[:, chromosome.calls[marker]] * predicted
        best = np.log(np.sum(updated * known[marker], axis=2)).sum(axis=1).round(6).argmax()
        chosen[index] = candidates[marker][best]
        if index < len(steps):
            predicted = updated[best] / updated[best].sum(axis=1, keepdims=True) @ steps[index]
    return chosen
