"""Benchmark the segmentation of the left ventricle on real scans.

`acdc` trains the default network on 45 ACDC patients. It evaluates it on the other 15, which are
the last 3 of each diagnosis, and on 4 Sunnybrook patients from another hospital. The weights are
not stored, because the licence of the ACDC data is non-commercial.
"""

import time
from pathlib import Path

import pandas as pd

from benchmarks.datasets import get_test_data_directory
from benchmarks.harness import run_selected
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import Runner
from compute.lv_mass.masks import LabelledScan
from compute.lv_mass.network import TrainedSegmenter, train_segmenter
from pipelines.analyses.lv_mass.scans import ScanFiles
from pipelines.analyses.lv_mass.settings import SegmentationSection

HELD_OUT_PER_DIAGNOSIS = 3
_VALID_SUNNYBROOK_COUNT = 4  # the fifth patient's mask is faulty


def _read_scan(directory: Path) -> LabelledScan:
    image, mask = directory / "sa_ED.nii.gz", directory / "seg_sa_ED.nii.gz"
    return ScanFiles(image, mask, SegmentationSection().labels).read_labelled_scan()


def _report_accuracy(label: str, network: TrainedSegmenter, scans: list[LabelledScan]) -> None:
    metrics = network.evaluate_scans(scans)
    masks = [network.segment_image(scan.image, scan.mask.spacing) for scan in scans]
    print_row(
        label,
        len(scans),
        f"{metrics['myocardium_dice']:.3f}",
        f"{metrics['cavity_dice']:.3f}",
        f"{metrics['mass_error']:.1%}",
        f"{metrics['mass_bias']:+.1%}",
        sum(mask.qc_failure is None for mask in masks),
    )


def measure_acdc_accuracy() -> None:
    """Print the training time, and the accuracy on held-out patients."""
    directory, settings = get_test_data_directory(), SegmentationSection()
    patients = pd.read_csv(directory / "cardiac-mri-acdc/patients.csv")
    scans = [_read_scan(directory / "cardiac-mri-acdc" / patient) for patient in patients["id"]]
    held_out = patients.groupby("diagnosis").tail(HELD_OUT_PER_DIAGNOSIS)
    training = [scans[index] for index in patients.index.difference(held_out.index)]
    start = time.process_time()
    weights = train_segmenter(training, width=settings.width, steps=settings.steps, runner=Runner())
    minutes = (time.process_time() - start) / 60
    print(f"Training on {len(training)} patients took {minutes:.1f} CPU-minutes.")

    network = TrainedSegmenter(weights)
    print_header(
        "Held out", "Patients", "Dice, myocardium", "Dice, cavity", "Mass error", "Bias", "Pass QC"
    )
    _report_accuracy("ACDC", network, [scans[index] for index in held_out.index])
    for diagnosis, rows in held_out.groupby("diagnosis"):
        _report_accuracy(f"ACDC, {diagnosis}", network, [scans[index] for index in rows.index])
    external = sorted((directory / "cardiac-mri").glob("SCD*"))[:_VALID_SUNNYBROOK_COUNT]
    _report_accuracy("Sunnybrook", network, list(map(_read_scan, external)))


if __name__ == "__main__":
    run_selected({"acdc": measure_acdc_accuracy})
