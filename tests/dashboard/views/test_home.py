"""The home page lists, filters and sorts findings, and its search opens an exact match."""

import re

import duckdb
import pytest

from dashboard.core.regions import GenomicRegion, parse_region
from testing.pages import click_table_row, get_page_text, render_page
from warehouse.export.workspace import open_exported_workspace
from warehouse.publishing.repair import ensure_current_snapshot

# Copies of the study `one`, in which a higher number has a more significant copy of one locus.
COPY_STUDIES = """
    CREATE TEMP TABLE copies AS SELECT i, printf('s%03d', i) AS name FROM range(499) AS r (i);
    INSERT INTO studies SELECT studies.* REPLACE (name AS study, name AS title)
        FROM studies, copies;
    INSERT INTO analyses SELECT analyses.* REPLACE (name AS study) FROM analyses, copies;
    INSERT INTO loci SELECT loci.* REPLACE (name AS study, 1000 + i AS neglog10p)
        FROM loci, copies WHERE lead_variant = 'v10';
    UPDATE analyses SET state = 'stale', reason = 'Changed.' WHERE study = 's007';
    UPDATE associations SET chrom = 'X', pos = 2_000_000 WHERE variant = 'v3';
"""


@pytest.fixture(scope="module")
def many_studies(published_once, tmp_path_factory):
    """The directory of a workspace with 500 studies."""
    path = tmp_path_factory.mktemp("home") / "one.duckdb"
    published_once.run_command("export", path)
    with open_exported_workspace(path) as workspace:
        with duckdb.connect(ensure_current_snapshot(workspace).catalog_path) as connection:
            connection.execute(COPY_STUDIES)
        yield workspace.root


def list_card_titles(app):
    return re.findall(r'il-name">(s\d+|one)<', get_page_text(app))


def test_500_studies_are_paged_filtered_and_sorted(many_studies):
    app = render_page(many_studies, "")
    assert list(app.dataframe[0].value["evidence"][:2]) == ["Supported", "Locus"]
    assert list_card_titles(app) == ["one", *(f"s{498 - index}" for index in range(11))]
    last_page = render_page(many_studies, "", sort="title", page="42")
    assert list_card_titles(last_page) == [f"s{number}" for number in range(491, 499)]
    app = render_page(many_studies, "", find="S00 v10", sort="problems")
    assert list_card_titles(app)[:2] == ["s007", "s000"]
    assert (len(app.dataframe[0].value), app.dataframe[0].value["notes"].iloc[0][:5]) == (
        10,
        "stale",
    )
    assert list_card_titles(render_page(many_studies, "", show="interaction")) == ["one"]
    assert "No finding passes" in get_page_text(render_page(many_studies, "", show="new"))


@pytest.mark.parametrize(
    ("kind", "finding", "url_path"),
    [
        ("gxe", "b3_20 × smoking", "gxe"),
        ("stratum_difference", "b3_20 by smoking", "strata"),
        ("vqtl", "b7_30", "vqtl"),
    ],
)
def test_an_effect_in_context_is_a_finding_that_opens_its_scan(demo, kind, finding, url_path):
    app = render_page(demo.root, "", show=kind)
    assert app.dataframe[0].value["finding"].iloc[0] == finding
    opened_path, parameters = click_table_row(demo.root, app, "findings")
    assert opened_path == url_path
    assert "Nothing found" not in get_page_text(render_page(demo.root, url_path, **parameters))


@pytest.mark.parametrize(
    ("text", "expected_url"),
    [
        ("HEIGHT", "./phenotype?trait=height"),
        ("23:2000000", "./variant?at=X%3A2000000&build="),
        ("chrX-2000000-A-G", "./variant?at=X%3A2000000&build="),
        ("X:1900kb-2.1Mb", "./window?at=X%3A1900000-2100000&build="),
        ("heigth", "./?search=heigth"),
    ],
)
def test_a_submitted_search_opens_only_an_exact_match(
    many_studies, text, expected_url, monkeypatch
):
    monkeypatch.setattr("dashboard.core.navigation.PAGE_SWITCH_TIMEOUT_SECONDS", 0)
    assert f'"{expected_url}"' in get_page_text(render_page(many_studies, "", open=text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr2-730000-A-G", ("2", 730_000, 730_000)),
        ("2_730000_A_G", ("2", 730_000, 730_000)),
        ("7:1-1.2Mb", ("7", 1_000_000, 1_200_000)),
        ("7:900kb-1.2Mb", ("7", 900_000, 1_200_000)),
        ("7:900,000-1.2Mb", ("7", 900_000, 1_200_000)),
        ("7:1Mb-1200000", ("7", 1_000_000, 1_200_000)),
        ("7:1-200Mb", ("7", 1_000_000, 200_000_000)),
        ("7:500bp-2kb", ("7", 500, 2000)),
    ],
)
def test_each_limit_of_a_region_has_its_own_unit(text, expected):
    assert parse_region(text) == GenomicRegion(*expected)
