"""Compiled kernels of an exact Gibbs sampler over a gene's set of causal variants.

Every move evaluates all variants in the window, so LD does not have to be divided into blocks.
A sweep has two kinds of move:

1. Choose a base, which is the current set or the set without one member. Then either stay at the
   base or add any one variant to it.
2. Resample each member in turn, conditional on the others.
"""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel

Float32Array = NDArray[np.float32]
# A first-in, first-out cache of rows of the LD matrix: the rows, each slot's variant, each
# variant's slot, and a one-element array with the next slot to overwrite.
LdCache = tuple[Float32Array, IntArray, IntArray, IntArray]

NO_VARIANT = -1
_NO_SLOT = -1
_MIN_RESIDUAL_VARIANCE = 1e-4  # below this, a variant is collinear with the base set
_LD_CACHE_BYTES = 1 << 26


def create_ld_cache(n_variants: int) -> LdCache:
    """Allocate an empty cache of about `_LD_CACHE_BYTES`, with at least 32 rows.

    Args:
        n_variants: The number of variants in the window, which also bounds the number of rows.
    """
    n_slots = min(n_variants, max(_LD_CACHE_BYTES // (4 * n_variants), 32))
    rows = np.empty((n_slots, n_variants), np.float32)
    return rows, np.full(n_slots, NO_VARIANT), np.full(n_variants, _NO_SLOT), np.zeros(1, np.int64)


@kernel
def approximate_negative_exp(x: float) -> float:
    """Return exp(-x) to a relative error of 1e-6, in a form that the compiler vectorises.

    Args:
        x: Non-negative. Values above 60 are treated as 60.
    """
    t = min(x, 60.0) * (-1 / 256)
    result = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    for _ in range(8):  # raises the Taylor series of exp(t) to the power 256
        result *= result
    return result


@kernel
def _get_ld_row(dosages: Float32Array, cache: LdCache, variant: int) -> Float32Array:
    """Return the correlations of `variant` with every variant, computing them on a cache miss."""
    rows, slot_variants, variant_slots, next_slot = cache
    if variant_slots[variant] == _NO_SLOT:
        slot = next_slot[0]
        next_slot[0] = (slot + 1) % len(rows)
        if slot_variants[slot] != NO_VARIANT:
            variant_slots[slot_variants[slot]] = _NO_SLOT
        slot_variants[slot], variant_slots[variant] = variant, slot
        for other in range(len(dosages)):
            correlation = np.float32(0)
            for sample in range(dosages.shape[1]):
                correlation += dosages[variant, sample] * dosages[other, sample]
            rows[slot, other] = correlation
    return rows[variant_slots[variant]]


@kernel
def _interpolate_log_bayes_factor(table: FloatArray, set_size: int, r2: float) -> float:
    grid_position = min(r2, 1.0) * (table.shape[1] - 2)
    lower = np.uint32(grid_position)
    return table[set_size, lower] + (grid_position - lower) * (
        table[set_size, lower + np.uint32(1)] - table[set_size, lower]
    )


@kernel
def evaluate_additions(
    dosages: Float32Array,
    correlations: Float32Array,
    cache: LdCache,
    table: FloatArray,
    base: IntArray,
    workspace: Float32Array,
    log_bayes_factors: FloatArray,
) -> float:
    """Compute the log Bayes factor of a base set extended by each variant in turn.

    Args:
        dosages: Shape (n_variants, df), with rows of unit length.
        correlations: Each variant's correlation with the expression.
        cache: The LD cache of `dosages`.
        table: `BayesFactorTable.log_bayes_factors`.
        base: The variants of the base set.
        workspace: Shape (at least len(base) + 2, n_variants). On return, its last row holds each
            variant's covariance with the expression, conditional on the base.
        log_bayes_factors: The output, shape (n_variants,). It is -inf for a variant that is
            collinear with the base, and for every variant if the base has the maximum size.

    Returns:
        The log Bayes factor of the base itself.
    """
    base_size, n_variants = len(base), len(correlations)
    covariances, variances, base_r2 = workspace[-1], workspace[-2], 0.0
    for variant in range(n_variants):
        covariances[variant], variances[variant] = correlations[variant], 1

    # Condition on each member with one step of a Cholesky factorisation of the LD matrix.
    for step, member in enumerate(base):
        ld_row, factor_row = _get_ld_row(dosages, cache, member), workspace[step]
        inverse_sd = np.float32(1 / np.sqrt(max(variances[member], 1e-6)))
        for variant in range(n_variants):
            factor_row[variant] = ld_row[variant] * inverse_sd
        for earlier_step in range(step):
            loading = workspace[earlier_step, member] * inverse_sd
            for variant in range(n_variants):
                factor_row[variant] -= loading * workspace[earlier_step, variant]
        coefficient = covariances[member] * inverse_sd
        base_r2 += coefficient * coefficient
        for variant in range(n_variants):
            covariances[variant] -= coefficient * factor_row[variant]
            variances[variant] -= factor_row[variant] * factor_row[variant]

    if base_size + 1 == len(table):
        log_bayes_factors[:] = -np.inf
        return _interpolate_log_bayes_factor(table, base_size, base_r2)
    for member in base:
        variances[member] = 0
    for variant in range(n_variants):
        can_add = variances[variant] > _MIN_RESIDUAL_VARIANCE
        gain = covariances[variant] * covariances[variant] / variances[variant] if can_add else 0.0
        log_bayes_factors[variant] = (
            _interpolate_log_bayes_factor(table, base_size + 1, base_r2 + gain)
            if can_add
            else -np.inf
        )
    return _interpolate_log_bayes_factor(table, base_size, base_r2)


@kernel
def _sample_addition(
    log_bayes_factors: FloatArray,
    prior_odds: FloatArray,
    base_log_weight: float,
    probabilities: FloatArray,
    uniform: float,
) -> int:
    """Write each variant's conditional probability to `probabilities`, and sample one.

    The alternative of adding no variant has log weight `base_log_weight`, and gives `NO_VARIANT`.
    """
    n_variants = len(log_bayes_factors)
    maximum = base_log_weight
    for variant in range(n_variants):
        maximum = log_bayes_factors[variant] if log_bayes_factors[variant] > maximum else maximum
    if maximum == -np.inf:
        return NO_VARIANT
    total = np.exp(base_log_weight - maximum)
    for variant in range(n_variants):
        # Multiplying by the flag avoids a branch, so the loop is vectorised.
        probabilities[variant] = (
            prior_odds[variant]
            * approximate_negative_exp(maximum - log_bayes_factors[variant])
            * (log_bayes_factors[variant] > -np.inf)
        )
        total += probabilities[variant]
    normalizer = 1 / total
    for variant in range(n_variants):
        probabilities[variant] *= normalizer
    for variant in range(n_variants):
        uniform -= probabilities[variant]
        if uniform < 0:
            return variant
    return NO_VARIANT if base_log_weight > -np.inf else int(probabilities.argmax())


@kernel
def _swap_members(members: IntArray, first: int, second: int) -> None:
    members[first], members[second] = members[second], members[first]


@kernel
def run_chain(
    dosages: Float32Array,
    correlations: Float32Array,
    cache: LdCache,
    table: FloatArray,
    prior_odds: FloatArray,
    first_variant: int,
    uniforms: FloatArray,
    n_warm_up: int,
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Run one Gibbs chain.

    Args:
        dosages: Shape (n_variants, df), with rows of unit length.
        correlations: Each variant's correlation with the expression.
        cache: The LD cache of `dosages`.
        table: `BayesFactorTable.log_bayes_factors`, whose length is max_set_size + 1.
        prior_odds: Each variant's prior odds of being causal.
        first_variant: The only member of the initial set.
        uniforms: The random numbers, shape (n_sweeps, 2 * max_set_size + 2).
        n_warm_up: The number of initial sweeps to discard.

    Returns:
        Each kept sweep's set, padded with `NO_VARIANT`; its log Bayes factor; and the PIPs from
        each half of the chain, shape (2, n_variants). The PIPs are Rao-Blackwellised: they average
        the conditional probabilities of each resampling move, not only its outcome.
    """
    max_size, n_variants, n_draws = len(table) - 1, len(correlations), len(uniforms) - n_warm_up
    workspace = np.empty((max_size + 2, n_variants), np.float32)
    log_bfs, probabilities = np.empty(n_variants), np.empty(n_variants)
    sets, set_log_bfs = np.full((n_draws, max_size), NO_VARIANT), np.zeros(n_draws)
    half_sums = np.zeros((2, n_variants))
    members, size = np.full(max_size + 1, first_variant), 1
    for sweep in range(len(uniforms)):
        uniform, draw = uniforms[sweep], sweep - n_warm_up

        # Move 1: drop one member or none, and then add one variant or none.
        dropped = int(uniform[-1] * (size + 1))
        if dropped < size:
            size -= 1
            members[dropped] = members[size]
        set_log_bf = evaluate_additions(
            dosages, correlations, cache, table, members[:size], workspace, log_bfs
        )
        # A set leads to this base with probability 1 / (its size + 1), hence the correction.
        base_log_weight = set_log_bf + np.log((size + 2) / (size + 1))
        added = _sample_addition(log_bfs, prior_odds, base_log_weight, probabilities, uniform[-2])
        if added != NO_VARIANT:
            members[size] = added
            size += 1

        # Move 2: resample each member, in random order (a Fisher-Yates shuffle).
        for index in range(size - 1, 0, -1):
            _swap_members(members, index, int(uniform[index] * (index + 1)))
        for index in range(size):
            _swap_members(members, index, size - 1)
            evaluate_additions(
                dosages, correlations, cache, table, members[: size - 1], workspace, log_bfs
            )
            added = _sample_addition(
                log_bfs, prior_odds, -np.inf, probabilities, uniform[max_size + index]
            )
            if added != NO_VARIANT:
                members[size - 1], set_log_bf = added, log_bfs[added]
                if draw >= 0:
                    half_sum = half_sums[2 * draw // n_draws]
                    for variant in range(n_variants):
                        half_sum[variant] += probabilities[variant]
            _swap_members(members, index, size - 1)

        if draw >= 0:
            set_log_bfs[draw] = set_log_bf
            for index in range(size):
                sets[draw, index] = members[index]
    return sets, set_log_bfs, half_sums * (2 / n_draws)
