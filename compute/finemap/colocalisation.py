"""Colocalisation of two fine-mapped signals (Wallace, PLoS Genet 17:e1009440, 2021)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.loci.colocalisation import compute_colocalisation_posteriors

# A signal is not compared if variants that the other study lacks hold more of its probability.
MIN_SHARED_PROBABILITY = 0.5
_DECIMALS = 4  # exact probabilities would disclose exact statistics


@dataclass(frozen=True)
class Signal:
    """One causal variant's evidence, given the other signals of its locus.

    Attributes:
        log_bfs: Each variant's log Bayes factor, shape (n_variants,).
        signs: The sign of each variant's effect, or 0 if it is unknown.
    """

    log_bfs: FloatArray
    signs: FloatArray


@dataclass(frozen=True)
class SignalComparison:
    """The result of `colocalise_signals`.

    Attributes:
        pp_h3: The posterior probability of two distinct causal variants.
        pp_h4: That of one shared causal variant.
        best_variant: The most probable shared variant, as an index into the first signal.
        direction: 1 if that variant moves both traits the same way, -1 if not, or else None.
        n_variants: The number of variants compared.
    """

    pp_h3: float
    pp_h4: float
    best_variant: int
    direction: int | None
    n_variants: int


def colocalise_signals(
    first: Signal, second: Signal, matches: IntArray, allele_signs: IntArray
) -> SignalComparison | None:
    """Compare two signals on their shared variants, or return None if those miss either signal.

    Args:
        first: One signal.
        second: The other signal, from any study.
        matches: For each variant of `first`, its index in `second`, or -1.
        allele_signs: For each variant of `first`: 1 if `second` has the same effect allele, -1 if
            it has the other one, and 0 if that is unclear.
    """
    shared = np.flatnonzero(matches >= 0)
    first_log_bfs, second_log_bfs = first.log_bfs[shared], second.log_bfs[matches[shared]]
    for signal, indices in ((first, shared), (second, matches[shared])):
        if special.softmax(signal.log_bfs)[indices].sum() < MIN_SHARED_PROBABILITY:
            return None
    posteriors = compute_colocalisation_posteriors(first_log_bfs, second_log_bfs)
    weights = special.softmax(first_log_bfs + second_log_bfs)
    signs = first.signs[shared] * second.signs[matches[shared]] * allele_signs[shared]
    # Averaging gives a direction even if the best variant's strand is ambiguous.
    mean_sign = weights @ signs
    direction = int(np.sign(mean_sign)) if abs(mean_sign) > 1e-3 else None
    best_variant = int(shared[weights.argmax()])
    pp_h3, pp_h4 = (round(float(posteriors[name]), _DECIMALS) for name in ("distinct", "shared"))
    return SignalComparison(pp_h3, pp_h4, best_variant, direction, len(shared))
