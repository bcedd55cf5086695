"""The headers and the legend of a table that is downloaded as an Excel workbook."""

from collections.abc import Callable, Mapping

import pandas as pd

from dashboard.core.formatting import describe_effect_unit, format_list
from dashboard.core.labels import get_column_label
from dashboard.core.specs import ColumnLabel
from warehouse.export.excel import Legend
from warehouse.export.legend import find_column_descriptions, list_queried_tables
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.studies import STUDIES

# The effects of these tables are on the scale of their trait's scan.
_SCAN_TABLES = {"associations", "top_hits", "loci", "signals", "coding_hits", "manhattan_points"}
# The columns that pages derive, which the schema does not describe.
_DERIVED_DESCRIPTIONS = {
    "effect_unit": "Unit and scale of beta and of its standard error.",
    "build": "Genome build of the positions.",
    "position_cm": "Position on the genetic map, in centimorgans (cM).",
    "title": "Title of the study.",
}


def build_legend(
    rows: pd.DataFrame,
    sql: str,
    *,
    study: str | None,
    trait: str | None,
    labels: Mapping[str, ColumnLabel],
    run_query: Callable[[str], pd.DataFrame],
) -> Legend:
    """Describe a table's columns, its studies, its trait and its units.

    Args:
        rows: The table.
        sql: The query that it derives from.
        study: The key of its study, if it has only one.
        trait: Its trait, if it has only one.
        labels: The label of each column, by name.
        run_query: Returns the result of a query without parameters.
    """
    studies = run_query(STUDIES)
    studies = studies[studies["study"].isin([study] if study else rows.get("study", []))]
    facts = {
        "Study": format_list(studies["title"]),
        "Simulated data": format_list(studies["title"][studies["simulated"]]),
        "Has stale results": format_list(studies["title"][studies["n_stale"] > 0]),
        "Trait": trait or "",
    }
    units = run_query(TRAIT_UNITS)
    for scan in units[(units["study"] == study) & (units["trait"] == trait)].itertuples():
        facts["Unit of the trait"] = "Not declared." if pd.isna(scan.unit) else scan.unit
        if "beta" in rows and _SCAN_TABLES.intersection(list_queried_tables(sql)):
            unit = describe_effect_unit(scan.kind, scan.scale, scan.unit)
            facts["Unit of beta"] = f"{unit}, per copy of the effect allele"
    return Legend(
        headers={name: get_column_label(name, labels).header for name in rows},
        descriptions=_DERIVED_DESCRIPTIONS | find_column_descriptions(sql),
        facts={label: text for label, text in facts.items() if text},
    )
