"""Run a collaborator's SQL in a new child process that can only read one snapshot's results."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import BoundedSemaphore

import pyarrow as pa

from warehouse.common.errors import InterlociError
from warehouse.common.files import logger
from warehouse.console.process import (
    ERROR_EXIT_CODE,
    TRUNCATED_FLAG,
    ConsoleRequest,
    format_memory_message,
    format_timeout_message,
)
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import Workspace

MAX_QUERY_CHARACTERS = 20_000
MAX_CONCURRENT_QUERIES = 4
_START_UP_SECONDS = 5  # Added to the query's timeout before the child process is killed.
_CHILD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "TZ": "UTC",
}
# What an interpreter from an environment module needs. No other variable, such as a secret, is
# passed on.
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONHOME")

_query_semaphore = BoundedSemaphore(MAX_CONCURRENT_QUERIES)


@dataclass(frozen=True)
class ConsoleResult:
    """The result of a console query.

    Attributes:
        rows: The rows, up to the row and size limits.
        is_truncated: Whether the query returned more than those limits allow.
    """

    rows: pa.Table
    is_truncated: bool


def run_console_query(workspace: Workspace, snapshot: Snapshot, sql: str) -> ConsoleResult:
    """Run one read-only query within the workspace's `console` limits.

    Args:
        workspace: The workspace, whose settings give the time, memory and row limits.
        snapshot: The snapshot to query.
        sql: One SELECT statement from an untrusted user.

    Raises:
        InterlociError: If the query is not allowed, is invalid, or exceeds a limit.
    """
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise InterlociError(
            f"The query has {len(sql):,} characters. The console accepts up to "
            f"{MAX_QUERY_CHARACTERS:,} characters."
        )
    limits = workspace.settings.console
    request = ConsoleRequest(
        sql=sql,
        catalog_path=str(snapshot.catalog_path),
        parts_directory=str(workspace.get_parts_directory(private=False)),
        timeout_seconds=limits.seconds,
        memory_mb=limits.memory_mb,
        max_rows=limits.rows,
    )
    child = _run_child_process(request)
    if child.returncode == ERROR_EXIT_CODE:
        raise InterlociError(child.stdout.decode())
    if child.returncode < 0 or b"MemoryError" in child.stderr:
        raise InterlociError(format_memory_message(request))  # A failed allocation can abort it.
    if child.returncode != 0:
        logger.error("The console's process failed: %s", child.stderr.decode(errors="replace"))
        raise InterlociError(
            f"The console's process failed with exit status {child.returncode}. Tell the "
            "dashboard's owner; the log has the cause."
        )
    flag, arrow_stream = child.stdout[:1], child.stdout[1:]
    rows = pa.ipc.open_stream(arrow_stream).read_all()
    return ConsoleResult(rows, is_truncated=flag == TRUNCATED_FLAG)


def _build_child_environment() -> dict[str, str]:
    """Return a minimal environment in which the child imports the same packages as this process."""
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
    return _CHILD_ENVIRONMENT | inherited | {"PYTHONPATH": import_path}


def _run_child_process(request: ConsoleRequest) -> subprocess.CompletedProcess[bytes]:
    if not _query_semaphore.acquire(timeout=request.timeout_seconds):
        raise InterlociError("The console is busy with other queries. Try again in a moment.")
    try:
        return subprocess.run(
            [sys.executable, "-P", "-m", ConsoleRequest.__module__],
            input=json.dumps(asdict(request)).encode(),
            capture_output=True,
            timeout=request.timeout_seconds + _START_UP_SECONDS,
            env=_build_child_environment(),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InterlociError(format_timeout_message(request)) from None
    finally:
        _query_semaphore.release()
