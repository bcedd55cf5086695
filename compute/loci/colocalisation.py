"""Bayesian colocalisation, which tests whether two association signals share a causal variant.

The model assumes at most one causal variant per trait (Giambartolomei et al., PLoS Genet
10:e1004383, 2014).
"""

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray

# The prior probabilities that a variant is causal for one given trait only, and for both.
PRIOR_ONE_TRAIT = 1e-4
PRIOR_BOTH_TRAITS = 5e-6
PRIOR_EFFECT_SD = 0.15  # per allele, in standard deviations of the trait
HYPOTHESES = ("neither", "trait_only", "expression_only", "distinct", "shared")  # H0 to H4


def approximate_log_bf(z: FloatArray, n: FloatArray, frequency: FloatArray) -> FloatArray:
    """Return the natural logarithm of Wakefield's approximate Bayes factor for association.

    Args:
        z: Each variant's z-score.
        n: Each variant's sample size.
        frequency: The frequency of either allele of each variant.
    """
    variance_ratio = PRIOR_EFFECT_SD**2 * 2 * n * frequency * (1 - frequency)  # prior to sampling
    return (z**2 * variance_ratio / (1 + variance_ratio) - np.log1p(variance_ratio)) / 2


def compute_colocalisation_posteriors(
    trait_log_bf: FloatArray, expression_log_bf: FloatArray
) -> dict[str, float]:
    """Return the posterior probability of each of the `HYPOTHESES`.

    Args:
        trait_log_bf: The first trait's log Bayes factors, shape (n_variants,).
        expression_log_bf: The second trait's log Bayes factors, for the same variants.
    """
    trait_only = special.logsumexp(trait_log_bf)
    expression_only = special.logsumexp(expression_log_bf)
    shared = special.logsumexp(trait_log_bf + expression_log_bf)
    # Distinct causal variants are all the pairs of variants, less those that repeat one variant.
    distinct_proportion = max(-np.expm1(shared - trait_only - expression_only), 1e-300)
    distinct = trait_only + expression_only + np.log(distinct_proportion)
    log_bfs = np.array([0, trait_only, expression_only, distinct, shared])
    priors = [1, PRIOR_ONE_TRAIT, PRIOR_ONE_TRAIT, PRIOR_ONE_TRAIT**2, PRIOR_BOTH_TRAITS]
    return dict(zip(HYPOTHESES, special.softmax(log_bfs + np.log(priors)), strict=True))
