"""The `lv_mass` analysis: the measured ventricles as traits, with mass indexed to body size."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.lv_mass.masks import compute_body_surface_area
from pipelines.analyses.inputs.measurement_store import (
    TRAIT_PROVIDER,
    read_measurements,
    write_measurements,
)
from pipelines.analyses.inputs.phenotypes import validate_phenotypes
from pipelines.analyses.lv_mass.settings import LvMassSection
from pipelines.analyses.lv_mass.ventricles import validate_ventricles
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.readers.files import FileOptions, InputFile
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.measurements import Measurements
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel, suggest_closest_name
from warehouse.schema.lv_mass import Ventricles

_SOURCE = "scans"
_COLUMN_ALIASES = {
    "height": ("height", "heightcm", "heightm", "standingheight"),
    "weight": ("weight", "weightkg", "bodyweight"),
}
_HEIGHT_RANGE_CM = 50, 250
_WEIGHT_RANGE_KG = 5, 350
_MEDIAN_BMI_RANGE = 13, 42


class LvMassSettings(ConfigModel):
    """The study keys that the `lv_mass` analysis reads."""

    lv_mass: LvMassSection


@dataclass(frozen=True)
class LvMassMetadata:
    """The number of derived traits."""

    n_traits: int


def run_lv_mass(context: AnalysisContext[LvMassSettings]) -> LvMassMetadata:
    """Store the mass (`lvm`), end-diastolic volume (`lvedv`) and mass index (`lvmi`) as traits."""
    phenotypes = context.upstream.get("phenotypes")
    tables = read_measurements(phenotypes) if phenotypes else {}
    ventricles = context.upstream["ventricles"].read_dataframe(Ventricles)
    traits = _derive_traits(context.settings.lv_mass, ventricles, tables, context.add_note)
    write_measurements(context.writer, {_SOURCE: traits})
    return LvMassMetadata(len(traits.values))


def _derive_traits(
    settings: LvMassSection,
    ventricles: pd.DataFrame,
    tables: dict[str, Measurements],
    add_note: Callable[[str], None],
) -> Measurements:
    file = InputFile(Path(), _SOURCE, FileOptions())
    samples = build_sample_table(file, list(ventricles["sample"]))
    values = {"lvm": ventricles["mass_g"].to_numpy(), "lvedv": ventricles["cavity_ml"].to_numpy()}
    height = _find_body_measurement("height", settings.height, samples, tables)
    weight = _find_body_measurement("weight", settings.weight, samples, tables)
    if height is None or weight is None:
        add_note("There is no `lvmi`: it needs `height` and `weight`, as traits or covariates.")
    else:
        values["lvmi"] = values["lvm"] / _compute_surface_area(height, weight, add_note)
    kinds = dict.fromkeys(values, "quantitative")
    return Measurements("the scans", "NIfTI", samples, values, kinds)


def _find_body_measurement(
    key: str, column: str | None, samples: pd.DataFrame, tables: dict[str, Measurements]
) -> pd.Series | None:
    """Return `column`, or else one with an alias of `key`, in the order of `samples`."""
    table_by_column = {name: table for table in tables.values() for name in table.values}
    if column and column not in table_by_column:
        hint = suggest_closest_name(column, list(table_by_column))
        raise InterlociError(f"`lv_mass.{key}`: there is no column `{column}`.{hint}")
    matches = (name for name in table_by_column if normalize_name(name) in _COLUMN_ALIASES[key])
    column = column or next(matches, None)
    if not column:
        return None
    table = table_by_column[column]
    rows = table.match_rows(samples, _SOURCE)[0]
    return pd.Series(table.values[column]).reindex(rows).set_axis(samples.index)


def _compute_surface_area(
    height: pd.Series, weight: pd.Series, add_note: Callable[[str], None]
) -> np.ndarray:
    """Return body surface areas in square metres, with NaN for implausible measurements."""
    height = height.mask(height < 3, 100 * height)  # converts metres to centimetres
    median_bmi = (weight / (height / 100) ** 2).median()
    if not _MEDIAN_BMI_RANGE[0] < median_bmi < _MEDIAN_BMI_RANGE[1]:
        raise InterlociError(
            "`lv_mass`: the heights and weights give an implausible median body-mass index. Give "
            "them in centimetres (or metres) and kilograms, or set `height` and `weight`."
        )
    is_usable = height.between(*_HEIGHT_RANGE_CM) & weight.between(*_WEIGHT_RANGE_KG)
    if not is_usable.all():
        add_note(
            f"{(~is_usable).sum():,} samples lack a plausible height or weight, and have no `lvmi`."
        )
    return compute_body_surface_area(
        height.where(is_usable).to_numpy(), weight.where(is_usable).to_numpy()
    )


def validate_lv_mass(context: ValidationContext[LvMassSettings]) -> dict[str, Measurements]:
    """Check the heights and weights, and return the traits with zeros as placeholder values."""
    sample_ids = context.get_result(validate_ventricles)
    placeholders = pd.DataFrame({"sample": sample_ids, "mass_g": 0.0, "cavity_ml": 0.0})
    tables = context.get_optional_result(validate_phenotypes) or {}
    traits = _derive_traits(context.settings.lv_mass, placeholders, tables, context.log_message)
    return {_SOURCE: traits}


ANALYSIS = Analysis(
    name="lv_mass",
    description="`lvm`, `lvedv` and `lvmi`, which join `private.phenotypes`.",
    group="inputs",
    order=80,
    settings=LvMassSettings,
    trigger_keys=("lv_mass",),
    requires=("ventricles",),
    optional_inputs=("phenotypes",),
    provides=(TRAIT_PROVIDER,),
    run=run_lv_mass,
    validate=validate_lv_mass,
)
