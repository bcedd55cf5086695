"""Fine-mapping and colocalisation of simulated traits on real LD, beside susieR and coloc.

The samples are mosaics of the 1000 Genomes Europeans on chromosome 22. `RSCRIPT` names an Rscript
that has susieR and coloc.
"""

import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.datasets import get_test_data_directory
from benchmarks.harness import run_selected
from benchmarks.reporting import print_header, print_row
from compute.calls import Calls
from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.finemap.colocalisation import Signal, colocalise_signals
from compute.finemap.locus import CredibleSet, LocusGenotypes, finemap_locus
from compute.finemap.mismatch import find_reference_mismatch
from compute.mixed.models import fit_nulls
from compute.sparse.single_effects import SingleEffects
from testing.simulations.sparse import read_european_genotypes, simulate_mosaics

LOCUS_SIZE, SAMPLE_SIZE, REFERENCE_SIZE = 1000, 5000, 500
SIGNIFICANT_Z = 5.45

# susieR gets its faster route from genotypes: the sufficient statistics, with BLAS.
_PEER_SCRIPT = """
suppressMessages({library(susieR); library(coloc)})
for (file in Sys.glob("locus_*.bin")) {
  data <- matrix(readBin(file, "double", 1e8, size = 4), as.integer(commandArgs(TRUE)[1]))
  fits <- lapply(1:2, function(trait) {
    prepared <- system.time({
      x <- data[, -(1:2)]
      x <- x - rep(colMeans(x), each = nrow(x))
      colnames(x) <- seq_len(ncol(x))
      y <- data[, trait] - mean(data[, trait])
      gram <- crossprod(x)
    })
    fitted <- system.time(fit <- susie_suff_stat(gram, drop(crossprod(x, y)), sum(y^2), length(y)))
    c(fit, list(seconds = c(sum(prepared[1:2]), sum(fitted[1:2]))))
  })
  pairs <- coloc.susie(structure(fits[[1]], class = "susie"), structure(fits[[2]], class = "susie"))
  h4 <- if (is.null(pairs$summary)) NaN else max(pairs$summary$PP.H4.abf)
  values <- c(fits[[1]]$seconds + fits[[2]]$seconds, h4, fits[[1]]$pip, fits[[2]]$pip)
  writeBin(unname(values), sub("locus", "result", file))
}
"""


@cache
def _read_founders() -> DosageArray:
    return read_european_genotypes(get_test_data_directory(), min_maf=0.02)[1]


def _iter_founders(rng: np.random.Generator, count: int) -> Iterator[DosageArray]:
    for start in rng.integers(len(_read_founders()) - LOCUS_SIZE, size=count):
        yield _read_founders()[start : start + LOCUS_SIZE]


def _simulate_trait(rng: np.random.Generator, dosages: DosageArray, causal: IntArray) -> FloatArray:
    """Return a trait whose causal variants have expected z-scores of 5 to 15 in magnitude."""
    z = rng.uniform(5, 15, len(causal)) * rng.choice([-1, 1], len(causal))
    effects = z / (dosages[causal].std(axis=1) * np.sqrt(dosages.shape[1]))
    return effects @ dosages[causal] + rng.normal(size=dosages.shape[1])


def _build_locus(calls: Calls, trait: FloatArray, *, is_binary: bool = False) -> LocusGenotypes:
    models = fit_nulls(trait[:, None], binary=[0] if is_binary else [])
    return LocusGenotypes(calls, models.fitted[0].build_null_model(0))


def _compute_z(locus: LocusGenotypes) -> FloatArray:
    model = locus.null_model
    variance = 1 if model.outcome.is_binary else model.rss / model.outcome.df
    return locus.compute_scores(model.residuals) / np.sqrt(variance)


def _find_best_h4(fits: list[tuple[SingleEffects, list[CredibleSet]]]) -> float:
    first, second = (
        [Signal(effects.log_bfs[each.effect], np.sign(effects.z[each.effect])) for each in sets]
        for effects, sets in fits
    )
    alignment = np.arange(LOCUS_SIZE), np.ones(LOCUS_SIZE)
    comparisons = [colocalise_signals(a, b, *alignment) for a in first for b in second]
    return max((each.pp_h4 for each in comparisons if each), default=np.nan)


def compare_with_peers(locus_count: int = 16) -> None:
    """Print the agreement with susieR and coloc, and the CPU times, over `locus_count` loci."""
    rng, results, seconds = np.random.default_rng(1), [], []
    with tempfile.TemporaryDirectory() as directory:
        for index, founders in enumerate(_iter_founders(rng, locus_count)):
            dosages = simulate_mosaics(rng, founders, SAMPLE_SIZE)
            causal = rng.choice(LOCUS_SIZE, 3, replace=False)
            second_causal = [causal[0] if index % 2 else abs(causal[0] - 2), causal[2]]
            traits = [
                _simulate_trait(rng, dosages, np.array(c)) for c in (causal[:2], second_causal)
            ]
            np.vstack([*traits, dosages]).astype(np.float32).tofile(
                f"{directory}/locus_{index}.bin"
            )
            calls, start = Calls.from_dosages(dosages), time.process_time()
            fits = [finemap_locus(_build_locus(calls, trait)) for trait in traits]
            seconds.append(time.process_time() - start)
            results.append([_find_best_h4(fits), *fits[0][0].pips, *fits[1][0].pips])
        Path(directory, "fit.R").write_text(_PEER_SCRIPT)
        command = [os.environ.get("RSCRIPT", "Rscript"), "fit.R", str(SAMPLE_SIZE)]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        peer = np.array([np.fromfile(f"{directory}/result_{i}.bin") for i in range(locus_count)])
    differences = np.abs(np.array(results) - peer[:, 2:])
    correlation = np.corrcoef(np.array(results)[:, 1:].ravel(), peer[:, 3:].ravel())[0, 1]
    own_seconds = np.mean(seconds[1:]) / 2  # the first locus loads the kernels
    ld_seconds, fit_seconds = peer[1:, :2].mean(axis=0) / 2
    print_header("Measure", "Value")
    print_row("Correlation of PIPs with susieR's", f"{correlation:.5f}")
    print_row("Largest difference in a PIP", f"{differences[:, 1:].max():.4f}")
    print_row("Largest difference from coloc.susie's H4", f"{np.nanmax(differences[:, 0]):.4f}")
    print_row("CPU seconds per locus, from genotypes", f"{own_seconds:.3f}")
    print_row("susieR's: LD + fit", f"{ld_seconds:.3f} + {fit_seconds:.3f}")
    print_row("Ratio", f"{(ld_seconds + fit_seconds) / own_seconds:.1f}")


def _simulate_references(
    rng: np.random.Generator, founders: DosageArray
) -> dict[str, tuple[DosageArray, FloatArray]]:
    """Return each kind of reference, with the sign by which it misreads each z-score."""
    matched, signs = simulate_mosaics(rng, founders, REFERENCE_SIZE), np.ones(LOCUS_SIZE)
    bottleneck = founders[:, rng.choice(founders.shape[1], 25, replace=False)]
    return {
        "Matched reference": (matched, signs),
        "Reference from 25 founders": (simulate_mosaics(rng, bottleneck, REFERENCE_SIZE), signs),
        "1% of alleles swapped": (matched, np.where(rng.random(LOCUS_SIZE) < 0.01, -1.0, 1.0)),
    }


def measure_coverage(locus_count: int = 50, trait_count: int = 6) -> None:
    """Print the coverage of credible sets, for `trait_count` traits at `locus_count` loci."""
    rng, counts = np.random.default_rng(2), dict[str, Counter[str]]()

    def count_sets(label: str, sets: list[CredibleSet], causal: IntArray, reason: object) -> None:
        covering = sum(np.isin(causal, each.variants).any() for each in sets)
        tally = counts.setdefault(label, Counter())
        tally.update(loci=1, withheld=bool(reason), all_sets=len(sets), all_covering=covering)
        if not reason:
            tally.update(sets=len(sets), covering=covering)

    for founders in _iter_founders(rng, locus_count):
        dosages = simulate_mosaics(rng, founders, SAMPLE_SIZE)
        calls, references = Calls.from_dosages(dosages), _simulate_references(rng, founders)
        for index in range(trait_count):
            causal = rng.choice(LOCUS_SIZE, 1 + index % 3, replace=False)
            trait = _simulate_trait(rng, dosages, causal)
            cases = (trait > np.quantile(trait, 0.8)).astype(float)
            own, binary = _build_locus(calls, trait), _build_locus(calls, cases, is_binary=True)
            z, binary_z = _compute_z(own), _compute_z(binary)
            if np.abs(binary_z).max() > SIGNIFICANT_Z:
                count_sets(
                    "Own genotypes, binary", finemap_locus(binary, binary_z)[1], causal, None
                )
            if np.abs(z).max() < SIGNIFICANT_Z:
                continue
            count_sets("Own genotypes, quantitative", finemap_locus(own)[1], causal, None)
            for label, (reference, signs) in references.items():
                locus = LocusGenotypes.from_reference(Calls.from_dosages(reference))
                _, sets = finemap_locus(locus, signs * z, is_in_sample=False)
                for suffix, eaf in (("", dosages.mean(axis=1) / 2), (", no frequencies", None)):
                    reason = find_reference_mismatch(signs * z, reference, eaf)
                    count_sets(label + suffix, sets, causal, reason)
    print_header("Data", "Loci", "Withheld", "Sets", "Coverage", "Coverage without the check")
    for label, tally in counts.items():
        print_row(
            label,
            str(tally["loci"]),
            f"{tally['withheld'] / tally['loci']:.1%}",
            str(tally["sets"]),
            f"{tally['covering'] / max(tally['sets'], 1):.1%}",
            f"{tally['all_covering'] / tally['all_sets']:.1%}",
        )


if __name__ == "__main__":
    run_selected({"peers": compare_with_peers, "coverage": measure_coverage})
