"""Test one trait for coordinated epistasis, and tabulate its results."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compute.coordinated.analysis import CoordinatedResult, analyse_coordinated_epistasis
from compute.coordinated.genome import GenomePartition
from compute.coordinated.original_tests import OriginalTests, assess_pair_replication
from compute.coordinated.single_index import ScoreVariants
from compute.coordinated.trait import ChromosomeScores, CoordinatedTrait
from compute.core.arrays import BoolArray
from compute.core.errors import UntestableError
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.coordinated.scores import ScoreSource
from pipelines.analyses.coordinated.settings import CoordinatedSettings
from pipelines.analyses.coordinated.tissues import (
    TissueScores,
    tabulate_permuted_tissue_tests,
    tabulate_tissue_tests,
)
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import RowsByTable
from warehouse.schema.coordinated import (
    CeExternalTests,
    CeGrid,
    CePairs,
    CeReplication,
    CeTests,
    CeTissuePermutations,
)

_PAIR_COLUMN_NAMES = {
    "a": "rank_a",
    "b": "rank_b",
    "beta": "estimate",
    "beta_external": "external_estimate",
    "se_external": "external_se",
}


@dataclass(frozen=True)
class CoordinatedTester:
    """Tests traits one at a time.

    Attributes:
        context: The running analysis.
        genotypes: The study's genotypes.
        partition: The chromosomes of the scores.
        tissue_variants: By tissue, a mask of its variants.
        tissue_tests: Receives each trait's rows of `ce_tissues`, whose significance depends on the
            number of tests across all traits.
    """

    context: AnalysisContext[CoordinatedSettings]
    genotypes: FilteredGenotypes
    partition: GenomePartition
    tissue_variants: dict[str, BoolArray]
    tissue_tests: list[pd.DataFrame] = field(default_factory=list)

    def test_trait(
        self, trait_index: int, name: str, trait: CoordinatedTrait, sources: list[ScoreSource]
    ) -> tuple[dict[str, Any], RowsByTable]:
        """Return a trait's row of `ce_traits`, and its rows of the other tables.

        Args:
            trait_index: Distinguishes the trait's checkpoints.
            name: The trait's name.
            trait: Its values and covariates.
            sources: Its primary scores, optionally followed by external scores to replicate them.

        Raises:
            UntestableError: If the trait cannot be tested with one of the sources.
        """
        rows: RowsByTable = {}
        results = []
        for table, source in zip((CeTests, CeExternalTests), sources, strict=False):
            result = self.context.runner.run_once(
                f"trait-{trait_index}-{source.kind}", partial(self._analyse_source, trait, source)
            )
            results.append(result)
            if len(result.tests):
                variant_counts = dict(zip(source.thresholds, source.scores.n_variants, strict=True))
                tests = result.tests.rename(columns={"beta": "estimate"})
                rows[table] = tests.assign(n_variants=tests["threshold"].map(variant_counts))
        if self.tissue_variants and any(result.is_hit for result in results):
            rows |= self._test_tissues(name, trait, sources, results)
        if results[0].grid is not None:
            rows[CeGrid] = results[0].grid
        return results[0].summary, rows | self._tabulate_pairs(name, sources, results)

    def _analyse_source(self, trait: CoordinatedTrait, source: ScoreSource) -> CoordinatedResult:
        sample_indices, weights = trait.outcome.samples, source.scores.weights
        is_autosomal = np.isin(
            self.partition.part_indices[weights.variants], self.partition.autosomal_parts
        )
        variants = ScoreVariants(
            self.genotypes.source,
            self.genotypes.mean_dosages,
            weights.variants[is_autosomal],
            weights.values[is_autosomal],
        )
        return analyse_coordinated_epistasis(
            trait,
            source.scores.values[np.ix_(self.partition.autosomal_parts, sample_indices)],
            self.partition.is_even,
            source.thresholds,
            variants=variants,
            folds=source.select_folds(sample_indices),
            permutations=self.context.settings.coordinated.permutations,
            seed=self.context.settings.seed,
            runner=self.context.runner,
        )

    def _test_tissues(
        self,
        name: str,
        trait: CoordinatedTrait,
        sources: list[ScoreSource],
        results: list[CoordinatedResult],
    ) -> RowsByTable:
        """Append to `tissue_tests`, and return the rows of `ce_tissue_permutations`."""
        tissue_scores = []
        for source_index, (source, result) in enumerate(zip(sources, results, strict=True)):
            if result.scores is None:
                continue
            by_tissue = self._score_tissues(trait, source, result.summary["paper_threshold"])
            tests = OriginalTests(trait.trimmed_outcome, result.scores)
            sign = float(np.sign(tests.test_signed_sum().beta))
            tissue_scores.append(TissueScores(source_index > 0, tests, by_tissue, sign))
        if not tissue_scores:
            return {}
        self.tissue_tests.append(tabulate_tissue_tests(self.context, name, tissue_scores))
        settings = self.context.settings
        permuted_tests = tabulate_permuted_tissue_tests(
            tissue_scores, settings.coordinated.tissue_permutations, settings.seed
        )
        return {CeTissuePermutations: permuted_tests}

    def _score_tissues(
        self, trait: CoordinatedTrait, source: ScoreSource, threshold: float
    ) -> dict[str, ChromosomeScores]:
        """Return each tissue's scores at one p-value threshold, for the trimmed samples."""
        sample_indices = trait.outcome.samples[trait.is_inlier]
        folds = source.select_folds(sample_indices)
        scores = {}
        for tissue, variant_mask in self.tissue_variants.items():
            sums = source.score_subset(variant_mask, threshold).values[..., 0]
            autosomal_sums = sums[np.ix_(self.partition.autosomal_parts, sample_indices)].T
            scores[tissue] = ChromosomeScores.from_sums(
                autosomal_sums, self.partition.is_even, folds
            )
        return scores

    def _tabulate_pairs(
        self, name: str, sources: list[ScoreSource], results: list[CoordinatedResult]
    ) -> RowsByTable:
        """Return the rows of `ce_pairs` and, given an external score, of `ce_replication`."""
        primary = results[0]
        if primary.pairs is None or primary.scores is None:
            self.context.add_note(
                "No joint test of pairs: too few samples, or chromosomes with a score.", trait=name
            )
            return {}
        rows: RowsByTable = {}
        pairs = primary.pairs.assign(beta_external=np.nan, se_external=np.nan)
        if len(results) > 1:
            external = results[1]
            with self.context.skip_untestable(name, "Not replicated"):
                if external.scores is None:
                    raise UntestableError("the external score has no joint test of pairs")
                pairs = primary.pairs.merge(
                    external.pairs, "left", ["a", "b"], suffixes=("", "_external")
                )
                agreement = assess_pair_replication(pairs.dropna(), primary.scores, external.scores)
                replication = pd.DataFrame([external.summary | agreement])
                rows[CeReplication] = replication.assign(score=sources[1].name)
        chromosomes = np.array(self.partition.names)
        pairs = pairs.assign(chrom_a=chromosomes[pairs["a"]], chrom_b=chromosomes[pairs["b"]])
        rows[CePairs] = pairs.rename(columns=_PAIR_COLUMN_NAMES)
        return rows
