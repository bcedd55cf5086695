"""The `losirf:` section."""

from typing import Annotated, Literal

from pydantic import Field

from compute.losirf.model import LosirfParameters
from pipelines.framework.settings import SeededSettings
from pipelines.readers.files import Names, OneOrMore
from warehouse.common.yaml_files import ConfigModel


class LosirfSection(ConfigModel):
    """The traits, the screen and the forests."""

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None  # default: all
    stratify: Names = Field(default=[], max_length=5)
    screen: OneOrMore[Annotated[int, Field(ge=2, le=10_000)]] = Field(
        default=[1000], min_length=1, max_length=10
    )
    loci: Literal["genes", "ld"] = "genes"
    pcs: int | None = Field(default=None, ge=0, le=100)  # default: those that show structure
    sex_chromosomes: bool = False  # The forests can infer sex from them.
    min_maf: float = Field(default=0.01, ge=0, le=0.5)
    thresholds: OneOrMore[Annotated[float, Field(gt=0, le=0.5)]] = Field(
        default=list(LosirfParameters.thresholds), min_length=1, max_length=10
    )
    trees: int = Field(default=LosirfParameters.trees, ge=10, le=5000)
    iterations: int = Field(default=LosirfParameters.iterations, ge=1, le=20)
    bootstraps: int = Field(default=LosirfParameters.bootstraps, ge=1, le=1000)
    permutations: int = Field(default=LosirfParameters.permutations, ge=99, le=1_000_000)

    def build_parameters(self, seed: int) -> LosirfParameters:
        """Return the parameters of the forests, with the study's `seed`."""
        names = {"thresholds", "trees", "iterations", "bootstraps", "permutations"}
        return LosirfParameters(**self.model_dump(include=names), seed=seed)


class LosirfSettings(SeededSettings):
    """The keys that the `losirf` analysis reads."""

    losirf: LosirfSection
