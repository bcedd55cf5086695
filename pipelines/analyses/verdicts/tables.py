"""Convert one validated interaction into rows of the published tables."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.terms.regression import Effect
from compute.verdicts import Finding, ValidationResult
from compute.verdicts.model import Coefficients
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.verdicts.terms import describe_term_variants, label_genotype_cells
from pipelines.framework.tables import RowsByTable
from warehouse.schema.interactions import (
    InteractionCells,
    InteractionChecks,
    Interactions,
    InteractionTerms,
)


def build_interaction_rows(
    genotypes: FilteredGenotypes,
    finding: Finding,
    result: ValidationResult,
    cells: pd.DataFrame,
    *,
    trait: str,
    method: str,
    loci: list[str],
    covariates: list[str] | None,
) -> RowsByTable:
    """Return one interaction's rows of every table, without the column `interaction_id`.

    Args:
        genotypes: The study's genotypes, which `finding.variants` index.
        finding: The interaction.
        result: Its checks, verdict and model.
        cells: Its observed and `expected` trait means by genotype.
        trait: The trait's name.
        method: The name of the analysis that found it.
        loci: The names of its loci.
        covariates: The `covariates` of the method's section.
    """
    carrier_count = result.get_check("carriers").value
    result = _suppress_rare_effects(result)
    variants = genotypes.variant_frame.iloc[list(finding.variants)]
    summary = {
        **describe_term_variants(variants),
        **asdict(result.effect),
        "trait": trait,
        "method": method,
        "loci": loci,
        "covariates": covariates,
        "degree": len(variants),
        "verdict": result.verdict,
        "coding": list(finding.coding),
        "n": result.n_samples,
        "unrelated_neglog10p": result.unrelated_effect.neglog10p,
        "n_tests": finding.n_tests,
        "distance": result.distance,
        "df": result.df,
        "risk_scale": result.is_risk_scale,
        "rank_scale": result.is_rank_scale,
        "patterns": result.patterns,
        "q_value": result.get_check("study_wide").value,
        "cell_line": None,
    }
    rows: RowsByTable = {
        Interactions: pd.DataFrame([summary]),
        InteractionChecks: _build_check_rows(result),
    }
    if result.coefficients:
        rows[InteractionTerms] = _build_term_rows(result.coefficients, variants["variant"])
    # Disclosure control reads these columns. The means by genotype are never on ranks.
    labels = {"trait": trait, "carriers": carrier_count, "is_ranked": result.is_rank_scale}
    cell_rows = label_genotype_cells(cells, variants, genotypes.source.ploidy).assign(trait=trait)
    rows = {table: batch.assign(**labels) for table, batch in rows.items()}
    return rows | {InteractionCells: cell_rows}


def _suppress_rare_effects(result: ValidationResult) -> ValidationResult:
    """Remove the coefficients and carrier count of a term with under `MIN_GROUP_SIZE` carriers.

    The coefficients would disclose those samples' trait values.
    """
    carriers = result.get_check("carriers")
    if carriers.value is None or carriers.value >= MIN_GROUP_SIZE:
        return result
    checks = [replace(check, value=None) if check is carriers else check for check in result.checks]
    effect = Effect(neglog10p=result.effect.neglog10p)
    return replace(result, checks=checks, effect=effect, patterns=[], coefficients=None)


def _build_check_rows(result: ValidationResult) -> pd.DataFrame:
    rows = pd.DataFrame(result.checks).astype(dict.fromkeys(["value", "needed", "evidence"], float))
    return rows.assign(number=rows.index + 1)


def _build_term_rows(coefficients: Coefficients, variant_ids: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "term": range(1, len(coefficients.terms) + 1),
            "variants": [list(variant_ids.iloc[list(term)]) for term in coefficients.terms],
            "beta": coefficients.beta,
            "se": np.sqrt(coefficients.covariance.diagonal().clip(0)),
            "covariances": coefficients.covariance.tolist(),
        }
    )
