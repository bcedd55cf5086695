"""The `verdicts` analysis: put every method's interaction candidates through the same checks.

It runs for every study with candidates. The `verdicts:` section changes its thresholds.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field

from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.blocks import read_dosages
from compute.kinship.relatedness import estimate_relatedness_seconds
from compute.ld.variant_sets import find_representative_sets
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_genotype_means
from compute.verdicts import Finding, InteractionValidator, ValidationResult, ValidationThresholds
from compute.verdicts.context import GenomeContext
from compute.verdicts.expectation import compute_expected_means
from compute.verdicts.families import FamilyClusters
from compute.verdicts.rules import SUPPORTED
from compute.verdicts.study_wide import compute_q_values
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.families import load_related_pairs
from pipelines.analyses.cohort.filtered_genotypes import (
    FILTERED_GENOTYPES,
    KINSHIP_VARIANTS,
    FilteredGenotypes,
)
from pipelines.analyses.inputs.gene_lookup import find_nearest_genes
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA
from pipelines.analyses.verdicts.tables import build_interaction_rows
from pipelines.analyses.verdicts.terms import make_interaction_id
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import INTERACTION_CANDIDATES, LEAD_VARIANTS, InteractionCandidates
from pipelines.framework.outputs import Provider
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import TableCollector
from pipelines.readers.genotypes.base import POSITION_UNITS_PER_CM
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.finemap import FinemapVariants
from warehouse.schema.interactions import Interactions
from warehouse.storage.outputs import OutputReader

_CandidatesByMethod: TypeAlias = dict[str, InteractionCandidates]
_VARIANTS_PER_CREDIBLE_SET = 3
_MAX_LD_SAMPLES = 5000


class VerdictsSection(ConfigModel):
    """The `verdicts:` section: the thresholds of the carrier and linkage checks."""

    min_carriers: int = Field(default=ValidationThresholds.min_carriers, ge=MIN_GROUP_SIZE)
    min_distance_kb: float = Field(default=ValidationThresholds.min_distance / 1000, ge=0)
    max_r2: float = Field(default=ValidationThresholds.max_r2, gt=0, le=1)


class VerdictsSettings(SeededSettings):
    """The study keys that `verdicts` reads."""

    verdicts: VerdictsSection = VerdictsSection()


@dataclass(frozen=True)
class VerdictsMetadata:
    """The numbers of interactions that were checked, and that have the verdict `supported`."""

    findings: int
    supported: int


@dataclass(frozen=True)
class _ValidatedFinding:
    """One finding with its checks, and its trait means by genotype in `cells`."""

    trait: str
    method: str
    covariates: list[str] | None
    finding: Finding
    loci: list[str]
    result: ValidationResult
    cells: pd.DataFrame


def run_verdicts(context: AnalysisContext[VerdictsSettings]) -> VerdictsMetadata:
    """Publish every candidate interaction with its checks, verdict, model and genotype means."""
    searches = _load_searches(context)
    candidates = {trait: methods for trait, methods in searches.items() if _list_findings(methods)}
    context.register_traits("findings", candidates)
    if not candidates:
        return VerdictsMetadata(findings=0, supported=0)

    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    size = StudySize(
        sample_count=len(genotypes.sample_indices), variant_count=len(genotypes.variant_frame)
    )
    finding_count = sum(len(_list_findings(by_method)) for by_method in candidates.values())
    context.scale_estimate(
        _estimate_seconds(size, len(candidates), finding_count) / _estimate_seconds(size)
    )
    genome = _build_genome_context(context)
    locus_names = _name_variant_loci(context, candidates)
    validated: list[_ValidatedFinding] = []
    for trait_index, (trait, by_method) in enumerate(candidates.items()):
        work = partial(_validate_trait, context, genome, locus_names, trait, by_method)
        validated += context.runner.run_once(f"trait-{trait_index}", work)
    validated = _control_study_fdr(validated, _count_searches(searches))
    validated = _share_linked_loci(context, validated)
    _write_interactions(context, validated)
    verdicts = [item.result.verdict for item in validated]
    return VerdictsMetadata(findings=len(verdicts), supported=verdicts.count(SUPPORTED))


def _estimate_seconds(size: StudySize, trait_count: int = 1, finding_count: int = 1) -> float:
    """Return the approximate CPU time for `finding_count` findings of `trait_count` traits."""
    grm_seconds = 1e-8 * size.count_genotypes(KINSHIP_VARIANTS)
    trait_seconds, finding_seconds = 4.5 * grm_seconds + 0.2, grm_seconds + 0.1
    shared_seconds = grm_seconds + estimate_relatedness_seconds(size.sample_count)
    return shared_seconds + trait_count * trait_seconds + finding_count * finding_seconds


def _load_searches(context: AnalysisContext[VerdictsSettings]) -> dict[str, _CandidatesByMethod]:
    """Return the candidates of every searched trait. Methods that hold out samples come last."""
    by_method = context.upstream.load_all(INTERACTION_CANDIDATES)

    def get_sort_key(method: str) -> tuple[bool, str]:
        return any(candidates.held_out for candidates in by_method[method].values()), method

    by_trait: dict[str, _CandidatesByMethod] = defaultdict(dict)
    for method in sorted(by_method, key=get_sort_key):
        for trait, candidates in by_method[method].items():
            by_trait[trait][method] = candidates
    return by_trait


def _count_searches(searches: dict[str, _CandidatesByMethod]) -> int:
    """Count the searches of one trait by one method. A list of hypotheses is not a search."""
    return sum(
        not candidates.findings or any(item.is_from_search for item in candidates.findings)
        for by_method in searches.values()
        for candidates in by_method.values()
    )


def _control_study_fdr(
    validated: list[_ValidatedFinding], search_count: int
) -> list[_ValidatedFinding]:
    """Add the check `study_wide` to each searched finding that passes every other check."""
    eligible = {
        index: item
        for index, item in enumerate(validated)
        if item.result.verdict == SUPPORTED and item.finding.is_from_search
    }
    if not eligible:
        return validated
    corrected_p = [
        (item.finding.search_size or item.finding.n_tests)
        * 10 ** -(item.result.get_check("significance").value or 0)
        for item in eligible.values()
    ]
    searches = [(item.trait, item.method) for item in eligible.values()]
    q_values = compute_q_values(np.array(corrected_p), searches, search_count)
    judged = {
        index: replace(item, result=item.result.with_q_value(q_value))
        for (index, item), q_value in zip(eligible.items(), q_values, strict=True)
    }
    return [judged.get(index, item) for index, item in enumerate(validated)]


def _share_linked_loci(
    context: AnalysisContext[VerdictsSettings], validated: list[_ValidatedFinding]
) -> list[_ValidatedFinding]:
    """Give findings of linked variants the `loci` of the best one, so that they are one pair."""
    if len(validated) < 2:
        return validated

    def get_rank(index: int) -> tuple[bool, float]:
        result = validated[index].result
        is_supported = result.verdict == SUPPORTED
        return not is_supported, -(result.get_check("significance").value or 0) * is_supported

    indices = sorted(range(len(validated)), key=get_rank)
    variant_sets = [sorted(validated[index].finding.variants) for index in indices]
    variants = np.unique(np.concatenate(variant_sets))
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    samples = genotypes.sample_indices[:: 1 + len(genotypes.sample_indices) // _MAX_LD_SAMPLES]
    representatives = find_representative_sets(
        [np.searchsorted(variants, members).tolist() for members in variant_sets],
        read_dosages(genotypes.source, variants, samples),
        genotypes.variant_frame["chrom"].iloc[variants].tolist(),
    )
    renamed = {
        index: replace(validated[index], loci=validated[indices[representative]].loci)
        for index, representative in zip(indices, representatives, strict=True)
    }
    return [renamed[index] for index in range(len(validated))]


def _write_interactions(
    context: AnalysisContext[VerdictsSettings], validated: list[_ValidatedFinding]
) -> None:
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    variant_ids = genotypes.variant_frame["variant"]
    by_id = {
        make_interaction_id(
            context.id_namespace, item.trait, item.method, item.finding, variant_ids
        ): item
        for item in validated
    }
    tables = TableCollector()
    for interaction_id, item in by_id.items():
        rows = build_interaction_rows(
            genotypes,
            item.finding,
            item.result,
            item.cells,
            trait=item.trait,
            method=item.method,
            loci=item.loci,
            covariates=item.covariates,
        )
        tables.add_rows(rows, interaction_id=interaction_id)
    tables.write_tables(context.writer)


def _list_findings(by_method: _CandidatesByMethod) -> list[Finding]:
    return [finding for candidates in by_method.values() for finding in candidates.findings]


def _build_genome_context(context: AnalysisContext[VerdictsSettings]) -> GenomeContext:
    """Return the genotypes, positions, relatedness and families that all traits' checks share."""
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    model_fitter = WholeGenomeNullFitter(
        genotypes.build_kinship(), context.settings.seed, context.runner, tries_sparse_prior=True
    )
    families = FamilyClusters.from_related_pairs(
        len(genotypes.sample_ids), genotypes.sample_indices, load_related_pairs(context, genotypes)
    )
    positions = compute_genomic_positions(genotypes.variant_frame)
    return GenomeContext(genotypes.source, positions, model_fitter, families)


def _name_variant_loci(
    context: AnalysisContext[VerdictsSettings], candidates: dict[str, _CandidatesByMethod]
) -> pd.Series:
    """Return, by index, the nearest gene of each variant in a finding, or its position or ID."""
    variant_indices: set[int] = set()
    for by_method in candidates.values():
        for finding in _list_findings(by_method):
            variant_indices.update(finding.variants)
    variants = context.upstream.load(FILTERED_GENOTYPES).variant_frame.iloc[sorted(variant_indices)]
    positions = variants["chrom"] + ":" + variants["pos"].astype(str)
    if context.upstream.load(GENOTYPE_METADATA).position_unit == "cM":
        centimorgans = variants["pos"] / POSITION_UNITS_PER_CM
        positions = variants["chrom"] + centimorgans.map(":{:g}cM".format)
    fallback_names = positions.where(variants["chrom"] != UNPLACED_CHROMOSOME, variants["variant"])
    return find_nearest_genes(context, variants)["name"].fillna(fallback_names)


def _read_credible_variants(context: AnalysisContext[VerdictsSettings], trait: str) -> list[int]:
    """Return the indices of the leading variants of each credible set of `trait`, by PIP."""
    if "finemap" not in context.upstream:
        return []
    rows = context.upstream["finemap"].select_units([trait]).read_dataframe(FinemapVariants)
    rows = rows[rows["trait"] == trait].sort_values("pip", ascending=False, kind="stable")
    leading = rows.groupby(["lead_variant", "credible_set"]).head(_VARIANTS_PER_CREDIBLE_SET)
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    indices = genotypes.find_variant_indices(leading.dropna(subset="credible_set")["variant"])
    return indices[indices >= 0].tolist()


def _validate_trait(
    context: AnalysisContext[VerdictsSettings],
    genome: GenomeContext,
    locus_names: pd.Series,
    trait: str,
    by_method: _CandidatesByMethod,
) -> list[_ValidatedFinding]:
    """Check each of one trait's findings."""
    section = context.settings.verdicts
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = context.upstream.load(COHORT)
    thresholds = ValidationThresholds(
        section.min_carriers, 1000 * section.min_distance_kb, section.max_r2
    )
    credible_variants = _read_credible_variants(context, trait)
    cohorts = {
        method: cohort.select_covariates(method, candidates.covariates).with_sex_covariates()
        for method, candidates in by_method.items()
        if candidates.findings
    }
    # Tables of different samples could be subtracted, so all use those of one method. It is one
    # that has published tables itself, if any has.
    tabulated_method = max(cohorts, key=lambda method: bool(by_method[method].tabulated))
    outcome = cohorts[tabulated_method].build_outcome(trait)
    cell_tables = iter(_tabulate_genotype_means(genotypes, outcome, by_method))

    validated = []
    validators: dict[str, InteractionValidator] = {}
    for method, method_cohort in cohorts.items():
        candidates = by_method[method]
        tested = method_cohort.build_outcome(trait, candidates.held_out or None)
        if tested.digest not in validators:
            validators[tested.digest] = InteractionValidator(
                genome, tested, thresholds, credible_variants
            )
        results = list(validators[tested.digest].validate_candidates(candidates.findings))
        for index, (finding, result) in enumerate(zip(candidates.findings, results, strict=True)):
            if candidates.loci:
                loci = candidates.loci[index]
            else:
                loci = sorted(locus_names[list(finding.variants)])
            cells = next(cell_tables)
            is_logistic = outcome.is_binary and not result.is_risk_scale
            cells = cells.assign(expected=compute_expected_means(cells, is_binary=is_logistic))
            validated.append(
                _ValidatedFinding(
                    trait, method, candidates.covariates, finding, loci, result, cells
                )
            )
    return validated


def _tabulate_genotype_means(
    genotypes: FilteredGenotypes, outcome: Outcome, by_method: _CandidatesByMethod
) -> list[pd.DataFrame]:
    """Return the trait means by genotype for each finding, in the order of `_list_findings`.

    A trait's tables are computed together, with those that the methods have already published, so
    that no table discloses a cell that another suppresses.
    """
    published_sets = [
        variants for candidates in by_method.values() for variants in candidates.tabulated
    ]
    variant_sets = published_sets + [finding.variants for finding in _list_findings(by_method)]
    variant_indices = np.unique(np.concatenate(variant_sets))
    dosages = read_dosages(genotypes.source, variant_indices, outcome.samples)
    row_sets = [tuple(np.searchsorted(variant_indices, variants)) for variants in variant_sets]
    cells = compute_genotype_means(
        dosages, outcome.values, row_sets, published_set_count=len(published_sets)
    )
    return [cells[cells["set"] == index] for index in range(len(published_sets), len(row_sets))]


def read_lead_variants(reader: OutputReader) -> pd.DataFrame:
    """Return the variants of every interaction in `reader`, as `LEAD_VARIANTS`."""
    rows = reader.read_dataframe(Interactions)
    rows = rows.sort_values(["neglog10p", "interaction_id"], ascending=False)
    rows = rows.explode("variants").rename(columns={"method": "analysis", "variants": "variant"})
    return rows[["trait", "analysis", "variant"]]


ANALYSIS = Analysis(
    name="verdicts",
    description="One row of `interactions` per finding of any method, with its checks and verdict.",
    order=230,
    settings=VerdictsSettings,
    trigger_keys=(INTERACTION_CANDIDATES, "verdicts"),
    requires_any=(INTERACTION_CANDIDATES,),
    optional_inputs=("genes", "structure", "finemap"),
    provides=(Provider(LEAD_VARIANTS, read_lead_variants),),
    run=run_verdicts,
    estimate_cpu_seconds=lambda _, size: _estimate_seconds(size),
)
