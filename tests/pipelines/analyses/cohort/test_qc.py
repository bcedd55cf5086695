"""The `qc` analysis: sample and variant filters, and their effect on later analyses."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame


def simulate_low_quality_dosages(rng, n_variants, n_samples):
    """Return dosages with uneven call rates, and too few heterozygotes in the first 20 variants."""
    frequencies = rng.uniform(0.01, 0.5, (n_variants, 1))
    dosages = rng.binomial(2, frequencies, (n_variants, n_samples)).astype(float)
    dosages[:20][(dosages[:20] == 1) & (rng.random((20, n_samples)) < 0.6)] = 0
    uniform_draws = rng.random((n_variants, n_samples))
    missing_rates = rng.exponential(0.02, (n_variants, 1)) + rng.exponential(0.02, n_samples)
    dosages[uniform_draws < missing_rates] = np.nan
    return dosages


def test_filters_match_plink2_and_apply_to_the_gwas(lab, require_program):
    rng, n_samples, n_variants = np.random.default_rng(0), 400, 300
    dosages = simulate_low_quality_dosages(rng, n_variants, n_samples)
    sample_ids = [f"s{index}" for index in range(n_samples)]
    write_bed(lab.studies_directory / "g", build_variant_frame(n_variants), sample_ids, [dosages])
    traits = pd.DataFrame({"FID": sample_ids, "IID": sample_ids, "y": rng.normal(size=n_samples)})
    traits.to_csv(lab.studies_directory / "y.txt", sep=" ", index=False)
    keep_lines = [f"{sample_id} {sample_id}\n" for sample_id in sample_ids[30:]]
    (lab.studies_directory / "keep.txt").write_text("".join(keep_lines))
    qc = {"min_sample_call_rate": 0.925, "min_call_rate": 0.92, "min_maf": 0.05, "min_hwe_p": 1e-4}
    lab.write_study(
        "s",
        genotypes="g.bed",
        phenotypes="y.txt",
        samples="keep.txt",
        qc=qc,
        gwas={"model": "linear", "min_maf": 0},
    )
    lab.run_command("refresh")

    arguments = (
        "--bfile g --pheno y.txt --keep keep.txt --mind 0.075 --geno 0.08 --maf 0.05 --hwe 1e-4 "
        "--glm allow-no-covars omit-ref --write-samples --out p"
    )
    command = [require_program("plink2"), *arguments.split()]
    subprocess.run(command, cwd=lab.studies_directory, check=True, capture_output=True)
    expected = pd.read_csv(lab.studies_directory / "p.y.glm.linear", sep="\t")
    actual = lab.query_frame("FROM associations")
    assert actual[["variant", "n"]].values.tolist() == expected[["ID", "OBS_CT"]].values.tolist()
    np.testing.assert_allclose(actual["beta"], expected["BETA"], rtol=1e-5)

    kept_ids = pd.read_csv(lab.studies_directory / "p.id", sep="\t")["IID"]
    dropped_ids = lab.query_private_frame("FROM private.dropped_samples")["sample"]
    assert set(dropped_ids) == set(sample_ids) - set(kept_ids)
    assert dict(
        lab.query_rows("SELECT outcome, n FROM sample_counts WHERE source = 'genotypes'")
    ) == {
        "matched": len(kept_ids),
        "not in `samples`": 30,
        "low call rate": n_samples - 30 - len(kept_ids),
    }
    variant_counts = dict(lab.query_rows("SELECT outcome, n FROM variant_counts"))
    assert len(variant_counts) == 4
    assert variant_counts["kept"] == len(expected)
    assert sum(variant_counts.values()) == n_variants


def test_no_variant_is_dropped_by_default(published):
    assert published.query_rows("SELECT outcome, n FROM variant_counts") == [("kept", 120)]


def test_fractional_dosages_are_stored_tested_and_filtered_by_info(lab):
    rng, sample_ids = np.random.default_rng(1), [f"s{index}" for index in range(200)]
    true_genotypes = rng.binomial(2, 0.5, (2, 200))
    shrinkage = np.array([[0.95], [0.3]])
    dosages = pd.DataFrame(
        (1 + shrinkage * (true_genotypes - 1.0)).round(4),
        pd.Index(["high_info", "low_info"], name="marker"),
        sample_ids,
    )
    dosages.iloc[0, 0] = np.nan
    dosages.to_csv(lab.studies_directory / "g.csv")
    trait_values = true_genotypes[0] + rng.normal(size=200)
    pd.DataFrame({"id": sample_ids, "y": trait_values}).to_csv(
        lab.studies_directory / "y.csv", index=False
    )
    lab.write_study(
        "s",
        genotypes={"file": "g.csv", "format": "matrix"},
        phenotypes="y.csv",
        qc={"min_info": 0.3},
        gwas={"model": "linear"},
    )
    assert lab.refresh_without_dagster("s") == []

    stored = lab.query_private_frame("FROM private.genotypes")
    stored = stored.pivot(index="variant", columns="sample", values="dosage")
    np.testing.assert_array_equal(stored[sample_ids], dosages)
    expected_beta = np.polyfit(dosages.iloc[0, 1:], trait_values[1:], 1)[0]
    associations = lab.query_rows("SELECT variant, beta FROM associations")
    assert associations == [("high_info", pytest.approx(expected_beta, rel=1e-6))]


def test_hardy_weinberg_filter_skips_chromosome_x_and_inbred_lines(lab):
    rng, sample_ids = np.random.default_rng(2), [f"s{index}" for index in range(200)]
    dosages, variants = rng.binomial(2, 0.4, (30, 200)).astype(float), build_variant_frame(30)
    dosages[-2:] = 2 * rng.integers(2, size=(2, 200))
    variants_with_x = variants.assign(chrom=["1"] * 29 + ["X"])
    write_bed(lab.studies_directory / "outbred", variants_with_x, sample_ids, [dosages])
    write_bed(
        lab.studies_directory / "inbred", variants, sample_ids, [np.where(dosages > 0, 2.0, 0.0)]
    )
    for study in ("outbred", "inbred"):
        lab.write_study(study, genotypes=f"{study}.bed", qc={"min_hwe_p": 1e-6})
        assert lab.refresh_without_dagster(study) == []
    dropped = lab.query_rows("SELECT study, variant FROM variants WHERE dropped IS NOT NULL")
    assert dropped == [("outbred", "v28")]
    assert lab.query_rows("SELECT study FROM notes WHERE note LIKE '%not applied%'") == [
        ("inbred",)
    ]
