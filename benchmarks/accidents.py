"""The accidents of the fault benchmark: mistakes with study files, and faults of the machine.

Each function takes a workspace whose study `one` is fresh and a number of trials, asserts that
nothing is lost, and returns a description of the outcome.
"""

import errno
import os
import random
import subprocess
import time

import duckdb

from pipelines.framework.context import AnalysisContext
from pipelines.orchestration.automation import SENSOR_INTERVAL_SECONDS
from pipelines.orchestration.definitions import open_instance
from testing.faults import hold_files_as_on_nfs, replace_analysis_run, split_by_chromosome
from testing.workspace import WorkspaceDriver, find_free_port, wait_until
from warehouse.publishing.cleanup import MAX_KEPT_CATALOGS

_CHECKSUM_QUERY = "SELECT count(*), round(sum(beta), 6) FROM associations"
_MACHINE_FAULTS = (
    MemoryError(),
    duckdb.OutOfMemoryException("Out of Memory Error"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    OSError(errno.EIO, os.strerror(errno.EIO)),
)


def truncate_study_file(driver: WorkspaceDriver, trial_count: int) -> str:
    """Refresh after cutting the study file at a random byte, and again after restoring it."""
    path, rng = driver.studies_directory / "one.yaml", random.Random(1)
    content, run_ids, removal_count = path.read_text(), driver.get_run_ids(), 0
    line_ends = [index for index, character in enumerate(content[:-1]) if character == "\n"]
    for trial in range(trial_count):
        length = rng.randrange(len(content)) if trial % 2 else rng.choice(line_ends)
        path.write_text(content[:length])
        output = driver.run_command("refresh", expect_success=None)
        if driver.get_run_ids().keys() < run_ids.keys():
            assert "Removed" in output, "Results were removed without a message."
            removal_count += 1
        path.write_text(content)
        driver.run_command("refresh")
        assert driver.get_run_ids() == run_ids, "Restoring the file recomputed results."
    return f"{removal_count} removed results and said so; restoring recomputed nothing"


def rename_study_file(driver: WorkspaceDriver, trial_count: int) -> str:
    """Rename the study file several times, and finally back."""
    keys = ["one", *(f"name{index}" for index in range(trial_count - 1)), "one"]
    run_ids, directory = driver.get_run_ids(), driver.studies_directory
    for index in range(trial_count):
        (directory / f"{keys[index]}.yaml").rename(directory / f"{keys[index + 1]}.yaml")
        driver.run_command("refresh")
        expected = {(keys[index + 1], name): run_id for (_, name), run_id in run_ids.items()}
        assert driver.get_run_ids() == expected
    return "Each kept its results"


def remove_chromosome_files(driver: WorkspaceDriver, trial_count: int) -> str:
    """Hide a `.bed`, or its whole file set, of genotypes that a pattern names."""
    directory, rng = driver.studies_directory, random.Random(1)
    split_by_chromosome(directory / "one", directory / "chr")
    driver.edit_study("one", genotypes="chr*.bed")
    driver.run_command("refresh")
    expected = driver.query_rows(_CHECKSUM_QUERY)
    for trial in range(trial_count):
        suffix = "bed" if trial % 2 else "*"
        paths = list(directory.glob(f"chr{rng.choice([1, 2, 10])}.{suffix}"))
        hidden_paths = [path.rename(driver.root / path.name) for path in paths]
        driver.run_command("refresh", expect_success=False)
        assert driver.query_rows(_CHECKSUM_QUERY) == expected, "A chromosome was dropped."
        for path in hidden_paths:
            path.rename(directory / path.name)
    driver.run_command("refresh")
    return "Each refresh refused, and kept the earlier results"


def raise_machine_faults(driver: WorkspaceDriver, trial_count: int) -> str:
    """Raise an out-of-memory or I/O error in the GWAS, after it has saved a chunk."""
    errors, computed_chunks = [], []

    def run_chunk_and_fail(context: AnalysisContext) -> None:
        context.runner.run_once("chunk", lambda: computed_chunks.append(1))
        raise errors[-1]

    driver.edit_study("one", gwas={"model": "linear", "min_maf": 0.02})
    with replace_analysis_run("gwas", run_chunk_and_fail):
        for trial in range(trial_count):
            errors.append(_MACHINE_FAULTS[trial % len(_MACHINE_FAULTS)])
            assert "Traceback" not in driver.run_command("refresh", expect_success=False)
            assert driver.get_analysis_states()["gwas"] == "stale"
    assert len(computed_chunks) == 1, "A checkpoint was deleted."
    driver.run_command("refresh")
    return "Each was published as `stale` with no traceback, and the checkpoint survived"


def hold_snapshots(driver: WorkspaceDriver, trial_count: int) -> str:
    """Publish while no catalog can be deleted, as when clients have them open on NFS."""
    catalog_pattern = "store/snapshots/*/warehouse.duckdb"
    assert len(list(driver.root.glob(catalog_pattern))) <= MAX_KEPT_CATALOGS
    driver.write_settings(keep_snapshots_hours=0)
    with hold_files_as_on_nfs("warehouse.duckdb"):
        for trial in range(trial_count):
            driver.edit_study("one", title=f"Title {trial}")
            driver.run_command("refresh")
            assert driver.query_rows("SELECT title FROM studies") == [(f"Title {trial}",)]
    driver.run_command("refresh")
    assert len(list(driver.root.glob(catalog_pattern))) == 1
    return "Each refresh published, and the catalogs were deleted once released"


def watch_failing_study(driver: WorkspaceDriver, tick_count: int) -> str:
    """Run `interloci up` with a study that fails in one step, for several sensor intervals."""
    driver.write_settings(schedule="off")
    driver.add_simulated_study("failing", seed=1, gwas={"traits": ["absent"]})
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with driver.run_server("up", "--dagster-port", find_free_port(), **options):
        wait_until(lambda: driver.get_analysis_states("failing").get("gwas"), timeout=900)
        time.sleep(tick_count * SENSOR_INTERVAL_SECONDS)
    with open_instance(driver.workspace) as instance:
        runs = [run for run in instance.get_runs() if "failing" in run.tags.values()]
    assert len(runs) == 1, f"The study ran {len(runs)} times."
    return f"It ran once in {tick_count} sensor intervals"


ACCIDENTS = {
    "A half-written study file": truncate_study_file,
    "A renamed study file": rename_study_file,
    "A missing chromosome of `chr*.bed`": remove_chromosome_files,
    "Out of memory, or an I/O error (injected)": raise_machine_faults,
    "Snapshots held open on NFS (simulated)": hold_snapshots,
    "A failing study under the real daemon": watch_failing_study,
}
