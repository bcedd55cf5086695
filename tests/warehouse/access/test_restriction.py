"""A viewer's snapshot holds nothing of a hidden study, in any table or readable file."""

import gc
import shutil
from pathlib import Path

import pytest

from testing.workspace import WorkspaceDriver
from warehouse.access import restriction
from warehouse.access.restriction import restrict_manifest, restrict_snapshot
from warehouse.common.errors import InterlociError
from warehouse.console.client import run_console_query
from warehouse.publishing.publish import republish_catalog
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.manifest import AnalysisState, Manifest, OutputRecord, RunRecord
from warehouse.workspace.viewers import Viewer

ANA, BEN = Viewer("ana@lab.example", True), Viewer("ben@lab.example", True)
RELEASED_ARCHIVE = Path(__file__).parents[2] / "end_to_end" / "every_method_format_1.tar.xz"


def hide_study(lab, key):
    """Restrict a study to Ana, and return the published snapshot and Ben's."""
    lab.edit_study(key, access=[ANA.email])
    published = ensure_current_snapshot(lab.workspace)
    assert restrict_snapshot(lab.workspace, published, ANA) == published
    return published, restrict_snapshot(lab.workspace, published, BEN)


def query_column(snapshot, sql):
    with snapshot.connect() as connection:
        return [row[0] for row in connection.execute(sql).fetchall()]


def find_tables_naming(snapshot, key):
    """Return the tables in which any value has the word `key`."""
    query = r"SELECT count(*) FROM {} AS t WHERE regexp_matches(t::VARCHAR, '\b{}\b')"
    tables = set(query_column(snapshot, "SHOW TABLES")) - {"published"}
    with snapshot.connect() as connection:
        return {
            name for name in tables if connection.execute(query.format(name, key)).fetchone()[0]
        }


def test_results_that_rest_on_a_hidden_study_are_withheld(tissue, tmp_path):
    lab = WorkspaceDriver(shutil.copytree(tissue.root, tmp_path / "lab", symlinks=True))
    published, restricted = hide_study(lab, "z_gwas")
    assert {"colocalisations", "associations", "runs"} <= find_tables_naming(published, "z_gwas")
    assert find_tables_naming(restricted, "z_gwas") == set()
    eqtl_query = "SELECT count(*) FROM eqtls"
    assert query_column(restricted, eqtl_query) == query_column(published, eqtl_query)
    colocalised_query = "SELECT sum(n_colocalised) FROM gene_evidence"
    assert query_column(published, colocalised_query)[0] > 0
    assert query_column(restricted, colocalised_query) == [0]
    (part,) = lab.root.glob("store/parts/study=a/*/colocalisations.parquet")
    with pytest.raises(InterlociError, match="not files"):
        run_console_query(lab.workspace, restricted, f"FROM '{part}'")

    # `a` replicates its eQTLs in `b`, and `z_gwas` maps genes with the eQTLs of both.
    lab.edit_study("z_gwas", access=None)
    _, restricted = hide_study(lab, "b")
    analyses_query = "SELECT study || '/' || analysis FROM analyses WHERE study <> 'b'"
    withheld = set(query_column(published, analyses_query))
    withheld -= set(query_column(restricted, analyses_query))
    assert withheld == {"a/eqtel_validation", "z_gwas/interpret", "z_gwas/coexpression"}


def test_a_result_is_withheld_if_it_reads_a_visible_studys_withheld_result(tissue, tmp_path):
    lab = WorkspaceDriver(shutil.copytree(tissue.root, tmp_path / "lab", symlinks=True))
    lab.edit_study("z_gwas", ld_reference="b")
    assert lab.refresh_without_dagster("z_gwas") == lab.refresh_without_dagster("a") == []
    published, restricted = hide_study(lab, "b")
    for query in (
        "SELECT lead_variant FROM loci WHERE study = 'z_gwas'",
        "SELECT lead_variant FROM colocalisations WHERE other_study = 'z_gwas'",
    ):
        assert query_column(published, query)
        assert query_column(restricted, query) == []


def test_a_comparison_reveals_no_hidden_study_through_its_inputs_or_its_error():
    def build_state(indirect_studies, failed_inputs):
        run = RunRecord(run_id="1", settings={}, input_hashes={}, code="", version="", started_at=0)
        output = OutputRecord(run=run, fingerprint="", folder="", indirect_studies=indirect_studies)
        failed_run = run.model_copy(update={"input_hashes": failed_inputs, "error": "Error"})
        return AnalysisState(output=output, studies=["open"], runs=[failed_run], problem="Error")

    manifest = Manifest(
        studies={"open": {}, "hidden": {}},
        across={
            "indirect": build_state({"open": ["hidden"]}, {}),
            "own error": build_state({}, {"open/gwas": ""}),
            "hidden error": build_state({}, {"open/gwas": "", "hidden/gwas": ""}),
        },
    )
    comparisons = restrict_manifest(manifest, ["open"]).across
    problems = {name: state.problem for name, state in comparisons.items()}
    assert problems == {"own error": "Error", "hidden error": "The last refresh failed."}


def test_a_released_workspace_is_restricted_without_a_refresh(lab, monkeypatch):
    shutil.unpack_archive(RELEASED_ARCHIVE, lab.root)
    monkeypatch.setattr("warehouse.storage.compaction.MIN_PARTS_TO_COMPACT", 2)
    republish_catalog(lab.workspace, force=True)
    published, restricted = hide_study(lab, "second")
    assert {"replications", "meta_studies", "comparisons"} <= find_tables_naming(
        published, "second"
    )
    assert find_tables_naming(restricted, "second") <= {"runs"}  # Other studies' own settings.
    assert query_column(restricted, "SELECT count(*) FROM meta_interactions") == [0]
    assert "interpret" not in query_column(restricted, "SELECT analysis FROM analyses")
    compacted_file = next(lab.workspace.compacted_directory.glob("associations-*"))
    with pytest.raises(InterlociError, match="not files"):
        run_console_query(lab.workspace, restricted, f"FROM '{compacted_file}'")

    directory = restricted.directory
    assert directory.stat().st_mode & 0o077 == 0
    del restricted
    restriction._build_snapshot.cache_clear()
    gc.collect()
    assert not directory.exists()
