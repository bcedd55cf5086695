"""What the pair screens share: the trait's rounded residuals, and the form of results."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.statistic import StatisticOptions

MAX_CANDIDATES = 500_000
# Residuals are rounded to multiples of 1 / this many SDs. That adds noise of SD 0.07 to a z.
LEVELS_PER_SD = 4
MIN_VARIANCE = 1e-3  # of the levels among a variant's called samples

Tile = tuple[IntArray, IntArray]  # indices of the left and the right variants


@dataclass(frozen=True)
class ScreenModel:
    """What the screen needs from a trait's null model.

    Attributes:
        samples: The indices of the trait's samples.
        levels: Their residuals, rounded to integers, so that sums over hard calls are exact.
        options: The tests and the kind of trait.
    """

    samples: IntArray
    levels: IntArray
    options: StatisticOptions

    @classmethod
    def from_null_model(
        cls, model: WholeGenomeNullModel, *, additive: bool = True, genotypic: bool = False
    ) -> "ScreenModel":
        """Round a trait's residuals for the screen.

        Args:
            model: The trait's fit to the covariates and any polygenic effect.
            additive: Whether to screen the product of dosages.
            genotypic: Whether to screen the genotypic interaction.
        """
        null_model = model.null_model
        levels = round_residuals(model.residuals)
        curvature = 0.0
        if null_model.log_odds is not None:
            weights = null_model.root_weights**2
            skewness = np.average(-np.tanh(null_model.log_odds / 2), weights=weights)
            curvature = float(skewness / np.sqrt(weights.sum() * len(levels) * levels.var()))
        options = StatisticOptions(additive, genotypic, null_model.outcome.is_binary, curvature)
        return cls(null_model.outcome.samples, levels, options)


def count_pairs(first: IntArray, second: IntArray) -> int:
    """Count the unordered pairs of different variants with one from each set.

    Args:
        first: Distinct variant indices.
        second: Distinct variant indices, which may overlap `first`.
    """
    shared_count = len(np.intersect1d(first, second))
    return len(first) * len(second) - shared_count * (shared_count + 1) // 2


def round_residuals(residuals: FloatArray) -> IntArray:
    """Return `residuals` as integer levels, of which there are `LEVELS_PER_SD` to an SD."""
    return np.rint(LEVELS_PER_SD * residuals / residuals.std()).astype(np.int64)


def sort_candidates(candidates: FloatArray) -> FloatArray:
    """Sort `candidates`, rows of two variant indices and a statistic, from the strongest down."""
    return candidates[np.lexsort([candidates[:, 1], candidates[:, 0], -candidates[:, 2]])]
