"""Designs that give false loci unless the defaults allow for them, through a refresh."""

import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.fixtures import share_workspace
from testing.pages import get_page_text, render_page
from testing.simulations.association import simulate_f2, simulate_human_x, simulate_two_populations
from testing.studies.cohorts import build_variant_frame
from testing.studies.sex import record_sex

SAMPLE_IDS = pd.Index([f"s{index}" for index in range(400)], name="sample")
IS_MALE = np.arange(400) % 2 == 0


def write_inputs(lab, key, dosages, chroms, traits, recorded_male=None):
    prefix = lab.studies_directory / key
    variants = build_variant_frame(len(dosages)).assign(
        chrom=chroms, pos=np.arange(len(dosages)) * 10**6 + 1
    )
    write_bed(prefix, variants, SAMPLE_IDS, [dosages])
    if recorded_male is not None:
        record_sex(prefix.with_suffix(".fam"), recorded_male)
    pd.DataFrame(traits, SAMPLE_IDS).to_csv(prefix.with_suffix(".csv"))
    return {"genotypes": f"{key}.bed", "phenotypes": f"{key}.csv"}


@share_workspace
def sexed(lab):
    """Two studies with an X chromosome: an outbred one without recorded sex, and an F2."""
    rng = np.random.default_rng(0)
    autosomes, populations = simulate_two_populations(rng, 600, 400, fst=0.03)
    dosages = np.vstack([autosomes, simulate_human_x(rng, 200, IS_MALE, male_dosage=1)])
    traits = {
        "dimorphic": 1.5 * IS_MALE + rng.normal(size=400),
        "x_linked": 1.5 * IS_MALE + dosages[700] + rng.normal(size=400),
        "stratified": 1.5 * populations + rng.normal(size=400),
        "skewed": np.exp(rng.normal(size=400) + 0.8 * dosages[5]),
    }
    chroms = np.repeat(["1", "2", "3", "X"], 200)
    inputs = write_inputs(lab, "outbred", dosages, chroms, traits)
    lab.write_study("outbred", **inputs, gwas={"model": "linear"}, joint={})

    dosages = simulate_f2(rng, 6, 20, IS_MALE, 0)
    traits = {
        "dimorphic": 1.5 * IS_MALE + rng.normal(size=400),
        "heterotic": (dosages[30] == 1) + rng.normal(size=400),
        "linked": dosages[[10, 30, 50]].sum(axis=0) + rng.normal(size=400),
    }
    recorded_male = IS_MALE.copy()
    recorded_male[1 + 2 * np.argmax(dosages[120:, 1::2].sum(axis=0))] = True
    chroms = np.repeat([*"123456", "X"], 20)
    inputs = write_inputs(lab, "f2", dosages, chroms, traits, recorded_male)
    lab.write_study(
        "f2", **inputs, gwas={"tests": ["recessive", "genotypic"]}, iform={"traits": "dimorphic"}
    )
    for key in ("outbred", "f2"):
        assert lab.refresh_without_dagster(key) == []


def test_sex_difference_is_no_x_locus_but_an_x_linked_effect_is(sexed):
    assert sexed.query_rows("SELECT trait, lead_variant FROM loci WHERE chrom = 'X'") == [
        ("x_linked", "v700")
    ]
    ((beta,),) = sexed.query_rows("SELECT beta FROM signals WHERE variant = 'v700'")
    assert beta == pytest.approx(1, abs=0.25)
    assert sexed.query_rows("SELECT n_terms FROM iform_models") == [(0,)]


def test_unrecorded_sex_is_inferred_and_a_contradiction_is_reported(sexed):
    ((note,),) = sexed.query_rows("SELECT note FROM notes WHERE note LIKE '%recorded sex%'")
    assert note == "400 samples have no recorded sex, and the genotypes show it for 400 of them."
    ((study, passed),) = sexed.query_rows("SELECT study, passed FROM checks WHERE name = 'sex'")
    assert (study, passed) == ("f2", False)
    (sample,) = sexed.query_private_frame("FROM private.sex_mismatches")["sample"]
    assert not IS_MALE[SAMPLE_IDS.get_loc(sample)]


def test_inflation_is_attributed_to_linkage_only_in_the_cross(sexed):
    statuses = dict(sexed.query_rows("SELECT trait, inflation_status FROM scans"))
    assert statuses["stratified"] == "unexplained"
    assert statuses["linked"] == "linked_loci"
    checks = sexed.query_rows("SELECT study, passed FROM checks WHERE name = 'inflation'")
    assert dict(checks) == {"outbred": False, "f2": True}


def test_skewed_trait_names_its_scale_and_has_an_effect_in_its_own_units(sexed):
    assert sexed.query_rows("SELECT trait, scale, test FROM scans WHERE scale <> 'original'") == [
        ("skewed", "rank_rescaled", "wald")
    ]
    assert sexed.query_rows("SELECT lead_variant FROM loci WHERE raw_beta > 0") == [("v5",)]


def test_trait_page_shows_the_scale_and_a_failed_inflation_check(sexed):
    text = get_page_text(render_page(sexed.root, "trait", study="outbred", trait="stratified"))
    assert "inflated for stratified in outbred" in text
    text = get_page_text(render_page(sexed.root, "trait", study="outbred", trait="skewed"))
    assert "Test: Wald. Scale: rank-based normal scores" in text
    assert "inflated" not in text


def test_pages_show_studies_without_a_build_one_at_a_time(sexed):
    variant_page = render_page(sexed.root, "variant", at="1:1", build="")
    assert variant_page.dataframe[0].value["study"].nunique() == 1
    assert len(variant_page.selectbox("select-alleles").options) == 2
    region_page = render_page(sexed.root, "window", at="1:1-2000000", build="")
    assert sorted(region_page.selectbox("select-track_study").options) == ["f2", "outbred"]


def test_non_additive_tests_stay_out_of_the_loci(sexed):
    hits = sexed.query_rows(
        "SELECT test, variant FROM coding_hits WHERE significant AND trait = 'heterotic'"
    )
    assert ("genotypic", "v30") in hits
    assert sexed.query_rows("FROM loci WHERE trait = 'heterotic'") == []


def test_shuffled_traits_of_a_selectively_genotyped_backcross_stay_null(lab, data):
    directory = data / "mouse-hypertension"
    cross = {"file": str(directory / "hyper.csv"), "format": "rqtl"}
    traits = pd.read_csv(directory / "null_traits.csv")
    traits["bp"] = pd.read_csv(directory / "hyper.csv", skiprows=[1, 2])["bp"]
    traits.to_csv(lab.studies_directory / "traits.csv", index=False)
    codes = {"BB": 0, "BA": 1, "AA": 2, "-": None}
    lab.write_study(
        "hyper", genotypes=cross | {"codes": codes}, phenotypes="traits.csv", gwas={}, iform={}
    )
    assert lab.refresh_without_dagster("hyper") == []

    assert (
        {"1", "4"}
        >= {chrom for (chrom,) in lab.query_rows("SELECT chrom FROM loci WHERE trait = 'bp'")}
        >= {"4"}
    )
    for rows in ("loci", "iform_terms", "(FROM scans WHERE inflation_status = 'unexplained')"):
        assert len(lab.query_rows(f"SELECT DISTINCT trait FROM {rows} WHERE trait <> 'bp'")) <= 2


def test_sex_comes_from_an_unselected_column_of_a_shuffled_phenotype_file(lab):
    rng = np.random.default_rng(1)
    traits = {"y": 1.5 * IS_MALE + rng.normal(size=400), "Gender": np.where(IS_MALE, "M", "F")}
    inputs = write_inputs(
        lab, "f2", simulate_f2(rng, 1, 10, IS_MALE, 0), np.repeat(["1", "X"], 10), traits
    )
    pd.DataFrame(traits, SAMPLE_IDS).sample(380, random_state=0).to_csv(
        lab.studies_directory / "f2.csv"
    )
    inputs["phenotypes"] = {"file": "f2.csv", "columns": ["y"]}
    lab.write_study("f2", **inputs, gwas={"model": "linear"})
    assert lab.refresh_without_dagster("f2") == []
    assert lab.query_rows("SELECT n, n_tests, n_significant FROM scans") == [(380, 20, 0)]
