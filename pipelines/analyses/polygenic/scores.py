"""The `scores` analysis: polygenic risk scores (PRS), and their predictive accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from compute.core.arrays import IntArray
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.qc import compute_maf
from compute.polygenic.cross_validation import FoldScans, cross_validate_shrinkage
from compute.polygenic.scores import (
    DEFAULT_P_THRESHOLDS,
    ClumpAndThreshold,
    PartitionedPrs,
    evaluate_prs_accuracy,
)
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.families import FoldCount, split_by_family
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.polygenic.external_scores import WeightMatcher
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.settings import SeededSettings
from pipelines.readers.annotations.weights import (
    ScoringFileWeights,
    WeightsFile,
    read_score_weights,
)
from pipelines.readers.files import Names, OneOrMore, require_unique_names
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.polygenic import Folds, ScoreAccuracy, ScoreMatches, Scores


class ScoringSection(ConfigModel):
    """The keys of every section that computes polygenic scores."""

    traits: Names | None = Field(default=None, min_length=1)
    folds: FoldCount = 10
    thresholds: OneOrMore[Annotated[float, Field(gt=0, le=1)]] = Field(
        default=list(DEFAULT_P_THRESHOLDS), min_length=1, max_length=50
    )
    r2: float = Field(default=0.1, gt=0, le=1)
    window_kb: float = Field(default=250, ge=0, le=1e6)
    same_strand: bool = False
    min_match: float = Field(default=0.5, gt=0, le=1)

    def build_clumping(self, genotypes: FilteredGenotypes) -> ClumpAndThreshold:
        """Return the section's clumping and thresholding, with LD from `genotypes`."""
        positions = compute_genomic_positions(genotypes.variant_frame)
        thresholds = sorted(set(self.thresholds), reverse=True)
        return ClumpAndThreshold(
            genotypes.ld_reference, positions, self.r2, 1000 * self.window_kb, thresholds
        )


class ScoresSection(ScoringSection):
    """The `scores:` section. `weights` are scoring files, and `sumstats` are imported traits."""

    weights: OneOrMore[WeightsFile] = []  # noqa: RUF012
    sumstats: Names = []  # noqa: RUF012
    min_maf: float = Field(default=0.01, ge=0, le=0.5)
    pcs: int = Field(default=0, ge=0, le=100)
    per_chromosome: bool = False
    shrinkage: bool = True
    covariates: Names | None = None


class ScoresSettings(SeededSettings):
    """The study keys that `scores` reads."""

    scores: ScoresSection
    build: str | None = None


@dataclass(frozen=True)
class ScoresMetadata:
    """The number of scores, each counted once however many thresholds it has."""

    scores: int


@dataclass(frozen=True)
class _NamedScore:
    """One score of every sample, with one column of `prs` for each p-value threshold."""

    source: Literal[
        "weights",
        "sumstats",
        "cross_validation",
        "sumstats_shrinkage",
        "cross_validation_shrinkage",
    ]
    name: str
    thresholds: list[float]
    prs: PartitionedPrs


def run_scores(context: AnalysisContext[ScoresSettings]) -> ScoresMetadata:
    """Compute external and cross-validated scores, and publish how well they predict each trait."""
    section, genotypes = context.settings.scores, context.upstream.load(FILTERED_GENOTYPES)
    clumping = section.build_clumping(genotypes)
    parts = genotypes.chromosome_indices
    if not section.per_chromosome:
        parts = np.zeros_like(parts)

    scores = _compute_external_scores(context, genotypes, clumping, parts)
    if cohort := context.upstream.load_optional(COHORT):
        traits = cohort.select_traits("scores", section.traits)
        cohort = cohort.select_covariates("scores", section.covariates)
        cohort = cohort.with_pcs(context, genotypes, section.pcs)
        if section.folds:
            scores += _cross_validate_scores(context, genotypes, cohort, traits, clumping, parts)
        accuracy_rows = _evaluate_scores(context, scores, cohort, traits)
        context.writer.write_table(ScoreAccuracy, accuracy_rows)
    if not scores:
        raise InterlociError(
            "`scores` computed no score. It needs `scores.weights`, `scores.sumstats`, or a "
            "testable trait to cross-validate."
        )
    rows = _iter_score_rows(scores, genotypes, per_chromosome=section.per_chromosome)
    context.writer.write_table(Scores, rows, keys_are_unique=True)
    return ScoresMetadata(scores=len(scores))


def _read_scoring_files(settings: ScoresSettings, directory: Path) -> list[ScoringFileWeights]:
    section = settings.scores
    files = [read_score_weights(spec, directory, settings.build) for spec in section.weights]
    require_unique_names("scores", [*(weights.name for weights in files), *set(section.sumstats)])
    return files


def _compute_external_scores(
    context: AnalysisContext[ScoresSettings],
    genotypes: FilteredGenotypes,
    clumping: ClumpAndThreshold,
    parts: IntArray,
) -> list[_NamedScore]:
    """Return the scores from scoring files and imported traits, and store their match counts."""
    section = context.settings.scores
    matcher = WeightMatcher(genotypes, parts, section.same_strand, section.min_match)
    all_variants = np.ones(len(genotypes.variant_frame), bool)
    scores = []
    for weights in _read_scoring_files(context.settings, context.directory):
        score_variants = matcher.match_weights(context, weights)
        scores.append(_NamedScore("weights", weights.name, [1.0], score_variants(all_variants)))
    for trait in dict.fromkeys(section.sumstats):
        matched = matcher.match_sumstats(context, "scores.sumstats", trait)
        thresholds = list(clumping.thresholds)
        scores.append(_NamedScore("sumstats", trait, thresholds, matched(clumping)))
        if section.shrinkage:
            with context.skip_untestable(trait, "No shrinkage score"):
                prs = matched.shrink_effects(section.min_maf, context.settings.seed)
                scores.append(_NamedScore("sumstats_shrinkage", trait, [1.0], prs))
    context.writer.write_table(ScoreMatches, matcher.match_counts)
    return scores


def _cross_validate_scores(
    context: AnalysisContext[ScoresSettings],
    genotypes: FilteredGenotypes,
    cohort: Cohort,
    traits: list[str],
    clumping: ClumpAndThreshold,
    parts: IntArray,
) -> list[_NamedScore]:
    """Score each fold with a GWAS of the other folds, and store the fold assignments."""
    section = context.settings.scores
    folds = split_by_family(context, genotypes, [1] * section.folds)
    fold_rows = pd.DataFrame({"sample": genotypes.sample_ids, "fold": folds + 1})
    context.writer.write_table(Folds, fold_rows[folds >= 0])
    fold_scans = FoldScans.from_folds(
        genotypes.source,
        cohort.traits[traits].to_numpy(),
        cohort.covariates.to_numpy(),
        folds,
        min_maf=section.min_maf,
        runner=context.runner,
    )
    results = fold_scans.compute_scores(
        clumping, parts=parts, mean=genotypes.mean_dosages, runner=context.runner
    )
    scores = []
    for trait, result in zip(traits, results, strict=True):
        if isinstance(result, str):
            context.add_note(f"Not cross-validated: in one training fold, {result}.", trait=trait)
        else:
            scores.append(_NamedScore("cross_validation", trait, list(clumping.thresholds), result))
            if section.shrinkage:
                with context.skip_untestable(trait, "No shrinkage score"):
                    prs = cross_validate_shrinkage(
                        genotypes.source,
                        np.flatnonzero(
                            compute_maf(genotypes.variant_frame["eaf"].to_numpy())
                            >= section.min_maf
                        ),
                        cohort.traits[trait].where(folds >= 0).to_numpy(),
                        cohort.covariates.to_numpy(),
                        fold_scans.fold_samples,
                        parts=parts,
                        mean=genotypes.mean_dosages,
                        seed=context.settings.seed,
                        runner=context.runner,
                    )
                    scores.append(_NamedScore("cross_validation_shrinkage", trait, [1.0], prs))
    return scores


def _evaluate_scores(
    context: AnalysisContext[ScoresSettings],
    scores: list[_NamedScore],
    cohort: Cohort,
    traits: list[str],
) -> Iterator[pd.DataFrame]:
    """Yield `score_accuracy` rows. A cross-validated score is evaluated only on its trait."""
    for score in scores:
        is_cross_validated = score.source.startswith("cross_validation")
        target_traits = [score.name] if is_cross_validated else traits
        for trait in target_traits:
            with context.skip_untestable(trait, f"`{score.name}` is not evaluated"):
                accuracy = evaluate_prs_accuracy(
                    score.prs.values.sum(axis=0),
                    cohort.traits[trait].to_numpy(),
                    cohort.covariates.to_numpy(),
                    is_binary=cohort.kinds[trait] == "binary",
                    is_cross_validated=is_cross_validated,
                )
                yield accuracy.assign(
                    trait=trait,
                    source=score.source,
                    score=score.name,
                    threshold=score.thresholds,
                    n_variants=score.prs.n_variants,
                )


def _iter_score_rows(
    scores: list[_NamedScore], genotypes: FilteredGenotypes, *, per_chromosome: bool
) -> Iterator[pa.Table]:
    """Yield `private.scores` rows, in one batch per score, chromosome and threshold."""
    samples = genotypes.sample_indices
    sample_ids = pa.array(genotypes.sample_ids.iloc[samples])
    chromosomes = genotypes.variant_frame["chrom"].unique()
    for score in scores:
        values_by_chromosome = {"all": score.prs.values.sum(axis=0)}
        if per_chromosome:
            values_by_chromosome |= dict(zip(chromosomes, score.prs.values, strict=True))
        for chromosome, values in values_by_chromosome.items():
            for threshold, column in zip(score.thresholds, values[samples].T, strict=True):
                labels = {
                    "source": score.source,
                    "score": score.name,
                    "threshold": threshold,
                    "chrom": chromosome,
                }
                columns = {name: pa.repeat(label, len(samples)) for name, label in labels.items()}
                yield pa.table(columns | {"sample": sample_ids, "value": column})


def validate_scores(context: ValidationContext[ScoresSettings]) -> None:
    """Read and describe each scoring file, and check the section's traits."""
    for weights in _read_scoring_files(context.settings, context.directory):
        context.log_message(weights.description)
    if cohort := context.get_optional_result(validate_cohort):
        cohort.select_traits("scores", context.settings.scores.traits)
        cohort.select_covariates("scores", context.settings.scores.covariates)


ANALYSIS = Analysis(
    name="scores",
    description="Polygenic scores in `private.scores`, and their `score_accuracy`.",
    order=190,
    settings=ScoresSettings,
    trigger_keys=("scores",),
    requires=("genotypes", "qc"),
    optional_inputs=("cohort", "structure", "sumstats"),
    run=run_scores,
    estimate_cpu_seconds=lambda settings, size: (
        (1.1e-9 + 3e-9 * settings.scores.folds * settings.scores.shrinkage)
        * size.count_genotypes()
        * size.count_traits(settings.scores.traits)
    ),
    validate=validate_scores,
)
