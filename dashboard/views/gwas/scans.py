"""Determine whether a trait's associations were computed or imported."""

import pandas as pd

from dashboard.components.status import check_analysis_state, get_analyses, render_skipped_trait
from dashboard.components.traits import is_imported_trait


def check_scan_state(study: str, trait: pd.Series | None) -> str | None:
    """Render a notice if a trait's scan is absent, failed or stale.

    Args:
        study: The study key.
        trait: A row of `TRAITS`, or None if the study has no traits.

    Returns:
        The analysis with the trait's associations, `gwas` or `sumstats`, or None if it has none.
    """
    if trait is None:
        analyses = get_analyses(study).index
        is_imported = "sumstats" in analyses and "gwas" not in analyses
    else:
        is_imported = is_imported_trait(trait)
    analysis = "sumstats" if is_imported else "gwas"
    if not check_analysis_state(study, analysis, "associations") or trait is None:
        return None
    if pd.isna(trait["n_tests"]):
        render_skipped_trait(study, "gwas", trait["trait"])
        return None
    return analysis


def get_position_unit(study: pd.Series, trait: pd.Series) -> str | None:
    """Return the unit of a scan's positions: `"cM"`, or any other value for base pairs.

    A genotyped study's unit is that of its genotypes, and does not apply to imported scans.

    Args:
        study: A row of `STUDIES`.
        trait: A row of `TRAITS`.
    """
    has_genotypes = pd.notna(study["ploidy"])
    return None if has_genotypes and is_imported_trait(trait) else study["position_unit"]
