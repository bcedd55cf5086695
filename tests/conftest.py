"""Fixtures for every test: real data, peer programs, and workspaces that are already refreshed."""

import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pipelines.demo import write_demo
from testing.fixtures import share_workspace
from testing.studies.eqtel import ALL_OPTIONAL_INPUTS, add_colocalising_gwas_study, add_eqtel_study
from testing.studies.interpret import add_interpret_study
from testing.studies.morphology import add_cell_table_study, add_image_study
from testing.workspace import WorkspaceDriver


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a test that would skip, if INTERLOCI_TEST_NO_SKIP is set."""
    report = yield
    if report.skipped and os.environ.get("INTERLOCI_TEST_NO_SKIP"):
        report.outcome = "failed"
    return report


def pytest_collection_modifyitems(items):
    """Start the demo's tests first, so that no worker runs the longest ones alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_demo.py")


def pytest_collection_finish():
    """Exempt the imported modules from garbage collection, and collect less often."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def data():
    """The directory of real data sets. The test is skipped without one."""
    directory = os.environ.get("INTERLOCI_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("INTERLOCI_TEST_DATA does not name a directory")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def require_program():
    """A function that returns a program's path, and skips the test if it is not installed."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def require_r_package(require_program):
    """A function that returns Rscript's path, and skips the test if an R package is absent."""

    def find_rscript(package):
        rscript = require_program("Rscript")
        probe = f'quit(status = !requireNamespace("{package}", quietly = TRUE))'
        if subprocess.run([rscript, "-e", probe], capture_output=True).returncode:
            pytest.skip(f"The R package {package} is not installed")
        return rscript

    return find_rscript


@pytest.fixture
def lab(tmp_path):
    """An empty workspace."""
    return WorkspaceDriver(tmp_path / "lab")


@pytest.fixture(scope="session")
def published_once(tmp_path_factory):
    """A read-only workspace in which the simulated study `one` is fresh."""
    lab = WorkspaceDriver(tmp_path_factory.mktemp("published") / "lab")
    lab.add_simulated_study("one")
    lab.refresh_without_dagster("one")
    return lab


@pytest.fixture
def published(published_once, tmp_path):
    """A copy of `published_once` that the test may change."""
    shutil.copytree(published_once.root, tmp_path / "lab", symlinks=True)
    lab = WorkspaceDriver(tmp_path / "lab")
    lab.query_rows("SELECT 1")  # repairs the copied catalog's paths
    return lab


@share_workspace
def demo(lab):
    """The demo workspace, with faster settings."""
    lab.studies_directory.rmdir()
    write_demo(lab.root)
    study_file = lab.studies_directory / "sim_knockdowns.yaml"
    faster_settings = {"posterior": False, "resamples": 200}
    lab.edit_study(
        study_file.stem,
        morphology=yaml.safe_load(study_file.read_text())["morphology"] | faster_settings,
    )
    lab.run_command("demo", lab.root, "--no-serve")


@share_workspace
def cardiac(lab):
    """A lo-siRF study."""
    lab.add_cardiac_study("cardiac", gwas={"model": "linear"})
    assert lab.refresh_without_dagster("cardiac") == []


@share_workspace
def biobank(lab):
    """A study of coordinated epistasis."""
    lab.add_biobank_study("biobank")
    assert lab.refresh_without_dagster("biobank") == []


@share_workspace
def tissue(lab):
    """Expression in `a`, replicated in `b` with swapped alleles, and a GWAS in `z_gwas`."""
    add_eqtel_study(lab, "a", replication="b", **ALL_OPTIONAL_INPUTS)
    add_eqtel_study(lab, "b", 1, swapped=True, cross_validate=0)
    add_colocalising_gwas_study(lab, "z_gwas")
    lab.edit_study("z_gwas", genes="genes.csv", interpret={})  # it and `a` read each other
    lab.run_command("refresh")


@share_workspace
def knockdowns(lab):
    """Two morphology studies: one from a table of cells, and one from images."""
    add_cell_table_study(lab, "table")
    add_image_study(lab, "frames")
    assert lab.refresh_without_dagster("table") == lab.refresh_without_dagster("frames") == []


@share_workspace
def biology(lab):
    """A study with every input of `interpret`."""
    add_interpret_study(lab, "s")
    assert lab.refresh_without_dagster("s") == []


@pytest.fixture(scope="session")
def yeast(data, tmp_path_factory):
    """The real yeast cross, refreshed from its study file through Dagster."""
    lab, directory = WorkspaceDriver(tmp_path_factory.mktemp("yeast")), data / "yeast-bloom2013"
    lab.write_study(
        "yeast",
        title="Yeast BY x RM",
        build="sacCer3",
        genotypes={
            "file": str(directory / "BYxRM_GenoData.txt.gz"),
            "format": "matrix",
            "codes": {"B": 0, "R": 1},
            "map": str(directory / "markers.tsv"),
        },
        phenotypes=str(directory / "BYxRM_PhenoData.txt.gz"),
        gwas={"model": "linear"},
        iform={"traits": ["Maltose"], "order": 3},
        losirf={"traits": ["Maltose"], "loci": "ld", "trees": 100, "bootstraps": 10},
        coordinated={"traits": ["Maltose", "Zeocin", "YPD:37C"]},
    )
    lab.run_command("refresh")
    return lab
