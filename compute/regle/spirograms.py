"""Spirogram preprocessing as in the REGLE paper: curves, expert features and quality control.

The features are the forced expiratory volume in one second (FEV1), the forced vital capacity (FVC),
their ratio, the peak expiratory flow (PEF), and the mean flow between 25% and 75% of the FVC.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray

SAMPLING_INTERVAL = 0.01  # seconds between readings
POINT_COUNT = 1000  # readings kept in each curve
MAX_VOLUME = 6.58  # litres: the end of the flow-volume curve's axis
FEATURE_NAMES = ["fev1", "fvc", "fev1_fvc", "pef", "fef25_75"]
TRIMMED_PROPORTION = 0.005  # in each tail of FEV1, FVC and PEF
_BASELINE_TOLERANCE = 0.02  # litres
_MAX_HESITATION = 0.15  # seconds
_FLOW_RANGE = (-10, 20)  # litres per second
_VOLUME_RANGE = (-5, 10)  # litres
_MIN_NONZERO_FLOW_PROPORTION = 0.2


@dataclass(frozen=True)
class Spirogram:
    """One forced exhalation.

    Attributes:
        by_time: The flow-time and volume-time curves, shape (2, POINT_COUNT).
        by_volume: The flow-volume curve, shape (1, POINT_COUNT).
        features: The values of `FEATURE_NAMES`.
    """

    by_time: FloatArray
    by_volume: FloatArray
    features: list[float]

    @classmethod
    def from_volumes(cls, litres: FloatArray) -> "Spirogram":
        """Derive the curves and features of one exhalation.

        Args:
            litres: The cumulative volume at each reading. Leading and trailing zeros are padding.
        """
        volume = _trim_to_onset(litres[: np.flatnonzero(litres)[-1] + 1])
        flow = np.diff(volume, prepend=0) / SAMPLING_INTERVAL
        features = _compute_features(volume, flow)

        padding = 0, max(POINT_COUNT - len(volume), 0)
        flow, volume = (
            np.pad(flow[:POINT_COUNT], padding),
            np.pad(volume[:POINT_COUNT], padding, "edge"),
        )
        volume_axis = np.linspace(0, MAX_VOLUME, POINT_COUNT)
        flow_by_volume = np.interp(volume_axis, np.maximum.accumulate(volume), flow, 0, 0)
        return cls(np.array([flow, volume]), flow_by_volume[None], features)

    @property
    def qc_failure(self) -> str | None:
        """Why the spirogram fails quality control, or None if it passes."""
        flow, volume = self.by_time
        for name, values, (low, high) in [
            ("flow", flow, _FLOW_RANGE),
            ("volume", volume, _VOLUME_RANGE),
        ]:
            if values.min() < low or values.max() > high:
                return f"its {name} is out of range"
        return "it is too short" if np.mean(flow != 0) < _MIN_NONZERO_FLOW_PROPORTION else None


def flag_extreme_spirograms(features: pd.DataFrame) -> pd.Series:
    """Flag the spirograms in either tail of FEV1, FVC or PEF. With under 200, none is flagged.

    Args:
        features: A row per spirogram, with the columns `FEATURE_NAMES`.
    """
    ranks = features[["fev1", "fvc", "pef"]].rank()
    tail_size = int(TRIMMED_PROPORTION * len(features))
    return ((ranks <= tail_size) | (ranks > len(features) - tail_size)).any(axis=1)


def _compute_features(volume: FloatArray, flow: FloatArray) -> list[float]:
    fvc, fev1 = volume.max(), volume[min(round(1 / SAMPLING_INTERVAL), len(volume) - 1)]
    first, last = np.argmax(volume >= 0.25 * fvc), np.argmax(volume >= 0.75 * fvc)
    return [fev1, fvc, fev1 / (fvc or np.nan), flow.max(), flow[first : last + 1].mean()]


def _trim_to_onset(litres: FloatArray) -> FloatArray:
    """Return the volumes from the last reading before the exhalation, which becomes 0.

    The paper assumes a baseline of zeros. One that is offset or drifts would shift the first
    second.
    """
    has_offset = len(litres) > 1 and litres[0] > max(litres[1] - litres[0], _BASELINE_TOLERANCE)
    litres = np.append(litres[0] if has_offset else 0.0, litres)
    start, increments = int(np.argmax(litres != litres[0])) - 1, np.diff(litres)
    peak = int(increments.argmax())
    # Spirometry standards define the onset as where the steepest tangent meets the baseline.
    onset = peak - (litres[peak] - litres[0]) / max(increments[peak], 1e-9)
    baseline_end = int(onset - _MAX_HESITATION / SAMPLING_INTERVAL)
    if baseline_end > start:
        baseline_maximum = litres[:baseline_end].max(initial=0)
        start = int(np.flatnonzero(litres[: peak + 1] <= baseline_maximum)[-1])
    return litres[start:] - litres[start]
