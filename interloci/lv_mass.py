"""Left ventricular (LV) mass from a segmentation, on arrays."""

import numpy as np
from numpy.typing import ArrayLike

from compute.core.errors import UntestableError
from compute.lv_mass.masks import SegmentationMask


def measure_lv_mass(labels: ArrayLike, spacing_mm: ArrayLike) -> float:
    """Return the LV myocardial mass in grams, from an end-diastolic short-axis segmentation.

    Args:
        labels: Shape (n_slices, n_rows, n_columns): 1 for the cavity, 2 for the myocardium, and
            any other value elsewhere.
        spacing_mm: The voxel size along those three axes.

    Raises:
        UntestableError: If the segmentation fails the `lv_mass` section's quality control.
    """
    voxels, spacing = np.asarray(labels), np.asarray(spacing_mm, float)
    if voxels.ndim != 3 or spacing.shape != (3,):
        raise ValueError(
            f"`labels` has shape {voxels.shape} and `spacing_mm` {spacing.shape}. Give three axes."
        )
    mask = SegmentationMask(np.where(np.isin(voxels, (1, 2)), voxels, 0).astype(np.uint8), spacing)
    if mask.qc_failure:
        raise UntestableError(f"The segmentation is rejected: {mask.qc_failure}.")
    return float(mask.mass)
