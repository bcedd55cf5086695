"""Large simulated cohorts as PLINK 2 file sets, which take seconds to write.

One panel of variants is simulated. Every later block of the genome is that panel with its samples
permuted, so blocks are independent of each other and have the same linkage disequilibrium.
"""

import os
from pathlib import Path

import numpy as np
import pgenlib

from benchmarks.datasets import CACHE_DIRECTORY, make_variant_frame, write_phenotypes
from compute.core.arrays import DosageArray
from compute.core.chunks import create_chunk_rng
from compute.simulation.genotypes import simulate_chromosome

TRAIT_COUNT = 100
_PANEL_VARIANTS = 1000
_CAUSAL_STRIDE = 50  # every 50th variant affects every trait
_PGENLIB_MISSING = -9
_MAX_IMPUTATION_ERROR = 0.3
_GENOME_BP = 3 * 10**9


def get_plink2_path() -> str:
    """Return the variable PLINK2, or else the program's name."""
    return os.environ.get("PLINK2", "plink2")


def ensure_pgen_cohort(
    n_samples: int, n_variants: int, *, missing_rate: float = 0.0, has_dosages: bool = False
) -> Path:
    """Simulate a cohort unless it is cached, and return the prefix of its files.

    Beside the PLINK 2 files are `.traits`, with `TRAIT_COUNT` polygenic traits and a binary one,
    and `.covar`.

    Args:
        n_samples: The number of samples.
        n_variants: The number of variants, a multiple of 1,000. They span a genome of 3 Gb.
        missing_rate: The proportion of missing calls, in whole percentage points.
        has_dosages: Whether every genotype is an imputed dosage, instead of a hard call.
    """
    kind = "dosages" if has_dosages else "calls"
    prefix = CACHE_DIRECTORY / f"{kind}_{n_samples}x{n_variants}_{round(missing_rate * 100)}"
    if prefix.with_suffix(".covar").exists():  # the last file to be written
        return prefix
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    rng = create_chunk_rng(1, "panel")
    dosages = simulate_chromosome(rng, _PANEL_VARIANTS, n_samples, correlation=0.7, maf=(0.01, 0.5))
    causal = dosages[::_CAUSAL_STRIDE].copy()
    panel = _add_imputation_error(rng, dosages) if has_dosages else dosages.astype(np.int8)
    panel[rng.random(panel.shape, np.float32) < missing_rate] = _PGENLIB_MISSING

    genetic_values = np.zeros((n_samples, TRAIT_COUNT))
    path = bytes(prefix.with_suffix(".pgen"))
    with pgenlib.PgenWriter(path, n_samples, n_variants, dosage_present=has_dosages) as writer:
        append_block = writer.append_dosages_batch if has_dosages else writer.append_biallelic_batch
        for _ in range(n_variants // _PANEL_VARIANTS):
            order = rng.permutation(n_samples)
            append_block(panel.take(order, axis=1))
            genetic_values += causal.T[order] @ rng.normal(size=(len(causal), TRAIT_COUNT))

    sample_ids = [f"s{index}" for index in range(n_samples)]
    _write_companion_files(prefix, n_variants, sample_ids)
    write_phenotypes(prefix, rng, sample_ids, genetic_values)
    return prefix


def _add_imputation_error(rng: np.random.Generator, dosages: DosageArray) -> DosageArray:
    """Shrink each dosage towards its variant's mean by a random amount, to three decimals."""
    errors = _MAX_IMPUTATION_ERROR * rng.random(dosages.shape, np.float32) ** 3
    return (dosages + errors * (dosages.mean(axis=1, keepdims=True) - dosages)).round(3)


def _write_companion_files(prefix: Path, n_variants: int, sample_ids: list[str]) -> None:
    names = {"chrom": "#CHROM", "pos": "POS", "marker": "ID"}
    names |= {"other_allele": "REF", "effect_allele": "ALT"}
    variants = make_variant_frame(n_variants)[list(names)].rename(columns=names)
    variants["POS"] = (1 + variants.groupby("#CHROM").cumcount()) * (_GENOME_BP // n_variants)
    variants.to_csv(prefix.with_suffix(".pvar"), sep="\t", index=False)
    lines = ["#FID\tIID\n", *(f"{sample_id}\t{sample_id}\n" for sample_id in sample_ids)]
    prefix.with_suffix(".psam").write_text("".join(lines))
