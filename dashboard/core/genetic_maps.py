"""Convert the positions in a page's rows to centimorgans (cM), where their study has a map."""

import pandas as pd

from dashboard.core.centimorgans import CENTIMORGAN_COLUMNS, convert_rows_to_centimorgans
from dashboard.core.data import get_provenance, run_lookup_query
from warehouse.queries.studies import GENETIC_MAP_STUDIES


def convert_genetic_positions(rows: pd.DataFrame, position_unit: str | None = None) -> pd.DataFrame:
    """Return `rows` with the positions of studies that have a genetic map in cM.

    Args:
        rows: A result of `run_query`, or a frame derived from one. Each row's study is in the
            column `study`, or else is the query's.
        position_unit: With `"cM"`, every row is converted, whatever its study.
    """
    if rows.empty or rows.columns.intersection([*CENTIMORGAN_COLUMNS, "positions"]).empty:
        return rows
    provenance = get_provenance(rows)
    studies = rows.get("study", pd.Series(provenance["study"], rows.index))
    is_genetic = studies.isin(run_lookup_query(GENETIC_MAP_STUDIES)["study"]) | (
        position_unit == "cM"
    )
    converted = convert_rows_to_centimorgans(rows, is_genetic.to_numpy())
    converted.attrs = provenance
    return converted
