"""The screening statistic of a pair of variants, from sums over the samples that have both calls.

Every function is branch-free arithmetic on its data, so one definition serves both devices: Numba
compiles it for scalars, and torch evaluates it on tensors with one element per pair.

A table is a tuple of sums of products of the two variants' features, in row-major order with the
first variant in the rows. The features are either three bit planes (called, at least one effect
allele, two effect alleles) or the powers of the dosage, starting from the 0th.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from numba.extending import overload, register_jitable

Value = Any  # a float, or a float64 tensor that broadcasts over the pairs
Table = tuple[Value, ...]
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

MIN_JOINT_SAMPLES = 5  # with both calls
# At any genome-wide threshold, each degree of freedom adds more than this to the chi-square that
# is significant. Subtracting it puts both tests on the scale of one degree of freedom.
CHI2_PER_DF = 3.0
# A term is aliased if the others leave less than this proportion of its sum of squares.
COUNT_TOLERANCE = 1e-9  # for exact sums of hard calls
DOSAGE_TOLERANCE = 1e-4  # for sums of dosages in single precision
UNTESTABLE = -1.0
UNRESOLVED = 1e30  # above any statistic, but finite, so that multiplying by 0 removes it


class StatisticOptions(NamedTuple):
    """Which tests are screened, and for what kind of trait."""

    tests_additive: bool
    tests_genotypic: bool
    is_binary: bool
    # Of the logistic link: main effects with scores u and v shift their product's score by
    # curvature * u * v.
    curvature: float
    # A pair that admits fewer tests is `UNRESOLVED`, and is counted as if it admitted this many.
    min_test_count: int = 0


def share_with_numba(function: FunctionT) -> FunctionT:
    """Let kernels call `function`, which stays a plain Python function for other callers."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


def _select_value(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Return `if_true` where `condition` holds, and `if_false` elsewhere. Both must be finite."""
    return condition * if_true + (condition == 0) * if_false


@overload(_select_value, jit_options={"forceinline": True})
def _select_scalar(condition, if_true, if_false):  # type: ignore[no-untyped-def]
    return lambda condition, if_true, if_false: if_true if condition else if_false


@share_with_numba
def _to_indicator(condition: Value) -> Value:
    return _select_value(condition, 1.0, 0.0)


@share_with_numba
def _invert_above(value: Value, minimum: Value) -> Value:
    """Return 1 / `value`, or 0 if `value` does not exceed `minimum`, which is non-negative."""
    is_above = value > minimum
    return _select_value(is_above, 1 / _select_value(is_above, value, 1.0), 0.0)


@share_with_numba
def _select_larger(first: Value, second: Value) -> Value:
    return _select_value(first >= second, first, second)


@share_with_numba
def convert_counts_to_moments(counts: Table) -> Table:
    """Return the 3 x 3 sums of a^i b^j, from the 3 x 3 `counts` of the bit planes."""
    # A dosage is carrier + homozygous, and its square is carrier + 3 * homozygous.
    n, c_b, h_b, c_a, cc, ch, h_a, hc, hh = counts
    return (
        n,
        c_b + h_b,
        c_b + 3 * h_b,
        c_a + h_a,
        cc + ch + hc + hh,
        cc + hc + 3 * (ch + hh),
        c_a + 3 * h_a,
        cc + ch + 3 * (hc + hh),
        cc + 3 * (ch + hc) + 9 * hh,
    )


@share_with_numba
def convert_sums_to_scores(sums: Table) -> Table:
    """Return the 2 x 2 sums of r a^i b^j, from the 3 x 3 `sums` of r over the bit planes."""
    total, c_b, h_b, c_a, cc, ch, h_a, hc, hh = sums
    return total, c_b + h_b, c_a + h_a, cc + ch + hc + hh


@share_with_numba
def _split_into_cells(table: Table) -> Table:
    """Convert sums over the bit planes to sums over the nine genotype combinations."""
    n, c_b, h_b, c_a, cc, ch, h_a, hc, hh = table
    return (
        n - c_a - c_b + cc,
        c_b - h_b - cc + ch,
        h_b - ch,
        c_a - h_a - cc + hc,
        cc - ch - hc + hh,
        ch - hh,
        h_a - hc,
        hc - hh,
        hh,
    )


@share_with_numba
def _fit_product(moments: Table, scores: Table, tolerance: float) -> Table:
    """Regress the residuals on both dosages, and then on their product.

    Returns:
        The product's score and inverse variance, which is 0 if the product is aliased; the sum of
        squares that both dosages explain; and the product of the two dosages' scores.
    """
    n, b, bb, a, ab, abb, aa, aab, aabb = moments
    total, score_b, score_a, score_ab = scores
    inverse_n = _invert_above(n, MIN_JOINT_SAMPLES - 0.5)
    mean_a, mean_b, mean_ab = a * inverse_n, b * inverse_n, ab * inverse_n
    score_a, score_b = score_a - total * mean_a, score_b - total * mean_b

    # Gram-Schmidt orthogonalization in the order: intercept, a, b, product.
    inverse_a = _invert_above(aa - a * mean_a, tolerance * aa)
    cross = ab - a * mean_b
    inverse_b = _invert_above(bb - b * mean_b - cross * cross * inverse_a, tolerance * bb)
    adjusted_score_b = score_b - cross * inverse_a * score_a
    product_a = aab - a * mean_ab
    product_b = abb - b * mean_ab - cross * inverse_a * product_a
    variance = aabb - ab * mean_ab - product_a**2 * inverse_a - product_b**2 * inverse_b
    score = (
        score_ab
        - total * mean_ab
        - product_a * inverse_a * score_a
        - product_b * inverse_b * adjusted_score_b
    )
    is_full_rank = inverse_a * inverse_b * inverse_n > 0
    inverse_variance = _select_value(is_full_rank, _invert_above(variance, tolerance * aabb), 0.0)
    explained = score_a**2 * inverse_a + adjusted_score_b**2 * inverse_b
    return score, inverse_variance, explained, score_a * score_b


@share_with_numba
def measure_dependence(moments: Table, scores: Table, variance: Value) -> tuple[Value, Value]:
    """Measure how far a pair is from two independent variants without main effects.

    The arguments are those of `compute_screening_statistic`, for hard calls.

    Returns:
        The variance of the product given both dosages, relative to that under independence; and
        the variants' r² times 1 plus the chi-square of their main effects.
    """
    n, b, bb, a, ab = moments[0], moments[1], moments[2], moments[3], moments[4]
    _, inverse_variance, explained, _ = _fit_product(moments, scores, COUNT_TOLERANCE)
    inverse_n = _invert_above(n, 0.5)
    squares = (moments[6] - a * a * inverse_n) * (bb - b * b * inverse_n)
    r2 = (ab - a * b * inverse_n) ** 2 * _invert_above(squares, 0.0) + inverse_n
    return _invert_above(inverse_variance * squares * inverse_n, 0.0), r2 * (
        1 + explained / variance
    )


@share_with_numba
def _fit_row(counts: Table, sums: Table) -> Table:
    """Analyse the three cells that share one genotype of the first variant.

    Returns:
        The sum of squares of the cells, and that within the row; the degrees of freedom within
        the row; and, adjusted for the row's mean, the scores of the second variant's genotypes 1
        and 2, their variances, and their covariance.
    """
    n_0, n_1, n_2 = counts
    sum_0, sum_1, sum_2 = sums
    inverse_n = _invert_above(n_0 + n_1 + n_2, 0.5)
    mean = (sum_0 + sum_1 + sum_2) * inverse_n
    cell_squares = (
        sum_0**2 * _invert_above(n_0, 0.5)
        + sum_1**2 * _invert_above(n_1, 0.5)
        + sum_2**2 * _invert_above(n_2, 0.5)
    )
    return (
        cell_squares,
        cell_squares - mean * (sum_0 + sum_1 + sum_2),
        _to_indicator(n_0 > 0.5)
        + _to_indicator(n_1 > 0.5)
        + _to_indicator(n_2 > 0.5)
        - _to_indicator(inverse_n > 0),
        sum_1 - n_1 * mean,
        sum_2 - n_2 * mean,
        n_1 * (n_0 + n_2) * inverse_n,
        n_2 * (n_0 + n_1) * inverse_n,
        -n_1 * n_2 * inverse_n,
    )


@share_with_numba
def _fit_cells(counts: Table, sums: Table) -> Table:
    """Analyse the variance of the residuals in the two-way table of genotypes.

    Returns:
        The interaction's sum of squares and degrees of freedom, which follow the occupied cells;
        and the sum of squares between all cells.
    """
    n, s = _split_into_cells(counts), _split_into_cells(sums)
    row_0 = _fit_row((n[0], n[1], n[2]), (s[0], s[1], s[2]))
    row_1 = _fit_row((n[3], n[4], n[5]), (s[3], s[4], s[5]))
    row_2 = _fit_row((n[6], n[7], n[8]), (s[6], s[7], s[8]))
    cell_squares, within_squares, within_df, score_1, score_2, variance_1, variance_2, cross = (
        row_0[0] + row_1[0] + row_2[0],
        row_0[1] + row_1[1] + row_2[1],
        row_0[2] + row_1[2] + row_2[2],
        row_0[3] + row_1[3] + row_2[3],
        row_0[4] + row_1[4] + row_2[4],
        row_0[5] + row_1[5] + row_2[5],
        row_0[6] + row_1[6] + row_2[6],
        row_0[7] + row_1[7] + row_2[7],
    )
    # A contrast between occupied cells has a variance of at least 1/4.
    inverse_1 = _invert_above(variance_1, 0.01)
    inverse_2 = _invert_above(variance_2 - cross * cross * inverse_1, 0.01)
    main_squares = score_1**2 * inverse_1 + (score_2 - cross * inverse_1 * score_1) ** 2 * inverse_2
    df = within_df - _to_indicator(inverse_1 > 0) - _to_indicator(inverse_2 > 0)
    explained = cell_squares - sums[0] ** 2 * _invert_above(counts[0], 0.5)
    return within_squares - main_squares, df, explained


@share_with_numba
def _standardize_squares(
    squares: Value, explained: Value, n: Value, n_terms: Value, variance: Value, is_binary: bool
) -> Value:
    """Divide a sum of squares by the residual variance that a model with `n_terms` leaves."""
    if is_binary:
        return squares / variance
    rss = _select_larger(n * variance - explained, 1e-6 * variance)
    return squares * _select_larger(n - n_terms, 1.0) / rss


@share_with_numba
def compute_screening_statistic(
    moments: Table,
    scores: Table,
    counts: Table,
    sums: Table,
    variance: Value,
    tolerance: float,
    options: StatisticOptions,
) -> tuple[Value, Value]:
    """Return the larger of a pair's two statistics, and the number of tests that it admits.

    Args:
        moments: The 3 x 3 sums of a^i b^j, for dosages a and b.
        scores: The 2 x 2 sums of r a^i b^j, for the residual r.
        counts: The 3 x 3 numbers of samples in the bit planes. Only the genotypic test reads it.
        sums: The sums of r over the same samples.
        variance: The variance of r among the pair's samples, which must be positive.
        tolerance: `COUNT_TOLERANCE` or `DOSAGE_TOLERANCE`.
        options: The tests and the kind of trait.

    Returns:
        A statistic on the scale of a chi-square with one degree of freedom, or `UNTESTABLE`; and
        0, 1 or 2.
    """
    n = moments[0]
    score, inverse_variance, explained, main_scores = _fit_product(moments, scores, tolerance)
    squares = score**2 * inverse_variance
    logit_squares = (score - options.curvature * main_scores) ** 2 * inverse_variance
    link_gain = _select_larger(logit_squares - squares, 0.0)
    statistic, test_count = 0.0 * squares, 0.0 * squares
    if options.tests_additive:
        statistic = _standardize_squares(
            squares + link_gain, explained + squares, n, 4.0, variance, options.is_binary
        )
        test_count = test_count + _to_indicator(inverse_variance > 0)
    if options.tests_genotypic:
        squares, df, explained = _fit_cells(counts, sums)
        # With one degree of freedom, the genotypic test repeats the additive one.
        is_testable = _to_indicator(df > 0.5 + options.tests_additive) * _to_indicator(
            n > MIN_JOINT_SAMPLES - 0.5
        )
        chi2 = _standardize_squares(
            squares + link_gain, explained, n, df + 5, variance, options.is_binary
        )
        statistic = _select_larger(statistic, (chi2 - CHI2_PER_DF * (df - 1)) * is_testable)
        test_count = test_count + is_testable
    statistic = statistic + UNRESOLVED * _to_indicator(test_count < options.min_test_count)
    test_count = _select_larger(test_count, 1.0 * options.min_test_count)
    return statistic + UNTESTABLE * _to_indicator(test_count == 0), test_count
