"""Select a pair of variants by their main effects."""

import numpy as np

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.genotypes.blocks import impute_mean_dosage


def select_strongest_pair(dosages: DosageArray, trait: FloatArray) -> tuple[IntArray, float]:
    """Return the two variants most correlated with a trait, and the weaker absolute correlation.

    Args:
        dosages: Shape (n_variants, n_samples), with NaN where missing.
        trait: Shape (n_samples,).
    """
    correlations = np.abs(np.corrcoef(trait, impute_mean_dosage(dosages))[0, 1:])
    pair = np.sort(np.argsort(-correlations)[:2])
    return pair, float(correlations[pair].min())
