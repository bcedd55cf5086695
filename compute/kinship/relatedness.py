"""Detection of related pairs, allowing for the sampling noise of the available variants.

Kinship is the KING-robust estimator, 1/2 - D / (4 min(H, H')), where D is a pair's squared genotype
distance, and H and H' are its heterozygote counts. Inbred lines have no heterozygotes, so their
distance is scaled by the cohort's median distance instead.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.compiled import kernel, popcount
from compute.core.errors import UntestableError
from compute.genotypes.source import GenotypeSource
from compute.kinship.bit_planes import SampleBitPlanes, read_sample_bit_planes
from compute.kinship.pair_screen import SamplePairScreen

# The geometric midpoints between the expected kinships 1/2, 1/4, 1/8 and 1/16.
DEGREE_THRESHOLDS = {"duplicate": 2**-1.5, "first degree": 2**-2.5, "second degree": 2**-3.5}
# The probability of reporting any pair in a cohort without relatives.
FAMILY_WISE_ERROR_RATE = 0.01
MAX_RELATED_PAIRS = 50_000_000
RELATEDNESS_VARIANTS = 8192
MAX_OUTBRED_INBREEDING = 0.5  # above this coefficient, heterozygotes say little about kinship
MIN_SCREENED_SAMPLES = 5000
_SCREEN_VARIANTS = 2560
# In SDs of the screen's error. A pair exactly at the threshold is lost with probability under 1e-4.
_SCREEN_MARGIN_SDS = 4
_MIN_SCREEN_MARGIN = 0.02
_VARIANCE_SAMPLES = 500
_RANDOM_PAIR_COUNT = 20_000
_SAMPLES_PER_CHUNK = 256


@dataclass(frozen=True)
class RelatednessResult:
    """The related pairs of a cohort.

    Attributes:
        pairs: One row per pair: `a` and `b` (indices into the analysed samples), `kinship` and
            `degree`.
        baseline: The kinship of a typical pair, which is about 0.25 among the siblings of a cross.
        threshold: The kinship above which a pair is related.
        is_unrelated: Marks a maximal set of samples that contains no related pair.
    """

    pairs: pd.DataFrame
    baseline: float
    threshold: float
    is_unrelated: BoolArray


@kernel
def _compute_kinship(a: SampleBitPlanes, b: SampleBitPlanes, inbred_distance: float) -> float:
    """Return the kinship of two samples, over the variants called in both.

    `inbred_distance` is the median squared distance per variant in an inbred cohort, and 0 in an
    outbred one.
    """
    opposite_homozygotes = both_het = only_a_het = only_b_het = 0
    for word in range(a.shape[1]):
        opposite_homozygotes += popcount((a[0, word] & b[2, word]) | (a[2, word] & b[0, word]))
        only_a_het += popcount(a[1, word] & (b[0, word] | b[2, word]))
        only_b_het += popcount(b[1, word] & (a[0, word] | a[2, word]))
        both_het += popcount(a[1, word] & b[1, word])
    scale = 4.0 * (both_het + min(only_a_het, only_b_het))
    if inbred_distance:
        n_called = only_a_het + only_b_het + both_het
        for word in range(a.shape[1]):
            n_called += popcount((a[0, word] | a[2, word]) & (b[0, word] | b[2, word]))
        scale = 2 * inbred_distance * n_called
    squared_distance = 4 * opposite_homozygotes + only_a_het + only_b_het
    return 0.5 - squared_distance / scale if scale else np.nan


@kernel
def _compute_kinship_of_pairs(
    planes: SampleBitPlanes, samples_a: IntArray, samples_b: IntArray, inbred_distance: float
) -> FloatArray:
    kinship = np.empty(len(samples_a))
    for pair in range(len(samples_a)):
        a, b = samples_a[pair], samples_b[pair]
        kinship[pair] = _compute_kinship(planes[a], planes[b], inbred_distance)
    return kinship


@dataclass(frozen=True)
class _RelativeSearch:
    """Finds the pairs above `threshold`, among those within `cutoff` in the screen."""

    planes: SampleBitPlanes
    inbred_distance: float
    threshold: float
    screen: SamplePairScreen
    cutoff: float

    def __call__(self, chunk_start: int) -> IntArray:
        """Return the related pairs a < b with a in one chunk of samples, shape (n_pairs, 2)."""
        columns = range(chunk_start, len(self.planes))
        related = []
        for pairs in self.screen.iter_close_pairs(
            columns[:_SAMPLES_PER_CHUNK], columns, self.cutoff
        ):
            samples_a, samples_b = np.ascontiguousarray(pairs.T)
            kinship = _compute_kinship_of_pairs(
                self.planes, samples_a, samples_b, self.inbred_distance
            )
            related.append(pairs[kinship > self.threshold])
        pairs = np.concatenate(related)
        return pairs[np.lexsort(pairs.T)]


def find_relatives(
    source: GenotypeSource,
    samples: IntArray,
    chroms: NDArray[np.integer],
    *,
    inbred: bool,
    false_pair_count: float = FAMILY_WISE_ERROR_RATE,
    seed: int = 1,
    runner: Runner | None = None,
) -> RelatednessResult:
    """Find the related pairs among some samples.

    A pair is related if its kinship exceeds that of a typical pair by the second-degree threshold,
    and by more than sampling noise explains over all pairs. The noise is estimated by comparing the
    two halves of the variants, which share a pair's ancestry and pedigree but not its noise.

    In a large cohort, only the pairs that pass a `SamplePairScreen` are compared at all variants.

    Args:
        source: Common variants, in genome order.
        samples: The indices of the samples to compare.
        chroms: The chromosome index of each variant of `source`.
        inbred: Whether the samples are inbred or haploid.
        false_pair_count: The expected number of pairs that sampling noise alone makes related.
        seed: Seeds the random pairs from which the typical kinship and the noise are estimated.
        runner: Runs one chunk per range of samples.

    Raises:
        UntestableError: If more than `MAX_RELATED_PAIRS` pairs are related.
    """
    n_samples = len(samples)
    variant_halves = np.split(np.arange(len(chroms)), [len(chroms) // 2])
    half_planes = [read_sample_bit_planes(source, variants, samples) for variants in variant_halves]
    planes = np.concatenate(half_planes, axis=2)

    rng = create_chunk_rng(seed, "relatedness")
    random_a = rng.integers(n_samples, size=_RANDOM_PAIR_COUNT)
    random_b = (random_a + rng.integers(1, n_samples, size=_RANDOM_PAIR_COUNT)) % n_samples
    inbred_distance = 0.0
    if inbred:
        unscaled_kinship = _compute_kinship_of_pairs(planes, random_a, random_b, 1.0)
        inbred_distance = float(np.nanmedian(1 - 2 * unscaled_kinship))

    # The distance sqrt(1 - 2 * kinship) is closer to normally distributed than kinship is.
    distances, first_half, second_half = (
        np.sqrt(1 - 2 * _compute_kinship_of_pairs(subset, random_a, random_b, inbred_distance))
        for subset in (planes, *half_planes)
    )
    noise_sd = _estimate_robust_sd((first_half - second_half) / 2)
    if np.bincount(chroms).max() > len(chroms) / 2:  # linked halves share their noise too
        noise_sd = max(noise_sd, _estimate_robust_sd(distances))

    typical_squared_distance = min(float(np.median(np.nan_to_num(distances, nan=1))), 1) ** 2
    baseline = (1 - typical_squared_distance) / 2
    degree_thresholds = {
        degree: baseline + excess * typical_squared_distance
        for degree, excess in DEGREE_THRESHOLDS.items()
    }
    critical_z = special.ndtri(false_pair_count / (n_samples * (n_samples - 1) / 2))
    critical_distance = max(typical_squared_distance**0.5 + critical_z * noise_sd, 0)
    threshold = max(degree_thresholds["second degree"], (1 - critical_distance**2) / 2)

    variances = [
        _compute_variances(half[random_a[:_VARIANCE_SAMPLES]])[: len(variants)]
        for half, variants in zip(half_planes, variant_halves, strict=True)
    ]
    del half_planes
    screen_variants = _select_screen_variants(np.concatenate(variances))
    screen = SamplePairScreen.from_planes(
        read_sample_bit_planes(source, screen_variants, samples), inbred_distance
    )
    cutoff = np.inf
    if n_samples >= MIN_SCREENED_SAMPLES:
        screened = screen.compute_distances(random_a, random_b)
        cutoff = _choose_screen_cutoff(screened, distances**2, 1 - 2 * threshold)
    search = _RelativeSearch(planes, inbred_distance, threshold, screen, cutoff)
    samples_a, samples_b = _find_pairs(search, runner or Runner())
    kinship = _compute_kinship_of_pairs(planes, samples_a, samples_b, inbred_distance)
    exceeds_threshold = [kinship > minimum for minimum in degree_thresholds.values()]
    degree = np.select(exceeds_threshold, list(degree_thresholds), "second degree")
    pairs = pd.DataFrame({"a": samples_a, "b": samples_b, "kinship": kinship, "degree": degree})
    is_unrelated = select_unrelated_samples(n_samples, samples_a, samples_b)
    return RelatednessResult(pairs, baseline, float(threshold), is_unrelated)


def estimate_relatedness_seconds(sample_count: int) -> float:
    """Return the approximate CPU time of `find_relatives` for `sample_count` samples."""
    return 1.5e-4 * sample_count + 2.8e-8 * sample_count**2 / 2


def _compute_variances(planes: SampleBitPlanes) -> FloatArray:
    """Return the variance of the dosage at each bit of `planes`, times its call rate."""
    frequencies = np.unpackbits(planes.view(np.uint8), axis=2).mean(axis=0)
    squared_sums = (np.arange(3) @ frequencies) ** 2
    return np.arange(3) ** 2 @ frequencies - squared_sums / frequencies.sum(axis=0).clip(1e-9)


def _select_screen_variants(variances: FloatArray) -> IntArray:
    """Return the variant with the largest variance in each of `_SCREEN_VARIANTS` equal windows."""
    windows = np.array_split(np.arange(len(variances)), min(_SCREEN_VARIANTS, len(variances)))
    return np.array([window[variances[window].argmax()] for window in windows])


def _choose_screen_cutoff(screened: FloatArray, exact: FloatArray, max_distance: float) -> float:
    """Return the screen's limit, given random pairs' `screened` and `exact` distances."""
    is_usable = np.isfinite(screened) & (exact > 0)
    if not is_usable.any():
        return np.inf
    ratio = np.median(screened[is_usable] / exact[is_usable])
    error_sd = _estimate_robust_sd(screened - ratio * exact)
    return float(ratio * max_distance + max(_SCREEN_MARGIN_SDS * error_sd, _MIN_SCREEN_MARGIN))


def _find_pairs(search: _RelativeSearch, runner: Runner) -> IntArray:
    """Return all related pairs, shape (2, n_pairs)."""
    # Alternating long and short rows keeps the rate of progress even.
    starts = np.arange(0, len(search.planes), _SAMPLES_PER_CHUNK)
    order = np.argsort(np.minimum(starts, starts[-1] - starts), kind="stable")
    chunk_pairs, pair_count = [], 0
    for pairs in runner.map("relatives", search, starts[order].tolist()):
        chunk_pairs.append(pairs)
        pair_count += len(pairs)
        if pair_count > MAX_RELATED_PAIRS:
            raise UntestableError(
                f"More than {MAX_RELATED_PAIRS:,} pairs are related, which is too many to store. "
                "Set `relatedness: false` under `structure`."
            )
    return np.ascontiguousarray(np.concatenate([chunk_pairs[i] for i in np.argsort(order)]).T)


def _estimate_robust_sd(values: FloatArray) -> float:
    """Estimate a normal SD from a quantile, which a minority of related pairs cannot inflate."""
    values = values[np.isfinite(values)]
    if not len(values):
        return np.inf
    return float(np.quantile(np.abs(values - np.median(values)), 0.75) / special.ndtri(0.875))


def select_unrelated_samples(n_samples: int, samples_a: IntArray, samples_b: IntArray) -> BoolArray:
    """Mark a maximal set of samples that contains no related pair.

    Samples with fewer relatives are kept first, which keeps both parents of a trio.

    Args:
        n_samples: The number of samples.
        samples_a: The first sample of each related pair, shape (n_pairs,).
        samples_b: The second sample of each related pair.
    """
    edges = (np.concatenate([samples_a, samples_b]), np.concatenate([samples_b, samples_a]))
    graph = sparse.csr_array((np.ones(2 * len(samples_a), bool), edges), (n_samples, n_samples))
    relative_counts = np.diff(graph.indptr)
    is_kept = np.ones(n_samples, bool)
    for sample in np.argsort(relative_counts, kind="stable"):
        if is_kept[sample]:
            relatives = graph.indices[graph.indptr[sample] : graph.indptr[sample + 1]]
            is_kept[relatives] = False
    return is_kept
