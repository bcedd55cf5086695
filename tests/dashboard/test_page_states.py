"""Every page in every state of its analysis, rendered without a browser."""

import pytest

from compute.verdicts.rules import SUPPORTED, UNDERPOWERED, VERDICT_BY_CHECK
from dashboard.core.registry import get_pages
from dashboard.core.verdicts import get_verdict_label
from testing.pages import (
    MARKUP_NAME,
    find_example_parameters,
    get_page_text,
    list_figures,
    render_page,
)
from warehouse.queries import notices
from warehouse.workspace.viewers import Viewer

STATES = [
    ("", {}, MARKUP_NAME, 0),
    ("study", {"study": "one"}, "Matched and dropped samples", 4),
    ("study", {"study": "checked"}, "Largest unrelated set found", 6),
    ("study", {"study": "imported"}, "Kept and dropped variants", 0),
    ("trait", {"study": "imported"}, "1: the position is missing", 2),
    ("study", {"study": "bare"}, "Not run.", 0),
    ("study", {"study": "unreadable"}, "unknown key", 0),
    ("trait", {"study": "one", "trait": "height"}, "Top hits", 3),
    ("trait", {"study": "one", "trait": "noise"}, "Nothing found.", 3),
    ("trait", {"study": "bare"}, "Not run.", 0),
    ("trait", {"study": "failed"}, "Failed.", 0),
    (
        "trait",
        {"study": "stale", "trait": MARKUP_NAME},
        "These are the last good results",
        3,
    ),
    ("trait", {"study": "gone"}, "There is no study", 0),
    ("region", {"study": "one", "trait": "height"}, "Colours show r²", 1),
    ("region", {"study": "one", "trait": "noise"}, "Not a locus.", 1),
    ("region", {"study": "one", "variant": "v111"}, "v111 is not in a significant", 1),
    ("region", {"study": "one", "variant": "gone"}, "was not tested", 0),
    ("region", {"study": "imported"}, "No genotypes give its LD", 1),
    ("region", {"study": "failed"}, "Failed.", 0),
    ("region", {"study": "checked", "trait": "height"}, "Fitted jointly", 1),
    ("polygenic", {"study": "checked"}, "External variants that match", 2),
    ("polygenic", {"study": "bare"}, "Not run.", 0),
    ("iform", {"study": "one", "trait": "noise"}, "Nothing found.", 1),
    ("iform", {"study": "failed", "trait": "noise"}, "Not run for this trait.", 0),
    ("iform", {"study": "stale"}, "Selection path", 3),
    ("interaction", {"study": "stale"}, "It passes every check.", 1),
    ("interaction", {"study": "one", "trait": "noise"}, "Nothing found.", 0),
    ("interaction", {"study": "one", "id": "gone"}, "There is no id", 0),
    ("interaction", {"study": "bare"}, "Not run.", 0),
    ("pairs", {"study": "checked"}, "Does a variant interact", 2),
    ("pairs", {"study": "checked", "trait": "noise"}, "Nothing found.", 2),
    ("pairs", {"study": "one"}, "Not run.", 0),
    ("losirf", {"study": "one"}, "Not run.", 0),
    ("coordinated", {"study": "one"}, "Not run.", 0),
    ("curves", {"study": "one"}, "Not run.", 0),
    ("", {"search": MARKUP_NAME}, f"{MARKUP_NAME} · study", 0),
    ("", {"search": "Chr1 11,000"}, "1:11,000 · variant", 0),
    ("", {"search": "zzzz"}, "No name matches this search.", 0),
    ("gene", {"gene": MARKUP_NAME}, "Every result that names it", 1),
    ("gene", {"gene": "ttn"}, "Published, and not computed here.", 0),
    ("variant", {"variant": "V10"}, "Study by study", 2),
    ("variant", {"at": "1:5"}, "A variant at 1:5", 1),
    ("variant", {"at": "9:9"}, "Not tested.", 0),
    ("window", {"at": "1:1-99Mb"}, "up to 20 Mb wide", 0),
    ("phenotype", {"trait": "height"}, "In the papers", 1),
    ("network", {"verdict": "supported"}, "Lines join the genes", 2),
    ("pair", {"pair": "gone"}, "No study has found", 0),
    ("sql", {"q": "FROM private.genotypes"}, "The query did not run.", 0),
]
METHOD_STATES = [
    ("losirf", {"study": "sim_cardiac", "trait": "heart_rate"}, "Not interpreted."),
    ("losirf", {"study": "sim_cardiac", "trait": "lvmi"}, "selected, 1 non-additive."),
    ("coordinated", {"study": "sim_biobank", "trait": "platelet_volume"}, "even with no epistasis"),
    ("coordinated", {"study": "sim_biobank", "trait": "triglycerides"}, "Scale-dependent."),
    ("eqtl", {"study": "sim_tissue", "gene": "SIMHEART1"}, "one variant causes both"),
    ("cells", {"study": "sim_frames"}, "Rejected: "),
    ("biology", {"study": "sim_cardiac"}, "This is not a test of the interaction"),
    ("coexpression", {"study": "sim_cardiac"}, "have not been tested for an interaction"),
]
RESULT_PAGES = sorted(set(get_pages()) - {"published"})


@pytest.mark.parametrize(("url_path", "parameters", "expected_text", "min_plot_count"), STATES)
def test_page_explains_the_state_of_its_analysis(
    mixed_states, url_path, parameters, expected_text, min_plot_count
):
    app = render_page(mixed_states.root, url_path, **parameters)
    assert expected_text in get_page_text(app)
    plot_count = len(list_figures(app))
    assert plot_count >= min_plot_count if min_plot_count else plot_count == 0


@pytest.mark.parametrize(("url_path", "parameters", "expected_text"), METHOD_STATES)
def test_method_page_qualifies_its_results(demo, url_path, parameters, expected_text):
    assert expected_text in get_page_text(render_page(demo.root, url_path, **parameters))


@pytest.mark.parametrize("verdict", sorted({SUPPORTED, UNDERPOWERED, *VERDICT_BY_CHECK.values()}))
def test_every_verdict_is_shown_with_its_checks(mixed_states, verdict):
    app = render_page(mixed_states.root, "interaction", study="verdicts", trait=verdict)
    text = get_page_text(app)
    assert f"<b>{get_verdict_label(verdict)}.</b>" in text
    assert ("✗ no" in text or "≈ nearly" in text) == (verdict != SUPPORTED)
    assert "nan" not in text.replace("dominan", "")


@pytest.mark.parametrize("url_path", RESULT_PAGES)
def test_every_page_marks_stale_results(demo, mixed_states, monkeypatch, url_path):
    every_analysis = notices.STALE_ANALYSES.replace("state = 'stale'", "true")
    monkeypatch.setattr(notices, "STALE_ANALYSES", every_analysis)
    lab, parameters = find_example_parameters([demo, mixed_states], url_path)
    assert "<b>Stale.</b>" in get_page_text(render_page(lab.root, url_path, **parameters))


@pytest.mark.parametrize(
    ("url_path", "parameters", "is_stale"),
    [
        ("variant", {"variant": "v10"}, True),
        ("phenotype", {"trait": "noise"}, True),
        ("polygenic", {"study": "stale"}, True),
        ("iform", {"study": "stale"}, False),  # only its GWAS failed
        ("trait", {"study": "one"}, False),
    ],
)
def test_only_pages_that_show_a_stale_analysis_mark_it(
    mixed_states, url_path, parameters, is_stale
):
    text = get_page_text(render_page(mixed_states.root, url_path, **parameters))
    assert text.count("<b>Stale.</b>") == is_stale


def test_a_failed_check_of_the_genotypes_accompanies_results_from_them(mixed_states):
    for study, has_notice in [("verdicts", True), ("checked", False)]:
        text = get_page_text(render_page(mixed_states.root, "pairs", study=study))
        assert ("kept with a call rate under" in text) == has_notice


def test_collaborators_get_no_advice_on_study_files(mixed_states, monkeypatch):
    assert "add <code>losirf:" in get_page_text(
        render_page(mixed_states.root, "losirf", study="one")
    )
    monkeypatch.setattr("dashboard.core.viewer.get_viewer", lambda _: Viewer())
    for url_path, study in [
        *[("losirf", "one"), ("pairs", "verdicts"), ("trait", "stale"), ("trait", "failed")],
        *[("trait", "unreadable"), ("study", "stale"), ("study", "imported")],
    ]:
        app = render_page(mixed_states.root, url_path, study=study)
        text = get_page_text(app)
        assert "il-callout" in text or app.dataframe
        assert "<code>" not in text
        assert not any("Set `" in table.value.to_csv() for table in app.dataframe)


def test_negative_results_are_not_overstated(biobank, tissue):
    text = get_page_text(render_page(biobank.root, "coordinated", study="biobank", trait="few"))
    assert "This does not show that there is no epistasis." in text
    text = get_page_text(render_page(tissue.root, "eqtl", study="a", gene="G35"))
    assert "No eQTL found." in text


def test_studies_that_no_comparison_has_reached_are_named(mixed_states):
    ((interaction_id,),) = mixed_states.query_rows(
        "SELECT interaction_id FROM interactions WHERE study = 'one'"
    )
    text = get_page_text(render_page(mixed_states.root, "pair", id=interaction_id))
    assert "The last comparison has no test in checked" in text
    assert "No other genotyped study" not in text
