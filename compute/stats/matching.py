"""Nearest-neighbour matching of variants to control variants."""

import numpy as np
import scipy  # loads `scipy.spatial`, which is slow to import, on first use

from compute.core.arrays import FloatArray, IntArray


def find_matched_controls(
    targets: FloatArray, candidates: FloatArray, n_controls: int = 20
) -> IntArray:
    """Find the most similar candidates to each target, after scaling each feature by its SD.

    Args:
        targets: The features to match, such as MAF, shape (n_targets, n_features).
        candidates: The features of the possible controls, shape (n_candidates, n_features).
        n_controls: The number of controls per target, if there are that many candidates.

    Returns:
        Row indices into `candidates`, shape (n_targets, n_controls), nearest first.
    """
    sd = candidates.std(axis=0).clip(1e-9)
    neighbour_ranks = np.arange(1, min(n_controls, len(candidates)) + 1)
    _, indices = scipy.spatial.KDTree(candidates / sd).query(targets / sd, neighbour_ranks)
    return indices
