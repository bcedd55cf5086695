"""Meta-analysis of associations."""

import numpy as np
import pandas as pd
import pytest

from pipelines.cross_study.associations import select_region_leads
from testing.pages import get_page_text, render_page
from testing.studies.cohorts import build_variant_frame
from warehouse.workspace.layout import CROSS_STUDY_KEY


def test_meta_analysis_matches_metal_and_never_counts_a_sample_twice(lab, data):
    directory = data / "sumstats-dialects/same-analysis"
    files = {"half0": "half0.expr.glm.linear.gz", "half1": "half1.expr.glm.linear.gz"}
    for key, name in (files | {"repeat": files["half0"]}).items():
        sumstats = {"trait": "expr", "file": str(directory / name)}
        lab.write_study(key, build="GRCh37", sumstats=sumstats)
        assert lab.refresh_without_dagster(key) == []
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    query = "SELECT other_study FROM meta_studies WHERE reason IS NOT NULL"
    assert lab.query_rows(query) == [("repeat",)]

    pooled = lab.query_frame("FROM meta_associations").set_index("variant")
    metal, metal_by_size = (
        pd.read_csv(directory / f"metal_{scheme}_1.tbl.gz", sep="\t", index_col=0)
        for scheme in ("stderr", "samplesize")
    )
    metal = metal[~metal["Direction"].str.contains("?", regex=False)]
    assert set(pooled.index) == set(metal.index)
    pooled, metal_by_size = pooled.loc[metal.index], metal_by_size.loc[metal.index]
    sign = np.where(pooled["effect_allele"] == metal["Allele1"].str.upper(), 1, -1)
    for actual, expected, tolerance in [
        (sign * pooled["beta"], metal["Effect"], 6e-5),
        (pooled["se"], metal["StdErr"], 6e-5),
        (pooled["neglog10p"], -np.log10(metal["P-value"]), 2e-3),
        (100 * pooled["i2"], metal["HetISq"], 0.06),
        (pooled["heterogeneity_neglog10p"], -np.log10(metal["HetPVal"]), 2e-3),
        (sign * pooled["z"], metal_by_size["Zscore"], 6e-4),
    ]:
        assert actual.to_numpy() == pytest.approx(expected.to_numpy(), abs=tolerance)
    query = "SELECT abs(beta) FROM meta_effects WHERE variant = 'rs4275' ORDER BY other_study"
    assert lab.query_rows(query) == [(1.12472,), (0.914301,)]


def test_other_units_exclude_a_study_but_strands_and_case_rates_do_not(lab):
    rng = np.random.default_rng(0)
    for key, se, alleles in [("large", 1, "AG"), ("small", 3, "TC")]:
        scales = {"ill": 4, "height": 1} if key == "large" else {"ill": 1, "height": 100}
        for trait, scale in scales.items():
            rows = build_variant_frame(60).assign(
                effect_allele=alleles[0], other_allele=alleles[1], se=0.01 * se * scale
            )
            rows = rows.assign(beta=rng.normal(0, rows["se"]), n=90_000 // se**2)
            rows.to_csv(lab.studies_directory / f"{key}_{trait}.csv", index=False)
        binary, quantitative = ({"trait": trait, "file": f"{key}_{trait}.csv"} for trait in scales)
        lab.write_study(key, build="GRCh38", sumstats=[binary | {"kind": "binary"}, quantitative])
        assert lab.refresh_without_dagster(key) == []
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    query = "SELECT trait, count(*) FROM meta_associations GROUP BY 1"
    assert lab.query_rows(query) == [("ill", 60)]
    query = "SELECT trait FROM meta_studies WHERE reason LIKE '%units%'"
    assert lab.query_rows(query) == [("height",)]


def test_only_comparable_imports_are_pooled_and_the_page_says_why(lab):
    rng = np.random.default_rng(0)
    variants = build_variant_frame(150).assign(n=10_000, se=0.01)

    def simulate_scan(multiplier=1):
        beta = rng.normal(0.08 * (variants.index == 10), 0.01)
        return variants.assign(beta=multiplier * beta, se=0.01 * abs(multiplier))

    largest = simulate_scan().assign(n=10_001)
    scales = {"trait_scales": {"temperature": {"sign": -1, "factor": 1 / 1.8}}}
    studies = {  # each study's rows, keys, and part of its reason
        "largest": (largest, {}, None),
        "declared": (simulate_scan(-1.8), scales, None),
        "excerpt": (largest[:30], {}, "repeats the results"),
        "fahrenheit": (simulate_scan(1.8), {}, "other units"),
        "grams": (simulate_scan(1000).drop(columns="n"), {}, "other units"),  # no sample size
        "gxe": (simulate_scan().assign(test="ADDxE"), {}, "its test is ADDXE"),
        "maize": (simulate_scan(), {"build": None, "species": "maize"}, "the species differ"),
        "no_build": (simulate_scan(), {"build": None}, "do not state the same `build`"),
        "opposite": (simulate_scan(-1), {}, "opposite direction"),
    }
    for key, (rows, sections, _) in studies.items():
        rows.to_csv(lab.studies_directory / f"{key}.csv", index=False)
        sumstats = {"trait": "temperature", "file": f"{key}.csv"}
        sumstats |= {"test": "ADDxE"} if key == "gxe" else {}
        lab.write_study(key, build="GRCh38", sumstats=sumstats)
        lab.edit_study(key, **sections)
        assert lab.refresh_without_dagster(key) == []
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []

    reasons = dict(lab.query_rows("SELECT other_study, reason FROM meta_studies"))
    page_text = get_page_text(render_page(lab.root, "phenotype", trait="temperature"))
    for key, (_, _, expected) in studies.items():
        assert expected in reasons[key] if expected else reasons[key] is None
        assert (f"{key}: " in page_text or f"{key}, " in page_text) == bool(expected)
    query = "SELECT beta, se, n_studies FROM meta_associations WHERE variant = 'v10'"
    ((beta, se, study_count),) = lab.query_rows(query)
    assert (beta, se, study_count) == (
        pytest.approx(0.08, abs=0.02),
        pytest.approx(0.01 / 2**0.5),
        2,
    )


def test_a_signal_across_a_megabase_boundary_has_one_lead():
    variants = pd.DataFrame(
        {"chrom": ["1", "1", "1", "2"], "pos": [990_000, 1_010_000, 2_500_000, 1_000_000]}
    )
    leads = select_region_leads(variants, pd.Series([20.0, 21.0, 8.0, 9.0]))
    assert leads.to_dict() == {1: 21, 3: 9, 2: 8}
