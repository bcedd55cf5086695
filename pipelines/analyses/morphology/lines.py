"""Compare each cell line with the reference line: in its medians, and in its knock-down effects."""

from collections.abc import Iterator

import pandas as pd

from compute.morphology.lines import compute_relative_changes, estimate_line_difference
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name

_REFERENCE_NAMES = ("unaffected", "healthy", "wt", "wildtype", "control", "ctrl", "normal")


def find_reference_line(requested: str | None, cell_lines: list[str]) -> str:
    """Return the line with which the others are compared, as `cell_lines` spells it.

    Args:
        requested: The study's `morphology.reference_line`. The default is a line with a
            conventional name, or else the first in alphabetical order.
        cell_lines: The distinct cell lines.
    """
    cell_lines = sorted(cell_lines, key=str.casefold)
    if requested is None:
        conventional = (line for line in cell_lines if normalize_name(line) in _REFERENCE_NAMES)
        return next(conventional, cell_lines[0])
    for line in cell_lines:
        if line.casefold() == requested.strip().casefold():
            return line
    hint = suggest_closest_name(requested, cell_lines)
    raise InterlociError(f"`morphology.reference_line`: there is no cell line `{requested}`.{hint}")


def compare_cell_lines(pools: pd.DataFrame, reference_line: str, control: str) -> pd.DataFrame:
    """Return the rows of `cell_line_contrasts`.

    Args:
        pools: The rows of `cell_pools`.
        reference_line: The line with which the others are compared.
        control: The control condition.
    """
    rows = []
    for (feature, flow_rate), block in pools.groupby(["feature", "flow_rate"]):
        statistics = {
            line: dict(_iter_statistics(line_pools, control))
            for line, line_pools in block.groupby("cell_line")
        }
        reference = statistics.pop(reference_line, {})
        labels = {"feature": feature, "flow_rate": flow_rate, "reference_line": reference_line}
        for line, line_statistics in statistics.items():
            for (condition, statistic), batches in line_statistics.items():
                if (condition, statistic) in reference:
                    test = estimate_line_difference(batches, reference[condition, statistic])
                    keys = {"cell_line": line, "condition": condition, "statistic": statistic}
                    rows.append(labels | keys | test)
    return pd.DataFrame(rows).rename(columns={"mean": "difference"})


def _iter_statistics(
    pools: pd.DataFrame, control: str
) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    """Yield a condition and a statistic's name, with its `value` and `se` in each batch."""
    medians = {
        condition: rows.set_index("batch")[["median", "se"]].rename(columns={"median": "value"})
        for condition, rows in pools.groupby("condition")
    }
    for condition, batches in medians.items():
        yield (condition, "median"), batches
        if condition != control and control in medians:
            changes = compute_relative_changes(batches, medians[control])
            if len(changes):
                yield (condition, "relative_change"), changes
