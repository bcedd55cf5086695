"""The `regle_scores` analysis: polygenic risk scores (PRS) of REGLE's traits, and of diseases."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.gwas.subsets import scan_subsets
from compute.mixed.null import Outcome
from compute.polygenic.scores import PrsWeights, compute_prs, evaluate_prs_accuracy
from compute.polygenic.shrinkage import fit_genotype_weights
from compute.regle import risk
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.families import split_by_family
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.gwas.analysis import GwasSection
from pipelines.analyses.polygenic.external_scores import WeightMatcher
from pipelines.analyses.polygenic.scores import ScoringSection
from pipelines.analyses.regle.metadata import REGLE_METADATA
from pipelines.analyses.regle.phewas import add_phewas_fdr, run_phewas
from pipelines.analyses.regle.settings import FEATURES, PCA_BASELINES, RiskScoreSection
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import get_registered_traits
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.framework.tables import RowsByTable, TableCollector
from warehouse.common.errors import InterlociError
from warehouse.schema.regle import RegleGains, RegleParts, ReglePhewas, RegleScores, RegleWeights

SPLIT_FRACTIONS = {"scan": 0.6, "fit": 0.2, "evaluate": 0.2}
_SCAN, _FIT, _EVALUATE = range(3)  # indices into `SPLIT_FRACTIONS`
SUMSTATS_P_THRESHOLDS = [5e-8]
_MIN_SHRINKAGE_MAF = 0.01
_TYPICAL_TRAIT_COUNT = 20  # of coordinates, baselines and features, for the time estimate


class RiskScoreSettings(SeededSettings):
    """The study keys that the `regle_scores` analysis reads."""

    regle: Annotated[RiskScoreSection, PARTIAL, select_fields(RiskScoreSection)]
    gwas: GwasSection


@dataclass(frozen=True)
class _TraitScores:
    """One PRS per trait, as columns: of weights by variant index, and of scores by sample."""

    weights: pd.DataFrame
    scores: pd.DataFrame


def run_regle_scores(context: AnalysisContext[RiskScoreSettings]) -> None:
    """Fit a PRS of each derived trait, and combine each set's into a score for each disease."""
    genotypes, cohort = context.upstream.load(FILTERED_GENOTYPES), context.upstream.load(COHORT)
    metadata = context.upstream.load(REGLE_METADATA)
    diseases = _select_diseases(cohort, context.settings.regle.diseases)
    if not cohort.supplied_traits and "sumstats" not in context.upstream:
        context.add_note("The study has no other trait for the coordinates' scores to predict.")
        return
    cohort = cohort.with_pcs(context, genotypes, context.settings.regle.pcs)
    with context.skip_untestable(None, "No polygenic scores"):
        splits = split_by_family(context, genotypes, list(SPLIT_FRACTIONS.values()))
        split_names = np.array(list(SPLIT_FRACTIONS))[splits]
        split_rows = pd.DataFrame({"sample": genotypes.sample_ids, "part": split_names})
        context.writer.write_table(RegleParts, split_rows[splits >= 0])
        traits = list(dict.fromkeys(name for names in metadata.sets.values() for name in names))
        trait_scores = _fit_trait_scores(context, genotypes, cohort, traits, splits)

        tables = TableCollector()
        for disease in diseases:
            with context.skip_untestable(disease, "No disease score"):
                rows = _fit_disease_scores(context, cohort, disease, trait_scores, splits)
                tables.add_rows(rows, disease=disease, other_study=context.study)
        tables.write_tables(context.writer)

        is_outside_scan = pd.Series(splits > _SCAN)
        predictors = trait_scores.scores[metadata.coordinates].where(is_outside_scan, axis=0)
        trait_tests = run_phewas(predictors, cohort.traits[cohort.supplied_traits], cohort)
        sumstats_scores = _compute_sumstats_scores(context, genotypes)
        score_tests = run_phewas(predictors, sumstats_scores, cohort, are_scores=True)
        all_tests = pd.concat([trait_tests, score_tests], ignore_index=True)
        context.writer.write_table(ReglePhewas, add_phewas_fdr(all_tests, "score"))


def evaluate_risk_scores(
    scores: dict[str, FloatArray], disease: Outcome, *, bootstraps: int, seed: int
) -> RowsByTable:
    """Return each score's accuracy, and each network's gain over its baselines.

    Args:
        scores: By the name of a trait set, every sample's disease score.
        disease: The binary outcome, in the held-out samples only.
        bootstraps: The number of resamples for the confidence intervals.
        seed: The study's seed.
    """
    comparisons = [
        (model, baseline)
        for model, pca in PCA_BASELINES.items()
        for baseline in (FEATURES, pca)
        if model in scores and baseline in scores
    ]
    rng = create_chunk_rng(seed, "regle bootstrap")
    accuracies, gains = risk.evaluate_risk_scores(
        scores, disease, comparisons, n_replicates=bootstraps, rng=rng
    )
    return {RegleScores: accuracies, RegleGains: gains}


def _select_diseases(cohort: Cohort, requested: list[str] | None) -> list[str]:
    if requested is None:
        return [trait for trait in cohort.supplied_traits if cohort.kinds[trait] == "binary"]
    if not requested:
        return []
    for trait in cohort.select_traits("regle", requested):
        if cohort.kinds[trait] != "binary":
            raise InterlociError(f"`regle.diseases`: `{trait}` is not binary.")
    return list(dict.fromkeys(requested))


def _fit_trait_scores(
    context: AnalysisContext[RiskScoreSettings],
    genotypes: FilteredGenotypes,
    cohort: Cohort,
    traits: list[str],
    splits: IntArray,
) -> _TraitScores:
    """Fit each trait's scores in the `scan` split, and keep the best predictor in the `fit` split.

    The candidates are clumping at each p-value threshold, and Bayesian shrinkage.
    """
    values, covariates = cohort.traits[traits].to_numpy(), cohort.covariates.to_numpy()
    scan_values = np.where(splits[:, None] == _SCAN, values, np.nan)
    scans = scan_subsets(
        genotypes.source,
        scan_values,
        covariates,
        min_maf=context.settings.gwas.min_maf,
        runner=context.runner,
    )
    ld_samples = [np.arange(len(splits))] * len(traits)
    clumping = ScoringSection().build_clumping(genotypes)
    clumped = clumping.select_weights(scans.beta, scans.neglog10p, ld_samples, context.runner)
    weight_sets = [
        _add_shrinkage_weights(context, genotypes, *arguments, covariates)
        for arguments in zip(clumped, scan_values.T, scans.beta, strict=True)
    ]
    single_partition = np.zeros_like(genotypes.chromosome_indices)
    sums = compute_prs(
        genotypes.source, weight_sets, single_partition, genotypes.mean_dosages, context.runner
    )
    weights, scores = {}, {}
    for trait, column, candidates, (totals,) in zip(
        traits, values.T, weight_sets, sums, strict=True
    ):
        fit_values = np.where(splits == _FIT, column, np.nan)
        accuracy = evaluate_prs_accuracy(
            totals, fit_values, covariates, is_binary=False, is_cross_validated=False
        )
        best_index = int(accuracy["r"].fillna(-1).argmax())
        weights[trait] = pd.Series(candidates.values[:, best_index], candidates.variants)
        scores[trait] = totals[:, best_index]
    return _TraitScores(pd.DataFrame(weights).fillna(0), pd.DataFrame(scores))


def _add_shrinkage_weights(
    context: AnalysisContext[RiskScoreSettings],
    genotypes: FilteredGenotypes,
    clumped: PrsWeights,
    trait: FloatArray,
    marginal_effects: FloatArray,
    covariates: FloatArray,
) -> PrsWeights:
    """Return `clumped` with one more score, fitted to the common variants that were scanned."""
    is_common = genotypes.select_common_variants(_MIN_SHRINKAGE_MAF)
    with suppress(UntestableError):
        (shrunk,) = fit_genotype_weights(
            genotypes.source,
            np.flatnonzero(is_common & np.isfinite(marginal_effects)),
            trait,
            covariates,
            [clumped.samples],
            holds_out_scored=False,
            seed=context.settings.seed,
            runner=context.runner,
        )
        frames = [pd.DataFrame(weights.values, weights.variants) for weights in (clumped, shrunk)]
        combined = pd.concat(frames, axis=1).sort_index().fillna(0)
        return PrsWeights(combined.index.to_numpy(), combined.to_numpy(), clumped.samples)
    return clumped


def _fit_disease_scores(
    context: AnalysisContext[RiskScoreSettings],
    cohort: Cohort,
    disease: str,
    trait_scores: _TraitScores,
    splits: IntArray,
) -> RowsByTable:
    """Combine each set's scores in the `fit` split, and evaluate them in the `evaluate` split."""
    variants = context.upstream.load(FILTERED_GENOTYPES).variant_frame
    training = cohort.build_outcome(disease, list(np.flatnonzero(splits == _FIT)))
    held_out = cohort.build_outcome(disease, list(np.flatnonzero(splits == _EVALUATE)))
    disease_scores, weight_rows = {}, []
    for model, traits in context.upstream.load(REGLE_METADATA).sets.items():
        coefficients = risk.fit_score_weights(trait_scores.scores[traits].to_numpy(), training)
        disease_scores[model] = trait_scores.scores[traits].to_numpy() @ coefficients
        weights = trait_scores.weights[traits] @ coefficients
        weights = weights[weights != 0]
        weight_rows.append(variants.iloc[weights.index].assign(weight=weights, model=model))
    settings = context.settings
    rows = evaluate_risk_scores(
        disease_scores, held_out, bootstraps=settings.regle.bootstraps, seed=settings.seed
    )
    return rows | {RegleWeights: pd.concat(weight_rows)}


def _compute_sumstats_scores(
    context: AnalysisContext[RiskScoreSettings], genotypes: FilteredGenotypes
) -> pd.DataFrame:
    """Return every sample's PRS from each trait of the study's imported summary statistics."""
    if "sumstats" not in context.upstream:
        return pd.DataFrame({})
    scoring = ScoringSection(thresholds=SUMSTATS_P_THRESHOLDS)
    single_partition = np.zeros_like(genotypes.chromosome_indices)
    matcher = WeightMatcher(genotypes, single_partition, False, scoring.min_match)
    scores = {}
    for trait in get_registered_traits(context.upstream["sumstats"], "scans"):
        try:
            compute_scores = matcher.match_sumstats(context, "sumstats", trait)
            scores[trait] = compute_scores(scoring.build_clumping(genotypes)).values[0, :, 0]
        except InterlociError as error:
            context.add_note(error.message, trait=trait)
    return pd.DataFrame(scores)


def validate_regle_scores(context: ValidationContext[RiskScoreSettings]) -> None:
    """Check that `regle.diseases` names only binary traits."""
    _select_diseases(context.get_result(validate_cohort), context.settings.regle.diseases)


ANALYSIS = Analysis(
    name="regle_scores",
    description="Frozen disease scores in `regle_weights`, evaluated in `regle_scores`.",
    order=340,
    settings=RiskScoreSettings,
    trigger_keys=("regle",),
    requires=("genotypes", "qc", "regle", "cohort"),
    optional_inputs=("structure", "sumstats"),
    run=run_regle_scores,
    estimate_cpu_seconds=lambda _, size: 4e-9 * size.count_genotypes() * _TYPICAL_TRAIT_COUNT,
    validate=validate_regle_scores,
)
