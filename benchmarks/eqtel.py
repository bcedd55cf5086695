"""Compare eQTeL with susieR, the lasso and the top variant, on simulated traits and real LD."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots
from sklearn.linear_model import lasso_path
from threadpoolctl import threadpool_limits

from benchmarks.datasets import get_test_data_directory
from benchmarks.reporting import print_row
from testing.simulations.coordinated import SERIAL_RUNNER
from testing.simulations.eqtel import SimulatedGenes, compute_precision_at_recall
from testing.studies.cohorts import read_bed

N_GENES = 200
WINDOW_SIZE = 874  # variants per gene
N_SAMPLES = 313
N_REPLICATES = 3
FEATURE_SHIFTS = (0, 0.5, 1, 2)  # the mean of each feature among regulators, in SDs
REPORTED_RECALL = 0.4
_PLOTTED_RECALLS = np.linspace(0.02, 0.9, 45)
_PIP_BIN_EDGES = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9]
_SUSIE_SCRIPT = """
suppressMessages(library(susieR))
size <- as.integer(commandArgs(TRUE))
x <- matrix(readBin("x", "double", file.size("x") / 8), size[1])
y <- matrix(readBin("y", "double", file.size("y") / 8), size[1])
starts <- scan("starts", quiet = TRUE)
timing <- system.time(pips <- sapply(seq_along(starts), function(gene) {
  susie(x[, starts[gene] + 1:size[2]], y[, gene], L = 10, intercept = FALSE)$pip
}))
writeBin(c(timing[[1]] + timing[[2]], pips), "pips")
"""


@dataclass(frozen=True)
class FineMappingRun:
    """One method's result on one replicate. A measure that the method lacks is None.

    Attributes:
        scores: The evidence that each variant is causal, shape (n_genes, window_size).
        cpu_seconds: The CPU time for all genes.
        coverage: The proportion of credible sets that contain a causal variant.
        convergence_rate: The proportion of genes whose chains converged, or 0 if the prior's
            did not.
    """

    scores: np.ndarray
    cpu_seconds: float | None = None
    coverage: float | None = None
    convergence_rate: float | None = None


def _run_eqtel(genes: SimulatedGenes) -> FineMappingRun:
    start = time.process_time()
    model, gene_results = genes.fit_model(SERIAL_RUNNER)
    cpu_seconds = time.process_time() - start
    is_covered = []
    for is_causal, (_, credible_sets) in zip(genes.causal, gene_results, strict=True):
        is_covered += [is_causal[members].any() for members, _ in credible_sets]
    posteriors = [posterior for posterior, _ in gene_results]
    convergence_rate = np.mean([posterior.converged for posterior in posteriors])
    return FineMappingRun(
        scores=np.array([posterior.pip for posterior in posteriors]),
        cpu_seconds=cpu_seconds,
        coverage=np.mean(is_covered),
        convergence_rate=convergence_rate if model.weights.converged else 0.0,
    )


def _run_susie(genes: SimulatedGenes) -> FineMappingRun:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        genes.x.astype(float).tofile(directory / "x")
        genes.y.tofile(directory / "y")
        np.savetxt(directory / "starts", genes.starts, "%d")
        (directory / "fit.R").write_text(_SUSIE_SCRIPT)
        command = ["Rscript", "fit.R", str(genes.x.shape[1]), str(genes.window_size)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(command, cwd=directory, check=True, env=environment)
        output = np.fromfile(directory / "pips")
    return FineMappingRun(output[1:].reshape(genes.causal.shape), cpu_seconds=output[0])


def _run_baselines(genes: SimulatedGenes) -> dict[str, FineMappingRun]:
    """Score every variant by its lasso coefficient, and each top variant by its correlation."""
    lasso_scores, top_scores = np.zeros((2, *genes.causal.shape))
    for gene, regression in enumerate(genes.iterate_regressions(range(len(genes.causal)))):
        penalty = 2.5 / len(regression.y) ** 1.5
        _, coefficients, _ = lasso_path(regression.x.T, regression.y, alphas=[penalty], tol=1e-3)
        lasso_scores[gene] = np.abs(coefficients[:, 0])
        correlations = np.abs(regression.x @ regression.y)
        top_scores[gene, correlations.argmax()] = correlations.max()
    return {"Lasso": FineMappingRun(lasso_scores), "Top variant": FineMappingRun(top_scores)}


def _compute_max_recall(scores: np.ndarray, is_causal: np.ndarray) -> float:
    return is_causal[scores > 0].sum() / is_causal.sum()


def _print_method(
    name: str, runs: list[FineMappingRun], scores: np.ndarray, is_causal: np.ndarray
) -> None:
    if _compute_max_recall(scores, is_causal) >= REPORTED_RECALL:
        cells = [f"{compute_precision_at_recall(scores, is_causal, REPORTED_RECALL):.0%}"]
    else:
        cells = ["recall not reached"]
    if runs[0].cpu_seconds is not None:
        cells.append(f"{np.mean([run.cpu_seconds for run in runs]) / N_GENES:.3f}")
    if runs[0].coverage is not None:
        cells.append(f"{np.mean([run.coverage for run in runs]):.1%}")
        cells.append(f"{np.mean([run.convergence_rate for run in runs]):.1%}")
    print_row(name, *cells)


def _plot_comparison(scores_by_method: dict[str, np.ndarray], is_causal: np.ndarray) -> go.Figure:
    """Plot every method's precision-recall curve, and the calibration of eQTeL's PIPs."""
    figure = make_subplots(1, 2, subplot_titles=["Precision by recall", "Calibration of eQTeL"])
    for name, scores in scores_by_method.items():
        max_recall = _compute_max_recall(scores, is_causal)
        recalls = _PLOTTED_RECALLS[max_recall > _PLOTTED_RECALLS]
        figure.add_scatter(
            x=recalls,
            y=compute_precision_at_recall(scores, is_causal, recalls),
            name=name,
            mode="lines",
            line={"dash": "solid" if name.startswith("eQTeL") else "dot"},
        )
    # eQTeL's curves are the first traces, so they have the first colours.
    eqtel_names = [name for name in scores_by_method if name.startswith("eQTeL")]
    for name, color in zip(eqtel_names, figure.layout.template.layout.colorway, strict=False):
        pips = scores_by_method[name].ravel()
        bins = np.digitize(pips, _PIP_BIN_EDGES)
        bin_sizes = np.bincount(bins)
        figure.add_scatter(
            x=np.bincount(bins, pips) / bin_sizes,
            y=np.bincount(bins, is_causal.ravel()) / bin_sizes,
            name=name,
            showlegend=False,
            line_color=color,
            row=1,
            col=2,
        )
    figure.add_scatter(
        x=[0, 1], y=[0, 1], mode="lines", line_color="grey", showlegend=False, row=1, col=2
    )
    return figure.update_layout(
        width=1000,
        height=420,
        margin={"t": 40, "b": 40},
        xaxis_title="Recall",
        yaxis_title="Precision",
        xaxis2_title="Posterior inclusion probability",
        yaxis2_title="Proportion causal",
    )


def _save_figure(figure: go.Figure, path: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.set_content(figure.to_html())
        page.locator(".js-plotly-plot").screenshot(path=path)


def _read_common_dosages() -> np.ndarray:
    """Return the GEUVADIS dosages on chromosome 22 of the variants with a MAF of at least 0.15."""
    _, _, dosages = read_bed(get_test_data_directory() / "geuvadis-chr22/1000G_eur_chr22")
    dosages = dosages[:, :N_SAMPLES]
    return dosages[np.abs(dosages.mean(axis=1) / 2 - 0.5) <= 0.35]


def main(figure_path: str = "docs/eqtel.png") -> None:
    """Print one row per method, and save the figure.

    Args:
        figure_path: The PNG file to write.
    """
    dosages = _read_common_dosages()
    warm_up_genes = SimulatedGenes.simulate(np.random.default_rng(0), dosages, 5, 100, 1)
    warm_up_genes.fit_model()  # compiles the kernels

    runs_by_method, causal_masks = defaultdict(list), []
    for seed in range(N_REPLICATES):
        for shift in FEATURE_SHIFTS:  # with one seed, only the features differ
            rng = np.random.default_rng(seed)
            genes = SimulatedGenes.simulate(rng, dosages, N_GENES, WINDOW_SIZE, shift)
            runs_by_method[f"eQTeL, shift {shift}"].append(_run_eqtel(genes))
        runs_by_method["susieR"].append(_run_susie(genes))
        for name, run in _run_baselines(genes).items():
            runs_by_method[name].append(run)
        causal_masks.append(genes.causal)

    is_causal, scores_by_method = np.concatenate(causal_masks), {}
    print_row(
        "Method",
        f"Precision at {REPORTED_RECALL:.0%} recall",
        "CPU seconds per gene",
        "Credible set coverage",
        "Converged",
    )
    for name, runs in runs_by_method.items():
        scores_by_method[name] = np.concatenate([run.scores for run in runs])
        _print_method(name, runs, scores_by_method[name], is_causal)
    _save_figure(_plot_comparison(scores_by_method, is_causal), figure_path)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
