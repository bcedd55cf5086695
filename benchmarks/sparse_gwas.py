"""The mixed model with a sparse prior: its calibration, and its power and speed beside LDAK-KVIK.

`LDAK` names the LDAK executable.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import warehouse
from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, run_selected, time_command
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import count_available_cores
from compute.simulation.genotypes import simulate_trait
from compute.stats.pvalues import neglog10p_to_z
from testing.simulations.sparse import SparseScanSimulation, read_bed_dosages

N_SAMPLES, N_VARIANTS, CAUSAL_COUNT, H2 = 20_000, 50_000, 200, 0.5


def write_sparse_trait(prefix: Path) -> tuple[Path, list[str]]:
    """Simulate a trait for the cohort at `prefix`, and return its file and causal variants."""
    rng, path = np.random.default_rng(1), prefix.with_suffix(".sparse")
    causal = np.sort(rng.choice(N_VARIANTS, CAUSAL_COUNT, replace=False))
    trait, _ = simulate_trait(rng, read_bed_dosages(prefix, causal), H2)
    sample_ids = [f"s{index}" for index in range(N_SAMPLES)]
    table = pd.DataFrame({"FID": sample_ids, "IID": sample_ids, "y": trait})
    table.to_csv(path, sep="\t", index=False, float_format="%.5f")
    return path, [f"rs{index}" for index in causal]


def compare_with_kvik() -> None:
    """Print the mean chi-square at the causal variants, and the wall time of each program."""
    prefix = ensure_cohort(N_SAMPLES, N_VARIANTS)
    trait_path, causal = write_sparse_trait(prefix)
    inputs = get_cohort_inputs(prefix) | {"phenotypes": str(trait_path)}
    workspace = BenchmarkWorkspace(**inputs, gwas={})
    workspace.time_command("refresh")  # compiles the kernels
    file_seconds = BenchmarkWorkspace(**inputs, gwas={}).time_command("refresh").seconds
    seconds = workspace.time_section("gwas", {}).seconds - workspace.measure_fixed_cost().seconds
    with warehouse.connect(workspace.root) as connection:
        neglog10p = connection.sql("FROM associations").df().set_index("variant")["neglog10p"]
    with tempfile.TemporaryDirectory() as directory:
        options = ["--bfile", prefix, "--pheno", trait_path, "--covar", f"{prefix}.covar"]
        options += ["--max-threads", count_available_cores()]
        peer_seconds = sum(
            time_command(os.environ["LDAK"], step, f"{directory}/kvik", *options).seconds
            for step in ("--kvik-step1", "--kvik-step2")
        )
        peer = pd.read_csv(f"{directory}/kvik.step2.assoc", sep=r"\s+", index_col="Predictor")
    print_header("Program", "Mean χ² at causal variants", "Seconds", "Ratio")
    chi_squares = neglog10p_to_z(neglog10p[causal].to_numpy()) ** 2
    print_row(
        "Interloci: scan; from the file",
        f"{chi_squares.mean():.1f}",
        f"{seconds:.1f}; {file_seconds:.1f}",
        f"{peer_seconds / seconds:.1f}x; {peer_seconds / file_seconds:.1f}x",
    )
    print_row(
        "LDAK-KVIK", f"{(peer['Wald_Stat'][causal] ** 2).mean():.1f}", f"{peer_seconds:.1f}", ""
    )


def measure_calibration(trait_count: int = 6) -> None:
    """Print statistics of `trait_count` traits per row, on chromosomes without causal variants."""
    print_header(
        *("Samples", "Trait", "Causal variants", "Prior", "Sparse fits", "Null mean χ² (SE)"),
        *("Null p < 0.001", "Causal mean χ²"),
    )
    for kind in ("unrelated", "siblings", "structured"):
        simulation = SparseScanSimulation.create(kind, 4000, chrom_size=500)
        for prevalence, causal_count in ((None, 20), (None, 150), (0.3, 20), (0.05, 10)):
            traits = [
                simulation.simulate_trait(seed, causal_count, prevalence)
                for seed in range(trait_count)
            ]
            for is_sparse in (False, True):
                scans = [simulation.scan_trait(*each, is_sparse=is_sparse) for each in traits]
                null = np.concatenate([scan.null_chi_squares for scan in scans])
                means = [scan.null_chi_squares.mean() for scan in scans]
                print_row(
                    kind,
                    f"{prevalence:.0%} cases" if prevalence else "quantitative",
                    str(causal_count),
                    "chosen" if is_sparse else "infinitesimal",
                    str(sum(scan.is_sparse for scan in scans)),
                    f"{null.mean():.3f} ({np.std(means, ddof=1) / np.sqrt(trait_count):.3f})",
                    f"{np.mean(null > neglog10p_to_z(3.0) ** 2):.4f}",
                    f"{np.mean([scan.causal_chi_squares for scan in scans]):.1f}",
                )


if __name__ == "__main__":
    run_selected({"kvik": compare_with_kvik, "calibration": measure_calibration})
