"""Detection of the same individuals, and of close relatives, in two cohorts by genotype.

Sample IDs are not used, because they collide and change. A pair's *distance* is its squared
genotype distance relative to that of unrelated samples: 0 for duplicates, 1/2 for first-degree
relatives and 1 for unrelated samples. For outbred samples it is 1 - 2 * the KING-robust kinship.

Chance decides how near two unrelated samples can be, and with a few linked markers they can be
identical. Pairs are therefore tested against the distances of random pairs. Where that cannot show
a lone pair of first-degree relatives, the cohorts are also compared by nearest neighbours.
"""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import special

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.bits import pack_mask
from compute.core.chunks import Runner
from compute.core.compiled import kernel, popcount
from compute.core.errors import UntestableError
from compute.kinship.bit_planes import SampleBitPlanes, read_sample_bit_planes
from compute.kinship.pair_screen import SamplePairScreen
from compute.ld.correlation import LdReference

MIN_VARIANTS = 50
MAX_VARIANTS = 2048
# Among many pairs, chance reaches second-degree kinship unless the variants are more.
_MAX_SCREENED_VARIANTS = 8192
# Distances as proportions of a typical pair's. The geometric midpoints between degrees of kinship
# bound first-degree and second-degree relatives.
MAX_DUPLICATE_DISTANCE = 0.25
_MAX_FIRST_DEGREE_DISTANCE = 1 - 2**-1.5
_MAX_SECOND_DEGREE_DISTANCE = 1 - 2**-2.5
_FALSE_DISCOVERY_RATE = 0.02  # among the pairs that are reported by their distance alone
_MAX_CHANCE_PAIRS_PER_SAMPLE = 1  # which limits the candidates that are held in memory
_NEIGHBOUR_TEST_LEVEL = 0.001
_MIN_MUTUAL_NEIGHBOURS = 10
_RANDOM_PAIR_COUNT = 4000
_TAIL_QUANTILES = np.array([0.05, 0.2])  # related pairs are rarer, and other ancestries are above
_MAX_INBRED_HETEROZYGOSITY = 0.1
_MAX_NOISE_PROPORTION = 0.75  # of the tail's SD, below which pedigree explains the rest
_SCREEN_WORDS = 20
_MIN_SCREENED_PAIRS = 10**7
MAX_NEIGHBOUR_SAMPLES = 100_000  # in both cohorts, all of whose pairs are then compared in full
_SAMPLES_PER_CHUNK = 512

# The bit planes of both cohorts in order, and the typical squared distance per variant if the
# samples are inbred or else 0.
_Genotypes: TypeAlias = tuple[SampleBitPlanes, float]


@dataclass(frozen=True)
class SampleMatches:
    """The pairs of samples, one from each of two cohorts, that are duplicates or close relatives.

    Attributes:
        pairs: Each pair's sample index in both genotype sources, shape (n_pairs, 2).
        relatedness: Twice the kinship in excess of a typical pair's. It is 1 for a duplicate.
    """

    pairs: IntArray
    relatedness: FloatArray

    @property
    def is_duplicate(self) -> BoolArray:
        """Whether each pair is one individual, or monozygotic twins."""
        return self.relatedness == 1

    def subset_samples(self, samples_a: IntArray, samples_b: IntArray) -> "SampleMatches":
        """Return the matches between the sample indices `samples_a` and `samples_b`."""
        is_kept = np.isin(self.pairs[:, 0], samples_a) & np.isin(self.pairs[:, 1], samples_b)
        return SampleMatches(self.pairs[is_kept], self.relatedness[is_kept])


@kernel
def _compute_distance(genotypes: _Genotypes, a: int, b: int) -> tuple[float, int]:
    """Return two samples' distance, and their jointly called count."""
    planes, inbred_distance = genotypes
    squared_distance = het_count_a = het_count_b = n_called = 0
    for word in range(planes.shape[2]):
        a0, a1, a2 = planes[a, 0, word], planes[a, 1, word], planes[a, 2, word]
        b0, b1, b2 = planes[b, 0, word], planes[b, 1, word], planes[b, 2, word]
        called = (a0 | a1 | a2) & (b0 | b1 | b2)
        squared_distance += 4 * popcount((a0 & b2) | (a2 & b0)) + popcount(called & (a1 ^ b1))
        het_count_a += popcount(called & a1)
        het_count_b += popcount(called & b1)
        n_called += popcount(called)
    scale = inbred_distance * n_called if inbred_distance else 2.0 * min(het_count_a, het_count_b)
    return squared_distance / max(scale, 1.0), n_called


@kernel
def _compute_distances(genotypes: _Genotypes, pairs: IntArray) -> FloatArray:
    """Return the distance and the jointly called count of each of `pairs`, shape (2, n_pairs)."""
    results = np.empty((2, len(pairs)))
    for index in range(len(pairs)):
        a, b = pairs[index, 0], pairs[index, 1]
        distance, n_called = _compute_distance(genotypes, a, b)
        results[0, index], results[1, index] = distance, n_called
    return results


def _find_chunk_pairs(
    genotypes: _Genotypes,
    screen: SamplePairScreen,
    size_a: int,
    limits: tuple[float, float],
    chunk_start: int,
) -> IntArray:
    """Return the close pairs between a chunk of the first cohort and the second.

    `limits` has the largest distance in the screen, and then that at all variants.
    """
    cutoff, threshold = limits
    rows = range(chunk_start, min(chunk_start + _SAMPLES_PER_CHUNK, size_a))
    close_pairs = []
    for pairs in screen.iter_close_pairs(rows, range(size_a, len(genotypes[0])), cutoff):
        distances, call_counts = _compute_distances(genotypes, pairs)
        close_pairs.append(pairs[(2 * call_counts >= MIN_VARIANTS) & (distances < threshold)])
    pairs = np.concatenate(close_pairs)
    return pairs[np.lexsort(pairs.T)]


@kernel
def _find_chunk_neighbours(genotypes: _Genotypes, chunk_start: int) -> IntArray:
    """Return the nearest neighbour in either cohort of a chunk of samples, or -1 for a tie."""
    n_samples = len(genotypes[0])
    neighbours = np.full(min(_SAMPLES_PER_CHUNK, n_samples - chunk_start), -1)
    for index in range(len(neighbours)):
        a, least_distance = chunk_start + index, np.inf
        for b in range(n_samples):
            distance, n_called = _compute_distance(genotypes, a, b)
            if a != b and 2 * n_called >= MIN_VARIANTS and distance <= least_distance:
                neighbours[index] = b if distance < least_distance else -1
                least_distance = distance
    return neighbours


def find_sample_matches(
    cohort_a: LdReference,
    cohort_b: LdReference,
    variants: IntArray,
    is_swapped: BoolArray,
    chromosomes: IntArray,
    runner: Runner,
) -> SampleMatches:
    """Find the samples of two cohorts that are the same individual, or relatives to second degree.

    Relatives are relative to a typical pair, so the siblings of one cross do not count.

    Args:
        cohort_a: The genotypes and samples of the first cohort.
        cohort_b: The genotypes and samples of the second cohort.
        variants: The index in each cohort of their shared common variants, shape (n_variants, 2).
        is_swapped: Whether the two cohorts count opposite alleles of each variant.
        chromosomes: The index of each variant's chromosome.
        runner: Runs one chunk per range of samples.

    Raises:
        UntestableError: If the variants are too few, or too alike, to tell samples apart.
    """
    if len(variants) < MIN_VARIANTS:
        raise UntestableError(
            f"the cohorts share {len(variants)} common variants, and at least {MIN_VARIANTS} are "
            "needed to recognise duplicate samples"
        )
    is_screened = len(cohort_a.samples) * len(cohort_b.samples) >= _MIN_SCREENED_PAIRS
    max_count = _MAX_SCREENED_VARIANTS if is_screened else MAX_VARIANTS
    selected = np.random.default_rng(0).permutation(len(variants))[:max_count]
    planes = [  # in random order, so that each word spans the genome
        read_sample_bit_planes(cohort_a.source, variants[selected, 0], cohort_a.samples),
        read_sample_bit_planes(
            cohort_b.source, variants[selected, 1], cohort_b.samples, is_swapped[selected]
        ),
    ]
    size_a = len(cohort_a.samples)
    is_odd = np.unique(chromosomes, return_inverse=True)[1][selected] % 2 == 1
    search = _PairSearch.from_planes(
        np.concatenate(planes), size_a, is_odd, runner.without_checkpoints()
    )
    pairs = search.find_significant_pairs()
    if search.threshold < _MAX_FIRST_DEGREE_DISTANCE * search.typical_distance:
        if len(search.genotypes[0]) > MAX_NEIGHBOUR_SAMPLES:
            raise UntestableError(
                f"the cohorts share {len(variants):,} common variants, too few to recognise "
                f"relatives among more than {MAX_NEIGHBOUR_SAMPLES:,} samples"
            )
        pairs = search.add_excess_neighbours(pairs)
    distances = _compute_distances(search.genotypes, pairs)[0] / search.typical_distance
    return SampleMatches(
        np.column_stack([cohort_a.samples[pairs[:, 0]], cohort_b.samples[pairs[:, 1] - size_a]]),
        np.where(distances < MAX_DUPLICATE_DISTANCE, 1, (1 - distances).clip(0)),
    )


def _estimate_noise_sd(genotypes: _Genotypes, pairs: IntArray, is_odd: BoolArray) -> float:
    """Return the SD that sampling the genome adds to a distance; infinite with one chromosome."""
    planes, inbred_distance = genotypes
    odd_fraction = is_odd.mean()
    if not 0 < odd_fraction < 1:
        return np.inf
    mask = pack_mask(is_odd)
    odd, even = (
        _compute_distances((planes & bits, inbred_distance), pairs)[0] for bits in (mask, ~mask)
    )
    deviation = np.quantile(np.abs(odd - even), 0.9) / special.ndtri(0.95)
    return max(float(deviation * np.sqrt(odd_fraction * (1 - odd_fraction))), 1e-6)


@dataclass(frozen=True)
class _PairSearch:
    """Two cohorts' genotypes, and the distances that chance gives between them.

    Attributes:
        genotypes: Both cohorts. A pair of samples is two row indices of its bit planes.
        size_a: The number of samples in the first cohort.
        typical_distance: The distance of unrelated samples, which is about 1/2 within a cross.
        typical_call_count: The median number of variants that both samples of a pair have.
        null_mean: The mean of a normal approximation to the distance of an unrelated pair.
        null_sd: Its standard deviation.
        max_distance: The distance of the most distant relatives that are reported.
        runner: Runs the chunks.
    """

    genotypes: _Genotypes
    size_a: int
    typical_distance: float
    typical_call_count: float
    null_mean: float
    null_sd: float
    max_distance: float
    runner: Runner

    @classmethod
    def from_planes(
        cls, planes: SampleBitPlanes, size_a: int, is_odd: BoolArray, runner: Runner
    ) -> "_PairSearch":
        """Fit a normal distribution to the lower tail of the distances of random pairs.

        Among a few large families, relatives widen that tail. The null distribution then comes
        from the difference between the variants of `is_odd` chromosomes and the others, which
        share a pair's pedigree but not its noise.
        """
        rng = np.random.default_rng(0)
        pairs = rng.integers([0, size_a], [size_a, len(planes)], (_RANDOM_PAIR_COUNT, 2))
        distances, call_counts = _compute_distances((planes, 1.0), pairs)
        has_calls = 2 * call_counts >= MIN_VARIANTS
        if not has_calls.any() or not np.median(distances[has_calls]):
            raise UntestableError("the shared variants cannot tell samples apart")
        class_counts = np.bitwise_count(planes).sum(axis=2).clip(1e-9)
        heterozygosity = class_counts[:, 1] / class_counts.sum(axis=1)
        medians = map(np.median, np.split(heterozygosity, [size_a]))
        is_inbred = min(medians) < _MAX_INBRED_HETEROZYGOSITY
        genotypes = planes, float(np.median(distances[has_calls])) if is_inbred else 0.0

        distances = _compute_distances(genotypes, pairs[has_calls])[0]
        typical_distance = min(float(np.median(distances)), 1.0)
        low, high = np.quantile(distances, _TAIL_QUANTILES)
        low_z, high_z = special.ndtri(_TAIL_QUANTILES)
        null_sd = max((high - low) / (high_z - low_z), 1e-6)
        null_mean = low - low_z * null_sd
        noise_sd = _estimate_noise_sd(genotypes, pairs[has_calls], is_odd)
        if noise_sd < _MAX_NOISE_PROPORTION * null_sd:
            null_mean, null_sd = typical_distance, noise_sd
        return cls(
            genotypes,
            size_a,
            typical_distance,
            typical_call_count=float(np.median(call_counts[has_calls])),
            null_mean=float(null_mean),
            null_sd=float(null_sd),
            max_distance=_MAX_SECOND_DEGREE_DISTANCE * min(float(high), 1.0),
            runner=runner,
        )

    @property
    def _pair_count(self) -> int:
        return self.size_a * (len(self.genotypes[0]) - self.size_a)

    @property
    def threshold(self) -> float:
        """The distance below which a pair is significant even if it is the only related one."""
        return self._compute_threshold(_FALSE_DISCOVERY_RATE / self._pair_count)

    def _compute_threshold(self, p: float) -> float:
        return min(self.null_mean + float(special.ndtri(p)) * self.null_sd, self.max_distance)

    def find_significant_pairs(self) -> IntArray:
        """Return the pairs that are nearer than chance allows, by the Benjamini-Hochberg rule.

        Many relatives thus support each other. A pair with fewer calls has to be nearer.
        """
        max_p = _MAX_CHANCE_PAIRS_PER_SAMPLE * len(self.genotypes[0]) / self._pair_count
        pairs = self._find_pairs(self._compute_threshold(min(max_p, _FALSE_DISCOVERY_RATE)))
        distances, call_counts = _compute_distances(self.genotypes, pairs)
        precision = np.sqrt(np.minimum(call_counts / self.typical_call_count, 1))
        p = special.ndtr((distances - self.null_mean) * precision / self.null_sd)
        sorted_p, ranks = np.sort(p), np.arange(1, len(p) + 1)
        is_significant = sorted_p <= _FALSE_DISCOVERY_RATE * ranks / self._pair_count
        return pairs[p <= sorted_p[is_significant].max(initial=-1)]

    def add_excess_neighbours(self, pairs: IntArray) -> IntArray:
        """Add to `pairs` the mutual nearest neighbours between the cohorts, if they exceed chance.

        If both cohorts are independent samples of one population, a pair of mutual neighbours is
        as likely to span them as any other pair is, whatever the linkage of the markers. Different
        populations make that rarer, and only shared or related samples make it more common.

        Raises:
            UntestableError: If nearly every sample has several nearest neighbours.
        """
        n_samples = len(self.genotypes[0])
        work = partial(_find_chunk_neighbours, self.genotypes)
        chunk_starts = range(0, n_samples, _SAMPLES_PER_CHUNK)
        neighbours = np.concatenate(list(self.runner.map("neighbours", work, chunk_starts)))
        if np.sum(neighbours >= 0) < min(_MIN_MUTUAL_NEIGHBOURS, n_samples / 2):
            if self.threshold >= MAX_DUPLICATE_DISTANCE * self.typical_distance:
                return pairs
            raise UntestableError("the shared variants cannot tell samples apart")
        samples = np.arange(n_samples)
        is_mutual = (neighbours > samples) & (neighbours[neighbours] == samples)
        mutual = np.column_stack([samples, neighbours])[is_mutual]
        distances = _compute_distances(self.genotypes, mutual)[0] / self.typical_distance
        spans_cohorts = (mutual[:, 0] < self.size_a) & (mutual[:, 1] >= self.size_a)
        for max_distance in (0, MAX_DUPLICATE_DISTANCE, np.inf):
            is_unmatched = ~np.isin(samples, pairs)
            size_a, size_b = map(np.sum, np.split(is_unmatched, [self.size_a]))
            chance = size_a * size_b / max(special.comb(size_a + size_b, 2), 1)
            is_tested = (distances <= max_distance) & is_unmatched[mutual].all(axis=1)
            is_spanning = is_tested & spans_cohorts
            p = special.bdtrc(is_spanning.sum() - 1, is_tested.sum(), chance)
            if p < _NEIGHBOUR_TEST_LEVEL:
                # A duplicate that ties with another sample is not a mutual neighbour.
                identical = self._find_pairs(np.finfo(float).tiny)
                pairs = np.unique(np.vstack([pairs, mutual[is_spanning], identical]), axis=0)
        return pairs

    def _find_pairs(self, threshold: float) -> IntArray:
        if threshold <= 0:
            return np.empty((0, 2), np.int64)
        planes, inbred_distance = self.genotypes
        screen = SamplePairScreen.from_planes(planes[:, :, :_SCREEN_WORDS], inbred_distance)
        cutoff = max(threshold, 0.9 * self.typical_distance)
        if self._pair_count < _MIN_SCREENED_PAIRS:
            cutoff = np.inf
        work = partial(_find_chunk_pairs, self.genotypes, screen, self.size_a, (cutoff, threshold))
        chunk_starts = range(0, self.size_a, _SAMPLES_PER_CHUNK)
        return np.concatenate(list(self.runner.map("identity", work, chunk_starts)))
