"""Measure how the comparison of studies grows with their number.

Every study is a simulated cohort of 301 samples with two scanned traits and an interaction, so each
finding is tested in every other study. Arguments are the numbers of studies.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.reporting import print_header, print_row
from testing.workspace import WorkspaceDriver
from warehouse.workspace.layout import CROSS_STUDY_KEY

STUDY_COUNTS = (10, 30)


def _add_studies(driver: WorkspaceDriver, indices: range) -> None:
    for index in indices:
        key = f"study{index}"
        driver.add_simulated_study(key, seed=index, build="simulated", gwas={"model": "linear"})
        assert driver.refresh_without_dagster(key) == []


def _measure_comparisons(driver: WorkspaceDriver, *, force: bool) -> float:
    start_seconds = time.process_time()
    assert driver.refresh_without_dagster(CROSS_STUDY_KEY, force=force) == []
    return time.process_time() - start_seconds


def main(study_counts: list[int]) -> None:
    """Print one row for each of the ascending `study_counts`. The hierarchical model is off."""
    print_header("Studies", "Steps", "Replication tests", "All comparisons", "After one more study")
    with tempfile.TemporaryDirectory() as directory:
        driver, added_count = WorkspaceDriver(Path(directory)), 0
        driver.write_settings(across={"posteriors": 0})
        for study_count in study_counts:
            _add_studies(driver, range(added_count, study_count))
            seconds = _measure_comparisons(driver, force=True)
            query = "SELECT count(*), (SELECT count(*) FROM replications) FROM comparisons"
            (counts,) = driver.query_rows(query)
            added_count = study_count + 1
            _add_studies(driver, range(study_count, added_count))
            added_seconds = _measure_comparisons(driver, force=False)
            print_row(study_count, *counts, f"{seconds:.1f} CPU-s", f"{added_seconds:.1f} CPU-s")


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or list(STUDY_COUNTS))
