"""The `regle:` section. Each step reads only its keys, so other changes never retrain a network."""

from typing import Annotated, Literal

from pydantic import Field

from compute.regle.architectures import ArchitectureChoice
from pipelines.readers.files import FileSpec, Names
from pipelines.readers.samples.measurements import TraitFile
from pipelines.readers.signals.waveforms import WaveformFile
from warehouse.common.yaml_files import ConfigModel

# For each network's set of traits, the set of principal components that is its linear baseline.
PCA_BASELINES = {"spincs": "pca", "rspincs": "rpca"}
FEATURES = "features"  # the name of the set of expert-defined features


class EmbeddingSection(ConfigModel):
    """The keys of `regle:` that decide the learned coordinates."""

    waveforms: WaveformFile
    preset: Literal["spirogram"] | None = None
    interval_ms: float = Field(default=10, ge=1, le=100)  # between a spirogram's readings
    features: TraitFile | None = None
    latent: int = Field(default=5, ge=1, le=32)
    residual: int = Field(default=2, ge=0, le=32)
    steps: int | None = Field(default=None, ge=1, le=10**7)
    network: ArchitectureChoice = "auto"
    compare_latent: list[Annotated[int, Field(ge=1, le=32)]] = []  # noqa: RUF012
    stability_seeds: int = Field(default=0, ge=0, le=20)
    weights: FileSpec | None = None


class SurvivalTraits(ConfigModel):
    """The names of the traits that hold the follow-up time and the event indicator."""

    time: str
    event: str


class AncestrySection(ConfigModel):
    """The number of genetic PCs to adjust for, so that ancestry is not mistaken for prediction."""

    pcs: int = Field(default=10, ge=0, le=100)


class OutcomeSection(AncestrySection):
    """The keys of `regle:` for the phenome-wide and survival analyses."""

    survival: SurvivalTraits | None = None


class RiskScoreSection(AncestrySection):
    """The keys of `regle:` for the disease risk scores."""

    diseases: Names | None = None  # default: every supplied binary trait
    bootstraps: int = Field(default=300, ge=20, le=100_000)


class RegleSection(EmbeddingSection, OutcomeSection, RiskScoreSection):
    """The whole `regle:` section."""
