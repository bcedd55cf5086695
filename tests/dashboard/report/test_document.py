"""The report is self-contained, treats users' text as text, and obeys access by study."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import interloci
from dashboard.report.document import build_report
from testing.browser import open_browser_page
from testing.fixtures import share_workspace
from testing.pages import get_page_text, render_page
from warehouse.access.restriction import restrict_snapshot
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import CROSS_STUDY_KEY
from warehouse.workspace.viewers import Viewer

MARKUP = "</script><img src=x onerror=alert(1)>"


@share_workspace
def reported(lab):
    """A study named in markup, whose interaction replicates only in a study with `access`."""
    for seed, key in enumerate(("shared", "embargoed", "unnamed")):
        lab.add_simulated_study(key, seed=seed, build="simulated", gwas={"model": "linear"})
        path = lab.studies_directory / f"{key}.csv"
        trait = "noise" if key == "unnamed" else "height"
        pd.read_csv(path, index_col=0)[[trait]].set_axis([MARKUP], axis=1).to_csv(path)
    genotypes = str(lab.studies_directory / "shared.bed")
    lab.edit_study("shared", title=MARKUP, description=MARKUP, genotypes=genotypes)
    lab.edit_study("embargoed", access=["ana@lab.example"], iform=None)
    lab.edit_study("unnamed", gwas=None, iform=None)
    lab.write_settings(across={"posteriors": 0})
    for key in ("shared", "embargoed", "unnamed", CROSS_STUDY_KEY):
        assert lab.refresh_without_dagster(key) == []


def read_report_text(path):
    """Return the text of the report `path` before its scripts, without tags."""
    html = path.read_text().partition("</main>")[0]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_the_report_draws_its_figures_offline_and_runs_no_markup(
    reported, tmp_path, require_program
):
    path = tmp_path / "report.html"
    assert "Left out, with `access`: embargoed." in reported.run_command("report", path)
    html = path.read_text()
    sample_ids = pd.read_csv(reported.studies_directory / "shared.csv").iloc[:, 0]
    for private_text in ("embargoed", str(reported.root), *sample_ids[:20]):
        assert private_text not in html
    assert path.stat().st_mode & 0o077 == 0

    with open_browser_page(require_program) as page:
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(path.as_uri())
        expect(page.get_by_role("heading", level=2).nth(2)).to_have_text(MARKUP)
        expect(page.locator(".summary")).to_contain_text("1 interaction that failed")
        for title, expected_text in (("Manhattan plot", "v10"), ("Trait by genotype", MARKUP)):
            figure = page.locator("figure", has_text=title)
            figure.scroll_into_view_if_needed()
            expect(figure.locator(".infolayer")).to_contain_text(expected_text)
        methods = page.locator("#methods")
        for expected_text in ("gwas.model linear", "genotypes.file shared.bed", "Gosik", "0.1.0+"):
            expect(methods).to_contain_text(expected_text)
        assert page.locator("img").count() == 0
        assert events == [path.as_uri()]


def test_a_restricted_study_is_reported_only_for_those_who_may_see_it(reported, tmp_path):
    path = tmp_path / "report.html"
    assert "Included, with `access`" in reported.run_command("report", path, "shared", "embargoed")
    assert "1 replicated interaction" in path.read_text()
    assert "Do not forward this file. Access is restricted for: embargoed." in path.read_text()
    assert "ana@lab.example" not in path.read_text()
    published = ensure_current_snapshot(reported.workspace)
    restricted = restrict_snapshot(reported.workspace, published, Viewer("ben@lab.example", True))
    html = build_report(restricted, ["shared", "embargoed"])
    assert b"embargoed" not in html
    assert b"restricted access" not in html


def test_a_report_of_one_study_has_its_failed_replication_but_no_other_name(reported, tmp_path):
    reported.run_command("report", tmp_path / "report.html", "shared")
    text = read_report_text(tmp_path / "report.html")
    assert "1 interaction that failed to replicate" in text
    assert "Other study 1 Failed" in text
    assert "Replication and meta-analysis" in text
    assert "Tests in a study with restricted access are left out" in text
    for absent_text in ("unnamed", "embargoed", "Other study 2", "Do not forward"):
        assert absent_text not in text


def test_the_home_page_reports_no_restricted_study(reported):
    app = render_page(reported.root, "")
    assert [button.label for button in app.get("download_button")] == ["Report of 2 studies"]
    assert "only on its own page: embargoed" in get_page_text(app)
    (finding,) = app.dataframe[0].value.query("evidence == 'Replicated'").itertuples()
    assert (finding.replication, finding.failed_replication) == ("embargoed", "unnamed")


def test_a_figure_has_a_restricted_study_only_if_it_is_named(reported):
    workspace = interloci.open_workspace(reported.root)
    with pytest.warns(UserWarning, match="Left out, with `access`: embargoed"):
        assert "embargoed" not in workspace.plot("tracks", "shared", MARKUP).to_json()
    with pytest.raises(interloci.InterlociError, match="Left out, with `access`: embargoed"):
        workspace.plot("miami", "shared", MARKUP)
    assert "embargoed" in workspace.plot("miami", "shared", MARKUP, against="embargoed").to_json()


def test_stale_results_are_marked_in_the_report_and_by_plot(published):
    (published.studies_directory / "one.csv").write_text("sample,height\n")
    assert published.refresh_without_dagster("one")
    html = build_report(ensure_current_snapshot(published.workspace), ["one"]).decode()
    manhattan = html[html.index("Manhattan plot: height") :].partition("</figure>")[0]
    assert "Stale: these results" in manhattan
    with pytest.warns(UserWarning, match="Stale"):
        interloci.open_workspace(published.root).plot("qq", "one", "height")


def test_a_study_key_is_not_taken_for_the_file(published_once):
    assert "such as one.html" in published_once.run_command("report", "one", expect_success=False)
