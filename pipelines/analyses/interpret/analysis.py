"""The `interpret` analysis: from each method's lead variants to genes and gene sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.interpret import enrichment
from compute.interpret.mapping import REGIONS
from pipelines.analyses.interpret.candidates import AnnotatedLeads
from pipelines.analyses.interpret.evidence import VariantAnnotator
from pipelines.analyses.interpret.gene_sets import GeneMatcher, GeneSets
from pipelines.analyses.interpret.leads import (
    GROUP_KEYS,
    VARIANT_COLUMNS,
    iter_lead_sets,
    load_interactions,
)
from pipelines.analyses.interpret.loci import LeadGroup
from pipelines.analyses.interpret.settings import InterpretSettings
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import LEAD_VARIANTS, SCREENED
from pipelines.framework.outputs import (
    StudyOutputs,
    TypedOutput,
    read_intermediate_result,
    read_metadata,
    write_intermediate_result,
)
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.readers.annotations.epigenome import read_epigenome_tracks, read_loops
from pipelines.readers.annotations.gene_tables import read_gene_matrix, read_gene_set_libraries
from pipelines.readers.annotations.variant_tables import read_eqtls, read_variant_scores
from pipelines.readers.files import FileSpec, ReadBudget
from warehouse.schema import interpret as schema

_NO_LOCI_NOTE = "No locus is interpreted: no analysis found one."
_MISSING_KEY_NOTES = {
    "gene_sets": "No gene sets are tested",
    "regulators": "No transcription factors are ranked",
    "annotations": "Variants have no peaks or chromatin states",
    "loops": "No genes are mapped by chromatin contact",
    "tissues": "Genes have no tissue expression",
}


@dataclass(frozen=True)
class InterpretMetadata:
    """The numbers of interpreted leads and of distinct mapped genes."""

    leads: int
    genes: int


def _load_gene_pairs(outputs: StudyOutputs) -> list[tuple[str, str]]:
    reader = outputs["interpret"]
    if not read_metadata(reader, InterpretMetadata).leads:
        return []
    return read_intermediate_result(reader, list[tuple[str, str]])


# The pairs of gene IDs that the study's interacting variants map to.
INTERACTING_GENE_PAIRS = TypedOutput("interpret", _load_gene_pairs)


def run_interpret(context: AnalysisContext[InterpretSettings]) -> InterpretMetadata:
    """Map every method's lead variants to candidate variants and genes, and test enrichment."""
    settings = context.settings.interpret
    if "genes" not in context.upstream:
        context.add_note("No locus is interpreted: the study has no `genes`.")
        return InterpretMetadata(leads=0, genes=0)
    lead_sets = list(iter_lead_sets(context))
    if not lead_sets:
        context.add_note(_NO_LOCI_NOTE)
        return InterpretMetadata(leads=0, genes=0)
    for key, note in _MISSING_KEY_NOTES.items():
        if not getattr(settings, key):
            context.add_note(f"{note}: give `{key}`.")
    chromosomes = []
    for lead_set in lead_sets:
        chromosomes += [lead_set.rows["chrom"], lead_set.background["chrom"]]
    annotator = VariantAnnotator.from_chromosomes(context, pd.concat(chromosomes))
    sources = [AnnotatedLeads(context, annotator, lead_set) for lead_set in lead_sets]
    tables, gene_pairs = _analyze_groups(context, annotator, sources)
    if not tables:
        context.add_note(_NO_LOCI_NOTE)
        return InterpretMetadata(leads=0, genes=0)

    annotations = pd.concat(_list_candidate_annotations(source) for source in sources)
    annotations = annotations.drop_duplicates(["variant", "annotation"])
    is_published = annotations["variant"].isin(tables[schema.CandidateVariants]["variant"])
    tables[schema.CandidateAnnotations] = annotations[is_published]
    mapped_genes = tables[schema.MappedGenes]
    if settings.tissues:
        tables[schema.GeneTissues] = _read_tissue_expression(
            context, settings.tissues, annotator.matcher, mapped_genes["number"]
        )
    for table, rows in tables.items():
        context.writer.write_table(table, rows)
    annotator.matcher.write_unmatched_genes()
    write_intermediate_result(context.writer, gene_pairs)
    return InterpretMetadata(len(tables[schema.InterpretedLeads]), mapped_genes["gene"].nunique())


def _analyze_groups(
    context: AnalysisContext[InterpretSettings],
    annotator: VariantAnnotator,
    sources: list[AnnotatedLeads],
) -> tuple[RowsByTable, list[list[str]]]:
    """Return the rows of every trait and analysis, and the pairs of interacting gene IDs."""
    gene_sets_by_kind = _read_gene_sets_by_kind(context, annotator.matcher)
    interactions = load_interactions(context)
    tables, gene_pairs = TableCollector(), []
    for source in sources:
        for trait, analysis, group in _iter_groups(context, source):
            is_in_group = (interactions["trait"] == trait) & (interactions["analysis"] == analysis)
            pairs = group.find_gene_pairs(interactions["variants"][is_in_group])
            gene_pairs += annotator.genes["gene"].to_numpy()[pairs].tolist()
            tables.add_rows(group.build_tables(), trait=trait, analysis=analysis)
            for kind, gene_sets in gene_sets_by_kind.items():
                rows = _analyze_gene_sets(group, kind, gene_sets, pairs)
                tables.add_rows(rows, trait=trait, analysis=analysis)
    return tables.concat_all_tables(), gene_pairs


def _read_gene_sets_by_kind(
    context: AnalysisContext[InterpretSettings], matcher: GeneMatcher
) -> dict[str, GeneSets]:
    settings = context.settings.interpret
    all_sets = matcher.read_gene_sets([*settings.gene_sets, *settings.regulators])
    sets_by_kind = {}
    for kind, specs in {"term": settings.gene_sets, "regulator": settings.regulators}.items():
        gene_sets = all_sets.select_libraries([spec.get_name(context.directory) for spec in specs])
        if len(gene_sets.rows):
            sets_by_kind[kind] = gene_sets
    return sets_by_kind


def _iter_groups(
    context: AnalysisContext[InterpretSettings], source: AnnotatedLeads
) -> Iterator[tuple[str, str, LeadGroup]]:
    """Yield each trait and analysis, with its leads."""
    rows = source.lead_set.rows
    unmatched_count = int((rows.drop_duplicates("variant")["marker"] < 0).sum())
    if unmatched_count:
        context.add_note(
            f"{unmatched_count:,} leads have no LD proxies, since no `ld_reference` has them."
        )
    for trait, analysis in rows[GROUP_KEYS].drop_duplicates().itertuples(index=False):
        if analysis == SCREENED:
            continue
        is_screened = None
        if analysis == "losirf":
            is_screened = source.select_mapped_genes(source.find_lead_indices(trait, SCREENED))
        lead_indices = source.find_lead_indices(trait, analysis)
        yield trait, analysis, LeadGroup(source, lead_indices, is_screened)


def _analyze_gene_sets(
    group: LeadGroup, kind: str, gene_sets: GeneSets, pairs: IntArray
) -> RowsByTable:
    rows = group.compute_set_enrichment(gene_sets)
    tables: RowsByTable = {schema.Enrichment: rows.assign(kind=kind)}
    if kind == "regulator":
        tables[schema.RegulatorRanks] = pd.concat(_iter_regulator_ranks(rows))
    if len(pairs):
        coassociations = group.compute_coassociations(gene_sets, pairs)
        tables[schema.Coassociations] = coassociations.assign(kind=kind)
    return tables


def _iter_regulator_ranks(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the regulators' ranks for the prioritised genes, and for any deprioritised ones."""
    regulators = rows["title"].str.split(r"[\s_]", n=1).str[0].str.upper()
    for is_prioritised, column in ((True, "fisher_neglog10p"), (False, "deprioritised_neglog10p")):
        if rows[column].notna().all():
            tests = rows.assign(regulator=regulators, neglog10p=rows[column])
            yield enrichment.rank_regulators(tests).assign(prioritised=is_prioritised)


def _list_candidate_annotations(source: AnnotatedLeads) -> pd.DataFrame:
    """Return a row for each peak that a candidate is in, and for each score that it has."""
    candidates = source.lead_candidates.drop_duplicates("variant")
    annotations = source.annotations.loc[candidates.index].drop(columns=list(REGIONS))
    is_peak = annotations.columns.isin(annotations.select_dtypes(bool).columns)
    values = annotations.to_numpy(float)
    rows, columns = np.nonzero(np.where(is_peak, values > 0, np.isfinite(values)))
    return pd.DataFrame(
        {
            "variant": candidates["variant"].to_numpy()[rows],
            "annotation": annotations.columns[columns],
            "value": np.where(is_peak[columns], np.nan, values[rows, columns]),
        }
    )


def _read_tissue_expression(
    context: AnalysisContext[InterpretSettings],
    spec: FileSpec,
    matcher: GeneMatcher,
    mapped_indices: pd.Series,
) -> pd.DataFrame:
    expression = read_gene_matrix(spec, context.directory)
    source_name = spec.resolve_file(context.directory).stem
    gene_indices = matcher.match_names(source_name, expression.index.to_series())
    is_mapped = np.isin(gene_indices, mapped_indices)
    names = pd.Index(matcher.genes["name"].to_numpy()[gene_indices[is_mapped]], name="gene")
    rows = expression[is_mapped].set_axis(names).melt(var_name="tissue", ignore_index=False)
    return rows.dropna().groupby(["gene", "tissue"]).max().reset_index()


def validate_interpret(context: ValidationContext[InterpretSettings]) -> None:
    """Read each annotation file, or the start of a large one, and report what it holds."""
    settings, build = context.settings.interpret, context.settings.build
    directory = context.directory
    no_variants = pd.DataFrame(columns=VARIANT_COLUMNS).astype("str").astype({"pos": int})
    gene_sets = read_gene_set_libraries([*settings.gene_sets, *settings.regulators], directory)
    for library, rows in gene_sets.groupby("library"):
        context.log_message(
            f"{library}: {rows['gene_set'].nunique():,} sets of {rows['name'].nunique():,} genes."
        )
    for spec in settings.annotations:
        tracks = read_epigenome_tracks(spec, directory, build)
        context.log_message(
            f"{spec.get_name(directory)}: read as {tracks.kind}, in {len(tracks.features)} "
            "track(s)."
        )
    for score_file in settings.scores:
        read_variant_scores(score_file, directory, build, no_variants, ReadBudget.for_preview())
    for eqtl_file in settings.eqtls:
        read_eqtls(eqtl_file, directory, build, no_variants, ReadBudget.for_preview())
    for loop_file in settings.loops:
        loop_count = len(read_loops(loop_file, directory, build))
        context.log_message(f"{loop_file.get_name(directory)}: {loop_count:,} loops.")
    if settings.tissues:
        gene_count, tissue_count = read_gene_matrix(settings.tissues, directory).shape
        context.log_message(f"{gene_count:,} genes in {tissue_count} tissues.")


ANALYSIS = Analysis(
    name="interpret",
    description="Each lead's `candidate_variants` and `mapped_genes`, and their `enrichment`.",
    order=370,
    settings=InterpretSettings,
    trigger_keys=("interpret",),
    optional_inputs=("genes", "loci", "verdicts", LEAD_VARIANTS, "eqtl"),
    cross_study=CrossStudyDependency(
        ("study", "genotypes", "eqtl"),
        required_analysis="eqtl",
        is_enabled=lambda settings: settings.interpret.eqtl_studies != [],
    ),
    run=run_interpret,
    validate=validate_interpret,
)
