"""Time coordinated epistasis against the paper's procedure: plink2 --glm and --score per fold."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import warehouse
from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, time_command
from benchmarks.pgen_cohorts import get_plink2_path
from benchmarks.reporting import print_header, print_row
from compute.polygenic.scores import DEFAULT_P_THRESHOLDS

TRAITS = [f"y{index}" for index in range(5)]
N_FOLDS = 10
N_PCS = 10


def _time_plink_scan(prefix: Path, directory: Path) -> float:
    """Return the seconds of one fold's GWAS. Random covariates stand for the PCs."""
    covariates = pd.read_csv(f"{prefix}.covar", sep="\t")
    components = pd.DataFrame(np.random.default_rng(1).normal(size=(len(covariates), N_PCS)))
    covariates.join(components.add_prefix("PC")).to_csv(directory / "covar", sep="\t", index=False)
    covariates[["FID", "IID"]][::N_FOLDS].to_csv(directory / "held_out", sep="\t", index=False)
    genotypes = ["--bfile", prefix, "--remove", "held_out"]
    phenotypes = ["--pheno", f"{prefix}.traits", "--pheno-name", *TRAITS, "--covar", "covar"]
    timing = time_command(
        get_plink2_path(), *genotypes, *phenotypes, "--glm", "hide-covar", cwd=directory
    )
    return timing.seconds


def _time_plink_scoring(prefix: Path, directory: Path, trait: str) -> float:
    """Return the seconds to score one fold per chromosome and threshold, after the fold's GWAS."""
    (directory / "ranges").write_text("".join(f"{p} 0 {p}\n" for p in DEFAULT_P_THRESHOLDS))
    # Keeping every third variant replaces clumping.
    results = pd.read_csv(directory / f"plink2.{trait}.glm.linear", sep="\t")[::3]
    weights = pd.get_dummies(results["#CHROM"]).mul(results["BETA"], axis=0)
    results[["ID", "A1", "P"]].join(weights).to_csv(directory / "weights", sep="\t", index=False)
    genotypes = ["--bfile", prefix, "--keep", "held_out"]
    score = ["--score", "weights", "header", "--score-col-nums", f"4-{3 + weights.shape[1]}"]
    ranges = ["--q-score-range", "ranges", "weights", "1", "3", "header"]
    return time_command(get_plink2_path(), *genotypes, *score, *ranges, cwd=directory).seconds


def main(n_samples: int = 20_000, n_variants: int = 100_000, missing_percent: int = 0) -> None:
    """Print both programs' times. plink2's excludes clumping and the tests.

    Args:
        n_samples: The number of samples.
        n_variants: The number of variants.
        missing_percent: The percentage of missing calls.
    """
    prefix = ensure_cohort(n_samples, n_variants, missing_percent / 100)
    workspace = BenchmarkWorkspace(**get_cohort_inputs(prefix), structure={})
    timing = workspace.time_warm_section("coordinated", {"traits": TRAITS})
    fixed_seconds = workspace.measure_fixed_cost().seconds
    net_seconds = timing.seconds - fixed_seconds
    with warehouse.connect(workspace.root) as connection:
        query = "SELECT seconds FROM runs WHERE analysis = 'structure'"
        structure_seconds = connection.execute(query).fetchall()[0][0]
    new_workspace = BenchmarkWorkspace(**get_cohort_inputs(prefix), coordinated={"traits": TRAITS})
    file_seconds = new_workspace.time_command("refresh").seconds
    print_header("Job", "Seconds", "Memory, or ratios: scan; from the file")
    print_row(
        "Interloci", f"{net_seconds:.1f} (+ {fixed_seconds:.1f} fixed)", f"{timing.peak_gb:.2f} GB"
    )
    print_row("PCA and relatedness, beforehand", f"{structure_seconds:.1f}", "")
    print_row("From the file, with both", f"{file_seconds:.1f}", "")

    with tempfile.TemporaryDirectory() as directory:
        scan_seconds = N_FOLDS * _time_plink_scan(prefix, Path(directory))
        scoring_seconds = N_FOLDS * sum(
            _time_plink_scoring(prefix, Path(directory), trait) for trait in TRAITS
        )
    peer_seconds = scan_seconds + scoring_seconds
    print_row(
        "plink2, ten times one fold",
        f"{scan_seconds:.0f} + {scoring_seconds:.0f}",
        f"{peer_seconds / net_seconds:.1f}x; {peer_seconds / file_seconds:.1f}x",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
