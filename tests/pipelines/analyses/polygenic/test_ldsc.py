"""The `ldsc` analysis, on simulated traits with known genetic architecture."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.simulation.genotypes import simulate_chromosome, simulate_trait
from pipelines.demo.plink_writer import write_bed
from testing.pages import get_page_text, render_page
from testing.studies.cohorts import build_variant_frame
from warehouse.access.restriction import restrict_snapshot
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.viewers import Viewer


def test_heritability_correlation_and_enrichment_are_recovered(lab):
    rng = np.random.default_rng(1)
    ld_blocks = [
        simulate_chromosome(rng, 50, 2500, correlation=rng.uniform(0, 0.95)) for _ in range(120)
    ]
    dosages, variants = np.vstack(ld_blocks), build_variant_frame(6000)
    is_causal = np.arange(6000) % 600 < 200
    trait_a, genetic_values = simulate_trait(rng, dosages[is_causal], 0.6)
    trait_b = rng.normal(0, 0.7, 2500) - genetic_values
    sample_ids = pd.Index([f"s{index}" for index in range(2500)], name="sample")
    write_bed(lab.studies_directory / "g", variants, sample_ids, [dosages])
    traits = {"a": trait_a, "b": trait_b, "ill": (trait_a > np.quantile(trait_a, 0.7)).astype(int)}
    pd.DataFrame(traits, sample_ids).to_csv(lab.studies_directory / "y.csv")
    causal_intervals = [
        f"{variants.chrom[start]}\t{1000 * start}\t{1000 * (start + 200)}\n"
        for start in range(0, 6000, 600)
    ]
    (lab.studies_directory / "causal.bed").write_text("".join(causal_intervals))
    inputs = {"genotypes": "g.bed", "phenotypes": "y.csv", "build": "simulated"}
    liability = {"traits": ["ill"], "prevalence": {"ill": 0.3}}
    lab.write_study(
        "linear", **inputs, gwas={"model": "linear"}, ldsc={"window_kb": 60, "traits": "a"}
    )
    lab.write_study(
        "mixed",
        **inputs,
        gwas={"traits": ["a", "b"]},
        ldsc={"annotations": "causal.bed", "window_kb": 60},
    )
    assert lab.refresh_without_dagster("mixed") == lab.refresh_without_dagster("linear") == []

    h2 = lab.query_frame("FROM heritability WHERE trait = 'a'").set_index(["study", "method"])["h2"]
    assert h2["mixed", "reml"] == pytest.approx(0.6, abs=0.08)
    assert h2["mixed", "ldsc"] == pytest.approx(h2["linear", "ldsc"], rel=0.2)

    ((*trait_pair, rg, se),) = lab.query_rows(
        "SELECT trait_a, trait_b, rg, se FROM genetic_correlations"
    )
    assert trait_pair == ["a", "b"]
    assert rg == pytest.approx(-1, abs=min(2.5 * se, 0.6))

    strata = lab.query_frame("FROM stratified_heritability")
    assert strata["annotation"].tolist() == ["causal", "causal"]
    assert strata["variant_share"].tolist() == pytest.approx([1 / 3, 1 / 3])
    assert ((strata["enrichment"] - 3).abs() < 2.5 * strata["enrichment_se"]).all()
    assert (strata["neglog10p"] > 2).all()

    assert_correlations_across_studies(lab, rg)
    lab.edit_study("linear", ldsc={"window_kb": 60, "studies": [], **liability})
    assert lab.refresh_without_dagster("linear") == []
    ((observed, converted),) = lab.query_rows(
        "SELECT h2, h2_liability FROM heritability WHERE trait = 'ill'"
    )
    assert converted / observed == pytest.approx(0.21 / stats.norm.pdf(stats.norm.ppf(0.3)) ** 2)
    assert converted == pytest.approx(h2["linear", "ldsc"], abs=0.25)
    notes = lab.query_rows(
        "SELECT note FROM notes WHERE study = 'linear' AND note LIKE 'No genetic%'"
    )
    assert sorted(note.partition(":")[0] for (note,) in notes) == [
        "No genetic correlation across studies",
        "No genetic correlation within the study",
    ]


def assert_correlations_across_studies(lab, rg_within_study):
    """Trait b correlates with a across studies as within one, whichever allele it counts."""
    rows = lab.query_frame("FROM associations WHERE study = 'mixed' AND trait = 'b'")
    swapped = rows.assign(
        effect_allele=rows["other_allele"], other_allele=rows["effect_allele"], beta=-rows["beta"]
    )
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele", "beta", "se", "n"]
    rows.mask(rows["pos"] % 3 == 0, swapped, axis=0)[columns].to_csv(
        lab.studies_directory / "b.csv", index=False
    )
    lab.write_study("imported", build="simulated", sumstats=[{"trait": "b", "file": "b.csv"}])
    assert lab.refresh_without_dagster("imported") == lab.refresh_without_dagster("linear") == []
    correlations = lab.query_frame("FROM cross_study_correlations WHERE study = 'linear'")
    correlations = correlations.set_index(["other_study", "other_trait"])["rg"]
    assert correlations["mixed", "a"] == pytest.approx(1, abs=0.2)
    assert correlations["mixed", "b"] == pytest.approx(rg_within_study, abs=0.2)
    assert correlations["imported", "b"] == pytest.approx(correlations["mixed", "b"], abs=0.02)
    text = get_page_text(render_page(lab.root, "polygenic", study="linear"))
    assert "With other studies" in text
    assert "No genetic correlation within the study" in text

    lab.edit_study("imported", access=["ana@lab.example"])
    published = ensure_current_snapshot(lab.workspace)
    restricted = restrict_snapshot(lab.workspace, published, Viewer("ben@lab.example", True))
    with restricted.connect() as connection:
        query = "SELECT DISTINCT other_study FROM cross_study_correlations WHERE study = 'linear'"
        assert connection.execute(query).fetchall() == [("mixed",)]
