"""What a refresh runs, keeps and publishes after changes and failures."""

import json
import os
from dataclasses import replace
from functools import wraps

import pytest

from pipelines.analyses.cohort import analysis as cohort_analysis
from pipelines.engine import plan
from pipelines.engine.registry import ANALYSES
from testing.studies.cohorts import SIMULATED_ANALYSES, VARIANT_COUNT
from warehouse.publishing.repair import ensure_current_snapshot

TRAIT_DEPENDENTS = {"phenotypes", "cohort", "gwas", "loci", "iform", "verdicts"}


def refresh_and_list_reruns(lab):
    previous_run_ids = lab.get_run_ids()
    lab.run_command("refresh")
    return {key[1] for key, _ in lab.get_run_ids().items() - previous_run_ids.items()}


def patch_run(monkeypatch, name, run):
    """Replace an analysis's `run` function, without changing its fingerprint."""
    replacement = wraps(ANALYSES[name].run)(run)
    monkeypatch.setitem(ANALYSES, name, replace(ANALYSES[name], run=replacement))


def test_only_what_depends_on_a_change_runs(published, monkeypatch):
    os.utime(published.studies_directory / "one.bed")
    published.edit_study("one", gwas={"min_maf": 0.01})
    assert refresh_and_list_reruns(published) == set()

    published.edit_study("one", iform={"order": 3})
    assert "Its settings changed" in published.run_command("status")
    assert refresh_and_list_reruns(published) == {"iform", "verdicts"}

    published.edit_study("one", title="New")
    assert refresh_and_list_reruns(published) == {"study"}

    trait_file = published.studies_directory / "one.csv"
    status = trait_file.stat()
    trait_file.write_text(trait_file.read_text().replace("noise", "hiss_"))
    os.utime(trait_file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "one.csv changed" in published.run_command("status")
    assert refresh_and_list_reruns(published) == TRAIT_DEPENDENTS

    get_code_version = plan.get_code_version
    monkeypatch.setattr(
        plan, "get_code_version", lambda name: "new" if name == "gwas" else get_code_version(name)
    )
    assert refresh_and_list_reruns(published) == {"gwas", "loci"}


def test_the_cohort_is_joined_once_per_refresh(published, monkeypatch):
    join_inputs, joins = cohort_analysis.join_inputs, []

    def record_join(*arguments):
        joins.append(arguments)
        return join_inputs(*arguments)

    monkeypatch.setattr(cohort_analysis, "join_inputs", record_join)
    assert published.refresh_without_dagster("one", force=True) == []
    assert len(joins) == 1


def test_a_new_or_broken_study_leaves_the_others_alone(published):
    previous_run_ids = published.get_run_ids()
    (published.studies_directory / "a_broken.yaml").write_text("gwas: [")
    published.add_simulated_study("two")
    assert "a_broken.yaml, line 1" in published.run_command("refresh", expect_success=False)
    assert published.get_run_ids().items() > previous_run_ids.items()
    assert published.get_analysis_states("a_broken") == {"study": "failed"}
    assert set(published.get_analysis_states("two").values()) == {"fresh"}


def test_a_failed_analysis_keeps_its_last_results_while_the_others_update(published):
    previous_rows = published.query_rows("FROM associations")
    published.edit_study("one", gwas={"traits": ["hieght"]}, iform={"order": 1})
    assert "Did you mean `height`?" in published.run_command("refresh", expect_success=False)
    assert published.query_rows("FROM associations") == previous_rows
    assert published.query_rows("SELECT max(degree) FROM iform_terms") == [(1,)]
    stale = published.query_rows("SELECT analysis, reason FROM analyses WHERE state = 'stale'")
    assert [name for name, reason in stale if "no trait `hieght`" in reason] == ["gwas", "loci"]

    published.edit_study("one", gwas={})
    assert refresh_and_list_reruns(published) == set()
    assert set(published.get_analysis_states().values()) == {"fresh"}


def test_an_upgrade_rebuilds_the_catalog_once_so_that_new_tables_exist(published):
    header_path = ensure_current_snapshot(published.workspace).directory / "header.json"
    older_header = json.loads(header_path.read_text()) | {"schema": None}
    header_path.chmod(0o644)
    header_path.write_text(json.dumps(older_header))
    rebuilt = ensure_current_snapshot(published.workspace)
    assert rebuilt.directory != header_path.parent
    assert ensure_current_snapshot(published.workspace) == rebuilt
    assert refresh_and_list_reruns(published) == set()


def test_a_failed_input_blocks_only_its_dependents(published):
    (published.studies_directory / "one.csv").unlink()
    published.run_command("refresh", expect_success=False)
    stale = {name for name, state in published.get_analysis_states().items() if state == "stale"}
    assert stale == TRAIT_DEPENDENTS
    assert published.query_rows("SELECT count(*) FROM associations") == [(2 * VARIANT_COUNT,)]


@pytest.mark.parametrize("content", ["", "gwass: {}"])
def test_a_broken_study_file_removes_nothing(published, content):
    (published.studies_directory / "one.yaml").write_text(content)
    published.run_command("refresh", expect_success=False)
    assert published.get_analysis_states() == dict.fromkeys(SIMULATED_ANALYSES, "stale")
    assert published.query_rows("SELECT count(*) FROM associations") == [(2 * VARIANT_COUNT,)]


def test_removing_a_section_removes_its_results_and_a_missing_input_skips(published):
    published.edit_study("one", iform=None)
    assert refresh_and_list_reruns(published) == set()
    assert published.query_rows("FROM iform_terms") == []
    published.edit_study("one", genotypes=None)
    assert "skipped: the study has no `genotypes`" in published.run_command("refresh")
    assert set(published.get_analysis_states()) == {"study", "phenotypes", "cohort"}


def test_an_unexpected_error_is_published_without_its_text(published, monkeypatch):
    def raise_key_error(context):
        raise KeyError("SECRET007")

    patch_run(monkeypatch, "gwas", raise_key_error)
    assert "SECRET007" in published.run_command("refresh", "--force", expect_success=False)
    ((error,),) = published.query_rows("SELECT error FROM runs WHERE status = 'failed'")
    assert "KeyError" in error
    assert "SECRET" not in error


def test_an_interrupted_refresh_publishes_nothing_and_keeps_its_finished_steps(
    published, monkeypatch
):
    def raise_interrupt(context):
        raise KeyboardInterrupt

    previous_run_ids = published.get_run_ids()
    published.add_simulated_study("one", seed=1)
    patch_run(monkeypatch, "iform", raise_interrupt)
    published.run_command("refresh", expect_success=False)
    assert published.get_run_ids() == previous_run_ids
    monkeypatch.undo()
    output = published.run_command("refresh")
    assert "iform" in output
    assert "gwas" not in output
    assert published.get_run_ids()["one", "gwas"] != previous_run_ids["one", "gwas"]


def test_an_input_that_changes_during_its_step_fails_it(published, monkeypatch):
    run_phenotypes = ANALYSES["phenotypes"].run

    def run_and_overwrite_input(context):
        run_phenotypes(context)
        (published.studies_directory / "one.csv").write_text("sample,y\na,1.5\n")

    patch_run(monkeypatch, "phenotypes", run_and_overwrite_input)
    (error,) = published.refresh_without_dagster("one", force=True)
    assert "changed while it was being read" in error.message
