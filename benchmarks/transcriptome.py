"""Time eQTeL on a whole simulated transcriptome, in which every gene has a causal variant."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import warehouse
from benchmarks.datasets import ensure_cohort
from benchmarks.harness import BenchmarkWorkspace
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import create_chunk_rng
from testing.studies.cohorts import read_bed

N_SAMPLES = 313
N_ANNOTATIONS = 7
GENE_SPACING = 20  # variants
WINDOW_KB = 437  # variants are 1 kb apart, so a gene's cis window has 874
_COUNTS_QUERY = """
    SELECT (SELECT count(*) FROM eqtls), count(*), count_if(converged) FROM eqtel_genes
"""


def _read_variant_intervals(prefix: Path) -> pd.DataFrame:
    """Return the `chrom`, `start` and `end` of each variant, in BED coordinates."""
    intervals = pd.read_csv(f"{prefix}.bim", sep="\t", usecols=[0, 3], names=["chrom", "end"])
    intervals.insert(1, "start", intervals["end"] - 1)
    return intervals


def _simulate_expression(rng: np.random.Generator, causal_dosages: np.ndarray) -> pd.DataFrame:
    """Return a table of genes by samples, given dosages of shape (n_genes, n_samples)."""
    genetic_values = 0.5 * causal_dosages / causal_dosages.std(axis=1, keepdims=True).clip(0.3)
    values = genetic_values + rng.normal(size=genetic_values.shape)
    return pd.DataFrame(values).add_prefix("s").round(3)


def _create_workspace(n_genes: int) -> BenchmarkWorkspace:
    prefix = ensure_cohort(N_SAMPLES, GENE_SPACING * n_genes)
    variants = _read_variant_intervals(prefix)
    rng = create_chunk_rng(1, "expression")
    causal_indices = GENE_SPACING * np.arange(n_genes) + rng.integers(GENE_SPACING, size=n_genes)
    _, _, dosages = read_bed(prefix)
    expression = _simulate_expression(rng, dosages[causal_indices])
    genes = variants[::GENE_SPACING].reset_index(drop=True)
    genes["gene"] = [f"G{index}" for index in range(n_genes)]

    workspace = BenchmarkWorkspace()
    genes.join(expression).to_csv(workspace.root / "expression.bed", sep="\t", index=False)
    peak_probabilities = np.where(variants.index.isin(causal_indices), 0.3, 0.05)
    annotation_names = [f"track{index}.bed" for index in range(N_ANNOTATIONS)]
    for name in annotation_names:
        peaks = variants[rng.random(len(variants)) < peak_probabilities]
        peaks.to_csv(workspace.root / name, sep="\t", header=False, index=False)
    settings = {
        "expression": "../expression.bed",
        "annotations": [f"../{name}" for name in annotation_names],
        "window_kb": WINDOW_KB,
    }
    workspace.edit_study(genotypes=f"{prefix}.bed", eqtel=settings)
    return workspace


def main(n_genes: int = 20_000) -> None:
    """Print the numbers of tests and fine-mapped genes, and the refresh's time and memory.

    Args:
        n_genes: The number of genes.
    """
    workspace = _create_workspace(n_genes)
    timing = workspace.time_command("refresh")
    with warehouse.connect(workspace.root) as connection:
        counts = connection.sql(_COUNTS_QUERY).fetchall()[0]
    print_header("Genes", "Tests", "Fine-mapped", "Converged", "Whole refresh", "Peak GB")
    count_cells = [f"{count:,}" for count in (n_genes, *counts)]
    print_row(*count_cells, f"{timing.seconds / 60:.0f} min", f"{timing.peak_gb:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
