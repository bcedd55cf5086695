"""`interloci sql`. It runs with the user's own rights, unlike the dashboard's console."""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from threading import Event, Thread

import click
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from pipelines.cli.connection import open_connection, translate_sql_errors
from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import Workspace

MAX_TABLE_ROWS = 200
_UNWRAPPED_WIDTH = 100_000
_BINARY_FORMATS = {"parquet": "Parquet", "xlsx": "Excel"}


def run_sql(workspace: Workspace, query: str | None, *, output_format: str, private: bool) -> None:
    """Print the result of one query, or of each query typed at a prompt.

    Args:
        workspace: The workspace.
        query: The SQL. If None, it is read from standard input, with a prompt at a terminal.
        output_format: `table`, `csv`, `json`, `parquet` or `xlsx`.
        private: Whether to add the individual-level tables, as the schema `private`.
    """
    if output_format in _BINARY_FORMATS and sys.stdout.isatty():
        raise InterlociError(
            f"{_BINARY_FORMATS[output_format]} is binary. Send it to a file with "
            f"`> results.{output_format}`."
        )
    with open_connection(workspace, private=private) as connection:
        if query is None and sys.stdin.isatty():
            for statement in _iter_typed_statements():
                _print_result_interruptibly(connection, statement, output_format)
        else:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for DuckDB
            _print_result(connection, sys.stdin.read() if query is None else query, output_format)


def _print_result_interruptibly(
    connection: DuckDBPyConnection, query: str, output_format: str
) -> None:
    """Run the query in a thread, since Python sees Ctrl-C only between DuckDB's long tasks."""
    is_finished = Event()

    def print_result_or_error() -> None:
        try:
            _print_result(connection, query, output_format)
        except InterlociError as error:
            click.echo(error, err=True)
        finally:
            is_finished.set()

    Thread(target=print_result_or_error, daemon=True).start()
    while not is_finished.is_set():
        try:
            is_finished.wait()
        except KeyboardInterrupt:
            connection.interrupt()


def _print_result(connection: DuckDBPyConnection, query: str, output_format: str) -> None:
    with translate_sql_errors(private_option="--private"):
        result = connection.sql(query)
        if result is None:
            return
        if output_format == "table":
            max_width = None if sys.stdout.isatty() else _UNWRAPPED_WIDTH
            result.show(max_rows=MAX_TABLE_ROWS, max_width=max_width)
        else:
            _write_result(result, query, output_format)
            sys.stdout.buffer.flush()


def _write_result(result: DuckDBPyRelation, query: str, output_format: str) -> None:
    from warehouse.export.downloads import WRITERS, write_xlsx  # PyArrow is slow to import

    if output_format == "xlsx":
        from warehouse.export.legend import describe_query  # and so is the schema

        write_xlsx(result.to_arrow_reader(), sys.stdout.buffer, describe_query(query))
    else:
        WRITERS[output_format](result.to_arrow_reader(), sys.stdout.buffer)


def _iter_typed_statements() -> Iterator[str]:
    with suppress(ImportError):
        import_module("readline")  # gives `input` line editing and history
    click.echo("End each query with `;`. `SHOW TABLES;` lists the tables, and Ctrl-D leaves.")
    lines: list[str] = []
    while True:
        try:
            lines.append(input("     ...> " if lines else "interloci> "))
        except KeyboardInterrupt:
            click.echo()
            lines = []
            continue
        except EOFError:
            click.echo()
            return
        if lines[0].strip(" ;").lower() in ("exit", "quit", ".quit"):
            return
        if lines[-1].rstrip().endswith(";") or not lines[0].strip():
            yield "\n".join(lines)
            lines = []
