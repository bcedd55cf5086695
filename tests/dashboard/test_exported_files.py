"""The dashboard and the report of a file from `interloci export --significant`."""

import pytest

from dashboard.report.document import build_report
from testing.pages import get_page_text, render_page
from warehouse.export.workspace import open_exported_workspace
from warehouse.publishing.repair import ensure_current_snapshot


@pytest.mark.parametrize("flags", [[], ["--significant"]])
def test_only_an_export_of_significant_results_is_marked_as_incomplete(demo, tmp_path, flags):
    demo.run_command("export", tmp_path / "cross.duckdb", "sim_f2", *flags)
    with open_exported_workspace(tmp_path / "cross.duckdb") as workspace:
        page_text = get_page_text(render_page(workspace.root, "qtl"))
        html = build_report(ensure_current_snapshot(workspace), ["sim_f2"]).decode()
    assert "Significant peaks" in page_text
    for text in (page_text, html):
        assert ("an export of significant results only" in text) == bool(flags)
