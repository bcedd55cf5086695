"""Weighted gene co-expression networks (WGCNA; Zhang and Horvath, 2005), computed in blocks.

Every `expression` parameter is a result of `normalize_expression`, shape (n_genes, n_samples).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray

CANDIDATE_POWERS = np.arange(1, 21)
MIN_SCALE_FREE_R2 = 0.85  # the R² above which a network counts as scale-free
_BLOCK_SIZE = 1024  # genes
_POWER_BLOCK_SIZE = 16  # genes, when every power is computed
_HISTOGRAM_BINS = 10
_MIN_WEIGHT = 1e-12  # products of smaller weights would be denormal, and many times slower
_PERMUTATION_BATCH_SIZE = 200

Float32Matrix = NDArray[np.float32]


def normalize_expression(values: np.ndarray) -> Float32Matrix:
    """Center each row and scale it to unit length, so that dot products are correlations.

    Args:
        values: Shape (n_genes, n_samples). A NaN is imputed with the gene's mean.
    """
    centered = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    return (centered / np.linalg.norm(centered, axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class SoftThreshold:
    """The soft threshold that turns a correlation r into an edge weight.

    Attributes:
        power: The exponent of the similarity.
        signed: Whether the similarity is (1 + r) / 2 instead of |r|.
    """

    power: int
    signed: bool = False

    def __call__(self, correlations: np.ndarray) -> np.ndarray:
        """Return the edge weights of `correlations`, in the same dtype."""
        similarity = (1 + correlations) / 2 if self.signed else np.abs(correlations)
        exponent = correlations.dtype.type(self.power)
        return similarity.clip(_MIN_WEIGHT ** (1 / self.power), 1) ** exponent

    def iter_pair_weights(self, expression: Float32Matrix) -> Iterator[Float32Matrix]:
        """Yield the weight of every pair of genes in `expression` once, in flat blocks."""
        for start in range(0, len(expression), _BLOCK_SIZE):
            block = expression[start : start + _BLOCK_SIZE]
            yield self((block @ block.T)[np.triu_indices(len(block), 1)])
            yield self(block @ expression[start + _BLOCK_SIZE :].T).ravel()

    def compute_adjacency(self, expression: Float32Matrix) -> Float32Matrix:
        """Compute the adjacency matrix of the genes in `expression`, with a zero diagonal."""
        weights = np.empty((len(expression), len(expression)), np.float32)
        for start in range(0, len(expression), _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            weights[rows] = self(expression[rows] @ expression.T)
        np.fill_diagonal(weights, 0)
        return weights


def compute_scale_free_fits(expression: Float32Matrix, *, signed: bool) -> pd.DataFrame:
    """Measure how well each candidate power gives a scale-free network.

    Args:
        expression: Shape (n_genes, n_samples).
        signed: Whether the network is signed.

    Returns:
        A row per `power`, with its `mean_connectivity` and its `fit`: the R² of log frequency on
        log connectivity, negated if the slope is positive.
    """
    n_genes = len(expression)
    connectivities, ones = np.empty((len(CANDIDATE_POWERS), n_genes)), np.ones(n_genes)
    for start in range(0, n_genes, _POWER_BLOCK_SIZE):
        rows = slice(start, start + _POWER_BLOCK_SIZE)
        similarity = SoftThreshold(1, signed)((expression[rows] @ expression.T).astype(float))
        weights = np.ones_like(similarity)
        for connectivity in connectivities:
            weights *= similarity
            connectivity[rows] = weights @ ones - 1
    fits = [_compute_signed_r2(connectivity) for connectivity in connectivities.clip(_MIN_WEIGHT)]
    return pd.DataFrame(
        {"power": CANDIDATE_POWERS, "fit": fits, "mean_connectivity": connectivities.mean(axis=1)}
    )


def get_default_power(n_samples: int, *, signed: bool) -> int:
    """Return the power that WGCNA's authors advise when none gives a scale-free network.

    Args:
        n_samples: The number of samples.
        signed: Whether the network is signed.
    """
    unsigned_power = int(9 - np.searchsorted([20, 30, 40], n_samples, side="right"))
    return 2 * unsigned_power if signed else unsigned_power


def compute_overlap_distances(adjacency: Float32Matrix) -> FloatArray:
    """Compute 1 minus the topological overlap of each pair, in SciPy's condensed order.

    Args:
        adjacency: Shape (n_genes, n_genes), with a zero diagonal.
    """
    n_genes, connectivity = len(adjacency), adjacency.sum(axis=1)
    overlaps, offset = np.empty(n_genes * (n_genes - 1) // 2), 0
    for start in range(0, n_genes, _BLOCK_SIZE):
        shared_neighbors = adjacency[start : start + _BLOCK_SIZE] @ adjacency[start:].T
        for gene, row in enumerate(shared_neighbors, start):
            weights = adjacency[gene, gene + 1 :]
            min_connectivity = np.minimum(connectivity[gene + 1 :], connectivity[gene])
            numerators = row[gene + 1 - start :] + weights
            overlaps[offset : offset + len(weights)] = numerators / (min_connectivity + 1 - weights)
            offset += len(weights)
    return np.subtract(1, overlaps, out=overlaps)


def rank_edge_weights(
    expression: Float32Matrix, threshold: SoftThreshold, pairs: IntArray
) -> pd.DataFrame:
    """Compare the edge weights of gene pairs with those of all pairs in one network.

    Args:
        expression: Shape (n_genes, n_samples).
        threshold: Turns correlations into weights.
        pairs: Gene indices, shape (n_pairs, 2).

    Returns:
        A row per pair, with its `weight` and the proportion `rank_p` of all pairs whose weight is
        at least as large.
    """
    weights = threshold(np.vecdot(expression[pairs[:, 0]], expression[pairs[:, 1]]))
    cutoffs, tail_counts = weights * (1 - 1e-4), np.zeros(len(pairs))  # allows for rounding
    for block in threshold.iter_pair_weights(expression):
        candidates = np.sort(block[block >= cutoffs.min()])
        tail_counts += len(candidates) - candidates.searchsorted(cutoffs)
    n_all_pairs = len(expression) * (len(expression) - 1) // 2
    return pd.DataFrame({"weight": weights, "rank_p": tail_counts.clip(1) / n_all_pairs})


def compare_edge_weights(
    conditions: list[Float32Matrix], threshold: SoftThreshold, pairs: IntArray
) -> pd.DataFrame:
    """Compare the edge weights of gene pairs between two conditions.

    Args:
        conditions: The normalized expression of the same genes in each condition.
        threshold: Turns correlations into weights.
        pairs: Gene indices, shape (n_pairs, 2).

    Returns:
        A row per pair, with its weights, their z-scores within each network, the `change` in
        z-score, and the proportion `rank_p` of all pairs that change at least as much.
    """
    n_genes = len(conditions[0])
    n_all_pairs = n_genes * (n_genes - 1) // 2
    moments = [_compute_weight_moments(values, threshold, n_all_pairs) for values in conditions]

    def standardize_weights(by_condition: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [
            (weights - mean) / sd for weights, (mean, sd) in zip(by_condition, moments, strict=True)
        ]

    pair_weights = [
        threshold(np.einsum("ij,ij->i", values[pairs[:, 0]], values[pairs[:, 1]]))
        for values in conditions
    ]
    z_a, z_b = standardize_weights(pair_weights)
    cutoffs, tail_counts = np.abs(z_b - z_a) * (1 - 1e-4), np.zeros(len(pairs))
    for blocks in zip(*map(threshold.iter_pair_weights, conditions), strict=True):
        differences = np.sort(np.abs(np.subtract(*standardize_weights(blocks))))
        tail_counts += len(differences) - differences.searchsorted(cutoffs)
    columns = {"weight_a": pair_weights[0], "weight_b": pair_weights[1], "z_a": z_a, "z_b": z_b}
    return pd.DataFrame(columns).assign(change=z_b - z_a, rank_p=tail_counts.clip(1) / n_all_pairs)


def compute_permutation_p(
    conditions: list[Float32Matrix], pairs: IntArray, n_permutations: int, rng: np.random.Generator
) -> FloatArray:
    """Test each pair for a difference in correlation, by permuting the samples' conditions.

    Genes are first standardized within conditions, so a change of mean or variance has no effect.
    Network z-scores would be a poor statistic: they change whenever the rest of the network does.

    Args:
        conditions: The normalized expression of the same genes in each of two conditions.
        pairs: Gene indices, shape (n_pairs, 2).
        n_permutations: The number of permutations.
        rng: Draws the permutations.
    """
    genes, pair_rows = np.unique(pairs, return_inverse=True)
    values = np.hstack([matrix[genes] * np.sqrt(matrix.shape[1]) for matrix in conditions])
    rows_a, rows_b = pair_rows.reshape(-1, 2).T
    products = values[rows_a] * values[rows_b]

    def compute_fisher_z(is_member: np.ndarray) -> FloatArray:
        weights = (is_member / is_member[0].sum()).T
        means = values @ weights
        sd = np.sqrt((values**2 @ weights - means**2).clip(1e-6))
        r = (products @ weights - means[rows_a] * means[rows_b]) / (sd[rows_a] * sd[rows_b])
        return np.arctanh(r.clip(-0.999999, 0.999999))

    def compute_differences(assignments: np.ndarray) -> FloatArray:
        return np.abs(compute_fisher_z(assignments) - compute_fisher_z(~assignments))

    is_first_condition = np.arange(values.shape[1]) < conditions[0].shape[1]
    permutations = rng.permuted(np.tile(is_first_condition, (n_permutations, 1)), axis=1)
    observed = compute_differences(is_first_condition[None])
    batches = np.array_split(permutations, 1 + n_permutations // _PERMUTATION_BATCH_SIZE)
    tail_counts = [(compute_differences(batch) >= observed).sum(axis=1) for batch in batches]
    return (1 + np.sum(tail_counts, axis=0)) / (1 + n_permutations)


def _compute_signed_r2(connectivity: FloatArray) -> float:
    counts, edges = np.histogram(connectivity, _HISTOGRAM_BINS)
    totals = np.histogram(connectivity, edges, weights=connectivity)[0]
    bin_means = np.where(counts > 0, totals / counts.clip(1), (edges[1:] + edges[:-1]) / 2)
    log_frequencies = np.log(counts / len(connectivity) + 1e-9)
    r = np.corrcoef(np.log(bin_means.clip(_MIN_WEIGHT)), log_frequencies)[0, 1]
    return -r * abs(r)


def _compute_weight_moments(
    expression: Float32Matrix, threshold: SoftThreshold, n_pairs: int
) -> tuple[float, float]:
    """Return the mean and the standard deviation of all edge weights."""
    sums = [
        (weights.sum(dtype=float), np.square(weights).sum(dtype=float))
        for weights in threshold.iter_pair_weights(expression)
    ]
    mean, mean_square = np.sum(sums, axis=0) / n_pairs
    return float(mean), float(np.sqrt(mean_square - mean**2))
