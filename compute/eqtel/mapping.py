"""Fine-map one gene: posterior inclusion probabilities (PIPs), credible sets and effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.eqtel.evidence import R2_GRID_STEPS, build_bayes_factor_table
from compute.eqtel.sampler import (
    NO_VARIANT,
    Float32Array,
    LdCache,
    create_ld_cache,
    evaluate_additions,
    run_chain,
)
from compute.stats.mcmc import MAX_RHAT, compute_split_rhat

CREDIBLE_SET_COVERAGE = 0.95
MIN_PURITY = 0.5  # the minimum |r| between two variants of a credible set
MIN_LEAD_PIP = 0.01  # for a variant to start a credible set
MAX_PIP_ERROR = 0.02
N_CHAINS = 4
SWEEP_SCHEDULE = (100, 400, 1600, 6400)  # sweeps per chain in each successive attempt

CredibleSet = tuple[IntArray, float]  # the variants by descending PIP, and the coverage


@dataclass(frozen=True)
class CausalSetPosterior:
    """Posterior draws of a gene's set of causal variants.

    Attributes:
        sets: Each draw's variants, padded with `NO_VARIANT`, shape (n_draws, max_set_size).
        pip: Each variant's PIP.
        rhat: The larger of the split R-hats of the log Bayes factor and of the set size.
        pip_error: The largest Monte Carlo SE of a PIP.
        n_sweeps: The number of sweeps per chain, after warm-up.
    """

    sets: IntArray
    pip: FloatArray
    rhat: float
    pip_error: float
    n_sweeps: int

    @property
    def converged(self) -> bool:
        """Whether `rhat` and `pip_error` are both within their limits."""
        return self.rhat <= MAX_RHAT and self.pip_error <= MAX_PIP_ERROR


@dataclass(frozen=True)
class PosteriorEffects:
    """Posterior means of a gene's effects, on the scale of `GeneRegression.x` and `y`.

    Attributes:
        mean: Each variant's coefficient, which is 0 in the draws that exclude it.
        mean_if_causal: The same over the draws that include it, or NaN if there are none.
        r2: The proportion of variance that the causal variants explain.
    """

    mean: FloatArray
    mean_if_causal: FloatArray
    r2: float


@dataclass(frozen=True)
class GeneRegression:
    """The regression of one gene's expression on its cis variants.

    Both sides are uncorrelated residuals on the covariates, as `cis.TheilResidualizer` gives.

    Attributes:
        x: The dosages, shape (n_variants, df). Each row has unit length or is zero.
        y: The expression, shape (df,), with unit length.
        effect_scale: Converts a coefficient of each row of `x` to the original units per allele.
    """

    x: Float32Array
    y: Float32Array
    effect_scale: FloatArray

    @classmethod
    def from_residuals(cls, dosages: np.ndarray, expression: np.ndarray) -> "GeneRegression":
        """Scale residuals to unit length.

        Args:
            dosages: Residual dosages, shape (n_variants, df).
            expression: Residual expression, shape (df,).
        """
        norms, expression_norm = np.sqrt(np.vecdot(dosages, dosages)), np.linalg.norm(expression)
        norms = np.where(norms > 0, norms, np.inf)
        return cls(
            np.divide(dosages, norms[:, None], dtype=np.float32, order="C"),
            (expression / expression_norm).astype(np.float32),
            expression_norm / norms.astype(float),
        )

    def compute_joint_r2(self, variants: IntArray) -> float:
        """Return the proportion of variance that the rows `variants` explain by least squares."""
        design = self.x[variants].T.astype(float)
        return float(self.y @ design @ np.linalg.lstsq(design, self.y, rcond=1e-4)[0])

    @cached_property
    def _kernel_inputs(self) -> tuple[Float32Array, Float32Array, LdCache, FloatArray]:
        """The leading arguments of `run_chain` and `evaluate_additions`."""
        table = build_bayes_factor_table(len(self.y)).log_bayes_factors
        return self.x, self.x @ self.y, create_ld_cache(len(self.x)), table

    def sample_posterior(
        self, prior: FloatArray, n_sweeps: int, rng: np.random.Generator, n_chains: int = N_CHAINS
    ) -> CausalSetPosterior:
        """Run Gibbs chains of a fixed length, each starting from one random variant.

        Args:
            prior: Each variant's prior probability of being causal.
            n_sweeps: The number of sweeps kept per chain. Warm-up adds another fifth.
            rng: The source of all random numbers.
            n_chains: The number of chains.
        """
        prior_odds, n_warm_up = prior / (1 - prior), n_sweeps // 5
        n_set_sizes = len(self._kernel_inputs[3])
        chains = []
        for _ in range(n_chains):
            first_variant = int(rng.integers(len(prior_odds)))
            uniforms = rng.random((n_warm_up + n_sweeps, 2 * n_set_sizes))
            chains.append(
                run_chain(*self._kernel_inputs, prior_odds, first_variant, uniforms, n_warm_up)
            )
        sets, log_bayes_factors, half_pips = map(np.array, zip(*chains, strict=True))
        set_sizes = np.sum(sets != NO_VARIANT, axis=2)
        half_pips = half_pips.reshape(2 * n_chains, -1)
        monitored = np.dstack([log_bayes_factors.round(2), set_sizes])
        return CausalSetPosterior(
            sets=sets.reshape(-1, sets.shape[2])[:, : max(set_sizes.max(), 1)],
            pip=half_pips.mean(axis=0).clip(max=1),
            rhat=float(compute_split_rhat(monitored).max()),
            pip_error=float(half_pips.std(axis=0, ddof=1).max() / np.sqrt(len(half_pips))),
            n_sweeps=n_sweeps,
        )

    def sample_until_converged(
        self, prior: FloatArray, rng: np.random.Generator
    ) -> CausalSetPosterior:
        """Restart with each length in `SWEEP_SCHEDULE` until the chains converge.

        Args:
            prior: Each variant's prior probability of being causal.
            rng: The source of all random numbers.

        Returns:
            The last attempt, whose `converged` may be false.
        """
        for n_sweeps in SWEEP_SCHEDULE:
            posterior = self.sample_posterior(prior, n_sweeps, rng)
            if posterior.converged:
                break
        return posterior

    def find_credible_sets(self, posterior: CausalSetPosterior) -> list[CredibleSet]:
        """Return disjoint credible sets of variants in LD, by descending PIP of their lead.

        Args:
            posterior: Draws for this gene.
        """
        pip, credible_sets = posterior.pip, []
        unassigned = np.argsort(-pip, kind="stable")[: np.count_nonzero(pip > 1e-5)]
        leads = unassigned[pip[unassigned] >= MIN_LEAD_PIP]
        for lead in leads:
            if lead not in unassigned:
                continue
            proxies = unassigned[np.abs(self.x[unassigned] @ self.x[lead]) >= MIN_PURITY]
            if pip[proxies].sum() < CREDIBLE_SET_COVERAGE:
                continue
            members, coverage = self._build_credible_set(posterior, lead, proxies)
            if coverage >= CREDIBLE_SET_COVERAGE:
                credible_sets.append((members, coverage))
                unassigned = unassigned[~np.isin(unassigned, members)]
        return credible_sets

    def _build_credible_set(
        self, posterior: CausalSetPosterior, lead: int, proxies: IntArray
    ) -> CredibleSet:
        """Add `proxies` in order until the coverage is reached, keeping variants with tied PIPs."""
        pip, members = posterior.pip, [lead]
        is_covered_draw, coverage = (posterior.sets == lead).any(axis=1), float(pip[lead])
        for variant in proxies[proxies != lead]:
            if coverage >= CREDIBLE_SET_COVERAGE and pip[variant] < pip[members[-1]] * (1 - 1e-3):
                break
            has_variant = (posterior.sets == variant).any(axis=1)
            # A variant that is usually drawn together with a member belongs to another signal.
            cooccurrence = np.sum(has_variant & is_covered_draw) / max(has_variant.sum(), 1)
            if cooccurrence > 0.5:
                continue
            if np.abs(self.x[members] @ self.x[variant]).min() >= MIN_PURITY:
                members.append(variant)
                is_covered_draw = is_covered_draw | has_variant
                coverage += pip[variant] * (1 - cooccurrence)
        members.sort(key=lambda variant: -pip[variant])
        return np.array(members), min(coverage, 1)

    def compute_effects(self, posterior: CausalSetPosterior) -> PosteriorEffects:
        """Average the shrunken least-squares fits of the sampled sets.

        Args:
            posterior: Draws for this gene.
        """
        sets, counts = np.unique(np.sort(posterior.sets, axis=1), axis=0, return_counts=True)
        is_member = sets != NO_VARIANT
        variants, set_rows = np.unique(sets, return_inverse=True)
        rows = self.x[variants].astype(float) * (variants != NO_VARIANT)[:, None]
        grams = (rows @ rows.T)[set_rows[:, :, None], set_rows[:, None, :]]
        correlations = (rows @ self.y)[set_rows]
        beta = np.linalg.solve(grams + 1e-9 * np.eye(sets.shape[1]), correlations[..., None])[
            ..., 0
        ]
        r2 = np.vecdot(beta, correlations).clip(0, 1)
        table = build_bayes_factor_table(len(self.y)).shrinkage
        shrinkage = table[is_member.sum(axis=1), (r2 * R2_GRID_STEPS).astype(int)]

        weights = counts / counts.sum()
        members, member_weights = sets[is_member], weights.repeat(is_member.sum(axis=1))
        member_effects = (beta * shrinkage[:, None])[is_member]
        mean = np.bincount(members, member_weights * member_effects, len(self.x)).astype(float)
        frequency = np.bincount(members, member_weights, len(self.x))
        mean_if_causal = mean / np.where(frequency > 0, frequency, np.nan)
        return PosteriorEffects(mean, mean_if_causal, float(weights @ (shrinkage * r2)))

    def compute_conditional_log_bayes_factors(
        self, conditioning_variants: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each variant's log Bayes factor and effect sign, conditional on other variants.

        Args:
            conditioning_variants: The rows of `x` that are already in the model.
        """
        workspace = np.empty((len(conditioning_variants) + 2, len(self.x)), np.float32)
        log_bayes_factors = np.empty(len(self.x))
        base_log_bayes_factor = evaluate_additions(
            *self._kernel_inputs, conditioning_variants, workspace, log_bayes_factors
        )
        return log_bayes_factors - base_log_bayes_factor, np.sign(workspace[-1]).astype(float)
