"""The `coordinated:` section."""

from pydantic import Field, model_validator

from pipelines.analyses.polygenic.scores import ScoringSection
from pipelines.framework.settings import SeededSettings
from pipelines.readers.annotations.intervals import AnnotationFile
from pipelines.readers.annotations.weights import WeightsFile
from pipelines.readers.files import Names, OneOrMore


class TraitWeightsFile(WeightsFile):
    """A file of polygenic score weights, and the trait that they predict."""

    trait: str


class CoordinatedSection(ScoringSection):
    """The polygenic scores to test, and the tissues to test them through."""

    covariates: Names | None = None  # default: all
    pcs: int = Field(default=10, ge=0, le=100)
    min_maf: float = Field(default=0.001, ge=0, le=0.5)
    weights: OneOrMore[TraitWeightsFile] = Field(default=[])
    sumstats: dict[str, str] = Field(default={})
    permutations: int = Field(default=100, ge=0, le=1000)
    tissue_permutations: int = Field(default=5, ge=0, le=100)
    tissues: OneOrMore[AnnotationFile] = Field(default=[], max_length=200)
    gene_window_kb: float = Field(default=100, ge=0, le=10_000)

    @property
    def externally_scored_traits(self) -> list[str]:
        """The traits that have an external score, under `weights` or `sumstats`."""
        return [*(spec.trait for spec in self.weights), *self.sumstats]

    @model_validator(mode="after")
    def _validate_external_scores(self) -> "CoordinatedSection":
        scored_traits = self.externally_scored_traits
        if len(set(scored_traits)) < len(scored_traits):
            raise ValueError("Give a trait only one external score, under `weights` or `sumstats`")
        unscored_traits = set(self.traits or ()) - set(scored_traits)
        if not self.folds and (not scored_traits or unscored_traits):
            raise ValueError("With `folds: 0`, each trait needs `weights` or `sumstats`")
        return self


class CoordinatedSettings(SeededSettings):
    """The keys that the `coordinated` analysis reads."""

    coordinated: CoordinatedSection
    build: str | None = None
