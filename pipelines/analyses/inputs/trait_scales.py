"""The `trait_scales` analysis: the sign and unit of traits, for comparisons with other studies."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import pandas as pd
from pydantic import BeforeValidator, Field

from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import declare_metadata
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cross_study import TraitScales

_SIGNS = {"1": 1, "+1": 1, "-1": -1}  # as a study file's text gives them
Sign = Annotated[Literal[-1, 1], BeforeValidator(lambda value: _SIGNS.get(str(value), value))]


class TraitScale(ConfigModel):
    """How one trait of a study relates to the same trait in other studies.

    Attributes:
        sign: -1 if it is coded in the opposite direction, or 1 to state that it is not.
        factor: Multiplies the effects of a quantitative trait, to convert them to `unit`.
        unit: Any label. Two studies that both state one are pooled if, and only if, it is equal.
    """

    sign: Sign | None = None
    factor: float = Field(default=1, gt=0, allow_inf_nan=False)
    unit: str | None = None

    def get_multiplier(self, *, is_binary: bool) -> float:
        """Return what converts an effect to the shared scale. If `is_binary`, it has no unit."""
        return (self.sign or 1) * (1 if is_binary else self.factor)


class TraitScalesSettings(ConfigModel):
    """By the study's own name for a trait, its scale."""

    trait_scales: dict[str, TraitScale]


@dataclass(frozen=True)
class TraitScalesMetadata:
    """The values of `TraitScalesSettings`, as published."""

    trait_scales: dict[str, dict[str, int | float | str | None]] = field(default_factory=dict)


TRAIT_SCALES_METADATA = declare_metadata("trait_scales", TraitScalesMetadata)


def run_trait_scales(context: AnalysisContext[TraitScalesSettings]) -> TraitScalesMetadata:
    """Publish the declared scales."""
    scales = context.settings.model_dump()["trait_scales"]
    rows = pd.DataFrame([{"trait": trait, **scale} for trait, scale in scales.items()])
    context.writer.write_table(TraitScales, rows)
    return TraitScalesMetadata(scales)


ANALYSIS = Analysis(
    name="trait_scales",
    description="The sign and unit that each trait has in comparisons: `trait_scales`.",
    group="inputs",
    order=15,
    settings=TraitScalesSettings,
    trigger_keys=("trait_scales",),
    run=run_trait_scales,
)
