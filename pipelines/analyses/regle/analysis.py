"""The `regle` analysis: learn latent coordinates from curves, and store them as traits."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.regle.architectures import ArchitectureChoice
from compute.stats.splits import split_samples
from pipelines.analyses.inputs.measurement_store import TRAIT_PROVIDER, write_measurements
from pipelines.analyses.inputs.sample_outcomes import (
    KEPT,
    format_outcome_counts,
    report_sample_outcomes,
)
from pipelines.analyses.inputs.samples import KEEP_LIST, validate_samples
from pipelines.analyses.regle.curves import NetworkInput, PreparedCurves, prepare_curves
from pipelines.analyses.regle.diagnostics import compute_errors_by_size, compute_seed_stability
from pipelines.analyses.regle.metadata import RegleMetadata
from pipelines.analyses.regle.settings import FEATURES, PCA_BASELINES, EmbeddingSection
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.readers.samples.measurements import Measurements
from pipelines.readers.signals.networks import SavedNetwork
from warehouse.common.errors import InterlociError
from warehouse.schema.regle import (
    RegleCoordinates,
    RegleCorrelations,
    RegleCurves,
    RegleLatentSizes,
    RegleModels,
)

if TYPE_CHECKING:
    from compute.regle.embedding import CurveEmbedding

MIN_TRAINING_SAMPLES = 50
MIN_ENCODED_SAMPLES = 5
SPLIT_FRACTIONS = (0.7, 0.1, 0.2)
_TRAINING, _VALIDATION, _TEST = range(3)  # indices into `SPLIT_FRACTIONS`
COLLAPSE_THRESHOLD_NATS = 0.1
_TRAVERSAL_SHIFTS = np.arange(-3, 3.1, 0.5)
_MAX_TRAVERSAL_POINTS = 250
_MAX_SCALE_RATIO = 4  # for the first component's root mean square, which is 1 in training
_SOURCE = "waveforms"


class EmbeddingSettings(SeededSettings):
    """The study keys that the `regle` analysis reads."""

    regle: Annotated[EmbeddingSection, PARTIAL, select_fields(EmbeddingSection)]


@dataclass(frozen=True)
class _ModelData:
    """One network's input. The arrays have one row per curve.

    Attributes:
        network_input: The curves.
        features: The expert features that the decoder receives.
        sample_indices: The sample of each curve.
        splits: `_TRAINING`, `_VALIDATION` or `_TEST`.
        is_complete: Whether the curve has every feature.
    """

    network_input: NetworkInput
    features: FloatArray
    sample_indices: IntArray
    splits: IntArray
    is_complete: BoolArray

    def select_split(self, split: int) -> BoolArray:
        """Return whether each curve is complete and in `split`."""
        return self.is_complete & (self.splits == split)

    def count_samples(self, curve_mask: BoolArray) -> int:
        """Return the number of distinct samples among the curves in `curve_mask`."""
        return len(set(self.sample_indices[curve_mask]))


def run_regle(context: AnalysisContext[EmbeddingSettings]) -> RegleMetadata:
    """Train or load each network, and store its coordinates and their PCA baseline as traits."""
    settings = context.settings.regle
    data = prepare_curves(settings, context.directory, context.upstream.load_optional(KEEP_LIST))
    latent_sizes, saved_network = _plan_networks(settings, context.directory, data)
    for note in data.waveforms.notes:
        context.log_message(note)
    report_sample_outcomes(context, "regle", data.outcomes, (KEPT,))
    if saved_network:
        splits = np.full(len(data.sample_indices), _TEST)
    else:
        splits = _split_curves(data, context.settings.seed)

    traits, tables = data.features.copy(), TableCollector()
    weights: dict[str, np.ndarray] = {}
    trait_sets = {FEATURES: list(data.features)} if data.features.size else {}
    for model, latent_size in latent_sizes.items():
        feature_names = [] if model == "spincs" else trait_sets[FEATURES]
        model_data = _select_model_data(data, model, feature_names, splits)
        embedding = _load_or_fit_embedding(context, model, latent_size, model_data, saved_network)
        weights |= {f"{model}.{name}": array for name, array in embedding.to_weights().items()}

        curves = model_data.network_input.curves[model_data.is_complete]
        features = model_data.features[model_data.is_complete]
        coordinates, nats = embedding.encode(curves, features)
        components = embedding.compute_pc_scores(curves, features)
        if saved_network:
            _require_training_scale(components)
        for set_name, values in {model: coordinates, PCA_BASELINES[model]: components}.items():
            names = _build_trait_names(set_name, latent_size)
            by_curve = pd.DataFrame(values, data.sample_indices[model_data.is_complete], names)
            traits = traits.join(by_curve.groupby(level=0).mean())
            trait_sets[set_name] = feature_names + names

        names = _build_trait_names(model, latent_size)
        errors_by_size, stability = _run_diagnostics(context, model, embedding, model_data)
        rows: RowsByTable = {
            RegleLatentSizes: errors_by_size,
            RegleModels: _compute_reconstruction_errors(embedding, model_data),
            RegleCoordinates: pd.DataFrame({"trait": names, "nats": nats} | stability),
            RegleCurves: _decode_traversals(embedding, model_data.network_input, names),
        }
        tables.add_rows(rows, model=model, latent=latent_size)

    tables.write_tables(context.writer)
    description = _describe_input(data, settings) | {"sizes": latent_sizes}
    context.writer.write_weights("regle", SavedNetwork("regle", description, weights).to_bytes())
    write_measurements(context.writer, _build_measurements(data, traits))
    coordinate_rows = tables.concat_table(RegleCoordinates)
    _summarize_coordinates(context, coordinate_rows, traits, list(data.features))
    return RegleMetadata(traits.shape[1], trait_sets, list(coordinate_rows["trait"]))


def _build_trait_names(set_name: str, latent_size: int) -> list[str]:
    return [f"{set_name.removesuffix('s')}_{index + 1}" for index in range(latent_size)]


def _describe_input(data: PreparedCurves, settings: EmbeddingSection) -> dict[str, Any]:
    """Return the properties of the input that saved weights must have been trained on too."""
    channels = [name.casefold() for name in data.plain.channels]
    return {
        "preset": settings.preset,
        "channels": channels if len(channels) > 1 else [],
        "points": len(data.plain.x),
        "features": list(data.features),
    }


def _plan_networks(
    settings: EmbeddingSection, directory: Path, data: PreparedCurves
) -> tuple[dict[str, int], SavedNetwork | None]:
    """Return each network's latent size, and the saved weights if `settings` names any."""
    min_samples = MIN_ENCODED_SAMPLES if settings.weights else MIN_TRAINING_SAMPLES
    if len(set(data.sample_indices)) < min_samples:
        raise data.waveforms.file.make_error(
            f"{min_samples} samples must have a usable curve "
            f"({format_outcome_counts(data.outcomes)})."
        )
    if not settings.weights:
        latent_sizes = {"spincs": settings.latent}
        if settings.residual and data.features.size:
            latent_sizes["rspincs"] = settings.residual
        return latent_sizes, None
    if settings.compare_latent or settings.stability_seeds:
        raise InterlociError(
            "`regle.compare_latent` and `regle.stability_seeds` train networks. Remove them, or "
            "remove `regle.weights`."
        )
    file = settings.weights.resolve_file(directory)
    saved_network = SavedNetwork.read(file, "regle")
    for name, value in _describe_input(data, settings).items():
        if saved_network.metadata[name] != value:
            raise file.make_error(
                f"it has {name} {saved_network.metadata[name]}, and this study has {value}."
            )
    return saved_network.metadata["sizes"], saved_network


def _split_curves(data: PreparedCurves, seed: int) -> IntArray:
    """Return each curve's split. All curves of one sample are in the same split."""
    rng = create_chunk_rng(seed, "regle")
    no_relatives = np.empty((0, 2), int)
    splits = split_samples(len(data.outcomes), no_relatives, SPLIT_FRACTIONS, rng)
    return splits[data.sample_indices]


def _select_model_data(
    data: PreparedCurves, model: str, feature_names: list[str], splits: IntArray
) -> _ModelData:
    network_input = data.plain if model == "spincs" else data.residual
    features = data.features[feature_names].to_numpy()[data.sample_indices]
    is_complete = ~np.isnan(features).any(axis=1)
    model_data = _ModelData(network_input, features, data.sample_indices, splits, is_complete)
    if model_data.count_samples(is_complete) < MIN_ENCODED_SAMPLES:
        raise InterlociError(
            f"Fewer than {MIN_ENCODED_SAMPLES} samples have a curve and every one of "
            "`regle.features`."
        )
    return model_data


def _load_or_fit_embedding(
    context: AnalysisContext[EmbeddingSettings],
    model: str,
    latent_size: int,
    data: _ModelData,
    saved_network: SavedNetwork | None,
) -> "CurveEmbedding":
    from compute.neural.device import select_network_device
    from compute.regle.embedding import CurveEmbedding

    context.note_device_fallback(for_network=True)
    select_network_device(context.runner.device)
    if saved_network:
        return CurveEmbedding.from_weights(saved_network.weights, f"{model}.")
    smallest_split = min(data.select_split(split).sum() for split in range(len(SPLIT_FRACTIONS)))
    if smallest_split < MIN_TRAINING_SAMPLES * min(SPLIT_FRACTIONS) / 2:
        raise InterlociError(f"Too few samples have a curve and the features to train `{model}`.")
    return _fit_embedding(context, data, latent_size, context.settings.regle.network, stage=model)


def _fit_embedding(
    context: AnalysisContext[EmbeddingSettings],
    data: _ModelData,
    latent_size: int,
    architecture: ArchitectureChoice,
    *,
    stage: str,
    seed_offset: int = 0,
) -> "CurveEmbedding":
    from compute.regle.embedding import CurveEmbedding

    return CurveEmbedding.fit(
        data.network_input.curves,
        data.features,
        np.flatnonzero(data.select_split(_TRAINING)),
        np.flatnonzero(data.select_split(_VALIDATION)),
        latent=latent_size,
        steps=context.settings.regle.steps,
        architecture=architecture,
        stage=stage,
        seed=context.settings.seed + seed_offset,
        runner=context.runner,
    )


def _run_diagnostics(
    context: AnalysisContext[EmbeddingSettings],
    model: str,
    embedding: "CurveEmbedding",
    data: _ModelData,
) -> tuple[pd.DataFrame, dict[str, FloatArray | None]]:
    """Return the held-out error by latent size, and each coordinate's stability over seeds."""
    settings, latent_size = context.settings.regle, len(embedding.latent_mean)
    is_held_out = data.select_split(_TEST)
    curves, features = data.network_input.curves[is_held_out], data.features[is_held_out]

    def get_embedding(size: int) -> "CurveEmbedding":
        if size == latent_size:
            return embedding
        return _fit_embedding(
            context, data, size, embedding.architecture, stage=f"{model}-size-{size}"
        )

    replicates = [
        _fit_embedding(
            context,
            data,
            latent_size,
            embedding.architecture,
            stage=f"{model}-{offset}",
            seed_offset=offset,
        )
        for offset in range(1, settings.stability_seeds + 1)
    ]
    sizes = [latent_size, *settings.compare_latent]
    return (
        compute_errors_by_size(get_embedding, sizes, curves, features, context.add_note),
        compute_seed_stability(embedding, replicates, curves, features),
    )


def _require_training_scale(components: FloatArray) -> None:
    scale = np.sqrt(np.mean(components[:, 0] ** 2))
    if not 1 / _MAX_SCALE_RATIO < scale < _MAX_SCALE_RATIO:
        raise InterlociError(
            "`regle.weights`: these curves are unlike those that the network was trained on. "
            "Give them and any features in the same units, or train again."
        )


def _compute_reconstruction_errors(embedding: "CurveEmbedding", data: _ModelData) -> pd.DataFrame:
    is_held_out = data.select_split(_TEST)
    network_mse, pca_mse = embedding.compute_reconstruction_errors(
        data.network_input.curves[is_held_out], data.features[is_held_out]
    )
    row = {
        "network": embedding.architecture,
        "reconstruction_mse": network_mse,
        "pca_mse": pca_mse,
        "n_training": data.count_samples(data.select_split(_TRAINING)),
        "n_held_out": data.count_samples(is_held_out),
    }
    return pd.DataFrame([row])


def _decode_traversals(
    embedding: "CurveEmbedding", network_input: NetworkInput, names: list[str]
) -> pd.DataFrame:
    """Return the decoded curves as each coordinate varies, with the others at their means."""
    features = np.tile(embedding.feature_mean, (len(_TRAVERSAL_SHIFTS), 1))
    stride = int(np.ceil(len(network_input.x) / _MAX_TRAVERSAL_POINTS))
    rows = []
    for name, direction in zip(names, np.eye(len(names)), strict=True):
        curves = embedding.decode(np.outer(_TRAVERSAL_SHIFTS, direction), features)
        rows += [
            (name, shift, channel, network_input.axis, network_input.x[::stride], y[::stride])
            for shift, curve in zip(_TRAVERSAL_SHIFTS, curves, strict=True)
            for channel, y in zip(network_input.channels, curve, strict=True)
        ]
    return pd.DataFrame(rows, columns=["trait", "shift", "channel", "axis", "x", "y"])


def _summarize_coordinates(
    context: AnalysisContext[EmbeddingSettings],
    coordinates: pd.DataFrame,
    traits: pd.DataFrame,
    features: list[str],
) -> None:
    """Store the coordinates' correlations with `features`, and check for posterior collapse."""
    correlations = traits.corr(min_periods=MIN_ENCODED_SAMPLES).loc[coordinates["trait"], features]
    rows = correlations.rename_axis("trait").reset_index()
    context.writer.write_table(
        RegleCorrelations, rows.melt("trait", var_name="feature", value_name="r")
    )
    collapsed_count = int((coordinates["nats"] < COLLAPSE_THRESHOLD_NATS).sum())
    context.record_check(
        "coordinates_used",
        collapsed_count == 0,
        f"{collapsed_count} of {len(coordinates)} coordinates carry under "
        f"{COLLAPSE_THRESHOLD_NATS} nats of information.",
    )


def _build_measurements(data: PreparedCurves, traits: pd.DataFrame) -> dict[str, Measurements]:
    values = {name: column.to_numpy(float) for name, column in traits.items()}
    kinds = dict.fromkeys(values, "quantitative")
    label, samples = data.waveforms.file.label, data.waveforms.samples
    return {_SOURCE: Measurements(label, "curves", samples, values, kinds, to_scan=True)}


def validate_regle(context: ValidationContext[EmbeddingSettings]) -> dict[str, Measurements]:
    """Report on the waveforms, and return the traits, with zeros for those yet to be learned."""
    settings = context.settings.regle
    keep_list = context.get_optional_result(validate_samples)
    data = prepare_curves(settings, context.directory, keep_list)
    waveforms = data.waveforms
    curve_count, _, point_count = waveforms.curves.shape
    context.log_message(
        f"{waveforms.file.label}: {curve_count:,} curves of {point_count:,} points, in the "
        f"channel(s) {', '.join(waveforms.channels)}. "
        f"Samples ({format_outcome_counts(data.outcomes)})."
    )
    for note in waveforms.notes:
        context.log_message(note)
    latent_sizes, _ = _plan_networks(settings, context.directory, data)
    names = []
    for model, latent_size in latent_sizes.items():
        names += _build_trait_names(model, latent_size)
        names += _build_trait_names(PCA_BASELINES[model], latent_size)
    return _build_measurements(data, data.features.assign(**dict.fromkeys(names, 0.0)))


def estimate_regle_seconds(settings: EmbeddingSettings, size: StudySize) -> float:
    """Return the CPU seconds of training, for a study of this `size` with these `settings`."""
    section = settings.regle
    if section.weights:
        return 0
    has_residual_model = section.residual > 0 and bool(section.preset or section.features)
    candidate_count = 2 if section.network == "auto" else 1
    training_count = candidate_count + len(section.compare_latent) + section.stability_seeds
    step_count = section.steps or max(3000, 0.44 * size.sample_count)
    seconds_per_step = 0.02 if section.preset else 0.01
    return (1 + has_residual_model) * training_count * step_count * seconds_per_step


ANALYSIS = Analysis(
    name="regle",
    description="Coordinates learned from curves, which join `private.phenotypes`.",
    group="inputs",
    order=60,
    settings=EmbeddingSettings,
    trigger_keys=("regle",),
    optional_inputs=("samples",),
    checks={"coordinates_used": "No learned coordinate has collapsed."},
    provides=(TRAIT_PROVIDER,),
    run=run_regle,
    estimate_cpu_seconds=estimate_regle_seconds,
    validate=validate_regle,
)
