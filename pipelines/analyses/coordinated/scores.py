"""Each trait's polygenic risk scores (PRS) by chromosome: cross-validated, external, or both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from compute.coordinated.genome import GenomePartition
from compute.core.arrays import BoolArray, IntArray
from compute.polygenic.cross_validation import FoldScans
from compute.polygenic.scores import ClumpAndThreshold, PartitionedPrs
from compute.stats.transforms import apply_inverse_normal_transform
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.families import split_by_family
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.coordinated.settings import CoordinatedSettings, TraitWeightsFile
from pipelines.analyses.polygenic.external_scores import WeightMatcher
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.weights import read_score_weights

CROSS_VALIDATION = "cross_validation"
_MAX_VALUES_PER_BATCH = 120_000_000  # scores and fold statistics in memory: about 1 GB


@dataclass(frozen=True)
class ScoreSource:
    """One trait's scores from one set of weights.

    Attributes:
        kind: `cross_validation`, `sumstats` or `weights`.
        name: The name of the trait, imported trait or weights file that gives the weights.
        thresholds: The p-value thresholds of `scores`.
        scores: The scores by chromosome, sample and threshold.
        score_subset: Given a mask of variants and one threshold, scores those without clumping.
        folds: Each sample's cross-validation fold, or None for external weights.
    """

    kind: str
    name: str
    thresholds: list[float]
    scores: PartitionedPrs
    score_subset: Callable[[BoolArray, float], PartitionedPrs]
    folds: IntArray | None = None

    def select_folds(self, sample_indices: IntArray) -> IntArray | None:
        """Return the folds of the samples at `sample_indices`, or None for external weights."""
        return None if self.folds is None else self.folds[sample_indices]


@dataclass(frozen=True)
class ChromosomeScorer:
    """Computes the scores that the section requests.

    Attributes:
        context: The running analysis.
        genotypes: The study's genotypes.
        cohort: The traits, and the covariates of the cross-validated scans.
        partition: Assigns each variant to the chromosome whose score it joins.
    """

    context: AnalysisContext[CoordinatedSettings]
    genotypes: FilteredGenotypes
    cohort: Cohort
    partition: GenomePartition

    def iter_sources(self, traits: list[str]) -> Iterator[tuple[str, list[ScoreSource]]]:
        """Yield each of `traits` with its cross-validated and external scores, where it has any.

        A trait whose external score cannot be computed has no scores, and fails as a unit.
        """
        fold_count = self.context.settings.coordinated.folds
        folds = None
        if fold_count:
            folds = split_by_family(self.context, self.genotypes, [1] * fold_count)
        batch_size = self._choose_batch_size(fold_count)
        for start in range(0, len(traits), batch_size):
            batch = traits[start : start + batch_size]
            cross_validated = {} if folds is None else self._cross_validate_traits(batch, folds)
            for trait in batch:
                sources = None
                with self.context.isolate_unit(trait):
                    sources = [cross_validated.pop(trait, None), self._score_external_source(trait)]
                yield trait, [source for source in sources or () if source is not None]

    @cached_property
    def _clumping(self) -> ClumpAndThreshold:
        return self.context.settings.coordinated.build_clumping(self.genotypes)

    def _fix_variants(self, variant_mask: BoolArray, threshold: float) -> ClumpAndThreshold:
        """Return a selection of the masked variants that pass `threshold`, without clumping."""
        return replace(self._clumping, thresholds=[threshold], fixed_variants=variant_mask)

    def _choose_batch_size(self, fold_count: int) -> int:
        """Return the number of traits whose scores and fold statistics fit in memory together."""
        part_count = self.partition.part_indices[-1] + 1
        score_count = part_count * len(self.genotypes.sample_ids) * len(self._clumping.thresholds)
        statistic_count = 4 * fold_count * len(self.genotypes.variant_frame)
        return max(_MAX_VALUES_PER_BATCH // (score_count + statistic_count), 1)

    def _cross_validate_traits(self, traits: list[str], folds: IntArray) -> dict[str, ScoreSource]:
        context = self.context
        normalized_traits = [
            apply_inverse_normal_transform(self.cohort.traits[trait].to_numpy()) for trait in traits
        ]
        scans = FoldScans.from_folds(
            self.genotypes.source,
            np.column_stack(normalized_traits),
            self.cohort.covariates.to_numpy(),
            folds,
            min_maf=context.settings.coordinated.min_maf,
            runner=context.runner,
        )
        compute_scores = partial(
            scans.compute_scores,
            parts=self.partition.part_indices,
            mean=self.genotypes.mean_dosages,
            runner=context.runner,
        )

        def score_subset(trait_index: int, mask: BoolArray, threshold: float) -> PartitionedPrs:
            (scores,) = compute_scores(self._fix_variants(mask, threshold), trait=trait_index)
            assert isinstance(scores, PartitionedPrs)
            return scores

        sources = {}
        results = compute_scores(self._clumping)
        for trait_index, (trait, result) in enumerate(zip(traits, results, strict=True)):
            if isinstance(result, str):
                context.add_note(
                    f"Not cross-validated: in one training fold, {result}.", trait=trait
                )
                continue
            sources[trait] = ScoreSource(
                kind=CROSS_VALIDATION,
                name=trait,
                thresholds=list(self._clumping.thresholds),
                scores=result,
                score_subset=partial(score_subset, trait_index),
                folds=folds,
            )
        return sources

    def _score_external_source(self, trait: str) -> ScoreSource | None:
        section = self.context.settings.coordinated
        matcher = WeightMatcher(
            self.genotypes, self.partition.part_indices, section.same_strand, section.min_match
        )
        if imported_trait := section.sumstats.get(trait):
            return self._score_sumstats(matcher, imported_trait)
        for spec in section.weights:
            if spec.trait == trait:
                return self._score_weights_file(matcher, spec)
        return None

    def _score_sumstats(self, matcher: WeightMatcher, imported_trait: str) -> ScoreSource:
        score = matcher.match_sumstats(self.context, "coordinated.sumstats", imported_trait)
        return ScoreSource(
            kind="sumstats",
            name=imported_trait,
            thresholds=list(self._clumping.thresholds),
            scores=score(self._clumping),
            score_subset=lambda mask, threshold: score(self._fix_variants(mask, threshold)),
        )

    def _score_weights_file(self, matcher: WeightMatcher, spec: TraitWeightsFile) -> ScoreSource:
        context = self.context
        weights = read_score_weights(spec, context.directory, context.settings.build)
        score = matcher.match_weights(context, weights)
        return ScoreSource(
            kind="weights",
            name=weights.name,
            thresholds=[1.0],
            scores=score(np.ones(len(self.partition.part_indices), bool)),
            score_subset=lambda mask, _: score(mask),
        )
