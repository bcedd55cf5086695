"""Waveforms, from a table with a row per curve, Parquet with a list per channel, or NumPy files."""

import re
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import IntArray
from compute.genome.chromosomes import make_natural_sort_key
from pipelines.readers.files import FileSpec, InputFile, Names, format_examples
from pipelines.readers.samples.id_columns import find_id_columns
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.lists import read_sample_ids
from pipelines.readers.signals.waveform_columns import (
    DEFAULT_CHANNEL,
    MIN_POINTS,
    infer_channel_times,
)
from pipelines.readers.tables.base import InputTable
from pipelines.readers.tables.binary import ParquetTable, open_parquet_file
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.opening import open_table

MAX_WAVEFORM_VALUES = 2_000_000_000

_TIME_AXIS_NAMES = ("time", "ms", "seconds", "point")  # not `t`, which often prefixes a channel
_TRANSPOSE_CHECK_SIZE = 2000  # curves and points
_LAYOUT_MESSAGE = (
    "It needs a header, a column of IDs, a row per curve and a column per point. If it has those, "
    "name the column of IDs with `sample`."
)


class WaveformFile(FileSpec):
    """A file of waveforms.

    Attributes:
        sample: The name of the column or array of sample IDs.
        channels: The channels to read. The default is all.
        ids: For a `.npy`, a file with one sample ID per curve.
    """

    sample: str | None = None
    channels: Names | None = None
    ids: FileSpec | None = None

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the file and any `ids` file, resolved against `study_directory`."""
        return [spec.resolve_file(study_directory) for spec in (self, self.ids) if spec]


@dataclass(frozen=True)
class Waveforms:
    """The curves in one file. A sample may have several.

    Attributes:
        file: The source file.
        samples: A sample table.
        sample_indices: Each curve's row index in `samples`, shape (n_curves,).
        channels: The channel names.
        curves: Shape (n_curves, n_channels, n_points), with NaN for missing values.
        notes: Notes for the user.
        time_step: The median interval between the times in the column names, or 1.
    """

    file: InputFile
    samples: pd.DataFrame
    sample_indices: IntArray
    channels: list[str]
    curves: np.ndarray
    notes: list[str] = field(default_factory=list)
    time_step: float = 1


def read_waveforms(spec: WaveformFile, study_directory: Path) -> Waveforms:
    """Read waveforms in any supported layout.

    Args:
        spec: The file and its options.
        study_directory: The directory that relative paths start from.

    Raises:
        InterlociError: If the layout is not recognised, the curves are too short or differ in
            length between channels, or there are more than `MAX_WAVEFORM_VALUES` values.
    """
    file = spec.resolve_file(study_directory)
    if file.suffix in (".npy", ".npz"):
        return _read_numpy_waveforms(spec, study_directory)
    table = open_table(file)
    list_channels = _read_parquet_lists(file) if isinstance(table, ParquetTable) else {}
    if not list_channels:
        return _read_table_waveforms(spec, table)
    rows = table.read_all_rows()
    ids = find_id_columns(rows, spec.sample).extract_ids(rows)
    return _build_waveforms(spec, file, ids, list_channels)


def _build_waveforms(
    spec: WaveformFile, file: InputFile, ids: pd.DataFrame, channels: dict[str, np.ndarray]
) -> Waveforms:
    """Validate and stack the channels, each (n_curves, n_points). `ids` has a row per curve."""
    channels = _select_channels(spec, file, channels)
    shapes = {values.shape for values in channels.values()}
    if len(shapes) > 1:
        lengths = ", ".join(f"{values.shape[1]:,}" for values in channels.values())
        raise file.make_error(
            f"its channels differ in length ({lengths}). Resample, or choose `channels`."
        )
    curve_count, point_count = shapes.pop()
    if curve_count != len(ids):
        raise file.make_error(f"it has {curve_count:,} curves, for {len(ids):,} IDs.")
    if point_count < MIN_POINTS:
        raise file.make_error(
            f"a curve needs at least {MIN_POINTS} points, and these have {point_count}. Give each "
            "curve a row, and each point a column."
        )
    sample_indices, distinct_ids = pd.MultiIndex.from_frame(ids).factorize()
    id_lists = [column.tolist() for _, column in distinct_ids.to_frame().items()]
    samples = build_sample_table(file, *id_lists)
    curves = np.stack(list(channels.values()), axis=1, dtype=np.float32)
    curves[np.isinf(curves)] = np.nan
    excerpt = curves[:_TRANSPOSE_CHECK_SIZE, 0, :_TRANSPOSE_CHECK_SIZE]
    if spec.sample is None and _is_transposed(excerpt):
        raise file.make_error(f"its curves seem to run down its columns. {_LAYOUT_MESSAGE}")
    return Waveforms(file, samples, sample_indices, list(channels), curves)


def _select_channels(
    spec: WaveformFile, file: InputFile, channels: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the requested channels other than a time axis, in natural sort order."""
    requested = set(map(normalize_name, spec.channels or channels)) - set(_TIME_AXIS_NAMES)
    if not requested or not requested <= set(map(normalize_name, channels)):
        raise file.make_error(
            "choose its `channels`.", private=f"It has {format_examples(channels, 20)}."
        )
    sorted_names = sorted(channels, key=make_natural_sort_key)
    return {name: channels[name] for name in sorted_names if normalize_name(name) in requested}


def _is_transposed(values: np.ndarray) -> bool:
    """Return whether the values are smooth down the columns, and not along the rows.

    Row and column means are removed first, since in a transposed table the mean curve would be
    each sample's mean.
    """
    values = np.nan_to_num(values).astype(float)
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    between_rows = _compute_lag1_autocorrelation(residuals)
    within_rows = _compute_lag1_autocorrelation(residuals.T)
    return bool(between_rows > 0.6 and within_rows < 0.3)


def _compute_lag1_autocorrelation(residuals: np.ndarray) -> float:
    """Return the autocorrelation along the first axis, pooled over the second."""
    return np.sum(residuals[1:] * residuals[:-1]) / max(np.sum(residuals**2), 1e-300)


def _require_size_limit(file: InputFile, value_count: int) -> None:
    if value_count > MAX_WAVEFORM_VALUES:
        raise file.make_error(
            f"it has over {MAX_WAVEFORM_VALUES:,} values. Keep fewer points of each curve."
        )


def _read_table_waveforms(spec: WaveformFile, table: InputTable) -> Waveforms:
    """Read a table with one row per curve and one column per point."""
    id_columns = find_id_columns(table.read_first_batch(), spec.sample)
    id_name = table.column_names[id_columns.individual]
    is_time_or_value = re.search(r"\d", id_name) or (
        normalize_name(id_name) in ("t", *_TIME_AXIS_NAMES)
    )
    if spec.sample is None and is_time_or_value:
        raise table.file.make_error(_LAYOUT_MESSAGE, line=table.header.line)
    names = {
        column: name
        for column, name in enumerate(table.column_names)
        if name and column not in id_columns.indices
    }
    channel_times = infer_channel_times(table.file, names)
    point_columns = [column for times in channel_times.values() for column in times]
    id_frames, blocks = [], []
    for batch in table.iter_batches():
        rows = batch.drop_total_rows(id_columns.individual)
        id_frames.append(id_columns.extract_ids(rows))
        blocks.append(rows.get_number_matrix(point_columns).astype(np.float32))
        _require_size_limit(table.file, sum(block.size for block in blocks))
    channel_boundaries = np.cumsum([len(times) for times in channel_times.values()])[:-1]
    channel_values = np.hsplit(np.concatenate(blocks), channel_boundaries)
    channels = dict(zip(channel_times, channel_values, strict=True))

    notes = []
    unused_names = [names[column] for column in sorted(names.keys() - set(point_columns))]
    if unused_names:
        notes.append(f"These columns are no part of a curve: {format_examples(unused_names, 8)}.")
    first_channel_times = list(next(iter(channel_times.values())).values())
    time_step = float(np.median(np.abs(np.diff(first_channel_times))).round(6))
    waveforms = _build_waveforms(spec, table.file, pd.concat(id_frames), channels)
    return replace(waveforms, notes=notes, time_step=time_step)


def _read_parquet_lists(file: InputFile) -> dict[str, np.ndarray]:
    """Read each list column as a channel. Shorter lists are padded with NaN."""
    with open_parquet_file(file) as parquet:
        nested_names = [column.name for column in parquet.schema_arrow if column.type.num_fields]
        table = parquet.read(nested_names)
    channels = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            values = pc.list_flatten(column).cast(pa.float32(), safe=False).to_numpy()
        except pa.ArrowException:
            raise file.make_error(f"column `{name}` should hold lists of numbers.") from None
        point_count = int(lengths.max(initial=0))
        _require_size_limit(file, len(lengths) * point_count * table.num_columns)
        has_value = np.arange(point_count) < lengths[:, None]
        channels[name] = np.full(has_value.shape, np.nan, np.float32)
        channels[name][has_value] = values
    return channels


def _read_numpy_waveforms(spec: WaveformFile, study_directory: Path) -> Waveforms:
    """Read a `.npy` or `.npz`, in which each numeric array has one or several channels."""
    file = spec.resolve_file(study_directory)
    arrays = _load_numpy_arrays(file)
    id_names = (normalize_name(spec.sample or "ids"), *SAMPLE_ID_NAMES)
    id_array_names = [name for name in arrays if normalize_name(name) in id_names]
    if spec.ids:
        ids = read_sample_ids(spec.ids.resolve_file(study_directory))
    elif id_array_names:
        ids = pd.DataFrame(arrays[id_array_names[0]].astype(str).ravel())
        ids = ids.replace(r"^(\d+)\.0$", r"\1", regex=True)  # IDs that were stored as floats
    else:
        raise file.make_error(
            "name its samples with `ids: FILE`, or in a .npz with an array `ids`."
        )
    channels = {}
    for name, values in arrays.items():
        if values.ndim in (2, 3) and values.dtype.kind in "fiu" and name not in id_array_names:
            _require_size_limit(file, values.size)
            channels.update(_split_channels(name, values))
    if not channels:
        raise file.make_error(
            "it needs an array of (curves, points), or (curves, points, channels)."
        )
    return _build_waveforms(spec, file, ids, channels)


def _load_numpy_arrays(file: InputFile) -> dict[str, np.ndarray]:
    file.require_readable()
    try:
        loaded = np.load(file.path, mmap_mode="r")
        if isinstance(loaded, np.lib.npyio.NpzFile) and loaded.zip:
            uncompressed_bytes = sum(entry.file_size for entry in loaded.zip.infolist())
            _require_size_limit(file, uncompressed_bytes // 8)
        return {DEFAULT_CHANNEL: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, RuntimeError, zlib.error, zipfile.BadZipFile):
        raise file.make_error(
            "this is not a complete NumPy file of numbers and text. Save IDs with `.astype(str)`."
        ) from None


def _split_channels(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Split an array into channels. Of its last two axes, the longer holds the points."""
    values = np.atleast_3d(values)
    if values.shape[1] < values.shape[2]:
        values = values.swapaxes(1, 2)
    channel_count = values.shape[2]
    if channel_count == 1:
        return {name: values[:, :, 0]}
    return {f"{name} {index + 1}": values[:, :, index] for index in range(channel_count)}
