"""Label each effect with its unit and scale, for pages, downloads and the report."""

import pandas as pd

from dashboard.core.formatting import describe_effect_unit


def assign_effect_units(
    rows: pd.DataFrame, trait_units: pd.DataFrame, scale: pd.Series | str | None = None
) -> pd.DataFrame:
    """Return a copy of a table with the column `effect_unit`.

    Args:
        rows: Rows with `study` and `trait`. Rows of `interactions` have their own scale, and
            others have that of the trait's scan.
        trait_units: The result of `TRAIT_UNITS`.
        scale: Values of `scans.scale` for effects that are not from the trait's scan.
    """
    units = rows[["study", "trait"]].merge(trait_units, how="left").set_axis(rows.index)
    if scale is not None:
        units["scale"] = scale
    elif "rank_scale" in rows:
        units["scale"] = rows["rank_scale"].map({True: "rank_rescaled"})
    labels = list(map(describe_effect_unit, units["kind"], units["scale"], units["unit"]))
    return rows.assign(effect_unit=pd.Series(labels, rows.index, "str"))


def describe_pooled_unit(scans: pd.DataFrame, trait_units: pd.DataFrame) -> str:
    """Return the unit and scale of one trait's effects after `trait_scales` has converted them.

    Args:
        scans: Rows with `study` and `trait`.
        trait_units: The result of `TRAIT_UNITS`.
    """
    units = scans[["study", "trait"]].merge(trait_units, how="left")
    is_binary = units["kind"].eq("binary").any()
    declared_unit = next(iter(units["converted_unit"].dropna()), None)
    labels = units["scale"].map(
        lambda scale: describe_effect_unit("binary" if is_binary else None, scale, declared_unit)
    )
    return " or ".join(labels.unique())
