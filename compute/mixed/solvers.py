"""Two mixed-model solvers: an exact one, and one that forms no samples x samples matrix.

Both start from the independent fit: the trait's null model without the random effect. Its weights
and covariates are applied to the genetic relationship matrix (GRM).
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.digests import digest_values
from compute.genotypes.blocks import impute_mean_dosage
from compute.genotypes.products import FloatMatrix
from compute.genotypes.subsetting import subset_samples
from compute.kinship.matrix import NO_CHROMOSOME, DenseKinship, Kinship
from compute.mixed.krylov import iter_lanczos_quadrature, solve_conjugate_gradients
from compute.mixed.null import NullModel
from compute.mixed.reml import (
    RATIO_GRID,
    RATIO_NODES,
    KinshipSpectrum,
    find_best_ratio,
    get_interpolation_weights,
)
from compute.stats.covariates import residualize

PROBE_COUNT = 15  # the probes' noise adds 1/15 to the variance of a heritability estimate
CALIBRATION_VARIANT_COUNT = 24
APPROXIMATION_RANK = 16
_POWER_ITERATIONS = 3
_CONVERGENCE_CHECK_INTERVAL = 3  # in Lanczos iterations
_LOG_LIKELIHOOD_TOLERANCE = 0.1  # the change over one such interval


@dataclass(frozen=True)
class ExactSolver:
    """Solves a mixed model by factorizing the dense GRM."""

    dense_kinship: DenseKinship

    @cached_property
    def digest(self) -> str:
        """A digest of everything but the trait that decides this solver's results."""
        return digest_values(self.dense_kinship.kinship.digest, self.dense_kinship.cross_products)

    def compute_profile_likelihood(
        self, null_model: NullModel, df: int | None, max_ratio: float
    ) -> FloatArray:
        """Compute the restricted log likelihood at `RATIO_NODES`.

        Args:
            null_model: The independent fit.
            df: The residual degrees of freedom, or None if the residual variance is 1.
            max_ratio: Unused, because the result is exact at every ratio.
        """
        eigenvalues, eigenvectors = np.linalg.eigh(self._weight_grm(null_model, NO_CHROMOSOME))
        eigenvalues = eigenvalues.clip(0)
        squares = (null_model.working_response @ eigenvectors) ** 2
        spectrum = KinshipSpectrum(eigenvalues, np.ones(len(eigenvalues)), eigenvalues, squares)
        return spectrum.compute_profile_likelihood(df)

    def compute_cholesky_factor(
        self, null_model: NullModel, ratio: float, excluded_chromosome: int
    ) -> FloatArray:
        """Compute the lower Cholesky factor of I + `ratio` * the GRM weighted by `null_model`.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosome: The index of the chromosome left out of the GRM, or
                `NO_CHROMOSOME`.

        Returns:
            Shape (n_samples, n_samples).
        """
        grm = self._weight_grm(null_model, excluded_chromosome)
        return linalg.cholesky(np.eye(len(grm)) + ratio * grm, lower=True)

    def solve_columns(self, null_model: NullModel, ratio: float, columns: FloatArray) -> FloatArray:
        """Compute (I + `ratio` * GRM)⁻¹ @ `columns`, with every chromosome in the GRM.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            columns: Shape (n_samples, n_columns).
        """
        factor = self.compute_cholesky_factor(null_model, ratio, NO_CHROMOSOME)
        return linalg.cho_solve((factor, True), columns)

    def solve_loco(
        self, null_model: NullModel, ratio: float, excluded_chromosomes: list[int]
    ) -> dict[int, FloatArray]:
        """Compute (I + `ratio` * GRM)⁻¹ @ the working response, by excluded chromosome.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosomes: The index of the chromosome left out of the GRM in each solve.

        Returns:
            By excluded chromosome, a solution of shape (n_samples,).
        """
        return {
            chrom: linalg.cho_solve(
                (self.compute_cholesky_factor(null_model, ratio, chrom), True),
                null_model.working_response,
            )
            for chrom in excluded_chromosomes
        }

    def add_score_variance(
        self, null_model: NullModel, ratio: float, excluded_chromosome: int
    ) -> NullModel:
        """Return a copy of `null_model` that gives the mixed model's exact score variances.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosome: The index of the chromosome left out of the GRM, or
                `NO_CHROMOSOME`.
        """
        factor = self.compute_cholesky_factor(null_model, ratio, excluded_chromosome)
        whitening = linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
        directions = residualize(whitening.T, null_model.basis)
        return replace(
            null_model, variance_scale=0.0, directions=directions, loadings=np.ones(len(factor))
        )

    def _weight_grm(self, null_model: NullModel, excluded_chromosome: int) -> FloatArray:
        grm = self.dense_kinship.compute_loco_matrix(excluded_chromosome)
        return null_model.weight_and_residualize(null_model.weight_and_residualize(grm).T)


def compute_low_rank_factors(kinship: Kinship, seed: int, runner: Runner) -> dict[int, FloatMatrix]:
    """Compute a factor F such that FF' approximates the GRM, without each chromosome in turn.

    This is the Nyström approximation, so F lies in the span of the other chromosomes alone.

    Args:
        kinship: The GRM.
        seed: Seeds the starting vectors.
        runner: Runs the products with the GRM.

    Returns:
        By excluded chromosome, a row for every genotyped sample and up to `APPROXIMATION_RANK`
        columns.
    """
    samples = kinship.samples
    block = create_chunk_rng(seed, "axes").normal(size=(len(samples), APPROXIMATION_RANK))
    for _ in range(_POWER_ITERATIONS):
        block = np.linalg.qr(kinship.multiply_vectors(samples, block, runner))[0]
    factors = {}
    for chrom, product in kinship.multiply_vectors_loco(samples, block, runner).items():
        eigenvalues, eigenvectors = np.linalg.eigh(block.T @ product)
        is_nonzero = eigenvalues > 1e-4 * eigenvalues[-1]
        whitening = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
        factors[chrom] = np.zeros((kinship.n_samples, is_nonzero.sum()), np.float32)
        factors[chrom][samples] = product @ whitening
    return factors


@dataclass(frozen=True)
class LowRankVariance:
    """A score variance that is exact along the GRM's leading axes, which hold population structure.

    Orthogonal to those axes, it is a constant multiple of the variance for independent samples,
    as in GRAMMAR-Gamma and BOLT-LMM.

    Attributes:
        low_rank_factors: The result of `compute_low_rank_factors`.
        variance_scale: That constant.
    """

    low_rank_factors: dict[int, FloatMatrix]
    variance_scale: float = 1.0

    def compute_directions(
        self, null_model: NullModel, ratio: float, excluded_chromosome: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return orthonormal axes, and the proportion of a score's variance kept along each.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosome: The index of the chromosome left out of the GRM, or
                `NO_CHROMOSOME`.

        Returns:
            The axes, shape (n_samples, n_axes), and the proportions, shape (n_axes,).
        """
        factor = self.low_rank_factors[excluded_chromosome][null_model.outcome.samples]
        weighted = null_model.weight_and_residualize(factor)
        eigenvalues, eigenvectors = np.linalg.eigh(weighted.T @ weighted)
        is_nonzero = eigenvalues > 1e-8 * max(eigenvalues[-1], 1)
        directions = weighted @ (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))
        return directions, 1 / (1 + ratio * eigenvalues[is_nonzero])

    def add_score_variance(
        self, null_model: NullModel, ratio: float, excluded_chromosome: int
    ) -> NullModel:
        """Return a copy of `null_model` that gives the approximate score variances.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosome: The index of the chromosome left out of the GRM, or
                `NO_CHROMOSOME`.
        """
        directions, shrinkage = self.compute_directions(null_model, ratio, excluded_chromosome)
        loadings = shrinkage - self.variance_scale
        return replace(
            null_model, variance_scale=self.variance_scale, directions=directions, loadings=loadings
        )


@dataclass(frozen=True)
class IterativeSolver:
    """Solves the same systems as `ExactSolver`, by products with the packed genotypes.

    Attributes:
        kinship: The GRM.
        low_rank_factors: The result of `compute_low_rank_factors`. Only calibration uses it.
        seed: Seeds the random probes and the calibration variants.
        runner: Runs the products with the GRM.
    """

    kinship: Kinship
    low_rank_factors: dict[int, FloatMatrix]
    seed: int
    runner: Runner

    @property
    def digest(self) -> str:
        """A digest of everything but the trait that decides this solver's results."""
        return digest_values(self.kinship.digest, self.seed)

    def compute_profile_likelihood(
        self, null_model: NullModel, df: int | None, max_ratio: float
    ) -> FloatArray:
        """Estimate the restricted log likelihood at `RATIO_NODES`.

        Stochastic Lanczos quadrature serves every ratio at once.

        Args:
            null_model: The independent fit.
            df: The residual degrees of freedom, or None if the residual variance is 1.
            max_ratio: Convergence is checked at the best ratio up to this one.
        """
        rng = create_chunk_rng(self.seed, "probes")
        signs = rng.choice([-1.0, 1.0], (len(null_model.root_weights), PROBE_COUNT))
        probes = residualize(signs, null_model.basis)
        probes *= np.sqrt(null_model.outcome.df / PROBE_COUNT) / np.linalg.norm(probes, axis=0)
        quadrature_rules = iter_lanczos_quadrature(
            partial(self._multiply_weighted_grm, null_model),
            np.column_stack([null_model.working_response, probes]),
            interval=_CONVERGENCE_CHECK_INTERVAL,
        )
        previous_profile = np.zeros(len(RATIO_NODES))
        for nodes, weights in quadrature_rules:
            spectrum = KinshipSpectrum(nodes[1:].ravel(), weights[1:].ravel(), nodes[0], weights[0])
            profile = spectrum.compute_profile_likelihood(df)
            best_index = np.searchsorted(RATIO_GRID, find_best_ratio(profile, max_ratio))
            change = get_interpolation_weights()[best_index] @ (profile - previous_profile)
            if abs(change) < _LOG_LIKELIHOOD_TOLERANCE:
                break
            previous_profile = profile
        return profile

    def solve_columns(
        self,
        null_model: NullModel,
        ratio: FloatArray | float,
        columns: FloatArray,
        excluded_chromosomes: IntArray | None = None,
    ) -> FloatArray:
        """Compute (I + ratio * GRM)⁻¹ @ columns by conjugate gradients.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance, or one ratio per column.
            columns: Shape (n_samples, n_columns).
            excluded_chromosomes: One per column. By default, the GRM has every chromosome.
        """
        if excluded_chromosomes is None:
            excluded_chromosomes = np.full(columns.shape[1], NO_CHROMOSOME)

        ratios = np.broadcast_to(ratio, columns.shape[1])

        def multiply_covariance(vectors: FloatArray, indices: IntArray) -> FloatArray:
            excluded = excluded_chromosomes[indices]
            return vectors + ratios[indices] * self._multiply_weighted_grm(
                null_model, vectors, excluded
            )

        return solve_conjugate_gradients(multiply_covariance, columns)

    def solve_loco(
        self, null_model: NullModel, ratio: float, excluded_chromosomes: list[int]
    ) -> dict[int, FloatArray]:
        """Compute (I + `ratio` * GRM)⁻¹ @ the working response, by excluded chromosome.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
            excluded_chromosomes: The index of the chromosome left out of the GRM in each solve.

        Returns:
            By excluded chromosome, a solution of shape (n_samples,).
        """
        columns = np.tile(null_model.working_response[:, None], len(excluded_chromosomes))
        solutions = self.solve_columns(null_model, ratio, columns, np.array(excluded_chromosomes))
        # Contiguous rows, as a worker receives them: a strided sum would round differently.
        return dict(zip(excluded_chromosomes, solutions.T.copy(), strict=True))

    def calibrate_variance_scale(self, null_model: NullModel, ratio: float) -> float:
        """Find the `variance_scale` that makes random variants' variances correct on average.

        Args:
            null_model: The independent fit.
            ratio: The ratio of genetic to residual variance.
        """
        predictors, excluded = self._draw_calibration_variants(null_model)
        solutions = self.solve_columns(null_model, ratio, predictors, excluded)
        mixed_variance, independent_variance = np.sum(predictors * solutions), np.sum(predictors**2)
        low_rank = LowRankVariance(self.low_rank_factors)
        for chrom in np.unique(excluded):
            directions, shrinkage = low_rank.compute_directions(null_model, ratio, chrom)
            squares = np.sum((directions.T @ predictors[:, excluded == chrom]) ** 2, axis=1)
            mixed_variance = mixed_variance - squares @ shrinkage
            independent_variance = independent_variance - squares.sum()
        if independent_variance > 1e-6:
            return float(np.clip(mixed_variance / independent_variance, 1e-3, 1))
        return 1.0

    def _draw_calibration_variants(self, null_model: NullModel) -> tuple[FloatArray, IntArray]:
        """Return common variants as weighted unit columns, and each one's excluded chromosome."""
        rng = create_chunk_rng(self.seed, "calibration")
        calls, chroms = self.kinship.draw_variants(4 * CALIBRATION_VARIANT_COUNT, rng)
        dosages = subset_samples(calls, null_model.outcome.samples).to_dosages()
        predictors = null_model.weight_and_residualize(impute_mean_dosage(dosages).T)
        norms = np.linalg.norm(predictors, axis=0)
        common = np.argsort(-norms, kind="stable")[: 3 * CALIBRATION_VARIANT_COUNT : 3]
        excluded = [self.kinship.get_excluded_chromosome(chrom) for chrom in chroms[common]]
        return predictors[:, common] / np.maximum(norms[common], 1e-6), np.array(excluded)

    def _multiply_weighted_grm(
        self,
        null_model: NullModel,
        vectors: FloatArray,
        excluded_chromosomes: IntArray | None = None,
    ) -> FloatArray:
        weighted = null_model.root_weights[:, None] * residualize(vectors, null_model.basis)
        products = self.kinship.multiply_vectors(
            null_model.outcome.samples, weighted, self.runner, excluded_chromosomes
        )
        return null_model.weight_and_residualize(products)
