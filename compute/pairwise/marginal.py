"""Marginal epistasis: the test of a variant's interaction with the rest of the genome as a whole.

This is the variance component of MAPIT (Crawford et al., PLoS Genet 13:e1006869, 2017), as a score
test. With u = variant * residual and the genetic relationship matrix (GRM) K, its statistic is the
sum of u[i] u[j] K[i, j] over pairs of different samples. Leaving out i = j keeps a variant that
only changes the trait's variance from counting.
"""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg, special

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import encode_additive
from compute.genotypes.source import GenotypeSource
from compute.kinship.matrix import NO_CHROMOSOME, DenseKinship
from compute.mixed.null import NullModel
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.pvalues import LN10

MAX_SAMPLES = 10_000
_BATCH_VARIANTS = 512


def scan_marginal_epistasis(
    source: GenotypeSource,
    model: WholeGenomeNullModel,
    kinship: DenseKinship,
    variants: IntArray,
    chroms: IntArray,
    runner: Runner | None = None,
) -> pd.DataFrame:
    """Test variants for marginal epistasis in a quantitative trait.

    Partners on a variant's chromosome are left out, since they would mimic its dominance.

    Args:
        source: The genotypes.
        model: The trait's mixed null model.
        kinship: The GRM among the trait's samples.
        variants: Ascending indices of the variants to test.
        chroms: The chromosome index of every variant in `source`.
        runner: How to run the chromosomes. They are not checkpointed.

    Returns:
        One row per testable variant, with `variant`, `z` and a one-sided `neglog10p`.
    """
    runner = (runner or Runner()).without_checkpoints()
    null_model = model.null_model
    precision = model.solve(
        null_model.weight_and_residualize(np.eye(len(null_model.outcome.samples)))
    )
    score_group = partial(
        _score_chromosome, source, null_model, model.residuals, kinship, precision
    )
    variant_chroms = chroms[variants]
    groups = [(chrom, variants[variant_chroms == chrom]) for chrom in np.unique(variant_chroms)]
    group_z = runner.map("marginal", score_group, groups, chunk_bytes=4 * precision.nbytes)
    z = np.concatenate(list(group_z))
    eigenvalues = linalg.eigvalsh(_compute_off_diagonal_grm(kinship, NO_CHROMOSOME))
    neglog10p = compute_quadratic_form_tail(z, eigenvalues)
    return pd.DataFrame({"variant": variants, "z": z, "neglog10p": neglog10p}).dropna()


def _compute_off_diagonal_grm(kinship: DenseKinship, excluded_chromosome: int) -> FloatArray:
    """Return the doubly centred GRM without one chromosome, with zeros on its diagonal."""
    grm = kinship.compute_loco_matrix(excluded_chromosome)
    grm -= grm.mean(axis=0)
    grm -= grm.mean(axis=1, keepdims=True)
    np.fill_diagonal(grm, 0)
    return grm


def _score_chromosome(
    source: GenotypeSource,
    null_model: NullModel,
    residuals: FloatArray,
    kinship: DenseKinship,
    precision: FloatArray,
    group: tuple[int, IntArray],
) -> FloatArray:
    """Return the standardized statistic of each variant in a (chromosome, variants) group."""
    chrom, variants = group
    outcome = null_model.outcome
    grm = _compute_off_diagonal_grm(kinship, kinship.kinship.get_excluded_chromosome(chrom))
    squared_grm, weighted_grm = grm**2, grm * precision
    batch_z = []
    for batch in np.array_split(variants, math.ceil(len(variants) / _BATCH_VARIANTS)):
        # Add each variant's main effect to the null model.
        centred = encode_additive(read_dosages(source, batch, outcome.samples))
        solved, score = centred @ precision, centred @ residuals
        information = np.vecdot(centred, solved)
        information[information < 1e-8] = np.nan
        rss = null_model.residuals @ residuals - score**2 / information
        residual_variance = rss / (outcome.df - 1)
        products = centred * (residuals - solved * (score / information)[:, None])

        # The statistic's expectation under the null is `residual_variance * trace`.
        leverage = centred * solved
        trace = np.vecdot(centred @ weighted_grm, centred)
        trace -= np.vecdot(leverage @ grm, leverage) / information
        statistic = np.vecdot(products @ grm, products)
        standard_deviation = np.sqrt(2 * np.vecdot(products**2 @ squared_grm, products**2))
        batch_z.append((statistic - residual_variance * trace) / standard_deviation)
    return np.concatenate(batch_z)


def compute_quadratic_form_tail(
    z: FloatArray, weights: FloatArray, df: FloatArray | float = 1.0
) -> FloatArray:
    """Return -log10 of the probability that a weighted sum of chi-squares exceeds each `z`.

    Uses the saddlepoint approximation (Kuonen, Biometrika 86:929, 1999), interpolated on a grid.

    Args:
        z: Values of the sum, standardized to mean 0 and variance 1.
        weights: Of independent chi-squares, on any scale.
        df: The degrees of freedom of each chi-square.
    """
    weights = weights / np.sqrt(2 * np.sum(df * weights**2))
    # The cumulant generating function (CGF) is finite between these limits.
    upper_limit = 1 / (2 * weights.max())
    lower_limit = max(1 / (2 * min(weights.min(), -1e-12)), -20)
    fractions = -np.expm1(-np.geomspace(1e-4, 14, 600))
    saddlepoints = np.concatenate([lower_limit * fractions[::-1], upper_limit * fractions])
    saddlepoints = saddlepoints[np.abs(saddlepoints) > 0.01]

    tilted_weights = np.outer(saddlepoints, weights)
    denominators = 1 - 2 * tilted_weights
    cgf = np.sum(df * (-np.log(denominators) / 2 - tilted_weights), axis=1)
    quantiles = np.sum(df * (weights / denominators - weights), axis=1)  # the CGF's derivative
    second_derivative = np.sum(2 * df * (weights / denominators) ** 2, axis=1)
    signed_root = np.sign(saddlepoints) * np.sqrt(2 * (saddlepoints * quantiles - cgf))
    wald = saddlepoints * np.sqrt(second_derivative)
    normal_deviates = signed_root + np.log(wald / signed_root) / signed_root
    return -special.log_ndtr(-np.interp(z, quantiles, normal_deviates)) / LN10
