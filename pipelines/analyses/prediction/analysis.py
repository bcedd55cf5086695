"""The `prediction` analysis: the accuracy of genomic prediction within and across families."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.chunks import create_chunk_rng
from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.kinship.matrix import Kinship
from compute.mixed.null import Outcome
from compute.mixed.polygenic import fit_variance_ratio
from compute.mixed.solvers import IterativeSolver
from compute.prediction.gblup import (
    assign_folds_across_families,
    assign_folds_within_families,
    correlate_within_families,
    predict_held_out,
)
from compute.stats.covariates import MIN_DF, residualize
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort, encode_variable, require_quantitative_traits
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, KINSHIP_VARIANTS
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.files import Names
from pipelines.readers.samples.measurements import MAX_CATEGORY_LEVELS
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.prediction import PredictionAccuracy, PredictionFamilies

_MIN_RELIABILITY = 0.1  # dividing by the root of a smaller estimate mostly amplifies noise
_SCHEMES = {
    "within_families": assign_folds_within_families,
    "across_families": assign_folds_across_families,
}


class PredictionSection(ConfigModel):
    """The `prediction:` section. `families` defaults to a covariate `family`, if there is one."""

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    families: str | None = None
    folds: int = Field(default=10, ge=2, le=100)


class PredictionSettings(SeededSettings):
    """The study keys that `prediction` reads."""

    prediction: PredictionSection


@dataclass(frozen=True)
class PredictionMetadata:
    """The number of cross-validated traits."""

    traits: int


def run_prediction(context: AnalysisContext[PredictionSettings]) -> PredictionMetadata:
    """Cross-validate each new or changed trait."""
    section = context.settings.prediction
    cohort, families = _add_families(context.upstream.load(COHORT), section)
    traits = require_quantitative_traits(context, cohort, "prediction", section.traits)
    digests = digest_traits(cohort, traits, digest_values(*families.dropna().unique()))
    digests = {
        trait: digest_values(digests[trait], cohort.digest_records(trait)) for trait in traits
    }
    validated = compute_units(context, digests, partial(_validate_batch, cohort, families), bool)
    context.require_tested_trait(validated)
    return PredictionMetadata(traits=len(validated))


def _add_families(cohort: Cohort, section: PredictionSection) -> tuple[Cohort, pd.Series]:
    """Return the cohort with one intercept per family, and each sample's family."""
    has_default = "family" in cohort.reference_levels or "family" in cohort.covariates
    name = section.families or ("family" if has_default else None)
    selected = cohort.select_covariates("prediction", section.covariates)
    if name is None:
        return selected, pd.Series("all", cohort.traits.index, "str")
    families = cohort.get_levels("prediction.families", name)
    if families.nunique() > MAX_CATEGORY_LEVELS:
        raise InterlociError(
            f"`prediction.families`: `{name}` has {families.nunique():,} levels, and the limit is "
            f"{MAX_CATEGORY_LEVELS}. For many small families, use `scores`."
        )
    covariates = pd.concat([encode_variable(name, families), selected.covariates], axis=1)
    return replace(selected, covariates=covariates), families


def _validate_batch(
    cohort: Cohort,
    families: pd.Series,
    context: AnalysisContext[PredictionSettings],
    traits: list[str],
) -> dict[str, bool]:
    kinship = context.upstream.load(FILTERED_GENOTYPES).build_kinship()
    tables, validated = TableCollector(), {}
    for trait in traits:
        with context.isolate_unit(trait), context.skip_untestable(trait, "Skipped"):
            outcome = cohort.build_outcome(trait)
            by_family, overall = _validate_trait(context, outcome, families, kinship)
            overall["accuracy"] = overall["r"] / np.sqrt(
                _estimate_reliability(cohort, trait, outcome)
            )
            tables.add_rows(
                {PredictionFamilies: by_family, PredictionAccuracy: overall}, trait=trait
            )
            validated[trait] = True
    tables.write_tables(context.writer)
    return validated


def _validate_trait(
    context: AnalysisContext[PredictionSettings],
    outcome: Outcome,
    families: pd.Series,
    kinship: Kinship,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each scheme's predictive ability by family, and over all families."""
    seed, runner = context.settings.seed, context.runner
    codes, names = pd.factorize(families.iloc[outcome.samples], sort=True)
    if np.bincount(codes).max() <= MIN_DF:
        raise UntestableError(f"no family has more than {MIN_DF} samples")
    _, ratio, _ = fit_variance_ratio(outcome, IterativeSolver(kinship, {}, seed, runner), runner)
    by_family, overall = [], []
    for scheme, assign_folds in _SCHEMES.items():
        folds = assign_folds(
            codes, context.settings.prediction.folds, create_chunk_rng(seed, scheme)
        )
        if folds.min() < folds.max():
            predictions = predict_held_out(outcome, kinship, ratio, folds, runner)
            rows, summary = correlate_within_families(outcome, predictions, codes)
            by_family.append(rows.assign(scheme=scheme, family=names[rows["family"]]))
            overall.append(summary | {"scheme": scheme})
    return pd.concat(by_family), pd.DataFrame(overall)


def _estimate_reliability(cohort: Cohort, trait: str, outcome: Outcome) -> float:
    """Return the repeatable proportion of the adjusted means' variance given the covariates."""
    records = cohort.get_records(trait)
    if records is None:
        return np.nan
    residual_variance = records.estimate_variance_components()["residual_variance"]
    noise_variance = residual_variance * np.mean(1 / records.record_counts[outcome.samples])
    residuals = residualize(outcome.values, outcome.basis)
    reliability = 1 - noise_variance * outcome.df / (residuals @ residuals)
    return reliability if reliability >= _MIN_RELIABILITY else np.nan


def validate_prediction(context: ValidationContext[PredictionSettings]) -> None:
    """Check the section's traits, covariates and families."""
    section = context.settings.prediction
    cohort, families = _add_families(context.get_result(validate_cohort), section)
    traits, _ = cohort.select_quantitative_traits("prediction", section.traits)
    context.log_message(f"{len(traits)} trait(s), in {families.nunique():,} group(s) of samples.")


ANALYSIS = Analysis(
    name="prediction",
    description="`prediction_accuracy`: cross-validated GBLUP, within and across families.",
    order=191,
    settings=PredictionSettings,
    trigger_keys=("prediction",),
    requires=("genotypes", "qc", "cohort"),
    units=declare_trait_units("prediction"),
    run=run_prediction,
    estimate_cpu_seconds=lambda settings, size: (
        (2e-8 + 1.5e-9 * settings.prediction.folds)
        * size.count_genotypes(KINSHIP_VARIANTS)
        * size.count_traits(settings.prediction.traits)
    ),
    validate=validate_prediction,
)
