"""Agreement between the coordinates of two trainings."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from compute.core.arrays import FloatArray


def match_coordinates(coordinates: FloatArray, other: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Measure how well another training reproduces each coordinate.

    Args:
        coordinates: Shape (n_samples, n_latent).
        other: The other training's coordinates of the same samples.

    Returns:
        Each coordinate's absolute correlation with its partner in the best one-to-one matching,
        and its multiple correlation with all of `other`, which a rotation does not change.
    """
    coordinates, other = _normalize_columns(coordinates), _normalize_columns(other)
    correlations = np.abs(coordinates.T @ other)
    matched = correlations[linear_sum_assignment(correlations, maximize=True)]
    fitted = other @ np.linalg.lstsq(other, coordinates)[0]
    return matched, np.linalg.norm(fitted, axis=0)


def _normalize_columns(values: FloatArray) -> FloatArray:
    centered = values - values.mean(axis=0)
    return centered / np.linalg.norm(centered, axis=0).clip(1e-12)
