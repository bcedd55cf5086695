"""Marker positions, from a map file or from the same columns within a genotype matrix."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.files import InputFile, format_examples
from pipelines.readers.genotypes.base import POSITION_UNITS_PER_CM
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.opening import open_table
from warehouse.common.errors import InterlociError

MARKER_COLUMN_NAMES = (
    *("marker", "markers", "markerid", "markername", "snp", "snpid", "rsid", "rs"),
    *("variant", "variantid", "locus"),
)
_POSITION_ROLES = ("bp", "mb", "cm")  # in order of preference
_NAMES_BY_ROLE = {
    "chrom": ("chrom", "chr", "chromosome", "lg", "linkagegroup", "linkage", "group"),
    "bp": ("bp", "posbp", "positionbp", "physicalposition", "pos", "position"),
    "mb": ("mb", "mbp", "posmb", "positionmb"),
    "cm": (
        *("cm", "poscm", "positioncm", "geneticposition", "dist", "distance"),
        *("geneticdistancescm", "geneticdistance", "geneticdistancecm"),
    ),
    "effect_allele": ("effectallele", "alt"),
    "other_allele": ("otherallele", "ref"),
}


@dataclass(frozen=True)
class MarkerMap:
    """The positions of markers.

    Attributes:
        markers: Indexed by marker name: `chrom`, `pos`, and any `effect_allele` and `other_allele`.
        unit: "bp", or "cM" if `pos` is in millionths of a centimorgan.
    """

    markers: pd.DataFrame
    unit: str


def find_map_columns(table: InputTable) -> dict[str, int]:
    """Return the indices of the map columns that a table has, by role.

    The roles are `chrom`, `bp`, `mb`, `cm`, `effect_allele` and `other_allele`.

    Args:
        table: A map or a genotype matrix.
    """
    columns = {role: table.find_column(names) for role, names in _NAMES_BY_ROLE.items()}
    return {role: column for role, column in columns.items() if column is not None}


def read_marker_map(file: InputFile, *, pos_unit: str | None = None) -> MarkerMap:
    """Read a map file. Identical rows are merged.

    Args:
        file: A table of marker names, chromosomes and positions.
        pos_unit: "cm" or "mb", for an R/qtl2 map, whose role fixes the unit. Unless its header
            says otherwise, the second column is the chromosome and the third is the position.

    Raises:
        InterlociError: If a column is missing, or a marker has conflicting rows.
    """
    rows = open_table(file).read_all_rows()
    table = rows.table
    columns = find_map_columns(table)
    if pos_unit and table.column_count >= 3:
        position_column = columns.get(pos_unit, columns.get("bp", 2))
        columns = {"chrom": columns.get("chrom", 1), pos_unit: position_column}
    if "chrom" not in columns or columns.keys().isdisjoint(_POSITION_ROLES):
        raise file.make_error(
            "a map needs a header with `marker`, `chrom`, and `pos` (or `cM`).",
            line=table.header.line,
        )
    marker_column = table.find_column((*MARKER_COLUMN_NAMES, "id", "name"))
    if marker_column is None:
        marker_column = min(set(range(table.column_count)) - set(columns.values()), default=0)
    return build_marker_map(rows, marker_column, columns)


def build_marker_map(
    rows: RowBatch,
    marker_column: int,
    columns: dict[str, int],
    *,
    negative_is_unknown: bool = False,
) -> MarkerMap:
    """Parse a map whose markers are unique, after identical rows are merged.

    Args:
        rows: One row per marker.
        marker_column: The index of the column of marker names.
        columns: Column indices by role, as from `find_map_columns`.
        negative_is_unknown: Whether a negative position is unknown, instead of an error.
    """
    parsed = parse_marker_map(rows, marker_column, columns, negative_is_unknown=negative_is_unknown)
    markers = parsed.markers[~parsed.markers.reset_index().duplicated().to_numpy()]
    is_conflicting = parsed.markers.index.isin(markers.index[markers.index.duplicated()])
    rows.raise_for_rows(
        is_conflicting, marker_column, "names a marker that is also placed elsewhere. Keep one row."
    )
    return MarkerMap(markers, parsed.unit)


def look_up_markers(file: InputFile, names: pd.Index, marker_map: MarkerMap | None) -> pd.DataFrame:
    """Return each marker's `chrom`, `pos` and any alleles. An unmapped one is on chromosome 0.

    Args:
        file: The genotype file, for messages.
        names: The names of its markers.
        marker_map: The map, if the study has one.

    Raises:
        InterlociError: If there is a map, and no marker is in it.
    """
    if marker_map and not names.isin(marker_map.markers.index).any():
        raise make_unmapped_error(file, names, marker_map)
    markers = marker_map.markers if marker_map else pd.DataFrame()
    markers = markers.reindex(names, columns=["chrom", "pos", "effect_allele", "other_allele"])
    markers = markers.astype(object).reset_index(drop=True)
    return markers.fillna({"chrom": UNPLACED_CHROMOSOME, "pos": 0}).astype({"pos": int})


def make_unmapped_error(
    file: InputFile, names: Iterable[str], marker_map: MarkerMap
) -> InterlociError:
    """Build the error for `file`, none of whose marker `names` is in `marker_map`."""
    map_examples = format_examples(marker_map.markers.index)
    return file.make_error(
        "none of its markers is in the map. Write their names identically in both files.",
        private=f"It has {format_examples(names)}; the map has {map_examples}.",
    )


def parse_marker_map(
    rows: RowBatch,
    marker_column: int,
    columns: dict[str, int],
    *,
    negative_is_unknown: bool = False,
) -> MarkerMap:
    """Parse map columns. A marker without a position is put on chromosome 0.

    Args:
        rows: One row per marker.
        marker_column: The index of the column of marker names.
        columns: Column indices by role, as from `find_map_columns`.
        negative_is_unknown: Whether a negative position is unknown, instead of an error.
    """
    unit = next((role for role in _POSITION_ROLES if role in columns), None)
    positions = np.zeros(len(rows))
    if unit is not None:
        position_column = columns[unit]
        if unit == "bp" and _has_fractional_positions(rows, position_column):
            unit = "cm"  # R/qtl writes centimorgans in a column named `pos`
        positions = rows.get_numbers(position_column, integer=unit == "bp")
        if negative_is_unknown:
            positions = np.where(positions < 0, np.nan, positions)
        rows.raise_for_rows(positions < 0, position_column, "should not be negative.")
    scale = 1 if unit == "bp" else POSITION_UNITS_PER_CM  # which is also base pairs per Mb
    markers = pd.DataFrame(
        {
            "chrom": rows.get_series(columns["chrom"])
            if "chrom" in columns
            else UNPLACED_CHROMOSOME,
            "pos": np.rint(np.nan_to_num(positions) * scale).astype(int),
        }
    )
    if unit is not None:
        markers.loc[np.isnan(positions), "chrom"] = UNPLACED_CHROMOSOME
    for role in ("effect_allele", "other_allele"):
        if role in columns:
            markers[role] = rows.get_series(columns[role])
    markers.index = pd.Index(rows.get_series(marker_column), name="marker")
    return MarkerMap(markers, "cM" if unit == "cm" else "bp")


def _has_fractional_positions(rows: RowBatch, column: int) -> bool:
    """Return whether a column has decimals, including ones like 12.125 that could be thousands."""
    as_integers = rows.parse_column(column, integer=True).values
    text = rows.get_series(column)
    has_short_decimals = (
        text.str.fullmatch(r"\d{1,3}(\.\d{1,3})?").all()
        and text.str.contains(".", regex=False).any()
    )
    return bool((as_integers % 1 > 0).any() or has_short_decimals)
