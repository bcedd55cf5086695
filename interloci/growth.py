"""Logistic growth curves, on arrays."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute.growth import curves
from interloci.inputs import convert_columns


def fit_growth_curves(times: ArrayLike, values: ArrayLike) -> pd.DataFrame:
    """Fit the curve a / (1 + b exp(-r t)) to each sample by least squares.

    Args:
        times: Strictly ascending, shape (n_times,).
        values: Shape (n_samples, n_times), with NaN where there is no measurement.

    Returns:
        One row per sample, with `a`, `b`, `r` and the `midpoint`. A parameter that the sample's
        measurements do not identify is NaN.
    """
    time_points, frame = np.asarray(times, float), pd.DataFrame(values)
    if time_points.shape != (frame.shape[1],) or not (np.diff(time_points) > 0).all():
        raise ValueError(
            f"`times` has shape {time_points.shape}, and `values` {frame.shape}. Give strictly "
            "ascending times, and `values` one column per time."
        )
    measurements = np.ascontiguousarray(convert_columns("values", frame, len(frame)))
    fits = curves.fit_growth_curves(time_points, measurements)
    return curves.derive_growth_parameters(fits, time_points).set_axis(frame.index)
