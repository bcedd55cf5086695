"""The `growth` analysis: fit a logistic curve per sample, and provide its parameters as traits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import FloatArray, IntArray
from compute.growth.curves import LogisticCurves, derive_growth_parameters, fit_growth_curves
from compute.stats.disclosure import MIN_GROUP_SIZE
from pipelines.analyses.inputs.measurement_store import (
    TRAIT_PROVIDER,
    read_measurements,
    write_measurements,
)
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import StudyOutputs
from pipelines.readers.files import OneOrMore
from pipelines.readers.samples.measurements import Measurements
from pipelines.readers.samples.repeated import (
    GrowthFile,
    RepeatedMeasurements,
    read_repeated_measurements,
)
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.growth import GrowthFits, GrowthParameters

_PARAMETER_NAMES = ("a", "b", "r", "midpoint")
_TIME_GRID_SIZE = 41


class GrowthSettings(ConfigModel):
    """The `growth:` key: one or more files of repeated measurements."""

    growth: OneOrMore[GrowthFile] = Field(min_length=1)


@dataclass(frozen=True)
class GrowthMetadata:
    """The number of derived traits: one per file and curve parameter."""

    n_traits: int


@dataclass(frozen=True)
class SampleCurves:
    """One file's fitted curves, evaluated for every genotyped sample.

    Attributes:
        times: An evenly spaced grid, shape (n_times,).
        values: Shape (n_samples, n_times), with NaN for a sample that has no curve.
    """

    times: FloatArray
    values: FloatArray


def run_growth(context: AnalysisContext[GrowthSettings]) -> GrowthMetadata:
    """Fit each sample's curve, store its parameters as traits, and publish the mean curve."""
    trait_sources, sample_fits, summaries = {}, [], []
    for name, table in _read_growth_files(context.settings, context.directory).items():
        fits = fit_growth_curves(table.times, table.values, context.runner)
        _report_fit_counts(context, name, table, fits)
        estimates = derive_growth_parameters(fits, table.times)
        trait_sources[_get_source_name(name)] = _convert_to_traits(name, table, estimates)
        sample_fits.append(fits.assign(curve=name, sample=table.samples["sample"]).dropna())
        summaries.append(_summarize_fits(name, table, fits))
    write_measurements(context.writer, trait_sources)
    context.writer.write_table(GrowthParameters, sample_fits)
    context.writer.write_table(GrowthFits, pd.DataFrame(summaries))
    return GrowthMetadata(n_traits=len(_PARAMETER_NAMES) * len(trait_sources))


def _read_growth_files(
    settings: GrowthSettings, directory: Path
) -> dict[str, RepeatedMeasurements]:
    names = [spec.name for spec in settings.growth]
    for name in names:
        if names.count(name) > 1:
            raise InterlociError(
                f"`growth`: several files are named `{name}`. Give each a different `name`."
            )
    return {spec.name: read_repeated_measurements(spec, directory) for spec in settings.growth}


def _get_source_name(curve_name: str) -> str:
    """Return a file's name as a source of traits, which `sample_counts` publishes."""
    return f"growth of {curve_name}"


def _convert_to_traits(
    name: str, table: RepeatedMeasurements, estimates: pd.DataFrame
) -> Measurements:
    columns = {f"{name}_{column}": estimates[column].to_numpy() for column in _PARAMETER_NAMES}
    kinds = dict.fromkeys(columns, "quantitative")
    return Measurements(table.label, table.format, table.samples, columns, kinds)


def _report_fit_counts(
    context: AnalysisContext[GrowthSettings],
    name: str,
    table: RepeatedMeasurements,
    fits: pd.DataFrame,
) -> None:
    """Note how many samples lack parameters, and fail if too few have a curve to publish."""
    fitted_count = int(fits["a"].count())
    if fitted_count < MIN_GROUP_SIZE:
        raise InterlociError(
            f"{table.label}: only {fitted_count} samples grow over at least 4 time points, and "
            f"`growth` needs {MIN_GROUP_SIZE}."
        )
    unfitted_count = len(fits) - fitted_count
    no_plateau_count = fitted_count - fits["levels_off"].sum()
    single_step_count = fitted_count - fits["is_gradual"].sum()
    for count, problem in [
        (unfitted_count, "have fewer than 4 time points or do not grow, and have no curve"),
        (no_plateau_count, "have not begun to level off, and have only r"),
        (single_step_count, "grow in one step, and have no r or b"),
    ]:
        if count:
            context.add_note(f"`{name}`: {count:,} of {len(fits):,} samples {problem}.")


def _summarize_fits(
    name: str, table: RepeatedMeasurements, fits: pd.DataFrame
) -> dict[str, object]:
    """Return one file's `growth_fits` row, whose curve is fitted to the mean measurements."""
    measurements = pd.DataFrame(table.values.T, table.times).stack().dropna().droplevel(1)
    first_time, last_time = np.quantile(measurements.index.to_numpy(), [0.01, 0.99])
    mean_times, mean_values = _average_by_time(measurements).T
    mean_fit = fit_growth_curves(mean_times, mean_values[None])
    return {
        **derive_growth_parameters(mean_fit, table.times).iloc[0],
        "curve": name,
        "n": fits["a"].count(),
        "first_time": first_time,
        "last_time": last_time,
        "median_r2": fits["r2"].median(),
    }


def _average_by_time(measurements: pd.Series) -> FloatArray:
    """Return the mean time and value of each group of at least `MIN_GROUP_SIZE` measurements.

    Args:
        measurements: Values indexed by ascending time. They are grouped by time if samples share
            their time points, and otherwise in bins of equal size.

    Returns:
        Shape (n_groups, 2).
    """
    times = measurements.index.to_numpy()
    if measurements.groupby(times).size().median() >= MIN_GROUP_SIZE:
        group_keys = times
    else:
        bin_size = max(len(times) // _TIME_GRID_SIZE, MIN_GROUP_SIZE)
        group_keys = np.arange(len(times)) // bin_size
    groups = pd.DataFrame({"time": times, "value": measurements.to_numpy()}).groupby(group_keys)
    return groups.mean()[groups.size() >= MIN_GROUP_SIZE].to_numpy()


def load_fitted_curves(
    outputs: StudyOutputs, source_rows: dict[str, IntArray]
) -> dict[str, SampleCurves]:
    """Return, for each growth trait, the curves of which it is a parameter.

    Args:
        outputs: A study's outputs. If they lack `growth`, the result is empty.
        source_rows: By source name, each genotyped sample's row in that source, or -1.
    """
    if "growth" not in outputs:
        return {}
    reader = outputs["growth"]
    sample_fits, trait_sources = reader.read_dataframe(GrowthParameters), read_measurements(reader)
    curves_by_trait = {}
    for summary in reader.read_dataframe(GrowthFits).itertuples():
        source_name = _get_source_name(summary.curve)
        source, rows = trait_sources[source_name], source_rows[source_name]
        fits = sample_fits[sample_fits["curve"] == summary.curve].set_index("sample")
        fits = fits.reindex(source.samples["sample"])
        curves = LogisticCurves(
            fits["a"].to_numpy(), fits["r"].to_numpy(), fits["midpoint"].to_numpy()
        )
        times = np.linspace(summary.first_time, summary.last_time, _TIME_GRID_SIZE)
        values = np.where(rows[:, None] >= 0, curves.evaluate(times)[rows], np.nan)
        curves_by_trait.update(dict.fromkeys(source.kinds, SampleCurves(times, values)))
    return curves_by_trait


def validate_growth(context: ValidationContext[GrowthSettings]) -> dict[str, Measurements]:
    """Describe each file, and return its traits with placeholder values, without fitting."""
    trait_sources = {}
    for name, table in _read_growth_files(context.settings, context.directory).items():
        context.log_message(
            f"{table.label} ({table.format}): {len(table.samples):,} samples at "
            f"{len(table.times):,} times, from {table.times[0]:g} to {table.times[-1]:g}."
        )
        placeholders = pd.DataFrame(0.0, table.samples.index, _PARAMETER_NAMES)
        trait_sources[_get_source_name(name)] = _convert_to_traits(name, table, placeholders)
    return trait_sources


ANALYSIS = Analysis(
    name="growth",
    description="A logistic curve per sample, whose parameters join `private.phenotypes`.",
    group="inputs",
    order=40,
    settings=GrowthSettings,
    trigger_keys=("growth",),
    provides=(TRAIT_PROVIDER,),
    run=run_growth,
    validate=validate_growth,
)
