"""Measurement and quality control of left ventricular segmentation masks."""

from dataclasses import dataclass

import numpy as np
import scipy  # loads `scipy.ndimage`, which is slow to import, on first use

from compute.core.arrays import BoolArray, ByteArray, FloatArray

CAVITY, MYOCARDIUM = 1, 2  # voxel labels; the background is 0
MYOCARDIAL_DENSITY = 1.05  # g/mL
MIN_SLICES = 5
# A value outside these ranges indicates a wrong voxel size.
MASS_RANGE = (10, 700)  # grams
LENGTH_RANGE = (30, 180)  # mm
_MAX_OPEN_RIM_PROPORTION = 0.1
_MAX_OPEN_END_SLICES = 2  # at either end, because the wall ends at the valves
_MAX_STRAY_PROPORTION = 0.05
_IN_PLANE_STRUCTURE = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]], bool)


@dataclass(frozen=True)
class SegmentationMask:
    """A segmentation of the left ventricle.

    Attributes:
        labels: 0, `CAVITY` or `MYOCARDIUM`, shape (n_slices, n_rows, n_columns).
        spacing: The voxel size along each axis, in mm.
    """

    labels: ByteArray
    spacing: FloatArray

    @property
    def volume(self) -> float:
        """The cavity's volume, in mL."""
        return self._compute_volume(CAVITY)

    @property
    def mass(self) -> float:
        """The myocardial mass, in grams."""
        return MYOCARDIAL_DENSITY * self._compute_volume(MYOCARDIUM)

    @property
    def qc_failure(self) -> str | None:
        """Why the mask fails quality control, or None if it passes."""
        if not (self.volume and self.mass):
            return "it lacks the cavity or the myocardium"
        is_heart = self.labels > 0
        slices = np.flatnonzero(is_heart.any(axis=(1, 2)))
        if len(slices) < MIN_SLICES:
            return f"it covers under {MIN_SLICES} slices"
        if len(slices) <= np.ptp(slices):
            return "a slice is missing from it"
        if is_heart[:, [0, -1]].any() or is_heart[:, :, [0, -1]].any():
            return "it reaches the edge of the image"
        cropped = self.labels[scipy.ndimage.find_objects(is_heart.astype(np.uint8))[0]]
        cropped = np.pad(cropped, [(0, 0), (1, 1), (1, 1)])
        if (
            select_largest_component(cropped > 0).sum()
            < (1 - _MAX_STRAY_PROPORTION) * is_heart.sum()
        ):
            return "it is in several pieces"
        if shape_defect := _find_shape_defect(cropped):
            return shape_defect
        has_plausible_mass = MASS_RANGE[0] <= self.mass <= MASS_RANGE[1]
        has_plausible_length = LENGTH_RANGE[0] <= len(slices) * self.spacing[0] <= LENGTH_RANGE[1]
        if not (has_plausible_mass and has_plausible_length):
            return "its size is not a human heart's: check the voxel size"
        return None

    def compute_dice(self, other: "SegmentationMask", label: int) -> float:
        """Compute the Dice coefficient between two masks.

        Args:
            other: A mask on the same grid.
            label: `CAVITY` or `MYOCARDIUM`.
        """
        in_self, in_other = self.labels == label, other.labels == label
        return float(2 * np.sum(in_self & in_other) / max(in_self.sum() + in_other.sum(), 1))

    def _compute_volume(self, label: int) -> float:
        return float(np.count_nonzero(self.labels == label) * self.spacing.prod() / 1000)


@dataclass(frozen=True)
class LabelledScan:
    """A scan and its reference segmentation, on the same grid."""

    image: FloatArray
    mask: SegmentationMask


def find_end_diastole(frames: ByteArray) -> int:
    """Return the index of the frame with the largest cavity.

    Args:
        frames: Voxel labels, shape (n_frames, n_slices, n_rows, n_columns).
    """
    return int(np.argmax([np.count_nonzero(labels == CAVITY) for labels in frames]))


def select_largest_component(is_foreground: BoolArray) -> BoolArray:
    """Return the largest connected component of the voxels that `is_foreground` marks."""
    components, _ = scipy.ndimage.label(is_foreground)
    largest = np.bincount(components[is_foreground], minlength=1).argmax()
    return is_foreground & (components == largest)


def compute_body_surface_area(height_cm: FloatArray, weight_kg: FloatArray) -> FloatArray:
    """Compute the body surface area in m² from `height_cm` and `weight_kg` (Du Bois formula)."""
    return 0.007184 * height_cm**0.725 * weight_kg**0.425


def _find_shape_defect(labels: ByteArray) -> str | None:
    """Check the slices that hold the heart, which must have a border of background."""
    is_cavity, is_heart = labels == CAVITY, labels > 0
    if not _is_cavity_enclosed(is_cavity, is_heart):
        return "the myocardium does not enclose the cavity"
    cavity_areas, wall_areas = is_cavity.sum(axis=(1, 2)), (labels == MYOCARDIUM).sum(axis=(1, 2))
    hole_size = np.sum(scipy.ndimage.binary_fill_holes(is_heart, _IN_PLANE_STRUCTURE) & ~is_heart)
    solid_slices = np.flatnonzero(cavity_areas == 0)
    if (
        hole_size > _MAX_STRAY_PROPORTION * cavity_areas.sum()
        or len(solid_slices) > _MAX_OPEN_END_SLICES
        or (wall_areas[solid_slices] > wall_areas[cavity_areas > 0].max()).any()
    ):
        return "the cavity is missing from part of it"
    for areas, max_ratio in [(cavity_areas, 2), (wall_areas, 1.6)]:
        smaller_neighbor, larger_neighbor = np.sort([areas[:-2], areas[2:]], axis=0)
        interior = areas[1:-1]
        if ((2 * interior < smaller_neighbor) | (interior > max_ratio * larger_neighbor)).any():
            return "one slice is far from the size of its neighbours"
    return None


def _is_cavity_enclosed(is_cavity: BoolArray, is_heart: BoolArray) -> bool:
    rim = scipy.ndimage.binary_dilation(is_cavity, _IN_PLANE_STRUCTURE) & ~is_cavity
    open_proportions = (rim & ~is_heart).sum(axis=(1, 2)) / rim.sum(axis=(1, 2)).clip(1)
    is_open = open_proportions > _MAX_OPEN_RIM_PROPORTION
    return not (
        is_open[_MAX_OPEN_END_SLICES:-_MAX_OPEN_END_SLICES].any()
        or is_open.sum() > _MAX_OPEN_END_SLICES + 1
        or open_proportions.max() > 0.75
    )
