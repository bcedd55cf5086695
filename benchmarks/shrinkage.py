"""Compare shrinkage score weights with LDpred2-auto, on simulated traits and real LD.

The samples are mosaics of the 1000 Genomes Europeans on chromosome 22. `RSCRIPT` names an Rscript
that has bigsnpr. Both programs start from summary statistics and the reference's genotypes.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import get_test_data_directory
from benchmarks.reporting import print_header, print_row
from compute.calls import Calls
from compute.core.arrays import DosageArray, FloatArray
from compute.core.chunks import Runner
from compute.genotypes.blocks import InMemoryGenotypes
from compute.ld.correlation import LdReference
from compute.polygenic.scores import ClumpAndThreshold
from compute.polygenic.shrinkage import fit_genotype_weights, fit_summary_weights
from compute.simulation.genotypes import simulate_trait
from compute.stats.pvalues import z_to_neglog10p
from pipelines.demo.plink_writer import write_bed
from testing.simulations.sparse import read_european_genotypes, simulate_mosaics

TRAINING_SIZE, REFERENCE_SIZE, TEST_SIZE = 10_000, 2000, 2000
SCENARIOS = [(20, 0.1), (200, 0.1), (200, 0.3), (2000, 0.1), (2000, 0.3)]  # causal variants, h2

# The settings of bigsnpr's tutorial, but with 4 short chains instead of 30, for speed.
_LDPRED2_SCRIPT = """
suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)
cores <- as.integer(commandArgs(TRUE)[1])
snps <- snp_attach(snp_readBed("reference.bed"))
clock <- function(timing) c(timing[["elapsed"]], sum(timing[-3]))
ld_time <- clock(system.time({
  ld <- snp_cor(snps$genotypes, infos.pos = snps$map$physical.pos, size = 2000, ncores = cores)
  ld_scores <- Matrix::colSums(ld^2)
  ld <- as_SFBM(ld, compact = TRUE)
}))
set.seed(1)
for (file in Sys.glob("sumstats_*.tsv")) {
  stats <- read.delim(file)
  fit_time <- clock(system.time({
    h2 <- snp_ldsc(ld_scores, nrow(stats), (stats$beta / stats$beta_se)^2, stats$n_eff,
                   blocks = NULL)[["h2"]]
    chains <- snp_ldpred2_auto(ld, stats, h2_init = max(h2, 0.01),
                               vec_p_init = seq_log(1e-4, 0.2, 4), burn_in = 200, num_iter = 100,
                               allow_jump_sign = FALSE, shrink_corr = 0.95, ncores = 1)
    ranges <- sapply(chains, function(chain) diff(range(chain$corr_est)))
    kept <- which(ranges > 0.95 * quantile(ranges, 0.95, na.rm = TRUE))
    weights <- rowMeans(sapply(chains[kept], function(chain) chain$beta_est))
  }))
  writeLines(format(c(ld_time + fit_time, weights)), sub("sumstats", "weights", file))
}
"""


def _scan_trait(dosages: DosageArray, trait: FloatArray) -> pd.DataFrame:
    """Return the least-squares statistics of each variant, with LDpred2's column names."""
    centred = (trait - trait.mean()).astype(np.float32)
    squares = np.vecdot(dosages, dosages) - dosages.sum(axis=1) ** 2 / len(trait)
    beta = dosages @ centred / squares
    se = np.sqrt((centred @ centred / squares - beta**2) / (len(trait) - 2))
    return pd.DataFrame({"beta": beta, "beta_se": se, "n_eff": len(trait)}, dtype=float)


def _run_ldpred2(
    variants: pd.DataFrame, reference: DosageArray, scans: list[pd.DataFrame], cores: int
) -> list[FloatArray]:
    """Return, for each of `scans`, the wall time and the CPU time followed by the weights."""
    with tempfile.TemporaryDirectory() as directory:
        sample_ids = [f"s{index}" for index in range(reference.shape[1])]
        write_bed(Path(directory, "reference"), variants, sample_ids, [reference])
        for index, scan in enumerate(scans):
            scan.to_csv(Path(directory, f"sumstats_{index}.tsv"), sep="\t", index=False)
        Path(directory, "fit.R").write_text(_LDPRED2_SCRIPT)
        command = [os.environ.get("RSCRIPT", "Rscript"), "fit.R", str(cores)]
        subprocess.run(command, cwd=directory, check=True)
        return [np.loadtxt(Path(directory, f"weights_{index}.tsv")) for index in range(len(scans))]


def main() -> None:
    """Print each method's squared correlation with the genetic values of held-out samples."""
    rng, runner = np.random.default_rng(1), Runner()
    variants, founders = read_european_genotypes(get_test_data_directory(), min_maf=0.01)
    dosages = simulate_mosaics(rng, founders, TRAINING_SIZE + REFERENCE_SIZE + TEST_SIZE)
    training, reference, test = np.hsplit(dosages, [TRAINING_SIZE, TRAINING_SIZE + REFERENCE_SIZE])
    traits = [
        simulate_trait(rng, dosages[rng.choice(len(dosages), count, replace=False)], h2)
        for count, h2 in SCENARIOS
    ]
    scans = [_scan_trait(training, trait[:TRAINING_SIZE]) for trait, _ in traits]
    peer_results = _run_ldpred2(variants, reference, scans, runner.threads)
    ld = LdReference(InMemoryGenotypes(Calls.from_dosages(reference)), np.arange(REFERENCE_SIZE))
    source = InMemoryGenotypes(Calls.from_dosages(training))
    clumping = ClumpAndThreshold(ld, variants["pos"].to_numpy())
    indices, no_samples = np.arange(len(dosages)), [np.empty(0, int)]
    print_header(
        *("Causal variants", "h2", "Best C+T", "LDpred2-auto", "From statistics", "From genotypes"),
        *("Seconds", "LDpred2's seconds", "Ratio of CPU times"),
    )
    for scenario, (trait, genetic), scan, peer in zip(
        SCENARIOS, traits, scans, peer_results, strict=True
    ):
        (joint,) = fit_genotype_weights(
            *(source, indices, trait[:TRAINING_SIZE], np.empty((TRAINING_SIZE, 0)), no_samples),
            holds_out_scored=False,
            seed=1,
            runner=runner,
        )
        z, sd = (scan["beta"] / scan["beta_se"]).to_numpy(), reference.std(axis=1)
        start, cpu_start = time.perf_counter(), time.process_time()
        summary = fit_summary_weights(
            ld, 0 * indices, z, scan["n_eff"].to_numpy(), sd, seed=1, runner=runner
        )
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        (clumped,) = clumping.select_weights(
            scan["beta"].to_numpy()[None], z_to_neglog10p(z)[None], no_samples, runner
        )
        scores = [each.values.T @ test[each.variants] for each in (clumped, summary, joint)]
        scores.insert(1, peer[None, 2:] @ test)
        accuracies = [
            max(np.corrcoef(row, genetic[-TEST_SIZE:])[0, 1] ** 2 for row in rows if row.any())
            for rows in scores
        ]
        print_row(
            *map(str, scenario),
            *(f"{accuracy:.3f}" for accuracy in accuracies),
            *(f"{value:.1f}" for value in (seconds, peer[0], peer[1] / cpu_seconds)),
        )


if __name__ == "__main__":
    main()
