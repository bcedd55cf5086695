"""Test the null hypothesis that a trait is any function of one additive index and noise.

Under that null, Stein's lemma gives every variant's remaining effect the same shape along the
score: the slope m' of the trait's mean. The test measures each variant's interaction with a
contrast h that is orthogonal to m', and sums the squares. `docs/coordinated.md` has the derivation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from compute.calls import Calls
from compute.coordinated.index_model import build_spline_basis, fit_index_model
from compute.coordinated.trait import CoordinatedTrait
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_variant_calls, read_dosages
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import gather_samples
from compute.stats.covariates import residualize
from compute.stats.pvalues import chi2_to_neglog10p
from compute.terms.regression import extend_basis

MAX_TESTED_VARIANTS = 1000  # the time grows with the square of this
MIN_TESTED_VARIANTS = 5
# A variant with this share of the score's variance is too far from Gaussian for Stein's lemma.
LARGE_EFFECT_SHARE = 0.02
MAX_LARGE_VARIANTS = 20
MIN_EFFECTIVE_FAMILIES = 30
_MIN_SAMPLES_PER_NUISANCE_TERM = 4
_MAX_INDEX_Z = 2.5  # bounds the influence of a sample with an extreme index
# The bootstrap treats the score as fixed. Where its weights come from the same samples and the link
# is steep, the statistic's simulated SD is up to this much larger than the bootstrap's.
_NULL_SD_MARGIN = 1.15
_MAX_MATCHED_DF = 1e4  # a chi-square with more is normal for practical purposes
_SAMPLES_PER_CHUNK = 2048


@dataclass(frozen=True)
class ScoreVariants:
    """The variants of a polygenic risk score (PRS), and their genotypes.

    Attributes:
        source: The genotypes, whose samples `CoordinatedTrait.outcome.samples` indexes.
        mean_dosages: The mean dosage of every variant of `source`.
        variants: The indices of the score's variants, ascending.
        weights: The weights per allele, shape (len(variants), n_thresholds).
    """

    source: GenotypeSource
    mean_dosages: FloatArray
    variants: IntArray
    weights: FloatArray


@dataclass(frozen=True)
class SingleIndexTest:
    """The result of the test.

    Attributes:
        ratio: The statistic divided by its expectation under the null.
        neglog10p: -log10 of the one-sided p-value.
        n_tested: The number of variants in the statistic.
        n_large: The number of variants with a large effect, which are in the null model instead.
    """

    ratio: float
    neglog10p: float
    n_tested: int
    n_large: int


def run_single_index_test(
    trait: CoordinatedTrait,
    score: FloatArray,
    variants: ScoreVariants,
    threshold_index: int,
    runner: Runner | None = None,
) -> SingleIndexTest:
    """Test whether the variants of a score differ in how their effects change along it.

    Args:
        trait: The trait, its covariates and its families.
        score: The genome-wide PRS, from weights estimated in other samples, shape (n_samples,).
        variants: The variants of the PRS.
        threshold_index: The column of `variants.weights` that gave `score`.
        runner: Runs the chunks of samples on local threads.

    Raises:
        UntestableError: If there are too few variants of small effect, samples or families.
    """
    large, tested, tested_weights = _select_variants(variants, threshold_index)
    large_dosages = np.nan_to_num(
        read_dosages(variants.source, large, trait.outcome.samples).T - variants.mean_dosages[large]
    )
    basis, residuals, contrast = _fit_null_model(trait, score, large_dosages)
    calls = Calls.concatenate(list(iter_variant_calls(variants.source, tested)))
    terms = _InteractionTerms(calls, variants.mean_dosages[tested], tested_weights, contrast, trait)
    scores = terms.iter_family_scores(basis, residuals, runner or Runner())
    ratio, neglog10p = compute_sign_flip_test(scores, sd_margin=_NULL_SD_MARGIN, runner=runner)
    return SingleIndexTest(ratio, neglog10p, len(tested), len(large))


def _select_variants(
    variants: ScoreVariants, threshold_index: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the variants with a large effect, the tested variants, and the latter's weights."""
    weights = variants.weights[:, threshold_index]
    means = variants.mean_dosages[variants.variants]
    variances = weights**2 * means * (variants.source.ploidy - means)
    order = np.argsort(-variances, kind="stable")[: np.count_nonzero(variances > 0)]
    is_large = variances[order] >= LARGE_EFFECT_SHARE * variances[order].sum()
    large_count = min(int(is_large.sum()), MAX_LARGE_VARIANTS)
    tested = np.sort(order[large_count : large_count + MAX_TESTED_VARIANTS])
    if len(tested) < MIN_TESTED_VARIANTS:
        raise UntestableError(
            f"the score has fewer than {MIN_TESTED_VARIANTS} variants of small effect"
        )
    # The test does not depend on the weights' unit, but their fourth powers are single precision.
    relative_weights = weights[tested] / np.abs(weights[tested]).max()
    return variants.variants[order[:large_count]], variants.variants[tested], relative_weights


def _fit_null_model(
    trait: CoordinatedTrait, score: FloatArray, large_dosages: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the nuisance terms' orthonormal basis, the residuals, and the contrast h.

    All three are divided by the residual SD given the index.
    """
    # The null is invariant to the trait's scale, and ranks bound the influence of outliers.
    values = trait.standardize_values(trait.normal_scores)
    covariates = trait.outcome.basis
    score = residualize(score, covariates)
    basis = extend_basis(covariates, np.hstack([large_dosages, large_dosages**2]))
    predictors = basis[:, 1:] * np.sqrt(trait.n_samples)
    if trait.n_samples < _MIN_SAMPLES_PER_NUISANCE_TERM * (3 * basis.shape[1] + 14):
        raise UntestableError("there are too few samples for its covariates")
    model = fit_index_model(values, score, predictors)

    slope = model.slope / model.sd
    contrast = model.index.clip(-_MAX_INDEX_Z, _MAX_INDEX_Z) * slope
    contrast -= slope * (contrast @ slope) / (slope @ slope)
    splines = [build_spline_basis(index)[0] for index in (model.index, score / score.std())]
    modifiers = np.column_stack([np.ones(len(score)), score, predictors])
    nuisance = [columns / model.sd[:, None] for columns in (*splines, predictors)]
    nuisance += [modifiers * slope[:, None], modifiers * contrast[:, None]]
    nuisance_basis = extend_basis(np.empty((len(score), 0)), np.hstack(nuisance))
    return nuisance_basis, residualize(values / model.sd, nuisance_basis), contrast


@dataclass(frozen=True)
class _InteractionTerms:
    """The products of each weighted, centred dosage with the contrast, read in sample chunks."""

    calls: Calls
    mean_dosages: FloatArray
    weights: FloatArray
    contrast: FloatArray
    trait: CoordinatedTrait

    def iter_family_scores(
        self, basis: FloatArray, residuals: FloatArray, runner: Runner
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Return the chunks for `compute_sign_flip_test`, given the null model's fit."""
        families = self.trait.families
        if families is None:
            families = np.arange(self.trait.n_samples)
        order = np.argsort(families, kind="stable")
        family_starts = np.searchsorted(families[order], families[order])
        chunks = np.split(order, np.unique(family_starts[::_SAMPLES_PER_CHUNK])[1:])
        adjustment = extend_basis(
            np.empty((len(families), 0)), self.trait.outcome.basis * self.contrast[:, None]
        )

        def multiply_terms(rows: IntArray) -> FloatArray:
            terms = self._read_terms(rows)
            return terms @ np.column_stack([basis[rows], adjustment[rows], terms.sum(axis=0)])

        products = reduce(np.add, runner.map_stream(multiply_terms, chunks))
        coefficients, adjustments = np.hsplit(products[:, :-1], [basis.shape[1]])
        # Weights that come from these samples share noise with the scores, which biases the sum
        # of the scores. Each term is therefore residualised on the sum of all terms, given the
        # covariates, as the weights were estimated.
        total_products = products[:, -1] - adjustments @ adjustments.sum(axis=0)
        slopes = np.column_stack([coefficients, total_products / total_products.sum()])
        leverage = np.vecdot(basis, basis)

        def compute_scores(rows: IntArray) -> tuple[FloatArray, FloatArray]:
            scores = self._read_terms(rows)
            totals = scores.sum(axis=0) - basis[rows] @ coefficients.sum(axis=0)
            scores -= slopes @ np.vstack([basis[rows].T, totals])
            scores *= residuals[rows]
            starts = np.unique(families[rows], return_index=True)[1]
            if len(starts) < len(rows):
                scores = np.add.reduceat(scores, starts, axis=1)
            return scores.T, np.add.reduceat(leverage[rows], starts)

        return runner.map_stream(compute_scores, chunks)

    def _read_terms(self, rows: IntArray) -> FloatArray:
        """Return the terms of the trait's samples at `rows`, shape (n_variants, len(rows))."""
        terms = gather_samples(self.calls, self.trait.outcome.samples[rows]).to_dosages()
        terms -= self.mean_dosages[:, None].astype(np.float32)
        terms[np.isnan(terms)] = 0
        terms *= self.weights[:, None].astype(np.float32)
        return terms * self.contrast[rows]


def compute_sign_flip_test(
    chunks: Iterator[tuple[FloatArray, FloatArray]],
    *,
    sd_margin: float = 1,
    runner: Runner | None = None,
) -> tuple[float, float]:
    """Test the squared norm of a sum of independent score vectors against a mean of zero.

    The null distribution is that of giving each vector a random sign (a wild cluster bootstrap),
    so the vectors' components may be correlated in any way. Its first three moments have closed
    forms, and a shifted chi-square distribution is matched to them.

    Args:
        chunks: Scores of shape (n_families, n_variants), and each family's leverage in the null
            model. A score's variance is too small by the factor 1 - leverage, which is corrected.
        sd_margin: Multiplies the SD of the null distribution.
        runner: Runs the chunks on local threads.

    Returns:
        The statistic divided by its null expectation, and -log10 p.

    Raises:
        UntestableError: If the scores' variance comes from too few families.
    """
    total, gram, weighted_gram = np.zeros(()), np.zeros(()), np.zeros(())
    squared_norms = []
    for sums in (runner or Runner()).map_stream(_sum_scores, chunks):
        total, gram, weighted_gram = total + sums[0], gram + sums[1], weighted_gram + sums[2]
        squared_norms.append(sums[3])
    norms = np.concatenate(squared_norms)
    mean = norms.sum()
    if not mean**2 > MIN_EFFECTIVE_FAMILIES * (norms @ norms):
        raise UntestableError(f"it rests on fewer than {MIN_EFFECTIVE_FAMILIES} unrelated families")
    variance = 2 * (np.sum(gram**2) - norms @ norms)
    third_moment = 8 * (np.sum((gram @ gram - 3 * weighted_gram) * gram) + 2 * np.sum(norms**3))
    df = 8 * variance**3 / third_moment**2 if third_moment > 0 else np.inf
    df = min(df, _MAX_MATCHED_DF)
    statistic = total @ total
    chi2 = df + (statistic - mean) * np.sqrt(2 * df / variance) / sd_margin
    return float(statistic / mean), float(chi2_to_neglog10p(max(chi2, 0), df))


def _sum_scores(chunk: tuple[FloatArray, FloatArray]) -> tuple[np.ndarray, ...]:
    """Return a chunk's total, its Gram matrix, that weighted by squared norms, and those norms."""
    scores, leverage = chunk
    corrections = 1 / np.maximum(1 - leverage, 0.5)
    squared_norms = np.einsum("fv,fv->f", scores, scores) * corrections
    single = scores.astype(np.float32)
    single *= np.sqrt(corrections, dtype=np.float32)[:, None]
    gram = single.T @ single
    single *= np.sqrt(squared_norms, dtype=np.float32)[:, None]
    return scores.sum(axis=0), gram, single.T @ single, squared_norms
