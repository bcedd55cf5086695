"""The `qtl:` section of a study file."""

from typing import Literal

from pydantic import Field

from pipelines.analyses.cohort.data import ModelChoice
from pipelines.framework.settings import SeededSettings
from pipelines.readers.files import Names
from pipelines.readers.genotypes.base import GenotypeFiles
from warehouse.common.yaml_files import ConfigModel

_MAX_PERMUTATIONS = 20_000


class QtlSection(ConfigModel):
    """The `qtl:` section.

    Attributes:
        traits: The traits to scan.
        cross: The design. The default is the control file's, or else is inferred from the calls.
        model: `mixed` adds a polygenic effect from the other chromosomes.
        allow_structure: Whether to scan samples with structure that no covariate explains.
        transform: Applied to each quantitative trait.
        step_cm: The spacing of the pseudomarkers, or 0 for none.
        at_markers: Whether to scan the markers as well as the grid.
        error_rate: The probability of a wrong call.
        cm_per_mb: Converts a physical map. By default it is estimated from the calls.
        permutations: The number of permutations behind the thresholds.
        alpha: The genome-wide significance level.
        lod_drop: Defines the support intervals.
        peak_drop: The fall in LOD that separates peaks. By default a chromosome has one.
        pairs: Whether to run the two-QTL scan.
        pair_step_cm: Its grid spacing. The default is `step_cm`.
        pair_permutations: Its number of permutations. The default is `permutations`.
    """

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    cross: Literal["bc", "f2", "riself", "risib", "dh", "haploid", "fullsib"] | None = None
    model: ModelChoice = "mixed"
    allow_structure: bool = False
    transform: Literal["none", "rank_normal"] = "none"
    step_cm: float = Field(default=1, ge=0, le=100)
    at_markers: bool = True
    error_rate: float = Field(default=0.0001, ge=0, le=0.25)
    cm_per_mb: float | None = Field(default=None, gt=0, le=10_000)
    permutations: int = Field(default=1000, ge=0, le=_MAX_PERMUTATIONS)
    alpha: float = Field(default=0.05, gt=0, le=0.5)
    lod_drop: float = Field(default=1.5, gt=0, le=10)
    peak_drop: float | None = Field(default=None, gt=0)
    pairs: bool = False
    pair_step_cm: float | None = Field(default=None, ge=0, le=100)
    pair_permutations: int | None = Field(default=None, ge=0, le=_MAX_PERMUTATIONS)

    @property
    def effective_pair_step_cm(self) -> float:
        """The grid spacing of the two-QTL scan."""
        return self.step_cm if self.pair_step_cm is None else self.pair_step_cm

    @property
    def effective_pair_permutations(self) -> int:
        """The number of permutations of the two-QTL scan."""
        return self.permutations if self.pair_permutations is None else self.pair_permutations


class QtlSettings(SeededSettings):
    """The study keys that `qtl` reads. The genotype files also hold the cross's design."""

    qtl: QtlSection
    genotypes: GenotypeFiles
