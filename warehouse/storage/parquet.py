"""The Parquet encoding of result tables, and validation of rows against a table's schema."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.schema.base import ColumnSchema, TableSchema

ROW_GROUP_SIZE = 32_768  # Small row groups make lookups by genomic position fast.
UNIT_COLUMN = "trait"  # In a batch, it names the unit that a row belongs to.

_LOW_CARDINALITY_COLUMNS = ("trait", "chrom", "effect_allele", "other_allele", "source", "run_id")
_UNIQUE_TEXT_COLUMNS = ("variant", "name")
_ASCENDING_COLUMNS = ("pos", "rs")

Rows: TypeAlias = pd.DataFrame | pa.Table


def build_storage_schema(table: TableSchema) -> pa.Schema:
    """Return the Arrow schema of a table's parts, with low-cardinality text dictionary-encoded.

    Encoding that text in the producing thread is faster than in the single writing thread.

    Args:
        table: The table's schema.
    """
    fields = []
    for field in table.to_arrow_schema(stored=True):
        if field.name in _LOW_CARDINALITY_COLUMNS:
            fields.append(field.with_type(pa.dictionary(pa.int32(), field.type)))
        else:
            fields.append(field)
    return pa.schema(fields)


def open_parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Open a Parquet writer with an encoding suited to each column.

    Floating-point columns neither repeat nor compress, so they are stored plain. Only `neglog10p`
    among them gets statistics, because it is the only one that queries filter by range.

    Args:
        path: The file to create.
        schema: A schema from `build_storage_schema`.
    """
    non_float_columns = [field.name for field in schema if field.type != pa.float64()]
    delta_columns = [name for name in _ASCENDING_COLUMNS if name in non_float_columns]
    non_dictionary_columns = (*_UNIQUE_TEXT_COLUMNS, *delta_columns)
    return pq.ParquetWriter(
        path,
        schema,
        compression=dict.fromkeys(non_float_columns, "zstd"),
        use_dictionary=[name for name in non_float_columns if name not in non_dictionary_columns],
        column_encoding=dict.fromkeys(delta_columns, "DELTA_BINARY_PACKED"),
        write_statistics=[name for name in (*non_float_columns, "neglog10p") if name != "variant"],
        store_schema=False,
        write_batch_size=ROW_GROUP_SIZE,
    )


def convert_rows(rows: Rows) -> pa.Table:
    """Return `rows` as an Arrow table."""
    if isinstance(rows, pd.DataFrame):
        return pa.Table.from_pandas(rows, preserve_index=False)
    return rows


def conform_rows(table: TableSchema, rows: Rows, run_id: str) -> pa.Table:
    """Select, validate and cast the stored columns of a table, to `build_storage_schema`.

    Args:
        table: The table's schema.
        rows: Rows with every stored column except `run_id`. Other columns are ignored.
        run_id: The value of the `run_id` column.

    Raises:
        ValueError: If a value is infinite, or is missing from a column that cannot be NULL.
    """
    rows = convert_rows(rows)
    schema = build_storage_schema(table)
    if len(rows) == 0:
        return schema.empty_table()
    data_columns = table.stored_columns[:-1]  # The last is `run_id`.
    arrays = [_conform_column(table, column, rows[column.name]) for column in data_columns]
    run_ids = pa.DictionaryArray.from_arrays(
        pa.repeat(pa.scalar(0, pa.int32()), len(rows)), [run_id]
    )
    return pa.table([*arrays, run_ids], schema=schema)


def _conform_column(
    table: TableSchema, column: ColumnSchema, values: pa.ChunkedArray
) -> pa.ChunkedArray:
    if pa.types.is_floating(values.type) and not pc.all(pc.is_finite(values)).as_py():
        if pc.any(pc.is_inf(values)).as_py():
            raise ValueError(f"{table.name}.{column.name} is infinite.")
        # NaN is stored as NULL, because in SQL it compares greater than every number.
        values = pc.if_else(pc.is_nan(values), None, values)
    if values.null_count and not column.nullable:
        raise ValueError(f"{table.name}.{column.name} is missing a value.")
    if values.type == pa.dictionary(pa.int32(), column.arrow):
        return values
    return values.cast(column.arrow)


def copy_unit_rows(sources: list[Path], target: Path, units: list[str], run_id: str) -> None:
    """Stream the rows of some units from Parquet files into a new one.

    Args:
        sources: At least one file. All have the same columns.
        target: The file to create.
        units: The values of `UNIT_COLUMN` to keep.
        run_id: The new value of the `run_id` column.
    """
    schema, kept_units = pq.read_schema(sources[0]), pa.array(units, pa.string())

    def iter_kept_rows() -> Iterator[pa.Table]:
        for source in sources:
            with pq.ParquetFile(source) as file:
                for batch in file.iter_batches(4 * ROW_GROUP_SIZE):
                    rows = pa.table(batch.filter(pc.is_in(batch[UNIT_COLUMN], kept_units)))
                    run_ids = pa.repeat(run_id, len(rows))
                    yield rows.set_column(schema.get_field_index("run_id"), "run_id", run_ids)

    with open_parquet_writer(target, schema) as writer:
        for rows in regroup_batches(iter_kept_rows(), ROW_GROUP_SIZE):
            writer.write_table(rows.cast(schema), ROW_GROUP_SIZE)


def regroup_batches(batches: Iterable[pa.Table], group_size: int) -> Iterator[pa.Table]:
    """Regroup a stream so that every table but the last has a multiple of `group_size` rows.

    Args:
        batches: Tables with one schema.
        group_size: The number of rows in a row group.
    """
    pending: list[pa.Table] = []
    pending_row_count = 0
    for batch in batches:
        pending.append(batch)
        pending_row_count += len(batch)
        if pending_row_count >= group_size:
            combined = pa.concat_tables(pending)
            pending_row_count %= group_size
            split_index = len(combined) - pending_row_count
            yield combined[:split_index]
            pending = [combined[split_index:]]
    if pending_row_count:
        yield pa.concat_tables(pending)
