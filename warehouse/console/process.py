"""The SQL console's child process, which runs one untrusted query and exits.

It reads a `ConsoleRequest` as JSON from standard input. On success it writes a one-byte truncation
flag and an Arrow IPC stream. Otherwise it writes a message and exits with `ERROR_EXIT_CODE`.

DuckDB's settings block reads of other files, but not writes to the allowed files, and a statement
of type SELECT can contain a COPY. The query's parse tree is therefore validated as well.
"""

import json
import re
import resource
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from warehouse.common.errors import InterlociError
from warehouse.common.sql_text import OFFLINE_CONFIG, escape_glob, quote_identifier

ERROR_EXIT_CODE = 3
TRUNCATED_FLAG = b"+"
COMPLETE_FLAG = b"="
MAX_RESULT_BYTES = 64 << 20

_BASELINE_MEMORY_BYTES = 768 << 20  # Reserved by the interpreter, libraries and thread stacks.
_BATCH_ROWS = 2048
_MAX_ERROR_CHARACTERS = 2000
_EXCERPT_CHARACTERS = 40  # on each side of a syntax error
_ALLOWED_NODE_TYPES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_ALLOWED_TABLE_FUNCTIONS = {"unnest", "range", "generate_series"}
_READ_ONLY_MESSAGE = "The console runs one SELECT statement at a time, and cannot change anything."


@dataclass(frozen=True)
class ConsoleRequest:
    """A query and its limits, as the parent process sends them.

    Attributes:
        sql: The query.
        catalog_path: The snapshot's DuckDB file.
        parts_directory: The directory that the paths in `snapshot_files` are relative to.
        timeout_seconds: The limit on the query's execution time.
        memory_mb: DuckDB's memory limit, in MiB.
        max_rows: The maximum number of rows to return.
    """

    sql: str
    catalog_path: str
    parts_directory: str
    timeout_seconds: float
    memory_mb: int
    max_rows: int


def format_timeout_message(request: ConsoleRequest) -> str:
    """Return the message for a query that exceeded its timeout.

    Args:
        request: The query's request.
    """
    return f"The query was stopped after {request.timeout_seconds:g} seconds (`console.seconds`)."


def format_memory_message(request: ConsoleRequest) -> str:
    """Return the message for a query that exceeded its memory limit.

    Args:
        request: The query's request.
    """
    return (
        f"The query was stopped. It may use up to {request.memory_mb:,} MB (`console.memory_mb`)."
    )


def main() -> int:
    """Run the request on standard input, and return the process's exit code."""
    request = ConsoleRequest(**json.load(sys.stdin))
    _set_resource_limits(request)
    try:
        connection = _connect_restricted(request)
        _validate_query(connection, request.sql)
        rows, is_truncated = _fetch_limited_rows(connection, request)
    except (InterlociError, duckdb.Error, OSError, MemoryError, RecursionError) as error:
        sys.stdout.buffer.write(_format_error(error, request).encode(errors="replace"))
        return ERROR_EXIT_CODE
    sys.stdout.buffer.write(TRUNCATED_FLAG if is_truncated else COMPLETE_FLAG)
    with pa.ipc.new_stream(sys.stdout.buffer, rows.schema) as stream:
        stream.write_table(rows)
    return 0


def _set_resource_limits(request: ConsoleRequest) -> None:
    """Set a hard memory limit, because DuckDB's own is soft; and forbid writing to any file."""
    memory_bytes = (request.memory_mb << 20) + _BASELINE_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _connect_restricted(request: ConsoleRequest) -> duckdb.DuckDBPyConnection:
    """Open the catalog with access to the snapshot's files only, and lock the configuration."""
    config: dict[str, Any] = OFFLINE_CONFIG | {
        "threads": 2,
        "memory_limit": f"{request.memory_mb}MiB",
        "allow_community_extensions": False,
        "allow_persistent_secrets": False,
    }
    connection = duckdb.connect(request.catalog_path, read_only=True, config=config)
    relative_paths = connection.execute("SELECT path FROM snapshot_files").fetchall()
    paths = [Path(request.parts_directory, path) for (path,) in relative_paths]
    allowed_paths = list({*map(str, paths), *map(escape_glob, paths)})
    connection.execute("SET allowed_paths = ?::VARCHAR[]", [allowed_paths])
    timeout_milliseconds = max(round(request.timeout_seconds * 1000), 1)
    connection.execute(f"""
        SET temp_directory = '';
        SET max_execution_time = {timeout_milliseconds};
        SET enable_external_access = false;
        SET lock_configuration = true;
    """)
    return connection


def _validate_query(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Raise `InterlociError` unless `sql` is one statement with only allow-listed nodes."""
    ((tree_json,),) = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()
    tree = json.loads(tree_json)
    if tree["error"] and tree["error_type"] == "parser":
        raise InterlociError(_format_syntax_error(sql, tree))
    if tree["error"] or len(tree["statements"]) != 1:
        has_pivot = re.search(r"\bPIVOT\b", sql, re.IGNORECASE)
        advice = " PIVOT needs an IN list." if has_pivot else ""
        raise InterlociError(_READ_ONLY_MESSAGE + advice)
    for node in _iter_nodes(tree):
        node_type = str(node.get("type"))
        if node_type.endswith("_NODE") and node_type not in _ALLOWED_NODE_TYPES:
            raise InterlociError(_READ_ONLY_MESSAGE)
        if (
            node_type == "TABLE_FUNCTION"
            and node["function"]["function_name"] not in _ALLOWED_TABLE_FUNCTIONS
        ):
            raise InterlociError(
                "The console reads only the warehouse's tables. The allowed table functions are "
                f"{', '.join(sorted(_ALLOWED_TABLE_FUNCTIONS))}."
            )


def _format_syntax_error(sql: str, tree: dict[str, Any]) -> str:
    """Return the parser's message with its line and column, above an excerpt that marks them."""
    offset = int(tree.get("position", len(sql.encode())))  # in bytes
    preceding_lines = sql.encode()[:offset].decode(errors="ignore").split("\n")
    line_number, column = len(preceding_lines), len(preceding_lines[-1])
    start = max(column - _EXCERPT_CHARACTERS, 0)
    excerpt = sql.split("\n")[line_number - 1][start : column + _EXCERPT_CHARACTERS]
    return (
        f"Line {line_number}, column {column + 1}: {tree['error_message']}\n\n"
        f"{excerpt.expandtabs(1)}\n{' ' * (column - start)}^"
    )


def _iter_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Yield every object in a parsed JSON document, without recursion."""
    stack = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            yield item
            stack.extend(item.values())
        elif isinstance(item, list):
            stack.extend(item)


def _cast_intervals_to_text(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Convert the columns with intervals, whose Arrow type no browser or file format shows."""
    casts = ["::VARCHAR" if "INTERVAL" in str(dtype).upper() else "" for dtype in relation.types]
    if not any(casts):
        return relation
    expressions = [
        f"#{number}{cast} AS {quote_identifier(name)}"
        for number, (name, cast) in enumerate(zip(relation.columns, casts, strict=True), start=1)
    ]
    return relation.project(", ".join(expressions))


def _fetch_limited_rows(
    connection: duckdb.DuckDBPyConnection, request: ConsoleRequest
) -> tuple[pa.Table, bool]:
    """Return the rows within the row and size limits, and whether any were left out."""
    relation = _cast_intervals_to_text(connection.sql(request.sql))
    reader: pa.RecordBatchReader = relation.to_arrow_reader(_BATCH_ROWS)
    batches = []
    row_count = byte_count = 0
    for batch in reader:
        rows_within_size = (MAX_RESULT_BYTES - byte_count) * len(batch) // (batch.nbytes + 1)
        remaining_rows = min(request.max_rows - row_count, rows_within_size)
        batches.append(batch.slice(0, remaining_rows))
        if remaining_rows < len(batch):
            return pa.Table.from_batches(batches, reader.schema), True
        row_count += len(batch)
        byte_count += batch.nbytes
    return pa.Table.from_batches(batches, reader.schema), False


def _format_error(error: BaseException, request: ConsoleRequest) -> str:
    text = str(error)
    if isinstance(error, MemoryError | duckdb.OutOfMemoryException) or "Out of Memory" in text:
        return format_memory_message(request)
    if isinstance(error, duckdb.InterruptException) or "maximum execution time" in text:
        return format_timeout_message(request)
    if isinstance(error, duckdb.PermissionException):
        return "The console reads only the warehouse's tables, not files."
    return text[:_MAX_ERROR_CHARACTERS]


if __name__ == "__main__":
    sys.exit(main())
