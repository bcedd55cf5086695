"""Segmentation of bright-field frames into sub-pixel outlines, and their features in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compute.core.arrays import FloatArray
from compute.core.compiled import kernel

Float32Image = NDArray[np.float32]
Outline = NDArray[np.float32]  # (x, y) points, shape (n_points, 2)
OBJECT_COLUMNS = (
    *("frame", "x", "y", "area", "major", "minor"),
    *("solidity", "roundness_error", "circularity", "peaks"),
)
# In pixels:
SMOOTHING_SD = 1.0
MIN_OBJECT_AREA = 20
BORDER_MARGIN = 2
# In standard deviations (SD) of the smoothed noise:
_DARK_THRESHOLD = 8.0
_WEAK_EDGE_THRESHOLD = 2.5
_STRONG_EDGE_THRESHOLD = 5.0
_PEAK_THRESHOLD = 6.0
_INTEGER_GAIN = 4.0  # applied before rounding to the integers that the Canny detector takes
_SOBEL_GAIN = 8
_MIN_NOISE_PROPORTION = 0.004  # of the greatest contrast, for a camera that shows no noise
_MAD_TO_SD = 1.4826
# The search for the steepest gradient along an outline's normal, in pixels:
_SEARCH_INWARD = 4.0
_SEARCH_OUTWARD = 2.0
_SEARCH_STEP = 0.5


@dataclass(frozen=True)
class ImageBackground:
    """The static background of a recording.

    Attributes:
        image: Shape (height, width).
        noise_sd: The SD of the noise in a smoothed frame.
        polarity: 1 if cells are darker than the background, and -1 if they are lighter.
    """

    image: Float32Image
    noise_sd: float
    polarity: float

    @classmethod
    def from_frames(cls, frames: np.ndarray, *, dark_cells: bool = True) -> "ImageBackground":
        """Estimate the background and the noise.

        Args:
            frames: Shape (n_frames, height, width).
            dark_cells: Whether cells are darker than the background.
        """
        image, polarity = _estimate_pixel_modes(frames), 1 if dark_cells else -1
        residuals = cls(image, 1, polarity).correct_frames(frames[:: len(frames) // 16 + 1])
        noise_sd = _MAD_TO_SD * float(np.median(np.abs(residuals)))
        contrast = np.quantile([np.ptp(frame - image) for frame in frames], 0.98)
        return cls(image, max(noise_sd, _MIN_NOISE_PROPORTION * float(contrast), 1e-6), polarity)

    def correct_frames(self, frames: np.ndarray) -> Float32Image:
        """Subtract the background and each frame's flicker, then smooth.

        Args:
            frames: Shape (n_frames, height, width).

        Returns:
            One image of shape (n_frames * height, width), in noise SDs, with cells negative.
        """
        residuals = frames - self.image
        residuals -= np.median(residuals[:, ::3, ::7], axis=(1, 2), keepdims=True)
        stacked = residuals.reshape(-1, residuals.shape[2]).astype(np.float32, copy=False)
        scale = np.float32(self.polarity / self.noise_sd)
        return cv2.GaussianBlur(stacked, (0, 0), SMOOTHING_SD) * scale


def find_objects(
    frames: np.ndarray, background: ImageBackground
) -> tuple[pd.DataFrame, list[Outline]]:
    """Find and measure the objects that do not touch their frame's border.

    Args:
        frames: Shape (n_frames, height, width).
        background: The recording's background.

    Returns:
        A row of `OBJECT_COLUMNS` per object, and each object's outline.
    """
    _, height, width = frames.shape
    stacked = background.correct_frames(frames)
    rows, outlines = [], []
    contours, _ = cv2.findContours(
        _segment_image(stacked), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    for contour in reversed(contours):
        left, stacked_top, box_width, box_height = cv2.boundingRect(contour)
        frame_index, top = divmod(stacked_top, height)
        margin = min(left, top, width - left - box_width, height - top - box_height)
        if (
            margin < BORDER_MARGIN
            or box_width * box_height < MIN_OBJECT_AREA
            or cv2.contourArea(contour) < MIN_OBJECT_AREA
        ):
            continue
        frame = stacked[frame_index * height : (frame_index + 1) * height]
        outline = _refine_outline(frame, contour[:, 0] - np.array([0, frame_index * height]))
        patch = frame[top : top + box_height, left : left + box_width]
        if features := _measure_outline(outline, patch, (left, top)):
            rows.append((frame_index, *features))
            outlines.append(outline)
    values = np.reshape(rows, (-1, len(OBJECT_COLUMNS)))
    return pd.DataFrame(values, columns=OBJECT_COLUMNS), outlines


def _estimate_pixel_modes(frames: np.ndarray) -> Float32Image:
    """Estimate each pixel's mode as the mean of the shortest interval with half of its values."""
    half_size, modes = len(frames) // 2 + 1, np.empty(frames.shape[1:], np.float32)
    for row in range(len(modes)):
        ordered = np.sort(frames[:, row].astype(np.float32), axis=0)
        widths = ordered[half_size - 1 :] - ordered[: len(frames) - half_size + 1]
        indices = widths.argmin(axis=0) + np.arange(half_size)[:, None]
        modes[row] = np.take_along_axis(ordered, indices, 0).mean(axis=0)
    return modes


def _segment_image(image: Float32Image) -> np.ndarray:
    """Return a mask of dark pixels and adjacent edges, which excludes a halo's outer edge."""
    integers = cv2.multiply(image, _INTEGER_GAIN, dtype=cv2.CV_16S)
    dx, dy = cv2.Sobel(integers, cv2.CV_16S, 1, 0), cv2.Sobel(integers, cv2.CV_16S, 0, 1)
    gain = _SOBEL_GAIN * _INTEGER_GAIN
    edges = cv2.Canny(
        dx, dy, gain * _WEAK_EDGE_THRESHOLD, gain * _STRONG_EDGE_THRESHOLD, L2gradient=True
    )
    dark, square = cv2.compare(image, -_DARK_THRESHOLD, cv2.CMP_LT), np.ones((3, 3), np.uint8)
    return cv2.morphologyEx(dark | (edges & cv2.dilate(dark, square)), cv2.MORPH_CLOSE, square)


def _measure_outline(
    outline: Outline, patch: Float32Image, patch_origin: tuple[int, int]
) -> tuple[float, ...] | None:
    """Return the `OBJECT_COLUMNS` after `frame`, or None if the outline is too small."""
    moments = cv2.moments(outline)
    area = moments["m00"]
    if area < MIN_OBJECT_AREA / 2:
        return None
    x, y = moments["m10"] / area, moments["m01"] / area
    mean_moment = (moments["mu20"] + moments["mu02"]) / 2
    anisotropy = np.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])
    major = 4 * (max(mean_moment + anisotropy, 0) / area) ** 0.5
    minor = 4 * (max(mean_moment - anisotropy, 0) / area) ** 0.5
    radii = np.hypot(outline[:, 0] - x, outline[:, 1] - y)
    roundness_error = radii.std() / radii.mean()
    solidity = min(area / cv2.contourArea(cv2.convexHull(outline)), 1)
    circularity = 4 * np.pi * area / cv2.arcLength(outline, True) ** 2
    is_inside = np.zeros(patch.shape, np.uint8)
    cv2.fillPoly(is_inside, [np.rint(outline - patch_origin).astype(np.int32)], 1)
    peak_count = _count_peaks(patch, is_inside)
    return x, y, area, major, minor, solidity, roundness_error, circularity, peak_count


@kernel
def _count_peaks(patch: Float32Image, is_inside: np.ndarray) -> int:
    """Count the pixels that are the maximum of their 5 x 5 window, and well above its mean."""
    count = 0
    for y in range(2, patch.shape[0] - 2):
        for x in range(2, patch.shape[1] - 2):
            value = patch[y, x]
            if is_inside[y, x] and value >= max(
                patch[y - 1, x], patch[y + 1, x], patch[y, x - 1], patch[y, x + 1]
            ):
                window = patch[y - 2 : y + 3, x - 2 : x + 3]
                if value >= window.max() and value - window.mean() >= _PEAK_THRESHOLD / 2:
                    count += 1
    return count


@kernel
def _smooth_circularly(values: FloatArray, radius: int) -> FloatArray:
    """Smooth the values along a closed curve with a triangular kernel."""
    sums = np.zeros_like(values)
    for index in range(len(values)):
        for offset in range(-radius, radius + 1):
            sums[index] += values[(index + offset) % len(values)] * (radius + 1 - abs(offset))
    return sums / (radius + 1) ** 2


@kernel
def _interpolate_bilinear(image: Float32Image, x: float, y: float) -> float:
    x, y = min(max(x, 0), image.shape[1] - 1.001), min(max(y, 0), image.shape[0] - 1.001)
    left, top = int(x), int(y)
    upper = image[top, left] + (x - left) * (image[top, left + 1] - image[top, left])
    lower = image[top + 1, left] + (x - left) * (image[top + 1, left + 1] - image[top + 1, left])
    return upper + (y - top) * (lower - upper)


@kernel
def _find_edge_offset(
    image: Float32Image, x: float, y: float, normal_x: float, normal_y: float, offsets: FloatArray
) -> float:
    """Return the distance along the outward normal to where the intensity rises fastest."""
    profile = np.empty(len(offsets))
    inward_shift, steepest, gradient = -3.0, 0, profile[2:]
    while steepest <= 2 and inward_shift < 9:  # a blurred edge is steepest well inside the mask
        inward_shift += 3
        for index, offset in enumerate(offsets):
            distance = offset - inward_shift
            profile[index] = _interpolate_bilinear(
                image, x + distance * normal_x, y + distance * normal_y
            )
        gradient = profile[2:] - profile[:-2]
        steepest = 1 + int(gradient[1:-1].argmax())
    # The centroid of the top of the peak is less noisy than the position of its maximum.
    start, stop = max(steepest - 3, 0), min(steepest + 4, len(gradient))
    weights = np.maximum(gradient[start:stop] - 0.6 * gradient[steepest], 0)
    centroid = 0.0
    if weights.sum() > 0:
        centroid = (weights * offsets[start + 1 : stop + 1]).sum() / weights.sum()
    return centroid - inward_shift


@kernel
def _refine_outline(image: Float32Image, contour: np.ndarray) -> Outline:
    """Move each point of an integer contour along its normal, to the sub-pixel edge."""
    xs, ys = _smooth_circularly(contour[:, 0] * 1.0, 3), _smooth_circularly(contour[:, 1] * 1.0, 3)
    n_points = len(xs)
    offsets = np.arange(
        -_SEARCH_INWARD - 2 * _SEARCH_STEP, _SEARCH_OUTWARD + 2.5 * _SEARCH_STEP, _SEARCH_STEP
    )
    orientation = np.sign(np.sum(xs * np.roll(ys, -1) - ys * np.roll(xs, -1)))
    normals, shifts = np.empty((n_points, 2)), np.empty(n_points)
    for index in range(n_points):
        ahead, behind = (index + 2) % n_points, index - 2
        dx, dy = xs[ahead] - xs[behind], ys[ahead] - ys[behind]
        length = max(np.hypot(dx, dy), 1e-6)
        normal_x, normal_y = orientation * dy / length, -orientation * dx / length
        normals[index] = normal_x, normal_y
        shifts[index] = _find_edge_offset(image, xs[index], ys[index], normal_x, normal_y, offsets)
    shifts, outline = _smooth_circularly(shifts, 3), np.empty((n_points, 2), np.float32)
    outline[:, 0], outline[:, 1] = xs + shifts * normals[:, 0], ys + shifts * normals[:, 1]
    return outline
