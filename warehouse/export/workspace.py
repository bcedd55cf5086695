"""Open a file that `interloci export` wrote as a temporary workspace, for the dashboard."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from warehouse.common.errors import InterlociError
from warehouse.common.sql_text import OFFLINE_CONFIG, quote_identifier, quote_literal
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.schema.version import FORMAT_VERSION
from warehouse.storage.snapshots import HEADER_FILE, Snapshot
from warehouse.workspace.layout import Workspace

# The columns that both databases have, of their tables but not their views.
_SHARED_COLUMNS = """
    SELECT table_name, list(column_name) FROM (
        SELECT table_name, column_name FROM duckdb_columns()
        SEMI JOIN duckdb_tables() USING (database_name, schema_name, table_name)
        WHERE schema_name = 'main' AND database_name IN ('exported', current_database())
        GROUP BY ALL HAVING count(*) = 2
    ) GROUP BY table_name
"""
# Queries of genes use `parts` to read one copy of each annotation, and an export has no parts.
_INSERT_GENE_PARTS = """
    INSERT INTO parts BY NAME
    SELECT study, 'genes' AS analysis, 'genes' AS table_name, count(*) AS n_rows,
           any_value(run_id) AS run_id
    FROM genes GROUP BY study
"""


@contextmanager
def open_exported_workspace(path: Path) -> Iterator[Workspace]:
    """Yield a workspace with the results of an exported file, and delete it afterwards.

    The rows are copied into a catalog with the current schema. A file from an earlier version
    therefore opens too, and no view or macro that the file defines is ever run.

    Args:
        path: A file that `export_database` wrote. It is not changed.

    Raises:
        InterlociError: If `path` is not such a file, or has a newer format.
    """
    with TemporaryDirectory(prefix="interloci-") as directory:
        Path(directory, "studies").mkdir()
        workspace = Workspace.open(directory)
        snapshot = ensure_current_snapshot(workspace)
        snapshot.catalog_path.chmod(0o600)
        try:
            with duckdb.connect(snapshot.catalog_path, config=OFFLINE_CONFIG) as connection:
                _copy_tables(connection, path)
                times = connection.sql("SELECT published_at FROM snapshot").to_arrow_table()
        except duckdb.Error as error:
            raise InterlociError(
                f"{path} cannot be read as a file from `interloci export`: {error}"
            ) from None
        published_at = times["published_at"][0].as_py().astimezone(UTC)
        (snapshot.directory / HEADER_FILE).unlink()
        Snapshot(snapshot.directory, snapshot.root, published_at).write_header()
        yield workspace


def _copy_tables(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    connection.execute(f"ATTACH {quote_literal(str(path.resolve()))} AS exported (READ_ONLY)")
    connection.execute("SET enable_external_access = false")
    columns_by_table = dict(connection.execute(_SHARED_COLUMNS).fetchall())
    if not {"snapshot", "studies"} <= columns_by_table.keys():
        raise InterlociError(f"{path} was not written by `interloci export`.")
    for table, columns in columns_by_table.items():
        column_list = ", ".join(map(quote_identifier, columns))
        connection.execute(
            f"DELETE FROM {table}; "
            f"INSERT INTO {table} BY NAME SELECT {column_list} FROM exported.main.{table}"
        )
    versions = connection.execute("SELECT format_version FROM snapshot").fetchall()
    if len(versions) != 1 or connection.execute("FROM parts LIMIT 1").fetchall():
        raise InterlociError(
            f"{path} was not written by `interloci export`. To open a workspace, use `-C DIR`."
        )
    if versions[0][0] > FORMAT_VERSION:
        raise InterlociError(f"{path} is from a newer version of Interloci. Upgrade to open it.")
    connection.execute(f"{_INSERT_GENE_PARTS}; DETACH exported")
