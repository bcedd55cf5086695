"""Sample-major bit planes of genotypes, for comparing pairs of samples by counting bits."""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, IntArray
from compute.genotypes.blocks import read_dosages
from compute.genotypes.source import GenotypeSource

# Shape (n_samples, 3, n_words), or (3, n_words) for one sample. Plane k has one bit per variant,
# which is set if the sample has k copies. A missing genotype is set in no plane.
SampleBitPlanes = NDArray[np.uint64]

_CALLS_PER_READ = 1 << 23


def read_sample_bit_planes(
    source: GenotypeSource,
    variants: IntArray,
    samples: IntArray,
    is_swapped: BoolArray | None = None,
) -> SampleBitPlanes:
    """Read genotypes as bit planes. Dosages are rounded, and haploid calls count as homozygous.

    Args:
        source: The genotypes.
        variants: Variant indices, in any order.
        samples: Sample indices, in any order.
        is_swapped: For each of `variants`, whether to count the other allele instead.
    """
    n_words = (len(variants) + 63) // 64
    planes = np.zeros((len(samples), 3, 8 * n_words), np.uint8)
    batch_size = 64 * int(np.clip(_CALLS_PER_READ // (64 * max(len(samples), 1)), 1, 8))
    for start in range(0, len(variants), batch_size):
        batch = slice(start, start + batch_size)
        copies = np.rint(read_dosages(source, variants[batch], samples) * (2 / source.ploidy))
        if is_swapped is not None:
            copies = np.where(is_swapped[batch, None], 2 - copies, copies)
        for plane in range(3):
            packed = np.packbits(copies == plane, axis=0).T
            planes[:, plane, start // 8 : start // 8 + packed.shape[1]] = packed
    return planes.view(np.uint64)
