"""Measurement and gating of every object in one recording, in batches of frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import cv2
import numpy as np
import pandas as pd

from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.morphology.gates import KEPT, REPEAT, GateThresholds, flag_stuck_objects
from compute.morphology.outlines import ImageBackground, Outline, find_objects
from compute.morphology.tracking import flag_repeated_detections

MIN_FRAMES = 5
EXAMPLES_PER_OUTCOME = 6
_MAX_BACKGROUND_FRAMES = 256
_MAX_BACKGROUND_BYTES = 1 << 28
_BATCH_PIXELS = 1 << 23
_MIN_BATCH_FRAMES = 16
_THUMBNAIL_SIZE = 120  # pixels
_SCALE_STRIP_HEIGHT = 16  # pixels
_MAX_SCALE_BAR_PIXELS = 60
_KEPT_COLOR, _REJECTED_COLOR = (209, 143, 61), (30, 138, 224)  # blue and orange, as BGR


@dataclass(frozen=True)
class MeasuredRecording:
    """The objects found in one recording.

    Attributes:
        n_frames: The recording's length.
        objects: A row per detection, with its features in µm and its `outcome`: `REPEAT`, or the
            result of gating.
        gallery: A few such rows for each outcome, with a PNG thumbnail in `picture`.
    """

    n_frames: int
    objects: pd.DataFrame
    gallery: pd.DataFrame


def measure_recording(
    read_frames: Callable[[], Iterable[np.ndarray]],
    pixel_size: float,
    gates: GateThresholds | None = None,
    *,
    dark_cells: bool = True,
    runner: Runner | None = None,
) -> MeasuredRecording:
    """Find, measure, track and gate the objects in a bright-field recording.

    Args:
        read_frames: Returns the frames, each of shape (height, width). It is called twice: for the
            background, and for the cells.
        pixel_size: In µm.
        gates: The thresholds for a single cell. The defaults are the paper's.
        dark_cells: Whether cells are darker than the background.
        runner: Measures batches of frames in parallel.

    Raises:
        UntestableError: If there are under `MIN_FRAMES` frames.
    """
    background_frames, n_frames = _subsample_frames(read_frames())
    if n_frames < MIN_FRAMES:
        raise UntestableError(f"it has {n_frames} frame(s), and a background needs {MIN_FRAMES}")
    background = ImageBackground.from_frames(background_frames, dark_cells=dark_cells)
    batch_size = max(_BATCH_PIXELS // background.image.size, _MIN_BATCH_FRAMES)
    batches = _iter_batches(read_frames(), n_frames, batch_size)
    measure_batch = partial(_measure_batch, background, pixel_size, gates or GateThresholds())
    object_tables, gallery, rng = [], pd.DataFrame(), np.random.default_rng(0)
    for objects, examples in (runner or Runner()).map_stream(measure_batch, batches):
        object_tables.append(objects)
        gallery = pd.concat([gallery, examples.assign(draw=rng.random(len(examples)))])
        gallery = gallery.sort_values("draw").groupby("outcome").head(EXAMPLES_PER_OUTCOME)
    objects = pd.concat(object_tables, ignore_index=True)
    moving = objects[~objects["is_stuck"]]
    objects.loc[moving.index[flag_repeated_detections(moving, n_frames)], "outcome"] = REPEAT
    return MeasuredRecording(n_frames, objects, gallery)


def _subsample_frames(frames: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
    """Return evenly spaced frames from a stream of unknown length, and that length."""
    sample, stride, n_frames = [], 1, 0
    for n_frames, frame in enumerate(frames, start=1):
        if (n_frames - 1) % stride == 0:
            sample.append(frame.copy())
        capacity = min(_MAX_BACKGROUND_FRAMES, max(_MAX_BACKGROUND_BYTES // frame.nbytes, 32))
        if len(sample) >= capacity:
            sample, stride = sample[::2], 2 * stride
    return np.array(sample), n_frames


def _iter_batches(
    frames: Iterable[np.ndarray], n_frames: int, max_size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (first index, frames) in equal sizes, so none is too short to detect a stuck cell."""
    stream, boundaries = iter(frames), np.linspace(0, n_frames, n_frames // max_size + 2)
    for start, stop in pairwise(boundaries.astype(int)):
        yield start, np.array(list(islice(stream, stop - start)))


def _measure_batch(
    background: ImageBackground,
    pixel_size: float,
    gates: GateThresholds,
    batch: tuple[int, np.ndarray],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a batch's objects, and examples of each outcome with thumbnails."""
    start, frames = batch
    objects, outlines = find_objects(frames, background)
    objects = objects.assign(
        is_stuck=flag_stuck_objects(objects),
        peak_density=objects["peaks"] / objects["area"],
        area=objects["area"] * pixel_size**2,
        diameter=2 * np.sqrt(objects["area"] / np.pi) * pixel_size,
        **{name: objects[name] * pixel_size for name in ("x", "y", "major", "minor")},
    )
    objects["outcome"] = gates.classify_objects(objects)
    examples = objects.groupby("outcome").head(1 if start else EXAMPLES_PER_OUTCOME)
    thumbnails = [
        _render_thumbnail(frames[int(frame)], outlines[index], outcome == KEPT, pixel_size)
        for index, frame, outcome in examples[["frame", "outcome"]].itertuples()
    ]
    objects["frame"] += start + 1
    return objects, objects.loc[examples.index].assign(picture=thumbnails)


def _render_thumbnail(
    frame: np.ndarray, outline: Outline, is_kept: bool, pixel_size: float
) -> bytes:
    center = (outline.min(axis=0) + outline.max(axis=0)) / 2
    zoom = _THUMBNAIL_SIZE / (np.ptp(outline, axis=0).max() + 16)
    shift = _THUMBNAIL_SIZE / 2 - zoom * center
    transform = np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]]])
    size = _THUMBNAIL_SIZE, _THUMBNAIL_SIZE
    crop = cv2.warpAffine(
        frame.astype(np.float32), transform, size, borderMode=cv2.BORDER_REPLICATE
    )
    gray = cv2.normalize(crop, None, 20, 235, cv2.NORM_MINMAX, cv2.CV_8U)
    thumbnail = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    points = np.rint(16 * (outline * zoom + shift)).astype(np.int32)  # with 4 fractional bits
    color = _KEPT_COLOR if is_kept else _REJECTED_COLOR
    cv2.polylines(thumbnail, [points], True, color, 1, cv2.LINE_AA, 4)
    return cv2.imencode(".png", _append_scale_bar(thumbnail, pixel_size / zoom))[1].tobytes()


def _append_scale_bar(thumbnail: np.ndarray, micrometres_per_pixel: float) -> np.ndarray:
    """Add a strip with a scale bar of 1, 2 or 5 times a power of ten, below a BGR image."""
    max_length = _MAX_SCALE_BAR_PIXELS * micrometres_per_pixel
    power = 10 ** np.floor(np.log10(max_length))
    length = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= max_length)
    end = 4 + round(length / micrometres_per_pixel)
    strip = np.zeros((_SCALE_STRIP_HEIGHT, thumbnail.shape[1], 3), np.uint8)
    strip[7:10, 4:end] = 255
    font = cv2.FontFace("sans")
    cv2.putText(strip, f"{length:g} µm", (end + 5, 12), (255, 255, 255), font, 12)
    return np.vstack([thumbnail, strip])
