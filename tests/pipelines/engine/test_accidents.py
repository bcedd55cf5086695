"""Half-written and renamed study files, vanished inputs, and faults of the machine."""

import errno
import shutil

import duckdb
import pytest

from pipelines.engine.failures import format_private_error
from pipelines.framework.context import AnalysisContext
from testing.faults import replace_analysis_run, split_by_chromosome
from testing.studies.cohorts import VARIANT_COUNT
from warehouse.schema.cohort import Genotypes
from warehouse.storage.outputs import OutputReader
from warehouse.storage.snapshots import read_published_manifest


def get_genotype_path(lab, study):
    output = read_published_manifest(lab.workspace).studies[study]["genotypes"].output
    return OutputReader(lab.workspace, study, output).get_table_path(Genotypes)


def test_a_half_written_study_file_is_announced_and_restoring_it_computes_nothing(published):
    published.write_settings(keep_snapshots_hours=0)
    path, run_ids = published.studies_directory / "one.yaml", published.get_run_ids()
    content = path.read_text()
    path.write_text("phenotypes: one.csv\n")
    output = " ".join(published.run_command("refresh").split())
    assert "gwas Removed its results" in output
    assert "within 30 days" in output
    assert published.query_rows("FROM associations") == []
    assert published.query_rows("FROM notes WHERE analysis = 'gwas' AND note LIKE '%removed on%'")
    assert "gwas removed" in " ".join(published.run_command("status").split())

    path.write_text(content)
    assert published.refresh_without_dagster("one") == []
    assert published.get_run_ids() == run_ids
    assert published.query_rows("SELECT count(*) FROM associations") == [(2 * VARIANT_COUNT,)]


def test_removed_results_are_deleted_after_keep_removed_days(published):
    published.write_settings(keep_snapshots_hours=0)
    published.edit_study("one", iform=None)
    published.refresh_without_dagster("one")
    assert list(published.root.rglob("iform_terms.parquet"))
    published.write_settings(keep_snapshots_hours=0, keep_removed_days=1e-9)
    published.refresh_without_dagster("one")
    assert not list(published.root.rglob("iform-*"))


def test_a_renamed_study_keeps_its_results_and_its_interaction_ids(published):
    run_ids, query = published.get_run_ids(), "SELECT interaction_id FROM interactions ORDER BY 1"
    interaction_ids = published.query_rows(query)
    (published.studies_directory / "one.yaml").rename(published.studies_directory / "new.yaml")
    assert published.refresh_without_dagster("new") == []
    assert published.get_run_ids() == {("new", name): run for (_, name), run in run_ids.items()}
    assert published.query_rows("SELECT DISTINCT study FROM associations") == [("new",)]
    assert not published.workspace.get_study_parts_directory("one", private=True).exists()

    published.edit_study("new", verdicts={"min_distance_kb": 999})
    assert published.refresh_without_dagster("new") == []
    assert published.query_rows(query) == interaction_ids != []
    assert read_published_manifest(published.workspace).get_id_namespace("one") != "one"


def test_another_analysis_of_the_same_files_is_no_rename_but_shares_the_genotypes(published):
    directory = published.studies_directory
    (directory / "one.yaml").unlink()
    published.write_study("two", genotypes=str(directory / "one.bed"))
    assert published.refresh_without_dagster("two") == []
    assert published.query_rows("SELECT study FROM studies ORDER BY 1") == [("one",), ("two",)]
    assert get_genotype_path(published, "two").samefile(get_genotype_path(published, "one"))

    published.write_study("three", genotypes="one.bed", build="GRCm39")
    assert published.refresh_without_dagster("three") == []
    assert not get_genotype_path(published, "three").samefile(get_genotype_path(published, "one"))

    published.run_command("drop", "one")
    published.edit_study("two", qc={"min_maf": 0.01})
    assert published.refresh_without_dagster("two") == []
    assert published.query_rows("SELECT count(*) FROM runs WHERE analysis = 'genotypes'") == [(2,)]


@pytest.mark.parametrize("pattern", ["chr*.bed", "chr*[0-9]"])
def test_a_vanished_member_of_a_pattern_is_refused_until_the_pattern_changes(published, pattern):
    directory = published.studies_directory
    split_by_chromosome(directory / "one", directory / "chr")
    published.write_study("s", genotypes=pattern)
    assert published.refresh_without_dagster("s") == []
    for path in directory.glob("chr2.*"):
        path.unlink()
    count_query = "SELECT count(*) FROM variants WHERE study = 's'"
    for _ in range(2):
        (error,) = published.refresh_without_dagster("s")
        assert f"`{pattern}` no longer matches 'chr2.bed'" in error.message
    assert published.query_rows(count_query) == [(VARIANT_COUNT,)]
    assert "no longer matches" in published.run_command("check", "s", expect_success=False)
    published.write_study("s", genotypes="chr1*.bed")
    assert published.refresh_without_dagster("s") == []
    assert published.query_rows(count_query) == [(VARIANT_COUNT * 2 // 3,)]


@pytest.mark.parametrize(
    ("error", "reason", "is_resumed"),
    [
        (MemoryError(), "not enough memory", True),
        (duckdb.OutOfMemoryException("Out of Memory Error: failed"), "not enough memory", True),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "not enough memory", True),
        (RuntimeError("CUDA out of memory. Tried to allocate"), "not enough memory", True),
        (OSError(errno.EIO, "Input/output error"), "Input/output error", True),
        (KeyError("bug"), "unexpected KeyError", False),
    ],
)
def test_a_fault_of_the_machine_is_published_and_keeps_checkpoints(lab, error, reason, is_resumed):
    computed_chunks = []

    def run_chunk_and_fail(context: AnalysisContext):
        context.runner.run_once("chunk", lambda: computed_chunks.append(1) or 1)
        raise error

    lab.write_study("s", title="Title")
    with replace_analysis_run("study", run_chunk_and_fail):
        for _ in range(2):
            with pytest.raises(type(error)):
                lab.refresh_without_dagster("s")
    assert ("Traceback" not in format_private_error(error)) == is_resumed
    assert reason in lab.query_rows("SELECT reason FROM analyses WHERE state = 'failed'")[0][0]
    assert len(computed_chunks) == (1 if is_resumed else 2)


def test_drop_erases_sample_ids_from_the_history_and_old_runs_expire(lab):
    def find_files_with_ids():
        paths = [path for path in lab.workspace.store_directory.rglob("*") if path.is_file()]
        return [path for path in paths if b"SECRET" in path.read_bytes()]

    (lab.studies_directory / "t.csv").write_text("sample,y\nSECRET1,1.5\nSECRET1,2.5\nSECRET2,3\n")
    lab.write_study("s", phenotypes="t.csv")
    lab.run_command("refresh", expect_success=False)
    assert find_files_with_ids()
    (study_path,) = lab.studies_directory.glob("s.y*ml")
    study_path.rename(study_path.with_stem("renamed"))
    lab.refresh_without_dagster("renamed")
    assert lab.query_rows("SELECT study FROM studies") == [("renamed",)]
    study_path.with_stem("renamed").unlink()
    lab.run_command("drop", "renamed")
    assert find_files_with_ids() == []

    lab.write_settings(keep_history_days=0)
    run_directory = lab.workspace.state_directory / "dagster" / "history" / "runs"
    for title in "abc":
        lab.write_study("s", title=title)
        lab.run_command("refresh")
    assert {path.stem for path in run_directory.glob("*.db")} == {
        "index",
        lab.get_run_ids()["s", "study"],
    }
    shutil.rmtree(lab.workspace.state_directory / "dagster")
    lab.run_command("drop", "s")
