"""Simulated scans of two traits with a known causal relation, and LD in blocks."""

import numpy as np

from compute.polygenic.ldsc import TraitZScores

# Each trait's loading on a shared factor, and the true genetic causality proportion.
CAUSAL_MODELS = {
    "a causes b": (1, 0.4, 1),
    "b causes a": (0.4, 1, -1),
    "a shared cause": (0.6, 0.6, 0),
}


def simulate_scan_pair(
    rng, loadings, *, n=(60_000, 20_000), overlap=0.2, causal_proportion=0.02, n_blocks=20_000
):
    """Simulate LD scores and two traits' z-scores.

    The variants of a block are in perfect LD, so the block's size is their LD score.

    Args:
        rng: The random generator.
        loadings: Each trait's loading on the shared genetic factor.
        n: Each scan's sample size.
        overlap: The correlation of the scans' sampling errors.
        causal_proportion: The proportion of the variants that affect each factor.
        n_blocks: The number of LD blocks.
    """
    block_sizes = rng.integers(1, 6, n_blocks)
    shared_effects, *direct_effects = rng.normal(size=(3, n_blocks)) * np.sqrt(
        rng.binomial(block_sizes, causal_proportion, (3, n_blocks))
    )
    errors = rng.multivariate_normal([0, 0], [[1, overlap], [overlap, 1]], n_blocks).T
    scans = []
    for loading, direct, sample_size, error in zip(
        loadings, direct_effects, n, errors, strict=True
    ):
        effects = loading * shared_effects + np.sqrt(1 - loading**2) * direct
        z = np.sqrt(0.3 * sample_size) * effects / np.linalg.norm(effects) + error
        sample_sizes = np.full(block_sizes.sum(), float(sample_size))
        scans.append(TraitZScores(z.repeat(block_sizes), sample_sizes))
    return block_sizes.repeat(block_sizes).astype(float), *scans
