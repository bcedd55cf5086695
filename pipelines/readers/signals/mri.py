"""MRI scans and their segmentations, as one NIfTI file of each per sample."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import field_validator

from compute.core.arrays import FloatArray
from pipelines.readers.files import FileSpec, InputFile
from pipelines.readers.path_patterns import match_path_pattern

SAMPLE_PLACEHOLDER = "{sample}"
MAX_VOXELS = 1 << 29

_MILLIMETRES_PER_UNIT = {"meter": 1000, "micron": 0.001}
_MIN_SPACING_MM, _MAX_SPACING_MM = 0.1, 50
_MAX_GRID_DIFFERENCE = 0.01  # relative to the voxel size
_MAX_SHIFT_VOXELS = 0.5


class PerSampleFile(FileSpec):
    """A path pattern in which `{sample}` stands for each sample ID."""

    @field_validator("file")
    @classmethod
    def _require_placeholder(cls, path: str) -> str:
        if SAMPLE_PLACEHOLDER not in path:
            raise ValueError(
                f"Put {SAMPLE_PLACEHOLDER} where the ID goes, as in "
                f'"mri/{SAMPLE_PLACEHOLDER}/sa.nii.gz"'
            )
        return path

    def find_paths(self, study_directory: Path) -> dict[str, Path]:
        """Return the existing paths that match the pattern, by sample ID.

        Args:
            study_directory: The directory that a relative pattern starts from.
        """
        return match_path_pattern(self.resolve_file(study_directory).path, SAMPLE_PLACEHOLDER)

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the files as one input, because their names hold IDs and a run's inputs are public.

        Args:
            study_directory: The directory that a relative pattern starts from.
        """
        pattern = self.resolve_file(study_directory).path
        return [InputFile(pattern, self.file, self, self.find_paths(study_directory))]


class UnusableScanError(Exception):
    """A scan cannot be used. The message gives the reason, but not the file name."""


@dataclass(frozen=True)
class MriScan:
    """An image or a segmentation.

    Attributes:
        frames: The voxels, shape (n_frames, n_slices, n_rows, n_columns).
        spacing: The voxel size in mm along the last three axes, shape (3,).
        affine: The matrix from (slice, row, column, 1) to scanner coordinates in mm, shape (4, 4);
            or None if the header gives no orientation.
    """

    frames: np.ndarray
    spacing: FloatArray
    affine: FloatArray | None

    def reorient_to(self, reference: "MriScan") -> "MriScan":
        """Return this scan with its axes permuted and flipped to match another's voxel grid.

        If either has no orientation, they are taken to be stored alike.

        Args:
            reference: The same sample's other file: the image of a mask, or the mask of an image.

        Raises:
            UnusableScanError: If the grids differ in more than the order and direction of axes.
        """
        frames, spacing = self.frames, self.spacing
        if self.affine is not None and reference.affine is not None:
            # From the reference's voxel indices to this scan's.
            transform = (np.linalg.inv(self.affine) @ reference.affine)[:3]
            axes = np.abs(transform[:, :3]).argmax(axis=0)
            signs = np.sign(transform[axes, np.arange(3)])
            expected = np.zeros((3, 4))
            expected[axes, np.arange(3)] = signs
            expected[axes, 3] = (signs < 0) * (np.array(frames.shape[1:])[axes] - 1)
            is_rotated = np.abs(transform - expected)[:, :3].max() > _MAX_GRID_DIFFERENCE
            is_shifted = np.abs(transform - expected)[:, 3].max() > _MAX_SHIFT_VOXELS
            if is_rotated or is_shifted or len(set(axes)) < 3:
                raise UnusableScanError(
                    "its scan and its segmentation are on different voxel grids"
                )
            flipped_axes = tuple(1 + axis for axis in range(3) if signs[axis] < 0)
            frames, spacing = np.flip(frames.transpose(0, *(axes + 1)), flipped_axes), spacing[axes]
        has_same_shape = frames.shape[1:] == reference.frames.shape[1:]
        if not has_same_shape or not np.allclose(spacing, reference.spacing, _MAX_GRID_DIFFERENCE):
            raise UnusableScanError("its scan and its segmentation differ in shape or voxel size")
        return MriScan(frames, spacing, reference.affine)


def read_mri_scan(path: Path) -> MriScan:
    """Read a NIfTI file. The slice axis is the third, unless another has much thicker voxels.

    Args:
        path: A file with three spatial axes and, optionally, a time axis.

    Raises:
        UnusableScanError: If the file is damaged or too large, or is not a stack of slices.
    """
    import nibabel  # slow to import
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    nibabel_errors = (ImageFileError, HeaderDataError)
    try:
        image = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Pair) or len(image.shape) not in (3, 4):
            raise UnusableScanError("a file is not a NIfTI stack of slices")
        if not 0 < np.prod(image.shape, dtype=float) <= MAX_VOXELS:
            raise UnusableScanError(f"a file has no voxels, or over {MAX_VOXELS:,}")
        voxels = np.asanyarray(image.dataobj).reshape(*image.shape[:3], -1)
        millimetres_per_unit = _MILLIMETRES_PER_UNIT.get(image.header.get_xyzt_units()[0], 1)
    except (*nibabel_errors, OSError, EOFError, zlib.error, ValueError, KeyError, OverflowError):
        raise UnusableScanError("a file is damaged") from None
    spacing = millimetres_per_unit * np.array(image.header.get_zooms()[:3], float)
    has_valid_spacing = ((spacing > _MIN_SPACING_MM) & (spacing < _MAX_SPACING_MM)).all()
    if voxels.dtype.kind not in "fiu" or not has_valid_spacing:
        raise UnusableScanError("a file's voxels have an impossible size or type")
    slice_axis = int(np.argmax(spacing)) if spacing.max() > 1.5 * spacing[2] else 2
    spatial_axes = [slice_axis, *(axis for axis in range(3) if axis != slice_axis)]
    affine = None
    if image.header["sform_code"] or image.header["qform_code"]:
        affine = np.diag([*[millimetres_per_unit] * 3, 1]) @ image.affine[:, [*spatial_axes, 3]]
        # An affine that contradicts the voxel size is a placeholder, such as the identity.
        if not np.allclose(np.linalg.norm(affine[:3, :3], axis=0), spacing[spatial_axes], 0.05):
            affine = None
    if affine is not None and not abs(np.linalg.det(affine)) > 0:
        raise UnusableScanError("a file's orientation is impossible")
    return MriScan(voxels.transpose(3, *spatial_axes), spacing[spatial_axes], affine)
