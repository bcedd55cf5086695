"""The `pairwise` analysis: test every pair of selected variants for an interaction."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.core.digests import digest_values
from compute.genotypes.qc import compute_maf
from compute.mixed.null import Outcome
from compute.mixed.shared_environment import SharedEnvironment, describe_environment_inflation
from compute.mixed.whole_genome import WholeGenomeNullFitter, WholeGenomeNullModel
from compute.pairwise import PairScan, find_lead_pairs, scan_pairs
from compute.pairwise.candidates import count_expected_solves
from compute.pairwise.inflation import (
    correct_for_unequal_variance,
    divide_statistics,
    estimate_environment_inflation,
)
from compute.pairwise.marginal_verdicts import control_marginal_fdr
from compute.pairwise.screen_model import count_pairs
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.scales import RANK_SCALES, Scale
from compute.verdicts import Finding
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import MODEL_NAMES
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.pairwise.marginal import MarginalScanner
from pipelines.analyses.pairwise.settings import (
    SELECTION_KEYWORDS,
    PairwiseSettings,
    VariantSelection,
    count_expected_pairs,
    estimate_pairwise_seconds,
)
from pipelines.analyses.pairwise.variance_hits import require_vqtl, select_variance_hits
from pipelines.analyses.verdicts.terms import make_interaction_id
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import (
    CANDIDATE_PROVIDER,
    VARIANCE_HITS,
    InteractionCandidates,
    write_interaction_candidates,
)
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.annotations.id_lists import read_variant_list
from warehouse.schema.pairwise import (
    MarginalEpistasis,
    MarginalTests,
    PairChromosomes,
    PairScans,
    Pairwise,
)

MAX_FINDINGS_PER_TRAIT = 100


@dataclass(frozen=True)
class PairwiseMetadata:
    """The numbers of scanned traits and, over all of them, of tested pairs and lead pairs."""

    traits: int
    pairs: int
    findings: int


def run_pairwise(context: AnalysisContext[PairwiseSettings]) -> PairwiseMetadata:
    """Scan variant pairs for each trait, and pass the significant lead pairs to `verdicts`."""
    context.note_device_fallback()
    section = context.settings.pairwise
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = context.upstream.load(COHORT).select_covariates("pairwise", section.covariates)
    cohort = cohort.with_sex_covariates()
    digests = digest_traits(cohort, cohort.select_traits("pairwise", section.traits))
    kinship = genotypes.build_kinship() if section.model == "mixed" or section.marginal else None
    cohort = cohort.with_pcs(context, genotypes, section.pcs)
    variants_a = variants_b = _select_variants(context, genotypes, section.variants)
    if section.partners != section.variants:
        variants_b = _select_variants(context, genotypes, section.partners)
    hits = {}
    if section.variants.file == "vqtl":
        hits = select_variance_hits(context, genotypes, variants_a, list(digests))
        variants_a = np.unique(np.concatenate([variants_a[:0], *hits.values()]))
        digests = {trait: digest_values(digests[trait], hits[trait]) for trait in hits}
        if not digests:
            write_interaction_candidates(context.writer, {})
            return PairwiseMetadata(traits=0, pairs=0, findings=0)
    marginal_variants = variants_a
    if isinstance(section.marginal, VariantSelection):
        marginal_variants = _select_variants(context, genotypes, section.marginal)
    expected_pair_count = count_expected_pairs(
        section, len(genotypes.variant_frame), context.directory
    )
    if not section.marginal:
        context.scale_estimate(count_pairs(variants_a, variants_b) / max(expected_pair_count, 1))

    def scan_batch(
        batch: AnalysisContext[PairwiseSettings], batch_traits: list[str]
    ) -> dict[str, bool]:
        model_fitter = WholeGenomeNullFitter(kinship, batch.settings.seed, batch.runner)
        marginal_scanner = environment = None
        if kinship and section.model == "mixed" and section.transform == "auto":
            environment = SharedEnvironment(kinship, batch.settings.seed, batch.runner)
        if kinship and section.marginal:
            marginal_scanner = MarginalScanner(genotypes, kinship, model_fitter, marginal_variants)
        scanner = _PairScanner(
            batch,
            genotypes,
            replace(
                model_fitter,
                tries_sparse_prior=True,
                expected_column_count=count_expected_solves(section.keep, section.tests),
            ),
            variants_a,
            variants_b,
            marginal_scanner,
            environment,
        )
        tables = TableCollector()
        candidates: dict[str, InteractionCandidates] = {}
        for trait_index, trait in enumerate(batch_traits):
            with batch.isolate_unit(trait), batch.skip_untestable(trait, "Skipped"):
                outcome, scale = cohort.build_scaled_outcome(trait, transform=section.transform)
                trait_scanner = replace(scanner, variants_a=hits.get(trait, variants_a))
                rows, candidates[trait] = trait_scanner.scan_trait(
                    trait_index, trait, outcome, scale
                )
                tables.add_rows(rows, trait=trait, is_ranked=scale in RANK_SCALES)
        tables.write_tables(batch.writer)
        write_interaction_candidates(batch.writer, candidates, section.covariates)
        return dict.fromkeys(candidates, True)

    context.require_tested_trait(compute_units(context, digests, scan_batch, bool))
    scanned_variants = genotypes.variant_frame.iloc[
        np.unique(np.concatenate([variants_a, variants_b, marginal_variants]))
    ]
    context.writer.write_table(PairChromosomes, _summarize_chromosomes(scanned_variants))
    marginal_tests = context.writer.read_dataframe(MarginalTests)
    if not marginal_tests.empty:
        context.writer.write_table(MarginalEpistasis, control_marginal_fdr(marginal_tests))
    scans = context.writer.read_dataframe(PairScans)
    return PairwiseMetadata(
        traits=len(scans),
        pairs=int(scans["n_tested"].sum()),
        findings=int(scans["n_findings"].sum()),
    )


def _select_variants(
    context: AnalysisContext[PairwiseSettings],
    genotypes: FilteredGenotypes,
    selection: VariantSelection,
) -> IntArray:
    """Return the indices of the selected variants that are polymorphic and reach `min_maf`."""
    section = context.settings.pairwise
    maf = compute_maf(genotypes.variant_frame["eaf"].to_numpy())
    common_variants = np.flatnonzero((maf >= section.min_maf) & (maf > 0))
    if selection.file in ("all", "vqtl"):
        return common_variants
    if selection.file == "pruned":
        return genotypes.prune_by_ld(common_variants, section.r2, context.runner)

    listed_variants, note = read_variant_list(
        selection.resolve_file(context.directory), genotypes.variant_frame["variant"]
    )
    selected_variants = np.intersect1d(listed_variants, common_variants)
    rare_count = len(listed_variants) - len(selected_variants)
    if rare_count > 0:
        note += f" {rare_count:,} are below `pairwise.min_maf` ({section.min_maf:g})."
    context.add_note(note)
    return selected_variants


def _summarize_chromosomes(variants: pd.DataFrame) -> pd.DataFrame:
    """Return the range of positions that `variants` cover on each chromosome, in genome order."""
    positions = variants.groupby("chrom", sort=False)["pos"]
    spans = positions.agg(first_pos="min", last_pos="max").reset_index()
    return spans.assign(chrom_rank=spans.index)


@dataclass(frozen=True)
class _PairScanner:
    """Scans `variants_a` against `variants_b`, both variant indices, one trait at a time."""

    context: AnalysisContext[PairwiseSettings]
    genotypes: FilteredGenotypes
    model_fitter: WholeGenomeNullFitter
    variants_a: IntArray
    variants_b: IntArray
    marginal_scanner: MarginalScanner | None
    environment: SharedEnvironment | None

    def scan_trait(
        self, trait_index: int, trait: str, outcome: Outcome, scale: Scale
    ) -> tuple[RowsByTable, InteractionCandidates]:
        """Return one trait's rows and lead pairs. `trait_index` names its checkpoint stage."""
        section = self.context.settings.pairwise
        is_mixed = section.model == "mixed"
        fit_null_model = self.model_fitter.fit if is_mixed else WholeGenomeNullModel.fit_independent
        null_model = fit_null_model(outcome)
        scan = scan_pairs(
            self.genotypes.source,
            null_model,
            self.variants_a,
            self.variants_b,
            tests=section.tests,
            fit_null_model=fit_null_model,
            min_reported_pairs=section.keep,
            stage=f"pairs-{trait_index}",
            runner=self.context.runner,
        )
        if section.variants.file == "vqtl":
            source, runner = self.genotypes.source, self.context.runner
            scan = correct_for_unequal_variance(scan, source, null_model, runner)
        if self.environment:
            scan = self._correct_for_environment(trait, scan, null_model, self.environment)
        if scan.is_truncated:
            self.context.add_note(
                "Too many pairs are significant to store them all. "
                "Set `pairwise.variants: pruned` to test fewer correlated pairs.",
                trait=trait,
            )
        # For each significant pair, the row of its lead pair in `scan.pairs`.
        lead_rows = find_lead_pairs(
            scan, self.genotypes.ld_reference, self.genotypes.chromosome_indices
        )
        distinct_lead_rows = np.unique(lead_rows)
        findings = self._build_findings(trait, scan, distinct_lead_rows)
        summary = {
            "model": MODEL_NAMES[section.model, outcome.is_binary],
            "scale": scale,
            "n": len(outcome.samples),
            "n_variants": len(np.union1d(self.variants_a, self.variants_b)),
            "n_tested": scan.tested_pair_count,
            "threshold": scan.threshold,
            "n_significant": len(lead_rows),
            "n_findings": len(distinct_lead_rows),
        }
        rows: RowsByTable = {
            PairScans: pd.DataFrame([summary]),
            Pairwise: self._label_pairs(trait, scan, lead_rows, findings),
        }
        if self.marginal_scanner:
            prefix = "The marginal epistasis test (`pairwise.marginal`) was skipped"
            with self.context.skip_untestable(trait, prefix):
                is_reusable = is_mixed and null_model.sparse_effects is None
                rows[MarginalTests] = self.marginal_scanner.scan_trait(
                    outcome, null_model if is_reusable else None, f"marginal-{trait_index}"
                )
        return rows, InteractionCandidates(list(findings.values()))

    def _correct_for_environment(
        self,
        trait: str,
        scan: PairScan,
        model: WholeGenomeNullModel,
        environment: SharedEnvironment,
    ) -> PairScan:
        inflation = estimate_environment_inflation(model, environment)
        if inflation == 1:
            return scan
        self.context.add_note(describe_environment_inflation(inflation), trait=trait)
        return divide_statistics(scan, inflation)

    def _build_findings(
        self, trait: str, scan: PairScan, lead_rows: IntArray
    ) -> dict[int, Finding]:
        """Return a finding for the strongest of `lead_rows`, by row of `scan.pairs`."""
        if len(lead_rows) > MAX_FINDINGS_PER_TRAIT:
            self.context.add_note(
                f"Of {len(lead_rows):,} lead pairs, only the {MAX_FINDINGS_PER_TRAIT} most "
                "significant get a verdict.",
                trait=trait,
            )
        findings = {}
        for row in lead_rows[:MAX_FINDINGS_PER_TRAIT]:
            variants = tuple(map(int, scan.pairs.loc[row, ["a", "b"]]))
            coding = scan.pairs.loc[row, "test"]
            findings[row] = Finding(variants, (coding, coding), scan.tested_pair_count)
        return findings

    def _label_pairs(
        self, trait: str, scan: PairScan, lead_rows: IntArray, findings: dict[int, Finding]
    ) -> pd.DataFrame:
        """Return the `pairwise` rows, without the effects of pairs that few samples carry."""
        variants, study = self.genotypes.variant_frame, self.context.id_namespace
        interaction_ids = {
            row: make_interaction_id(study, trait, "pairwise", finding, variants["variant"])
            for row, finding in findings.items()
        }
        variant_columns = [
            variants.iloc[scan.pairs[side]].add_suffix(f"_{side}").reset_index(drop=True)
            for side in ("a", "b")
        ]
        pairs = scan.pairs.astype({"genotypic_df": "Int64"})
        pairs.loc[pairs["carriers"] < MIN_GROUP_SIZE, ["beta", "se"]] = np.nan
        return pd.concat([pairs, *variant_columns], axis=1).assign(
            interaction_id=pd.Series(lead_rows).map(interaction_ids).astype("str")
        )


def validate_pairwise(context: ValidationContext[PairwiseSettings]) -> None:
    """Check the section's traits, and that its variant lists can be read."""
    section = context.settings.pairwise
    cohort = context.get_result(validate_cohort).select_covariates("pairwise", section.covariates)
    traits = cohort.select_traits("pairwise", section.traits)
    context.log_message(f"{len(traits)} trait(s), by the {section.model} model.")
    if section.variants.file == "vqtl":
        require_vqtl(context.get_all_results(VARIANCE_HITS))
    for selection in (section.variants, section.against, section.marginal):
        if isinstance(selection, VariantSelection) and selection.file not in SELECTION_KEYWORDS:
            selection.resolve_file(context.directory).require_readable()


ANALYSIS = Analysis(
    name="pairwise",
    description="Each trait's most significant variant pairs, in `pairwise`.",
    order=200,
    settings=PairwiseSettings,
    trigger_keys=("pairwise",),
    requires=("genotypes", "qc", "cohort"),
    optional_inputs=(VARIANCE_HITS,),
    provides=(CANDIDATE_PROVIDER,),
    units=declare_trait_units("pairwise", VARIANCE_HITS),
    run=run_pairwise,
    estimate_cpu_seconds=estimate_pairwise_seconds,
    validate=validate_pairwise,
)
