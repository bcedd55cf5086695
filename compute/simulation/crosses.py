"""Simulated meioses, without crossover interference."""

import numpy as np

from compute.core.arrays import FloatArray, IntArray


def simulate_gametes(rng: np.random.Generator, positions: FloatArray, count: int) -> IntArray:
    """Return which of a parent's two haplotypes each gamete carries, shape (n_positions, count).

    Args:
        rng: The random generator.
        positions: Along one chromosome, in cM, ascending.
        count: The number of gametes.
    """
    mean_crossovers = np.diff(positions)[:, None] / 100
    crossovers = rng.poisson(mean_crossovers, (len(mean_crossovers), count))
    return np.cumsum(np.vstack([rng.integers(2, size=count), crossovers]), axis=0) % 2
