"""Inject faults into refreshes, while a concurrent reader checks the published results.

The faults are SIGKILL, corrupted files, inputs that change during a run, concurrent refreshes and
a full disk. The full disk is a small tmpfs, and mounting it needs root. The accidents of
`benchmarks.accidents` follow; `--accidents` runs only those.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path

import duckdb

from benchmarks.accidents import ACCIDENTS
from benchmarks.reporting import print_header, print_row
from pipelines.cli import main as run_cli
from testing.workspace import WorkspaceDriver
from warehouse.storage.compaction import MIN_PARTS_TO_COMPACT

_REFRESH_TIMEOUT = 600  # seconds
_FREE_BYTE_COUNTS = [0, 1 << 14, 1 << 17, 1 << 19, 1 << 21, 1 << 23]  # left on the full disk
_CHECKSUM_QUERY = """
    SELECT (SELECT round(sum(beta), 6) FROM associations WHERE study = 'one'),
           (SELECT round(sum(eaf), 6) FROM variants WHERE study = 'one'),
           (SELECT round(sum(beta), 6) FROM interactions WHERE study = 'one'),
           (SELECT round(sum(mean), 6) FROM traits WHERE study = 'one')
"""
# The modules are preloaded, so that a signal interrupts the refresh and not its imports.
_FORK_SERVER = get_context("forkserver")
_FORK_SERVER.set_forkserver_preload(
    ["testing.workspace", "pipelines.orchestration.launch", "pipelines.cli.refresh"]
)


def _refresh_silently(root: Path, *arguments: str) -> None:
    with Path(os.devnull).open("w") as sink, redirect_stdout(sink), redirect_stderr(sink):
        run_cli(["-C", str(root), "refresh", *arguments])


class FaultWorkspace:
    """A workspace whose study `one` alternates between two versions of its inputs.

    Study `two` replicates it. Several small studies make the store compact some tables.

    Args:
        root: The directory of the new workspace.

    Attributes:
        input_version: The version of the inputs on disk, 0 or 1.
        checksums: The checksums of the correct results of each version.
    """

    def __init__(self, root: Path) -> None:
        self.driver = WorkspaceDriver(root)
        self.rng = random.Random(1)
        self.driver.write_settings(
            keep_snapshots_hours=0.01,
            keep_removed_days=0,  # or a refresh would only reuse the other version's results
            across={"posteriors": 0},
        )
        self.driver.add_simulated_study("two", seed=2, iform=None)
        for index in range(MIN_PARTS_TO_COMPACT):
            self.driver.write_study(f"small{index}", phenotypes="two.csv")
            self.driver.refresh_without_dagster(f"small{index}")
        self.input_version = 0
        self.checksums: list[tuple] = []
        for version in (0, 1):
            self.write_inputs(version)
            self.driver.run_command("refresh")
            self.checksums.append(self.read_checksums())

    def write_inputs(self, version: int) -> None:
        """Write the inputs of study `one`.

        Args:
            version: 0 or 1.
        """
        self.input_version = version
        self.driver.add_simulated_study("one", seed=version, gwas={"model": "linear"})

    def invalidate_results(self) -> None:
        """Write the version of the inputs whose results are not published."""
        self.write_inputs(1 - self.checksums.index(self.read_checksums()))

    def read_checksums(self) -> tuple:
        """Summarise the published results as an external program sees them, without any repair."""
        with duckdb.connect(self.driver.root / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(_CHECKSUM_QUERY).fetchall()[0]

    def is_consistent(self) -> bool:
        """Return whether the published results are those of one version of the inputs."""
        return self.read_checksums() in self.checksums

    def is_current(self) -> bool:
        """Return whether the published results are those of the inputs on disk."""
        return self.read_checksums() == self.checksums[self.input_version]

    def start_refresh(self, *arguments: str) -> BaseProcess:
        """Start a refresh in a child process.

        Args:
            *arguments: The arguments of `interloci refresh`.
        """
        process = _FORK_SERVER.Process(
            target=_refresh_silently, args=(self.driver.root, *arguments)
        )
        process.start()
        return process

    def monitor_refresh(self, process: BaseProcess, timeout: float = _REFRESH_TIMEOUT) -> None:
        """Assert repeatedly that the published results are consistent, until a refresh ends.

        Args:
            process: The running refresh.
            timeout: Return after this many seconds, even if the refresh is still running.
        """
        deadline = time.monotonic() + timeout
        while process.is_alive() and time.monotonic() < deadline:
            assert self.is_consistent(), "A reader saw results from two versions of the inputs."
            time.sleep(0.03)

    def verify_recovery(self) -> None:
        """Refresh, and assert that every result is up to date."""
        self.driver.run_command("refresh")
        assert self.is_current(), "The refresh did not publish the current inputs' results."
        query = "SELECT state FROM analyses UNION SELECT state FROM comparisons"
        assert self.driver.query_rows(query) == [("fresh",)]
        assert self.driver.query_rows("SELECT count(*) > 0 FROM replications") == [(True,)]

    def measure_refresh_seconds(self) -> float:
        """Return the duration of a refresh that the concurrent reader slows, as in the trials."""
        for _ in range(2):  # the first run starts the fork server
            self.invalidate_results()
            start = time.monotonic()
            self.monitor_refresh(self.start_refresh())
        return time.monotonic() - start


def _inject_kills(workspace: FaultWorkspace, trial_count: int) -> str:
    refresh_seconds = workspace.measure_refresh_seconds()
    was_published: list[bool] = []
    while len(was_published) < trial_count:
        workspace.invalidate_results()
        process = workspace.start_refresh()
        workspace.monitor_refresh(process, timeout=workspace.rng.uniform(0, refresh_seconds))
        if process.is_alive():
            process.kill()
            process.join()
            assert workspace.is_consistent(), "A published result was lost."
            was_published.append(workspace.is_current())
        # In the other trials, the next refresh starts from the state that the crash left.
        if workspace.rng.random() < 0.2:
            workspace.verify_recovery()
    workspace.verify_recovery()
    return (
        f"{was_published.count(False)} occurred before the study was published, "
        f"and {was_published.count(True)} after"
    )


def _flip_random_bit(path: Path, rng: random.Random) -> None:
    """Corrupt a file without changing its size or modification time."""
    file_status, content = path.stat(), bytearray(path.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    path.chmod(0o644)
    path.write_bytes(content)
    os.utime(path, ns=(file_status.st_atime_ns, file_status.st_mtime_ns))


def _inject_corruption(workspace: FaultWorkspace, trial_count: int) -> str:
    driver, rng = workspace.driver, workspace.rng
    for _ in range(trial_count):
        rows = driver.query_rows(
            "SELECT path FROM parts UNION SELECT path FROM snapshot_files ORDER BY 1"
        )
        path_prefix = rng.choice(["packs/", "study=one/", "across/"])
        relative_path = rng.choice([path for (path,) in rows if path.startswith(path_prefix)])
        _flip_random_bit(driver.workspace.store_directory / "parts" / relative_path, rng)
        assert "damaged" in driver.run_command("check", expect_success=False)
        workspace.verify_recovery()
    driver.run_command("check")
    return "`check` detected each, and a refresh rebuilt it"


def _inject_input_changes(workspace: FaultWorkspace, trial_count: int) -> str:
    refresh_seconds = workspace.measure_refresh_seconds()
    for _ in range(trial_count):
        workspace.invalidate_results()
        process = workspace.start_refresh()
        time.sleep(workspace.rng.uniform(0, refresh_seconds / 2))
        workspace.write_inputs(1 - workspace.input_version)
        process.join()
        stale_analyses = workspace.driver.query_rows("FROM analyses WHERE state = 'stale'")
        assert stale_analyses or workspace.is_consistent(), (
            "The results mix two versions of the inputs, and no analysis is marked stale."
        )
        workspace.verify_recovery()
    return "Every result came from one version of the inputs, or was marked stale"


def _inject_concurrent_refreshes(workspace: FaultWorkspace, trial_count: int) -> str:
    for _ in range(trial_count):
        workspace.invalidate_results()
        processes = [
            workspace.start_refresh(),
            workspace.start_refresh("one"),
            workspace.start_refresh("one", "--force"),
        ]
        for process in processes:
            workspace.monitor_refresh(process)
            assert process.exitcode == 0
        workspace.verify_recovery()
    return "All three refreshes succeeded each time"


@contextmanager
def _mount_tmpfs(directory: str) -> Iterator[None]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", directory], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def _inject_full_disk(workspace: FaultWorkspace, trial_count: int) -> str:
    filler_path = workspace.driver.root.parent / "filler"
    failure_count = 0
    for _ in range(trial_count):
        workspace.invalidate_results()
        with filler_path.open("wb") as filler:
            free_bytes = workspace.rng.choice(_FREE_BYTE_COUNTS)
            filler_bytes = max(shutil.disk_usage(filler_path).free - free_bytes, 1)
            os.posix_fallocate(filler.fileno(), 0, filler_bytes)
        workspace.monitor_refresh(workspace.start_refresh())
        assert workspace.is_consistent(), "A published result was lost."
        if not workspace.is_current():
            failure_count += 1
        filler_path.unlink()
        workspace.verify_recovery()
    assert failure_count > 0, "Every refresh had enough disk space, so nothing was tested."
    return f"{failure_count} could not publish, and kept the earlier results"


def run_accidents(trial_count: int = 8) -> None:
    """Print one row per accident.

    Args:
        trial_count: The number of trials of each.
    """
    with tempfile.TemporaryDirectory() as directory:
        driver = WorkspaceDriver(Path(directory, "workspace"))
        driver.add_simulated_study("one", gwas={"model": "linear"})
        driver.run_command("refresh")
        for label, inject_accident in ACCIDENTS.items():
            print_row(label, trial_count, inject_accident(driver, trial_count))


def main(kill_count: int = 100, trial_count: int = 8) -> None:
    """Print one row per fault, and stop at the first failed assertion.

    Args:
        kill_count: The number of refreshes to kill.
        trial_count: The number of trials of each other fault. Concurrency gets half as many.
    """
    faults = [
        ("`kill -9` at a random moment", _inject_kills, kill_count),
        ("A flipped bit in a part or a compacted file", _inject_corruption, trial_count),
        ("Inputs that change during a refresh", _inject_input_changes, trial_count),
        ("Concurrent refreshes", _inject_concurrent_refreshes, trial_count // 2),
    ]
    print_header("Fault", "Trials", "Outcome")
    with tempfile.TemporaryDirectory() as directory:
        workspace = FaultWorkspace(Path(directory, "workspace"))
        for label, inject_fault, count in faults:
            print_row(label, count, inject_fault(workspace, count))
    with tempfile.TemporaryDirectory() as directory, _mount_tmpfs(directory):
        workspace = FaultWorkspace(Path(directory, "workspace"))
        print_row("A full disk", trial_count, _inject_full_disk(workspace, trial_count))
    run_accidents(trial_count)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--accidents"]:
        print_header("Fault", "Trials", "Outcome")
        run_accidents(*map(int, sys.argv[2:]))
    else:
        main(*map(int, sys.argv[1:]))
