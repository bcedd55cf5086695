"""Quality control and preprocessing of a study's waveforms, as inputs to REGLE's networks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.regle import spirograms
from compute.regle.spirograms import Spirogram
from pipelines.analyses.inputs.sample_outcomes import KEPT
from pipelines.analyses.inputs.samples import explain_unlisted_samples
from pipelines.analyses.regle.settings import EmbeddingSection
from pipelines.readers.samples.measurements import read_traits
from pipelines.readers.signals.waveforms import Waveforms, read_waveforms

MAX_MISSING_FRACTION = 0.1  # of a curve's points
_MOSTLY_MISSING = "too much of it is missing"
_MIN_MILLILITRE_VOLUME = 100  # a median maximum volume above this is in millilitres, not litres
_MIN_BLOW_SECONDS = 0.2
_OUTLIER_FACTOR = 50  # times the 90th percentile of the distances from the median curve


@dataclass(frozen=True)
class NetworkInput:
    """The usable curves, in the representation that one network encodes.

    Attributes:
        curves: Shape (n_curves, n_channels, n_points).
        channels: The name of each channel.
        axis: The label of the x axis.
        x: The coordinate of each point, shape (n_points,).
    """

    curves: np.ndarray
    channels: list[str]
    axis: str
    x: np.ndarray


@dataclass(frozen=True)
class PreparedCurves:
    """A study's waveforms after quality control.

    Attributes:
        waveforms: The file's contents.
        outcomes: By sample ID, `KEPT` or the reason that the sample has no usable curve.
        sample_indices: The sample of each usable curve.
        plain: The input of the network that receives no expert features.
        residual: The input of the network whose decoder receives the expert features.
        features: The expert features, with one row per sample.
    """

    waveforms: Waveforms
    outcomes: pd.Series
    sample_indices: IntArray
    plain: NetworkInput
    residual: NetworkInput
    features: pd.DataFrame


def prepare_curves(
    settings: EmbeddingSection, directory: Path, keep_list: pd.DataFrame | None
) -> PreparedCurves:
    """Read a study's waveforms and expert features, and reject the unusable curves.

    Args:
        settings: Names the files and the preset.
        directory: The study file's directory, which relative paths start from.
        keep_list: The samples of the study's `samples` key, or None to keep all.
    """
    waveforms = read_waveforms(settings.waveforms, directory)
    list_reasons = explain_unlisted_samples(waveforms.samples, "waveforms", keep_list)
    curve_outcomes = np.where(list_reasons == "", KEPT, list_reasons)[waveforms.sample_indices]
    features = pd.DataFrame(index=waveforms.samples.index)
    if settings.preset:
        blows = _select_blows(waveforms, curve_outcomes, settings.interval_ms / 1000)
        sample_indices = waveforms.sample_indices[list(blows)]
        plain, residual = _build_spirogram_inputs(list(blows.values()))
        features = _tabulate_features(blows).set_axis(sample_indices).reindex(features.index)
    else:
        curves = _impute_missing_points(waveforms.curves, curve_outcomes)
        _reject_outliers(curves, curve_outcomes)
        is_kept = curve_outcomes == KEPT
        sample_indices = waveforms.sample_indices[is_kept]
        x = np.arange(curves.shape[2], dtype=float)
        plain = residual = NetworkInput(curves[is_kept], waveforms.channels, "Point", x)
    if settings.features:
        table = read_traits(settings.features, directory)
        rows = table.match_rows(waveforms.samples, "waveforms")[0]
        supplied_features = pd.DataFrame(table.values).add_prefix("expert_").reindex(rows)
        features = features.join(supplied_features.reset_index(drop=True))
    outcomes = pd.Series(curve_outcomes).groupby(waveforms.sample_indices).first()
    outcomes[sample_indices] = KEPT
    features[outcomes != KEPT] = np.nan
    outcomes = outcomes.set_axis(waveforms.samples["sample"])
    return PreparedCurves(waveforms, outcomes, sample_indices, plain, residual, features)


def _build_spirogram_inputs(blows: list[Spirogram]) -> tuple[NetworkInput, NetworkInput]:
    """Return the flow and volume by time, and the flow by volume."""
    points = np.arange(spirograms.POINT_COUNT)
    by_time = np.array([blow.by_time for blow in blows], np.float32)
    by_volume = np.array([blow.by_volume for blow in blows], np.float32)
    litres = spirograms.MAX_VOLUME * points / points[-1]
    return (
        NetworkInput(
            by_time, ["flow (L/s)", "volume (L)"], "Seconds", spirograms.SAMPLING_INTERVAL * points
        ),
        NetworkInput(by_volume, ["flow (L/s)"], "Litres exhaled", litres),
    )


def _tabulate_features(blows: dict[int, Spirogram]) -> pd.DataFrame:
    rows = [blow.features for blow in blows.values()]
    return pd.DataFrame(rows, list(blows), spirograms.FEATURE_NAMES)


def _get_volume_curves(waveforms: Waveforms, interval: float) -> tuple[np.ndarray, int]:
    """Return the volume channel, shape (n_curves, n_points), and its units per litre."""
    volume_channels = [
        index for index, name in enumerate(waveforms.channels) if "vol" in name.casefold()
    ]
    if len(waveforms.channels) > 1 and len(volume_channels) != 1:
        raise waveforms.file.make_error("a spirogram needs one channel, or one named `volume`.")
    if waveforms.time_step not in (1, round(1000 * interval, 6), round(interval, 6)):
        raise waveforms.file.make_error(
            f"its columns are {waveforms.time_step:g} apart. Give the `interval_ms`."
        )
    curves = waveforms.curves[:, volume_channels[0] if volume_channels else 0]
    maxima = np.nan_to_num(np.fmax.reduce(curves, axis=1))
    last_values = [curve[np.nan_to_num(curve) != 0][-1:] for curve in curves[:200]]
    falling_count = sum(
        np.sum(last_value < maximum / 2)
        for last_value, maximum in zip(last_values, maxima, strict=False)
    )
    if 2 * falling_count > len(last_values):
        raise waveforms.file.make_error(
            "most curves end below half of their maximum, as flow does. Give the volume exhaled."
        )
    return curves, 1000 if np.median(maxima) > _MIN_MILLILITRE_VOLUME else 1


def _select_blows(
    waveforms: Waveforms, outcomes: np.ndarray, interval: float
) -> dict[int, Spirogram]:
    """Return each sample's first acceptable blow by row, and record rejections in `outcomes`."""
    curves, units_per_litre = _get_volume_curves(waveforms, interval)
    times = interval * np.arange(curves.shape[1])
    blows: dict[int, Spirogram] = {}
    accepted_samples = set()
    for row in np.flatnonzero(outcomes == KEPT):
        if waveforms.sample_indices[row] in accepted_samples:
            continue
        observed = np.flatnonzero(~np.isnan(curves[row]))
        if np.sum(curves[row] > 0) * interval < _MIN_BLOW_SECONDS:
            outcomes[row] = "it is too short"
            continue
        if len(observed) < (1 - MAX_MISSING_FRACTION) * np.ptp(observed):
            outcomes[row] = _MOSTLY_MISSING
            continue
        last_nonzero = np.flatnonzero(np.nan_to_num(curves[row]))[-1]
        observed = observed[observed <= last_nonzero]
        grid = np.arange(0, times[observed[-1]] + 1e-9, spirograms.SAMPLING_INTERVAL)
        blow = Spirogram.from_volumes(
            np.interp(grid, times[observed], curves[row, observed], 0) / units_per_litre
        )
        outcomes[row] = blow.qc_failure or KEPT
        if outcomes[row] == KEPT:
            blows[int(row)] = blow
            accepted_samples.add(waveforms.sample_indices[row])
    is_extreme = spirograms.flag_extreme_spirograms(_tabulate_features(blows))
    outcomes[is_extreme.index[is_extreme].astype(int)] = "its FEV1, FVC or PEF is in the outer 0.5%"
    return {row: blow for row, blow in blows.items() if not is_extreme[row]}


def _impute_missing_points(curves: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return `curves` at one common length, and record those with large gaps in `outcomes`.

    Short gaps are interpolated in place, and a short curve's last value is carried forward.
    """
    lengths = curves.shape[2] - np.isnan(curves).all(axis=1)[:, ::-1].argmin(axis=1)
    curves = curves[:, :, : int(np.quantile(lengths, 0.95, method="higher"))]
    is_missing, points = np.isnan(curves), np.arange(curves.shape[2])
    missing_counts = (is_missing & (points < lengths[:, None, None])).sum(axis=2).max(axis=1)
    has_large_gaps = missing_counts > MAX_MISSING_FRACTION * lengths.clip(max=len(points))
    is_short = 2 * lengths < len(points)
    outcomes[(has_large_gaps | is_short) & (outcomes == KEPT)] = _MOSTLY_MISSING
    for row, channel in np.argwhere(is_missing.any(axis=2) & (outcomes == KEPT)[:, None]):
        observed = ~is_missing[row, channel]
        curves[row, channel] = np.interp(points, points[observed], curves[row, channel, observed])
    return curves


def _reject_outliers(curves: np.ndarray, outcomes: np.ndarray) -> None:
    """Record extreme curves in `outcomes`, because each would use up a latent coordinate."""
    rows = np.flatnonzero(outcomes == KEPT)
    if not len(rows):
        return
    median_curve = np.median(curves[rows[:: 1 + len(rows) // 1000]], axis=0)
    distances = np.array([np.linalg.norm(curves[row] - median_curve, axis=1) for row in rows])
    is_outlier = distances > _OUTLIER_FACTOR * np.quantile(distances, 0.9, axis=0)
    outcomes[rows[is_outlier.any(axis=1)]] = "its values are far beyond the others'"
