"""The exact test of Hardy-Weinberg equilibrium (HWE).

Given the allele counts, the p-value is the total probability of every heterozygote count that is
no more probable than the observed one. In this module, `n_minor` counts copies of the minor allele
and `n_hets` counts heterozygotes, so the two always have the same parity.
"""

import math

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel

_TIE_TOLERANCE = 1e-7  # log probabilities this close are equal


@kernel
def _compute_log_probability(n_hets: int, n_minor: int, n_samples: int) -> float:
    """Return the log probability of a heterozygote count under HWE, given the allele counts."""
    n_minor_homs = (n_minor - n_hets) // 2
    log_count = math.lgamma(n_samples + 1) - math.lgamma(n_hets + 1) - math.lgamma(n_minor_homs + 1)
    log_count += n_hets * math.log(2) - math.lgamma(n_samples - n_hets - n_minor_homs + 1)
    return (
        log_count
        + math.lgamma(n_minor + 1)
        + math.lgamma(2 * n_samples - n_minor + 1)
        - math.lgamma(2 * n_samples + 1)
    )


@kernel
def _find_mode(n_minor: int, n_samples: int) -> int:
    """Return the most probable heterozygote count, by a local search from its expectation."""
    n_hets = n_minor * (2 * n_samples - n_minor) // (2 * n_samples)
    n_hets += (n_minor - n_hets) % 2
    for step in (2, -2):
        while 0 <= n_hets + step <= n_minor:
            current = _compute_log_probability(n_hets, n_minor, n_samples)
            if _compute_log_probability(n_hets + step, n_minor, n_samples) <= current:
                break
            n_hets += step
    return n_hets


@kernel
def _sum_tail(start: int, step: int, log_observed: float, n_minor: int, n_samples: int) -> float:
    """Sum the probabilities in one tail, divided by the observed probability.

    The heterozygote counts are `start`, `start + step` and so on, leading away from the mode. Those
    that are more probable than the observed count are skipped.
    """
    low, high = 0, (n_minor - start if step > 0 else start) // 2 + 1
    while low < high:  # binary search: probabilities decrease monotonically from the mode
        middle = (low + high) // 2
        log_probability = _compute_log_probability(start + step * middle, n_minor, n_samples)
        if log_probability > log_observed + _TIE_TOLERANCE:
            low = middle + 1
        else:
            high = middle
    n_hets, total = start + step * low, 0.0
    term = 0.0
    if 0 <= n_hets <= n_minor:
        term = math.exp(_compute_log_probability(n_hets, n_minor, n_samples) - log_observed)
    while term > 1e-12 * total:
        total += term
        n_minor_homs = (n_minor - n_hets) // 2
        n_major_homs = n_samples - n_hets - n_minor_homs
        if step > 0:
            term *= 4.0 * n_minor_homs * n_major_homs / ((n_hets + 1.0) * (n_hets + 2.0))
        else:
            term *= n_hets * (n_hets - 1.0) / (4.0 * (n_minor_homs + 1.0) * (n_major_homs + 1.0))
        n_hets += step
    return total


@kernel
def compute_hwe_neglog10p(counts: IntArray) -> FloatArray:
    """Return -log10 p of the exact HWE test for each variant, or 0 if it is monomorphic.

    Args:
        counts: The number of samples with 0, 1 and 2 copies, shape (n_variants, 3).
    """
    neglog10p = np.zeros(len(counts))
    for variant in range(len(counts)):
        n_hets, n_samples = counts[variant, 1], counts[variant].sum()
        n_minor = n_hets + 2 * min(counts[variant, 0], counts[variant, 2])
        if n_minor:
            log_observed = _compute_log_probability(n_hets, n_minor, n_samples)
            mode = _find_mode(n_minor, n_samples)
            upper_tail = _sum_tail(mode, 2, log_observed, n_minor, n_samples)
            lower_tail = _sum_tail(mode - 2, -2, log_observed, n_minor, n_samples)
            log_p = log_observed + math.log(upper_tail + lower_tail)
            neglog10p[variant] = max(0.0, -log_p / math.log(10))
    return neglog10p
