"""Findings are counted once, and those that a refresh adds are marked as new."""

import duckdb
import pandas as pd
import pytest

from pipelines.cli.drop import drop_study_results
from warehouse.export.workspace import open_exported_workspace
from warehouse.findings import read_findings, save_baseline
from warehouse.publishing.repair import ensure_current_snapshot

INSERT_INTERACTION = """
    INSERT INTO interactions (study, interaction_id, trait, method, loci, verdict, neglog10p)
    VALUES ('one', '{}', 'weight', '{}', ['A', 'B'], '{}', {})
"""
INSERT_REPLICATION = """
    INSERT INTO replications (study, interaction_id, replication_study, replicated)
    VALUES ('one', 'first', '{}', {})
"""
INSERT_LOCUS = """
    INSERT INTO loci (study, trait, lead_variant, chrom, pos, first_pos, last_pos, neglog10p)
    VALUES ('one', 'weight', '{0}', '1', {1}, {1} - 50, {1} + 50, 9)
"""


@pytest.fixture
def edit_results(published_once, tmp_path):
    """A function that saves the baseline, runs statements, and returns `weight`'s findings."""
    published_once.run_command("export", tmp_path / "one.duckdb")
    with open_exported_workspace(tmp_path / "one.duckdb") as workspace:
        snapshot = ensure_current_snapshot(workspace)

        def run_statements(*statements):
            save_baseline(workspace)
            with duckdb.connect(snapshot.catalog_path) as connection:
                connection.execute(";".join(statements))
            findings = read_findings(snapshot)
            assert not findings["is_new"][findings["trait"] != "weight"].any()
            return findings[findings["trait"] == "weight"]

        yield run_statements


def list_states(findings):
    return list(findings[["status", "is_new"]].itertuples(index=False, name=None))


def test_an_interaction_counts_once_and_is_new_again_when_it_replicates(edit_results):
    suggestive = INSERT_INTERACTION.format("third", "qtl", "suggestive", 30)
    assert edit_results(suggestive).empty
    findings = edit_results(INSERT_INTERACTION.format("first", "iform", "supported", 9))
    assert list_states(findings) == [("supported", True)]
    findings = edit_results(INSERT_INTERACTION.format("second", "pairwise", "supported", 12))
    assert list_states(findings) == [("supported", False)]
    assert (list(findings["methods"].iloc[0]), findings["neglog10p"].iloc[0]) == (
        ["iform", "pairwise"],
        12,
    )
    findings = edit_results(INSERT_REPLICATION.format("two", False))
    assert list_states(findings) == [("not_replicated", True)]
    findings = edit_results(INSERT_REPLICATION.format("three", True))
    assert list_states(findings) == [("replicated", True)]
    assert findings["target"].iloc[0] == "first"
    assert list_states(edit_results("SELECT 1")) == [("replicated", False)]


def test_a_locus_whose_lead_variant_changes_is_not_new(edit_results):
    assert list_states(edit_results(INSERT_LOCUS.format("a", 1000))) == [("locus", True)]
    findings = edit_results(
        "DELETE FROM loci WHERE trait = 'weight'",
        INSERT_LOCUS.format("b", 1080),
        INSERT_LOCUS.format("c", 5000),
        "UPDATE analyses SET state = 'stale' WHERE analysis = 'loci'",
    )
    assert dict(zip(findings["target"], findings["is_new"], strict=True)) == {"b": False, "c": True}
    assert findings["is_stale"].all()


def test_a_locus_has_its_credible_sets(edit_results):
    findings = edit_results(
        INSERT_LOCUS.format("a", 1000),
        """INSERT INTO finemap_sets (study, trait, lead_variant, credible_set, variant, pip)
           VALUES ('one', 'weight', 'a', 1, 'b', 0.4), ('one', 'weight', 'a', 2, 'c', 0.987)""",
    )
    assert list(findings["fine_mapping"]) == ["2 credible sets; top PIP 0.99, c"]


def test_a_damaged_baseline_marks_nothing_as_new(published):
    save_baseline(published.workspace)
    (path,) = published.root.rglob("baseline.parquet")
    path.write_bytes(path.read_bytes()[:50])
    findings = read_findings(ensure_current_snapshot(published.workspace))
    assert list(findings["is_new"].unique()) == [False]


def test_the_baseline_keeps_no_finding_of_a_dropped_study(published):
    save_baseline(published.workspace)
    (path,) = published.root.rglob("baseline.parquet")
    drop_study_results(published.workspace, "one")
    assert not path.exists()


def test_refresh_ends_with_the_findings_and_those_that_it_added(published):
    path = published.studies_directory / "one.csv"
    traits = pd.read_csv(path, index_col=0)
    traits.assign(noise=traits["height"]).to_csv(path)
    output = published.run_command("refresh")
    assert "Findings: 2 supported interactions, " in output
    assert "New in this refresh: 1 supported interaction, " in output
    marked_lines = [line for line in output.splitlines() if "(new" in line]
    assert marked_lines
    assert all("one, noise: " in line for line in marked_lines)
    assert "New in this refresh: nothing" in published.run_command("refresh")
    findings = read_findings(ensure_current_snapshot(published.workspace))
    assert set(findings["trait"][findings["is_new"]]) == {"noise"}
