"""The forest plot of one variant's effect on one trait, study by study."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import MAX_FOREST_STUDIES, plot_forest
from dashboard.views.variant.alleles import filter_by_alleles
from warehouse.queries import cross_study as queries


def build_forest_rows(
    associations: pd.DataFrame,
    trait: str,
    position: Mapping[str, str | int],
    run_query: Callable[..., pd.DataFrame],
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Return the rows of the plot, and the variant's meta-analysis if it has one.

    Args:
        associations: A result of `align_effect_alleles`.
        trait: The trait's name across studies.
        position: The SQL parameters `$chrom`, `$pos` and `$build`.
        run_query: Returns the result of a query, given its parameters as keywords.
    """
    meta_studies = run_query(queries.META_STUDIES, trait=trait, build=position["build"])
    rows = _build_study_rows(associations, trait, meta_studies)
    effect_allele, other_allele = associations[["effect_allele", "other_allele"]].iloc[0]
    meta_analyses = run_query(queries.VARIANT_META_ANALYSIS, **position, trait=trait)
    meta_analyses = filter_by_alleles(
        meta_analyses.dropna(subset="beta"), {effect_allele, other_allele}
    )
    if meta_analyses.empty:
        return rows, None
    pooled = meta_analyses.iloc[0]
    return pd.concat([rows, _build_pooled_rows(pooled, effect_allele)], ignore_index=True), pooled


def plot_variant_forest(rows: pd.DataFrame, trait: str, effect_allele: str, unit: str) -> go.Figure:
    """Plot the `rows` of `build_forest_rows`: effects on `trait` per `effect_allele`, in `unit`."""
    return plot_forest(rows, f"Effect on {trait[:30]} per {effect_allele[:20]} ({unit})")


def _build_study_rows(
    associations: pd.DataFrame, trait: str, meta_studies: pd.DataFrame
) -> pd.DataFrame:
    """Return one trait's most precise estimates, as rows of a forest plot."""
    rows = associations[associations["trait_key"] == trait].dropna(subset="se")
    rows = rows.assign(
        beta=rows["beta"] * rows["multiplier"], se=rows["se"] * rows["multiplier"].abs()
    )
    rows = rows.sort_values("se")
    is_excluded = rows["study"].isin(meta_studies["other_study"][meta_studies["reason"].notna()])
    labels = rows["title"].mask(is_excluded, "Not pooled: " + rows["title"])
    return rows.assign(label=labels, kind="study")[:MAX_FOREST_STUDIES]


def _build_pooled_rows(pooled: pd.Series, effect_allele: str) -> pd.DataFrame:
    sign = 1 if pooled["effect_allele"] == effect_allele else -1
    return pd.DataFrame(
        {
            "label": [
                f"Pooled, fixed effect ({pooled['n_studies']} studies)",
                "Pooled, random effects",
            ],
            "beta": [sign * pooled["beta"], sign * pooled["random_beta"]],
            "se": [pooled["se"], pooled["random_se"]],
            "kind": "pooled",
        }
    )
