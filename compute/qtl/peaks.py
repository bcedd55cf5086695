"""The peaks of a LOD curve, their intervals, and the trait's mean by genotype at a peak."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.mixed.null import Outcome
from compute.qtl.probabilities import GenotypeProbabilities
from compute.stats.disclosure import MIN_GROUP_SIZE

BAYES_COVERAGE = 0.95


@dataclass(frozen=True)
class Peak:
    """A local maximum of a LOD curve. Every field holds indices of positions.

    Attributes:
        index: The maximum.
        lod_interval: The first positions on each side beyond which the curve stays under the
            maximum less the LOD drop.
        bayes_interval: The limits of the 95% credible interval, under a uniform prior.
    """

    index: int
    lod_interval: tuple[int, int]
    bayes_interval: tuple[int, int]


def find_peaks(
    positions: FloatArray,
    lod: FloatArray,
    *,
    lod_drop: float,
    threshold: float = np.inf,
    peak_drop: float = np.inf,
) -> list[Peak]:
    """Return a chromosome's highest peak, and any others that stand apart, in map order.

    Args:
        positions: In cM, ascending.
        lod: The LOD score at each position.
        lod_drop: Defines the support interval.
        threshold: The LOD score that a further peak must exceed.
        peak_drop: How far the curve must fall, from a further peak, before any higher one.
    """
    maxima = [int(lod.argmax())]
    for index in np.argsort(-lod, kind="stable")[1:] if peak_drop < np.inf else ():
        if not lod[index] > threshold:
            break
        valleys = (lod[min(index, other) : max(index, other) + 1].min() for other in maxima)
        if lod[index] - max(valleys) >= peak_drop:
            maxima.append(int(index))
    maxima.sort()
    valley_indices = [left + int(lod[left:right].argmin()) for left, right in pairwise(maxima)]
    limits = [0, *valley_indices, len(lod) - 1]
    peaks = []
    for index, start, stop in zip(maxima, limits, limits[1:], strict=False):
        segment = slice(start, stop + 1)
        supported = start + np.flatnonzero(lod[segment] > lod[index] - lod_drop)
        lod_interval = max(int(supported[0]) - 1, start), min(int(supported[-1]) + 1, stop)
        low, high = _find_bayes_interval(positions[segment], lod[segment])
        peaks.append(Peak(index, lod_interval, (start + low, start + high)))
    return peaks


def _find_bayes_interval(positions: FloatArray, lod: FloatArray) -> tuple[int, int]:
    """Take positions in descending order of LOD until they hold `BAYES_COVERAGE` of 10^LOD."""
    if positions[0] == positions[-1]:
        return 0, len(positions) - 1
    order = np.argsort(-lod, kind="stable")
    areas = np.cumsum((10 ** (lod - lod.max()) * np.gradient(positions))[order])
    included = order[: np.searchsorted(areas, BAYES_COVERAGE * areas[-1]) + 1]
    return int(included.min()), int(included.max())


def estimate_class_means(
    chromosome: GenotypeProbabilities, index: int, outcome: Outcome
) -> pd.DataFrame:
    """Regress a trait on the genotype or founder probabilities at one position.

    The means are adjusted to the average covariates. The smallest classes get none, until those
    without one total `MIN_GROUP_SIZE` samples or none at all.

    Args:
        chromosome: The genotype probabilities.
        index: The position.
        outcome: The trait and its covariates.

    Returns:
        One row per class: `genotype`, its `rank`, its expected size `n`, `mean` and `se`.
    """
    probabilities = chromosome.values[index][outcome.samples]
    sizes = probabilities.sum(axis=0)
    is_present = sizes >= 0.5
    # A covariate that the classes determine, such as sex on X, must not absorb their means.
    class_basis = np.linalg.qr(probabilities[:, is_present])[0]
    covariates = outcome.basis[:, 1:]
    overlaps, directions = np.linalg.eigh(covariates.T @ class_basis @ class_basis.T @ covariates)
    design = np.c_[probabilities[:, is_present], covariates @ directions[:, overlaps < 1 - 1e-6]]
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ outcome.values
    df = max(len(design) - design.shape[1], 1)
    variance = np.sum((outcome.values - design @ coefficients) ** 2) / df
    class_count = is_present.sum()
    means = pd.DataFrame(
        {
            "genotype": np.array(chromosome.classes.labels)[is_present],
            "rank": np.flatnonzero(is_present),
            "n": sizes[is_present],
            "mean": coefficients[:class_count],
            "se": np.sqrt(variance * np.sum(inverse[:class_count] ** 2, axis=1)),
        }
    )
    ascending = means["n"].sort_values()
    smaller_total = ascending.cumsum() - ascending
    if ascending.iloc[0] < MIN_GROUP_SIZE:
        is_hidden = (ascending < MIN_GROUP_SIZE) | (smaller_total < MIN_GROUP_SIZE)
        means.loc[is_hidden[is_hidden].index, ["n", "mean", "se"]] = np.nan
    return means
