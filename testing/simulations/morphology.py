"""Simulated pools of cells, and a comparison of measured objects with the simulated ones."""

import numpy as np

from compute.morphology.pools import CellPool


def simulate_runs(
    rng, *, n_batches=3, n_cells=2000, pool_sd=0.15, interaction=0.0, n_resamples=200
):
    """Simulate runs of a control, two single knockdowns and their double.

    Args:
        rng: The random generator.
        n_batches: The number of batches, each with one run.
        n_cells: The number of cells in each pool.
        pool_sd: The standard deviation of a pool's random effect on the median.
        interaction: The double's departure from additive medians.
        n_resamples: The number of bootstrap replicates of each pool.
    """
    effects = np.array([0, -0.7, -1.1, -1.8 + interaction])
    medians = (
        20 + rng.normal(0, 0.6, (n_batches, 1)) + effects + rng.normal(0, pool_sd, (n_batches, 4))
    )

    def simulate_pool(median):
        return CellPool.from_values(median * rng.lognormal(0, 0.17, n_cells), n_resamples, rng)

    return [
        (str(batch), [simulate_pool(median) for median in row]) for batch, row in enumerate(medians)
    ]


def compare_with_truth(objects, truth):
    """Return the precision and recall of the kept cells, and their relative errors in diameter.

    Args:
        objects: The measured objects.
        truth: The simulated objects, from `simulate_frames`.
    """
    kept_objects, cells = objects[objects["outcome"] == "kept"], truth[truth["kind"] == "cell"]
    pairs = kept_objects.merge(cells, on="frame", suffixes=("", "_true"))
    matches = pairs[np.hypot(pairs["x"] - pairs["x_true"], pairs["y"] - pairs["y_true"]) < 2]
    errors = matches["diameter"] / matches["diameter_true"] - 1
    return len(matches) / len(kept_objects), len(matches) / len(cells), errors
