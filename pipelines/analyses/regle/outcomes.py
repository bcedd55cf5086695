"""The `regle_outcomes` analysis: the coordinates against other traits, and against survival."""

from dataclasses import asdict, dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from compute.regle.survival import estimate_kaplan_meier, fit_cox_model
from compute.stats.covariates import MIN_DF, build_covariate_projection
from compute.stats.pvalues import Z95
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.regle.metadata import REGLE_METADATA
from pipelines.analyses.regle.phewas import add_phewas_fdr, run_phewas, run_residual_phewas
from pipelines.analyses.regle.settings import FEATURES, OutcomeSection, SurvivalTraits
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.framework.tables import RowsByTable, TableCollector
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.regle import RegleHazards, ReglePhewas, RegleSurvival


class OutcomeSettings(SeededSettings):
    """The study keys that the `regle_outcomes` analysis reads."""

    regle: Annotated[OutcomeSection, PARTIAL, select_fields(OutcomeSection)]


@dataclass(frozen=True)
class OutcomeMetadata:
    """The number of tested pairs of a coordinate and another trait."""

    tests: int


def run_regle_outcomes(context: AnalysisContext[OutcomeSettings]) -> OutcomeMetadata:
    """Test each coordinate against each supplied trait and, if the study has it, survival."""
    cohort, metadata = context.upstream.load(COHORT), context.upstream.load(REGLE_METADATA)
    if "qc" in context.upstream:
        genotypes = context.upstream.load(FILTERED_GENOTYPES)
        cohort = cohort.with_pcs(context, genotypes, context.settings.regle.pcs)
    survival = context.settings.regle.survival
    targets = [trait for trait in cohort.supplied_traits if not survival or trait != survival.time]
    coordinates, target_values = cohort.traits[metadata.coordinates], cohort.traits[targets]
    rows = add_phewas_fdr(run_phewas(coordinates, target_values, cohort), "coordinate")
    if features := metadata.sets.get(FEATURES):
        residual_rows = run_residual_phewas(coordinates, target_values, cohort, features)
        rows = pd.concat([rows, add_phewas_fdr(residual_rows, "residual")], ignore_index=True)
    context.writer.write_table(ReglePhewas, rows)
    if survival:
        _require_survival_traits(cohort, survival)
        tables = TableCollector()
        for trait in (*metadata.coordinates, *metadata.sets.get(FEATURES, ())):
            with context.skip_untestable(trait, "No survival analysis"):
                tables.add_rows(_fit_survival(cohort, trait, survival), trait=trait)
        tables.write_tables(context.writer)
    return OutcomeMetadata(len(rows))


def _require_survival_traits(cohort: Cohort, survival: SurvivalTraits) -> None:
    for key, trait in survival:
        if trait not in cohort.kinds:
            hint = (
                suggest_closest_name(trait, list(cohort.kinds))
                or " A text column needs `phenotypes.cases`."
            )
            raise InterlociError(f"`regle.survival.{key}`: there is no trait `{trait}`.{hint}")
    if cohort.kinds[survival.event] != "binary":
        raise InterlociError(f"`regle.survival.event`: `{survival.event}` should be 0 or 1.")
    negative_count = (cohort.traits[survival.time] < 0).sum()
    if negative_count:
        raise InterlociError(f"`regle.survival.time`: {negative_count:,} times are negative.")


def _fit_survival(cohort: Cohort, trait: str, survival: SurvivalTraits) -> RowsByTable:
    """Return the Cox hazard ratio per SD of `trait`, and each quartile's Kaplan-Meier curve."""
    values = cohort.traits[[trait, survival.time, survival.event]]
    is_complete = values.notna().all(axis=1) & cohort.covariates.notna().all(axis=1)
    x, time, event = values[is_complete].to_numpy().T
    covariates = cohort.covariates[is_complete].to_numpy()
    projection = build_covariate_projection(covariates, min_df=MIN_DF)
    projection.residualize_trait(x)  # raises if the trait is untestable
    effect = fit_cox_model(time, event == 1, x / x.std(), projection.basis[:, 1:])
    ratios = np.exp(effect.beta + Z95 * effect.se * np.array([0, -1, 1]))
    hazard = asdict(effect) | dict(zip(("hazard_ratio", "ci_low", "ci_high"), ratios, strict=True))
    hazard |= {"n": len(x), "n_events": int(event.sum())}

    quartiles = 1 + np.searchsorted(np.quantile(x, [0.25, 0.5, 0.75]), x)
    curves = []
    for quartile in np.unique(quartiles):
        is_member = quartiles == quartile
        curve = estimate_kaplan_meier(time[is_member], event[is_member] == 1)
        curves.append(curve.assign(quartile=quartile))
    return {RegleHazards: pd.DataFrame([hazard]), RegleSurvival: pd.concat(curves)}


def validate_regle_outcomes(context: ValidationContext[OutcomeSettings]) -> None:
    """Check that `regle.survival` names a non-negative time and a binary event."""
    survival = context.settings.regle.survival
    if survival:
        _require_survival_traits(context.get_result(validate_cohort), survival)


ANALYSIS = Analysis(
    name="regle_outcomes",
    description="The coordinates in `regle_phewas`, `regle_hazards` and `regle_survival`.",
    order=330,
    settings=OutcomeSettings,
    trigger_keys=("regle",),
    requires=("phenotypes", "regle", "cohort"),
    optional_inputs=("structure",),
    run=run_regle_outcomes,
    validate=validate_regle_outcomes,
)
