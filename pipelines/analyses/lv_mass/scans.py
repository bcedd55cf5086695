"""Find and read each sample's cardiac MRI scan and its segmentation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compute.lv_mass.masks import (
    CAVITY,
    MYOCARDIUM,
    LabelledScan,
    SegmentationMask,
    find_end_diastole,
)
from pipelines.analyses.inputs.samples import find_unlisted_samples
from pipelines.analyses.lv_mass.settings import MaskLabels, SegmentationSection
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.signals.mri import MriScan, UnusableScanError, read_mri_scan
from warehouse.common.errors import InterlociError


@dataclass(frozen=True)
class ScanFiles:
    """One sample's image and segmentation mask, either of which can be absent."""

    image: Path | None
    mask: Path | None
    labels: MaskLabels

    def read_mask(self) -> tuple[int, SegmentationMask]:
        """Return the index of the end-diastolic frame, and that frame's mask."""
        return self._select_end_diastole(self._read_mask_scan())

    def _read_mask_scan(self) -> MriScan:
        if self.mask is None:
            raise UnusableScanError("it has no segmentation")
        return read_mri_scan(self.mask)

    def _select_end_diastole(self, scan: MriScan) -> tuple[int, SegmentationMask]:
        frames = np.zeros(scan.frames.shape, np.uint8)
        for code, label in ((self.labels.cavity, CAVITY), (self.labels.myocardium, MYOCARDIUM)):
            frames[np.abs(scan.frames - float(code)) < 0.01] = label
        frame_index = find_end_diastole(frames)
        return frame_index, SegmentationMask(frames[frame_index], scan.spacing)

    def hash_mask(self) -> str:
        """Return the digest by which saved weights identify a scan that they were trained on."""
        _, mask = self.read_mask()
        return hashlib.sha256(mask.labels.tobytes()).hexdigest()[:12]

    def read_labelled_scan(self) -> LabelledScan:
        """Return the end-diastolic image and mask. A one-frame mask labels a cine's first frame."""
        mask_scan = self._read_mask_scan()
        scan = read_mri_scan(self.image or Path())
        frame_index, mask = self._select_end_diastole(mask_scan.reorient_to(scan))
        return LabelledScan(scan.frames[min(frame_index, len(scan.frames) - 1)].astype(float), mask)


@dataclass(frozen=True)
class LazyLabelledScans(Sequence[LabelledScan]):
    """Labelled scans that are read from disk on each access, to bound memory."""

    files: list[ScanFiles]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        return self.files[index].read_labelled_scan()


def find_scan_files(
    settings: SegmentationSection, directory: Path, keep_list: pd.DataFrame | None
) -> dict[str, ScanFiles]:
    """Return the files of each sample that has any, by sample ID.

    Args:
        settings: Holds the path patterns.
        directory: The study file's directory, which relative paths start from.
        keep_list: The samples of the study's `samples` key, or None to keep all.
    """
    patterns = [pattern for pattern in (settings.images, settings.segmentations) if pattern]
    if not patterns:
        raise InterlociError("`lv_mass` needs `images`, `segmentations` or both.")
    for pattern in patterns:
        if not pattern.find_paths(directory):
            raise pattern.resolve_file(directory).make_error(
                "no file matches the pattern. Paths are relative to the study file."
            )
    images = settings.images.find_paths(directory) if settings.images else {}
    masks = settings.segmentations.find_paths(directory) if settings.segmentations else {}
    mask_paths = set(masks.values())  # "{sample}.nii" also matches "a_seg.nii"
    images = {sample: path for sample, path in images.items() if path not in mask_paths}
    samples = build_sample_table(patterns[0].resolve_file(directory), sorted({*images, *masks}))
    kept_ids = samples["sample"][~find_unlisted_samples(samples, "scans", keep_list)]
    return {
        sample: ScanFiles(images.get(sample), masks.get(sample), settings.labels)
        for sample in kept_ids
    }
