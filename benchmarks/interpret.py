"""Benchmark the interpretation of loci.

`networks` times co-expression networks against R's WGCNA, `loci` times enrichment in Reactome, and
`calibration` measures the enrichment tests' type I error and power.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import warehouse
from benchmarks.datasets import get_test_data_directory
from benchmarks.harness import BenchmarkWorkspace, run_selected
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import create_chunk_rng
from testing.oracles.wgcna import run_wgcna
from testing.simulations.interpret import ReactomePathways

SOFT_THRESHOLD_POWER = 6
MAX_WGCNA_GENES = 10_000
N_LOCI = 100  # in each run of the calibration
_POSITION_BITS = 42  # a genomic position holds its chromosome's index above these bits


def _simulate_expression(n_genes: int, n_samples: int = 150) -> np.ndarray:
    """Simulate modules of decreasing size, shape (n_genes, n_samples)."""
    rng = create_chunk_rng(1, "modules", n_genes)
    modules = rng.geometric(0.08, n_genes)
    loadings = rng.uniform(-0.4, 1.5, (n_genes, 1)).clip(0)
    factors = rng.normal(size=(modules.max() + 1, n_samples))
    return loadings * factors[modules] + rng.normal(size=(n_genes, n_samples))


def _report_network(expression: np.ndarray) -> None:
    expression = expression.round(4)
    workspace = BenchmarkWorkspace(title="Network")
    table = pd.DataFrame(expression).rename("G{:05}".format).add_prefix("S")
    table.to_csv(workspace.root / "expression.csv")
    settings = {"expression": "../expression.csv", "power": SOFT_THRESHOLD_POWER}
    timing = workspace.time_section("interpret", {"coexpression": settings})
    net_seconds = timing.seconds - workspace.measure_fixed_cost().seconds

    wgcna_cells, agreement_cell = ["", ""], ""
    if len(expression) <= MAX_WGCNA_GENES:
        with warehouse.connect(workspace.root) as connection:
            genes = connection.sql("SELECT module FROM coexpression_genes ORDER BY gene").df()
        reference = run_wgcna(expression, SOFT_THRESHOLD_POWER)
        (wgcna_seconds,) = reference["seconds"]
        ratios = f"{wgcna_seconds / net_seconds:.1f}x; {wgcna_seconds / timing.seconds:.1f}x"
        wgcna_cells = [f"{wgcna_seconds:.1f}", ratios]
        agreement_cell = f"{adjusted_rand_score(genes['module'], reference['merged']):.3f}"
    print_row(
        f"{len(expression):,}",
        f"{net_seconds:.1f}",
        *wgcna_cells,
        f"{timing.peak_gb:.2f}",
        agreement_cell,
    )


def time_networks() -> None:
    """Print the time to find co-expression modules, and their agreement with WGCNA's."""
    ratios = "Ratios: scan; from the file"
    print_header("Genes", "Interloci", "WGCNA", ratios, "Peak GB", "Adjusted Rand index")
    yeast_path = get_test_data_directory() / "coexpression/smith2008_glucose.tsv.gz"
    _report_network(pd.read_csv(yeast_path, sep="\t").select_dtypes("number").to_numpy())
    for n_genes in (10_000, 20_000):
        _report_network(_simulate_expression(n_genes))


def time_enrichment(n_variants: int = 10**6) -> None:
    """Print the time to interpret the loci of imported summary statistics without LD.

    Args:
        n_variants: The number of random positions in the summary statistics.
    """
    data_directory = get_test_data_directory()
    pathways, rng = ReactomePathways.read(data_directory), create_chunk_rng(1, "loci")
    positions = np.unique(pathways.draw_positions(rng, n_variants))
    variants = pd.DataFrame(
        {
            "chrom": pathways.genes["chrom"].unique()[positions >> _POSITION_BITS],
            "pos": 1 + positions % 2**_POSITION_BITS,
            "effect_allele": "A",
            "other_allele": "G",
        }
    )
    print_header("Job", "Time", "Memory")
    for n_loci in (100, 1000):
        z_scores = rng.normal(size=len(variants))
        z_scores[rng.choice(len(z_scores), n_loci)] = 9
        workspace = BenchmarkWorkspace(
            genes=str(data_directory / "annotation/ensembl_genes.grch37.tsv.gz"),
            sumstats=[{"trait": "t", "file": "../sumstats.tsv"}],
        )
        sumstats = variants.assign(beta=z_scores, se=1)
        sumstats.to_csv(workspace.root / "sumstats.tsv", sep="\t", index=False)
        settings = {"gene_sets": str(data_directory / "annotation/ReactomePathways.gmt.gz")}
        timing = workspace.time_section("interpret", settings)
        print_row(
            f"{n_loci:,} loci, whole refresh", f"{timing.seconds:.1f} s", f"{timing.peak_gb:.2f} GB"
        )


def measure_calibration(null_run_count: int = 200, power_run_count: int = 50) -> None:
    """Print the enrichment tests' rejection rates for random loci, then for loci in one pathway.

    Args:
        null_run_count: The number of sets of random loci.
        power_run_count: The number of sets for each number of loci in the pathway.
    """
    pathways = ReactomePathways.read(get_test_data_directory())
    rng = create_chunk_rng(1, "calibration")
    bonferroni_neglog10p = np.log10(20 * len(pathways.names))  # 0.05 over the number of sets

    null_runs = [
        pathways.compute_enrichment(rng, pathways.draw_positions(rng, N_LOCI))
        for _ in range(null_run_count)
    ]
    print_header("Test", "p < 0.05", "p < 0.001", "Family-wise error rate after Bonferroni")
    for label, column in {"Locus-based": "neglog10p", "Fisher's exact": "fisher"}.items():
        neglog10p = np.array([run[column] for run in null_runs])
        rates = (
            np.mean(neglog10p > -np.log10(0.05)),
            np.mean(neglog10p > 3),
            np.mean(neglog10p.max(axis=1) > bonferroni_neglog10p),
        )
        print_row(label, *(f"{rate:.2%}" for rate in rates))

    set_index = pathways.names.index("Muscle contraction")
    member_positions = pathways.gene_map.first_positions[
        pathways.gene_sets[:, [set_index]].nonzero()[0]
    ]
    for member_count in (5, 10, 15):
        is_detected = []
        for _ in range(power_run_count):
            positions = np.append(
                rng.choice(member_positions, member_count),
                pathways.draw_positions(rng, N_LOCI - member_count),
            )
            tests = pathways.compute_enrichment(rng, positions)
            is_detected.append(tests["neglog10p"][set_index] > bonferroni_neglog10p)
        print_row(f"{member_count} of {N_LOCI} loci in one pathway", f"{np.mean(is_detected):.0%}")


if __name__ == "__main__":
    run_selected(
        {"networks": time_networks, "loci": time_enrichment, "calibration": measure_calibration}
    )
