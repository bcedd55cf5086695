"""The `qtl` analysis: genotype probabilities, and one- and two-QTL scans with permutations."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import DosageArray, IntArray
from compute.genotypes.blocks import read_dosages
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, GENOTYPED_SAMPLES
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA, validate_genotypes
from pipelines.analyses.qtl.cross import CrossGenotypes, build_cross
from pipelines.analyses.qtl.diagnostics import CHECKS, diagnose_cross
from pipelines.analyses.qtl.imputation import iter_imputed_calls
from pipelines.analyses.qtl.limits import require_within_limits
from pipelines.analyses.qtl.scanner import CrossScanner, FindingCounts
from pipelines.analyses.qtl.settings import QtlSettings
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import (
    CANDIDATE_PROVIDER,
)
from pipelines.framework.units import compute_units
from warehouse.schema.qtl import QtlImputedCalls, QtlMarkerProblems


@dataclass(frozen=True)
class QtlMetadata:
    """The numbers of scanned traits, and of significant peaks and interactions over all of them."""

    traits: int
    peaks: int
    interactions: int


def run_qtl(context: AnalysisContext[QtlSettings]) -> QtlMetadata:
    """Scan each trait for QTL, and pass the significant interactions to `verdicts`."""
    section, genotypes = context.settings.qtl, _load_genotypes(context)
    cohort = context.upstream.load(COHORT).select_covariates("qtl", section.covariates)
    digests = digest_traits(cohort, cohort.select_traits("qtl", section.traits))
    with context.writer.open_scratch_directory() as scratch_directory:
        cross = build_cross(
            genotypes, context.settings, context.directory, scratch_directory, context.add_note
        )
    require_within_limits(cross, section)
    diagnostics, marker_problems = diagnose_cross(cross, genotypes)
    for diagnostic in diagnostics:
        context.record_check(diagnostic.name, not diagnostic.items, diagnostic.summary)
        if diagnostic.items:
            context.log_message(diagnostic.private_report)
    context.writer.write_table(QtlMarkerProblems, marker_problems)
    if section.alpha * (section.permutations + 1) < 1:
        context.add_note("There are too few `permutations` for any peak to reach `alpha`.")
    if section.model == "mixed" and len(cross.chromosomes) == 1:
        context.add_note("There is no polygenic effect, since the map has only one chromosome.")

    scanner = CrossScanner(context, cross, genotypes.variants["variant"])
    imputed_calls = iter_imputed_calls(genotypes, scanner.chromosomes)
    context.writer.write_table(QtlImputedCalls, imputed_calls, keys_are_unique=True)
    counts = compute_units(context, digests, scanner.scan_traits, FindingCounts)
    context.require_tested_trait(counts)
    return QtlMetadata(
        traits=len(counts),
        peaks=sum(count.peaks for count in counts.values()),
        interactions=sum(count.interactions for count in counts.values()),
    )


def _load_genotypes(context: AnalysisContext[QtlSettings]) -> CrossGenotypes:
    """Return the stored genotypes, in which the samples that fail quality control have no calls."""
    genotypes = context.upstream.load(FILTERED_GENOTYPES)

    def read_kept_dosages(variants: IntArray) -> DosageArray:
        dosages = np.full((len(variants), len(genotypes.sample_ids)), np.nan, np.float32)
        kept = genotypes.sample_indices
        dosages[:, kept] = read_dosages(genotypes.source, variants, kept)
        return dosages

    return CrossGenotypes(
        genotypes.variant_frame,
        context.upstream.load(GENOTYPED_SAMPLES),
        read_kept_dosages,
        genotypes.source.ploidy,
        is_in_centimorgans=context.upstream.load(GENOTYPE_METADATA).position_unit == "cM",
    )


def validate_qtl(context: ValidationContext[QtlSettings]) -> None:
    """Report the cross's design and map diagnostics, before any quality control filter."""
    settings, files = context.settings, context.get_result(validate_genotypes)
    cohort = context.get_result(validate_cohort).select_covariates("qtl", settings.qtl.covariates)
    traits = cohort.select_traits("qtl", settings.qtl.traits)
    genotypes = CrossGenotypes.from_files(files)
    cross = build_cross(
        genotypes, settings, context.directory, context.scratch_directory, context.log_message
    )
    genome_length = sum(np.ptp(part.positions) for part in cross.chromosomes)
    context.log_message(
        f"{len(traits)} trait(s) in a `{cross.cross_type}` cross, on {len(cross.chromosomes)} "
        f"chromosome(s) of {genome_length:,.0f} cM in all."
    )
    for diagnostic in diagnose_cross(cross, genotypes)[0]:
        context.log_message(diagnostic.private_report)
    require_within_limits(cross, settings.qtl)


def estimate_qtl_seconds(settings: QtlSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    section = settings.qtl
    seconds_per_sample = 4e-6 * max(section.permutations, 100) * max(size.variant_count / 1500, 1)
    if section.pairs:
        seconds_per_sample += 1.5e-4 * (section.pair_permutations or section.permutations)
    return seconds_per_sample * size.sample_count * size.count_traits(section.traits)


ANALYSIS = Analysis(
    name="qtl",
    description="A cross's LOD curves and peaks for each trait, and its two-QTL scans.",
    order=190,
    settings=QtlSettings,
    trigger_keys=("qtl",),
    requires=("genotypes", "qc", "cohort"),
    provides=(CANDIDATE_PROVIDER,),
    units=declare_trait_units("qtl"),
    checks=CHECKS,
    run=run_qtl,
    estimate_cpu_seconds=estimate_qtl_seconds,
    validate=validate_qtl,
)
