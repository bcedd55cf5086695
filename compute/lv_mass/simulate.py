"""Simulated short-axis scans, for the tests and the benchmarks."""

import numpy as np
from scipy import ndimage

from compute.core.arrays import FloatArray
from compute.lv_mass.masks import CAVITY, MYOCARDIUM, SegmentationMask


def simulate_heart(
    rng: np.random.Generator, *, wall: float = 9, size: int = 80, n_slices: int = 7
) -> tuple[FloatArray, SegmentationMask]:
    """Simulate a scan of a left ventricle, and its true segmentation.

    The image also has a right ventricle, other tissue of the same intensities, papillary muscles,
    a bias field and noise.

    Args:
        rng: Draws the geometry and the noise.
        wall: The mean thickness of the myocardium, in mm.
        size: The number of rows and of columns.
        n_slices: The number of slices, which are 10 mm apart.
    """
    pixel_size = rng.uniform(1.6, 2)
    spacing = np.array([10, pixel_size, pixel_size])
    slice_index, rows, columns = np.indices((n_slices, size, size)).astype(float)
    y = (rows - size / 2 + rng.uniform(-8, 8)) * pixel_size
    x = (columns - size / 2 + rng.uniform(-8, 8)) * pixel_size
    angle = np.arctan2(y, x) + rng.uniform(0, 7)
    radius = np.hypot(y, x * rng.uniform(0.9, 1.1))
    inner_radius = rng.uniform(20, 28) * np.sqrt(1 - (slice_index / n_slices) ** 2)
    outer_radius = inner_radius + wall * (1 + 0.2 * np.sin(angle + rng.uniform(0, 7)))
    labels = np.select([radius < inner_radius, radius < outer_radius], [CAVITY, MYOCARDIUM])
    labels = labels.astype(np.uint8)

    texture = ndimage.gaussian_filter(rng.normal(size=labels.shape), (1, 4, 4))
    tissue_class = np.digitize(texture / texture.std(), [-0.7, 0, 1])
    background = np.array([0.05, 0.3, 0.55, 0.9])[tissue_class]
    background[radius < outer_radius + 18 * np.cos(angle).clip(0)] = 0.85  # the right ventricle
    is_papillary = (np.cos(2 * angle) < -0.9) & (np.abs(radius / inner_radius - 0.7) < 0.15)
    is_muscle = is_papillary | (labels == MYOCARDIUM)
    image = np.select([is_muscle, labels == CAVITY], [0.25, 0.9], background)
    image = ndimage.gaussian_filter(image, (0, 0.7, 0.7)) * np.exp(rng.normal(0, 0.003) * x)
    image = np.abs(image + rng.normal(0, 0.05, image.shape)) * rng.uniform(200, 900)
    return image, SegmentationMask(labels, spacing)
