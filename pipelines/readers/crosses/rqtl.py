"""R/qtl's comma-separated crosses: the `csv` and `csvs` layouts and their rotated forms.

Each trait or marker has one column (in a rotated file, one row), here called a record: its name,
its chromosome, optionally its position in cM, and then a value for each sample. Traits have a blank
chromosome and position.
"""

from dataclasses import dataclass

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InMemoryTable, InputTable
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, clean_header_cell, normalize_name
from pipelines.readers.tables.layout import NumberedRow
from pipelines.readers.tables.opening import read_raw_rows

PEDIGREE_COLUMNS = ("sex", "pgm")  # these describe the cross, and are not traits

_FORMAT = "R/qtl cross"
_DEFAULT_MARKER_SPACING_CM = 5  # as in R/qtl


@dataclass(frozen=True)
class RqtlCross:
    """The two tables in an R/qtl file.

    Attributes:
        measurements: One row per sample.
        markers: One row per marker: its name, chromosome and position in cM, then its calls.
    """

    measurements: InputTable
    markers: InputTable

    @property
    def sample_ids(self) -> list[str]:
        """Each sample's ID, as the file writes it."""
        return self.markers.column_names[3:]


def has_trait_columns(file: InputFile) -> bool:
    """Return whether a cross has any measurement other than IDs and pedigree columns.

    Args:
        file: An R/qtl file.
    """
    names = read_rqtl_cross(file).measurements.column_names
    return any(normalize_name(name) not in (*SAMPLE_ID_NAMES, *PEDIGREE_COLUMNS) for name in names)


def read_rqtl_cross(file: InputFile) -> RqtlCross:
    """Split an R/qtl file into its measurements and its markers.

    As in R/qtl, samples without IDs are numbered from 1, and markers without positions are spaced
    5 cM apart.

    Args:
        file: An R/qtl file.

    Raises:
        InterlociError: If the file does not have the layout of a cross.
    """
    rows = _read_rectangular_rows(file)
    line_numbers = [line for line, _ in rows]
    grid = [cells for _, cells in rows]
    is_rotated = len(grid[0]) > 1 and not grid[0][1]
    if is_rotated:
        records = rows
    else:
        records = [(line_numbers[0], list(column)) for column in zip(*grid, strict=True)]
    named_records = [(line, record) for line, record in records if record[0]]
    traits = [record for _, record in named_records if not _has_chromosome(record)]
    markers = [(line, record) for line, record in named_records if _has_chromosome(record)]
    if not traits or not markers or len(traits[0]) < 4:
        raise file.make_error(
            "this is not an R/qtl cross. Its second line should be blank under the traits, and "
            "give each marker's chromosome."
        )

    has_positions = not any(record[2] for record in traits)
    first_sample = 3 if has_positions else 2
    sample_count = len(traits[0]) - first_sample
    id_record = next(
        (record for record in traits if normalize_name(record[0]) in SAMPLE_ID_NAMES), None
    )
    if id_record is None:
        padding = [""] * (first_sample - 1)
        id_record = ["id", *padding, *map(str, range(1, sample_count + 1))]
        traits.insert(0, id_record)
    sample_rows = [
        (line_numbers[0 if is_rotated else index], [record[index] for record in traits])
        for index in range(first_sample, first_sample + sample_count)
    ]
    if not has_positions:
        markers = [
            (line, [*record[:2], str(_DEFAULT_MARKER_SPACING_CM * index), *record[2:]])
            for index, (line, record) in enumerate(markers)
        ]
    trait_names = [clean_header_cell(record[0]) for record in traits]
    marker_columns = ["marker", "chrom", "cM", *id_record[first_sample:]]
    return RqtlCross(
        InMemoryTable.from_data_rows(file, trait_names, sample_rows, _FORMAT),
        InMemoryTable.from_data_rows(file, marker_columns, markers, _FORMAT),
    )


def _has_chromosome(record: list[str]) -> bool:
    return len(record) > 1 and record[1] != ""


def _read_rectangular_rows(file: InputFile) -> list[NumberedRow]:
    """Read the rows below any titles, and check that they all have the same width."""
    rows = read_raw_rows(file)
    last_row_width = len(rows[-1][1])
    while len(rows) > 1 and _is_title(rows[0][1], last_row_width):
        rows.pop(0)
    expected_width = len(rows[0][1])
    for line, cells in rows:
        if len(cells) != expected_width:
            raise file.make_error(
                f"this row has {len(cells):,} fields where {expected_width:,} are expected.",
                line=line,
            )
    return rows


def _is_title(cells: list[str], table_width: int) -> bool:
    return len(cells) < table_width or not any(cells[1:])
