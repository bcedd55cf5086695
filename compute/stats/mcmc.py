"""Hamiltonian Monte Carlo (HMC), sampling with PyMC, and convergence diagnostics."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray

MAX_RHAT = 1.05  # chains with a larger split R-hat have not converged
PYMC_CHAINS = 4
PYMC_DRAWS = 400
_TARGET_ACCEPTANCE = 0.75
_MAX_LEAPFROG_STEPS = 64

# Maps a parameter vector to the log density and its gradient.
LogDensity = Callable[[FloatArray], tuple[float, FloatArray]]


def _split_chains(draws: FloatArray) -> FloatArray:
    """Treat the first and the second half of each chain as separate chains."""
    half_length = draws.shape[1] // 2
    return np.concatenate([draws[:, :half_length], draws[:, -half_length:]])


def compute_split_rhat(draws: FloatArray) -> FloatArray:
    """Return Gelman and Rubin's R-hat on split chains. It is 1 for a constant parameter.

    Args:
        draws: Shape (n_chains, n_draws, ...). The result has the remaining dimensions.
    """
    chains = _split_chains(draws)
    within_variance = chains.var(axis=1).mean(axis=0)
    between_variance = chains.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt(1 + between_variance / np.maximum(within_variance, 1e-12))


def compute_effective_sample_size(draws: FloatArray) -> FloatArray:
    """Return each parameter's effective sample size (ESS), by Geyer's initial positive sequence.

    Args:
        draws: Shape (n_chains, n_draws, n_parameters).
    """
    chains = _split_chains(draws)
    n_draws = chains.shape[1]
    centred = chains - chains.mean(axis=1, keepdims=True)
    power_spectrum = np.abs(np.fft.rfft(centred, 2 * n_draws, axis=1)) ** 2
    n_lags = n_draws - n_draws % 2
    autocovariance = np.fft.irfft(power_spectrum, axis=1)[:, :n_lags].mean(axis=0) / n_draws
    total_variance = autocovariance[0] + chains.mean(axis=1).var(axis=0, ddof=1)
    autocorrelation = 1 - (autocovariance[0] - autocovariance) / np.maximum(total_variance, 1e-12)
    pair_sums = autocorrelation[::2] + autocorrelation[1::2]
    is_initial_positive = np.cumprod(pair_sums > 0, axis=0)
    autocorrelation_time = 2 * np.sum(pair_sums * is_initial_positive, axis=0) - 1
    return len(chains) * n_draws / np.maximum(autocorrelation_time, 0.5)


def summarize_draws(draws: FloatArray) -> pd.DataFrame:
    """Summarize the posterior distribution of each parameter.

    Args:
        draws: Shape (n_chains, n_draws, n_parameters).

    Returns:
        One row per parameter: `mean`, the 95% credible interval `ci_low` and `ci_high`, the
        probability `above_zero`, `rhat` and `ess`.
    """
    ci_low, ci_high = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
    return pd.DataFrame(
        {
            "mean": draws.mean(axis=(0, 1)),
            "ci_low": ci_low,
            "ci_high": ci_high,
            "above_zero": (draws > 0).mean(axis=(0, 1)),
            "rhat": compute_split_rhat(draws),
            "ess": compute_effective_sample_size(draws),
        }
    )


def import_pymc() -> Any:
    """Import PyMC, which is slow, and silence its warnings about features that are not used."""
    for module in ("arviz", "pytensor"):
        warnings.filterwarnings("ignore", module=module)
    logging.getLogger("pymc").setLevel(logging.ERROR)
    return import_module("pymc")


def sample_pymc(seed: int) -> Any:
    """Sample the PyMC model of the enclosing `with` block, and return its trace.

    Args:
        seed: The random seed of the sampler.
    """
    return import_pymc().sample(
        PYMC_DRAWS,
        tune=PYMC_DRAWS,
        chains=PYMC_CHAINS,
        cores=1,
        target_accept=0.9,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
        compile_kwargs={"mode": "NUMBA"},
    )


@dataclass(frozen=True)
class HmcChain:
    """The state of one HMC chain.

    Attributes:
        position: The current parameters, shape (n_parameters,).
        step_size: The mean leapfrog step size, in preconditioned coordinates.
    """

    position: FloatArray
    step_size: float = 0.6

    def draw_samples(
        self,
        log_density: LogDensity,
        preconditioner: FloatArray,
        n_warm_up: int,
        n_draws: int,
        rng: np.random.Generator,
    ) -> tuple["HmcChain", FloatArray]:
        """Continue the chain, with a random step size and trajectory length in each iteration.

        Args:
            log_density: The target distribution.
            preconditioner: A matrix L such that `L @ L.T` approximates the target's covariance.
            n_warm_up: The number of discarded iterations, during which the step size adapts.
            n_draws: The number of iterations to keep.
            rng: The random generator.

        Returns:
            The final state, and the draws, shape (n_draws, n_parameters).
        """
        position, step_size = self.position, self.step_size
        log_p, gradient = log_density(position)
        draws = []
        for iteration in range(n_warm_up + n_draws):
            momentum = rng.normal(size=len(position))
            step = step_size * rng.uniform(0.7, 1.3)
            n_steps = min(int(np.ceil(rng.uniform(1, 2.5) / step)), _MAX_LEAPFROG_STEPS)
            initial_energy = momentum @ momentum / 2 - log_p

            proposal, proposal_gradient = position, gradient
            for _ in range(n_steps):
                momentum = momentum + step / 2 * (proposal_gradient @ preconditioner)
                proposal = proposal + step * (preconditioner @ momentum)
                proposal_log_p, proposal_gradient = log_density(proposal)
                momentum = momentum + step / 2 * (proposal_gradient @ preconditioner)

            log_ratio = initial_energy - momentum @ momentum / 2 + proposal_log_p
            acceptance = np.exp(min(float(np.nan_to_num(log_ratio, nan=-50)), 0))
            if rng.random() < acceptance:
                position, log_p, gradient = proposal, proposal_log_p, proposal_gradient
            if iteration < n_warm_up:
                step_size *= np.exp((acceptance - _TARGET_ACCEPTANCE) / np.sqrt(iteration + 1))
            else:
                draws.append(position)
        return HmcChain(position, step_size), np.array(draws)
