"""A mask is aligned with its image by their NIfTI affines."""

from itertools import permutations, product

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.readers.signals.mri import UnusableScanError, read_mri_scan

VOXELS = np.arange(6 * 6 * 3, dtype=np.int16).reshape(6, 6, 3)
AFFINE = nibabel.affines.from_matvec(
    Rotation.from_euler("xy", [40, 25], degrees=True).as_matrix() * [1.5, 1.5, 8], [10, -20, 30]
)


def save_and_read(image, path):
    nibabel.save(image, path)
    return read_mri_scan(path)


def test_a_mask_in_any_orientation_is_aligned_with_its_image(tmp_path):
    image = nibabel.Nifti1Image(VOXELS, AFFINE)
    scan = save_and_read(image, tmp_path / "image.nii")
    for axes, directions in product(permutations(range(3)), product([1, -1], repeat=3)):
        reoriented = image.as_reoriented(np.column_stack([axes, directions]))
        mask = save_and_read(reoriented, tmp_path / "mask.nii")
        np.testing.assert_array_equal(mask.reorient_to(scan).frames, scan.frames)


@pytest.mark.parametrize(
    "transform",
    [
        nibabel.affines.from_matvec(np.eye(3), [2, 0, 0]),
        nibabel.affines.from_matvec(Rotation.from_euler("z", 10, degrees=True).as_matrix()),
    ],
)
def test_a_shifted_or_rotated_mask_is_rejected(tmp_path, transform):
    scan = save_and_read(nibabel.Nifti1Image(VOXELS, AFFINE), tmp_path / "image.nii")
    mask = save_and_read(nibabel.Nifti1Image(VOXELS, AFFINE @ transform), tmp_path / "mask.nii")
    with pytest.raises(UnusableScanError, match="different voxel grids"):
        mask.reorient_to(scan)


def test_a_mask_without_an_orientation_is_taken_as_stored(tmp_path):
    scan = save_and_read(nibabel.Nifti1Image(VOXELS, AFFINE), tmp_path / "image.nii")
    bare = nibabel.Nifti1Image(VOXELS, None)
    bare.header.set_zooms([1.5, 1.5, 8])
    mask = save_and_read(bare, tmp_path / "mask.nii")
    np.testing.assert_array_equal(mask.reorient_to(scan).frames, scan.frames)
