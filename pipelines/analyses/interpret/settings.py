"""The `interpret:` section. Its loci and its co-expression networks are separate analyses."""

from typing import Annotated

from pydantic import Field, model_validator

from pipelines.framework.settings import PARTIAL, SeededSettings, select_fields
from pipelines.readers.annotations.epigenome import EpigenomeFile
from pipelines.readers.annotations.intervals import AnnotationFile
from pipelines.readers.annotations.variant_tables import ScoreFile
from pipelines.readers.files import FileSpec, NamedFileSpec, Names, OneOrMore
from warehouse.common.yaml_files import ConfigModel


class CoexpressionSection(ConfigModel):
    """The `interpret.coexpression:` section."""

    expression: OneOrMore[NamedFileSpec] = Field(min_length=1, max_length=2)
    conditions: FileSpec | None = None
    pairs: list[tuple[str, str]] = Field(default=[], max_length=1000)
    power: int | None = Field(default=None, ge=1, le=20)
    signed: bool = False
    min_module_size: int = Field(default=30, ge=5)
    merge_height: float = Field(default=0.25, ge=0, le=1)
    max_genes: int = Field(default=20_000, ge=20, le=40_000)
    permutations: int = Field(default=2000, ge=100, le=100_000)

    @model_validator(mode="after")
    def _require_one_condition_source(self) -> "CoexpressionSection":
        if self.conditions and len(self.expression) > 1:
            raise ValueError("Give two files of `expression`, or one with `conditions`")
        return self


class _GeneSetSection(ConfigModel):
    gene_sets: OneOrMore[NamedFileSpec] = Field(default=[], max_length=50)


class GeneMappingSection(_GeneSetSection):
    """The keys of `interpret:` that map loci to genes and test their enrichment."""

    regulators: OneOrMore[NamedFileSpec] = Field(default=[], max_length=50)
    annotations: OneOrMore[EpigenomeFile] = Field(default=[], max_length=1000)
    scores: OneOrMore[ScoreFile] = Field(default=[], max_length=20)
    eqtls: OneOrMore[AnnotationFile] = Field(default=[], max_length=100)
    eqtl_studies: Names | None = None  # default: every study on this genome build
    loops: OneOrMore[AnnotationFile] = Field(default=[], max_length=100)
    tissues: FileSpec | None = None
    r2: float = Field(default=0.6, gt=0, le=1)
    window_kb: float = Field(default=500, ge=0, le=10_000)
    distance_kb: float = Field(default=10, ge=0, le=1000)
    merge_kb: float = Field(default=250, ge=0, le=100_000)
    eqtl_p: float = Field(default=1e-3, gt=0, le=1)


class _NetworkSection(_GeneSetSection):
    coexpression: CoexpressionSection | None = None


class InterpretSection(GeneMappingSection, _NetworkSection):
    """The whole `interpret:` section."""


class InterpretSettings(ConfigModel):
    """The study keys that the `interpret` analysis reads."""

    interpret: Annotated[GeneMappingSection, select_fields(GeneMappingSection), PARTIAL]
    build: str | None = None


class CoexpressionSettings(SeededSettings):
    """The study keys that the `coexpression` analysis reads."""

    interpret: InterpretSection
