"""Code shared by the text formats whose cells are dosages: BIMBAM, `.raw` and `.traw`."""

from collections.abc import Iterator

import numpy as np

from compute.calls import Calls
from compute.core.arrays import DosageArray
from pipelines.readers.genotypes.base import CallReader, ReadRequest
from pipelines.readers.genotypes.spool import spool_blocks
from pipelines.readers.tables.base import InputTable, RowBatch


def parse_dosages(rows: RowBatch, columns: list[int]) -> DosageArray:
    """Return the dosages in some columns, shape (n_rows, len(columns)), with NaN for missing.

    Args:
        rows: Rows of the table.
        columns: The indices of the columns that hold dosages.

    Raises:
        InterlociError: If a cell is neither a number from 0 to 2 nor a missing value.
    """
    dosages = rows.get_number_matrix(columns).astype(np.float32)
    is_out_of_range = (dosages < 0) | (dosages > 2)
    if is_out_of_range.any():
        raise rows.table.file.make_error(
            "a dosage is not between 0 and 2. Write NA for a missing genotype.",
            line=int(rows.line_numbers[is_out_of_range.any(axis=1)][0]),
        )
    return dosages


def spool_dosage_rows(
    request: ReadRequest, table: InputTable, description_column_count: int
) -> tuple[RowBatch, CallReader, float]:
    """Stream a table that has one variant per row into a temporary file.

    Args:
        request: The scratch directory and the time limit.
        table: The table.
        description_column_count: The number of columns before the first sample's.

    Returns:
        Those columns, a reader of the calls, and the highest dosage.
    """
    description_columns = list(range(description_column_count))
    call_columns = list(range(description_column_count, table.column_count))
    descriptions, max_dosages = [], []

    def iter_call_blocks() -> Iterator[Calls]:
        for batch in request.budget.limit_items(table.iter_batches()):
            rows = batch.drop_total_rows(0)
            dosages = parse_dosages(rows, call_columns)
            descriptions.append(rows.select_columns(description_columns))
            max_dosages.append(float(np.fmax.reduce(dosages, axis=None, initial=0)))
            yield Calls.from_dosages(dosages)

    read_rows = spool_blocks(iter_call_blocks(), request.scratch_directory)
    return RowBatch.concatenate(descriptions), read_rows, max(max_dosages)
