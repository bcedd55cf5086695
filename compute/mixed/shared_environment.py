"""The inflation of test statistics by a resemblance of relatives that the GRM does not model.

A GRM's variance ratio is a compromise between related and unrelated pairs, so it understates an
environment that relatives share. Given the residuals r, a null variant's score has a variance
proportional to r'Cr, where C is the identity plus the genotype correlations of related pairs. The
inflation is the ratio of r'Cr to its expectation tr(PC), where P is the model's covariance of r.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.genotypes.blocks import InMemoryGenotypes, thin_evenly
from compute.kinship.matrix import Kinship
from compute.kinship.relatedness import (
    MAX_OUTBRED_INBREEDING,
    MAX_RELATED_PAIRS,
    RELATEDNESS_VARIANTS,
    find_relatives,
)
from compute.mixed.null import NullModel
from compute.mixed.solvers import PROBE_COUNT
from compute.stats.covariates import residualize

# The search is quadratic, so it starts with sqrt(200 * n_samples) samples. They hold 20 related
# pairs on average if there is one pair per 10 samples, which inflates a statistic by about 2%.
_PILOT_SIZE_FACTOR, _MIN_PILOT_PAIR_COUNT = 200, 5
_MAX_PAIR_COUNT = MAX_RELATED_PAIRS // 5  # as extrapolated from the pilot samples
# Only the pilot search is strict. Under long-range linkage, a strict search misses most sib pairs.
_FALSE_PAIRS_PER_SAMPLE = 0.02
_MIN_EXCESS_Z = 2.0


@dataclass(frozen=True)
class SharedEnvironment:
    """Estimates the inflation of any number of traits, from one search for relatives.

    Attributes:
        kinship: The GRM, whose variants identify the relatives.
        seed: Seeds the search and the random probes.
        runner: Runs the search, and shares its result with other analyses.
    """

    kinship: Kinship
    seed: int
    runner: Runner

    @cached_property
    def _correlations(self) -> sparse.csr_array:
        search = partial(_find_relative_correlations, self.kinship, self.seed, self.runner)
        return self.runner.run_shared(search, "relatives", self.kinship.digest, self.seed)

    @property
    def has_relatives(self) -> bool:
        """Whether the cohort has related pairs from which to estimate an inflation."""
        return self._correlations.nnz > 0

    def estimate_inflation(
        self,
        null_model: NullModel,
        multiply_covariance: Callable[[FloatArray], FloatArray],
        *,
        variant_count: int = 1,
    ) -> float:
        """Return the factor by which a mixed model understates the variance of a null score.

        It is 1 unless the excess variance is over `_MIN_EXCESS_Z` standard errors.

        Args:
            null_model: The whole-genome mixed model.
            multiply_covariance: Multiplies columns that are orthogonal to the weighted covariates
                by P, for residuals that are divided by the model's `root_weights`.
            variant_count: The number of unlinked variants whose product is the predictor.
        """
        outcome, root_weights = null_model.outcome, null_model.root_weights
        samples, residuals = outcome.samples, null_model.residuals / root_weights
        related = self._correlations[samples][:, samples].power(variant_count)
        if not related.nnz:
            return 1.0
        weighting = sparse.diags_array(root_weights)
        correlations = weighting @ (related + sparse.eye_array(len(samples))) @ weighting
        rng = create_chunk_rng(self.seed, "probes")
        probes = residualize(rng.choice([-1.0, 1.0], (len(samples), PROBE_COUNT)), null_model.basis)
        probes *= np.sqrt(outcome.df) / np.linalg.norm(probes)
        solutions = multiply_covariance(probes)
        correlated_probes = residualize(correlations @ probes, null_model.basis)
        expected = np.vdot(solutions, correlated_probes)
        residual_variance = 1.0 if outcome.is_binary else null_model.rss / outcome.df
        observed = residuals @ (correlations @ residuals) / residual_variance
        if not observed > expected > 0:
            return 1.0
        # The variance of r'Cr is 2 tr(PCPC), less its regression on the two quadratic forms that
        # REML equates to their expectations. Those correspond to the matrices I and P.
        left = np.reshape([probes, solutions, correlations @ solutions], (3, -1))
        right = np.reshape([probes, solutions, multiply_covariance(correlated_probes)], (3, -1))
        traces = left @ right.T
        explained = traces[2, :2] @ np.linalg.pinv(traces[:2, :2], rtol=1e-8) @ traces[:2, 2]
        variance = 2 * (traces[2, 2] - explained)
        is_significant = (observed - expected) ** 2 > _MIN_EXCESS_Z**2 * variance
        return float(observed / expected) if is_significant else 1.0


def describe_environment_inflation(inflation: float) -> str:
    """Return the note for a trait whose test statistics are divided by `inflation`."""
    return (
        "Relatives resemble each other more than the mixed model predicts, as under a shared "
        f"environment. Test statistics are divided by {inflation:.2f}."
    )


def _find_relative_correlations(kinship: Kinship, seed: int, runner: Runner) -> sparse.csr_array:
    """Return the genotype correlations of related pairs, or zeros if they are too few or many."""
    shape = kinship.n_samples, kinship.n_samples
    calls, chroms = [], []
    for block in kinship.blocks:
        count = -(-RELATEDNESS_VARIANTS * len(block.matrix) // kinship.count_variants())
        variants = thin_evenly(block.inverse_variance > 0, count)
        calls.append(block.matrix.calls[variants])
        chroms.append(np.full(len(variants), block.chrom))
    if not any(map(len, chroms)):
        return sparse.csr_array(shape)
    search = partial(
        find_relatives,
        InMemoryGenotypes(Calls.concatenate(calls)),
        chroms=np.concatenate(chroms),
        # The GRM's diagonal is 1 + the inbreeding coefficient.
        inbred=kinship.compute_mean_diagonal(kinship.samples) > 1 + MAX_OUTBRED_INBREEDING,
        seed=seed,
        runner=runner.with_local_executor().without_checkpoints(),
    )
    pilot_samples = _draw_pilot_samples(kinship.samples, seed)
    pilot_pair_count = len(search(pilot_samples).pairs)
    pair_count = pilot_pair_count * (len(kinship.samples) / len(pilot_samples)) ** 2
    if pilot_pair_count < _MIN_PILOT_PAIR_COUNT or pair_count > _MAX_PAIR_COUNT:
        return sparse.csr_array(shape)
    result = search(
        kinship.samples, false_pair_count=_FALSE_PAIRS_PER_SAMPLE * len(kinship.samples)
    )
    values = (result.pairs["kinship"].to_numpy() - result.baseline) / (0.5 - result.baseline)
    indices = tuple(kinship.samples[result.pairs[side].to_numpy()] for side in "ab")
    triangle = sparse.csr_array((values, indices), shape)
    return triangle + triangle.T


def _draw_pilot_samples(samples: IntArray, seed: int) -> IntArray:
    count = min(len(samples), int(np.sqrt(_PILOT_SIZE_FACTOR * len(samples))))
    return np.sort(create_chunk_rng(seed, "pilot").choice(samples, count, replace=False))
