"""Simulated curves and scans, in the file formats that studies supply."""

import nibabel
import numpy as np
import pandas as pd

from compute.lv_mass.simulate import simulate_heart


def simulate_curve_table(sample_count=120, point_count=24):
    """Return `sample_count` curves in wide format, with `point_count` points in `a` and `b`."""
    rng, x = np.random.default_rng(0), np.linspace(0, 3, point_count)
    phase = rng.normal(size=(sample_count, 1))
    values = np.hstack([np.sin(x + phase), phase * x]) + rng.normal(
        0, 0.05, (sample_count, 2 * point_count)
    )
    names = [f"{channel}_{index}" for channel in "ab" for index in range(point_count)]
    ids = pd.Index([f"SECRET{index:03}" for index in range(sample_count)], name="sample")
    return pd.DataFrame(values, ids, names).round(4)


def write_nifti_scan(path, slices, spacing, unit="mm"):
    """Write a NIfTI file.

    Args:
        path: The file to write. Its directory is created.
        slices: Shape (n_slices, n_rows, n_columns), with a leading axis of frames for a cine.
        spacing: The voxel size along the three spatial axes.
        unit: The unit of `spacing`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(slices.T, np.diag([*spacing[::-1], 1]))
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)


def write_cardiac_scans(directory, sample_count, *, segmented_count, seed=0):
    """Write simulated cardiac scans, and return their true masses in grams by sample ID.

    Args:
        directory: Gets one subdirectory per sample.
        sample_count: The number of scans.
        segmented_count: The number of scans, counted from the first, that get a segmentation.
        seed: Seeds the simulation.
    """
    rng, masses = np.random.default_rng(seed), {}
    for index in range(sample_count):
        image, mask = simulate_heart(rng, wall=rng.uniform(7, 12))
        sample = f"SECRET{index:03}"
        masses[sample] = mask.mass
        write_nifti_scan(directory / sample / "sa.nii", image.astype(np.int16), mask.spacing)
        if index < segmented_count:
            write_nifti_scan(directory / sample / "seg.nii.gz", mask.labels, mask.spacing)
    return pd.Series(masses)
