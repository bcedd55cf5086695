"""Gating of detected objects, to keep the single, moving cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # loads `scipy.spatial`, which is slow to import, on first use

from compute.core.arrays import BoolArray

KEPT = "kept"
REPEAT = "repeat"  # a further detection of an object that is counted in another frame
GATE_NAMES = ("stuck", "clump", "shape", "debris")
CLUMP_BOUNDARY = (
    (0.9, 0.0),
    (0.9, 3.2),
    (0.934, 8.26),
    (1.0, 28.0),
)  # (solidity, maximum peak count)
MIN_AXES_BY_OUTLET = {
    "top": (15.0, 12.0),
    "bottom": (12.0, 10.0),
}  # (major, minor) in µm, by outlet
_GATED_COLUMNS = [
    "is_stuck",
    "solidity",
    "peaks",
    "roundness_error",
    "circularity",
    "major",
    "minor",
]
# A stuck cell is detected at least this often within the three tolerances below.
_MIN_STUCK_DETECTIONS = 4
_FRAME_TOLERANCE = 10
_PIXEL_TOLERANCE = 1.0
_LOG_AREA_TOLERANCE = 0.1


@dataclass(frozen=True)
class GateThresholds:
    """The thresholds that an object must meet. The defaults are the paper's.

    Attributes:
        clumps: Vertices (solidity, maximum peak count) of the boundary between cells and clumps.
            An empty sequence disables that gate.
        max_roundness_error: The largest coefficient of variation of the contour's radius.
        min_circularity: The smallest 4π * area / perimeter².
        min_major: The shortest major axis, in µm.
        min_minor: The shortest minor axis, in µm.
    """

    clumps: Sequence[Sequence[float]] = CLUMP_BOUNDARY
    max_roundness_error: float = 0.3
    min_circularity: float = 0.6
    min_major: float = MIN_AXES_BY_OUTLET["bottom"][0]
    min_minor: float = MIN_AXES_BY_OUTLET["bottom"][1]

    def classify_objects(self, objects: pd.DataFrame) -> np.ndarray:
        """Label each object with `KEPT`, or with the first of `GATE_NAMES` that it fails.

        Args:
            objects: A row of features per object. An absent feature fails no gate.
        """
        features = objects.reindex(columns=_GATED_COLUMNS)
        is_clump = np.zeros(len(features), bool)
        if self.clumps:
            solidities, peak_limits = np.array(sorted(map(tuple, self.clumps))).T
            max_peaks = np.interp(features["solidity"], solidities, peak_limits)
            is_clump = (features["solidity"] < solidities[0]) | (features["peaks"] > max_peaks)
        is_irregular = features["roundness_error"] > self.max_roundness_error
        is_misshapen = is_irregular | (features["circularity"] < self.min_circularity)
        is_debris = (features["major"] < self.min_major) | (features["minor"] < self.min_minor)
        failures = [features["is_stuck"] == 1, is_clump, is_misshapen, is_debris]
        return np.select(failures, GATE_NAMES, KEPT)


def flag_stuck_objects(objects: pd.DataFrame) -> BoolArray:
    """Flag the objects that recur at the same position and size in nearby frames.

    Args:
        objects: The columns `frame`, and `x`, `y` and `area` in pixels.
    """
    points = objects[["frame", "x", "y"]].assign(log_area=np.log(objects["area"])).to_numpy()
    points = points / [_FRAME_TOLERANCE, _PIXEL_TOLERANCE, _PIXEL_TOLERANCE, _LOG_AREA_TOLERANCE]
    detection_counts = scipy.spatial.KDTree(points).query_ball_point(
        points, 1, np.inf, return_length=True
    )
    return detection_counts >= _MIN_STUCK_DETECTIONS
