"""The `genotypes` analysis: read the genotypes once, into the store that every method streams."""

from dataclasses import dataclass
from functools import partial

from compute.genotypes.blocks import MIN_BLOCK_VARIANTS, split_into_blocks
from compute.genotypes.counting import count_genotypes
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import declare_metadata
from pipelines.readers.files import ReadBudget
from pipelines.readers.genotypes.base import GenotypeFiles
from pipelines.readers.genotypes.reader import InputGenotypes, read_genotypes
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cohort import Genotypes, Samples
from warehouse.storage.genotype_store import StoredBlock, write_genotypes


class GenotypeSettings(ConfigModel):
    """The genotype files, and the build that decides how chromosomes are named."""

    genotypes: GenotypeFiles
    build: str | None = None


@dataclass(frozen=True)
class GenotypeMetadata:
    """What the genotype files hold, before quality control.

    Attributes:
        format: The first file's format.
        n_samples: The number of samples.
        n_variants: The number of biallelic variants.
        ploidy: 1 or 2.
        is_cross: Whether the samples come from an experimental cross.
        build: The build that the files show, if any.
        chromosomes: The chromosome names, in genome order.
        position_unit: `cM` for a genetic map; otherwise positions are in base pairs.
        species: The species that the study file states or the files show, if any.
    """

    format: str
    n_samples: int
    n_variants: int
    ploidy: int
    is_cross: bool
    build: str | None
    chromosomes: list[str]
    position_unit: str | None
    species: str | None = None


GENOTYPE_METADATA = declare_metadata("genotypes", GenotypeMetadata)


def run_genotypes(context: AnalysisContext[GenotypeSettings]) -> GenotypeMetadata:
    """Store the genotypes, packed by variant in genome order, and their sample IDs."""
    settings = context.settings
    with context.writer.open_scratch_directory() as scratch_directory:
        genotypes = read_genotypes(
            settings.genotypes,
            context.directory,
            settings.build,
            scratch_directory,
            executor=context.runner.with_local_executor().executor,
        )
        context.log_message(genotypes.describe_contents())
        _store_genotypes(context, genotypes)
    context.writer.write_table(Samples, genotypes.samples.assign(source="genotypes"))
    for note in genotypes.notes:
        context.add_note(note)
    first_file = genotypes.files[0]
    return GenotypeMetadata(
        format=first_file.format,
        n_samples=len(genotypes.samples),
        n_variants=len(genotypes.variants),
        ploidy=genotypes.ploidy,
        is_cross=first_file.is_cross,
        build=genotypes.build,
        chromosomes=genotypes.chromosomes,
        position_unit=first_file.position_unit,
        species=genotypes.species,
    )


def _store_genotypes(context: AnalysisContext[GenotypeSettings], genotypes: InputGenotypes) -> None:
    variant_count = len(genotypes.variants)
    first_calls = genotypes.read_block(range(min(variant_count, MIN_BLOCK_VARIANTS)))
    blocks = split_into_blocks(
        variant_count, len(genotypes.samples), has_dosages=not first_calls.is_hard_called
    )
    # Checkpoints would be a second copy of the store.
    runner = context.runner.with_local_executor().without_checkpoints()
    with context.writer.create_part(Genotypes) as path:
        write_genotypes(
            path,
            runner.map("store", partial(_prepare_block, genotypes), blocks),
            n_samples=len(genotypes.samples),
            ploidy=genotypes.ploidy,
            run_id=context.writer.output.run.run_id,
        )


def _prepare_block(genotypes: InputGenotypes, variants: range) -> StoredBlock:
    """Decode a block, and count it while it is in the cache, which saves `qc` a pass."""
    calls = genotypes.read_block(variants)
    counts = count_genotypes(calls)
    metadata = genotypes.variants[variants.start : variants.stop]
    return StoredBlock(metadata, calls, counts.variant_sums, counts.missing_by_sample)


def validate_genotypes(context: ValidationContext[GenotypeSettings]) -> InputGenotypes:
    """Report on the genotype files, of which only the start is read if they are large."""
    settings, budget = context.settings, ReadBudget.for_preview()
    genotypes = read_genotypes(
        settings.genotypes, context.directory, settings.build, context.scratch_directory, budget
    )
    context.log_message(genotypes.describe_contents() + budget.partial_read_note)
    for note in genotypes.notes:
        context.log_message(note)
    context.report_build(genotypes.build)
    return genotypes


ANALYSIS = Analysis(
    name="genotypes",
    description="The genotypes, packed by variant in genome order: `private.genotypes`.",
    group="inputs",
    order=20,
    settings=GenotypeSettings,
    trigger_keys=("genotypes",),
    is_shareable=True,
    run=run_genotypes,
    validate=validate_genotypes,
)
