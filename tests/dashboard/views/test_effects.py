"""What the pages show agrees with the warehouse, and from one page to the next."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from dashboard.components.interactions import classify_pair_evidence
from dashboard.core.formatting import describe_effect_unit
from dashboard.figures.associations import plot_miami
from dashboard.figures.interactions import plot_term_network
from dashboard.figures.quantiles import plot_qq, select_qq_points
from testing.pages import click_table_row, get_page_text, list_figures, render_page
from warehouse.queries.eqtel import COLOCALISATIONS
from warehouse.queries.iform import GROWTH_EFFECTS, TERMS


def find_table(app, column):
    return next(table.value for table in app.dataframe if column in table.value)


@pytest.mark.parametrize(("trait", "hit_index"), [("lvmi", 0), ("ldl", 1)])
def test_an_effect_keeps_its_allele_from_the_meta_analysis_to_each_study(demo, trait, hit_index):
    app = render_page(demo.root, "phenotype", trait=trait)
    hit = find_table(app, "random_neglog10p").iloc[hit_index]
    url_path, parameters = click_table_row(demo.root, app, "pooled", hit_index)
    assert parameters["allele"] == hit["effect_allele"]

    query = f"""SELECT DISTINCT effect_allele FROM associations
        WHERE variant = '{hit["variant"]}' AND trait = '{trait}'"""
    assert len(demo.query_rows(query)) == 2  # the studies' alleles are swapped
    app = render_page(demo.root, url_path, **parameters)
    tests = app.dataframe[0].value
    assert set(tests["effect_allele"]) == {hit["effect_allele"]}
    axis_title = list_figures(app)[1]["layout"]["xaxis"]["title"]["text"]
    assert axis_title.startswith(f"Effect on {trait} per {hit['effect_allele']} (")
    row_indices = np.flatnonzero(tests["trait"] == trait)
    assert list(np.sign(tests["beta"][row_indices])) == [np.sign(hit["beta"])] * 2

    for row_index in row_indices:
        app = render_page(demo.root, url_path, **parameters)
        region_path, region_parameters = click_table_row(demo.root, app, "tests", int(row_index))
        effect = render_page(demo.root, region_path, **region_parameters).metric[1]
        assert f"per {hit['effect_allele']} " in effect.label
        assert effect.value.startswith(f"{tests['beta'][row_index]:.3g} ±")


def test_a_region_is_headed_by_the_selected_variant_and_marks_it(demo):
    app = render_page(demo.root, "region", study="sim_cardiac", trait="lvmi", variant="c2_140")
    ((lead,),) = demo.query_rows(
        "SELECT lead_variant FROM loci WHERE (study, trait, chrom) = ('sim_cardiac', 'lvmi', '2')"
    )
    assert re.search(f"c2_140</span>.*whose lead variant is {lead}", get_page_text(app))
    assert "c2_140 in every study" in get_page_text(app)
    assert {lead, "c2_140"} <= {trace.get("name") for trace in list_figures(app)[0]["data"]}


def test_a_top_hit_opens_its_region(demo):
    app = render_page(demo.root, "trait", study="sim_cohort", trait="ldl")
    variant = find_table(app, "eaf")["variant"].iloc[3]
    expected = {"study": "sim_cohort", "trait": "ldl", "variant": variant}
    assert click_table_row(demo.root, app, "hits", 3) == ("region", expected)


def test_growth_effects_at_the_plateau_equal_the_models_terms(demo):
    def query(sql):
        sql = sql.replace("$study", "'sim_cross'").replace("$trait", "'density_a'")
        rows = demo.query_frame(sql)
        return rows.set_index(rows["variants"].map(" ".join))

    plateaus = query(GROWTH_EFFECTS)["effects"].str[-1]
    assert len(plateaus) == 7
    assert plateaus.to_dict() == pytest.approx(query(TERMS)["beta"].to_dict(), rel=0.2)


def test_linked_markers_that_find_one_interaction_give_one_pair(demo):
    query = "SELECT DISTINCT variants FROM interactions WHERE trait = 'salt_growth'"
    assert len(demo.query_rows(query)) == 2
    query = "SELECT methods FROM pair_evidence WHERE list_contains(traits, 'salt_growth')"
    assert demo.query_rows(query) == [(["iform", "pairwise"],)]


def test_a_pairs_counts_include_the_failed_replication_of_an_unsupported_finding(demo):
    app = render_page(demo.root, "pair", pair="SIMHEART3 × SIMHEART4")
    assert list(find_table(app, "outcome")["outcome"]) == ["Failed"]
    assert [metric.value for metric in app.metric if metric.label == "Failed in"] == ["1 of 1"]


def test_colocalisation_has_a_direction_only_where_a_variant_is_shared(demo):
    rows = demo.query_frame(COLOCALISATIONS.replace("$study", "'sim_tissue'"))
    assert rows["direction"].notna().groupby(rows["shared"] >= 0.5).mean().tolist() == [0, 1]


def test_knock_downs_say_whether_they_are_additive(demo):
    app = render_page(demo.root, "cells", study="sim_knockdowns", line="unaffected")
    results = find_table(app, "additivity").set_index("condition")["additivity"]
    assert results["SIMHEART1+SIMHEART2"] == "Non-additive"


def test_tables_show_titles_and_not_keys(demo):
    evidence = find_table(render_page(demo.root, "gene", gene="SIMHEART1"), "subject")
    assert "Simulated cardiac MRI cohort" in set(evidence["study"])
    assert "lo-siRF" in set(evidence["method"])


def test_scans_without_a_build_are_not_mirrored(mixed_states, demo):
    for lab, trait, is_mirrored in [(mixed_states, "height", False), (demo, "lvmi", True)]:
        figure = list_figures(render_page(lab.root, "phenotype", trait=trait))[0]
        assert (figure["layout"]["yaxis"]["range"][0] < 0) == is_mirrored


def test_the_lower_miami_tooltip_shows_a_positive_value():
    points = pd.DataFrame(
        {"variant": "v", "chrom": "1", "pos": [1, 2], "neglog10p": [8.0, 9.0], "side": [1, -1]}
    )
    trace = plot_miami(points, [7, 7], ["a", "b"]).data[0]
    assert list(trace.y) == [8, -9]
    assert trace.text[1].endswith("p 9.00")
    assert "%{y" not in trace.hovertemplate


@pytest.mark.parametrize("class_count", [1, 2])
def test_the_qq_download_is_what_is_drawn(class_count):
    points = pd.DataFrame({"expected": 1, "expected_low": 0, "expected_high": 2, "observed": [3]})
    by_maf = pd.DataFrame(
        {"min_maf": [0, 0.05], "max_maf": 0.5, "inflation": 1, "expected": 1, "observed": [4, 5]}
    )[:class_count]
    drawn = [y for trace in plot_qq(points, by_maf).data[2:] for y in trace.y]
    assert sorted(drawn) == list(select_qq_points(points, by_maf)["observed"])


def test_a_scale_dependent_interaction_is_not_called_unsupported():
    terms = pd.DataFrame({"variants": [["a", "b"]], "verdict": "scale_dependent", "note": ""})
    assert plot_term_network(terms).data[0].name == "Scale-dependent"
    counts = dict.fromkeys(["n_cohorts", "n_replicated", "n_failed", "n_cell_lines_supported"], 0)
    pairs = pd.DataFrame({"verdicts": [["scale_dependent"], ["confounded"]], **counts})
    assert list(classify_pair_evidence(pairs)) == ["Scale-dependent", "Not supported"]


@pytest.mark.parametrize(
    ("kind", "scale", "unit", "expected"),
    [
        ("binary", None, None, "log odds"),
        ("quantitative", "rank_normal", "kg", "SD, rank-normalised"),
        ("quantitative", "rank_rescaled", "kg", "kg, rank-based"),
        ("quantitative", "original", None, "trait units"),
        ("unknown", None, None, "as imported"),
    ],
)
def test_effect_units(kind, scale, unit, expected):
    assert describe_effect_unit(kind, scale, unit) == expected


def test_a_text_column_does_not_take_another_views_numeric_label(demo):
    app = render_page(demo.root, "coordinated", study="sim_biobank")
    assert json.loads(app.dataframe[0].proto.columns)["direction"]["label"] == "Direction"
