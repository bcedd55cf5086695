"""Keep the pooled comparisons to cells from the same outlets, because outlets sort them by size."""

from collections.abc import Callable

import pandas as pd

_LINE_KEYS = ["cell_line", "flow_rate"]
_RUN_KEYS = [*_LINE_KEYS, "batch"]
_POOL_KEYS = [*_RUN_KEYS, "condition"]


def drop_incomplete_pools(cells: pd.DataFrame, add_note: Callable[[str], None]) -> pd.DataFrame:
    """Drop each pool with fewer outlets than any run of its cell line at its flow rate.

    Args:
        cells: The rows of the table `cells`.
        add_note: Receives a note for each dropped pool.
    """
    outlets = cells[[*_POOL_KEYS, "outlet"]].drop_duplicates()
    pool_counts = outlets.groupby(_POOL_KEYS)["outlet"].transform("nunique")
    outlets["run_count"] = outlets.groupby(_RUN_KEYS)["outlet"].transform("nunique")
    required_counts = outlets.groupby(_LINE_KEYS)["run_count"].transform("max")
    incomplete = outlets.loc[pool_counts < required_counts, _POOL_KEYS].drop_duplicates()
    for pool in incomplete.itertuples():
        add_note(
            f"{pool.cell_line}, {pool.condition}, batch {pool.batch}: left out of the pooled "
            "outlets, since it has no cells from an outlet that the others have."
        )
    if incomplete.empty:
        return cells
    is_complete = cells.merge(incomplete, "left", indicator=True)["_merge"] == "left_only"
    return cells[is_complete.to_numpy()]


def select_comparable_pools(
    pools: pd.DataFrame, cells: pd.DataFrame, reference_line: str, add_note: Callable[[str], None]
) -> pd.DataFrame:
    """Return the pools of the cell lines that have the reference line's outlets, by flow rate.

    Args:
        pools: The rows of `cell_pools`.
        cells: The result of `drop_incomplete_pools`.
        reference_line: The line with which the others are compared.
        add_note: Receives a note for each excluded line.
    """
    outlets = {
        key: set(names) for key, names in cells.groupby(_LINE_KEYS)["outlet"].unique().items()
    }
    excluded = [
        (line, flow_rate)
        for (line, flow_rate), names in outlets.items()
        if names != outlets.get((reference_line, flow_rate), names)
    ]
    for line in sorted({line for line, _ in excluded}):
        add_note(f"{line}: not compared with {reference_line} where their outlets differ.")
    return pools[~pd.MultiIndex.from_frame(pools[_LINE_KEYS]).isin(excluded)]
