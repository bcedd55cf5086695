"""The demo, from its command to its pages."""

import pytest

from testing.documentation import find_code_blocks
from testing.pages import get_page_text, list_figures, render_page


def test_the_demo_recovers_its_planted_effects(demo):
    assert set(demo.query_rows("SELECT state FROM analyses")) == {("fresh",)}
    assert demo.query_rows("SELECT count(*) >= 2 AND bool_and(simulated) FROM studies") == [(True,)]
    query = "SELECT trait, variants, verdict FROM interactions WHERE method = 'iform' ORDER BY ALL"
    assert [row for row in demo.query_rows(query) if row[0] != "density_a"] == [
        ("colony_size", ["m5_60", "m7_90"], "scale_dependent"),
        ("heat_growth", ["m1_120", "m4_200"], "supported"),
        ("heat_growth", ["m1_120", "m4_200", "m7_90"], "supported"),
        ("heat_growth", ["m1_120", "m7_90"], "supported"),
        ("heat_growth", ["m4_200", "m7_90"], "supported"),
        ("lv_mass", ["m2_400", "m10_250"], "supported"),
        ("salt_growth", ["m2_150", "m5_60"], "supported"),
    ]
    assert demo.query_rows("SELECT trait, loci FROM losirf_interactions WHERE nonadditive") == [
        ("lvmi", ["SIMHEART1", "SIMHEART2"])
    ]
    assert dict(demo.query_rows("SELECT trait, verdict FROM ce_traits")) == {
        "platelet_volume": "supported",
        "glucose": "supported",
        "height": "not_significant",
        "triglycerides": "scale_dependent",
    }
    query = "SELECT gene FROM colocalisations WHERE trait = 'lvmi' AND shared > 0.8"
    assert ("SIMHEART1",) in demo.query_rows(query)
    query = (
        "SELECT cell_line, loci FROM interactions WHERE cell_line NOTNULL AND verdict = 'supported'"
    )
    assert sorted(demo.query_rows(query)) == [
        ("hypertrophic", ["SIMHEART1", "SIMHEART3"]),
        ("unaffected", ["SIMHEART1", "SIMHEART2"]),
    ]
    assert demo.query_rows("SELECT count(*) FROM growth_curves") == [(8,)]
    query = "SELECT evidence FROM mapped_genes WHERE gene = 'SIMHEART1'"
    assert set(demo.query_rows(query)) == {("position",), ("eqtl",)}
    query = "SELECT arg_max(gene_set, neglog10p) FROM enrichment WHERE kind = 'term'"
    assert demo.query_rows(query) == [("Simulated sarcomere",)]


def test_planted_loci_link_gwas_credible_sets_colocalisation_and_interaction(demo):
    query = """
        SELECT DISTINCT c.gene, v.variant
        FROM loci AS l
        JOIN finemap_variants AS v USING (study, trait, lead_variant)
        JOIN gene_colocalisations AS c
          ON (c.other_study, c.trait, c.lead_variant, c.credible_set)
           = (v.study, v.trait, v.lead_variant, v.credible_set)
        JOIN interactions AS i
          ON (i.study, i.trait) = (v.study, v.trait) AND list_contains(i.variants, v.variant)
        WHERE l.trait = 'lvmi' AND c.pp_h4 > 0.9 AND i.loci = ['SIMHEART1', 'SIMHEART2']
        ORDER BY ALL
    """
    assert demo.query_rows(query) == [("SIMHEART1", "c2_146"), ("SIMHEART2", "c5_146")]


def test_regle_beats_pca_and_finds_the_loci_that_the_features_miss(demo):
    assert demo.query_rows("SELECT max(reconstruction_mse / pca_mse) < 0.7 FROM regle_models") == [
        (True,)
    ]
    query = "SELECT lead_variant FROM regle_loci WHERE model = 'spincs' AND beyond_features"
    assert sorted(demo.query_rows(query)) == [("l6_40",), ("l7_80",), ("l8_50",)]
    assert ("spinc_5",) in demo.query_rows("SELECT trait FROM loci WHERE lead_variant = 'l6_40'")
    query = "SELECT ci_low > 0 FROM regle_gains WHERE model = 'spincs' AND metric = 'auc_roc'"
    assert demo.query_rows(query) == [(True,)] * 2
    query = "SELECT hazard_ratio FROM regle_hazards WHERE trait = 'fvc'"
    assert demo.query_rows(query)[0][0] == pytest.approx(0.7, abs=0.06)


def test_the_planted_pair_replicates(demo):
    assert set(demo.query_rows("SELECT state FROM comparisons")) == {("fresh",)}
    query = (
        "SELECT pair, n_eqtl_genes, n_cell_lines_supported FROM pair_evidence WHERE n_replicated"
    )
    assert demo.query_rows(query) == [("SIMHEART1 × SIMHEART2", 2, 1)]
    assert demo.query_rows("SELECT same_direction > 0.95, rhat < 1.05 FROM meta_posteriors") == [
        (True, True)
    ]


def test_every_documented_query_runs_and_the_cookbook_returns_rows(demo):
    for page, query in find_code_blocks("sql"):
        assert demo.query_rows(query) or page.name != "sql.md", query


def test_a_search_leads_to_a_pairs_evidence(demo):
    assert "SIMHEART1 · gene" in get_page_text(render_page(demo.root, "", search="simhaert1"))
    text = get_page_text(render_page(demo.root, "gene", gene="SIMHEART1"))
    assert "SIMHEART1 × SIMHEART2 · replicated" in text
    app = render_page(demo.root, "pair", pair="SIMHEART1 × SIMHEART2")
    assert "How far the double knock-down" in get_page_text(app)
    assert "Hierarchical model" in list_figures(app)[1]["layout"]["yaxis"]["ticktext"]
