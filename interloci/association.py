"""Single-variant association and the scan of variant pairs, on arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from compute import gwas, pairwise
from compute.calls import Calls
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genome.chromosomes import normalize_chromosome_names
from compute.genotypes.blocks import InMemoryGenotypes, VariantSubset
from compute.genotypes.qc import compute_maf, summarize_genotypes
from compute.gwas.call_patterns import compute_call_pattern_axes
from compute.gwas.traits import fit_scan_models
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.pairwise.candidates import PairTest, count_expected_solves
from compute.stats.scales import Scale, Transform, choose_trait_scale
from interloci.inputs import (
    build_outcome,
    convert_columns,
    convert_dosages,
    is_binary_trait,
    require_same_order,
)
from pipelines.analyses.cohort.data import ModelChoice
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.gwas.analysis import leaves_out_whole_chromosomes


def run_gwas(
    dosages: ArrayLike,
    traits: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    chromosomes: ArrayLike,
    model: ModelChoice = "mixed",
    transform: Transform = "auto",
    min_maf: float = 0.01,
    ploidy: int = 2,
    seed: int = 1,
    device: str = "cpu",
) -> pd.DataFrame:
    """Test every variant for association with every trait, as the `gwas` section does.

    Samples are matched by position; labels that disagree are an error. Each trait uses the samples
    that have it and every covariate, and one that is coded 0 and 1 gets a logistic model.

    Args:
        dosages: Effect-allele dosages, shape (n_variants, n_samples), with NaN where missing.
        traits: Shape (n_samples,) or (n_samples, n_traits), with NaN where missing.
        covariates: Numeric, shape (n_samples, n_covariates), without an intercept. Include sex if
            any variant is on a sex chromosome.
        chromosomes: Each variant's chromosome. A chromosome's variants must be consecutive.
        model: `mixed` has a leave-one-chromosome-out (LOCO) polygenic effect, and `linear`
            assumes unrelated samples. Of a chromosome with over 90% of the variants, one segment
            at a time is left out.
        transform: `auto` tests a skewed or heavy-tailed trait by its ranks, `rank_normal` does so
            for every quantitative trait, and `none` assumes normal residuals.
        min_maf: A variant with a lower minor allele frequency gets no row.
        ploidy: 2, or 1 for haploids whose dosages are 0 and 1.
        seed: Seeds the iterative mixed-model solver.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        One row per variant and trait: `variant` and `trait` (the row and column labels of data
        frames, or else indices), `eaf`, `n`, `beta`, `se`, `neglog10p`, a `reason` where there is
        no test, and the `scale` of `beta`. If a trait is ranked, `raw_beta` and `raw_se` give its
        effects on the original scale.

    Raises:
        UntestableError: If a trait cannot be modelled, as when it is constant.
    """
    _validate_min_maf(min_maf)
    _validate_transform(transform)
    require_same_order(dosages, traits=traits, covariates=covariates)
    genotypes, runner = _build_genotypes(dosages, chromosomes, ploidy), Runner(device=device)
    sample_count = genotypes.source.n_samples
    values = convert_columns("traits", traits, sample_count)
    trait_labels = pd.DataFrame(traits).columns
    kinship = genotypes.build_kinship(groups=genotypes.loco_groups) if _is_mixed(model) else None
    models = fit_scan_models(
        values,
        convert_columns("covariates", covariates, sample_count),
        binary=[index for index, column in enumerate(values.T) if is_binary_trait(column)],
        transform=transform,
        kinship=kinship,
        tries_sparse_prior=kinship is not None and leaves_out_whole_chromosomes(genotypes, kinship),
        call_pattern_axes=compute_call_pattern_axes(
            genotypes.source, genotypes.is_autosomal, genotypes.sample_indices
        ),
        seed=seed,
        runner=runner,
    )
    for index, reason in models.autosomal.models.untestable_reasons.items():
        raise UntestableError(f"The trait `{trait_labels[index]}` cannot be tested: {reason}.")
    batches = gwas.scan_traits(
        genotypes.source,
        models,
        genotypes.loco_groups,
        genotypes.is_autosomal,
        min_maf=min_maf,
        runner=runner,
    )
    rows = pd.concat(batches, ignore_index=True)
    rows["scale"] = rows["trait"].map(models.autosomal.scales)
    variant_labels = _get_variant_labels(dosages, genotypes)
    return rows.assign(variant=variant_labels[rows["variant"]], trait=trait_labels[rows["trait"]])


def scan_pairs(
    dosages: ArrayLike,
    trait: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    chromosomes: ArrayLike,
    model: ModelChoice = "mixed",
    tests: Sequence[PairTest] = ("additive", "genotypic"),
    transform: Transform = "auto",
    min_maf: float = 0.05,
    keep: int = 500,
    ploidy: int = 2,
    seed: int = 1,
    device: str = "cpu",
) -> pd.DataFrame:
    """Test the interaction of every pair of variants, given both main effects.

    This is the `pairwise` section's scan, without LD pruning and without the verdict's checks for
    artefacts. Samples are matched by position, and a trait coded 0 and 1 gets a logistic model.

    Args:
        dosages: Effect-allele dosages, shape (n_variants, n_samples), with NaN where missing.
        trait: Shape (n_samples,), with NaN where missing.
        covariates: Numeric, shape (n_samples, n_covariates), without an intercept.
        chromosomes: Each variant's chromosome. A chromosome's variants must be consecutive.
        model: `mixed` has a polygenic effect, and `linear` assumes unrelated samples.
        tests: `additive` tests the product of dosages, and `genotypic` all genotype combinations.
        transform: `auto` ranks a skewed or heavy-tailed trait, `rank_normal` any quantitative
            trait, and `none` no trait.
        min_maf: Variants with a lower minor allele frequency are left out.
        keep: Every significant pair is returned, and the next strongest up to this number.
        ploidy: 2, or 1 for haploids whose dosages are 0 and 1.
        seed: Seeds the iterative mixed-model solver.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        One row per pair, the strongest first: the variants `a` and `b` (a data frame's row labels,
        or else indices), `n` and `carriers`; the product's `beta`, `se` and `neglog10p`, on the
        trait's `scale`; `genotypic_df` and `genotypic_neglog10p`; the stronger `test`; and whether
        that is `significant` after Bonferroni correction.

    Raises:
        UntestableError: If the trait cannot be modelled, or no pair can be tested.
    """
    _validate_min_maf(min_maf)
    _validate_transform(transform)
    if not tests or not set(tests) <= set(get_args(PairTest)):
        raise ValueError(f"`tests` is {tests!r}. Give a list of 'additive', 'genotypic' or both.")
    require_same_order(dosages, trait=trait, covariates=covariates)
    genotypes, runner = _build_genotypes(dosages, chromosomes, ploidy), Runner(device=device)
    outcome = build_outcome(trait, covariates, genotypes.source.n_samples)
    kinship = genotypes.build_kinship() if _is_mixed(model) else None
    scale: Scale = "log_odds"
    if not outcome.is_binary:
        scaled = choose_trait_scale(outcome.values, outcome.basis, transform)
        outcome, scale = replace(outcome, values=scaled.values), scaled.scale
    fit_null_model = WholeGenomeNullFitter(
        kinship,
        seed,
        runner,
        tries_sparse_prior=True,
        expected_column_count=count_expected_solves(keep, tests),
    ).fit
    maf = compute_maf(genotypes.variant_frame["eaf"].to_numpy())
    variants = np.flatnonzero((maf >= min_maf) & (maf > 0))
    pairs = pairwise.scan_pairs(
        genotypes.source,
        fit_null_model(outcome),
        variants,
        tests=tests,
        fit_null_model=fit_null_model,
        min_reported_pairs=keep,
        runner=runner,
    ).pairs
    labels = _get_variant_labels(dosages, genotypes)
    pairs = pairs.assign(a=labels[pairs["a"]], b=labels[pairs["b"]], scale=scale)
    estimates = ["a", "b", "n", "carriers", "beta", "se", "neglog10p", "significant", "test"]
    return pairs[[*estimates, "genotypic_df", "genotypic_neglog10p", "scale"]]


def _validate_min_maf(min_maf: float) -> None:
    if not 0 <= min_maf <= 0.5:
        raise ValueError(f"`min_maf` is {min_maf}. Give a frequency from 0 to 0.5.")


def _validate_transform(transform: str) -> None:
    if transform not in get_args(Transform):
        raise ValueError(f"`transform` is {transform!r}. Give 'auto', 'none' or 'rank_normal'.")


def _is_mixed(model: str) -> bool:
    if model not in ("mixed", "linear"):
        raise ValueError(f"`model` is {model!r}. Give 'mixed' or 'linear'.")
    return model == "mixed"


def _build_genotypes(dosages: ArrayLike, chromosomes: ArrayLike, ploidy: int) -> FilteredGenotypes:
    """Return in-memory genotypes in which every variant and sample passes quality control."""
    matrix = convert_dosages(dosages, ploidy)
    variant_count, sample_count = matrix.shape
    names = pd.Series(np.asarray(chromosomes))
    if names.isna().any():
        raise ValueError(
            f"`chromosomes` lacks {names.isna().sum():,} values. Give every variant's."
        )
    names = normalize_chromosome_names(names.astype(str), None)
    if len(names) != variant_count:
        raise ValueError(
            f"`chromosomes` has {len(names):,} values, and `dosages` has {variant_count:,} rows. "
            "Give `dosages` one row per variant."
        )
    if (names != names.shift()).sum() != names.nunique():
        raise ValueError("`chromosomes` is not grouped. Sort the variants by chromosome.")
    source = InMemoryGenotypes(Calls.from_dosages(matrix), ploidy)
    summary = summarize_genotypes(source)
    return FilteredGenotypes(
        source=VariantSubset.from_source(source, np.arange(variant_count)),
        variant_table=pa.table(
            {"chrom": names, "eaf": summary.eaf, "call_rate": summary.variant_call_rate}
        ),
        sample_ids=pd.Series(range(sample_count)),
        sample_indices=np.arange(sample_count),
    )


def _get_variant_labels(dosages: ArrayLike, genotypes: FilteredGenotypes) -> pd.Index:
    return dosages.index if isinstance(dosages, pd.DataFrame) else genotypes.variant_frame.index
