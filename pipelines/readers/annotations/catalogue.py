"""Known associations, from the GWAS Catalog's download, a table of positions, or intervals."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.genome.chromosomes import normalize_chromosome_names
from pipelines.readers.annotations.intervals import (
    BED_SUFFIXES,
    IntervalFile,
    read_intervals,
    require_annotation_build,
)
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table

_CHROM_NAMES = ("chrid", "chrom", "chr", "chromosome", "chrname")
_POS_NAMES = (
    *("chrpos", "pos", "position", "bp", "basepairlocation", "peakpositionbp", "chrposition"),
)
_VARIANT_NAMES = ("snps", "rsid", "snp", "variant", "leadvariant", "name", "locus", "id")
_TRAIT_NAMES = ("trait", "phenotype", "diseasetrait", "mappedtrait")


@dataclass(frozen=True)
class AssociationCatalogue:
    """A catalogue of known associations.

    Attributes:
        label: The file's label.
        rows: `chrom`, `first_pos`, `last_pos`, a display `name`, and the normalized `trait`.
        unplaced_count: The number of rows omitted for having no single position.
    """

    label: str
    rows: pd.DataFrame
    unplaced_count: int

    def _count_listed_traits(self, traits: list[str]) -> int:
        return int(pd.Index(map(normalize_name, traits)).isin(self.rows["trait"]).sum())

    def select_trait_rows(self, trait: str, traits: list[str]) -> pd.DataFrame:
        """Return the entries that apply to a trait.

        Args:
            trait: One trait of the study.
            traits: All traits of the study. If the catalogue lists none of them, every entry
                applies to every trait.
        """
        if not self._count_listed_traits(traits):
            return self.rows
        return self.rows[self.rows["trait"] == normalize_name(trait)]

    def format_summary(self, traits: list[str] | None) -> str:
        """Describe the catalogue, and how it applies to the study's traits.

        Args:
            traits: All traits of the study, or None if they are not known yet.
        """
        sentences = [f"{Path(self.label).name}: {len(self.rows):,} known associations."]
        if self.unplaced_count:
            sentences.append(f"{self.unplaced_count:,} more have no single position.")
        if traits:
            listed_count = self._count_listed_traits(traits)
            if listed_count:
                sentences.append(
                    f"It names {listed_count} of the {len(traits)} traits, and only those are "
                    "compared with it."
                )
            else:
                sentences.append("It names none of the traits, so every entry counts for each.")
        return " ".join(sentences)


def read_catalogue(
    spec: IntervalFile, study_directory: Path, build: str | None
) -> AssociationCatalogue:
    """Read a catalogue of known associations. The GWAS Catalog's download is taken to be GRCh38.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.

    Raises:
        InterlociError: If the file has no valid positions, or is on another build.
    """
    file = spec.resolve_file(study_directory)
    if file.suffix not in BED_SUFFIXES:
        table = open_table(file)
        chrom_column, pos_column = table.find_column(_CHROM_NAMES), table.find_column(_POS_NAMES)
        if chrom_column is not None and pos_column is not None:
            return _read_position_table(table, chrom_column, pos_column, spec, build)
    intervals = read_intervals(file, spec, build, alternative_columns="`chrom` and `pos`; or ")
    return _build_catalogue(intervals.rows, intervals.coordinates, unplaced_count=0)


def _read_position_table(
    table: InputTable, chrom_column: int, pos_column: int, spec: IntervalFile, build: str | None
) -> AssociationCatalogue:
    is_gwas_catalog = all(table.find_column([name]) is not None for name in ("chrid", "pubmedid"))
    evidence = "GRCh38" if is_gwas_catalog else table.comments
    file_build = require_annotation_build(table.file, spec, evidence, build)
    all_rows = table.read_all_rows().drop_total_rows(0)
    # The GWAS Catalog writes `a x b` for an interaction and `a;b` for a haplotype.
    has_several_positions = all_rows.get_series(pos_column).str.contains("[;x]").to_numpy()
    rows = all_rows.filter_rows(~has_several_positions)
    positions = rows.get_numbers(pos_column, integer=True)
    if spec.one_based is False:
        positions = positions + 1
    is_placed = positions > 0
    rows, positions = rows.filter_rows(is_placed), positions[is_placed].astype(int)
    if not len(rows):
        raise table.file.make_error("no row has a position.")
    chromosomes = normalize_chromosome_names(rows.get_series(chrom_column), file_build or build)
    coordinates = pd.DataFrame(
        {"chrom": chromosomes, "first_pos": positions, "last_pos": positions}
    )
    return _build_catalogue(rows, coordinates, unplaced_count=len(all_rows) - len(rows))


def _build_catalogue(
    rows: RowBatch, coordinates: pd.DataFrame, *, unplaced_count: int
) -> AssociationCatalogue:
    names = _get_optional_column(rows, _VARIANT_NAMES)
    traits = _get_optional_column(rows, _TRAIT_NAMES)
    positional_names = coordinates["chrom"] + ":" + coordinates["first_pos"].astype(str)
    names = names.mask(names == "", positional_names)
    names = names.where(traits == "", names + " (" + traits + ")")
    entries = coordinates.assign(name=names, trait=traits.map(normalize_name))
    return AssociationCatalogue(rows.table.file.label, entries, unplaced_count)


def _get_optional_column(rows: RowBatch, synonyms: tuple[str, ...]) -> pd.Series:
    """Return a column's cells, or empty strings if the table lacks it."""
    column = rows.table.find_column(synonyms)
    return pd.Series(np.full(len(rows), "")) if column is None else rows.get_series(column)
