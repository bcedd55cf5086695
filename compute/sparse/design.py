"""Packed genotypes as the predictors of a regression: weighted, residualized and standardized.

Variants are interleaved into blocks, so that those of one block are far apart and nearly
uncorrelated. Samples are split into shards, which threads multiply at the same time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.blocks import impute_mean_dosage, thin_evenly
from compute.genotypes.products import DosageMatrix, FloatMatrix
from compute.genotypes.subsetting import subset_samples

_BLOCK_VARIANTS = 512
_MIN_BLOCK_COUNT = 8
_MIN_SHARD_SAMPLES = 4096
_MAX_SHARD_COUNT = 16
_CORRELATION_SAMPLES = 1024
_COLLINEARITY_TOLERANCE = 1e-4  # of a variant's sum of squares; single precision resolves no less


@dataclass(frozen=True)
class DesignShard:
    """Consecutive samples of a design.

    Attributes:
        rows: Their indices among the genotyped samples.
        root_weights: Shape (n_rows, 1). It is 0 for a sample that is not analysed.
        basis: Their rows of the covariates' orthonormal basis.
    """

    rows: slice
    root_weights: FloatMatrix
    basis: FloatMatrix


@dataclass(frozen=True)
class DesignBlock:
    """The variants whose effects are updated together. X denotes their predictors.

    Attributes:
        variants: Their indices in the design.
        matrices: Their hard calls in each shard.
        imputed: For each shard, the mean dosage at each missing call.
        loadings: The weighted dosages' coordinates in the basis, shape (n_variants, rank).
        scale: The reciprocal of each residualized variant's length, or 0 if it has none.
        correlations: An estimate of X'X from a subset of the samples.
    """

    variants: IntArray
    matrices: list[DosageMatrix]
    imputed: list[sparse.csr_array]
    loadings: FloatMatrix
    scale: FloatMatrix
    correlations: FloatMatrix

    def compute_scores(self, index: int, shard: DesignShard, vectors: FloatMatrix) -> FloatMatrix:
        """Return one shard's term of `X.T @ vectors`, shape (n_variants, k).

        Args:
            index: The shard's index.
            shard: The shard.
            vectors: Its rows of the vectors, shape (n_rows, k).
        """
        weighted = shard.root_weights * vectors
        products = self.matrices[index].multiply(weighted)
        if self.imputed[index].nnz:
            products = products + self.imputed[index] @ weighted
        return (products - self.loadings @ (shard.basis.T @ vectors)) * self.scale[:, None]

    def predict_values(self, index: int, shard: DesignShard, effects: FloatMatrix) -> FloatMatrix:
        """Return one shard's rows of `X @ effects`, shape (n_rows, k).

        Args:
            index: The shard's index.
            shard: The shard.
            effects: Shape (n_variants, k).
        """
        weights = effects * self.scale[:, None]
        values = self.matrices[index].multiply_transposed(weights)
        if self.imputed[index].nnz:
            values = values + self.imputed[index].T @ weights
        return shard.root_weights * values - shard.basis @ (self.loadings.T @ weights)


@dataclass(frozen=True)
class GenotypeDesign:
    """The predictors of a whole-genome regression, in memory at two bits per genotype.

    Attributes:
        samples: The indices of the analysed samples.
        shards: Together, they cover every genotyped sample.
        blocks: Together, they cover every variant.
    """

    samples: IntArray
    shards: list[DesignShard]
    blocks: list[DesignBlock]

    @classmethod
    def from_calls(
        cls,
        calls: Sequence[Calls],
        samples: IntArray,
        basis: FloatArray,
        *,
        root_weights: FloatArray | float = 1.0,
        runner: Runner,
    ) -> "GenotypeDesign":
        """Copy genotypes into interleaved blocks. A missing call counts as its variant's mean.

        Args:
            calls: The hard calls of all samples, as consecutive runs of variants in genome order.
            samples: The indices of the samples to analyse, in ascending order.
            basis: An orthonormal basis of the weighted intercept and covariates among `samples`.
            root_weights: The square root of each of those samples' weights.
            runner: Builds the blocks on local threads.
        """
        sample_count = calls[0].n_samples
        padded = np.zeros((sample_count, 1 + basis.shape[1]), np.float32)
        padded[samples, 0], padded[samples, 1:] = root_weights, basis
        shards = [
            DesignShard(rows, padded[rows, :1].copy(), padded[rows, 1:].copy())
            for rows in _split_rows(sample_count)
        ]
        starts = np.cumsum([0, *map(len, calls)])
        block_count = min(max(-(-starts[-1] // _BLOCK_VARIANTS), _MIN_BLOCK_COUNT), starts[-1])

        def build_block(first_variant: int) -> DesignBlock:
            pieces = [
                run[int((first_variant - start) % block_count) :: block_count]
                for run, start in zip(calls, starts, strict=False)
            ]
            variants = np.arange(first_variant, starts[-1], block_count)
            return _build_block(variants, Calls.concatenate(pieces), shards, padded)

        return cls(samples, shards, list(runner.map_stream(build_block, range(block_count))))

    @property
    def variant_count(self) -> int:
        """The number of variants."""
        return sum(len(block.variants) for block in self.blocks)

    def split_rows(self, values: FloatArray) -> list[FloatMatrix]:
        """Return each shard's rows of `values`, shape (len(samples), k), padded with zeros."""
        padded = np.zeros((self.shards[-1].rows.stop, values.shape[1]), np.float32)
        padded[self.samples] = values
        return [padded[shard.rows] for shard in self.shards]

    def multiply_kinship(self, vectors: FloatArray) -> FloatArray:
        """Return `X @ X.T @ vectors`, for `vectors` of shape (len(samples), k)."""
        parts = self.split_rows(vectors)
        products = [np.zeros_like(part) for part in parts]
        for block in self.blocks:
            scores = np.sum(
                [block.compute_scores(*each, parts[each[0]]) for each in enumerate(self.shards)],
                axis=0,
            )
            for index, shard in enumerate(self.shards):
                products[index] += block.predict_values(index, shard, scores)
        return np.concatenate(products)[self.samples].astype(float)


def _split_rows(sample_count: int) -> list[slice]:
    """Split the samples into a power of two of shards, each starting at a whole word of calls."""
    shard_count = 2 ** int(np.log2(np.clip(sample_count / _MIN_SHARD_SAMPLES, 1, _MAX_SHARD_COUNT)))
    size = 32 * -(-sample_count // (32 * shard_count))
    return [slice(start, min(start + size, sample_count)) for start in range(0, sample_count, size)]


def _build_block(
    variants: IntArray, calls: Calls, shards: list[DesignShard], padded: FloatMatrix
) -> DesignBlock:
    """Return a block, given the root weights and the basis of all samples as `padded`."""
    matrices, sums, missing_sums = [], np.zeros(()), np.zeros(())
    for shard in shards:
        packed = calls.packed[:, shard.rows.start // 4 : (shard.rows.stop + 3) // 4]
        matrices.append(DosageMatrix(Calls(packed, len(shard.basis))))
        weights = shard.root_weights**2
        columns = np.hstack([shard.root_weights * shard.basis, weights, weights])
        sums = sums + matrices[-1].multiply(columns, squared_columns=1)
        missing_sums = missing_sums + matrices[-1].sum_over_missing(columns)
    called_weights = np.sum(padded[:, 0] ** 2, dtype=float) - missing_sums[:, -1]
    mean = sums[:, -2] / np.maximum(called_weights, 1e-9)
    loadings = sums[:, :-2] + mean[:, None] * missing_sums[:, :-2]
    squares = sums[:, -1] + mean**2 * missing_sums[:, -1]
    residual_squares = squares - np.sum(loadings**2, axis=1)
    is_varying = residual_squares > _COLLINEARITY_TOLERANCE * squares
    scale = np.where(is_varying, residual_squares, np.inf) ** -0.5
    return DesignBlock(
        variants,
        matrices,
        [matrix.build_missing_matrix(mean.astype(np.float32)) for matrix in matrices],
        loadings.astype(np.float32),
        scale.astype(np.float32),
        _estimate_correlations(calls, padded, loadings.astype(np.float32), is_varying),
    )


def _estimate_correlations(
    calls: Calls, padded: FloatMatrix, loadings: FloatMatrix, is_varying: np.ndarray
) -> FloatMatrix:
    """Estimate the predictors' correlations, shrunk by the proportion that is sampling noise."""
    is_analysed = padded[:, 0] > 0
    rows = thin_evenly(is_analysed, _CORRELATION_SAMPLES)
    dosages = subset_samples(calls, rows).to_dosages()
    if np.isnan(dosages).any():
        dosages = impute_mean_dosage(dosages).astype(np.float32)
    predictors = dosages * padded[rows, 0] - loadings @ padded[rows, 1:].T
    lengths = np.sqrt(np.vecdot(predictors, predictors))
    predictors *= (is_varying / lengths.clip(1e-6))[:, None]
    correlations = predictors @ predictors.T
    np.fill_diagonal(correlations, 0)
    noise = (1 / len(rows) - 1 / is_analysed.sum()) * is_varying.sum() * (is_varying.sum() - 1)
    correlations *= max(1 - noise / max(float(np.vdot(correlations, correlations)), 1e-9), 0)
    np.fill_diagonal(correlations, 1)
    return correlations
