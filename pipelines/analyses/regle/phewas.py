"""Phenome-wide association (PheWAS) of REGLE's coordinates, or of their polygenic scores."""

from contextlib import suppress
from dataclasses import asdict, replace

import pandas as pd

from compute.core.errors import UntestableError
from compute.stats.covariates import (
    MIN_DF,
    build_covariate_projection,
    find_complete_cases,
    residualize,
)
from compute.stats.pvalues import adjust_benjamini_hochberg
from compute.terms.regression import ResidualizedTerm
from pipelines.analyses.cohort.data import Cohort


def run_phewas(
    predictors: pd.DataFrame, targets: pd.DataFrame, cohort: Cohort, *, are_scores: bool = False
) -> pd.DataFrame:
    """Regress each target on each standardised predictor, and omit the untestable pairs.

    Args:
        predictors: One row per sample of `cohort`, and one column per predictor.
        targets: The same for the targets. A binary one is fitted by logistic regression.
        cohort: Gives the covariates and each trait's kind.
        are_scores: Whether `targets` holds polygenic scores instead of traits of `cohort`.
    """
    covariates = cohort.covariates.to_numpy()
    rows = []
    for target, outcome in targets.items():
        is_binary = not are_scores and cohort.kinds[target] == "binary"
        for trait, values in predictors.items():
            complete_cases = find_complete_cases((values + outcome).to_numpy(), covariates)
            x, y = values.to_numpy()[complete_cases], outcome.to_numpy()[complete_cases]
            with suppress(UntestableError):
                projection = build_covariate_projection(covariates[complete_cases], min_df=MIN_DF)
                projection.residualize_trait(y)  # raises if the target is untestable
                if is_binary and min(y.sum(), len(y) - y.sum()) < MIN_DF:
                    continue
                standardized_x = (x - x.mean()) / (x.std() or 1)
                term = ResidualizedTerm.from_predictor(projection.basis, standardized_x)
                effect = term.fit_logistic(y) if is_binary else term.fit_robust(y / y.std())
                rows.append({"trait": trait, "target": target, "n": len(y)} | asdict(effect))
    return pd.DataFrame(rows).assign(target_is_score=are_scores)


def run_residual_phewas(
    coordinates: pd.DataFrame, targets: pd.DataFrame, cohort: Cohort, features: list[str]
) -> pd.DataFrame:
    """Run `run_phewas` on the coordinates' residuals, given the features and the covariates.

    The features are also covariates of each test, so it asks what a coordinate adds to them.

    Args:
        coordinates: One row per sample of `cohort`, and one column per coordinate.
        targets: The same for the targets.
        cohort: Gives the covariates and the features' values.
        features: The names of the expert-defined features.
    """
    covariates = pd.concat([cohort.covariates, cohort.traits[features]], axis=1)
    residuals = pd.DataFrame(index=coordinates.index)
    for trait, values in coordinates.items():
        samples = find_complete_cases(values.to_numpy(), covariates.to_numpy())
        with suppress(UntestableError):
            projection = build_covariate_projection(covariates.to_numpy()[samples], min_df=MIN_DF)
            projection.residualize_trait(values.to_numpy()[samples])  # raises if nothing remains
            residual_values = residualize(values.to_numpy()[samples], projection.basis)
            residuals[trait] = pd.Series(residual_values, coordinates.index[samples])
    return run_phewas(residuals, targets, replace(cohort, covariates=covariates))


def add_phewas_fdr(rows: pd.DataFrame, predictor: str) -> pd.DataFrame:
    """Return `rows` from `run_phewas` with a false discovery rate, and the label `predictor`."""
    p_values = 10 ** -rows.get("neglog10p", pd.Series())
    return rows.assign(predictor=predictor, fdr=adjust_benjamini_hochberg(p_values))
