"""A real Dask scheduler on loopback, and a comparison of the results computed on it."""

import subprocess
import sys
from contextlib import contextmanager

import pandas as pd

from testing.workspace import find_free_port, is_listening, wait_until

_DASK_COMMAND = (sys.executable, "-P", "-m", "dask")
_LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_BOOKKEEPING_TABLES = (
    "studies",
    "analyses",
    "runs",
    "parts",
    "snapshot",
    "snapshot_files",
    "comparisons",
)


def _start_dask_process(*arguments):
    command = [*_DASK_COMMAND, *arguments, *_LOOPBACK_OPTIONS]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextmanager
def start_dask_cluster(worker_count):
    """Yield the address of a cluster of `worker_count` workers, and its processes.

    The scheduler's process comes first.
    """
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    processes = [_start_dask_process("scheduler", "--port", str(port))]
    try:
        for _ in range(worker_count):
            processes.append(
                _start_dask_process("worker", address, "--nthreads", "1", "--no-nanny")
            )
        wait_until(lambda: is_listening(port))
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def read_result_tables(lab):
    """Return every table of results in `lab`, sorted and without `run_id`, by name."""
    names = [name for (name,) in lab.query_rows("SHOW TABLES") if name not in _BOOKKEEPING_TABLES]
    query = "SELECT COLUMNS(lambda name: name <> 'run_id') FROM {} ORDER BY ALL"
    return {name: lab.query_frame(query.format(name)) for name in names}


def find_differing_tables(expected, actual, tolerance=0):
    """Return the tables where `actual` differs from `expected` by over a relative `tolerance`."""
    differing = []
    for name, table in expected.items():
        try:
            pd.testing.assert_frame_equal(
                table, actual[name], check_exact=not tolerance, rtol=tolerance, atol=0
            )
        except AssertionError:
            differing.append(name)
    return differing
