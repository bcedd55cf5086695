"""Benchmark REGLE's networks and its causal test.

`curves` measures REGLE's time and reconstruction error, and `causality` the calibration of the
latent causal variable (LCV) test.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import warehouse
from benchmarks.datasets import get_test_data_directory
from benchmarks.harness import BenchmarkWorkspace, run_selected
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.regle.causal import estimate_genetic_causality
from compute.regle.simulate import simulate_spirograms
from testing.simulations.causality import CAUSAL_MODELS, simulate_scan_pair

_GWAS_SAMPLE_SIZES = [(60_000, 20_000), (20_000, 3000)]  # of the two traits
_ECG_FILES = {
    "200 median ECG beats": "ecg-ludb/lead2_median_beat.csv.gz",
    "1,830 ECG beats": "ecg-ludb/lead2_beats.csv.gz",
}


def _create_spirogram_workspace(n_samples: int) -> BenchmarkWorkspace:
    workspace = BenchmarkWorkspace(regle={"waveforms": "../blows.npz", "preset": "spirogram"})
    rng = create_chunk_rng(n_samples, "blows")
    volumes = simulate_spirograms(rng, rng.normal(size=(n_samples, 4))).astype(np.int16)
    np.savez(workspace.root / "blows.npz", ids=np.arange(n_samples).astype(str), volume=volumes)
    return workspace


def _report_embedding(label: str, workspace: BenchmarkWorkspace) -> None:
    timing = workspace.time_command("refresh")
    with warehouse.connect(workspace.root) as connection:
        query = "SELECT model, reconstruction_mse, pca_mse FROM regle_models"
        models = connection.sql(query).fetchall()
    for model, network_mse, pca_mse in models:
        errors = f"{network_mse:.3g}", f"{pca_mse:.3g}", f"{network_mse / pca_mse:.2f}"
        print_row(label, f"{timing.seconds:.0f}", f"{timing.peak_gb:.2f}", model, *errors)


def measure_embeddings() -> None:
    """Print the time of REGLE's training, and its held-out error beside that of PCA."""
    data_directory = get_test_data_directory()
    print_header("Curves", "Whole refresh, s", "Peak GB", "Network", "MSE", "MSE of PCA", "Ratio")
    for n_samples in (4000, 40_000):
        label = f"{n_samples:,} simulated spirograms"
        _report_embedding(label, _create_spirogram_workspace(n_samples))
    for label, relative_path in _ECG_FILES.items():
        settings = {"waveforms": str(data_directory / relative_path)}
        _report_embedding(label, BenchmarkWorkspace(regle=settings))


def _run_causal_test(loadings: list[float], sample_sizes: tuple[int, int], seed: int) -> dict:
    """Return the LCV test's result on one simulated pair of scans, or {} if it is untestable."""
    rng = create_chunk_rng(seed, "causal")
    try:
        return estimate_genetic_causality(*simulate_scan_pair(rng, loadings, n=sample_sizes))
    except UntestableError:
        return {}


def measure_causal_calibration(replicate_count: int = 1000) -> None:
    """Print the LCV test's mean estimate and rejection rates under each causal model.

    Args:
        replicate_count: The number of simulated pairs of scans per row.
    """
    print_header("True model", "Samples", "Tested", "Mean estimate", "p < 0.05", "p < 0.001")
    with ProcessPoolExecutor() as pool:
        for model, (*loadings, true_gcp) in CAUSAL_MODELS.items():
            for sample_sizes in _GWAS_SAMPLE_SIZES:
                run_test = partial(_run_causal_test, loadings, sample_sizes)
                results = pd.DataFrame(pool.map(run_test, range(replicate_count)))
                rates = [(results["neglog10p"] > -np.log10(p)).mean() for p in (0.05, 0.001)]
                print_row(
                    f"{model} ({true_gcp})",
                    f"{sample_sizes[0]:,} and {sample_sizes[1]:,}",
                    results["gcp"].count(),
                    f"{results['gcp'].mean():.2f}",
                    *(f"{rate:.1%}" for rate in rates),
                )


if __name__ == "__main__":
    run_selected({"curves": measure_embeddings, "causality": measure_causal_calibration})
