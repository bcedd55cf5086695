"""Run iFORM for each trait of a cohort, reading dosages from a genotype source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import count_smallest_cell
from compute.genotypes.source import GenotypeSource
from compute.gwas.call_patterns import adjust_for_call_patterns
from compute.iform.model import IformFit, fit_iform, prepare_search
from compute.iform.resampling import IformResampling, resample_search
from compute.iform.rules import Rules
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, find_complete_cases
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_genotype_means
from compute.stats.scales import choose_trait_scale

BYTES_PER_GENOTYPE = 24  # the dosage, two float64 columns, and the search's inner products
MAX_GENOTYPES = 500_000_000


@dataclass(frozen=True)
class IformTraitFit:
    """The model of one trait, and the trait's means by genotype for each term.

    Attributes:
        fit: The model. Variants are identified by their index in the genotype source.
        cells: One row per term and genotype combination, with step, genotypes, n, mean, se and
            small. Suppressed values are NaN.
    """

    fit: IformFit
    cells: pd.DataFrame


def fit_traits(
    source: GenotypeSource,
    traits: FloatArray,
    covariates: FloatArray,
    rules: Rules,
    runner: Runner | None = None,
    *,
    chroms: IntArray | None = None,
    call_pattern_axes: FloatArray | None = None,
) -> Iterator[IformTraitFit | UntestableError]:
    """Fit each trait on the samples that have it and every covariate.

    Args:
        source: The genotypes. Every variant is searched.
        traits: Shape (n_samples, n_traits), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), with NaN for missing values.
        rules: The settings of the search.
        runner: Runs the traits in parallel. The default uses every core.
        chroms: Each variant's chromosome index, or None to assume unrelated samples.
        call_pattern_axes: From `compute_call_pattern_axes`, or None to add no such covariates.

    Returns:
        For each trait in order, its fit or the error that explains why it has none.

    Raises:
        UntestableError: If a trait has more than `MAX_GENOTYPES` genotypes.
    """
    max_samples = int((~np.isnan(traits)).sum(axis=0).max())
    n_genotypes = source.blocks[-1].stop * max_samples
    if n_genotypes > MAX_GENOTYPES:
        raise UntestableError(
            f"iFORM holds samples × variants in memory, up to {MAX_GENOTYPES:,} genotypes, and "
            f"this study has {n_genotypes:,}. Use a study with fewer variants, such as an "
            "LD-pruned set."
        )
    fit_trait = partial(_fit_trait, source, covariates, rules, chroms, call_pattern_axes)
    return (runner or Runner()).map(
        "iform", fit_trait, list(traits.T), chunk_bytes=BYTES_PER_GENOTYPE * n_genotypes
    )


def _add_call_pattern_covariates(
    axes: FloatArray | None, trait: FloatArray, covariates: FloatArray
) -> FloatArray:
    """Return `covariates`, with the groups that missing calls reveal if they affect `trait`.

    Args:
        axes: From `compute_call_pattern_axes`, or None.
        trait: Shape (n_samples,), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), with NaN for missing values.
    """
    if axes is None or not axes.size:
        return covariates
    samples = np.flatnonzero(find_complete_cases(trait, covariates))
    if len(samples) <= covariates.shape[1] + 1 or not np.ptp(trait[samples]):
        return covariates
    basis = build_covariate_projection(covariates[samples], min_df=0).basis
    outcome = Outcome(samples, trait[samples], basis, is_binary=False)
    adjusted = adjust_for_call_patterns(axes, outcome)
    if adjusted is outcome:
        return covariates
    extended = np.full((len(trait), adjusted.basis.shape[1] - 1), np.nan)
    extended[samples] = adjusted.basis[:, 1:]
    return extended


def _read_all_dosages(source: GenotypeSource, sample_indices: IntArray) -> DosageArray:
    return read_dosages(source, np.arange(source.blocks[-1].stop), sample_indices)


def _fit_trait(
    source: GenotypeSource,
    covariates: FloatArray,
    rules: Rules,
    chroms: IntArray | None,
    call_pattern_axes: FloatArray | None,
    trait: FloatArray,
) -> IformTraitFit | UntestableError:
    covariates = _add_call_pattern_covariates(call_pattern_axes, trait, covariates)
    samples = np.flatnonzero(find_complete_cases(trait, covariates))
    dosages = _read_all_dosages(source, samples)
    try:
        fit = fit_iform(
            dosages, trait[samples], covariates[samples], rules, ploidy=source.ploidy, chroms=chroms
        )
    except UntestableError as error:
        return error
    if not rules.is_published:
        _suppress_disclosive_estimates(fit.terms, dosages)
    cells = compute_genotype_means(dosages, trait[samples], fit.terms["variants"].tolist())
    steps = cells.pop("set") + 1
    return IformTraitFit(fit, cells.assign(step=steps))


def _suppress_disclosive_estimates(terms: pd.DataFrame, dosages: DosageArray) -> None:
    """Set the estimates to NaN, in place, where they would disclose individual trait values.

    That applies to a product carried by fewer than `MIN_GROUP_SIZE` samples, and to every term
    made only of its variants.
    """
    for product in terms[terms["degree"] > 1].itertuples():
        if count_smallest_cell(dosages[list(product.variants)], product.coding) < MIN_GROUP_SIZE:
            is_subterm = [set(variants) <= set(product.variants) for variants in terms["variants"]]
            terms.loc[is_subterm, ["beta", "se", "raw_beta", "raw_se"]] = np.nan


def resample_trait(
    source: GenotypeSource,
    trait: FloatArray,
    covariates: FloatArray,
    rules: Rules,
    fit: IformFit,
    folds: IntArray | None,
    *,
    chroms: IntArray | None = None,
    call_pattern_axes: FloatArray | None = None,
    **options: Any,
) -> IformResampling:
    """Run `resample_search` on the samples that have the trait and every covariate.

    Args:
        source: The genotypes.
        trait: Shape (n_samples,), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), with NaN for missing values.
        rules: The settings of the search.
        fit: The trait's model from `fit_traits`.
        folds: The cross-validation fold of every sample, or None to skip cross-validation.
        chroms: As for `fit_traits`.
        call_pattern_axes: As for `fit_traits`.
        **options: The other keyword arguments of `resample_search`.
    """
    covariates = _add_call_pattern_covariates(call_pattern_axes, trait, covariates)
    samples = np.flatnonzero(find_complete_cases(trait, covariates))
    columns, covariates = prepare_search(
        _read_all_dosages(source, samples), covariates[samples], rules, source.ploidy, chroms
    )
    sample_folds = None if folds is None else folds[samples]
    basis = build_covariate_projection(covariates, min_df=1).basis
    transform = "none" if fit.scale == "original" else rules.transform
    values = choose_trait_scale(trait[samples], basis, transform).values
    return resample_search(columns, values, covariates, rules, fit, folds=sample_folds, **options)
