"""CPU time of the default mixed-model GWAS on inputs whose cost should not jump."""

import time

import numpy as np

import interloci
from benchmarks.reporting import print_header, print_row

VARIANT_COUNT = 10_000
# The label, samples, chromosomes, traits, and each trait's proportion of missing values.
CASES = [
    ("22 chromosomes", 500, 22, 1, 0),
    ("5,000 scaffolds", 500, 5000, 1, 0),
    ("One trait", 1100, 22, 1, 0),
    ("One trait", 1900, 22, 1, 0),
    ("One trait", 2100, 22, 1, 0),
    ("Ten traits, each 10% missing", 2100, 22, 10, 0.1),
    ("Ten complete traits", 5000, 22, 10, 0),
]


def measure_seconds(
    sample_count: int, chromosome_count: int, trait_count: int, missing_rate: float
) -> float:
    """Return the CPU seconds of one scan of simulated traits with a heritability of 0.5."""
    rng = np.random.default_rng(1)
    dosages = rng.binomial(2, 0.3, (VARIANT_COUNT, sample_count)).astype(np.float32)
    genetic = dosages[::10].T @ rng.normal(size=(VARIANT_COUNT // 10, trait_count))
    traits = genetic / genetic.std(axis=0) + rng.normal(size=genetic.shape)
    traits[rng.random(traits.shape) < missing_rate] = np.nan
    chromosomes = 1 + np.arange(VARIANT_COUNT) * chromosome_count // VARIANT_COUNT
    start = time.process_time()
    interloci.run_gwas(dosages, traits, chromosomes=chromosomes)
    return time.process_time() - start


def main() -> None:
    """Print one row per case, after a scan that compiles the kernels."""
    measure_seconds(100, 2, 1, 0)
    print_header("Input", "Samples", "CPU seconds")
    for label, sample_count, *shape in CASES:
        print_row(label, f"{sample_count:,}", f"{measure_seconds(sample_count, *shape):.1f}")


if __name__ == "__main__":
    main()
