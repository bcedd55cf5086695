"""The `eqtl` analysis: scan each gene's cis window for expression quantitative trait loci."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.eqtel.cis import compute_hidden_factors, normalize_expression
from compute.eqtel.relatives import can_inflate_tests
from compute.genome.chromosomes import UNPLACED_CHROMOSOME, is_autosome
from compute.genome.intervals import GenomeAxis
from compute.genotypes.qc import compute_maf, summarize_genotypes
from compute.stats.covariates import MIN_DF, build_covariate_projection
from compute.stats.pvalues import adjust_benjamini_hochberg
from pipelines.analyses.cohort.ancestry import compute_ancestry_pcs
from pipelines.analyses.cohort.families import load_related_pairs
from pipelines.analyses.cohort.filtered_genotypes import (
    FILTERED_GENOTYPES,
    GENOTYPED_SAMPLES,
    FilteredGenotypes,
)
from pipelines.analyses.cohort.sex import SexSources
from pipelines.analyses.eqtel.cis_data import CisData, CisDesign
from pipelines.analyses.eqtel.expression import locate_genes, read_expression_inputs
from pipelines.analyses.eqtel.settings import EqtlSettings
from pipelines.analyses.inputs.gene_lookup import load_genes
from pipelines.analyses.inputs.genes import validate_genes
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA, validate_genotypes
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import write_intermediate_result
from pipelines.readers.files import ReadBudget, format_examples
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.errors import InterlociError
from warehouse.schema.eqtel import EqtlGenes, Eqtls, Expression

DEFAULT_FACTOR_COUNT = 10
# With fewer genes or samples per hidden factor, a factor would absorb a single gene's eQTL.
_MIN_GENES_PER_FACTOR = 20
_MIN_SAMPLES_PER_FACTOR = 10
_GENES_PER_CHUNK = 20
_RELATIONSHIP_BY_DEGREE = {"duplicate": 1.0, "first degree": 0.5, "second degree": 0.25}


@dataclass(frozen=True)
class EqtlMetadata:
    """The size of the scan.

    Attributes:
        genes: The number of genes tested.
        egenes: The number with a significant eQTL.
        build: The build that the expression file shows, if any.
        expression_samples: The number of samples analysed.
        covariates: The number of covariate columns, including ancestry and the hidden factors.
    """

    genes: int
    egenes: int
    build: str | None
    expression_samples: int
    covariates: int


def run_eqtl(context: AnalysisContext[EqtlSettings]) -> EqtlMetadata:
    """Normalise expression, test every gene's nearby variants, and identify the eGenes."""
    section = context.settings.eqtel
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    samples = context.upstream.load(GENOTYPED_SAMPLES)
    if context.upstream.load(GENOTYPE_METADATA).position_unit == "cM":
        raise InterlociError(
            "`eqtel` requires variant positions in base pairs, and `genotypes` has centimorgans."
        )
    passes_qc = samples["reason"].isna().to_numpy()
    inputs = read_expression_inputs(
        context.settings, context.directory, samples, passes_qc, context.log_message
    )
    genes = locate_genes(inputs.genes, load_genes(context), section.expression.file)
    expression = normalize_expression(inputs.values)
    require_shared_chromosome(
        section.expression.file,
        genes["chrom"].dropna().unique(),
        "the genotypes",
        genotypes.variant_frame["chrom"].unique(),
    )
    is_variable = ~np.isnan(expression[:, 0])
    pcs = compute_ancestry_pcs(context, genotypes, inputs.sample_indices, section.pcs)
    covariates = np.hstack([inputs.covariates, pcs])
    if not is_autosome(genes["chrom"].dropna()).all() and not genotypes.is_autosomal.all():
        covariates = _add_sex_covariates(context, covariates, inputs.sample_indices)
    factors = _estimate_hidden_factors(context, expression[is_variable], covariates)
    covariates = np.hstack([covariates, factors])

    is_analysed = np.isin(samples.index, inputs.sample_indices)
    variant_indices, eaf = _select_common_variants(context, genotypes, is_analysed)
    variants = genotypes.variant_frame.iloc[variant_indices]
    tss_positions, windows = _find_cis_windows(genes, variants, int(1000 * section.window_kb))
    gene_indices = _select_testable_genes(context, genes, is_variable, windows)
    gene_indices = gene_indices[np.argsort(tss_positions[gene_indices], kind="stable")]
    genes = genes.iloc[gene_indices].reset_index(drop=True).astype({"tss": int})
    expression = expression[gene_indices]

    related_pairs, relationships = _find_relatives(context, genotypes, inputs.sample_indices)
    design = CisDesign(
        variants=variant_indices.tolist(),
        eaf=eaf.tolist(),
        samples=inputs.sample_indices.tolist(),
        covariates=covariates.tolist(),
        windows=windows[gene_indices].tolist(),
        related_pairs=related_pairs.tolist(),
        relationships=relationships.tolist(),
    )
    write_intermediate_result(context.writer, design)
    sample_ids = genotypes.sample_ids.iloc[inputs.sample_indices]
    expression_rows = (
        pd.DataFrame({"gene": gene, "sample": sample_ids, "value": values})
        for gene, values in zip(genes["gene"], expression, strict=True)
    )
    context.writer.write_table(Expression, expression_rows, keys_are_unique=True)
    gene_tests = _scan_genes(context, CisData.from_design(design, genotypes, genes, expression))
    return EqtlMetadata(
        genes=len(gene_tests),
        egenes=int(gene_tests["is_egene"].sum()),
        build=inputs.build,
        expression_samples=len(inputs.sample_indices),
        covariates=covariates.shape[1],
    )


def _add_sex_covariates(
    context: AnalysisContext[EqtlSettings], covariates: FloatArray, sample_indices: IntArray
) -> FloatArray:
    """Append sex and cross direction to the `covariates` of the samples at `sample_indices`."""
    upstream = context.upstream
    sources = SexSources((), upstream.load(GENOTYPED_SAMPLES), upstream.load(FILTERED_GENOTYPES))
    sex_covariates = sources.build_covariates().to_numpy()[sample_indices]
    if sex_covariates.size:
        context.add_note("Sex is a covariate, because some genes are on sex chromosomes.")
    return np.hstack([covariates, sex_covariates])


def _find_relatives(
    context: AnalysisContext[EqtlSettings], genotypes: FilteredGenotypes, sample_indices: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return the related pairs, as indices into `sample_indices`, and their relationships.

    Both are empty if the pairs are too few to affect a test.
    """
    pairs = load_related_pairs(context, genotypes)
    analysed_indices = pd.Index(sample_indices).get_indexer(genotypes.sample_indices)
    indices = analysed_indices[pairs[["a", "b"]].to_numpy(np.int64)]
    is_analysed = (indices >= 0).all(axis=1)
    relationships = pairs["degree"].map(_RELATIONSHIP_BY_DEGREE).to_numpy(float)[is_analysed]
    if not can_inflate_tests(relationships, len(sample_indices)):
        return indices[:0], relationships[:0]
    context.add_note(f"{len(relationships):,} pairs of samples are related, so the model is mixed.")
    return indices[is_analysed], relationships


def _estimate_hidden_factors(
    context: AnalysisContext[EqtlSettings], expression: FloatArray, covariates: FloatArray
) -> FloatArray:
    """Return principal components of expression given the covariates, one column per factor."""
    section = context.settings.eqtel
    gene_count, sample_count = expression.shape
    if section.factors is not None:
        factor_count = section.factors
    elif section.covariates:
        factor_count = 0
    else:
        factor_count = min(
            DEFAULT_FACTOR_COUNT,
            gene_count // _MIN_GENES_PER_FACTOR,
            sample_count // _MIN_SAMPLES_PER_FACTOR,
        )
    if factor_count > gene_count / 2:
        raise InterlociError(
            f"`eqtel.factors`: {factor_count} factors would absorb the variance of "
            f"{gene_count:,} genes. Use at most {gene_count // 2}."
        )
    if not factor_count:
        return covariates[:, :0]
    context.add_note(
        f"{factor_count} principal components of expression are used as hidden factors."
    )
    basis = build_covariate_projection(covariates, min_df=MIN_DF).basis
    return compute_hidden_factors(expression, basis, factor_count)


def _select_common_variants(
    context: AnalysisContext[EqtlSettings], genotypes: FilteredGenotypes, is_analysed: BoolArray
) -> tuple[IntArray, FloatArray]:
    """Return the indices and frequencies of the variants common among the analysed samples."""
    eaf = summarize_genotypes(genotypes.source, is_analysed, context.runner).eaf
    maf = compute_maf(eaf)
    is_common = (maf >= context.settings.eqtel.min_maf) & (maf > 0)
    if policy := context.writer.policy:
        is_common &= ~policy.is_too_rare(eaf, int(is_analysed.sum()))
    has_position = genotypes.variant_frame["chrom"] != UNPLACED_CHROMOSOME
    variant_indices = np.flatnonzero(is_common & has_position)
    return variant_indices, eaf[variant_indices]


def _find_cis_windows(
    genes: pd.DataFrame, variants: pd.DataFrame, flank_bp: int
) -> tuple[IntArray, IntArray]:
    """Return each gene's genome-wide TSS, and the start and stop of its window in `variants`."""
    axis = GenomeAxis.from_chromosomes(variants["chrom"])
    tss_positions = axis(genes.fillna({"tss": 0}), "tss")
    variant_positions = axis(variants)
    starts = variant_positions.searchsorted(tss_positions - flank_bp)
    stops = variant_positions.searchsorted(tss_positions + flank_bp, "right")
    return tss_positions, np.column_stack([starts, stops])


def _select_testable_genes(
    context: AnalysisContext[EqtlSettings],
    genes: pd.DataFrame,
    is_variable: BoolArray,
    windows: IntArray,
) -> IntArray:
    """Return the indices of the genes that can be tested, with a note about the others."""
    exclusions = {
        "are not among the study's `genes`": genes["tss"].isna().to_numpy(),
        "are nearly constant, or missing in over a fifth of the samples": ~is_variable,
        "have no common variant in their window": windows[:, 0] == windows[:, 1],
    }
    reasons = np.select(list(exclusions.values()), list(exclusions), "")
    is_excluded = reasons != ""
    for reason, names in genes["gene"][is_excluded].groupby(reasons[is_excluded]):
        context.add_note(
            f"{len(names):,} genes {reason}, and are excluded: {format_examples(names)}."
        )
    if is_excluded.all():
        counts = pd.Series(reasons).value_counts()
        causes = "; ".join(f"{count:,} {reason}" for reason, count in counts.items())
        raise InterlociError(f"No gene can be tested: {causes}.")
    return np.flatnonzero(~is_excluded)


def _scan_genes(context: AnalysisContext[EqtlSettings], data: CisData) -> pd.DataFrame:
    """Write the tables `eqtls` and `eqtl_genes`, and return the rows of the latter."""
    section = context.settings.eqtel
    gene_indices = range(len(data.genes))
    chunks = [
        gene_indices[start : start + _GENES_PER_CHUNK] for start in gene_indices[::_GENES_PER_CHUNK]
    ]
    scan_chunk = partial(data.cis.scan_genes, section.permutations, context.settings.seed)
    lead_batches = []

    def iter_variant_tests() -> Iterator[pd.DataFrame]:
        for variant_tests, lead_tests in context.runner.map("cis", scan_chunk, chunks):
            lead_batches.append(lead_tests)
            yield _label_tests(data, variant_tests)

    context.writer.write_table(
        Eqtls, iter_variant_tests(), keys_are_unique=True, sample_count=data.cis.expression.shape[1]
    )
    gene_tests = _label_tests(data, pd.concat(lead_batches, ignore_index=True))
    gene_tests["fdr"] = adjust_benjamini_hochberg(10 ** -gene_tests["gene_neglog10p"])
    gene_tests["is_egene"] = gene_tests["fdr"] <= section.fdr
    context.writer.write_table(EqtlGenes, gene_tests)
    return gene_tests


def _label_tests(data: CisData, tests: pd.DataFrame) -> pd.DataFrame:
    """Describe each test's variant (index `number`) and gene (index `gene`), and their distance."""
    tests = tests.join(data.variants.drop(columns="chrom"), on="number")
    genes = data.genes.iloc[tests["gene"]].set_axis(tests.index)
    tests = tests.drop(columns="gene").join(genes)
    direction = np.where(tests["strand"] == "-", -1, 1)
    return tests.assign(distance=(tests["pos"] - tests["tss"]) * direction)


def validate_eqtl(context: ValidationContext[EqtlSettings]) -> None:
    """Report on the expression and covariate files, and check that the genes have positions."""
    samples = context.get_result(validate_genotypes).samples
    inputs = read_expression_inputs(
        context.settings,
        context.directory,
        samples,
        np.ones(len(samples), bool),
        context.log_message,
        ReadBudget.for_preview(),
    )
    context.report_build(inputs.build)
    annotation = context.get_optional_result(validate_genes)
    is_annotation_partly_read = "genes" in context.results and annotation is None
    if not is_annotation_partly_read:
        locate_genes(inputs.genes, annotation, context.settings.eqtel.expression.file)


ANALYSIS = Analysis(
    name="eqtl",
    description="One row of `eqtls` per gene and nearby variant, and one test per gene.",
    order=260,
    settings=EqtlSettings,
    trigger_keys=("eqtel",),
    requires=("genotypes", "qc"),
    optional_inputs=("genes",),
    run=run_eqtl,
    validate=validate_eqtl,
    estimate_cpu_seconds=lambda _, size: 4e-8 * size.count_genotypes(),
)
