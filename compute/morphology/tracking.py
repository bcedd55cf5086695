"""Link the detections of one cell across frames, so that each cell is counted once.

A cell can travel many diameters between frames, so its nearest detection is often another cell.
The recording itself shows how cells move: pairs of detections in consecutive frames are compared
with pairs in distant frames, which cannot be one cell. A pair is linked if its displacement and its
change in area are far more common among the former.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # loads `scipy.spatial`, which is slow to import, on first use

from compute.core.arrays import BoolArray, FloatArray, IntArray

MAX_FRAME_GAP = 3  # a track survives two frames without a detection
_MAX_LOG_AREA_CHANGE = 0.25
# The units in which pairs are compared: a change in log area, and a proportion of the diameter.
_LOG_AREA_UNIT = 0.05
_DISPLACEMENT_UNIT = 0.25
_MAX_TRAINING_DETECTIONS = 3000
_DISTANT_LAG_COUNT = 4  # so a fifth of a pair's neighbours are consecutive by chance
_NEIGHBOR_COUNT = 16
_MIN_VOTES_TO_LINK = 8  # a density ratio of 4
_MIN_VOTES_TO_TRACK = 14  # reached by chance by about one pair in 10^8


@dataclass(frozen=True)
class _MotionModel:
    """A nearest-neighbour classifier of changes in (x, y, log area) from one frame to the next.

    Attributes:
        tree: The changes of the training pairs.
        is_consecutive: Whether each training pair is from consecutive frames.
        center: The centre of a box that holds the changes of one cell.
        half_width: That box's half width.
    """

    tree: "scipy.spatial.KDTree"
    is_consecutive: BoolArray
    center: FloatArray
    half_width: FloatArray


def assign_tracks(objects: pd.DataFrame, n_frames: int) -> IntArray:
    """Return a track number for each detection. Detections of one cell share a number.

    Nothing is linked unless about 15 pairs of detections show that cells recur.

    Args:
        objects: The columns `frame`, `x`, `y` and `area`, in one unit of length.
        n_frames: The recording's length.
    """
    tracks = np.arange(len(objects))
    if len(objects) < _NEIGHBOR_COUNT:
        return tracks
    frames = objects["frame"].to_numpy(int)
    length_unit = _DISPLACEMENT_UNIT * 2 * np.sqrt(objects["area"].median() / np.pi)
    points = np.column_stack(
        [objects[["x", "y"]] / length_unit, np.log(objects["area"]) / _LOG_AREA_UNIT]
    )
    model = _fit_motion_model(frames, points, n_frames)
    if model is None:
        return tracks
    predecessors = _link_detections(model, frames, points)
    for index in np.argsort(frames, kind="stable"):
        if predecessors[index] >= 0:
            tracks[index] = tracks[predecessors[index]]
    return tracks


def flag_repeated_detections(objects: pd.DataFrame, n_frames: int) -> BoolArray:
    """Flag every detection of a cell except the one with its median area.

    Args:
        objects: As for `assign_tracks`.
        n_frames: The recording's length.
    """
    tracks = assign_tracks(objects, n_frames)
    areas = pd.Series(objects["area"].to_numpy()).groupby(tracks)
    # Of two middle detections, odd tracks take the larger, so that sizes are unbiased.
    kept_ranks = (areas.transform("size") + 1 + tracks % 2) // 2
    return (areas.rank(method="first") != kept_ranks).to_numpy()


def _find_pairs(
    source_frames: IntArray,
    source_points: FloatArray,
    target_frames: IntArray,
    target_points: FloatArray,
    half_width: FloatArray,
) -> tuple[IntArray, IntArray]:
    """Return the source and target indices of pairs in one frame and within `half_width`."""
    sources = scipy.spatial.KDTree(np.column_stack([2 * source_frames, source_points / half_width]))
    targets = scipy.spatial.KDTree(np.column_stack([2 * target_frames, target_points / half_width]))
    pairs = sources.sparse_distance_matrix(targets, 1, np.inf, output_type="ndarray")
    return pairs["i"], pairs["j"]


def _fit_motion_model(frames: IntArray, points: FloatArray, n_frames: int) -> _MotionModel | None:
    """Return the model, or None if consecutive frames are no more alike than distant ones."""
    sample = np.arange(0, len(frames), len(frames) // _MAX_TRAINING_DETECTIONS + 1)
    area_tolerance = _MAX_LOG_AREA_CHANGE / _LOG_AREA_UNIT
    any_position = np.array([np.inf, np.inf, area_tolerance])
    distant_lags = np.linspace(0, n_frames, _DISTANT_LAG_COUNT + 2)[1:-1].astype(int)
    changes_by_lag = []
    for lag in (1, *distant_lags):
        sources, targets = _find_pairs(
            (frames[sample] + lag) % n_frames,
            points[sample],
            frames % n_frames,
            points,
            any_position,
        )
        changes_by_lag.append(points[targets] - points[sample[sources]])
    consecutive, changes = changes_by_lag[0], np.vstack(changes_by_lag)
    if len(consecutive) < _MIN_VOTES_TO_TRACK or len(changes) < _NEIGHBOR_COUNT:
        return None
    tree, is_consecutive = scipy.spatial.KDTree(changes), np.arange(len(changes)) < len(consecutive)
    votes = is_consecutive[tree.query(consecutive, _NEIGHBOR_COUNT)[1]].sum(axis=1)
    if votes.max() < _MIN_VOTES_TO_TRACK:
        return None
    typical = consecutive[votes >= _MIN_VOTES_TO_TRACK, :2]
    low, high = typical.min(axis=0), typical.max(axis=0)
    margin = 1 + (high - low) / 2
    center, half_width = (low + high) / 2, (high - low) / 2 + margin
    return _MotionModel(
        tree, is_consecutive, np.append(center, 0), np.append(half_width, area_tolerance)
    )


def _link_detections(model: _MotionModel, frames: IntArray, points: FloatArray) -> IntArray:
    """Return each detection's predecessor or -1, taking the likeliest and shortest links first."""
    predecessors, has_successor = np.full(len(frames), -1), np.zeros(len(frames), bool)
    for gap in range(1, MAX_FRAME_GAP + 1):
        ends, starts = np.flatnonzero(~has_successor), np.flatnonzero(predecessors < 0)
        scale = np.array([gap, gap, 1])
        end_indices, start_indices = _find_pairs(
            frames[ends] + gap,
            points[ends] + scale * model.center,
            frames[starts],
            points[starts],
            scale * model.half_width,
        )
        sources, targets = ends[end_indices], starts[start_indices]
        changes = (points[targets] - points[sources]) / scale
        distances, neighbors = model.tree.query(changes, _NEIGHBOR_COUNT)
        votes = model.is_consecutive[neighbors].sum(axis=1)
        order = np.lexsort([distances[:, -1], -votes])
        order = order[votes[order] >= _MIN_VOTES_TO_LINK]
        for source, target in zip(sources[order], targets[order], strict=True):
            if not has_successor[source] and predecessors[target] < 0:
                predecessors[target], has_successor[source] = source, True
    return predecessors
