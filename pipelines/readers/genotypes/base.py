"""The `genotypes` key of a study file, and the input and output types of every format reader."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import pyarrow as pa
from pydantic import Field

from compute.calls import Calls
from compute.core.arrays import IntArray
from compute.core.chunks import ThreadExecutor
from compute.core.protocols import Executor
from pipelines.readers.files import FileOptions, FileSpec, InputFile, Names, ReadBudget
from pipelines.readers.genotypes.file_sets import (
    GenotypeFormat,
    expand_pattern,
    get_format_by_name,
    list_companion_files,
)

# Positions are integers, so genetic positions are stored in millionths of a centimorgan.
POSITION_UNITS_PER_CM = 1_000_000

# Returns the calls of the variants with the given row indices, which may be in any order.
CallReader = Callable[[IntArray], Calls]


class GenotypeFiles(FileOptions):
    """A study's genotype files. Several files hold different variants of the same samples.

    Attributes:
        file: Paths, PLINK prefixes or glob patterns.
        format: The format. By default it is detected from each file's name or first rows.
        ploidy: The organism's ploidy, where the format does not record it.
        field: For VCF, the FORMAT field to read. The default is the first of DS, HDS, GP and GT
            that a sample has.
        ref: For BGEN, the reference allele, which is the one that is not counted.
        sample: For BGEN, the `.sample` file. For BIMBAM, a list of the samples in their order.
        codes: For a matrix, each code's dosage, or None for a missing call.
        map: For a format without positions, a table of them.
        markers: For a matrix, the axis that holds the markers.
        exclude: A list of the IDs of variants to omit.
    """

    file: Annotated[Names, Field(min_length=1)]
    format: GenotypeFormat | None = None
    ploidy: Annotated[int, Field(ge=1, le=2)] | None = None
    field: Literal["GT", "DS", "HDS", "GP"] | None = None
    ref: Literal["first", "last"] = "first"
    sample: FileSpec | None = None
    codes: dict[str, Annotated[float, Field(ge=0, le=2)] | None] | None = None
    map: FileSpec | None = None
    markers: Literal["rows", "columns"] | None = None
    exclude: FileSpec | None = None

    def resolve_files(self, study_directory: Path) -> list[InputFile]:
        """Expand the prefixes and glob patterns, and return each file once.

        A pattern that matches nothing is returned as a file, so that its reader reports it.

        Args:
            study_directory: The directory that relative paths start from.
        """
        files_by_path = {}
        for pattern in self.file:
            for label in expand_pattern(pattern, study_directory, self.format):
                file = InputFile(study_directory / Path(label).expanduser(), label, self)
                files_by_path[file.path.resolve()] = file
        return list(files_by_path.values())

    def detect_format(self, file: InputFile) -> GenotypeFormat | None:
        """Return `format`, or else the format that the suffix or a matrix option implies.

        Args:
            file: One of the genotype files.
        """
        has_matrix_option = self.codes or self.map or self.markers
        fallback: GenotypeFormat | None = "matrix" if has_matrix_option else None
        return self.format or get_format_by_name(file) or fallback

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the genotype files and their companions, resolved against `study_directory`."""
        specs = (self.map, self.sample, self.exclude)
        files = [spec.resolve_file(study_directory) for spec in specs if spec]
        for file in self.resolve_files(study_directory):
            files += [file, *list_companion_files(file, self.detect_format(file))]
        return files


@dataclass(frozen=True)
class ReadRequest:
    """The input of a format reader.

    Attributes:
        file: The file to read.
        spec: The study's genotype options.
        study_directory: The directory that relative paths start from.
        scratch_directory: A directory for temporary files.
        budget: The time limit for streaming the file.
        executor: The local threads that decode a streamed file.
    """

    file: InputFile
    spec: GenotypeFiles
    study_directory: Path
    scratch_directory: Path
    budget: ReadBudget
    executor: Executor = dataclasses.field(default_factory=ThreadExecutor)


@dataclass
class OpenGenotypeFile:
    """The output of a format reader.

    Attributes:
        format: A description of the format.
        samples: A sample table.
        variants: A result of `build_variant_table`, with the file's order and chromosome names.
        read_rows: Reads the calls of any rows of `variants`.
        max_dosage: The dosage of a sample that carries only the effect allele.
        is_haploid: Whether the file states that every call is haploid.
        is_cross: Whether the samples are from an experimental cross.
        position_unit: "bp" or "cM".
        header: Header text that may show the genome build.
        notes: Notes for the user.
    """

    format: str
    samples: pd.DataFrame
    variants: pa.Table
    read_rows: CallReader
    max_dosage: int = 2
    is_haploid: bool = False
    is_cross: bool = False
    position_unit: str = "bp"
    header: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)


def build_variant_table(
    variant: object,
    chrom: object,
    pos: object,
    effect_allele: object,
    other_allele: object,
    info: object = None,
) -> pa.Table:
    """Build a table with the variant columns of the genotype store.

    Every argument is a sequence of length n_variants that `pyarrow.array` accepts.

    Args:
        variant: The IDs.
        chrom: The chromosome names.
        pos: The positions, as integers.
        effect_allele: The alleles that dosages count.
        other_allele: The other alleles.
        info: The imputation quality scores, with NaN where unknown. By default all are unknown.
    """
    ids = pa.array(variant, pa.string())
    if info is None:
        info = [None] * len(ids)
    return pa.table(
        {
            "variant": ids,
            "chrom": pa.array(chrom, pa.string()),
            "pos": pa.array(pos, pa.int64()),
            "effect_allele": pa.array(effect_allele, pa.string()),
            "other_allele": pa.array(other_allele, pa.string()),
            "info": pa.array(info, pa.float64(), from_pandas=True),
        }
    )
