"""Tests of whether two studies' effects can be compared: their samples, direction and units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.polygenic.ldsc import compute_jackknife_sums, summarize_jackknife

_OPPOSITE_Z = -3.09  # p = 0.001 if the trait has no genetic effect in one of the studies
_AGREEMENT_Z = 1.645
_MAX_SD_RATIO = 1.5  # below the 1.8 between degrees Fahrenheit and Celsius
_MAX_SD_RATIO_WITH_EQUAL_MEANS = 4
_MAX_MEAN_RATIO = 1.3
_MIN_MEAN_IN_SDS = 0.25  # a mean nearer to 0 says nothing about units

_OVERLAP_JACKKNIFE_BLOCKS = 20
_MIN_JACKKNIFE_VARIANTS = 40
_OVERLAP_LEVEL = 1e-4
_MAX_OVERLAP_RATIO = 0.9
_MAX_REPEAT_RATIO = 0.01
# Squared differences of z-scores are winsorized at this value, which gives the following null mean.
_MAX_SQUARED_DIFFERENCE = 3**2
_WINSORIZED_NULL_MEAN = special.chdtr(3, _MAX_SQUARED_DIFFERENCE) + (
    _MAX_SQUARED_DIFFERENCE * special.chdtrc(1, _MAX_SQUARED_DIFFERENCE)
)


@dataclass(frozen=True)
class TraitMoments:
    """A quantitative trait's sample size, mean and standard deviation (SD) in one study."""

    n: float
    mean: float
    sd: float

    @classmethod
    def from_values(cls, values: FloatArray) -> "TraitMoments":
        """Return the moments of `values`, which has no missing value."""
        return cls(len(values), float(values.mean()), float(values.std(ddof=1)))

    def rescale_trait(self, factor: float) -> "TraitMoments":
        """Return the moments of the trait multiplied by `factor`."""
        return TraitMoments(self.n, self.mean * factor, self.sd * abs(factor))


def have_different_units(first: TraitMoments, second: TraitMoments) -> bool:
    """Return whether two studies' SDs differ by more than populations and sampling explain.

    A change of units changes the mean as well, so equal means excuse a larger ratio. That matters
    for a skewed trait, whose SD is imprecise.

    Args:
        first: One study's moments. A NaN `mean` is unknown, and a NaN `sd` gives False.
        second: The other study's.
    """
    means = np.abs([first.mean, second.mean])
    are_informative = (means >= _MIN_MEAN_IN_SDS * np.array([first.sd, second.sd])).all()
    have_equal_means = are_informative and means.max() <= _MAX_MEAN_RATIO * means.min()
    max_ratio = _MAX_SD_RATIO_WITH_EQUAL_MEANS if have_equal_means else _MAX_SD_RATIO
    sampling_sd = np.sqrt(0.5 / first.n + 0.5 / second.n)
    return bool(abs(np.log(first.sd / second.sd)) > max(np.log(max_ratio), 3 * sampling_sd))


def select_direction_leads(z: FloatArray, chroms: np.ndarray, n_tests: int) -> IntArray:
    """Select unlinked variants whose effects show which way a study's trait is coded.

    They are each chromosome's strongest variant if that is significant; or, if none is, if it is
    suggestive, so that chance gives one in a scan.

    Args:
        z: The study's z-scores at the variants that the other study has too. NaN is missing.
        chroms: Each variant's chromosome.
        n_tests: The number of tests in the study's scan.

    Returns:
        Indices into `z`.
    """
    strengths = pd.Series(np.abs(z)).dropna()
    leads = strengths.groupby(chroms[strengths.index]).idxmax().to_numpy(np.int64)
    significant, suggestive = (
        leads[np.abs(z[leads]) >= -special.ndtri(level / 2 / max(n_tests, 20))]
        for level in (0.05, 1)
    )
    return significant if len(significant) else suggestive


def compute_direction_z(
    z: FloatArray, other_z: FloatArray, chroms: np.ndarray, n_tests: int
) -> float:
    """Test one scan's strongest effects in another, independent scan.

    Args:
        z: The z-scores from which variants are selected, shape (n_variants,). NaN is missing.
        other_z: The other scan's z-scores, for the same alleles.
        chroms: Each variant's chromosome.
        n_tests: The number of tests in the first scan.

    Returns:
        A z-score that is negative if the effects are opposite, and 0 if `z` has no signal.
    """
    leads = select_direction_leads(np.where(np.isnan(other_z), np.nan, z), chroms, n_tests)
    return float(z[leads] @ other_z[leads] / np.linalg.norm(z[leads])) if len(leads) else 0.0


def is_coded_oppositely(additive_z: float, interaction_z: float = np.nan) -> bool:
    """Return whether a trait runs in opposite directions in two studies.

    A false finding has no effect in another study, so a significant reversal points to the coding,
    unless the additive effects show that the coding agrees.

    Args:
        additive_z: One study's strongest additive effects, tested in the other; or NaN.
        interaction_z: The same for its strongest `supported` interaction.
    """
    is_contradicted = additive_z >= _AGREEMENT_Z
    return bool(additive_z <= _OPPOSITE_Z or (interaction_z <= _OPPOSITE_Z and not is_contradicted))


def is_repeated_scan(z: FloatArray, other_z: FloatArray) -> bool:
    """Return whether two scans have the same statistics up to rounding, however few they are.

    Args:
        z: One study's z-scores, shape (n_variants,). NaN is missing.
        other_z: The other study's. Their signs are ignored.
    """
    is_shared = np.isfinite(z + other_z)
    if not is_shared.any():
        return False
    first, second = np.abs(z[is_shared]), np.abs(other_z[is_shared])
    # Under strong LD, independent scans can differ little, but then they also vary little.
    tolerance = _MAX_REPEAT_RATIO * min(first.var(), 1) * min(len(first) / 20, 1) ** 2
    return bool(np.mean((first - second) ** 2) <= max(tolerance, 1e-10))


def detect_sample_overlap(
    z: FloatArray, n: float, other_z: FloatArray, other_n: float, chroms: np.ndarray
) -> bool:
    """Return whether two scans agree more closely than independent ones can.

    True effects cancel in the difference of two estimates, so independent estimates differ by at
    least their sampling errors (Chen et al., Eur J Hum Genet 25:137, 2017). Shared samples and
    relatives both reduce the difference. The reduction must be significant by a block jackknife,
    and also given the effective number of variants, which is small for a cross. If the variants
    are too few for that, each chromosome counts as one.

    Args:
        z: One study's z-scores in genome order, shape (n_variants,). NaN is missing.
        n: That study's sample size.
        other_z: The other study's z-scores.
        other_n: Its sample size.
        chroms: Each variant's chromosome.
    """
    size_proportion = n / (n + other_n)
    differences = z * np.sqrt(1 - size_proportion) - other_z * np.sqrt(size_proportion)
    is_shared = np.isfinite(differences)
    differences = differences[is_shared]
    if len(differences) < _MIN_JACKKNIFE_VARIANTS:
        squares = pd.Series(differences**2).groupby(chroms[is_shared]).mean()
        return bool(special.chdtr(len(squares), squares.sum()) < _OVERLAP_LEVEL)
    ratios = np.minimum(differences**2, _MAX_SQUARED_DIFFERENCE) / _WINSORIZED_NULL_MEAN
    if ratios.mean() >= _MAX_OVERLAP_RATIO:
        return False
    blocks = np.array_split(ratios, _OVERLAP_JACKKNIFE_BLOCKS)
    sums = compute_jackknife_sums(np.array([[block.sum(), len(block)] for block in blocks]))
    mean_ratio, se = summarize_jackknife(sums[:, 0] / sums[:, 1])
    # One minus the correlation of neighbouring magnitudes, which does not depend on allele coding.
    steps = np.diff(np.abs(differences))
    decorrelation = np.clip(np.mean(steps**2) / (2 - 4 / np.pi), 1e-9, 1)
    effective_count = max(len(ratios) * decorrelation / (2 - decorrelation), 1)
    chance = special.chdtr(effective_count, effective_count * ratios.mean())
    return bool(mean_ratio + 4 * se < 1 and chance < _OVERLAP_LEVEL)
