"""Infer a cross's design from its calls, and recode the calls by parental origin."""

from dataclasses import replace

import numpy as np

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError
from compute.qtl.cross import AA, AB, BB, MISSING, NOT_AA, NOT_BB, CallArray, ChromosomeCalls, Cross
from compute.qtl.transitions import build_haplotype_inheritance

_SWAPPED_CODES = np.array([BB, AB, AA, NOT_AA, NOT_BB, MISSING], np.int8)
_MAX_INBRED_HETEROZYGOSITY = 0.15
_MAX_BACKCROSS_RARE_HOMOZYGOTES = 0.03
_MAX_FREQUENCY_DEVIATION = 0.12  # of the median marker from 1/2, beyond twice its standard error
_MIN_MONOMORPHIC_CALLS = 20
_MIN_SWAP_Z = 5.0  # of a negative correlation between neighbours
_RATE_GRID = np.geomspace(0.01, 3000, 400)  # cM per Mb
_MARKER_PAIRS_PER_LAG = 50


def drop_monomorphic_markers(chromosomes: list[ChromosomeCalls]) -> list[ChromosomeCalls]:
    """Return `chromosomes` without the markers whose many calls are all the same.

    The parents do not differ at such a marker, so its calls would imply false crossovers.
    """
    kept = []
    for chromosome in chromosomes:
        counts = np.stack([(chromosome.calls == code).sum(axis=1) for code in range(MISSING)])
        is_monomorphic = counts.max(axis=0) >= np.maximum(
            counts.sum(axis=0), _MIN_MONOMORPHIC_CALLS
        )
        if not is_monomorphic.all():
            kept.append(chromosome.select_markers(np.flatnonzero(~is_monomorphic)))
    return kept


def infer_cross_type(chromosomes: list[ChromosomeCalls]) -> str:
    """Return `riself`, `bc` or `f2`, from the genotype frequencies of autosomal `chromosomes`.

    Raises:
        UntestableError: If the frequencies fit no cross of two inbred parents.
    """
    autosomes = [chromosome for chromosome in chromosomes if not chromosome.is_x] or chromosomes
    calls = np.concatenate([chromosome.calls for chromosome in autosomes])
    if np.isin(calls, (NOT_AA, NOT_BB)).any():
        return "f2"
    counts = np.stack([(calls == code).sum(axis=1) for code in (AA, AB, BB)], axis=1)
    counts = counts[counts.sum(axis=1) > 0]
    if not len(counts):
        raise UntestableError("no mapped marker has a call")
    sizes = counts.sum(axis=1)
    heterozygosity = counts[:, AB].sum() / sizes.sum()
    rare_homozygotes = counts[:, [AA, BB]].min(axis=1).sum() / sizes.sum()
    if heterozygosity < _MAX_INBRED_HETEROZYGOSITY:
        cross_type, proportions = "riself", counts[:, BB] / sizes
    elif rare_homozygotes < _MAX_BACKCROSS_RARE_HOMOZYGOTES:
        cross_type, proportions = "bc", counts[:, AB] / sizes
    else:
        cross_type, proportions = "f2", (counts[:, BB] + counts[:, AB] / 2) / sizes
    if np.median(np.abs(proportions - 0.5) - sizes**-0.5) > _MAX_FREQUENCY_DEVIATION:
        raise UntestableError("the genotype frequencies fit no cross of two inbred parents")
    return cross_type


def orient_backcross(cross: Cross) -> Cross:
    """Recode a backcross so that its recurrent parent's allele is A at every marker."""
    is_swapped, is_mostly_swapped = [], []
    for chromosome in cross.chromosomes:
        calls = chromosome.calls[:, ~cross.is_male] if chromosome.is_x else chromosome.calls
        excess = (calls == BB).sum(axis=1) - (calls == AA).sum(axis=1)
        is_swapped.append(np.where(excess == 0, np.nan, excess > 0))
        if not chromosome.is_x:
            is_mostly_swapped += list(excess[excess != 0] > 0)
    is_b_recurrent = 2 * sum(is_mostly_swapped) > len(is_mostly_swapped)
    chromosomes = [
        _swap_alleles(chromosome, np.nan_to_num(swaps, nan=is_b_recurrent) > 0)
        for chromosome, swaps in zip(cross.chromosomes, is_swapped, strict=True)
    ]
    names = cross.founder_names[::-1] if is_b_recurrent else cross.founder_names
    return replace(cross, chromosomes=chromosomes, founder_names=names)


def orient_by_linkage(chromosome: ChromosomeCalls) -> tuple[ChromosomeCalls, int]:
    """Swap the alleles of markers that are in repulsion with their neighbours.

    This repairs calls that count a reference allele, rather than one parent's. The orientation of
    most markers of `chromosome` is kept. The second result is the number of swapped markers.
    """
    dosages = chromosome.dosages
    is_swapped = np.zeros(len(dosages), bool)
    # Each sample's latest call, centered and oriented. It bridges markers with few calls.
    latest = np.zeros(dosages.shape[1])
    for marker, centered in enumerate(dosages - 1):
        products = np.nan_to_num(centered) * latest
        is_swapped[marker] = products.sum() < -_MIN_SWAP_Z * np.sqrt(products @ products)
        latest = np.where(np.isnan(centered), latest, -centered if is_swapped[marker] else centered)
    if is_swapped.mean() > 0.5:
        is_swapped = ~is_swapped
    return _swap_alleles(chromosome, is_swapped), int(is_swapped.sum())


def _swap_alleles(chromosome: ChromosomeCalls, is_swapped: BoolArray) -> ChromosomeCalls:
    calls = np.where(is_swapped[:, None], _SWAPPED_CODES[chromosome.calls], chromosome.calls)
    return replace(chromosome, calls=calls)


def recode_x_calls(cross: Cross, calls: CallArray) -> CallArray:
    """Convert R/qtl's other conventions for X in a backcross or an F2 to numbers of B alleles.

    Males can be coded A and H, and so can the females of an F2's reverse cross. Where the sex of a
    backcross is unknown, males count as females.

    Args:
        cross: Gives each sample's sex and direction.
        calls: The calls on X, shape (n_markers, n_samples).
    """
    recodings = [(cross.is_male, AB, BB)]
    if cross.cross_type == "f2":
        recodings.append((~cross.is_male & cross.is_reverse, AA, BB))
    elif not cross.is_male.any():
        return np.where(calls == BB, AB, calls)
    for is_in_group, source, target in recodings:
        if np.sum(calls[:, is_in_group] == source) > np.sum(calls[:, is_in_group] == target):
            calls = np.where(is_in_group & (calls == source), target, calls)
    return calls


def infer_direction(calls: CallArray) -> BoolArray:
    """Return whether each F2 female is from the reverse cross, from her `calls` on X.

    Only the reverse cross has BB females. One without a homozygous call follows the majority.
    """
    excess = (calls == BB).sum(axis=0) - (calls == AA).sum(axis=0)
    return np.where(excess == 0, np.sign(excess).sum() > 0, excess > 0)


def correlate_markers(first: np.ndarray, second: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Return the correlations of two sets of markers, and the numbers of samples behind them.

    Args:
        first: Dosages, shape (n_first, n_samples). NaN is missing.
        second: The same for the other markers.
    """
    first_called, second_called = (np.isfinite(part).astype(part.dtype) for part in (first, second))
    first, second = np.nan_to_num(first), np.nan_to_num(second)
    counts = first_called @ second_called.T
    first_sums, second_sums = first @ second_called.T, first_called @ second.T
    covariances = counts * (first @ second.T) - first_sums * second_sums
    first_variances = counts * (first**2 @ second_called.T) - first_sums**2
    second_variances = counts * (first_called @ second.T**2) - second_sums**2
    return covariances / np.sqrt(np.maximum(first_variances * second_variances, 1)), counts


def estimate_map_rate(cross: Cross) -> float:
    """Fit one rate in cM per Mb to the decay of the correlation between markers with distance.

    Args:
        cross: A cross of two inbred parents, whose positions are in Mb.

    Raises:
        UntestableError: If no chromosome has two markers at different positions.
    """
    distances, correlations, weights = [], [], []
    for chromosome in cross.chromosomes:
        dosages, marker_count = chromosome.dosages, len(chromosome.calls)
        for lag in 2 ** np.arange((marker_count - 1).bit_length()):
            left = np.unique(
                np.linspace(0, marker_count - lag - 1, _MARKER_PAIRS_PER_LAG, dtype=int)
            )
            pair_correlations, counts = correlate_markers(dosages[left], dosages[left + lag])
            distances += list(chromosome.positions[left + lag] - chromosome.positions[left])
            correlations += list(np.diag(pair_correlations))
            weights += list(np.diag(counts))
    if not np.dot(distances, weights):
        raise UntestableError("no chromosome has two markers at different positions")

    def compute_loss(rate: float) -> float:
        fractions = -np.expm1(-rate * np.array(distances) / 50) / 2
        _, steps = build_haplotype_inheritance(
            cross.cross_type, fractions, np.median(cross.cross_info, axis=0), is_x=False
        )
        return float(np.dot(weights, (1 - 2 * steps[:, 0, 1] - correlations) ** 2))

    return float(min(_RATE_GRID, key=compute_loss))
