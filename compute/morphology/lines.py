"""Contrasts between two cell lines, such as a diseased line and a healthy one."""

import numpy as np
import pandas as pd

from compute.morphology.batches import estimate_batch_contrast

_LINE_WEIGHTS = np.array([1, -1])


def estimate_line_difference(line: pd.DataFrame, reference: pd.DataFrame) -> dict[str, float]:
    """Test whether a statistic's mean over batches differs between two cell lines.

    Batches with the same name in both lines are paired.

    Args:
        line: Indexed by batch, with the statistic's `value` and its sampling `se`.
        reference: The same for the reference line.
    """
    values = pd.concat([line["value"], reference["value"]], axis=1).to_numpy()
    sampling_variance = sum((rows["se"] ** 2).mean() / len(rows) for rows in (line, reference))
    test = estimate_batch_contrast(values[..., None], _LINE_WEIGHTS, sampling_variance)
    return {name: float(column[0]) for name, column in test.items()} | {
        "line_value": line["value"].mean(),
        "reference_value": reference["value"].mean(),
        "n_batches": len(line),
        "n_reference_batches": len(reference),
    }


def compute_relative_changes(treated: pd.DataFrame, control: pd.DataFrame) -> pd.DataFrame:
    """Return each batch's relative change from its control, with a delta-method standard error.

    Args:
        treated: Indexed by batch, with the median as `value`, and its `se`.
        control: The same for the control. Batches whose median is not above 0 are omitted.
    """
    treated, control = treated.align(control[control["value"] > 0], join="inner", axis=0)
    ratios = treated["value"] / control["value"]
    standard_errors = np.hypot(treated["se"], ratios * control["se"]) / control["value"]
    return pd.DataFrame({"value": ratios - 1, "se": standard_errors})
