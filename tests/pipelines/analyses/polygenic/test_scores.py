"""The `scores` analysis: scoring files, imported associations and cross-validation."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from compute.simulation.genotypes import simulate_sibships
from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame


def read_external_scores(lab):
    """Return every sample's score, by score name, chromosome and threshold."""
    rows = lab.query_private_frame(
        "FROM private.scores WHERE source <> 'cross_validation' ORDER BY sample"
    )
    return rows.groupby(["score", "chrom", "threshold"])["value"].agg(list).sort_index()


def residualize_values(values, covariate):
    return values - np.polyval(np.polyfit(covariate, values, 1), covariate)


def test_pgs_catalog_score_matches_plink2(lab, data, require_program):
    scoring_file = data / "sumstats-dialects/pgs-catalog/PGS001229_22.txt"
    prefix = data / "geuvadis-chr22/1000G_eur_chr22"
    section = {"weights": {"file": str(scoring_file), "name": "pgs"}}
    lab.write_study("s", build="GRCh37", genotypes=f"{prefix}.bed", scores=section)
    assert "Only" in str(lab.refresh_without_dagster("s")[0])
    lab.edit_study("s", scores=section | {"min_match": 0.2})
    assert lab.refresh_without_dagster("s") == []

    weights = pd.read_csv(scoring_file, sep="\t", comment="#")
    id_by_position = pd.read_csv(f"{prefix}.bim", sep=r"\s+", header=None, index_col=3)[1]
    weights["rsID"] = weights["chr_position"].map(id_by_position)
    weights.dropna(subset="rsID").to_csv(lab.root / "weights.tsv", sep="\t", index=False)
    arguments = "--score weights.tsv 1 4 6 header cols=scoresums,nallele"
    command = [require_program("plink2"), "--bfile", prefix, *arguments.split()]
    subprocess.run(command, cwd=lab.root, check=True, capture_output=True)
    expected = pd.read_csv(lab.root / "plink2.sscore", sep="\t").sort_values("#IID")

    actual = read_external_scores(lab)["pgs", "all", 1]
    np.testing.assert_allclose(actual, expected["SCORE1_SUM"], atol=1e-5)
    counts = dict(lab.query_rows("SELECT outcome, n FROM score_matches"))
    assert sum(counts.values()) == 835
    assert 2 * counts["matched"] == expected["ALLELE_CT"].iloc[0]


def test_additive_dominant_and_recessive_weights_are_summed_by_chromosome(lab):
    dosages = lab.add_simulated_study("one", gwas=None, iform=None)
    (lab.studies_directory / "w.csv").write_text(
        "rsID,effect_allele,other_allele,effect_weight,is_dominant,is_recessive,is_haplotype\n"
        "v1,T,C,2,,,\nv10,C,T,0.5,,,\nv50,A,G,3,,,\nv51,t,,1,TRUE,,\nv90,C,T,7,,True,\n"
        "v91,T,G,1,,,\nrs1,T,C,1,,,\nv92,T,C,1,,,True\nv93,T,C,,,,\n"
    )
    lab.edit_study("one", scores={"weights": "w.csv", "folds": 0, "per_chromosome": True})
    assert lab.refresh_without_dagster("one") == []

    expected = {
        "1": 2 * np.nan_to_num(dosages[1], nan=np.nanmean(dosages[1])) + 0.5 * (2 - dosages[10]),
        "2": 3 * dosages[50] + (dosages[51] > 0),
        "10": 7 * (dosages[90] == 0),
    }
    expected["all"] = sum(expected.values())
    actual = read_external_scores(lab)
    for chromosome, values in expected.items():
        np.testing.assert_allclose(actual["w", chromosome, 1], values, atol=1e-5)
    assert dict(lab.query_rows("SELECT outcome, sum(n) FROM score_matches GROUP BY ALL")) == {
        "matched": 5,
        "the alleles differ": 1,
        "not among the genotypes": 1,
        "it is a haplotype or an interaction": 1,
        "its weight or effect allele is missing": 1,
    }

    height = pd.read_csv(lab.studies_directory / "one.csv")["height"]
    age = pd.read_csv(lab.studies_directory / "one_covariates.csv")["age"]
    residuals = [residualize_values(values, age) for values in (height, expected["all"])]
    ((r,),) = lab.query_rows("SELECT r FROM score_accuracy WHERE trait = 'height'")
    assert r == pytest.approx(np.corrcoef(residuals)[0, 1], abs=1e-6)


def test_imported_associations_are_clumped_and_thresholded(lab):
    dosages = lab.add_simulated_study("one", gwas=None, iform=None)
    dosages[11] = dosages[10]
    sample_ids = [f"SECRET{index:03}" for index in range(301)]
    write_bed(lab.studies_directory / "one", build_variant_frame(120), sample_ids, [dosages])
    (lab.studies_directory / "s.txt").write_text(
        "SNP CHR BP EA OA beta se\n"
        "a 1 11000 T C 0.6 0.1\nb 1 12000 T C 0.5 0.1\nc 2 71000 C T -0.2 0.1\n"
    )
    section = {"sumstats": "imported", "folds": 0, "thresholds": [1, 1e-4]}
    lab.edit_study("one", sumstats={"trait": "imported", "file": "s.txt"}, scores=section)
    assert lab.refresh_without_dagster("one") == []
    expected = [0.6 * dosages[10], 0.6 * dosages[10] + 0.2 * dosages[70]]
    np.testing.assert_allclose(read_external_scores(lab)["imported"].tolist(), expected, atol=1e-6)

    # Shrinkage needs a sample size. It gives the two perfect proxies one effect between them.
    path = lab.studies_directory / "s.txt"
    rows = pd.read_csv(path, sep=" ").assign(beta=[0.6, 0.6, -0.6], se=0.06, N=2000)
    rows.to_csv(path, sep=" ", index=False)
    assert lab.refresh_without_dagster("one") == []
    query = "FROM private.scores WHERE source = 'sumstats_shrinkage' ORDER BY sample"
    scores = lab.query_private_frame(query)["value"]
    assert np.corrcoef(scores, dosages[10] + dosages[70])[0, 1] > 0.95


def test_shared_family_environment_does_not_inflate_cross_validated_accuracy(lab):
    rng = np.random.default_rng(0)
    dosages, families = simulate_sibships(rng, 20, 200, 80, 6), np.arange(480) // 6
    sample_ids = pd.Index([f"s{index:03}" for index in range(480)], name="sample")
    variants = build_variant_frame(4000).assign(chrom=1 + np.arange(4000) // 200)
    write_bed(lab.studies_directory / "g", variants, sample_ids, [dosages])
    environmental = rng.normal(size=80)[families] + rng.normal(0, 0.3, 480)
    genetic = dosages[5] + dosages[900] + rng.normal(size=480)
    traits = {
        "environmental": environmental,
        "genetic": genetic,
        "disease": (genetic > 2).astype(int),
    }
    pd.DataFrame(traits, sample_ids).to_csv(lab.studies_directory / "y.csv")
    study = {"genotypes": "g.bed", "phenotypes": "y.csv", "scores": {"thresholds": [1, 1e-6]}}
    lab.write_study("by_family", **study)
    study["scores"]["shrinkage"] = False
    lab.write_study("by_sample", **study, structure={"relatedness": False})
    assert (
        lab.refresh_without_dagster("by_family") == lab.refresh_without_dagster("by_sample") == []
    )

    folds = lab.query_private_frame("FROM private.folds WHERE study = 'by_family' ORDER BY sample")[
        "fold"
    ]
    assert folds.groupby(families).nunique().max() == 1
    accuracy = lab.query_frame("FROM score_accuracy").set_index(["study", "trait", "threshold"])
    is_shrinkage = accuracy["source"] == "cross_validation_shrinkage"
    shrinkage, accuracy = accuracy["r"][is_shrinkage], accuracy[~is_shrinkage]
    assert shrinkage["by_family", "environmental", 1] < 0.25
    assert shrinkage["by_family", "genetic", 1] > 0.5
    assert accuracy.loc[("by_family", "environmental", 1), "r"] < 0.25
    assert accuracy.loc[("by_sample", "environmental", 1), "r"] > 0.7
    assert accuracy.loc[("by_family", "genetic", 1e-6), "r2"] > 0.25
    assert accuracy.loc[("by_family", "disease", 1e-6), "auc"] > 0.65
