"""Quantiles of a pool: the cells of one treatment in one batch, which is the experimental unit."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray

QUANTILES = (0.5, 0.6, 0.7, 0.8, 0.9)
MIN_CELLS = 10
_HARRELL_DAVIS_NODES = 16  # order statistics that approximate the estimator's weights


@dataclass(frozen=True)
class CellPool:
    """One feature's values in a pool, with bootstrap replicates of their quantiles.

    Attributes:
        values: Ascending, shape (n_cells,).
        quantiles: The sample quantiles at `QUANTILES`.
        bootstrap_quantiles: Shape (n_resamples, n_quantiles).
        bootstrap_hd_quantiles: The same by the Harrell-Davis estimator.
    """

    values: FloatArray
    quantiles: FloatArray
    bootstrap_quantiles: FloatArray
    bootstrap_hd_quantiles: FloatArray

    @classmethod
    def from_values(
        cls, values: FloatArray, n_resamples: int, rng: np.random.Generator
    ) -> "CellPool":
        """Compute a pool's quantiles, and bootstrap them.

        Args:
            values: Shape (n_cells,).
            n_resamples: The number of bootstrap replicates.
            rng: Draws the replicates.
        """
        values, n_cells, levels = np.sort(values), len(values), np.array(QUANTILES)[:, None]
        nodes = special.betaincinv(
            (n_cells + 1) * levels,
            (n_cells + 1) * (1 - levels),
            (np.arange(_HARRELL_DAVIS_NODES) + 0.5) / _HARRELL_DAVIS_NODES,
        )
        all_ranks = np.ceil(n_cells * np.hstack([levels, nodes])).clip(1, n_cells)
        ranks, columns = np.unique(all_ranks, return_inverse=True)
        columns = columns.reshape(len(levels), -1)
        draws = _draw_order_statistics(values, ranks, n_resamples, rng)
        return cls(
            values,
            np.quantile(values, QUANTILES),
            draws[:, columns[:, 0]],
            draws[:, columns[:, 1:]].mean(axis=2),
        )


def _draw_order_statistics(
    sorted_values: FloatArray, ranks: FloatArray, n_resamples: int, rng: np.random.Generator
) -> FloatArray:
    """Draw each replicate's order statistics directly, at a cost independent of the pool's size."""
    n_cells = len(sorted_values)
    spacings = rng.standard_gamma(np.diff([0, *ranks, n_cells + 1]), (n_resamples, len(ranks) + 1))
    cumulative = spacings.cumsum(axis=1)
    indices = (n_cells * cumulative[:, :-1] / cumulative[:, -1:]).astype(int).clip(max=n_cells - 1)
    draws, steps = sorted_values[indices], np.diff(sorted_values)
    if steps.any() and np.mean(steps == 0) > 0.5:
        # A quantile of counts can be equal in every replicate, yet is known only to within a step.
        draws = draws + steps[steps > 0].min() * rng.uniform(-0.5, 0.5, (n_resamples, 1))
        draws = draws.clip(sorted_values[0], sorted_values[-1])
    return draws
