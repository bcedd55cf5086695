"""Genotype files of any format, combined into one cohort in genome order with unique IDs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from compute.calls import Calls
from compute.core.arrays import IntArray
from compute.core.chunks import ThreadExecutor
from compute.core.protocols import Executor
from compute.genome.chromosomes import is_autosome
from compute.genome.species import (
    OTHER_SPECIES,
    get_stated_build,
    infer_species_name,
    make_genome_label,
)
from pipelines.readers.files import InputFile, ReadBudget
from pipelines.readers.genotypes.base import (
    CallReader,
    GenotypeFiles,
    OpenGenotypeFile,
    ReadRequest,
)
from pipelines.readers.genotypes.bgen import read_bgen
from pipelines.readers.genotypes.bimbam import read_bimbam
from pipelines.readers.genotypes.crosses import read_rqtl, read_rqtl2
from pipelines.readers.genotypes.detection import detect_file_format
from pipelines.readers.genotypes.file_sets import GenotypeFormat
from pipelines.readers.genotypes.hapmap import read_hapmap
from pipelines.readers.genotypes.matrix import read_matrix
from pipelines.readers.genotypes.plink import read_bed, read_pgen
from pipelines.readers.genotypes.plink_text import read_ped, read_raw, read_traw
from pipelines.readers.genotypes.selection import select_variants
from pipelines.readers.genotypes.sex_chromosome import infer_sex_chromosome_codes
from pipelines.readers.genotypes.spool import concatenate_readers
from pipelines.readers.genotypes.vcf import read_vcf
from pipelines.readers.variants import (
    normalize_variant_chromosomes,
    replace_column,
    require_matching_build,
)
from warehouse.common.errors import InterlociError

_PLOIDY_CHECK_VARIANT_COUNT = 100

FORMAT_READERS: dict[GenotypeFormat, Callable[[ReadRequest], OpenGenotypeFile]] = {
    "bed": read_bed,
    "pgen": read_pgen,
    "ped": read_ped,
    "raw": read_raw,
    "traw": read_traw,
    "vcf": read_vcf,
    "bgen": read_bgen,
    "hapmap": read_hapmap,
    "bimbam": read_bimbam,
    "matrix": read_matrix,
    "rqtl": read_rqtl,
    "rqtl2": read_rqtl2,
}


@dataclass(frozen=True)
class InputGenotypes:
    """A study's genotypes, whose calls are read on demand.

    Attributes:
        files: The open files, which all have the same samples.
        variants: The variants of all files, in genome order.
        source_rows: Each variant's row index in the concatenated files, shape (n_variants,).
        ploidy: 1 or 2.
        build: The genome build that the files' headers show, if any.
        species: The species that the study states or the headers show, if any.
        notes: Notes for the user on variants that were omitted, renamed or unplaced.
        is_partial: Whether a time limit left some variants unread.
    """

    files: list[OpenGenotypeFile]
    variants: pa.Table
    source_rows: IntArray
    ploidy: int
    build: str | None
    species: str | None
    notes: list[str]
    is_partial: bool

    @property
    def samples(self) -> pd.DataFrame:
        """The sample table."""
        return self.files[0].samples

    @property
    def chromosomes(self) -> list[str]:
        """The chromosomes that have variants, in genome order."""
        return self.variants["chrom"].unique().to_pylist()

    def describe_contents(self) -> str:
        """Return a sentence with the format and the counts, for `check` and `refresh` to print."""
        first_file = self.files[0]
        return (
            f"{first_file.format}, in {len(self.files)} file(s): {len(self.samples):,} samples, "
            f"{len(self.variants):,} variants on {len(self.chromosomes)} chromosome(s), "
            f"ploidy {self.ploidy}, positions in {first_file.position_unit}."
        )

    def read_block(self, variants: range) -> Calls:
        """Read the calls of consecutive variants, as dosages from 0 to `ploidy`.

        Args:
            variants: Row indices of the `variants` table.

        Raises:
            InterlociError: If `ploidy` is 1 and a hard call is heterozygous.
        """
        calls = _concatenate_files(self.files)(self.source_rows[variants.start : variants.stop])
        if self.ploidy >= max(file.max_dosage for file in self.files):
            return calls
        dosages = calls.to_dosages()
        if calls.is_hard_called and (dosages == 1).any():
            raise InterlociError(
                "`genotypes.ploidy` is 1, but some calls are heterozygous. Correct `ploidy`, or "
                "set those calls to missing."
            )
        return Calls.from_dosages(dosages / 2)


def read_genotypes(
    spec: GenotypeFiles,
    study_directory: Path,
    build: str | None,
    scratch_directory: Path,
    budget: ReadBudget | None = None,
    executor: Executor | None = None,
) -> InputGenotypes:
    """Open a study's genotype files, and sort and name their variants.

    Args:
        spec: The files and their options.
        study_directory: The directory that relative paths start from.
        build: The study's genome build, if known.
        scratch_directory: A directory for temporary files, which must outlive the result.
        budget: A time limit for the formats that are streamed. The default is none.
        executor: The local threads that decode those formats. The default uses every core.

    Raises:
        InterlociError: If any file is invalid. The errors of all files are reported together.
    """
    inputs = spec.resolve_files(study_directory)
    budget, executor = budget or ReadBudget(), executor or ThreadExecutor()
    requests = [
        ReadRequest(file, spec, study_directory, scratch_directory, budget, executor)
        for file in inputs
    ]
    files, detected_build = _open_files(requests, build)
    species = infer_species_name(build) or infer_species_name(detected_build)
    genome = make_genome_label(get_stated_build(build) or detected_build, species)
    variants = normalize_variant_chromosomes(
        pa.concat_tables(file.variants for file in files), genome
    )
    notes = list(dict.fromkeys(note for file in files for note in file.notes))
    if species in (None, OTHER_SPECIES) and not budget.is_exhausted:
        variants = _name_numbered_sex_chromosomes(variants, files, notes, is_other=bool(species))
    exclusion_file = spec.exclude.resolve_file(study_directory) if spec.exclude else None
    variants, source_rows = select_variants(variants, exclusion_file, notes)
    if not len(source_rows):
        raise inputs[0].make_error(" ".join(["there are no variants.", *notes]))
    if detected_build and not get_stated_build(build):
        notes.append(f"The header shows that the build is {detected_build}.")
    ploidy = spec.ploidy or _infer_ploidy(files, variants)
    if not spec.ploidy and ploidy == 1:
        notes.append("No call has two copies of an allele, so `ploidy` is taken to be 1.")
    genotypes = InputGenotypes(
        files, variants, source_rows, ploidy, detected_build, species, notes, budget.is_exhausted
    )
    if spec.ploidy == 1:  # so that `check`, which reads no other calls, rejects a wrong ploidy too
        genotypes.read_block(range(min(len(variants), _PLOIDY_CHECK_VARIANT_COUNT)))
    return genotypes


def _name_numbered_sex_chromosomes(
    variants: pa.Table, files: list[OpenGenotypeFile], notes: list[str], *, is_other: bool
) -> pa.Table:
    """Rename the numbers that the calls show not to be autosomes, and append to `notes`."""
    chroms = variants["chrom"].dictionary_encode().to_pandas()
    codes, new_notes = infer_sex_chromosome_codes(
        chroms, files[0].samples["sex"], _concatenate_files(files), can_be_human=not is_other
    )
    notes += new_notes
    if not codes:
        return variants
    renamed = chroms.astype(str).replace(codes)
    return replace_column(variants, "chrom", pa.array(renamed, pa.string()))


def _concatenate_files(files: list[OpenGenotypeFile]) -> CallReader:
    return concatenate_readers([(len(file.variants), file.read_rows) for file in files])


def _open_files(
    requests: list[ReadRequest], study_build: str | None
) -> tuple[list[OpenGenotypeFile], str | None]:
    """Open every file, and return them with the genome build that their headers show."""
    files, errors = [], []
    detected_build = None
    remedy = "Correct `build`, or lift the genotypes over first."
    for request in requests:
        try:
            file = _open_file(request)
            files.append(file)
            file_build = require_matching_build(
                request.file, file.header, detected_build or study_build, remedy
            )
            detected_build = file_build or detected_build
            _require_compatible(request.file, file, requests[0].file.label, files[0])
        except InterlociError as error:
            errors.append(error)
    InterlociError.raise_all(errors)
    return files, detected_build


def _open_file(request: ReadRequest) -> OpenGenotypeFile:
    file_format = detect_file_format(request)
    if file_format is None:
        raise request.file.make_error(
            "neither its name nor its first rows show its format. Set `format` to one of "
            f"{', '.join(FORMAT_READERS)}."
        )
    return FORMAT_READERS[file_format](request)


def _require_compatible(
    source: InputFile, file: OpenGenotypeFile, reference_label: str, reference: OpenGenotypeFile
) -> None:
    if not file.samples["sample"].equals(reference.samples["sample"]):
        raise source.make_error(
            f"its samples are not those of {reference_label}, in the same order."
        )
    if file.position_unit != reference.position_unit:
        raise source.make_error(
            f"its positions are not in {reference.position_unit}, like those of {reference_label}."
        )


def _infer_ploidy(files: list[OpenGenotypeFile], variants: pa.Table) -> int:
    # The male X chromosome is haploid too, but is coded 0 or 2 like the rest of the genome.
    has_autosome = is_autosome(variants["chrom"].unique().to_pandas()).any()
    return 1 if has_autosome and all(file.is_haploid for file in files) else 2
