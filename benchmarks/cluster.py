"""Compare the demo's results on a Dask cluster that loses a worker with those computed locally."""

import sys
import tempfile
import time
from pathlib import Path
from threading import Timer

from pipelines.demo import write_demo
from testing.dask_cluster import find_differing_tables, read_result_tables, start_dask_cluster
from testing.workspace import WorkspaceDriver


def _time_refresh(driver: WorkspaceDriver, *options: str) -> float:
    start = time.monotonic()
    exit_code = driver.start_command("refresh", *options, stdout=sys.stderr).wait()
    if exit_code != 0:
        raise SystemExit(f"The refresh failed with exit code {exit_code}.")
    return time.monotonic() - start


def main() -> None:
    """Print both times and the agreement, and fail if a table differs by more than rounding."""
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "demo")
        write_demo(root)
        driver = WorkspaceDriver(root)
        local_seconds = _time_refresh(driver)
        local_tables = read_result_tables(driver)
        with start_dask_cluster(3) as (address, processes):
            driver.write_settings(compute={"dask": address})
            worker = processes[-1]
            Timer(local_seconds / 3, worker.kill).start()
            cluster_seconds = _time_refresh(driver, "--force")
            cluster_tables = read_result_tables(driver)
            assert worker.poll() is not None, "The refresh ended before the worker was killed."

    print(
        f"The refresh takes {local_seconds:.0f} s locally, and {cluster_seconds:.0f} s on three "
        "workers, one of which is killed."
    )
    nonempty_count = sum(len(table) > 0 for table in local_tables.values())
    inexact_names = find_differing_tables(local_tables, cluster_tables)
    identical_count = nonempty_count - len(inexact_names)
    print(f"Of its {nonempty_count} non-empty tables, {identical_count} are bitwise identical.")
    mismatched_names = find_differing_tables(local_tables, cluster_tables, tolerance=1e-12)
    if mismatched_names:
        raise SystemExit(f"These tables differ by more than a relative 1e-12: {mismatched_names}.")
    if inexact_names:
        print("The others agree to 12 digits.")


if __name__ == "__main__":
    main()
