"""The `coordinated` analysis: test for interaction between the polygenic scores of chromosomes.

Reference: Sheppard, Rappoport et al., PNAS 118:e1922305118, 2021.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from compute.coordinated.evidence import control_verdicts_across_traits
from compute.coordinated.genome import GenomePartition
from compute.coordinated.trait import CoordinatedTrait
from compute.core.arrays import BoolArray, IntArray
from compute.core.digests import digest_values
from compute.stats.pvalues import adjust_benjamini_hochberg
from compute.stats.splits import label_connected_components
from compute.verdicts.families import has_relatives
from compute.verdicts.rules import SUPPORTED
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.families import load_related_pairs
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.structure import imply_structure_for
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.coordinated.scores import ChromosomeScorer
from pipelines.analyses.coordinated.settings import CoordinatedSection, CoordinatedSettings
from pipelines.analyses.coordinated.tissues import (
    find_tissue_variants,
    mark_significant_tissues,
    read_tissues,
)
from pipelines.analyses.coordinated.trait_tests import CoordinatedTester
from pipelines.analyses.inputs.gene_lookup import digest_genes, load_genes
from pipelines.analyses.inputs.genes import validate_genes
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.tables import TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.annotations.weights import read_score_weights
from warehouse.common.errors import InterlociError
from warehouse.schema.base import describe_table
from warehouse.schema.coordinated import CeTissues, CeTraits


@dataclass(frozen=True)
class CoordinatedMetadata:
    """The numbers of traits that were tested, and whose verdict is `supported`."""

    traits: int
    supported: int


def run_coordinated(context: AnalysisContext[CoordinatedSettings]) -> CoordinatedMetadata:
    """Score each trait by chromosome, test the scores' interactions, and publish a verdict."""
    section = context.settings.coordinated
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = _load_cohort(context)
    traits = _select_traits(cohort, section)
    partition = GenomePartition.from_chromosomes(genotypes.variant_frame["chrom"])
    tissues = read_tissues(
        section.tissues,
        context.directory,
        context.settings.build,
        load_genes(context),
        1000 * section.gene_window_kb,
        context.add_note,
    )
    is_cross = genotypes.source.ploidy == 1 or context.upstream.load(GENOTYPE_METADATA).is_cross
    if section.pcs and is_cross:
        context.add_note(
            "A single cross has no population structure, so principal components only remove "
            "signal: set `pcs: 0`."
        )
    tissue_variants = find_tissue_variants(tissues, genotypes.variant_frame)
    test_batch = partial(_test_batch, partition, tissue_variants)
    tested_traits = compute_units(context, _digest_units(context, traits), test_batch, bool)
    context.require_tested_trait(tested_traits)

    # These two tables are corrected across all traits, so no batch can hold them.
    stored = context.writer.read_intermediate()
    summary_rows = [stored[trait]["summary"] for trait in tested_traits]
    tissue_rows = [row for trait in tested_traits for row in stored[trait]["tissues"]]
    tables = TableCollector()
    column_names = [column.name for column in describe_table(CeTraits).columns]
    summaries = control_verdicts_across_traits(pd.DataFrame(summary_rows, columns=column_names))
    fdr_across_traits = adjust_benjamini_hochberg(summaries["fdr"])
    tables.add_rows({CeTraits: summaries}, fdr_across_traits=fdr_across_traits)
    if tissue_rows:
        tissue_tests = pd.DataFrame(tissue_rows)
        tables.add_rows({CeTissues: mark_significant_tissues(tissue_tests, len(tissues))})
    tables.write_tables(context.writer)
    supported_count = int((summaries["verdict"] == SUPPORTED).sum())
    return CoordinatedMetadata(traits=len(summaries), supported=supported_count)


def _load_cohort(context: AnalysisContext[CoordinatedSettings]) -> Cohort:
    covariates = context.settings.coordinated.covariates
    return context.upstream.load(COHORT).select_covariates("coordinated", covariates)


def _digest_units(
    context: AnalysisContext[CoordinatedSettings], traits: list[str]
) -> dict[str, str]:
    """Return a digest of each trait's values, the genes, and any imported scan that scores it."""
    digests = digest_traits(_load_cohort(context), traits, digest_genes(context))
    if imports := context.upstream.get("sumstats"):
        for trait, imported_trait in context.settings.coordinated.sumstats.items():
            fingerprint = imports.output.get_unit_fingerprint(imported_trait)
            digests[trait] = digest_values(digests[trait], fingerprint)
    return digests


def _test_batch(
    partition: GenomePartition,
    tissue_variants: dict[str, BoolArray],
    context: AnalysisContext[CoordinatedSettings],
    traits: list[str],
) -> dict[str, bool]:
    """Store the tests of `traits`, with their uncorrected summaries as the intermediate result."""
    genotypes, cohort = context.upstream.load(FILTERED_GENOTYPES), _load_cohort(context)
    covariate_count = cohort.covariates.shape[1]
    cohort = cohort.with_pcs(context, genotypes, context.settings.coordinated.pcs)
    pcs = cohort.covariates.to_numpy()[:, covariate_count:]
    families = _label_families(context, genotypes)

    scorer = ChromosomeScorer(context, genotypes, cohort, partition)
    tables, uncorrected = TableCollector(), {}
    for trait_index, (name, sources) in enumerate(scorer.iter_sources(traits)):
        with context.isolate_unit(name), context.skip_untestable(name, "Skipped"):
            outcome = cohort.build_outcome(name)
            if not sources:
                continue
            clusters = _number_clusters(families[outcome.samples])
            trait = CoordinatedTrait(outcome, pcs[outcome.samples], clusters)
            tester = CoordinatedTester(context, genotypes, partition, tissue_variants)
            summary, rows = tester.test_trait(trait_index, name, trait, sources)
            tables.add_rows(rows, trait=name)
            summary_row = pd.DataFrame([summary | {"trait": name, "source": sources[0].kind}])
            uncorrected[name] = {
                "summary": summary_row.to_dict("records")[0],
                "tissues": [
                    row for tests in tester.tissue_tests for row in tests.to_dict("records")
                ],
            }
    tables.write_tables(context.writer)
    context.writer.write_intermediate(uncorrected)
    return dict.fromkeys(uncorrected, True)


def _select_traits(cohort: Cohort, section: CoordinatedSection) -> list[str]:
    """Return the traits to test. With `folds: 0`, the default is those with an external score."""
    requested = section.traits
    if not requested and not section.folds:
        requested = section.externally_scored_traits
    traits = cohort.select_traits("coordinated", requested)
    for trait in section.externally_scored_traits:
        if trait not in traits:
            raise InterlociError(
                f"`coordinated` has an external score for `{trait}`, which is not among its "
                "traits. Add it to `coordinated.traits`, or remove the score."
            )
    return traits


def _label_families(
    context: AnalysisContext[CoordinatedSettings], genotypes: FilteredGenotypes
) -> IntArray:
    """Return a label for every genotyped sample, which relatives share."""
    related_pairs = load_related_pairs(context, genotypes)[["a", "b"]].to_numpy(np.int64)
    return label_connected_components(
        len(genotypes.sample_ids), genotypes.sample_indices[related_pairs]
    )


def _number_clusters(families: IntArray) -> IntArray | None:
    """Renumber `families` from 0, or return None if too few samples are related to matter."""
    return np.unique(families, return_inverse=True)[1] if has_relatives(families) else None


def validate_coordinated(context: ValidationContext[CoordinatedSettings]) -> None:
    """Check the section's traits, and report on its weights and tissue files."""
    section, build = context.settings.coordinated, context.settings.build
    cohort = context.get_result(validate_cohort).select_covariates(
        "coordinated", section.covariates
    )
    traits = _select_traits(cohort, section)
    external_count = len(section.externally_scored_traits)
    context.log_message(f"{len(traits)} trait(s), {external_count} with an external score.")
    for spec in section.weights:
        context.log_message(read_score_weights(spec, context.directory, build).description)
    genes = context.get_optional_result(validate_genes)
    is_annotation_partly_read = "genes" in context.results and genes is None
    if is_annotation_partly_read:
        for tissue in section.tissues:
            tissue.resolve_file(context.directory).require_readable()
    else:
        read_tissues(section.tissues, context.directory, build, genes, 0, context.log_message)


ANALYSIS = Analysis(
    name="coordinated",
    description="Each trait's tests of coordinated epistasis in `ce_tests`, and its verdict.",
    order=250,
    settings=CoordinatedSettings,
    trigger_keys=("coordinated",),
    requires=("genotypes", "qc", "cohort", "structure"),
    optional_inputs=("genes", "sumstats"),
    get_implied_keys=imply_structure_for("coordinated"),
    units=declare_trait_units("coordinated", "genes", "sumstats"),
    run=run_coordinated,
    estimate_cpu_seconds=lambda settings, size: (
        1.8e-9 * size.count_genotypes() * size.count_traits(settings.coordinated.traits)
    ),
    validate=validate_coordinated,
)
