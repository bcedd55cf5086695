"""Group the sets of variants, such as interactions, that tag the same loci."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from compute.core.arrays import DosageArray

MIN_SHARED_R2 = 0.5


def find_representative_sets(
    variant_sets: Sequence[Sequence[int]], dosages: DosageArray, chromosomes: Sequence[str]
) -> list[int]:
    """Clump sets of variants greedily, and return the index of each set's representative.

    A set joins the first representative of its size whose variants, in genome order, each have
    r² ≥ `MIN_SHARED_R2` with its own and are on the same chromosomes.

    Args:
        variant_sets: Sorted row indices in `dosages`, with the preferred sets first.
        dosages: Shape (n_variants, n_samples). A missing genotype is imputed with the mean.
        chromosomes: The chromosome of each row of `dosages`.
    """
    centered = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    normalized = centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-12)

    def is_linked(first: Sequence[int], second: Sequence[int]) -> bool:
        correlations = (normalized[list(first)] * normalized[list(second)]).sum(axis=1)
        return bool((correlations**2 >= MIN_SHARED_R2).all())

    by_chromosomes: dict[tuple[str, ...], list[int]] = defaultdict(list)
    representatives = []
    for index, variants in enumerate(variant_sets):
        candidates = by_chromosomes[tuple(chromosomes[variant] for variant in variants)]
        matches = (other for other in candidates if is_linked(variants, variant_sets[other]))
        representatives.append(next(matches, index))
        if representatives[-1] == index:
            candidates.append(index)
    return representatives
