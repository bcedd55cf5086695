"""The `genes` analysis: read the study's gene annotation."""

from dataclasses import dataclass

import pandas as pd

from pipelines.analyses.inputs.genotypes import (
    GENOTYPE_METADATA,
    GenotypeMetadata,
    validate_genotypes,
)
from pipelines.analyses.inputs.sumstats import SUMSTATS_METADATA, SumstatsMetadata
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import declare_metadata
from pipelines.readers.annotations.genes import read_genes
from pipelines.readers.annotations.intervals import IntervalFile
from pipelines.readers.files import ReadBudget
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.genes import Genes


class GeneSettings(ConfigModel):
    """The annotation file, and the build that decides how chromosomes are named."""

    genes: IntervalFile
    build: str | None = None


@dataclass(frozen=True)
class GeneMetadata:
    """The annotation file's format, the build that it shows, and its number of genes."""

    format: str
    build: str | None
    n_genes: int


GENE_METADATA = declare_metadata("genes", GeneMetadata)


def run_genes(context: AnalysisContext[GeneSettings]) -> GeneMetadata:
    """Store the genes, once their coordinates are shown to fit the study's variants."""
    gene_file = context.settings.genes
    annotation = read_genes(gene_file, context.directory, context.settings.build)
    variant_sources: dict[str, GenotypeMetadata | SumstatsMetadata | None] = {
        "the genotypes": context.upstream.load_optional(GENOTYPE_METADATA),
        "the sumstats": context.upstream.load_optional(SUMSTATS_METADATA),
    }
    for source, metadata in variant_sources.items():
        if metadata is None:
            continue
        require_shared_chromosome(
            gene_file.file, annotation.rows["chrom"].unique(), source, metadata.chromosomes
        )
        if metadata.position_unit == "cM":
            raise gene_file.resolve_file(context.directory).make_error(
                "genes are placed in base pairs, and the markers in centimorgans. Give the "
                "markers a physical map."
            )
    context.writer.write_table(Genes, annotation.rows.sort_values(["chrom", "first_pos"]))
    for note in annotation.notes:
        context.add_note(note)
    return GeneMetadata(annotation.format, annotation.build, annotation.rows["gene"].nunique())


def validate_genes(context: ValidationContext[GeneSettings]) -> pd.DataFrame | None:
    """Report on the annotation file. Return its genes, or None if only its start was read."""
    gene_file, budget = context.settings.genes, ReadBudget.for_preview()
    annotation = read_genes(gene_file, context.directory, context.settings.build, budget)
    context.log_message(
        f"{gene_file.file} ({annotation.format}): {annotation.rows['gene'].nunique():,} genes."
        + budget.partial_read_note
    )
    context.report_build(annotation.build)
    for note in annotation.notes:
        context.log_message(note)
    if budget.is_exhausted:
        return None
    if genotypes := context.get_optional_result(validate_genotypes):
        chromosomes = annotation.rows["chrom"].unique()
        require_shared_chromosome(
            gene_file.file, chromosomes, "the genotypes", genotypes.chromosomes
        )
    return annotation.rows


ANALYSIS = Analysis(
    name="genes",
    description="One row of `genes` per gene, with normalised chromosome names.",
    group="inputs",
    order=140,
    settings=GeneSettings,
    trigger_keys=("genes",),
    optional_inputs=("genotypes", "sumstats"),
    run=run_genes,
    validate=validate_genes,
)
