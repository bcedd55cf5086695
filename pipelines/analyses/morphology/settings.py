"""The `morphology:` section. Changing a key of the statistics measures no frame again."""

import re
from typing import Annotated, TypeAlias

from pydantic import Field, model_validator

from compute.morphology.gates import CLUMP_BOUNDARY, MIN_AXES_BY_OUTLET, GateThresholds
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.readers.files import Names
from pipelines.readers.signals.cells import CellFile, DesignFile, QpcrFile
from warehouse.common.yaml_files import ConfigModel

# One limit for every outlet, a limit by outlet name, or None for the default.
_OutletLimit: TypeAlias = float | dict[str, float] | None


def _resolve_limit(limit: _OutletLimit, outlet: str, default: float) -> float:
    if isinstance(limit, dict):
        return {name.casefold(): value for name, value in limit.items()}.get(outlet, default)
    return default if limit is None else limit


class GateSection(ConfigModel):
    """The limits that remove clumps, misshapen objects and debris."""

    clumps: list[tuple[float, float]] = list(CLUMP_BOUNDARY)  # noqa: RUF012
    max_roundness_error: float = GateThresholds.max_roundness_error
    min_circularity: float = GateThresholds.min_circularity
    min_major: _OutletLimit = None
    min_minor: _OutletLimit = None
    max_loss: float = Field(default=0.5, gt=0, le=1)

    def build_gates(self, outlet: str) -> GateThresholds:
        """Return the gates of `outlet`. Unless it is `top`, its defaults are those of `bottom`."""
        outlet = outlet.casefold()
        is_top = re.search(r"(?<![a-z])top", outlet)
        default_major, default_minor = MIN_AXES_BY_OUTLET["top" if is_top else "bottom"]
        return GateThresholds(
            self.clumps,
            self.max_roundness_error,
            self.min_circularity,
            _resolve_limit(self.min_major, outlet, default_major),
            _resolve_limit(self.min_minor, outlet, default_minor),
        )


class CellSection(ConfigModel):
    """The keys of `morphology:` that decide the measured cells."""

    frames: DesignFile | None = None
    cells: CellFile | None = None
    features: Names | None = Field(default=None, min_length=1, max_length=20)
    gates: GateSection | None = None  # default: the paper's for frames, and none for cells
    dark_cells: bool = True


class MorphologySection(CellSection):
    """The whole `morphology:` section."""

    control: str | None = None
    reference_line: str | None = None
    qpcr: QpcrFile | None = None
    resamples: int = Field(default=10_000, ge=100, le=100_000)
    posterior: bool = True

    @model_validator(mode="after")
    def _require_one_source(self) -> "MorphologySection":
        if (self.frames is None) == (self.cells is None):
            raise ValueError("Give either `frames` or `cells`")
        return self


class CellSettings(ConfigModel):
    """The study keys that the `cells` analysis reads."""

    morphology: Annotated[CellSection, select_fields(CellSection), PARTIAL]


class MorphologySettings(SeededSettings):
    """The study keys that the `morphology` analysis reads."""

    morphology: MorphologySection
