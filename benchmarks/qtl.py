"""Time the QTL scans with permutations against R/qtl2 and R/qtl, on the same cores.

`QTL2_RSCRIPT` and `QTL_RSCRIPT` name an `Rscript` that has each package. R/qtl reads the file for
both. A peer's scan time is measured inside R, from its genotype probabilities to its
permutations.
"""

import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import warehouse
from benchmarks.harness import BenchmarkWorkspace, run_selected, time_command
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import count_available_cores
from testing.simulations.crosses import simulate_cross, write_rqtl_file

_READ_CROSS = """
suppressMessages(library(qtl))
cross <- read.cross("csv", file = "cross.csv", estimate.map = FALSE)
start <- proc.time()[[3]]
"""
_WRITE_RESULTS = 'cat(proc.time()[[3]] - start, max_lod, threshold, file = "results.txt")'
_GENOME_SCAN = """
library(qtl2)
cross <- convert2cross2(cross)
start <- proc.time()[[3]]
probs <- calc_genoprob(cross, insert_pseudomarkers(cross$gmap, 1), cores = {cores})
kinship <- {kinship}
trait <- cross$pheno[, "y", drop = FALSE]
age <- {covariate}
max_lod <- max(unclass(scan1(probs, trait, kinship, age, cores = {cores})))
maxima <- scan1perm(probs, trait, kinship, age, n_perm = {permutations}, cores = {cores})
threshold <- summary(maxima)[1]
"""
# R/qtl's batch permutations run in one process; `n.cluster` splits them over the cores.
_PAIR_SCAN = """
cross <- calc.genoprob(cross, step = {step_cm})
max_lod <- max(scantwo(cross, method = "hk", verbose = FALSE)$lod)
maxima <- scantwo(
  cross, method = "hk", n.perm = {permutations}, n.cluster = {cores}, verbose = FALSE
)
threshold <- summary(maxima, alpha = 0.05)$full[1]
"""


@dataclass(frozen=True)
class QtlCase:
    """One comparison, on a simulated F2 with a marker every 5 cM and one QTL.

    Attributes:
        label: The row's name.
        sample_count: The size of the cross.
        chromosome_count: The number of its 80 cM chromosomes.
        section: Interloci's `qtl` section.
        peer: The environment variable that names the peer's `Rscript`.
        script: The peer's scan.
        has_covariate: Whether the scan adjusts for age.
        results_sql: Gives Interloci's highest LOD score and its 5% threshold.
    """

    label: str
    sample_count: int
    chromosome_count: int
    section: dict[str, object]
    peer: str
    script: str
    has_covariate: bool = False
    results_sql: str = "SELECT max(lod), max(threshold) FROM qtl_lod, qtl_scans"


def _define_genome_scan(
    model: str, sample_count: int, chromosome_count: int, *, has_covariate: bool = False
) -> QtlCase:
    script = _GENOME_SCAN.format(
        kinship='calc_kinship(probs, "loco")' if model == "mixed" else "NULL",
        covariate='cross$pheno[, "age", drop = FALSE]' if has_covariate else "NULL",
        permutations=1000,
        cores=count_available_cores(),
    )
    label = (
        f"Genome scan, {model}{' with a covariate' * has_covariate}, 1,000 permutations (R/qtl2)"
    )
    section: dict[str, object] = {"model": model}
    return QtlCase(
        label, sample_count, chromosome_count, section, "QTL2_RSCRIPT", script, has_covariate
    )


def _define_pair_scan(step_cm: float) -> QtlCase:
    return QtlCase(
        f"Two-QTL scan, {step_cm} cM, 100 permutations (R/qtl)",
        250,
        19,
        {"model": "linear", "step_cm": step_cm, "permutations": 100, "pairs": True},
        "QTL_RSCRIPT",
        _PAIR_SCAN.format(step_cm=step_cm, permutations=100, cores=count_available_cores()),
        results_sql="SELECT max(lod_full), max(threshold_full) FROM qtl_pairs, qtl_pair_scans",
    )


def report_case(case: QtlCase) -> None:
    """Print both programs' times for the scan and from the file, and their results.

    Args:
        case: The cross and the scan.
    """
    rng = np.random.default_rng(1)
    cross = simulate_cross(
        rng,
        "f2",
        case.sample_count,
        chromosome_count=case.chromosome_count,
        spacing_cm=5,
        missing=0.05,
    )
    genetic_values = 0.4 * np.nan_to_num(cross.chromosomes[0].dosages[8], nan=1)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        trait = genetic_values + rng.normal(size=case.sample_count)
        ages = rng.uniform(8, 20, case.sample_count).round(1)
        write_rqtl_file(directory / "cross.csv", cross, {"y": trait, "age": ages})
        (directory / "scan.R").write_text(_READ_CROSS + case.script + _WRITE_RESULTS)
        peer_total = time_command(os.environ.get(case.peer, "Rscript"), "scan.R", cwd=directory)
        peer_scan, *peer_results = np.loadtxt(directory / "results.txt")

        cross_file = {"file": str(directory / "cross.csv"), "format": "rqtl"}
        study = {"genotypes": cross_file, "phenotypes": cross_file | {"columns": ["y"]}}
        if case.has_covariate:
            study["covariates"] = cross_file | {"columns": ["age"]}
        workspace = BenchmarkWorkspace(**study)
        warm = workspace.time_warm_section("qtl", case.section)
        scan_seconds = warm.seconds - workspace.measure_fixed_cost().seconds
        total = BenchmarkWorkspace(**study, qtl=case.section).time_command("refresh")
        with warehouse.connect(workspace.root) as connection:
            (results,) = connection.execute(case.results_sql).fetchall()
    print_row(
        f"{case.label}, {case.sample_count} mice, {case.chromosome_count} chromosomes",
        f"{scan_seconds:.2f} / {peer_scan:.1f}",
        f"{peer_scan / scan_seconds:.1f}",
        f"{total.seconds:.1f} / {peer_total.seconds:.1f}",
        f"{peer_total.seconds / total.seconds:.1f}",
        *(f"{own:.2f} / {peer:.2f}" for own, peer in zip(results, peer_results, strict=True)),
    )


def main() -> None:
    """Print one row per case. Each cell has Interloci's value and then the peer's."""
    print_header("Job", "Scan, s", "Ratio", "From the file, s", "Ratio", "Top LOD", "Threshold")
    cases = {
        "linear": _define_genome_scan("linear", 500, 19),
        "covariate": _define_genome_scan("linear", 500, 19, has_covariate=True),
        "mixed": _define_genome_scan("mixed", 250, 19),
        "pairs": _define_pair_scan(2.5),
    }
    run_selected({name: partial(report_case, case) for name, case in cases.items()})


if __name__ == "__main__":
    main()
