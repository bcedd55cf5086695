"""Run the one- and two-QTL scans of a batch of traits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from compute.core.arrays import IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.mixed.null import Outcome
from compute.qtl.cross import Cross
from compute.qtl.kinship import AlleleSharing
from compute.qtl.pairs import scan_qtl_pairs
from compute.qtl.permutations import draw_permutations, stratify_samples
from compute.qtl.probabilities import GenotypeProbabilities, compute_genotype_probabilities
from compute.qtl.scan import scan_genome
from compute.qtl.structure import has_family_structure
from compute.stats.transforms import apply_inverse_normal_transform
from compute.verdicts import Finding
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.qtl.genome_scan import ScanTabulator
from pipelines.analyses.qtl.pair_scan import PairTabulator
from pipelines.analyses.qtl.settings import QtlSettings
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import InteractionCandidates, write_interaction_candidates
from pipelines.framework.tables import RowsByTable, TableCollector
from warehouse.schema.qtl import QtlPeaks

_MIN_ERROR_RATE = 1e-12  # keeps contradictory calls at one position from having likelihood 0
_TRAITS_PER_PASS = 64
_STRUCTURE_REASON = (
    "markers on different chromosomes are correlated, as in several pooled families, whose trait "
    "means would give false QTL. Add each sample's family to `covariates`, as a `categorical` "
    "column. If the samples are one cross, set `qtl.allow_structure: true`"
)


@dataclass(frozen=True)
class FindingCounts:
    """One trait's numbers of significant peaks and interactions."""

    peaks: int
    interactions: int = 0


@dataclass(frozen=True)
class CrossScanner:
    """Scans traits in one cross. What they share is computed once, when it is first needed.

    Attributes:
        context: The running analysis.
        cross: The cross.
        variant_ids: By variant index.
    """

    context: AnalysisContext[QtlSettings]
    cross: Cross
    variant_ids: pd.Series

    @cached_property
    def chromosomes(self) -> list[GenotypeProbabilities]:
        """The genotype probabilities of the genome scan."""
        section = self.context.settings.qtl
        return self._compute_probabilities(section.step_cm, at_markers=section.at_markers)

    def scan_traits(
        self, batch: AnalysisContext[QtlSettings], traits: list[str]
    ) -> dict[str, FindingCounts]:
        """Store the results of `traits` through `batch`, and return the counts of each scanned."""
        outcomes = _build_outcomes(batch, self.cross, traits)
        tables, counts, candidates = TableCollector(), {}, {}
        for trait, rows in self._iter_genome_scans(outcomes, batch.runner):
            counts[trait] = FindingCounts(int(rows[QtlPeaks]["significant"].sum()))
            if batch.settings.qtl.pairs:
                stage = f"pairs-{traits.index(trait)}"
                pair_rows, findings = self._scan_pairs(outcomes[trait], batch.runner, stage)
                rows |= pair_rows
                candidates[trait] = InteractionCandidates(findings)
                counts[trait] = replace(counts[trait], interactions=len(findings))
                if not pair_rows:
                    batch.add_note("No two-QTL scan: there is no pair of positions.", trait=trait)
            tables.add_rows(rows, trait=trait)
        tables.write_tables(batch.writer)
        write_interaction_candidates(batch.writer, candidates, batch.settings.qtl.covariates)
        return counts

    @cached_property
    def _pair_chromosomes(self) -> list[GenotypeProbabilities]:
        step_cm = self.context.settings.qtl.effective_pair_step_cm
        return self._compute_probabilities(step_cm, at_markers=False, with_transitions=True)

    def _compute_probabilities(
        self, step_cm: float, *, at_markers: bool, with_transitions: bool = False
    ) -> list[GenotypeProbabilities]:
        work = partial(
            compute_genotype_probabilities,
            self.cross,
            step_cm=step_cm,
            error_rate=max(self.context.settings.qtl.error_rate, _MIN_ERROR_RATE),
            at_markers=at_markers,
            with_transitions=with_transitions,
        )
        return list(self.context.runner.map_stream(work, self.cross.chromosomes))

    def _stratify(self, samples: IntArray) -> IntArray:
        x_groups = self.chromosomes[-1].classes.sample_groups
        return stratify_samples(self.cross.compute_call_rates()[samples], x_groups[samples])

    def _iter_genome_scans(
        self, outcomes: dict[str, Outcome], runner: Runner
    ) -> Iterator[tuple[str, RowsByTable]]:
        """Yield each trait with its rows. Traits that have the same samples share a pass."""
        section, seed = self.context.settings.qtl, self.context.settings.seed
        sharing = None
        if section.model == "mixed" and len(self.chromosomes) > 1:
            sharing = AlleleSharing.from_probabilities(self.chromosomes)
        tabulator = ScanTabulator(self.cross, self.chromosomes, self.variant_ids, section)
        for pass_index, traits in enumerate(_group_by_samples(outcomes)):
            strata = self._stratify(outcomes[traits[0]].samples)
            scans_by_trait = scan_genome(
                self.chromosomes,
                [outcomes[trait] for trait in traits],
                draw_permutations(strata, section.permutations, seed),
                sharing=sharing,
                runner=runner,
                stage=f"scan-{pass_index}",
            )
            for trait, scans in zip(traits, scans_by_trait, strict=True):
                outcome, stratum_count = outcomes[trait], strata.max() + 1
                model = "mixed" if sharing else "logistic" if outcome.is_binary else "linear"
                rows = tabulator.build_rows(
                    outcome, scans, model=model, stratum_count=stratum_count
                )
                yield trait, rows

    def _scan_pairs(
        self, outcome: Outcome, runner: Runner, stage: str
    ) -> tuple[RowsByTable, list[Finding]]:
        section, seed = self.context.settings.qtl, self.context.settings.seed
        strata = self._stratify(outcome.samples)
        permutations = draw_permutations(strata, section.effective_pair_permutations, seed)
        chromosomes = self._pair_chromosomes
        scans = scan_qtl_pairs(chromosomes, outcome, permutations, runner=runner, stage=stage)
        if not scans:
            return {}, []
        tabulator = PairTabulator(self.cross, chromosomes, self.variant_ids, section.alpha)
        return tabulator.build_results(scans, outcome.samples)


def _build_outcomes(
    context: AnalysisContext[QtlSettings], cross: Cross, traits: list[str]
) -> dict[str, Outcome]:
    cohort = context.upstream.load(COHORT).select_covariates("qtl", context.settings.qtl.covariates)
    outcomes = {}
    has_structure_by_design: dict[bytes, bool] = {}
    for trait in traits:
        with context.skip_untestable(trait, "Skipped"):
            outcome = cohort.build_outcome(trait)
            if not context.settings.qtl.allow_structure:
                design = outcome.samples.tobytes() + outcome.basis.tobytes()
                if design not in has_structure_by_design:
                    has_structure_by_design[design] = has_family_structure(cross, outcome)
                if has_structure_by_design[design]:
                    raise UntestableError(_STRUCTURE_REASON)
            if context.settings.qtl.transform == "rank_normal" and not outcome.is_binary:
                outcome = replace(outcome, values=apply_inverse_normal_transform(outcome.values))
            outcomes[trait] = outcome
    return outcomes


def _group_by_samples(outcomes: dict[str, Outcome]) -> list[list[str]]:
    traits_by_samples = defaultdict(list)
    for trait, outcome in outcomes.items():
        traits_by_samples[outcome.samples.tobytes()].append(trait)
    return [
        traits[start : start + _TRAITS_PER_PASS]
        for traits in traits_by_samples.values()
        for start in range(0, len(traits), _TRAITS_PER_PASS)
    ]
