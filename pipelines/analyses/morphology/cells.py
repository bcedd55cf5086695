"""The `cells` analysis: measure cells in video frames or read them from a table, and gate them."""

import base64
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from compute.core.chunks import Runner, ThreadExecutor
from compute.core.errors import UntestableError
from compute.morphology.gates import GATE_NAMES, KEPT, REPEAT
from compute.morphology.recordings import MeasuredRecording, measure_recording
from pipelines.analyses.morphology.settings import CellSection, CellSettings, GateSection
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import declare_metadata
from pipelines.readers.signals.cells import DESIGN_LABELS, read_cells, read_design
from pipelines.readers.signals.frames import read_frames
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.morphology import CellGallery, CellGatePoints, CellGates, Cells
from warehouse.storage.outputs import OutputWriter

DEFAULT_FRAME_FEATURES = [
    "diameter",
    "area",
    "solidity",
    "roundness_error",
    "circularity",
    "peak_density",
]
MAX_FEATURES = 20
MAX_GATE_POINTS = 3000
_GATE_COLUMNS = ["solidity", "peaks", "roundness_error", "circularity", "major", "minor"]
_FRAME_FEATURES = [*DEFAULT_FRAME_FEATURES, *_GATE_COLUMNS]
_MIN_RECORDING_OBJECTS = 20  # that reach a gate, for its losses in one recording to be checked
_GATE_REMEDIES = {
    "stuck": "The cells hardly move between frames, so each would be counted many times.",
    "clump": "Change `gates.clumps`, or set it to `[]`.",
    "shape": "Change `gates.max_roundness_error` and `gates.min_circularity`.",
    "debris": "Check the pixel size, or change `gates.min_major` and `gates.min_minor`.",
}


@dataclass(frozen=True)
class CellMetadata:
    """What the `cells` analysis measured.

    Attributes:
        objects: The number of detections, before tracking and gating.
        cells: The number that pass every gate.
        features: The names of the stored features.
        frames: The number of video frames, or None if the cells came from a table.
    """

    objects: int
    cells: int
    features: list[str]
    frames: int | None = None


CELL_METADATA = declare_metadata("cells", CellMetadata)


def run_cells(context: AnalysisContext[CellSettings]) -> CellMetadata:
    """Store the features of each cell that passes the gates, and each gate's losses."""
    settings = context.settings.morphology
    gates = settings.gates or GateSection()
    frame_count = None
    if settings.frames:
        features = _select_features(settings, _FRAME_FEATURES, DEFAULT_FRAME_FEATURES)
        design = read_design(settings.frames, context.directory)
        objects, frame_count = _measure_recordings(context, design, gates)
    else:
        assert settings.cells
        table, default_features = read_cells(settings.cells, context.directory)
        available_features = list(table.columns.difference(DESIGN_LABELS))
        features = _select_features(settings, available_features, default_features)
        objects = _gate_table(context, table, gates)
    _require_gate_losses(objects["outcome"], gates, "Over all recordings", min_objects=1)
    cells = objects[objects["outcome"] == KEPT]
    if cells.empty:
        raise InterlociError(
            "No cell was found. If they are lighter than the background, set `dark_cells: false`."
        )
    cells = cells.assign(cell=np.arange(len(cells)) + 1)
    rows_by_feature = (
        cells[["cell", *DESIGN_LABELS]].assign(feature=name, value=cells[name]).dropna()
        for name in features
    )
    context.writer.write_table(Cells, rows_by_feature, keys_are_unique=True)
    if settings.frames or settings.gates:
        _write_gate_tables(context.writer, objects)
    return CellMetadata(len(objects), len(cells), features, frame_count)


def _select_features(settings: CellSection, available: list[str], default: list[str]) -> list[str]:
    for name in settings.features or ():
        if name not in available:
            hint = suggest_closest_name(name, available)
            raise InterlociError(f"`morphology.features`: there is no `{name}`.{hint}")
    features = list(dict.fromkeys(settings.features or default))
    if not 0 < len(features) <= MAX_FEATURES:
        raise InterlociError(
            f"The cells have {len(features)} numeric columns. Name 1 to {MAX_FEATURES} as "
            "`morphology.features`."
        )
    return features


def _require_gate_losses(
    outcomes: pd.Series, gates: GateSection, label: str, *, min_objects: int
) -> None:
    """Raise `InterlociError` if a gate removes more than `max_loss` of the objects it receives."""
    counts, remaining_count = outcomes.value_counts(), int((outcomes != REPEAT).sum())
    for gate in GATE_NAMES:
        removed_count = counts.get(gate, 0)
        if remaining_count >= min_objects and removed_count > gates.max_loss * remaining_count:
            raise InterlociError(
                f"{label}: the `{gate}` gate removes {removed_count:,} of the {remaining_count:,} "
                f"objects that reach it. {_GATE_REMEDIES[gate]} If that is expected, raise "
                "`gates.max_loss`."
            )
        remaining_count -= removed_count


def _require_known_outlets(gates: GateSection, outlets: pd.Series) -> None:
    known_outlets = list(outlets.str.casefold().unique())
    for limits in (gates.min_major, gates.min_minor):
        if not isinstance(limits, dict):
            continue
        for name in limits:
            if name.casefold() not in known_outlets:
                hint = suggest_closest_name(name, known_outlets)
                raise InterlociError(f"`morphology.gates`: no outlet is `{name}`.{hint}")


def _gate_table(
    context: AnalysisContext[CellSettings], table: pd.DataFrame, gates: GateSection
) -> pd.DataFrame:
    """Return `table` with each object's `outcome`. Gates apply only if the study sets them."""
    columns = {normalize_name(name): name for name in table}
    gate_values = {
        name: table[columns[normalize_name(name)]]
        for name in _GATE_COLUMNS
        if normalize_name(name) in columns
    }
    objects = table.assign(**gate_values).assign(recording="", outcome=KEPT)
    _require_known_outlets(gates, objects["outlet"])
    if not context.settings.morphology.gates:
        return objects
    missing_columns = [name for name in _GATE_COLUMNS if name not in objects]
    if missing_columns:
        context.add_note(
            f"The cells have no {', '.join(missing_columns)}, so those limits remove nothing."
        )
    for outlet, rows in objects.groupby("outlet"):
        objects.loc[rows.index, "outcome"] = gates.build_gates(outlet).classify_objects(rows)
    return objects


def _measure_recording(
    gates: GateSection, dark_cells: bool, runner: Runner, row: pd.Series
) -> MeasuredRecording:
    open_frames = partial(read_frames, row["file"])
    outlet_gates = gates.build_gates(row["outlet"])
    try:
        return measure_recording(
            open_frames, row["pixel_size"], outlet_gates, dark_cells=dark_cells, runner=runner
        )
    except UntestableError as reason:
        raise row["file"].make_error(f"{reason}.") from None


def _measure_recordings(
    context: AnalysisContext[CellSettings], design: pd.DataFrame, gates: GateSection
) -> tuple[pd.DataFrame, int]:
    """Store the gallery, and return every recording's objects and the total number of frames."""
    _require_known_outlets(gates, design["outlet"])
    rows = [row for _, row in design.iterrows()]
    frame_runner = Runner(ThreadExecutor(max(context.runner.threads // len(design), 1)))
    dark_cells = context.settings.morphology.dark_cells
    measure_row = partial(_measure_recording, gates, dark_cells, frame_runner)
    recordings = context.runner.map("recordings", measure_row, rows)
    objects, galleries, frame_counts = [], [], []
    for row, recording in zip(rows, recordings, strict=True):
        outcomes = recording.objects["outcome"]
        _require_gate_losses(outcomes, gates, row["file"].label, min_objects=_MIN_RECORDING_OBJECTS)
        if recording.objects.empty:
            context.add_note(f"{row['recording']}: no object was found.")
        objects.append(recording.objects.assign(**row[["recording", *DESIGN_LABELS]]))
        pngs = [base64.b64encode(png).decode() for png in recording.gallery["picture"]]
        galleries.append(
            recording.gallery.assign(recording=row["recording"], png=pngs, number=range(len(pngs)))
        )
        frame_counts.append(recording.n_frames)
    context.writer.write_table(CellGallery, galleries)
    last_frames = _compute_last_frames(design.assign(length=frame_counts))
    if (last_frames < frame_counts).any():
        context.add_note(
            "Some pools' outlets were recorded for unequal times. The longer ones are truncated."
        )
    truncated = [
        table[table["frame"] <= last_frame]
        for table, last_frame in zip(objects, last_frames, strict=True)
    ]
    return pd.concat(truncated, ignore_index=True), sum(frame_counts)


def _compute_last_frames(design: pd.DataFrame) -> pd.Series:
    """Return each recording's last frame, such that a pool's outlets have equal total lengths.

    The outlets then contribute cells in the same proportions as in the channel.
    """
    outlet_lengths = design.groupby(list(DESIGN_LABELS))["length"].transform("sum")
    pool_keys = [design[name] for name in DESIGN_LABELS if name != "outlet"]
    shortest_lengths = outlet_lengths.groupby(pool_keys).transform("min")
    return design["length"] * shortest_lengths / outlet_lengths


def _write_gate_tables(writer: OutputWriter, objects: pd.DataFrame) -> None:
    counts = objects.value_counts(["recording", "outcome"]).reset_index(name="n")
    writer.write_table(CellGates, counts)
    gated = objects[objects["outcome"] != REPEAT]
    points = gated.sample(min(len(gated), MAX_GATE_POINTS), random_state=1)
    points = points.reindex(columns=["outcome", *_GATE_COLUMNS])
    writer.write_table(CellGatePoints, points.assign(number=range(len(points))))


def validate_cells(context: ValidationContext[CellSettings]) -> pd.DataFrame:
    """Report on the input, and return its rows: one per recording, or one per cell."""
    settings = context.settings.morphology
    if settings.frames:
        rows = read_design(settings.frames, context.directory)
        features = _select_features(settings, _FRAME_FEATURES, DEFAULT_FRAME_FEATURES)
        shapes = [next(read_frames(file)).shape for file in rows["file"]]
        sizes = sorted({f"{shape[1]} x {shape[0]}" for shape in shapes})
        context.log_message(f"{len(rows)} recordings, of {', '.join(sizes)} pixels.")
    else:
        assert settings.cells
        rows, default_features = read_cells(settings.cells, context.directory)
        available_features = list(rows.columns.difference(DESIGN_LABELS))
        features = _select_features(settings, available_features, default_features)
        context.log_message(f"{len(rows):,} cells.")
    line_count, condition_count, batch_count = rows[["cell_line", "condition", "batch"]].nunique()
    context.log_message(
        f"{line_count} line(s), {condition_count} conditions, {batch_count} batch(es). Features: "
        f"{', '.join(features)}."
    )
    return rows


ANALYSIS = Analysis(
    name="cells",
    description="Each cell that passes the gates, in `cells`; with their losses and a gallery.",
    group="inputs",
    order=300,
    settings=CellSettings,
    trigger_keys=("morphology",),
    run=run_cells,
    validate=validate_cells,
)
