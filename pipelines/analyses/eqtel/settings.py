"""The `eqtel:` section. Each analysis declares only the keys that can make its results stale."""

from typing import Annotated

from pydantic import Field

from compute.eqtel.prior import PriorRates
from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.readers.annotations.epigenome import EpigenomeFile
from pipelines.readers.annotations.intervals import IntervalFile
from pipelines.readers.files import FileSpec, OneOrMore
from pipelines.readers.samples.measurements import CovariateFile
from warehouse.common.yaml_files import ConfigModel


class CisScanSection(ConfigModel):
    """The keys of the scan for cis expression quantitative trait loci (eQTLs)."""

    expression: IntervalFile
    covariates: CovariateFile | None = None
    pcs: int | None = Field(default=None, ge=0, le=100)  # default: those that show structure
    factors: int | None = Field(default=None, ge=0, le=200)  # default: 10, or 0 with covariates
    window_kb: float = Field(default=1000, gt=0, le=10_000)
    min_maf: float = Field(default=0.05, ge=0, le=0.5)
    permutations: int = Field(default=1000, ge=100, le=100_000)
    fdr: float = Field(default=0.05, gt=0, le=1)


class CellTypeFiles(ConfigModel):
    """Chromatin accessibility, and optionally gene expression, in a panel of cell types."""

    accessibility: IntervalFile
    expression: FileSpec | None = None


class FineMappingSection(CisScanSection):
    """The scan's keys, and those of the regulatory prior."""

    annotations: OneOrMore[EpigenomeFile] = Field(default=[], max_length=200)
    cell_types: CellTypeFiles | None = None
    pi: float = Field(default=PriorRates.regulator_causal_probability, gt=0, le=0.5)
    rho: float = Field(default=PriorRates.causal_probability_ratio, ge=1, le=1e6)
    cross_validate: int = Field(default=300, ge=0)  # the maximum number of genes


class MotifFiles(ConfigModel):
    """Transcription factor motifs, and the genome sequence to match them against."""

    matrices: FileSpec
    genome: FileSpec


class EqtelSection(FineMappingSection):
    """The whole section, which adds the data for validating the fine-mapped variants."""

    footprints: IntervalFile | None = None
    allelic_counts: IntervalFile | None = None
    loops: IntervalFile | None = None
    motifs: MotifFiles | None = None
    replication: str | None = None


class _SeedAndBuildSettings(SeededSettings):
    build: str | None = None


class EqtlSettings(_SeedAndBuildSettings):
    """The keys that the `eqtl` analysis reads."""

    eqtel: Annotated[CisScanSection, select_fields(CisScanSection), PARTIAL]
    covariates: CovariateFile | None = None


class EqtelSettings(_SeedAndBuildSettings):
    """The keys that the `eqtel` analysis reads."""

    eqtel: Annotated[FineMappingSection, select_fields(FineMappingSection), PARTIAL]


class EqtelValidationSettings(_SeedAndBuildSettings):
    """The keys that the `eqtel_validation` analysis reads."""

    eqtel: EqtelSection
