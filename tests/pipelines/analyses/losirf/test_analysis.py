"""The `losirf:` section, from a study file to its tables.

In the fixture `cardiac`, `mass` and `ill` depend on an interaction between the loci G1 and G2;G3,
and `bald` depends only on sex.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pipelines.demo.plink_writer import write_bed
from testing.simulations.association import simulate_two_populations
from testing.studies.cohorts import FAST_LOSIRF_SETTINGS, build_variant_frame, read_bed

INTERACTING_LOCI = ["G1", "G2;G3"]


def read_splits(lab):
    """Return each sample's split in the workspace `lab`, indexed by sample ID."""
    return lab.query_private_frame("FROM private.losirf_parts").set_index("sample")["part"]


def test_simulated_interaction_is_selected_and_tested_on_held_out_samples(cardiac):
    for trait in ("mass", "ill"):
        rows = cardiac.query_frame(
            f"FROM losirf_interactions WHERE trait = '{trait}' AND nonadditive"
        )
        assert [list(loci) for loci in rows["loci"]] == [INTERACTING_LOCI]
        assert (rows["rank"].item(), rows["selected"].item()) == (1, True)
    query = "FROM interactions WHERE trait = 'mass' AND verdict = 'supported'"
    interaction = cardiac.query_frame(query).iloc[0]
    assert (interaction["method"], list(interaction["loci"])) == ("losirf", INTERACTING_LOCI)

    variants, sample_ids, dosages = read_bed(cardiac.studies_directory / "cardiac")
    a, b = dosages[pd.Index(variants["variant"]).get_indexer(interaction["variants"])]
    samples = pd.read_csv(cardiac.studies_directory / "cardiac.csv", index_col=0).loc[sample_ids]
    held_out = samples.assign(a=a, b=b)[read_splits(cardiac)[sample_ids] == "test"]
    assert interaction["n"] == len(held_out)
    additive_p = smf.ols("mass ~ sex + a * b", held_out).fit().pvalues["a:b"]
    assert interaction["unrelated_neglog10p"] == pytest.approx(-np.log10(additive_p))
    genotypic_p = smf.ols("mass ~ sex + C(a) + C(b) + a:b", held_out).fit().pvalues["a:b"]
    query = "SELECT nonadditive_p FROM losirf_interactions WHERE trait = 'mass' AND rank = 1"
    [(actual_p,)] = cardiac.query_rows(query)
    expected_p = genotypic_p * interaction["n_tests"]
    assert np.log10(actual_p) == pytest.approx(np.log10(expected_p), rel=0.1)


def test_prioritised_variants_and_their_partners_belong_to_selected_loci(cardiac):
    variants = cardiac.query_frame("FROM losirf_variants WHERE trait = 'mass'").set_index("variant")
    query = "SELECT unnest(loci) FROM losirf_rankings WHERE trait = 'mass' AND chosen AND selected"
    selected_loci = {locus for (locus,) in cardiac.query_rows(query)}
    prioritised = variants[variants["prioritised"]]
    assert set(prioritised["locus"]) == selected_loci < set(variants["locus"])
    assert prioritised["locus"].value_counts()[INTERACTING_LOCI].min() > 10

    pairs = cardiac.query_frame("FROM losirf_variant_pairs WHERE trait = 'mass'")
    partner_counts = pd.concat([pairs["variant_a"], pairs["variant_b"]]).value_counts()
    assert partner_counts.to_dict() == variants["n_partners"].loc[lambda n: n > 0].to_dict()
    assert set(partner_counts.index) <= set(prioritised.index)
    top_pair = pairs.loc[pairs["path_share"].idxmax()]
    query = "SELECT loci, variants FROM losirf_interactions WHERE trait = 'mass' AND nonadditive"
    assert cardiac.query_rows(query) == [
        (list(top_pair[["locus_a", "locus_b"]]), list(top_pair[["variant_a", "variant_b"]]))
    ]


def test_forest_is_compared_with_its_best_baseline(cardiac):
    query = """
        SELECT model, avg(auroc) FROM losirf_prediction WHERE trait = 'mass' AND screen = 40
        GROUP BY model
    """
    aurocs = pd.Series(dict(cardiac.query_rows(query)))
    baselines = aurocs.drop("lo-siRF")
    query = """
        SELECT best_baseline, beats_baselines FROM losirf_models
        WHERE trait = 'mass' AND screen = 40
    """
    assert cardiac.query_rows(query) == [(baselines.idxmax(), aurocs.idxmax() == "lo-siRF")]


def test_split_has_the_published_proportions_and_keeps_twins_together(cardiac):
    splits = read_splits(cardiac).sort_index()
    assert splits.value_counts(normalize=True).to_dict() == pytest.approx(
        {"train": 0.506, "validation": 0.169, "test": 0.326}, abs=0.002
    )
    assert list(splits[:20]) == list(splits[20:40])


def test_trait_predicted_only_by_sex_is_reported_but_not_interpreted(cardiac):
    query = "SELECT passed, auroc > 0.6 FROM losirf_models WHERE trait = 'bald' AND chosen"
    assert cardiac.query_rows(query) == [(False, True)]
    query = "SELECT count(DISTINCT model) FROM losirf_prediction WHERE trait = 'bald'"
    assert cardiac.query_rows(query) == [(5,)]
    assert cardiac.query_rows("FROM losirf_loci WHERE trait = 'bald'") == []


def test_best_screen_size_is_chosen_and_every_size_is_ranked(cardiac):
    models = cardiac.query_frame("FROM losirf_models WHERE trait = 'mass' ORDER BY screen")
    assert list(models["chosen"]) == list(models["auroc"] == models["auroc"].max())
    assert models["n_variants"].between(models["screen"], 2 * models["screen"]).all()
    query = "SELECT screen FROM losirf_rankings WHERE trait = 'mass' AND loci = ['G1', 'G2;G3']"
    assert sorted(cardiac.query_rows(query)) == [(40,), (80,)]
    assert cardiac.query_rows("SELECT min(n) >= 5 FROM losirf_importance") == [(True,)]


def test_search_ignores_test_samples_and_screen_ignores_validation_samples(cardiac, lab):
    lab.add_cardiac_study("cardiac")
    lab.edit_study("cardiac", losirf=FAST_LOSIRF_SETTINGS | {"traits": ["mass", "ill"]})
    traits = pd.read_csv(cardiac.studies_directory / "cardiac.csv", index_col=0)
    splits = read_splits(cardiac)
    traits.loc[splits == "test", "mass"] = np.random.default_rng(0).normal(size=977)
    traits.loc[splits == "validation", "ill"] ^= np.arange(506) % 9 == 0
    traits.to_csv(lab.studies_directory / "cardiac.csv")
    assert lab.refresh_without_dagster("cardiac") == []
    for query in (
        "SELECT * EXCLUDE (run_id) FROM losirf_tests WHERE trait = 'mass' ORDER BY ALL",
        "SELECT n_variants FROM losirf_models WHERE trait = 'ill' ORDER BY screen",
        "SELECT neglog10p FROM losirf_variants WHERE trait = 'ill' ORDER BY 1 DESC LIMIT 30",
    ):
        assert lab.query_rows(query) == cardiac.query_rows(query) != []
    query = (
        "SELECT selected, nonadditive FROM losirf_interactions WHERE trait = 'mass' AND rank = 1"
    )
    assert lab.query_rows(query) == [(True, False)]


@pytest.mark.parametrize(
    ("covariate", "expected_message"), [("Age", "Did you mean `age`"), ("age", "301 values")]
)
def test_invalid_stratification_is_rejected(lab, covariate, expected_message):
    lab.add_simulated_study("one", gwas=None, iform=None, losirf={"stratify": covariate})
    assert expected_message in lab.run_command("check", expect_success=False)


def test_small_study_is_skipped_with_a_note_and_other_methods_still_run(lab):
    lab.add_simulated_study("one", gwas=None, losirf={})
    assert lab.refresh_without_dagster("one") == []
    assert lab.query_rows("SELECT count(*) FROM notes WHERE note LIKE '%a part has under 10%'") == [
        (2,)
    ]
    assert lab.query_rows("SELECT method, verdict FROM interactions") == [("iform", "supported")]


def test_forests_cannot_infer_sex_from_chromosome_x(lab):
    section = FAST_LOSIRF_SETTINGS | {"traits": "bald", "stratify": [], "screen": 300}
    lab.add_cardiac_study("s", genes=None, losirf=section)
    variants, sample_ids, dosages = read_bed(lab.studies_directory / "s")
    is_male = pd.read_csv(lab.studies_directory / "s.csv")["sex"] == "M"
    dosages[250:, is_male] = np.where(dosages[250:, is_male] > 0, 2, 0)
    chromosomes = variants["chrom"].astype(str).mask(variants.index >= 250, "X")
    write_bed(
        lab.studies_directory / "s",
        build_variant_frame(300).assign(chrom=chromosomes),
        sample_ids,
        [dosages],
    )
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT n_variants, auroc < 0.58 FROM losirf_models") == [(250, True)]


def test_principal_components_do_not_absorb_an_ld_block_in_the_screen(cardiac):
    query = "SELECT max(neglog10p) FROM losirf_variants WHERE trait = 'mass' AND locus = 'G1'"
    assert cardiac.query_rows(query)[0][0] > 15


def test_yeast_cross_recovers_the_known_maltose_loci(yeast):
    """The expected positions are the two strongest Maltose QTLs of Bloom et al."""
    loci = yeast.query_frame("FROM losirf_loci WHERE selected AND rank <= 3")
    positions = loci.set_index("chrom")["pos"]
    assert positions["7"] == pytest.approx(1_074_154, abs=20_000)
    assert positions["11"] == pytest.approx(643_300, abs=20_000)
    query = "SELECT loci FROM losirf_interactions WHERE nonadditive AND len(loci) = 2"
    loci = yeast.query_frame("FROM losirf_loci WHERE selected AND rank <= 3").set_index("chrom")
    assert (sorted(loci["locus"][["7", "11"]]),) in yeast.query_rows(query)
    supported = "interactions WHERE verdict = 'supported'"
    query = f"SELECT list_sort(list(method)) FROM {supported} GROUP BY loci"
    assert yeast.query_rows(query) == [(["iform", "losirf"],)]  # linked markers give one pair


def test_ancestry_gives_no_locus_and_a_causal_locus_is_still_found(lab):
    rng = np.random.default_rng(0)
    dosages, populations = simulate_two_populations(rng, 600, 1500)
    noise = rng.normal(size=(3, 1500))
    traits = {
        "mass": 1.5 * populations + noise[0],
        "ill": 1.5 * populations + noise[1] > 1,
        "causal": 1.5 * populations + noise[2] + 0.8 * dosages[50],
    }
    sample_ids = pd.Index([f"s{index}" for index in range(1500)], name="sample")
    pd.DataFrame(traits, sample_ids).to_csv(lab.studies_directory / "s.csv")
    write_bed(lab.studies_directory / "s", build_variant_frame(600), sample_ids, [dosages])

    def find_predicted_traits(**section):
        section |= {"screen": 30, "thresholds": 0.25, "trees": 30, "bootstraps": 1}
        section["permutations"] = 99
        lab.write_study("s", genotypes="s.bed", phenotypes="s.csv", losirf=section)
        assert lab.refresh_without_dagster("s") == []
        return {
            trait for (trait,) in lab.query_rows("SELECT trait FROM losirf_models WHERE passed")
        }

    assert find_predicted_traits() == {"causal"}
    assert ("v50",) in lab.query_rows("SELECT variant FROM losirf_loci WHERE selected")
    assert find_predicted_traits(pcs=0, traits=["mass", "ill"]) == {"mass", "ill"}
