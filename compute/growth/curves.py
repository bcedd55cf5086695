"""Logistic growth, a / (1 + b exp(-r t)): each sample's curve, and genotypes' effects over time."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.coding import dichotomize_genotypes
from compute.stats.disclosure import MIN_GROUP_SIZE

MIN_TIME_POINTS = 4
# As a multiple of the largest measurement. A curve with a higher asymptote does not level off.
MAX_ASYMPTOTE = 5.0
_MAX_RATE = 8.0  # per median interval between measurements; faster growth is a step function
_MAX_VARIANTS = 3  # in a table of genotype curves
_CHUNK_SIZE = 200  # samples
_FIT_COLUMNS = ["a", "r", "midpoint", "r2", "levels_off", "is_gradual"]


@dataclass(frozen=True)
class LogisticCurves:
    """Each sample's curve a * expit(r * (t - midpoint)). Values are NaN where there is no fit.

    Attributes:
        a: The asymptotes, shape (n_samples,).
        r: The growth rates.
        midpoint: The times of inflection.
    """

    a: FloatArray
    r: FloatArray
    midpoint: FloatArray

    def evaluate(self, times: FloatArray) -> FloatArray:
        """Evaluate every curve at `times`. The result has shape (n_samples, n_times)."""
        return self.a[:, None] * special.expit(self.r[:, None] * (times - self.midpoint[:, None]))


@dataclass(frozen=True)
class GenotypeCurves:
    """Mean growth curves by genotype class, and the genetic effects that they imply.

    Attributes:
        variants: The selected variants, as rows of the given dosages.
        classes: For each class, whether each variant is in its upper genotype group.
        sample_counts: The number of samples in each class.
        means: Shape (n_classes, n_times).
        standard_errors: Of `means`.
        terms: The main effects and interactions, as indices into `variants`.
        effects: Shape (n_terms, n_times). Each is a mean over the classes, with each variant coded
            +1 in its lower group and -1 in its upper group.
        effect_standard_errors: Shape (n_times,), the same for every term.
    """

    variants: list[int]
    classes: list[tuple[bool, ...]]
    sample_counts: list[int]
    means: FloatArray
    standard_errors: FloatArray
    terms: list[tuple[int, ...]]
    effects: FloatArray
    effect_standard_errors: FloatArray


def fit_growth_curves(
    times: FloatArray, values: FloatArray, runner: Runner | None = None
) -> pd.DataFrame:
    """Fit a logistic curve to each sample by least squares.

    Args:
        times: Ascending, shape (n_times,).
        values: Shape (n_samples, n_times), with NaN where there is no measurement.
        runner: Fits chunks of samples in parallel.

    Returns:
        A row per sample with `a`, `r`, `midpoint` and `r2`, which are NaN without enough growth or
        measurements, and whether the data identify a (`levels_off`) and r (`is_gradual`).
    """
    chunks = np.array_split(values, -(-len(values) // _CHUNK_SIZE))
    runner = (runner or Runner()).without_checkpoints()
    results = runner.map("growth", partial(_fit_samples, times), chunks)
    fits = pd.DataFrame(np.concatenate(list(results)), columns=_FIT_COLUMNS)
    return fits.assign(levels_off=fits["levels_off"] == 1, is_gradual=fits["is_gradual"] == 1)


def derive_growth_parameters(fits: pd.DataFrame, times: FloatArray) -> pd.DataFrame:
    """Return each sample's a, b, r and midpoint, with NaN for those that are not identified.

    b refers to time 0. If that is long before the first measurement, as with calendar years, it
    refers to the first time instead.

    Args:
        fits: The result of `fit_growth_curves`.
        times: The times of the measurements, ascending.
    """
    a, r = fits["a"].where(fits["levels_off"]), fits["r"].where(fits["is_gradual"])
    midpoint = fits["midpoint"].where(fits["levels_off"])
    origin = times[0] if abs(times[0]) > np.ptp(times) else 0.0
    log_b = r * (midpoint - origin)
    b = np.exp(log_b.where(log_b < 300))
    return pd.DataFrame({"a": a, "b": b, "r": r, "midpoint": midpoint})


def compute_genotype_curves(dosages: DosageArray, curves: FloatArray) -> GenotypeCurves | None:
    """Average growth curves by genotype, at the first three variants that allow it.

    Each variant's genotypes are split into two groups, and every combination of groups must have
    at least `MIN_GROUP_SIZE` samples.

    Args:
        dosages: Shape (n_variants, n_samples), in order of preference.
        curves: Shape (n_samples, n_times).

    Returns:
        None if no variant has enough samples in both groups.
    """
    variants, class_indices = _select_variants(dosages)
    if not variants:
        return None
    classes = list(product((False, True), repeat=len(variants)))
    groups = [curves[class_indices == index] for index in range(len(classes))]
    means = np.array([group.mean(axis=0) for group in groups])
    se = np.array([group.std(axis=0, ddof=1) / np.sqrt(len(group)) for group in groups])
    terms = [
        term
        for degree in range(1, _MAX_VARIANTS + 1)
        for term in combinations(range(len(variants)), degree)
    ]
    codes = np.where(classes, -1, 1)
    contrasts = np.array([codes[:, list(term)].prod(axis=1) for term in terms])
    effects, effect_se = contrasts @ means / len(classes), np.linalg.norm(se, axis=0) / len(classes)
    sample_counts = [len(group) for group in groups]
    return GenotypeCurves(variants, classes, sample_counts, means, se, terms, effects, effect_se)


def _select_variants(dosages: DosageArray) -> tuple[list[int], IntArray]:
    """Return the usable variants, and each sample's class index, or -1 if it lacks a call."""
    is_upper, class_indices = dichotomize_genotypes(dosages), np.zeros(dosages.shape[1], int)
    selected: list[int] = []
    for variant in range(len(dosages)):
        if len(selected) == _MAX_VARIANTS:
            break
        is_missing = np.isnan(dosages[variant]) | (class_indices < 0)
        refined = np.where(is_missing, -1, 2 * class_indices + is_upper[variant])
        class_sizes = np.bincount(refined[~is_missing], minlength=2 ** (len(selected) + 1))
        if class_sizes.min() >= MIN_GROUP_SIZE:
            selected.append(variant)
            class_indices = refined
    return selected, class_indices


def _fit_samples(times: FloatArray, rows: FloatArray) -> FloatArray:
    return np.array([_fit_sample(times[~np.isnan(row)], row[~np.isnan(row)]) for row in rows])


def _fit_sample(times: FloatArray, values: FloatArray) -> tuple[float, ...]:
    """Return the `_FIT_COLUMNS` of one sample. The fit uses times and values scaled to 1."""
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    if (
        len(times) < MIN_TIME_POINTS
        or values.max() <= 0
        or np.cov(times, values)[0, 1] <= 1e-12 * values.max()
    ):
        return (np.nan,) * len(_FIT_COLUMNS)
    duration, max_value = np.ptp(times), values.max()
    scaled_times, scaled_values = (times - times[0]) / duration, values / max_value
    max_rate = _MAX_RATE * duration / np.median(np.diff(times))

    def compute_residuals(estimates: FloatArray) -> FloatArray:
        a, r, midpoint = estimates
        return a * special.expit(r * (scaled_times - midpoint)) - scaled_values

    def compute_jacobian(estimates: FloatArray) -> FloatArray:
        a, r, midpoint = estimates
        proportion = special.expit(r * (scaled_times - midpoint))
        slope = a * proportion * (1 - proportion)
        return np.column_stack([proportion, slope * (scaled_times - midpoint), -slope * r])

    start = _find_starting_values(scaled_times, scaled_values, max_rate)
    bounds = ([1e-3, 1e-3, -50], [MAX_ASYMPTOTE, max_rate, 50])
    fit = least_squares(compute_residuals, start, compute_jacobian, bounds, x_scale="jac")
    a, r, midpoint = fit.x
    r2 = 1 - 2 * fit.cost / (len(scaled_values) * scaled_values.var())
    levels_off, is_gradual = a < 0.99 * MAX_ASYMPTOTE, r < 0.99 * max_rate
    return a * max_value, r / duration, times[0] + midpoint * duration, r2, levels_off, is_gradual


def _find_starting_values(times: FloatArray, values: FloatArray, max_rate: float) -> list[float]:
    """Return the best (a, r, midpoint) on a coarse grid of r and midpoint, with a by regression."""
    grid = np.array(list(product(np.geomspace(1, max_rate / 2, 8), np.linspace(-0.5, 1.25, 15))))
    shapes = special.expit(grid[:, :1] * (times - grid[:, 1:]))
    asymptotes = shapes @ values / np.vecdot(shapes, shapes).clip(1e-300)
    asymptotes = asymptotes.clip(0.01, 0.9 * MAX_ASYMPTOTE)
    best = np.argmin(np.sum((asymptotes[:, None] * shapes - values) ** 2, axis=1))
    return [asymptotes[best], *grid[best]]
