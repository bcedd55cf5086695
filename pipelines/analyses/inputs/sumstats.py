"""The `sumstats` analysis: import GWAS summary statistics that another program computed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pydantic import Field

from compute.core.digests import digest_values
from compute.genome.species import normalize_build_name
from pipelines.analyses.inputs.sumstats_entries import SumstatsEntry, expand_entries
from pipelines.framework.analysis import Analysis, UnitScope
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import ASSOCIATION_PROVIDER
from pipelines.framework.outputs import declare_metadata
from pipelines.framework.units import compute_units
from pipelines.readers.files import OneOrMore, ReadBudget
from pipelines.readers.sumstats.reader import RowCounts, SumstatsReader, open_sumstats
from pipelines.readers.sumstats.repeats import DeduplicatingSpool
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.associations import Associations, ManhattanPoints
from warehouse.schema.cohort import Traits, VariantCounts
from warehouse.storage.outputs import OutputWriter
from warehouse.storage.overviews import write_overviews, write_variant_index

MAX_LOST_FRACTION = 0.05  # of a file's rows, above which the check `rows_kept` fails
MAX_BATCH_FILES = 100
MAX_BATCH_BYTES = 256 << 20


class SumstatsSettings(ConfigModel):
    """One file per trait, and the build that they are lifted to."""

    sumstats: OneOrMore[SumstatsEntry] = Field(min_length=1)
    build: str | None = None


@dataclass(frozen=True)
class SumstatsMetadata:
    """What the imported files hold.

    Attributes:
        n_traits: The number of files.
        n_samples: The largest sample size, if any file gives one.
        n_variants: The most variants tested in one file.
        build: The build that the files show, if any.
        chromosomes: The chromosome names.
        position_unit: `cM` for a genetic map; otherwise None.
        tests: By trait, the test whose rows were imported, where that is not `ADD`.
    """

    n_traits: int
    n_samples: int | None
    n_variants: int
    build: str | None
    chromosomes: list[str]
    position_unit: str | None
    tests: dict[str, str] = field(default_factory=dict)


SUMSTATS_METADATA = declare_metadata("sumstats", SumstatsMetadata)


@dataclass(frozen=True)
class _FileSummary:
    """One imported file's share of `SumstatsMetadata`, and the fraction of rows that it lost."""

    n_samples: int | None
    n_variants: int
    build: str | None
    chromosomes: list[str]
    is_in_centimorgans: bool
    lost_fraction: float


def run_sumstats(context: AnalysisContext[SumstatsSettings]) -> SumstatsMetadata:
    """Import each new or changed file into `associations`, and account for its rejected rows."""
    assert context.units
    specs, digests = {}, {}
    for trait, spec in expand_entries(context.settings.sumstats, context.directory).items():
        labels = [file.label for file in spec.list_input_files(context.directory)]
        if spec.file in context.units.input_hashes:  # a newer file waits for the next refresh
            hashes = map(context.units.input_hashes.get, labels)
            specs[trait], digests[trait] = spec, digest_values(spec.model_dump_json(), *hashes)
    summaries = compute_units(
        context,
        digests,
        lambda batch, traits: _import_batch(batch, [specs[trait] for trait in traits]),
        _FileSummary,
        split_batches=partial(_split_batches, specs, context.directory),
        write_indexes=_write_index,
    )
    files = list(summaries.values())
    context.register_traits("traits", summaries)
    context.register_traits("scans", summaries)
    lossy_count = sum(file.lost_fraction > MAX_LOST_FRACTION for file in files)
    detail = f"{lossy_count} of {len(files)} files lost over {MAX_LOST_FRACTION:.0%} of their rows."
    context.record_check("rows_kept", not lossy_count, detail)
    tests = {trait: (specs[trait].test or "ADD").upper() for trait in summaries}
    return SumstatsMetadata(
        n_traits=len(files),
        n_samples=max((file.n_samples for file in files if file.n_samples), default=None),
        n_variants=max(file.n_variants for file in files),
        build=_get_common_build([file.build for file in files]),
        chromosomes=list(dict.fromkeys(name for file in files for name in file.chromosomes)),
        position_unit="cM" if any(file.is_in_centimorgans for file in files) else None,
        tests={trait: test for trait, test in tests.items() if test != "ADD"},
    )


def _split_batches(
    specs: dict[str, SumstatsEntry], directory: Path, traits: list[str]
) -> Iterator[list[str]]:
    """Group `traits` so that small files share a batch. Changing one file copies its batch."""
    batch: list[str] = []
    batch_bytes = 0
    for trait in traits:
        path = specs[trait].resolve_file(directory).path
        file_bytes = path.stat().st_size if path.is_file() else 0
        if len(batch) == MAX_BATCH_FILES or batch_bytes + file_bytes > MAX_BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(trait)
        batch_bytes += file_bytes
    yield batch


def _import_batch(
    context: AnalysisContext[SumstatsSettings], specs: list[SumstatsEntry]
) -> dict[str, _FileSummary]:
    """Store the associations and overviews of some files. A bad file fails only its own trait."""
    writer, session = context.writer, context.units
    assert session
    files: dict[str, SumstatsReader] = {}
    row_counts = {spec.trait: RowCounts() for spec in specs}

    def iter_rows() -> Iterator[pa.Table]:
        for spec in specs:
            with context.isolate_unit(spec.trait):
                files[spec.trait] = open_sumstats(spec, context.directory, context.settings.build)
                yield from _import_file(context, files[spec.trait], row_counts[spec.trait])
                session.require_unchanged(spec.list_input_files(context.directory))

    writer.write_table(Associations, iter_rows(), keys_are_unique=True)
    imported = {trait: file for trait, file in files.items() if trait not in session.errors}
    if not imported:
        return {}
    model_names = {trait: f"imported ({file.layout.name})" for trait, file in files.items()}
    scans = write_overviews(writer, model_names, is_complete_scan=False)
    kinds = scans["trait"].map({trait: file.kind for trait, file in files.items()})
    writer.write_table(Traits, scans.assign(kind=kinds, mean=None, sd=None))
    _report_row_counts(context, list(imported.values()), row_counts)

    points = writer.read_dataframe(ManhattanPoints, ["trait", "chrom"])
    chromosomes = points.groupby("trait")["chrom"].unique()
    return {
        scan.trait: _FileSummary(
            n_samples=None if pd.isna(scan.n) else int(scan.n),
            n_variants=int(scan.n_tests),
            build=_get_shown_build(imported[scan.trait]),
            chromosomes=list(chromosomes[scan.trait]),
            is_in_centimorgans=bool(imported[scan.trait].is_in_centimorgans),
            lost_fraction=row_counts[scan.trait].lost_fraction,
        )
        for scan in scans.itertuples()
        if scan.trait in imported
    }


def _write_index(writer: OutputWriter) -> None:
    has_duplicates = len(writer.output.units) > 1
    write_variant_index(writer, Associations, "sumstats", has_duplicates=has_duplicates)


def _get_shown_build(file: SumstatsReader) -> str | None:
    """Return the build that a file shows, unless it is lifted over."""
    return None if file.liftover else file.build


def _get_common_build(builds: list[str | None]) -> str | None:
    """Return the first of the files' `builds`, or raise `InterlociError` if they differ."""
    names = {normalize_build_name(build) for build in builds if build} - {""}
    if len(names) > 1:
        raise InterlociError(
            f"The files are on {' and '.join(sorted(names))}. Set the study's `build`, and give "
            "the others a `chain`."
        )
    shown_builds = [build for build in builds if build]
    return max(shown_builds, key=lambda build: bool(normalize_build_name(build)), default=None)


def _import_file(
    context: AnalysisContext[SumstatsSettings], file: SumstatsReader, row_counts: RowCounts
) -> Iterator[pa.Table]:
    """Yield a file's usable rows in genome order, one per variant, and update `row_counts`."""
    chunks = context.runner.map_stream(file.clean_chunk, file.table.iter_chunks())
    with context.writer.open_scratch_directory() as scratch_directory:
        spool = _spool_rows(file, chunks, row_counts, scratch_directory / "rows.arrow")
        row_counts.kept = 0  # counted again, without the duplicates
        batches = spool.iter_deduplicated(row_counts.rejected)
        if not spool.is_position_sorted:
            batches = context.writer.sort_by_position(batches)
        for batch in batches:
            row_counts.kept += len(batch)
            rows = batch.append_column("trait", pa.repeat(file.spec.trait, len(batch)))
            no_values = pa.nulls(len(batch))
            yield rows.append_column("raw_beta", no_values).append_column("raw_se", no_values)
        file.require_usable(row_counts)


def _spool_rows(
    file: SumstatsReader,
    chunks: Iterable[tuple[pa.Table, RowCounts]],
    row_counts: RowCounts,
    path: Path,
) -> DeduplicatingSpool:
    """Write the cleaned `chunks` of `file` to a spool at `path`, and add up `row_counts`."""

    def iter_rows() -> Iterator[pa.Table]:
        for rows, chunk_counts in chunks:
            row_counts.add_counts(chunk_counts)
            yield rows

    spool = DeduplicatingSpool(iter_rows(), path)
    file.require_usable(row_counts)
    return spool


def _report_row_counts(
    context: AnalysisContext[SumstatsSettings],
    files: list[SumstatsReader],
    row_counts: dict[str, RowCounts],
) -> None:
    records = [
        (trait, outcome, count)
        for trait, counts in row_counts.items()
        for outcome, count in ({"kept": counts.kept} | counts.rejected).items()
    ]
    rows = pd.DataFrame(records, columns=["trait", "outcome", "n"])
    context.writer.write_table(VariantCounts, rows.assign(source="sumstats"))
    for file in files:
        for note in _describe_file(file, row_counts[file.spec.trait]):
            context.add_note(note, trait=file.spec.trait)


def _describe_file(file: SumstatsReader, row_counts: RowCounts) -> list[str]:
    return [
        f"{file.description} {row_counts.format_summary()}",
        *(f"{count:,} rows {repair}." for repair, count in row_counts.repaired.items()),
        *file.missing_column_notes,
    ]


def validate_sumstats(context: ValidationContext[SumstatsSettings]) -> None:
    """Report each file's dialect and rejected rows, reading only the start of large files."""
    budget, builds, errors = ReadBudget.for_preview(), [], []
    for trait, spec in expand_entries(context.settings.sumstats, context.directory).items():
        budget.is_exhausted = False
        try:
            file = open_sumstats(spec, context.directory, context.settings.build)
            builds.append(_get_shown_build(file))
            row_counts = _count_rows(file, budget, context.scratch_directory / "sumstats.arrow")
        except InterlociError as error:
            errors.append(error)
        else:
            description = " ".join(_describe_file(file, row_counts))
            context.log_message(f"{trait}: {description}{budget.partial_read_note}")
    try:
        context.report_build(_get_common_build(builds))
    except InterlociError as error:
        errors.append(error)
    InterlociError.raise_all(errors)


def _count_rows(file: SumstatsReader, budget: ReadBudget, spool_path: Path) -> RowCounts:
    """Return the counts of a refresh, for as much of `file` as `budget` allows."""
    row_counts = RowCounts()
    chunks = map(file.clean_chunk, budget.limit_items(file.table.iter_chunks()))
    spool = _spool_rows(file, chunks, row_counts, spool_path)
    row_counts.kept = sum(map(len, spool.iter_deduplicated(row_counts.rejected)))
    file.require_usable(row_counts)
    return row_counts


ANALYSIS = Analysis(
    name="sumstats",
    description="One row of `associations` per usable row of each imported file.",
    order=130,
    settings=SumstatsSettings,
    trigger_keys=("sumstats",),
    provides=(ASSOCIATION_PROVIDER,),
    checks={"rows_kept": f"Every file keeps at least {1 - MAX_LOST_FRACTION:.0%} of its rows."},
    units=UnitScope(settings=("sumstats",)),
    run=run_sumstats,
    validate=validate_sumstats,
)
