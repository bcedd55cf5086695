"""Connections for a user's own SQL, from the command line or from Python."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from warehouse.common.errors import InterlociError
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import Workspace


def open_connection(workspace: Workspace, *, private: bool) -> duckdb.DuckDBPyConnection:
    """Connect to `workspace`'s current results, with the schema `private` if `private` is set."""
    snapshot = ensure_current_snapshot(workspace)
    if private:
        from warehouse.publishing.catalog import connect_private  # the schema is slow to import

        connection = connect_private(workspace, snapshot)
    else:
        connection = snapshot.connect()
    connection.execute("SET enable_progress_bar = false")  # it would mix with printed results
    return connection


@contextmanager
def translate_sql_errors(*, private_option: str) -> Iterator[None]:
    """Raise DuckDB's errors as `InterlociError`, naming `private_option` where it would help."""
    try:
        yield
    except duckdb.Error as error:
        needs_private = isinstance(error, duckdb.CatalogException) and '"private"' in str(error)
        hint = f"\nIndividual-level data needs {private_option}." if needs_private else ""
        raise InterlociError(f"{error}{hint}") from None
