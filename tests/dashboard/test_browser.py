"""The served dashboard in Chromium. The tests share one server and one page."""

import re
import shutil
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.core.registry import get_pages
from testing.browser import (
    browse_dashboard,
    choose_other_option,
    click_highest_point,
    click_row,
    expect_rerun,
    wait_until_rendered,
)
from testing.pages import MARKUP_NAME, find_example_parameters
from testing.workspace import WorkspaceDriver

PLOT = ".js-plotly-plot"
ERRORS = ".il-bad.il-callout:has-text('cannot be shown'), [data-testid=stException]"
CLICKABLE = "[data-testid=stMain] [class*=st-key-click-]"
# For each kind of click, its targets and the action.
CLICKS = {
    "row": (f"{CLICKABLE} [data-testid=stDataFrame]", click_row),
    "point": (f"{CLICKABLE} {PLOT}", click_highest_point),
    "link": ("[data-testid=stMain] [data-testid=stPageLink] a", lambda _, link: link.click()),
}


@pytest.fixture(scope="module")
def lab(demo, tmp_path_factory):
    """A copy of the demo, with a study that has a hypothesis, and markup in its names."""
    root = tmp_path_factory.mktemp("browsed") / "workspace"
    shutil.copytree(demo.root, root, symlinks=True)
    lab = WorkspaceDriver(root)
    (lab.studies_directory / "genes.bed").write_text(f"1\t9000\t12000\t{MARKUP_NAME}\n")
    hypotheses = [{"trait": MARKUP_NAME, "variants": ["v10", "v70"]}]
    lab.add_simulated_study(
        "with_markup", title=MARKUP_NAME, genes="genes.bed", hypotheses=hypotheses
    )
    trait_file = lab.studies_directory / "with_markup.csv"
    trait_file.write_text(trait_file.read_text().replace("height", MARKUP_NAME))
    assert lab.refresh_without_dagster("with_markup") == []
    return lab


@pytest.fixture(scope="module")
def visit_page(lab, require_program):
    with browse_dashboard(lab, require_program) as visit_page:
        yield visit_page


def read_view(page):
    """Return what identifies a view: its URL, its text, and the value of each chooser."""
    assert page.locator(ERRORS).all_inner_texts() == [], page.url
    texts = page.get_by_test_id("stMain").locator(".stHtml, .stMetric, h2, h3").all_text_contents()
    choices = page.get_by_role("combobox").evaluate_all("boxes => boxes.map(box => box.value)")
    return page.url, texts, choices


def go_back(page):
    with expect_rerun(page):
        page.go_back()
    return read_view(page)


def check_chooser(page):
    """Change the trait, or else the last chooser. It must keep its value, and Back must undo it."""
    view = read_view(page)
    select_boxes = page.get_by_role("combobox", name=re.compile("^(?!Examples)")).all()[::-1]
    for select_box in page.get_by_role("combobox", name="Trait", exact=True).all() + select_boxes:
        if chosen := choose_other_option(page, select_box):
            url, _, choices = read_view(page)
            assert url != view[0]
            assert chosen in choices
            assert go_back(page) == view
            return


@pytest.mark.parametrize("url_path", get_pages())
def test_each_kind_of_click_is_undone_by_back_and_overrides_no_chooser(lab, visit_page, url_path):
    page = visit_page(url_path, **find_example_parameters([lab], url_path)[1])
    view = read_view(page)
    for kind, (selector, click) in CLICKS.items():
        targets = page.locator(selector)
        if not targets.count():
            continue
        with expect_rerun(page):
            click(page, targets.first)
        assert page.url != view[0], f"The first {kind} does nothing."
        if urlsplit(page.url).path == urlsplit(view[0]).path:  # The clicked widget is still shown.
            check_chooser(page)
        assert go_back(page) == view, kind
    check_chooser(page)


def test_back_from_a_search_result_restores_the_search(visit_page):
    for url_path, parameters in [("", {}), ("trait", {"study": "sim_cohort", "trait": "ldl"})]:
        page = visit_page(url_path, **parameters)
        page.get_by_role("textbox", name="Search").fill("simhaert1")
        result = page.get_by_role("link", name="SIMHEART1 · gene")
        expect(result).to_be_visible()
        wait_until_rendered(page)
        url = page.url
        with expect_rerun(page):
            result.click()
        expect(page.get_by_role("heading", name="SIMHEART1")).to_be_visible()
        assert go_back(page)[0] == url
        if not url_path:
            expect(result).to_be_visible()
    page.get_by_role("textbox", name="Search").fill("")


def test_enter_opens_an_exact_match_and_one_back_returns(visit_page):
    page = visit_page("")
    search_box = page.get_by_role("textbox", name="Search")
    search_box.fill("simheart2")
    search_box.press("Enter")
    expect(page.get_by_role("heading", name="SIMHEART2")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="What was found")).to_be_visible()


def test_a_chooser_works_on_the_page_that_a_link_opens(visit_page):
    page = visit_page("study", study="sim_cardiac")
    with expect_rerun(page):
        page.get_by_role("link", name="See its associations").click()
    check_chooser(page)


def test_a_slider_is_kept_by_choosers_and_undone_by_back(visit_page):
    page = visit_page("curves", study="sim_lungs")
    line = page.locator(".js-line").nth(1)
    initial_path = line.get_attribute("d")
    with expect_rerun(page):
        page.get_by_role("slider").first.press("ArrowRight")
    expect(line).not_to_have_attribute("d", initial_path)
    for name in ("Metric", "Network"):
        choose_other_option(page, page.get_by_role("combobox", name=name))
        assert "spinc_1=0.5" in read_view(page)[0]
    for _ in range(3):
        go_back(page)
    expect(line).to_have_attribute("d", initial_path)


def test_a_miami_peak_opens_its_own_trait(visit_page):
    page = visit_page("phenotype", trait="wall_thickness")
    with expect_rerun(page):
        click_highest_point(page, page.locator(PLOT).first)
    assert re.search(r"/variant\?.*trait=wall_thickness", page.url)
    expect(page.locator(PLOT).last).to_contain_text("Effect on wall_thickness per")


def test_the_console_keeps_typed_text_and_downloads_its_result(lab, visit_page):
    query = "SELECT variant, beta FROM associations ORDER BY ALL LIMIT 7"
    page = visit_page("sql")
    editor = page.get_by_role("textbox", name="Query")
    example = editor.input_value()
    editor.fill(query)
    choose_other_option(page, page.get_by_role("combobox", name="Schema"))
    expect(editor).to_have_value(query)
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("7 rows.")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    downloaded = pd.read_csv(download.value.path(), float_precision="round_trip")
    assert list(downloaded.itertuples(index=False, name=None)) == lab.query_rows(query)
    go_back(page)
    expect(editor).to_have_value(example)


def test_the_trait_page_downloads_its_table_plot_and_summary_statistics(lab, visit_page):
    page = visit_page("trait", study="with_markup", trait=MARKUP_NAME)
    page.get_by_role("button", name="Data and SQL").last.click()
    run_id = lab.get_run_ids()["with_markup", "gwas"]
    expect(page.get_by_text(f"gwas of with_markup: run {run_id}")).to_be_visible()
    displayed_sql = page.get_by_test_id("stPopoverBody").locator("code").inner_text()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    first_row = pd.read_excel(download.value.path(), engine="calamine").iloc[0].tolist()
    assert pytest.approx(lab.query_frame(displayed_sql)["beta"][0], rel=1e-15) in first_row
    page.keyboard.press("Escape")

    page.locator(PLOT).first.hover()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download plot").first.click()
    assert download.value.path().read_text().startswith("<svg")
    with page.expect_download() as download:
        page.get_by_role("button", name="GWAS-SSF").click()
    downloaded = pd.read_csv(download.value.path(), sep="\t", compression="gzip")
    assert sorted(downloaded.nlargest(2, "neg_log_10_p_value")["variant_name"]) == ["v10", "v70"]


def test_markup_in_names_is_displayed_literally(visit_page):
    page = visit_page("region", study="with_markup", trait=MARKUP_NAME, variant="v10")
    expect(page.get_by_role("heading", name=MARKUP_NAME)).to_be_visible()
    expect(page.locator(PLOT)).to_contain_text(MARKUP_NAME)
    page = visit_page("iform", study="with_markup")
    expect(page.locator(PLOT).first).to_contain_text(f"Mean {MARKUP_NAME}")
    page = visit_page("", search=MARKUP_NAME)
    expect(page.get_by_role("link", name=f"{MARKUP_NAME} · study")).to_be_visible()


def test_a_reload_restores_the_view_with_newly_published_results(lab, visit_page):
    page = visit_page("study", study="with_markup")
    select_box = page.get_by_role("combobox", name="Distribution of")
    trait = choose_other_option(page, select_box)
    lab.edit_study("with_markup", description="Newly described.")
    lab.refresh_without_dagster("with_markup")
    page.reload()
    expect(page.get_by_text("Newly described.")).to_be_visible()
    expect(select_box).to_have_value(trait)
    wait_until_rendered(page)
