"""The `ventricles` analysis: measure each scan's left ventricle, segmenting those with no mask."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd

from compute.core.chunks import create_chunk_rng
from compute.lv_mass.masks import SegmentationMask
from pipelines.analyses.inputs.sample_outcomes import (
    KEPT,
    format_outcome_counts,
    report_sample_outcomes,
)
from pipelines.analyses.inputs.samples import KEEP_LIST, validate_samples
from pipelines.analyses.lv_mass.scans import LazyLabelledScans, ScanFiles, find_scan_files
from pipelines.analyses.lv_mass.settings import SegmentationSection
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.readers.files import ReadBudget
from pipelines.readers.signals.mri import UnusableScanError, read_mri_scan
from pipelines.readers.signals.networks import SavedNetwork
from warehouse.common.errors import InterlociError
from warehouse.schema.lv_mass import LvNetworks, Ventricles

if TYPE_CHECKING:
    from compute.lv_mass.network import TrainedSegmenter

BY_NETWORK = "segmented by the network"
MIN_LABELLED_SCANS = 4
HELD_OUT_FRACTION = 0.2
MAX_HELD_OUT_SCANS = 200


class SegmentationSettings(SeededSettings):
    """The study keys that the `ventricles` analysis reads."""

    lv_mass: Annotated[SegmentationSection, PARTIAL, select_fields(SegmentationSection)]


@dataclass(frozen=True)
class VentricleMetadata:
    """The number of samples that have a mass."""

    measured: int


def run_ventricles(context: AnalysisContext[SegmentationSettings]) -> VentricleMetadata:
    """Store each sample's end-diastolic cavity volume and myocardial mass."""
    settings = context.settings.lv_mass
    scans = find_scan_files(settings, context.directory, context.upstream.load_optional(KEEP_LIST))
    measurements = context.runner.map("masks", _measure_supplied_mask, list(scans.values()))
    rows = dict(zip(scans, measurements, strict=True))
    unlabelled_samples = [sample for sample, files in scans.items() if files.mask is None]
    labelled_scans = [
        files for sample, files in scans.items() if files.image and rows[sample]["outcome"] == KEPT
    ]
    needs_network = unlabelled_samples or settings.train
    network = _prepare_network(context, labelled_scans) if needs_network else None
    if network:
        for index, sample in enumerate(unlabelled_samples):
            measure_scan = partial(_segment_and_measure, network, scans[sample])
            rows[sample] = context.runner.run_once(f"scan-{index}", measure_scan)

    ventricles = pd.DataFrame.from_dict(rows, "index")
    ventricles = ventricles.reindex(columns=["outcome", "frame", "cavity_ml", "mass_g"])
    outcomes = ventricles["outcome"]
    if ventricles["mass_g"].isna().all():
        notes = " ".join(note.text for note in context.writer.output.notes)
        raise InterlociError(f"No scan has a value ({format_outcome_counts(outcomes)}). {notes}")
    report_sample_outcomes(context, "lv_mass", outcomes, (KEPT, BY_NETWORK))
    ventricles = ventricles.assign(sample=ventricles.index, by_network=outcomes == BY_NETWORK)
    context.writer.write_table(Ventricles, ventricles.dropna(subset="mass_g"))
    return VentricleMetadata(int(ventricles["mass_g"].count()))


def _measure_mask(frame_index: int, mask: SegmentationMask, outcome: str) -> dict[str, Any]:
    fault = mask.qc_failure
    if fault:
        return {"outcome": f"its segmentation is rejected, as {fault}"}
    return {"frame": frame_index, "cavity_ml": mask.volume, "mass_g": mask.mass, "outcome": outcome}


def _measure_supplied_mask(files: ScanFiles) -> dict[str, Any]:
    try:
        if files.image and files.mask:
            files.read_labelled_scan()  # raises if their geometries differ
        return _measure_mask(*files.read_mask(), KEPT)
    except UnusableScanError as reason:
        return {"outcome": str(reason)}


def _segment_and_measure(network: "TrainedSegmenter", files: ScanFiles) -> dict[str, Any]:
    try:
        scan = read_mri_scan(files.image or Path())
    except UnusableScanError as reason:
        return {"outcome": str(reason)}
    return _measure_mask(*network.segment_end_diastole(scan.frames, scan.spacing), BY_NETWORK)


def _prepare_network(
    context: AnalysisContext[SegmentationSettings], labelled_scans: list[ScanFiles]
) -> "TrainedSegmenter | None":
    """Load or train a network. Return None, with a note, unless it passes its check."""
    settings = context.settings.lv_mass
    if not settings.weights and len(labelled_scans) < MIN_LABELLED_SCANS:
        context.add_note(
            "Interloci ships no weights. To segment scans, give `weights`, or at least "
            f"{MIN_LABELLED_SCANS} scans with valid segmentations to train on."
        )
        return None
    from compute.lv_mass.network import TrainedSegmenter
    from compute.neural.device import select_network_device

    context.note_device_fallback(for_network=True)
    select_network_device(context.runner.device)
    rng = create_chunk_rng(context.settings.seed, "ventricles")
    shuffled = [labelled_scans[index] for index in rng.permutation(len(labelled_scans))]
    if settings.weights:
        saved = SavedNetwork.read(settings.weights.resolve_file(context.directory), "lv_mass")
        training_digests = set(saved.metadata["trained_on"])
        new_scans = (files for files in shuffled if files.hash_mask() not in training_digests)
        held_out = list(islice(new_scans, MAX_HELD_OUT_SCANS))
    else:
        held_out_count = min(max(round(HELD_OUT_FRACTION * len(shuffled)), 2), MAX_HELD_OUT_SCANS)
        held_out = shuffled[:held_out_count]
        saved = _train_network(context, shuffled[held_out_count:])
    network = TrainedSegmenter(saved.weights)
    metrics = saved.metadata | (
        network.evaluate_scans(LazyLabelledScans(held_out)) if held_out else {}
    )
    passed = _record_network_check(context, metrics, has_held_out_scans=bool(held_out))
    context.writer.write_weights(
        "lv_mass", SavedNetwork("lv_mass", metrics, saved.weights).to_bytes()
    )
    return network if passed else None


def _train_network(
    context: AnalysisContext[SegmentationSettings], training_scans: list[ScanFiles]
) -> SavedNetwork:
    from compute.lv_mass.network import train_segmenter

    weights = train_segmenter(
        LazyLabelledScans(training_scans),
        width=context.settings.lv_mass.width,
        steps=context.settings.lv_mass.steps,
        seed=context.settings.seed,
        runner=context.runner,
    )
    digests = [files.hash_mask() for files in training_scans]
    return SavedNetwork("lv_mass", {"n_training": len(digests), "trained_on": digests}, weights)


def _record_network_check(
    context: AnalysisContext[SegmentationSettings],
    metrics: dict[str, Any],
    *,
    has_held_out_scans: bool,
) -> bool:
    """Publish `metrics`, and return whether they meet `min_dice` and `max_mass_error`."""
    settings = context.settings.lv_mass
    dice, mass_error = metrics["myocardium_dice"], metrics["mass_error"]
    passed = dice >= settings.min_dice and mass_error <= settings.max_mass_error
    checked_on = "this study" if has_held_out_scans else "its training study"
    context.writer.write_table(
        LvNetworks, pd.DataFrame([metrics | {"passed": passed, "checked_on": checked_on}])
    )
    detail = (
        f"On {metrics['n_held_out']} held-out scan(s) of {checked_on}, the network has a "
        f"myocardial Dice coefficient of {dice:.2f} and a mass error of {mass_error:.0%}."
    )
    context.record_check("network", passed, detail)
    context.add_note(detail if passed else f"{detail} That fails the check, so it is not used.")
    return passed


def validate_ventricles(context: ValidationContext[SegmentationSettings]) -> list[str]:
    """Report on the scans and the first segmentations, and return the sample IDs."""
    settings = context.settings.lv_mass
    keep_list = context.get_optional_result(validate_samples)
    scans = find_scan_files(settings, context.directory, keep_list)
    segmented = [files for files in scans.values() if files.mask]
    context.log_message(
        f"{len(scans):,} samples have a scan, and {len(segmented):,} a segmentation."
    )
    if segmented:
        previewed = ReadBudget.for_preview().limit_items(segmented)
        outcomes = pd.Series([_measure_supplied_mask(files)["outcome"] for files in previewed])
        context.log_message(
            f"The first {len(outcomes):,} segmentations ({format_outcome_counts(outcomes)})."
        )
    if settings.weights:
        SavedNetwork.read(settings.weights.resolve_file(context.directory), "lv_mass")
    return list(scans)


def estimate_ventricle_seconds(settings: SegmentationSettings, size: StudySize) -> float:
    """Return the CPU seconds of training, if `settings` needs it for the study of this `size`."""
    section = settings.lv_mass
    if section.weights or not (section.images and section.segmentations):
        return 0
    scans = find_scan_files(section, size.directory, None)
    needs_training = section.train or any(files.mask is None for files in scans.values())
    return needs_training * section.steps * 0.1 * (section.width / 16) ** 1.5


ANALYSIS = Analysis(
    name="ventricles",
    description="Each scan's cavity and mass at end-diastole, in `private.ventricles`.",
    group="inputs",
    order=70,
    settings=SegmentationSettings,
    trigger_keys=("lv_mass",),
    optional_inputs=("samples",),
    checks={"network": "The segmentation network passes its check on held-out scans."},
    run=run_ventricles,
    estimate_cpu_seconds=estimate_ventricle_seconds,
    validate=validate_ventricles,
)
