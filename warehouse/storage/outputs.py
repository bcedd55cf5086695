"""Read and write the files of one analysis output. A part is written once and never modified."""

import json
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from compute.genome.chromosomes import rank_chromosomes
from warehouse.common.files import READ_ONLY_MODE, sync_to_disk
from warehouse.common.sql_text import OFFLINE_CONFIG, escape_glob, quote_identifier
from warehouse.disclosure.columns import (
    find_column_roles,
    get_exact_part_name,
    get_original_part_name,
)
from warehouse.disclosure.policy import DisclosurePolicy
from warehouse.schema.base import ResultTable, TableSchema, describe_table
from warehouse.storage.manifest import OutputRecord, PartRecord, get_weights_part_name
from warehouse.storage.parquet import (
    ROW_GROUP_SIZE,
    UNIT_COLUMN,
    Rows,
    build_storage_schema,
    conform_rows,
    convert_rows,
    copy_unit_rows,
    open_parquet_writer,
    regroup_batches,
)
from warehouse.workspace.layout import Workspace

INTERMEDIATE_PART = "private.stash"
_READ_BATCH_ROWS = 1 << 20
# Up to this size, checking keys in Python takes less time than opening a DuckDB connection.
_MAX_ROWS_CHECKED_IN_PYTHON = 3000


@dataclass(frozen=True)
class OutputReader:
    """Reads the parts of one output, whether or not it has been published.

    Attributes:
        workspace: The workspace that stores the output.
        study: The study that the output belongs to, or `CROSS_STUDY_KEY`.
        output: The output's record.
    """

    workspace: Workspace
    study: str
    output: OutputRecord

    def get_table_path(self, model: type[ResultTable]) -> Path:
        """Return the path of the Parquet file of a table that is not stored in batches.

        Args:
            model: The table's class.
        """
        return self._get_exact_path(self.output, describe_table(model).name)

    def list_table_paths(self, model: type[ResultTable]) -> list[Path]:
        """Return the paths of the Parquet files with this output's rows of a table.

        Args:
            model: The table's class.

        Raises:
            FileNotFoundError: If the run did not write the table.
        """
        name = describe_table(model).name
        records = [record for record in self.output.records if name in record.parts]
        paths = [self._get_exact_path(record, name) for record in records]
        if not paths:
            raise FileNotFoundError(f"The output {self.output.folder} has no table {name}.")
        return paths

    def select_units(self, names: Iterable[str]) -> "OutputReader":
        """Return a reader without the batches that hold none of the units `names`.

        A batch that is kept can have rows of other units too.
        """
        requested = set(names)
        batches = [batch for batch in self.output.batches if not requested.isdisjoint(batch.units)]
        output = self.output.model_copy(update={"batches": batches})
        return OutputReader(self.workspace, self.study, output)

    def read_table(self, model: type[ResultTable], columns: list[str] | None = None) -> pa.Table:
        """Read this output's rows of a table as an Arrow table.

        Args:
            model: The table's class.
            columns: The columns to read, or None for every stored column.

        Raises:
            FileNotFoundError: If the run did not write the table.
        """
        tables = []
        for path in self.list_table_paths(model):
            with pq.ParquetFile(path) as file:
                tables.append(file.read(columns))
        return pa.concat_tables(tables, promote_options="default")

    def read_dataframe(
        self, model: type[ResultTable], columns: list[str] | None = None
    ) -> pd.DataFrame:
        """Read this output's rows of a table as a data frame, which is empty if it wrote none.

        Args:
            model: The table's class.
            columns: The columns to read, or None for every stored column.
        """
        table = describe_table(model)
        if any(table.name in record.parts for record in self.output.records):
            return self.read_table(model, columns).to_pandas()
        empty_table = table.to_arrow_schema().empty_table()
        return empty_table.select(columns or empty_table.column_names).to_pandas()

    def iter_batches(self, model: type[ResultTable]) -> Iterator[pa.RecordBatch]:
        """Stream this output's rows of a table, about a million at a time.

        Args:
            model: The table's class.
        """
        for path in self.list_table_paths(model):
            with pq.ParquetFile(path) as file:
                yield from file.iter_batches(_READ_BATCH_ROWS)

    def read_intermediate(self) -> Any:
        """Read the value that the run stored with `OutputWriter.write_intermediate`.

        Each batch stores a mapping by unit name. Those are merged, and sorted by name.
        """
        if INTERMEDIATE_PART in self.output.parts or not self.output.batches:
            return _read_json_part(self._get_part_path(INTERMEDIATE_PART))
        merged: dict[str, Any] = {}
        for path in self._list_part_paths(INTERMEDIATE_PART):
            merged |= _read_json_part(path)
        return dict(sorted(merged.items()))

    @contextmanager
    def query_table(
        self, model: type[ResultTable], **dataframes: pd.DataFrame
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a scratch connection in which the view `part` has this output's rows of a table.

        Args:
            model: The table's class.
            **dataframes: Data frames to register as views, by name.
        """
        with self.open_scratch_connection() as connection:
            paths = [escape_glob(path) for path in self.list_table_paths(model)]
            rows = connection.read_parquet(paths, hive_partitioning=False, union_by_name=True)
            rows.create_view("part")
            for name, dataframe in dataframes.items():
                connection.register(name, dataframe)
            yield connection

    @contextmanager
    def open_scratch_directory(self) -> Iterator[Path]:
        """Yield a temporary directory inside the private directory.

        If the process is killed, the study's next publishing deletes the directory.
        """
        parent = self.workspace.get_study_parts_directory(self.study, private=True)
        parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=parent, prefix="scratch-") as directory:
            yield Path(directory)

    @contextmanager
    def open_scratch_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield an in-memory DuckDB database that spills to a scratch directory beyond 2 GB."""
        with self.open_scratch_directory() as directory:
            config = OFFLINE_CONFIG | {"temp_directory": str(directory), "memory_limit": "2GB"}
            if threads := self.workspace.settings.compute.threads:
                config["threads"] = threads
            with duckdb.connect(config=config) as connection:
                yield connection

    def sort_by_position(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Sort a stream of rows into genome order, on disk if they do not fit in memory.

        Args:
            batches: At least one table. All have one schema, which includes `chrom` and `pos`.
        """
        with self.open_scratch_connection() as connection:
            for index, batch in enumerate(batches):
                connection.register("batch", batch)
                if index == 0:
                    connection.execute("CREATE TABLE rows AS FROM batch")
                else:
                    connection.execute("INSERT INTO rows FROM batch")
            distinct_rows = connection.execute("SELECT DISTINCT chrom FROM rows").fetchall()
            chromosomes = [chromosome for (chromosome,) in distinct_rows]
            if not chromosomes:
                return
            ranks = pa.table({"chrom": chromosomes, "sort_rank": rank_chromosomes(chromosomes)})
            connection.register("ranks", ranks)
            sorted_rows = connection.sql(
                "SELECT rows.* FROM rows JOIN ranks USING (chrom) ORDER BY sort_rank, pos"
            )
            for sorted_batch in sorted_rows.to_arrow_reader(4 * ROW_GROUP_SIZE):
                yield pa.table(sorted_batch)

    def _get_part_path(self, part_name: str) -> Path:
        return self.output.get_part_path(self.workspace, self.study, part_name)

    def _get_exact_path(self, record: OutputRecord, table_name: str) -> Path:
        """Return the path of a table's part in `record`, as it was before any rounding."""
        exact_name = get_exact_part_name(table_name)
        part_name = exact_name if exact_name in record.parts else table_name
        return record.get_part_path(self.workspace, self.study, part_name)

    def _list_part_paths(self, part_name: str) -> list[Path]:
        return [
            record.get_part_path(self.workspace, self.study, part_name)
            for record in self.output.records
            if part_name in record.parts
        ]


def _read_json_part(path: Path) -> Any:
    with pq.ParquetFile(path) as file:
        return json.loads(file.read()["json"][0].as_py())


@dataclass(frozen=True)
class OutputWriter(OutputReader):
    """Writes the parts of an unpublished output, and adds each one to `output.parts`.

    Attributes:
        policy: The disclosure control that every public table gets, if any.
    """

    policy: DisclosurePolicy | None = None

    def write_table(
        self,
        model: type[ResultTable],
        rows: Rows | Iterable[Rows],
        *,
        keys_are_unique: bool = False,
        sample_count: int | None = None,
    ) -> None:
        """Validate and store this output's rows of a table.

        Columns are cast to their declared types, NaN becomes NULL, undeclared columns are ignored,
        and `run_id` is added.

        Args:
            model: The table's class.
            rows: A data frame or Arrow table, or a stream of them.
            keys_are_unique: Whether to skip the check for duplicate keys, because the caller has
                just made them unique.
            sample_count: For disclosure control, the number of samples behind rows that have no
                `n`. The default is the number that pass quality control.

        Raises:
            ValueError: If a value is infinite, a required value is missing, or a key is repeated.
        """
        table = describe_table(model)
        batches = [rows] if isinstance(rows, pd.DataFrame | pa.Table) else rows
        self.write_batches(table, batches, sample_count=sample_count)
        key_columns = [column.name for column in table.stored_columns if column.is_key]
        if not keys_are_unique and self._has_duplicate_keys(model, key_columns):
            raise ValueError(f"{table.name} repeats a key ({', '.join(key_columns)}).")

    def write_batches(
        self, table: TableSchema, batches: Iterable[Rows], *, sample_count: int | None = None
    ) -> None:
        """Store `batches` as `write_table` does, without checking the keys of `table`.

        Under a policy, a table with rounded columns gets two parts: the public one, and a private
        one with the exact values, which readers use. `sample_count` replaces the policy's.
        """
        policy, schema = self.policy, build_storage_schema(table)
        if policy and sample_count:
            policy = replace(policy, sample_count=sample_count)
        if policy:
            batches = (policy.withhold_rows(table, convert_rows(batch)) for batch in batches)
        conformed = (conform_rows(table, batch, self.output.run.run_id) for batch in batches)
        with ExitStack() as stack:

            def open_writer(part_name: str) -> pq.ParquetWriter:
                path = stack.enter_context(self._create_named_part(part_name))
                return stack.enter_context(open_parquet_writer(path, schema))

            public_writer, exact_writer = open_writer(table.name), None
            if policy and find_column_roles(table).is_rounded:
                exact_writer = open_writer(get_exact_part_name(table.name))

            def write_rows(rows: pa.Table) -> None:
                if policy and exact_writer:
                    exact_writer.write_table(rows, ROW_GROUP_SIZE)
                    rows = policy.round_rows(table, rows).cast(schema)
                public_writer.write_table(rows, ROW_GROUP_SIZE)

            # Each batch is written in the background while the next one is produced.
            write_thread, pending_write = stack.enter_context(ThreadPoolExecutor(1)), None
            for batch in regroup_batches(conformed, ROW_GROUP_SIZE):
                encoded = batch.combine_chunks()
                if pending_write:
                    pending_write.result()
                pending_write = write_thread.submit(write_rows, encoded)
            if pending_write:
                pending_write.result()

    def write_original(self, table: TableSchema, source: Path) -> None:
        """Store a private copy of `source`, a part of `table` that predates disclosure control."""
        with self._create_named_part(get_original_part_name(table.name)) as path:
            shutil.copyfile(source, path)

    def write_intermediate(self, value: object) -> None:
        """Store a value for downstream analyses, in the private directory and in no table.

        Args:
            value: Any JSON-serialisable value. An output can have only one.
        """
        with self._create_named_part(INTERMEDIATE_PART) as path:
            pq.write_table(pa.table({"json": [json.dumps(value)]}), path)

    def write_weights(self, section: str, content: bytes) -> None:
        """Store a neural network's weights in the private directory.

        Args:
            section: The study key of the method that trained the network.
            content: The weights, in the safetensors format.
        """
        with self._create_named_part(get_weights_part_name(section)) as path:
            path.write_bytes(content)

    def create_part(self, model: type[ResultTable]) -> AbstractContextManager[Path]:
        """Yield the path for a table's Parquet file, for a caller that writes the file itself.

        When the `with` block succeeds, the file is made read-only, flushed to disk and recorded.

        Args:
            model: The table's class.
        """
        return self._create_named_part(describe_table(model).name)

    def copy_units(self, sources: list[OutputRecord]) -> None:
        """Store the rows that other batches of the study have for the units in `output.units`.

        A table without the column `trait` is not copied. Copied rows get this output's `run_id`.

        Args:
            sources: Batches with the same columns. No unit in `output.units` is in two of them.
        """
        source = replace(self, output=self.output.model_copy(update={"batches": sources}))
        columns = {name: part.columns for batch in sources for name, part in batch.parts.items()}
        for part_name, column_names in columns.items():
            if part_name == INTERMEDIATE_PART:
                values = source.read_intermediate()
                self.write_intermediate(
                    {name: value for name, value in values.items() if name in self.output.units}
                )
            elif UNIT_COLUMN in column_names:
                paths = source._list_part_paths(part_name)
                with self._create_named_part(part_name) as path:
                    copy_unit_rows(paths, path, list(self.output.units), self.output.run.run_id)

    def discard_output(self) -> None:
        """Delete every file of this output, apart from its batches."""
        self.workspace.delete_output(self.study, self.output.folder)

    @contextmanager
    def _create_named_part(self, part_name: str) -> Iterator[Path]:
        path = self._get_part_path(part_name)
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        path.chmod(READ_ONLY_MODE)
        sync_to_disk(path, *path.parents[:3])  # The output, study and parts directories.
        row_count, columns = 0, []
        if path.suffix == ".parquet":
            footer = pq.read_metadata(path)
            row_count, columns = footer.num_rows, footer.schema.to_arrow_schema().names
        self.output.parts[part_name] = PartRecord.from_file(path, row_count, columns)

    def _has_duplicate_keys(self, model: type[ResultTable], key_columns: list[str]) -> bool:
        row_count = self.output.parts[describe_table(model).name].rows
        if row_count < 2:
            return False
        if not key_columns:  # The study is the whole key, so only one row is allowed.
            return True
        if row_count <= _MAX_ROWS_CHECKED_IN_PYTHON:
            columns = self.read_table(model, key_columns).to_pydict().values()
            # A key can contain a list, which is not hashable.
            distinct_keys = {repr(key) for key in zip(*columns, strict=True)}
            return len(distinct_keys) < row_count
        with self.query_table(model) as connection:
            key_list = ", ".join(map(quote_identifier, key_columns))
            query = f"SELECT 1 FROM part GROUP BY {key_list} HAVING count(*) > 1 LIMIT 1"
            return connection.execute(query).fetchone() is not None
