"""The reader of one file of summary statistics, which yields rows for the `associations` table."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.errors import UntestableError
from compute.genome.alleles import require_variant_overlap
from compute.genome.chromosomes import UNPLACED_CHROMOSOME, is_human_build
from compute.genome.species import (
    get_stated_build,
    infer_species,
    infer_species_name,
    make_genome_label,
)
from pipelines.readers.files import NO_FINAL_NEWLINE_MESSAGE, InputFile
from pipelines.readers.sumstats.builds import describe_ignored_name, select_build_evidence
from pipelines.readers.sumstats.chains import Liftover
from pipelines.readers.sumstats.dialects import GENERIC_DIALECT, SumstatsFile, match_column_name
from pipelines.readers.sumstats.layout import SumstatsLayout, detect_layout
from pipelines.readers.sumstats.metadata import SsfMetadata, read_metadata
from pipelines.readers.sumstats.outcomes import RowOutcomes
from pipelines.readers.sumstats.plausibility import (
    require_no_thousands_points,
    require_plausible_columns,
)
from pipelines.readers.sumstats.positions import (
    VariantColumns,
    VariantLookup,
    infer_omitted_alleles,
    parse_variant_columns,
)
from pipelines.readers.sumstats.selection import UNSELECTED_REASONS, RowSelection, select_rows
from pipelines.readers.sumstats.statistics import (
    NUMERIC_ROLES,
    NumericColumns,
    standardize_statistics,
)
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.numbers import parse_numbers
from pipelines.readers.tables.opening import open_table
from pipelines.readers.variants import (
    detect_build,
    make_positional_ids,
    replace_column,
    require_matching_build,
)

RAGGED_ROW_REASON = "it has too few or too many fields"

_MAX_LISTED_COLUMNS = 20
_ROMAN_CHROMOSOME = r"(?i)^(chr\w*?)?[ _.]?[IVX]+$"
_UNPLACED_REPAIR = "have no position, and are on chromosome 0 unless `variants` names a `.bim`"
_ABSENT_VALUE_NOTES = {
    "beta": "No row has an effect size. If a column holds one, name it under `columns`.",
    "n": "No row has a sample size. Give it as `n`.",
}
_MISSING_ROLE_DESCRIPTIONS = {
    "other_allele": "other alleles",
    "pos": "positions, so its variants are on chromosome 0",
}


@dataclass
class RowCounts:
    """The outcomes of the rows read so far.

    Attributes:
        kept: The number of rows kept.
        rejected: The number of rows rejected, by reason.
        repaired: The number of kept rows that were modified, by description.
        by_chromosome: With a `variants` file, the number of rows by chromosome and by whether they
            matched that file.
        present: The number of kept rows that have a value, for `beta` and for `n`.
    """

    kept: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    by_chromosome: Counter[tuple[str, bool]] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)

    def add_counts(self, other: "RowCounts") -> None:
        """Add the counts in `other` to these, in place."""
        self.kept += other.kept
        self.rejected += other.rejected
        self.repaired += other.repaired
        self.by_chromosome += other.by_chromosome
        self.present += other.present

    @property
    def lost_fraction(self) -> float:
        """The fraction of rows that were rejected, not counting those of other tests or traits."""
        lost_count = self.rejected.total() - sum(
            self.rejected[reason] for reason in UNSELECTED_REASONS
        )
        return lost_count / (lost_count + self.kept)

    def format_summary(self) -> str:
        """Return the number of rows kept and rejected by reason, and what no kept row has."""
        summary = f"{self.kept:,} rows kept."
        if self.rejected:
            counts = self.rejected.most_common()
            reasons = "; ".join(f"{count:,}: {reason}" for reason, count in counts)
            summary = f"{self.kept:,} rows kept, {self.rejected.total():,} rejected ({reasons})."
        warnings = [text for name, text in _ABSENT_VALUE_NOTES.items() if not self.present[name]]
        return " ".join([summary, *warnings]) if self.kept else summary


@dataclass(frozen=True)
class SumstatsReader:
    """An open file of summary statistics. Chunks can be cleaned in parallel.

    Attributes:
        spec: The file's options.
        table: The open table.
        layout: The location of each role.
        selection: The test and the phenotype whose rows are kept.
        metadata: What a GWAS-SSF metadata file states.
        build: The file's genome build, before any liftover.
        kind: "quantitative", "binary" or "unknown".
        file_chromosomes: Every chromosome name in the file, if they are Roman numerals.
        variant_lookup: The content of the `variants` file, if there is one.
        liftover: The content of the `chain` file, if there is one.
    """

    spec: SumstatsFile
    table: InputTable
    layout: SumstatsLayout
    selection: RowSelection
    metadata: SsfMetadata
    build: str | None
    kind: str
    file_chromosomes: tuple[str, ...]
    variant_lookup: VariantLookup | None
    liftover: Liftover | None

    @property
    def file(self) -> InputFile:
        """The file of summary statistics."""
        return self.table.file

    @property
    def description(self) -> str:
        """Sentences that name the dialect, the effect's columns, the test and any liftover."""
        labels = self.layout.labels
        id_allele = self.spec.id_effect_allele or self.layout.dialect.id_effect_allele or "second"
        effect_allele = labels.get("effect_allele", f"the ID's {id_allele} allele")
        details = [f"read as {self.layout.name}", f"with effects for {effect_allele}"]
        if self.liftover:
            details.append(f"lifted from {self.build}")
        sentences = [f"{self.file.path.name}: {', '.join(details)}."]
        if "odds_ratio" in labels and "beta" not in labels:
            sentences.append(f"`{labels['odds_ratio']}` is read as an odds ratio.")
        elif "beta" in labels:
            sentences.append(f"`{labels['beta']}` is read as beta.")
        if "ln_p" in labels:
            sentences.append(f"`{labels['ln_p']}` is read as ln p.")
        return " ".join([*sentences, *self.selection.notes])

    @property
    def is_in_centimorgans(self) -> bool:
        """Whether a `position_unit` column says cM, as in Interloci's export of a cross."""
        column = self.table.find_column(["positionunit"])
        if column is None:
            return False
        return self.table.read_first_batch().get_text(column)[0].as_py() == "cM"

    @property
    def missing_column_notes(self) -> list[str]:
        """Notes on what the file lacks, on its unused columns, and on a misleading name."""
        notes = [
            f"It has no {description}. A `.bim` under `variants` would give them."
            for role, description in _MISSING_ROLE_DESCRIPTIONS.items()
            if role not in self.layout.roles and not self.variant_lookup
        ]
        if unused := self.layout.list_unused_columns(self.table):
            remainder = len(unused) - _MAX_LISTED_COLUMNS
            ending = f" and {remainder:,} more." if remainder > 0 else "."
            notes.append(f"Columns not used: {', '.join(unused[:_MAX_LISTED_COLUMNS])}{ending}")
        if not self.liftover and not self.spec.build:
            notes += describe_ignored_name(self.file, self.build)
        return notes

    def clean_chunk(self, chunk: Any) -> tuple[pa.Table, RowCounts]:
        """Parse, validate and standardize one chunk. A variant without an ID gets a positional one.

        Args:
            chunk: An item of `table.iter_chunks()`.

        Returns:
            The rows that are kept, and the counts of the outcomes.
        """
        rows = self.table.parse_chunk(chunk)
        if not len(rows):
            return pa.table({}), RowCounts()
        return self.clean_rows(rows, check_plausibility=False)

    def clean_rows(self, rows: RowBatch, *, check_plausibility: bool) -> tuple[pa.Table, RowCounts]:
        """Do the work of `clean_chunk` on rows that are already split.

        Args:
            rows: A non-empty batch.
            check_plausibility: Whether to also check that no column is mislabelled as a whole.
        """
        # Programs always end their last line, whereas a person editing a table may not.
        if rows.lacks_final_newline and self.layout.name != GENERIC_DIALECT:
            raise self.file.make_error(NO_FINAL_NEWLINE_MESSAGE)
        cells = self.layout.extract_cells(rows)
        outcomes, counts = RowOutcomes(len(rows)), RowCounts()
        self.selection.reject_other_rows(self.file, cells, outcomes)
        variants = self._parse_variants(cells, outcomes)
        numbers = self._parse_numeric_columns(rows, cells, outcomes)
        is_well_formed = outcomes.is_kept.copy()
        statistics = standardize_statistics(
            numbers, cells.get("p"), outcomes, withholds_p=self.layout.dialect.withholds_p
        )
        if check_plausibility:
            if self.table.decimal != ",":
                require_no_thousands_points(self.file, cells, self.layout.labels)
            require_plausible_columns(
                self.file,
                numbers.filter_rows(is_well_formed),
                {name: values[is_well_formed] for name, values in statistics.items()},
                self.layout.labels,
                is_beta_declared="beta" in self.spec.columns or self.layout.name != GENERIC_DIALECT,
            )
        if self.variant_lookup:
            was_kept = outcomes.is_kept.copy()
            chromosomes = variants["chrom"].to_numpy(zero_copy_only=False)
            variants = self.variant_lookup.complete_variants(variants, outcomes)
            is_matched = outcomes.is_kept[was_kept].tolist()
            counts.by_chromosome.update(zip(chromosomes[was_kept], is_matched, strict=True))
        if self.liftover:
            variants = self.liftover.lift_variants(variants, outcomes)

        table = _build_association_table(variants, statistics)
        counts.kept = int(outcomes.is_kept.sum())
        counts.rejected = outcomes.rejected + Counter({RAGGED_ROW_REASON: rows.ragged_row_count})
        counts.repaired = outcomes.repaired
        for name in _ABSENT_VALUE_NOTES:
            counts.present[name] = int((outcomes.is_kept & ~np.isnan(statistics[name])).sum())
        return (table if outcomes.is_kept.all() else table.filter(outcomes.is_kept)), counts

    def _parse_variants(self, cells: dict[str, pa.Array], outcomes: RowOutcomes) -> VariantColumns:
        dialect, positions = self.layout.dialect, None
        if dialect.omits_one_allele:
            cells = infer_omitted_alleles(cells)
        if "pos" in cells and "chrom" in cells:
            positions = parse_numbers(cells["pos"], self.table.decimal, integer=True).values
            if self.metadata.coordinate_system == "0-based":
                positions = positions + 1
            chrom = cells["chrom"]
            if dialect.mitochondrion and is_human_build(self.build):
                chrom = pc.if_else(pc.equal(chrom, dialect.mitochondrion), "MT", chrom)
            is_unplaced = np.isnan(positions) & bool(self.variant_lookup)
            if dialect.missing_position:
                is_unplaced |= positions == float(dialect.missing_position)
            if is_unplaced.any():
                chrom = pc.if_else(is_unplaced, UNPLACED_CHROMOSOME, chrom)
                positions = np.where(is_unplaced, 0, positions)
                if not self.variant_lookup:
                    outcomes.record_repair(_UNPLACED_REPAIR, is_unplaced)
            cells = cells | {"chrom": chrom}
        return parse_variant_columns(
            cells, positions, self.build, outcomes, file_chromosomes=self.file_chromosomes
        )

    def _parse_numeric_columns(
        self, rows: RowBatch, cells: dict[str, pa.Array], outcomes: RowOutcomes
    ) -> NumericColumns:
        """Parse every numeric role, deriving `eaf` from `alt_freq` and `n` from the options."""
        numbers = NumericColumns(len(rows))
        for role in NUMERIC_ROLES:
            if role not in cells:
                continue
            # In a sample size, a comma is by default a thousands separator.
            decimal = self.table.decimal or ("." if role == "n" else None)
            parsed = parse_numbers(cells[role], decimal)
            if role in self.layout.columns:
                rows.require_unambiguous(parsed, self.layout.columns[role])
            outcomes.reject_rows(f"`{self.layout.labels[role]}` is not a number", parsed.is_invalid)
            numbers[role] = parsed.values
        if "alt_freq" in numbers and "alt" in cells and "eaf" not in numbers:
            is_alt = pc.equal(pc.utf8_upper(cells["effect_allele"]), pc.utf8_upper(cells["alt"]))
            numbers["eaf"] = np.where(is_alt, numbers["alt_freq"], 1 - numbers["alt_freq"])
        for role, value in self.layout.constants.items():
            numbers.setdefault(role, np.full(len(rows), value))
        if default_n := self.spec.n or self.metadata.sample_size:
            stated_n = np.fmax(numbers["n"], numbers["n_cases"] + numbers["n_controls"])
            numbers["n"] = np.where(np.isnan(stated_n), default_n, numbers["n"])
        return numbers

    def require_usable(self, counts: RowCounts) -> None:
        """Check that the file as a whole can be imported.

        Args:
            counts: The outcomes of its rows.

        Raises:
            InterlociError: If too few rows match the `variants` file, or no row was kept.
        """
        if counts.by_chromosome:
            row_counts = pd.Series(counts.by_chromosome)
            is_matched = row_counts.index.get_level_values(1)
            matched_counts = row_counts[is_matched].groupby(level=0).sum()
            try:
                require_variant_overlap(matched_counts, row_counts.groupby(level=0).sum())
            except UntestableError as error:
                raise self.file.make_error(
                    f"it does not fit its `variants` file. {error}"
                ) from None
        if not counts.kept:
            raise self.file.make_error(f"nothing is usable: {counts.format_summary()}")


def _build_association_table(
    variants: VariantColumns, statistics: dict[str, np.ndarray]
) -> pa.Table:
    reason = pc.if_else(statistics["is_underflow"], "p_underflow", pa.scalar(None, pa.string()))
    statistic_columns = {
        name: pa.array(values, from_pandas=True)
        for name, values in statistics.items()
        if name != "is_underflow"
    }
    table = pa.table(variants | statistic_columns | {"reason": reason})
    if table["variant"].null_count:
        ids = pc.coalesce(table["variant"], make_positional_ids(table))
        table = replace_column(table, "variant", ids)
    return table


def open_sumstats(spec: SumstatsFile, study_directory: Path, build: str | None) -> SumstatsReader:
    """Open a file, detect its dialect, and check on its first rows that no column is mislabelled.

    Args:
        spec: The file and its options.
        study_directory: The directory that relative paths start from.
        build: The study's genome label, if known.

    Raises:
        InterlociError: If the file cannot be imported.
    """
    file = spec.resolve_file(study_directory)
    table = replace(open_table(file), allows_ragged_rows=True)
    first_batch = table.read_first_batch()
    layout = detect_layout(spec, first_batch)
    cells, metadata = layout.extract_cells(first_batch), read_metadata(file)
    statements = _list_build_statements(first_batch, layout, metadata)
    liftover = None
    if spec.chain:
        # The file's name counts only if the chain does not show which build it lifts from.
        stated_build = detect_build(select_build_evidence(None, statements, None), spec.build)
        named_build = detect_build(file.path.name, None)
        chain_file = spec.chain.resolve_file(study_directory)
        liftover = Liftover.read(chain_file, stated_build, build, default_build=named_build)
        file_build: str | None = liftover.source_build
    else:
        evidence = select_build_evidence(file, statements, build)
        remedy = (
            "Give a UCSC `chain` to lift it over; or, if that is wrong, set the file's `build`."
        )
        file_build = require_matching_build(
            file, evidence, build, remedy, declared_build=spec.build
        )
    file_build = make_genome_label(file_build or build, infer_species_name(build))
    variant_lookup = None
    if spec.variants:
        variant_lookup = VariantLookup.read(
            spec.variants.resolve_file(study_directory),
            file_build,
            is_build_declared=bool(spec.build),
        )
        file_build = (
            file_build if get_stated_build(file_build) else variant_lookup.build or file_build
        )
    is_binary = metadata.is_case_control or _indicates_binary_trait(first_batch, layout)
    reader = SumstatsReader(
        spec=spec,
        table=table,
        layout=layout,
        selection=select_rows(spec, file, cells),
        metadata=metadata,
        build=file_build,
        kind=spec.kind or ("binary" if is_binary else "unknown"),
        file_chromosomes=_list_roman_chromosomes(table, layout, cells, file_build),
        variant_lookup=variant_lookup,
        liftover=liftover,
    )
    reader.clean_rows(first_batch, check_plausibility=True)
    return reader


def _list_build_statements(
    first_batch: RowBatch, layout: SumstatsLayout, metadata: SsfMetadata
) -> list[str]:
    """Return the texts of a file that may state its build, the most specific first."""
    first_id = ""
    if "variant" in layout.columns:
        first_id = first_batch.get_text(layout.columns["variant"])[0].as_py()
    id_suffix = re.search(r"\d_[A-Z]+_[A-Z]+_(b\d\d)$", first_id, re.IGNORECASE)  # as GTEx has
    return [
        metadata.genome_assembly or "",
        first_batch.table.comments,
        id_suffix[1] if id_suffix else "",
        layout.dialect.build or "",
    ]


def _list_roman_chromosomes(
    table: InputTable, layout: SumstatsLayout, cells: dict[str, pa.Array], build: str | None
) -> tuple[str, ...]:
    """Return all of a file's chromosome names if they decide whether `X` is 10; otherwise none."""
    species = infer_species(build)
    if "chrom" not in cells or (species and species.chromosome_codes):
        return ()
    if not pc.any(pc.match_substring_regex(cells["chrom"], _ROMAN_CHROMOSOME)).as_py():
        return ()
    names: set[str] = set()
    for rows in table.iter_batches():
        names.update(layout.extract_cells(rows)["chrom"].unique().to_pylist())
    return tuple(sorted(names))


def _indicates_binary_trait(first_batch: RowBatch, layout: SumstatsLayout) -> bool:
    """Return whether the file has odds ratios, or one of its dialect's `binary` indicators."""
    table, indicators = first_batch.table, layout.dialect.binary
    if "odds_ratio" in layout.columns:
        odds_ratios = first_batch.parse_column(layout.columns["odds_ratio"]).values
        if not np.isnan(odds_ratios).all():
            return True
    return any(
        indicator in table.comments
        if "=" in indicator
        else any(match_column_name(indicator, name) is not None for name in table.column_names)
        for indicator in indicators
    )
