"""Build DuckDB databases from a manifest: a snapshot's catalog, private views, and exports.

A catalog has every public table. A table with rows in Parquet files is a view over an explicit
list of those files. The bookkeeping tables and the empty tables are native DuckDB tables.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import duckdb
import pyarrow as pa

from warehouse.common.errors import InterlociError
from warehouse.common.files import sync_to_disk
from warehouse.common.sql_text import OFFLINE_CONFIG, quote_identifier, quote_literal
from warehouse.disclosure.columns import get_exact_part_name, get_original_part_name
from warehouse.publishing.bookkeeping import RowsByTable, build_bookkeeping_rows
from warehouse.publishing.evidence import EVIDENCE_VIEWS, PUBLISHED_FINDINGS_SQL
from warehouse.schema.base import TableSchema
from warehouse.schema.registry import TABLES
from warehouse.schema.version import compute_schema_stamp
from warehouse.storage.checkpoints import DirectoryCheckpointStore
from warehouse.storage.compaction import (
    TableFile,
    build_file_scans,
    build_union_query,
    compact_files,
)
from warehouse.storage.genotype_store import GENOTYPES_TABLE, build_unpacking_query
from warehouse.storage.manifest import Manifest, PartRecord, is_private_table
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import CATALOG_FILE, Workspace
from warehouse.workspace.permissions import replace_privately

# DuckDB 1.x clients cannot open the storage format that DuckDB 2.0 writes by default.
_PORTABLE_CONFIG = OFFLINE_CONFIG | {"storage_compatibility_version": "v1.0.0"}
OTHER_STUDY_COLUMN = "other_study"
_VARIANT_INDEX_TABLE = "variant_places"
_SECOND_STUDY_COLUMNS = (OTHER_STUDY_COLUMN, "replication_study")

FilesByTable = dict[str, list[TableFile]]
RelationKind = Literal["TABLE", "VIEW"]


def write_catalog(
    workspace: Workspace,
    manifest: Manifest,
    snapshot: Snapshot,
    reusable_files: dict[str, PartRecord],
    *,
    force_checksum: bool = False,
) -> dict[str, PartRecord]:
    """Write a snapshot's catalog, and any compacted files that it needs.

    Args:
        workspace: The workspace that stores the parts.
        manifest: The results to publish. Missing or corrupt parts are left out.
        snapshot: The snapshot that is being built.
        reusable_files: Existing compacted files, by file name.
        force_checksum: Whether to verify every part's checksum whatever its modification time.

    Returns:
        The compacted files that the catalog reads, by file name.
    """
    parts = _find_intact_parts(workspace, manifest, private=False, force_checksum=force_checksum)
    files_by_table = {
        name: compact_files(workspace, TABLES[name], table_parts, reusable_files)
        for name, table_parts in parts.items()
        if table_parts
    }
    all_files = [file for files in files_by_table.values() for file in files]
    parts_directory = workspace.get_parts_directory(private=False)
    rows = build_bookkeeping_rows(manifest, snapshot.published_at)
    rows["snapshot_files"] = [
        {"path": str(file.path).removeprefix(f"{parts_directory}/")} for file in all_files
    ]
    snapshot.catalog_path.write_bytes(_load_empty_catalog(workspace))
    with duckdb.connect(snapshot.catalog_path, config=_PORTABLE_CONFIG) as connection:
        _execute_transaction(connection, [f"DROP TABLE {name}" for name in files_by_table])
        _create_relations(connection, files_by_table, manifest, kind="VIEW")
        _insert_rows(connection, rows)
    return {file.path.name: file.record for file in all_files if file.study is None}


def write_restricted_catalog(workspace: Workspace, manifest: Manifest, snapshot: Snapshot) -> None:
    """Write a catalog of some studies, without writing anything in the workspace.

    The console can read any file in `snapshot_files` directly, so no such file may hold rows of
    another study. Compacted files are therefore not used, and parts with `other_study` are copied.

    Args:
        workspace: The workspace that stores the parts.
        manifest: The results to include.
        snapshot: The snapshot that is being built, outside the workspace.
    """
    parts = _find_intact_parts(workspace, manifest, private=False)
    viewed = {name: files for name, files in parts.items() if files}
    copied = {name: viewed.pop(name) for name in list(viewed) if _list_filter_columns(TABLES[name])}
    parts_directory = workspace.get_parts_directory(private=False)
    rows = build_bookkeeping_rows(manifest, snapshot.published_at)
    rows["snapshot_files"] = [
        {"path": str(file.path.relative_to(parts_directory))}
        for files in viewed.values()
        for file in files
    ]
    rows["parts"] = [row for row in rows["parts"] if row["table_name"] not in copied]
    snapshot.catalog_path.write_bytes(_build_empty_catalog())
    with duckdb.connect(snapshot.catalog_path, config=_PORTABLE_CONFIG) as connection:
        _execute_transaction(connection, [f"DROP TABLE {name}" for name in viewed | copied])
        _create_relations(connection, viewed, manifest, kind="VIEW")
        _create_relations(connection, copied, manifest, kind="TABLE")
        _insert_rows(connection, rows)


def connect_private(workspace: Workspace, snapshot: Snapshot) -> duckdb.DuckDBPyConnection:
    """Open a connection that has a snapshot's tables and also the schema `private`.

    The private views exist only in the connection's memory.

    Args:
        workspace: The workspace, whose private directory must be readable.
        snapshot: The snapshot to attach read-only.
    """
    workspace.secure_private_directory()
    spill_directory = workspace.private_directory / "tmp"
    connection = duckdb.connect(config=OFFLINE_CONFIG | {"temp_directory": str(spill_directory)})
    connection.execute(f"ATTACH {quote_literal(str(snapshot.catalog_path))} AS results (READ_ONLY)")
    connection.execute("CREATE SCHEMA private; SET search_path = 'memory.main,results.main'")
    manifest = snapshot.read_manifest()
    parts = _find_intact_parts(workspace, manifest, private=True)
    _create_relations(connection, parts, manifest, kind="VIEW")
    _create_exact_views(connection, workspace, manifest)
    return connection


def _create_exact_views(
    connection: duckdb.DuckDBPyConnection, workspace: Workspace, manifest: Manifest
) -> None:
    """Create a private view of each table's unrounded rows, and of its rows before migration."""
    table_by_part = {
        get_part_name(name): table
        for name, table in TABLES.items()
        for get_part_name in (get_exact_part_name, get_original_part_name)
    }
    for name, files in _find_named_parts(workspace, manifest, table_by_part).items():
        if files:
            query = _build_query(table_by_part[name], files, manifest)
            connection.execute(f"CREATE VIEW {name} AS {query}")


def export_database(
    workspace: Workspace,
    snapshot: Snapshot,
    path: Path,
    studies: Sequence[str],
    *,
    conditions: Mapping[str, str] | None = None,
) -> None:
    """Write the public results of some studies to one self-contained DuckDB file.

    Args:
        workspace: The workspace that stores the parts.
        snapshot: The snapshot to export.
        path: The file to create or replace.
        studies: The study keys. Cross-study results that involve any other study are left out.
        conditions: By table name, a SQL condition on the rows to export, which have the alias
            `exported`. A condition may read the tables that precede it.

    Raises:
        InterlociError: If a part to be exported is missing or corrupt.
    """
    published = snapshot.read_manifest()
    manifest = Manifest(
        studies={study: published.studies[study] for study in studies}, across=published.across
    )
    manifest.across = manifest.get_complete_comparisons()
    for study, analysis, output in manifest.iter_outputs():
        if not output.is_intact(workspace, study, private=False):
            subject = f"the study `{study}`" if study else "the comparisons"
            raise InterlociError(
                f"The results of `{analysis}` in {subject} are damaged. Run `interloci refresh`, "
                "and then export again."
            )
    parts = _find_intact_parts(workspace, manifest, private=False)
    rows = build_bookkeeping_rows(manifest, snapshot.published_at)
    rows["parts"] = []  # The exported file refers to no Parquet files.
    if conditions:
        rows["snapshot"][0]["significant_only"] = True
    parts = {name: parts[name] for name in conditions or () if name in parts} | parts
    with replace_privately(path) as temporary_path:
        with duckdb.connect(temporary_path, config=_PORTABLE_CONFIG) as connection:
            _create_relations(connection, parts, manifest, kind="TABLE", conditions=conditions)
            _insert_rows(connection, rows)
        sync_to_disk(temporary_path)


def _load_empty_catalog(workspace: Workspace) -> bytes:
    """Return the content of a catalog with no studies.

    It is cached on disk, because its `COMMENT` statements would take most of the publishing time.
    """
    store = DirectoryCheckpointStore(workspace.state_directory / "blank")
    key = str(compute_schema_stamp())
    content = store.load(key)
    if content is None:
        store.clear()
        content = _build_empty_catalog()
        store.save(key, content)
    return content


@cache
def _build_empty_catalog() -> bytes:
    empty_tables: FilesByTable = {name: [] for name in TABLES if not is_private_table(name)}
    with TemporaryDirectory() as directory:
        path = Path(directory, CATALOG_FILE)
        with duckdb.connect(path, config=_PORTABLE_CONFIG) as connection:
            _create_relations(connection, empty_tables, Manifest(), kind="TABLE")
        return path.read_bytes()


def _find_intact_parts(
    workspace: Workspace, manifest: Manifest, *, private: bool, force_checksum: bool = False
) -> FilesByTable:
    """Return the parts of every public table, or of every private table.

    A missing or corrupt part is skipped, so that it cannot block the publishing of other studies.
    The next refresh of its own study rebuilds it.
    """
    names = [name for name in TABLES if is_private_table(name) == private]
    return _find_named_parts(workspace, manifest, names, force_checksum=force_checksum)


def _find_named_parts(
    workspace: Workspace, manifest: Manifest, names: Iterable[str], *, force_checksum: bool = False
) -> FilesByTable:
    parts: FilesByTable = {name: [] for name in names}
    for study, _, output in manifest.iter_records():
        for name in output.parts.keys() & parts.keys():
            if output.is_part_intact(workspace, study, name, force_checksum=force_checksum):
                path = output.get_part_path(workspace, study, name)
                parts[name].append(TableFile(path, study, output.parts[name]))
    return parts


def _create_relations(
    connection: duckdb.DuckDBPyConnection,
    files_by_table: FilesByTable,
    manifest: Manifest,
    *,
    kind: RelationKind,
    conditions: Mapping[str, str] | None = None,
) -> None:
    """Create a commented relation for each key of `files_by_table`.

    A table with files becomes a `kind`, and one without becomes an empty native table. The
    evidence views are created last, because they read the other tables.
    """
    statements = []
    for name, files in files_by_table.items():
        if name in EVIDENCE_VIEWS:
            continue
        table = TABLES[name]
        if files:
            query = _build_query(table, files, manifest)
            if conditions:
                query = f"SELECT * FROM ({query}) AS exported WHERE {conditions[name]}"
            statements.append(f"CREATE {kind} {name} AS {query}")
            statements += _build_comment_statements(table, kind)
        else:
            columns = [f"{quote_identifier(column.name)} {column.sql}" for column in table.columns]
            statements.append(f"CREATE TABLE {name} ({', '.join(columns)})")
            statements += _build_comment_statements(table, "TABLE")
    for name, query in EVIDENCE_VIEWS.items():
        if name in files_by_table:
            statements.append(f"CREATE VIEW {name} AS {query}")
            statements += _build_comment_statements(TABLES[name], "VIEW")
    if "published" in files_by_table:
        statements.append(f"INSERT INTO published BY NAME {PUBLISHED_FINDINGS_SQL}")
    _execute_transaction(connection, statements)


def _build_query(table: TableSchema, files: list[TableFile], manifest: Manifest) -> str:
    """Build the query of a table's rows, without rows that name a study not in `manifest`."""
    if table.name == GENOTYPES_TABLE:
        return " UNION ALL ".join(map(build_unpacking_query, build_file_scans(table, files)))
    query = build_union_query(table, files)
    if table.name == _VARIANT_INDEX_TABLE and _has_batched_index(manifest):
        items = [
            "max(run_id) AS run_id" if column.name == "run_id" else quote_identifier(column.name)
            for column in table.columns
        ]
        return f"SELECT {', '.join(items)} FROM ({query}) GROUP BY ALL"
    columns = _list_filter_columns(table)
    if not columns:
        return query
    study_list = ", ".join(map(quote_literal, manifest.studies))
    conditions = " AND ".join(f"{column} IN ({study_list})" for column in columns)
    return f"SELECT * FROM ({query}) WHERE {conditions}"


def _has_batched_index(manifest: Manifest) -> bool:
    """Return whether several batches of one output index variants, so that rows can repeat."""
    return any(
        sum(_VARIANT_INDEX_TABLE in batch.parts for batch in output.batches) > 1
        for _, _, output in manifest.iter_outputs()
    )


def _list_filter_columns(table: TableSchema) -> list[str]:
    """Return the columns of `table` that leave a row out while the study they name is absent."""
    columns = [column.name for column in table.columns if column.name in _SECOND_STUDY_COLUMNS]
    return ["study", *columns] if columns and table.is_cross_study else columns


def _build_comment_statements(table: TableSchema, kind: RelationKind) -> list[str]:
    statements = [f"COMMENT ON {kind} {table.name} IS {quote_literal(table.comment)}"]
    for column in table.columns:
        qualified_name = f"{table.name}.{quote_identifier(column.name)}"
        statements.append(f"COMMENT ON COLUMN {qualified_name} IS {quote_literal(column.comment)}")
    return statements


def _execute_transaction(connection: duckdb.DuckDBPyConnection, statements: list[str]) -> None:
    connection.execute(";".join(["BEGIN", *statements, "COMMIT"]))


def _insert_rows(connection: duckdb.DuckDBPyConnection, rows_by_table: RowsByTable) -> None:
    connection.begin()
    for name, rows in rows_by_table.items():
        connection.register("records", pa.Table.from_pylist(rows, TABLES[name].to_arrow_schema()))
        connection.execute(f"INSERT INTO {name} FROM records")
        connection.unregister("records")
    connection.execute("COMMIT; CHECKPOINT")
