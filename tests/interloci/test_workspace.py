"""The Python API's workspace."""

import asyncio
import subprocess
import sys

import pytest

import interloci
from testing.studies.cohorts import SAMPLE_COUNT


def test_it_lists_studies_and_runs_queries_with_parameters(published):
    workspace = interloci.open_workspace(published.root)
    assert workspace.list_studies()[["study", "n_samples"]].values.tolist() == [
        ["one", SAMPLE_COUNT]
    ]
    positional = workspace.query("SELECT trait FROM traits WHERE trait = ?", ["height"])
    named = workspace.query("SELECT trait FROM traits WHERE trait = $name", {"name": "height"})
    assert positional["trait"].tolist() == named["trait"].tolist() == ["height"]
    with pytest.raises(interloci.InterlociError, match="read-only"):
        workspace.query("DELETE FROM studies")


def test_private_tables_need_to_be_requested(published):
    workspace = interloci.open_workspace(published.root)
    query = "FROM private.phenotypes WHERE trait = 'height'"
    with pytest.raises(interloci.InterlociError, match="private=True"):
        workspace.query(query)
    assert len(workspace.query(query, private=True)) == SAMPLE_COUNT


def test_a_refresh_inside_a_notebooks_event_loop_is_visible_at_once(lab):
    workspace = interloci.open_workspace(lab.root)
    assert workspace.list_studies().empty
    lab.write_study("valid", title="Valid")
    lab.write_study("invalid", phenotypes="absent.csv")

    async def refresh_studies(*studies):
        workspace.refresh(*studies)

    asyncio.run(refresh_studies("valid"))
    assert workspace.list_studies()["title"].tolist() == ["Valid"]
    with pytest.raises(interloci.InterlociError, match="failed for invalid"):
        asyncio.run(refresh_studies())


def test_a_directory_that_is_no_workspace_is_refused(tmp_path):
    with pytest.raises(interloci.InterlociError, match="not a workspace"):
        interloci.open_workspace(tmp_path)


def test_the_import_loads_no_heavy_library():
    script = "import sys, interloci; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "interloci" in modules
    assert not modules & {"numpy", "pandas", "duckdb", "pydantic", "numba", "dagster", "torch"}


@pytest.mark.parametrize("name", interloci.__all__)
def test_every_export_is_documented(name):
    assert getattr(interloci, name).__doc__
    assert name in dir(interloci)
