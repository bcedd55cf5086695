"""The allele, unit and scale of effects, worded the same on every page."""

from typing import NoReturn

import pandas as pd

from dashboard.components.status import render_comparison_state
from dashboard.components.text import render_callout
from dashboard.core.data import get_provenance, run_lookup_query
from dashboard.core.effects import assign_effect_units, describe_pooled_unit
from dashboard.core.formatting import format_list
from dashboard.core.navigation import switch_page
from dashboard.core.page_state import get_page_state
from dashboard.core.regions import build_variant_url_parameters
from warehouse.queries.cross_study import META_ABSENT_STUDIES, META_EXCLUDED_STUDIES
from warehouse.queries.effects import TRAIT_UNITS


def _look_up_units(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the row of `TRAIT_UNITS` for the `study` and `trait` of each of `rows`."""
    return rows[["study", "trait"]].merge(run_lookup_query(TRAIT_UNITS), how="left")


def add_effect_units(rows: pd.DataFrame, scale: pd.Series | str | None = None) -> pd.DataFrame:
    """Add the column `effect_unit`, which gives the unit and scale of each row's `beta`.

    Args:
        rows: Rows with `study` and `trait`. Rows of `interactions` have their own scale, and
            others have that of the trait's scan.
        scale: Values of `scans.scale` for effects that are not from the trait's scan.
    """
    labelled = assign_effect_units(rows, run_lookup_query(TRAIT_UNITS), scale)
    labelled.attrs = get_provenance(rows)
    return labelled


def get_effect_unit(study: str, trait: str, scale: str | None = None) -> str:
    """Return the unit and scale of one trait's effects.

    Args:
        study: The study key.
        trait: The trait name.
        scale: A value of `scans.scale`. The default is that of the trait's scan.
    """
    rows = pd.DataFrame({"study": [study], "trait": [trait]})
    rows.attrs = {"study": study}
    return add_effect_units(rows, scale)["effect_unit"].iloc[0]


def describe_compared_unit(scans: pd.DataFrame) -> str:
    """Return the unit and scale of one trait's effects after `trait_scales` has converted them.

    Args:
        scans: Rows with `study` and `trait`.
    """
    return describe_pooled_unit(scans, run_lookup_query(TRAIT_UNITS))


def describe_conversions(scans: pd.DataFrame) -> str:
    """Return a sentence for each study whose effects `trait_scales` reverses or rescales.

    Args:
        scans: Rows with `study`, `trait` and `title`.
    """
    units = _look_up_units(scans).assign(title=scans["title"].to_numpy())
    multipliers = (units["sign"] * units["factor"]).fillna(1)
    return " ".join(
        f"The effects of {title} are multiplied by {multiplier:g}."
        for title, multiplier in zip(units["title"], multipliers, strict=True)
        if multiplier != 1
    )


def align_to_selected_allele(rows: pd.DataFrame) -> pd.DataFrame:
    """Express effects per copy of the variant page's effect allele, where they are for its other.

    Args:
        rows: Effects at the page's variant, with `effect_allele` and `beta`.
    """
    alleles = get_page_state().alleles
    if alleles is None:
        return rows
    effect_allele, other_allele = alleles
    is_swapped = rows["effect_allele"] == other_allele
    return rows.assign(
        effect_allele=rows["effect_allele"].mask(is_swapped, effect_allele),
        beta=rows["beta"].mask(is_swapped, -rows["beta"]),
    )


def open_variant_page(variant: pd.Series, build: str | None, trait_key: str | None) -> NoReturn:
    """Open a variant's page, keeping the trait and the effect allele that the viewer sees now.

    Args:
        variant: A row with `chrom` and `pos`, and optionally `effect_allele` and `other_allele`.
        build: The genome build, which may be missing.
        trait_key: The trait's name across studies, as from `get_trait_key`.
    """
    switch_page("variant", **build_effect_url_parameters(variant, build, trait_key))


def build_effect_url_parameters(
    variant: pd.Series, build: str | None, trait_key: str | None
) -> dict[str, str]:
    """Return the query parameters for `open_variant_page`, which documents the arguments."""
    context = {
        "trait": trait_key,
        "allele": variant.get("effect_allele"),
        "other": variant.get("other_allele"),
    }
    stated = {name: value for name, value in context.items() if isinstance(value, str)}
    return build_variant_url_parameters(variant, build) | stated


def get_trait_key(study: str, trait: str) -> str:
    """Return the name by which studies share a trait: its alias or name, in lower case.

    Args:
        study: The study key.
        trait: The trait's name in that study.
    """
    units = _look_up_units(pd.DataFrame({"study": [study], "trait": [trait]}))
    return next(iter(units["trait_key"].dropna()), trait.lower())


def render_excluded_studies(trait_key: str) -> None:
    """Render the studies that are left out of a trait's meta-analysis, with the reasons.

    Args:
        trait_key: The trait's name across studies.
    """
    render_comparison_state(f"associations: {trait_key}")
    excluded = pd.concat(
        run_lookup_query(sql, trait=trait_key)
        for sql in (META_EXCLUDED_STUDIES, META_ABSENT_STUDIES)
    )
    for reason, titles in excluded.groupby("reason")["title"]:
        render_callout(
            "Left out of the meta-analysis.", f"{format_list(titles)}: {reason}.", "warn"
        )
