"""Lists of sample IDs."""

import pandas as pd

from pipelines.readers.files import InputFile
from pipelines.readers.samples.id_columns import find_id_columns
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.plink_tables import extract_plink_samples, open_plink_sample_table
from pipelines.readers.tables.base import InMemoryTable
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.layout import NumberedRow
from pipelines.readers.tables.opening import read_raw_rows

_HEADER_SEARCH_ROWS = 10


def read_ordered_samples(file: InputFile) -> pd.DataFrame:
    """Read the samples of a genotype file that has no IDs, as a sample table.

    Args:
        file: A `.fam`, a `.psam`, or a file that `read_sample_ids` accepts.
    """
    if file.suffix in (".fam", ".psam"):
        return extract_plink_samples(open_plink_sample_table(file).read_all_rows())
    return build_sample_table(file, *(ids.tolist() for _, ids in read_sample_ids(file).items()))


def read_sample_list(file: InputFile) -> pd.DataFrame:
    """Read a list of samples, as a sample table. A sample may be listed twice.

    Args:
        file: A file that `read_sample_ids` accepts.
    """
    ids = read_sample_ids(file).drop_duplicates()
    return build_sample_table(file, *(column.tolist() for _, column in ids.items()))


def read_sample_ids(file: InputFile) -> pd.DataFrame:
    """Read a list of samples, as a column of IIDs followed by one of any FIDs.

    Args:
        file: IDs alone, or PLINK's FID and IID (as in a `.fam`), with or without a header.
    """
    rows = read_raw_rows(file)
    header_index = _find_id_header(rows)
    if header_index is None:
        rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
        first_cells = rows[0][1] if rows else []
        names = ["IID"]
        if any(first_cells[1:]):
            names = ["FID", "IID", *[""] * (len(first_cells) - 2)]
    else:
        _, names = rows[header_index]
        rows = rows[header_index + 1 :]
    batch = InMemoryTable.from_data_rows(file, names, rows, "list").read_all_rows()
    return find_id_columns(batch).extract_ids(batch)


def _find_id_header(rows: list[NumberedRow]) -> int | None:
    """Return the index of the first row that has the name of an ID column."""
    id_names = (*SAMPLE_ID_NAMES, "fid")
    for index, (_, cells) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        if any(normalize_name(cell) in id_names for cell in cells):
            return index
    return None
