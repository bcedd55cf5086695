"""The time to add one file of summary statistics to a large study, and to a study of one file.

Each refresh is the whole `interloci refresh` command, in a new process.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.reporting import print_header, print_row
from testing.studies.sumstats import write_scan
from testing.workspace import WorkspaceDriver

MAX_DIFFERENCE_SECONDS = 5
_FILE_AGE_SECONDS = 2.1  # the hash of a younger file is not cached


def _time_refresh(driver: WorkspaceDriver) -> float:
    start = time.monotonic()
    assert driver.start_command("refresh", stdout=subprocess.DEVNULL).wait() == 0
    return time.monotonic() - start


def measure_additions(root: Path, file_count: int, repeats: int) -> tuple[float, list[float]]:
    """Return the seconds of a study's first refresh, and of each refresh after adding one file.

    Args:
        root: The directory of a new workspace.
        file_count: The number of simulated files at first.
        repeats: The number of files to add, one at a time.
    """
    driver = WorkspaceDriver(root)
    directory = driver.studies_directory / "scans"
    driver.write_study("scans", build="GRCh37", sumstats=[{"files": "scans/{trait}.gz"}])
    for index in range(file_count):
        write_scan(directory / f"trait{index}.gz", index)
    time.sleep(_FILE_AGE_SECONDS)
    first_seconds, addition_seconds = _time_refresh(driver), []
    for index in range(file_count, file_count + repeats):
        write_scan(directory / f"trait{index}.gz", index)
        addition_seconds.append(_time_refresh(driver))
    counts = driver.query_rows("SELECT count(DISTINCT trait), count(DISTINCT run_id) FROM loci")
    assert counts == [(file_count + repeats, 1 + repeats)], "A trait is missing or was recomputed."
    return first_seconds, addition_seconds


def main(file_count: int = 2000, repeats: int = 3) -> None:
    """Print the times for both studies, and fail if the medians differ by over the target.

    Args:
        file_count: The number of files in the large study. Each has 200 variants and one locus.
        repeats: The number of additions to each study.
    """
    print_header("Files", "First refresh (s)", "One more file (s), median", "Range (s)")
    medians = []
    with tempfile.TemporaryDirectory() as directory:
        for count in (1, file_count):
            first, additions = measure_additions(Path(directory, str(count)), count, repeats)
            medians.append(statistics.median(additions))
            spread = f"{min(additions):.1f}-{max(additions):.1f}"
            print_row(f"{count:,}", f"{first:.1f}", f"{medians[-1]:.1f}", spread)
    assert medians[1] - medians[0] <= MAX_DIFFERENCE_SECONDS, "The target is missed."


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
