"""Polygenic score weights by Bayesian shrinkage, from genotypes or from summary statistics."""

from functools import partial

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_variant_calls, thin_evenly
from compute.genotypes.source import GenotypeSource
from compute.ld.correlation import LdReference
from compute.polygenic.scores import PrsWeights
from compute.sparse.design import GenotypeDesign
from compute.sparse.individual import estimate_heritability, fit_sparse_regression
from compute.sparse.summary import fit_summary_regression
from compute.stats.covariates import MIN_DF, build_covariate_projection, find_complete_cases

MAX_FITTED_CALLS = 1 << 33  # 2 GB of packed genotypes
MAX_FITTED_VARIANTS = 250_000  # each needs 2 kB of correlations
# A variant with fewer samples than this proportion of the median would not fit the others' LD.
MIN_RELATIVE_SAMPLE_SIZE = 0.7


def fit_genotype_weights(
    source: GenotypeSource,
    variants: IntArray,
    trait: FloatArray,
    covariates: FloatArray,
    scored_samples: list[IntArray],
    *,
    holds_out_scored: bool,
    seed: int,
    runner: Runner,
) -> list[PrsWeights]:
    """Fit all variants jointly, by a linear model. Dosages are rounded to hard calls for the fit.

    Args:
        source: The genotypes.
        variants: The candidate variants, in ascending order. They are thinned evenly to
            `MAX_FITTED_VARIANTS`, and to `MAX_FITTED_CALLS` genotypes.
        trait: Shape (n_samples,), with NaN for every sample that must not be trained on.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        scored_samples: For each fit, the samples that its weights will score.
        holds_out_scored: Whether each fit ignores the trait of its `scored_samples`, even in
            choosing its prior, as cross-validation needs.
        seed: Seeds the choice of the validation samples.
        runner: Runs the fits on local threads.

    Returns:
        One score's weights for each of `scored_samples`, in the trait's units per allele.

    Raises:
        UntestableError: If there is no variant, or a fit has too few samples or a constant trait.
    """
    if not len(variants):
        raise UntestableError("no variant is common enough")
    samples = np.flatnonzero(find_complete_cases(trait, covariates))
    basis = build_covariate_projection(covariates[samples], min_df=MIN_DF).basis
    is_included = np.column_stack(
        [~(np.isin(samples, scored) & holds_out_scored) for scored in scored_samples]
    )
    residuals = np.zeros(is_included.shape)
    for column, mask in zip(residuals.T, is_included.T, strict=True):
        projection = build_covariate_projection(covariates[samples[mask]], min_df=MIN_DF)
        column[mask] = projection.residualize_trait(trait[samples[mask]])

    max_count = min(MAX_FITTED_VARIANTS, MAX_FITTED_CALLS // source.n_samples)
    variants = variants[thin_evenly(np.ones(len(variants), bool), max_count)]
    calls = [block.to_hard_calls() for block in iter_variant_calls(source, variants)]
    design = GenotypeDesign.from_calls(calls, samples, basis, runner=runner)
    del calls
    h2 = estimate_heritability(design, residuals, is_included, create_chunk_rng(seed, "probes"))
    fit = partial(fit_sparse_regression, design, thread_count=runner.threads // len(h2) or 1)

    def fit_weights(index: int) -> PrsWeights:
        rng = create_chunk_rng(seed, "validation", index)
        result = fit(residuals[:, index], h2=h2[index], rng=rng, is_included=is_included[:, index])
        return PrsWeights(variants, result.weights[:, None], scored_samples[index])

    return list(runner.map_stream(fit_weights, range(len(h2))))


def fit_summary_weights(
    reference: LdReference,
    chroms: IntArray,
    z: FloatArray,
    sample_sizes: FloatArray,
    dosage_sd: FloatArray,
    *,
    seed: int,
    runner: Runner,
) -> PrsWeights:
    """Fit all variants jointly, from their marginal statistics and the LD of a reference.

    Args:
        reference: The genotypes to score, which also give the LD.
        chroms: The chromosome index of every variant of the reference.
        z: Every variant's z-score for the reference's effect allele, or NaN to exclude it.
        sample_sizes: The (effective) number of samples behind each z-score.
        dosage_sd: Every variant's SD in the reference.
        seed: Seeds the pseudo-validation.
        runner: Runs one chunk per chromosome.

    Returns:
        One score's weights for all samples, in SDs of the trait per allele.

    Raises:
        UntestableError: If no variant has both a z-score and a sample size.
    """
    is_usable = np.isfinite(z) & (sample_sizes > 0) & (dosage_sd > 0)
    if not is_usable.any():
        raise UntestableError("its sample size is unknown. Give it as `n`")
    sample_size = float(np.median(sample_sizes[is_usable]))
    variants = np.flatnonzero(is_usable & (sample_sizes >= MIN_RELATIVE_SAMPLE_SIZE * sample_size))
    scaled_z = z[variants] * np.sqrt(sample_size / sample_sizes[variants])
    effects = fit_summary_regression(
        reference, variants, chroms[variants], scaled_z, sample_size, seed=seed, runner=runner
    )
    weights = effects / dosage_sd[variants]
    return PrsWeights(variants, weights[:, None], np.arange(reference.source.n_samples))
