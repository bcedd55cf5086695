"""Time the search for relatives within a cohort, and for shared samples between two cohorts.

`python -m benchmarks.relatives 20000 100000` takes the numbers of samples.
"""

import resource
import sys
import time

import numpy as np

from benchmarks.reporting import print_header, print_row
from compute.calls import Calls
from compute.core.chunks import Runner
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.identity import find_sample_matches
from compute.kinship.relatedness import find_relatives
from compute.ld.correlation import LdReference

N_VARIANTS, N_PLANTED = 8192, 500


def simulate_cohort(sample_count: int) -> InMemoryGenotypes:
    """Simulate `sample_count` samples, whose last `N_PLANTED` have kinship 1/8 with the first."""
    rng, blocks = np.random.default_rng(0), []
    for _ in range(N_VARIANTS // 64):
        frequencies = rng.integers(13, 128, (64, 1), np.uint8)
        haplotypes = rng.integers(256, size=(2, 64, sample_count), dtype=np.uint8) < frequencies
        is_shared = rng.random((64, N_PLANTED)) < 0.5
        np.copyto(haplotypes[0, :, -N_PLANTED:], haplotypes[0, :, :N_PLANTED], where=is_shared)
        blocks.append(Calls.from_codes(haplotypes.sum(axis=0, dtype=np.int8)))
    return InMemoryGenotypes(Calls.concatenate(blocks))


def main() -> None:
    """Print one row per job and number of samples."""
    print_header("Job", "Samples", "CPU seconds", f"Pairs found of {N_PLANTED}", "Peak GB")
    chroms, variants = np.arange(N_VARIANTS) * 22 // N_VARIANTS, np.arange(N_VARIANTS)
    for sample_count in [2000, *map(int, sys.argv[1:] or ["20000"])]:  # the first one compiles
        source, samples = simulate_cohort(sample_count), np.arange(sample_count)
        first, second = (LdReference(source, half) for half in np.array_split(samples, 2))
        shared = np.column_stack([variants, variants])
        for job in ("Within a cohort", "Between its halves"):
            start = time.process_time()
            if job == "Within a cohort":
                pair_count = len(find_relatives(source, samples, chroms, inbred=False).pairs)
            else:
                matches = find_sample_matches(first, second, shared, variants < 0, chroms, Runner())
                pair_count = len(matches.pairs)
            seconds = time.process_time() - start
            peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print_row(job, f"{sample_count:,}", f"{seconds:.1f}", pair_count, f"{peak_gb:.2f}")


if __name__ == "__main__":
    main()
