"""A first pass of a large pair scan, over only the samples in the two tails of the residuals.

With normal residuals, the outer 30% of the samples hold three quarters of the information. The
prescreen is the ordinary screen of those samples, with a lower floor. The few pairs that pass are
then screened among all samples. A variant for which the tails are a poor summary skips the
prescreen, and so does a trait.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.genotypes.blocks import iter_variant_calls, read_dosages
from compute.genotypes.coding import encode_additive
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.dosage_sums import Float32Array
from compute.pairwise.genotype_sums import sum_by_genotype
from compute.pairwise.rescoring import rescore_pairs
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import LEVELS_PER_SD, ScreenModel, count_pairs, sort_candidates
from compute.pairwise.tiling import screen_pairs

MIN_SAMPLES = 8000  # with fewer, counting is too small a part of the screen's time
TAIL_PROPORTION = 0.15  # of the samples, on each side
MAX_PASSING_PAIRS = 20_000_000
_LEVEL_WIDTH = 0.75  # in SDs; each level of a screen has a fixed cost
_EFFICIENCY = 0.86  # the ratio of a z in the tails to that in all samples
_MAX_KOLMOGOROV_STATISTIC = 2.0
# A pair passes with this proportion of the significant z. An effect that is confined to a few
# samples keeps 0.63 of its z, because the tails have a larger variance than all samples.
_PASSING_PROPORTION = 0.57
_WEAK_PAIR_MARGIN = 2.0  # in SDs of the prescreen's error, for the weakest pair that is reported
_MAX_PASS_RATE = 0.01  # of each test, under the null
_MAX_TAIL_ASSOCIATION = 0.005  # a variant's chi-square with the tails, per sample
_MIN_CLASS_SAMPLES = 5
_MIN_DOUBLE_CARRIERS = 25  # expected in the tails, for two variants of the least frequency
_CALIBRATION_PAIRS = 16


@dataclass(frozen=True)
class Prescreen:
    """Screens pairs in two stages.

    Attributes:
        screen: The screen of all samples.
        tail_screen: The screen of the tails, whose candidates go on to `screen`.
    """

    screen: PairScreen
    tail_screen: PairScreen

    def screen_pairs(
        self, first: IntArray, second: IntArray, stage: str, runner: Runner
    ) -> tuple[FloatArray, int] | None:
        """Act as `tiling.screen_pairs`. Return None if no pair is eligible, or too many pass."""
        eligible = self._find_eligible_variants(np.union1d(first, second), runner)
        left, right = np.intersect1d(first, eligible), np.intersect1d(second, eligible)
        if count_pairs(left, right) == 0:
            return None
        passing, test_count = screen_pairs(self.tail_screen, left, right, f"{stage}-tails", runner)
        if len(passing) == self.tail_screen.max_candidates:
            return None
        pairs = passing[:, :2].astype(np.int64)
        rescored = rescore_pairs(self.screen, pairs, runner)
        # A pair admits in all samples every test that it admits in the tails.
        test_count += int(np.sum(rescored[:, 3] - self.tail_screen.model.options.min_test_count))
        parts = [rescored[rescored[:, 3] > 0, :3]]
        other_left, other_right = np.setdiff1d(first, eligible), np.setdiff1d(second, eligible)
        remaining_sets = [  # which cover each pair with an ineligible variant once
            (other_left, second),
            (left, np.setdiff1d(other_right, first)),
            (np.setdiff1d(left, second), np.intersect1d(other_right, first)),
        ]
        for index, variant_sets in enumerate(remaining_sets):
            part, count = screen_pairs(self.screen, *variant_sets, f"{stage}-rest-{index}", runner)
            parts.append(part)
            test_count += count
        return sort_candidates(self.screen.select_candidates(parts)), test_count

    def _find_eligible_variants(self, variants: IntArray, runner: Runner) -> IntArray:
        model, source = self.tail_screen.model, self.screen.source
        groups = np.zeros((source.n_samples, 3), np.float32)  # the middle, and each tail
        groups[self.screen.model.samples, 0] = 1
        groups[model.samples] = np.eye(3)[1 + (model.levels > 0)]
        work = partial(_mark_eligible_variants, groups, model.options.tests_genotypic)
        masks = runner.map_stream(work, iter_variant_calls(source, variants))
        return variants[np.concatenate(list(masks))]


def _mark_eligible_variants(groups: Float32Array, tests_genotypic: bool, calls: Calls) -> BoolArray:
    """Mark the variants that are common in the tails, and nearly independent of being in them."""
    counts = sum_by_genotype(calls, groups).astype(float)  # by genotype, variant and group
    group_sizes = groups.sum(axis=0, dtype=float)
    expected = counts.sum(axis=2, keepdims=True) * group_sizes / group_sizes.sum()
    chi2 = np.sum((counts - expected) ** 2 / np.maximum(expected, 1e-9), axis=(0, 2))
    smallest_count, median_count, _ = np.sort(counts[:3, :, 1:].sum(axis=2), axis=0)
    return (
        (chi2 <= _MAX_TAIL_ASSOCIATION * group_sizes.sum())
        & (median_count**2 >= _MIN_DOUBLE_CARRIERS * group_sizes[1:].sum())
        & (smallest_count >= _MIN_CLASS_SAMPLES * tests_genotypic)
    )


def plan_prescreen(
    screen: PairScreen,
    model: WholeGenomeNullModel,
    variant_sets: tuple[IntArray, IntArray],
    significant_z: float,
) -> Prescreen | None:
    """Return a trait's prescreen, or None if it would be unreliable or would save little time.

    Args:
        screen: The screen of all samples.
        model: The trait's null model.
        variant_sets: The two sets of variant indices whose pairs are scanned.
        significant_z: The z of the significance threshold.
    """
    options, samples = screen.model.options, screen.model.samples
    if options.is_binary or len(samples) < MIN_SAMPLES:
        return None
    residuals = (model.residuals - model.residuals.mean()) / model.residuals.std()
    if not _is_normal(residuals):
        return None
    test_count = options.tests_additive + options.tests_genotypic
    pair_count = count_pairs(*variant_sets)
    weakest_z = special.chdtri(1, min(screen.min_candidates / 2 / pair_count, 1)) ** 0.5
    margin = _WEAK_PAIR_MARGIN * np.sqrt(1 - _EFFICIENCY**2)
    passing_z = min(_PASSING_PROPORTION * significant_z, _EFFICIENCY * weakest_z - margin)
    if 2 * special.ndtr(-passing_z) <= _MAX_PASS_RATE:
        understatement = _estimate_understatement(screen, model, variant_sets)
        passing_z = min(passing_z, _PASSING_PROPORTION * significant_z / understatement)
    pass_rate = 2 * special.ndtr(-passing_z)
    # Both tests together pass under twice as many pairs as the additive one.
    if pass_rate > min(_MAX_PASS_RATE, 0.4 * MAX_PASSING_PAIRS / pair_count):
        return None
    bounds = np.quantile(residuals, [TAIL_PROPORTION, 1 - TAIL_PROPORTION])
    is_in_tail = (residuals < bounds[0]) | (residuals > bounds[1])
    tail_model = ScreenModel(
        samples[is_in_tail],
        _round_tails(residuals[is_in_tail], bounds),
        options._replace(min_test_count=test_count),
    )
    tail_screen = replace(
        screen,
        model=tail_model,
        floor=float(passing_z**2),
        min_candidates=0,
        max_candidates=MAX_PASSING_PAIRS,
    )
    return Prescreen(screen, tail_screen)


def _is_normal(residuals: FloatArray) -> bool:
    """Return whether the standardized `residuals` have no detectable departure from normality.

    With heavy tails, the tails show little of a shift. With a spike between the tails, they show
    nothing of an interaction that changes the probability of being in the spike.
    """
    distances = special.ndtr(np.sort(residuals)) - np.linspace(0, 1, len(residuals))
    return bool(np.abs(distances).max() * np.sqrt(len(residuals)) <= _MAX_KOLMOGOROV_STATISTIC)


def _round_tails(residuals: FloatArray, bounds: FloatArray) -> IntArray:
    """Bin the standardized `residuals` outside `bounds`, and give each bin its mean level."""
    excess = residuals - np.clip(residuals, *bounds)
    _, bins = np.unique(np.floor(excess / _LEVEL_WIDTH), return_inverse=True)
    means = np.bincount(bins, residuals - bounds.mean()) / np.bincount(bins)
    return np.rint(LEVELS_PER_SD * means).astype(np.int64)[bins]


def _estimate_understatement(
    screen: PairScreen, model: WholeGenomeNullModel, variant_sets: tuple[IntArray, IntArray]
) -> float:
    """Return the largest ratio of a mixed model's z to the screen's, among some random pairs."""
    if model.apply_inverse is None:
        return 1.0
    rng = create_chunk_rng(0, "prescreen")
    first, second = (
        encode_additive(
            read_dosages(
                screen.source, rng.choice(variants, _CALIBRATION_PAIRS), screen.model.samples
            )
        )
        for variants in variant_sets
    )
    products = model.null_model.weight_and_residualize((first * second).T)
    precision = np.sum(products * model.solve(products), axis=0)
    screen_variances = np.sum(products**2, axis=0) * (model.residuals @ model.residuals)
    exact_variances = precision * (model.null_model.residuals @ model.residuals)
    return float(np.sqrt(np.max(screen_variances / np.maximum(exact_variances, 1e-300), initial=1)))
