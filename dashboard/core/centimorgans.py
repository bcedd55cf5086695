"""Convert positions on a genetic map, stored in millionths of a centimorgan (cM), to cM."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from dashboard.core.formatting import format_term_positions

UNITS_PER_CM = 1_000_000
# The name of each position column once it is in cM.
CENTIMORGAN_COLUMNS = {
    "pos": "position_cm",
    "pos_a": "position_a_cm",
    "pos_b": "position_b_cm",
    "first_pos": "first_cm",
    "last_pos": "last_cm",
}


def convert_rows_to_centimorgans(rows: pd.DataFrame, is_genetic: np.ndarray) -> pd.DataFrame:
    """Move the positions of the `rows` where `is_genetic` is true to `CENTIMORGAN_COLUMNS`."""
    converted = rows.copy()
    if not is_genetic.any():
        return converted
    for name in rows.columns.intersection(list(CENTIMORGAN_COLUMNS)):
        centimorgans = rows[name].where(is_genetic) / UNITS_PER_CM
        converted.insert(converted.columns.get_loc(name), CENTIMORGAN_COLUMNS[name], centimorgans)
        converted[name] = rows[name].astype("Int64").mask(is_genetic)
        if is_genetic.all():
            del converted[name]
    if "positions" in rows:
        converted["positions"] = list(map(_convert_term_positions, rows["positions"], is_genetic))
    return converted


def _convert_term_positions(positions: object, is_genetic: bool) -> object:
    """Convert a list of `chrom:pos`. Text that a page has already formatted is kept."""
    if not is_genetic or not isinstance(positions, np.ndarray | list):
        return positions
    return np.array([format_term_positions([text], "cM") for text in positions], object)


def select_converted_columns(converted: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
    """Return the `columns` of `converted`, with each position in the units that it has there."""
    names = [name for column in columns for name in (column, CENTIMORGAN_COLUMNS.get(column))]
    return converted[[name for name in dict.fromkeys(names) if name in converted]]
