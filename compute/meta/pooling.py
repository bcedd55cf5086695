"""Meta-analysis of independent estimates.

Most functions pool many effects at once. Their `group` argument gives the zero-based index of the
effect that each estimate measures.
"""

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.stats.mcmc import (
    compute_effective_sample_size,
    compute_split_rhat,
    import_pymc,
    sample_pymc,
    summarize_draws,
)
from compute.stats.pvalues import chi2_to_neglog10p, t_to_neglog10p, z_to_neglog10p

RANK_TOLERANCE = 1e-8  # of the largest eigenvalue of an information matrix


def pool_effects(group: IntArray, beta: FloatArray, se: FloatArray) -> pd.DataFrame:
    """Pool estimates by inverse variance: fixed effects as in METAL, and DerSimonian-Laird.

    A few studies give an imprecise between-study variance, so the random effect has the modified
    Knapp-Hartung t-test (Röver et al., BMC Med Res Methodol 15:99, 2015). Its SE is scaled so that
    the usual interval, of 1.96 SEs on each side, is that test's 95% interval.

    Args:
        group: The group of each estimate, shape (n_estimates,).
        beta: The estimates, in the same units within a group.
        se: Their SEs. An estimate is ignored unless it is finite and its SE is positive.

    Returns:
        One row per group: the fixed-effect `beta`, `se` and `neglog10p`; the same three for random
        effects, prefixed by `random_`; the between-study variance `tau2`; `i2`; and the
        `heterogeneity_neglog10p` of Cochran's Q. A lone estimate has no random-effects SE or test.
    """
    is_usable = np.isfinite(beta) & (se > 0)
    beta = np.where(is_usable, beta, 0)
    variance = np.where(is_usable, se**2, np.inf)
    estimate_counts = np.bincount(group, is_usable)
    df = estimate_counts - 1

    def compute_weighted_mean(weights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each group's mean, SE and Cochran's Q under inverse-variance `weights`."""
        weight_sums = np.where(estimate_counts > 0, np.bincount(group, weights), np.nan)
        mean = np.bincount(group, weights * beta) / weight_sums
        squares = np.bincount(group, weights * (beta - mean[group]) ** 2)
        return mean, weight_sums**-0.5, np.where(df > 0, squares, np.nan)

    weights = 1 / variance
    fixed_beta, fixed_se, cochran_q = compute_weighted_mean(weights)

    weight_sums = np.bincount(group, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        excess_q = (cochran_q - df).clip(0)
        tau2 = excess_q / (weight_sums - np.bincount(group, weights**2) / weight_sums)
        i2 = excess_q / np.maximum(cochran_q, 1e-300)
    heterogeneity_neglog10p = np.full(len(cochran_q), np.nan)
    for distinct_df in np.unique(df[df > 0]):
        has_df = df == distinct_df
        heterogeneity_neglog10p[has_df] = chi2_to_neglog10p(cochran_q[has_df], distinct_df)

    random_weights = 1 / (variance + np.nan_to_num(tau2)[group])
    random_beta, random_se, random_q = compute_weighted_mean(random_weights)
    random_df = df.clip(1).astype(int)
    random_se *= np.sqrt(np.maximum(random_q / random_df, 1))
    t_quantiles = special.stdtrit(np.arange(random_df.max(initial=1) + 1), 0.975)
    return pd.DataFrame(
        {
            "beta": fixed_beta,
            "se": fixed_se,
            "neglog10p": z_to_neglog10p(fixed_beta / fixed_se),
            "random_beta": random_beta,
            "random_se": random_se * t_quantiles[random_df] / special.ndtri(0.975),
            "random_neglog10p": t_to_neglog10p(random_beta / random_se, random_df),
            "tau2": tau2,
            "i2": i2,
            "heterogeneity_neglog10p": heterogeneity_neglog10p,
        }
    )


def pool_z_scores(group: IntArray, z: FloatArray, n: FloatArray) -> FloatArray:
    """Return each group's z-score by METAL's sample-size weighting, which needs no common units.

    Args:
        group: The group of each estimate, shape (n_estimates,).
        z: The signed z-scores.
        n: The sample sizes. A NaN here or in `z` makes the group's result NaN.
    """
    return np.bincount(group, z * np.sqrt(n)) / np.sqrt(np.bincount(group, n))


def pool_joint_scores(scores: FloatArray, information: FloatArray) -> dict[str, float]:
    """Pool several studies' joint tests of the same coefficients, with fixed effects.

    A study may inform only some combinations of the coefficients, as when a genotype is absent.

    Args:
        scores: Each study's score vector, shape (n_studies, k).
        information: The covariance matrix of each score vector, shape (n_studies, k, k).

    Returns:
        The `df` and `neglog10p` of the test that every coefficient is 0; and the `i2` and
        `heterogeneity_neglog10p` of the multivariate Cochran's Q, which are NaN for one study.
    """

    def compute_chi2(score: FloatArray, covariance: FloatArray) -> tuple[float, int]:
        inverse = np.linalg.pinv(covariance, RANK_TOLERANCE, hermitian=True)
        return float(score @ inverse @ score), round(np.trace(inverse @ covariance))

    chi2, df = compute_chi2(scores.sum(axis=0), information.sum(axis=0))
    total_chi2, total_df = np.sum(list(map(compute_chi2, scores, information)), axis=0)
    cochran_q, q_df = max(total_chi2 - chi2, 1e-300), int(total_df) - df
    return {
        "df": df,
        "neglog10p": float(chi2_to_neglog10p(chi2, df)),
        "i2": max(1 - q_df / cochran_q, 0) if q_df else np.nan,
        "heterogeneity_neglog10p": float(chi2_to_neglog10p(cochran_q, q_df)) if q_df else np.nan,
    }


def fit_bayesian_meta_analysis(
    group: IntArray, beta: FloatArray, se: FloatArray, seed: int = 1
) -> pd.DataFrame:
    """Sample a normal random-effects model, with each study's true effect integrated out.

    A few studies say little about the between-study SD, so its prior matters. It is half-normal,
    with half the typical magnitude of the estimates as its scale. The prior of the mean is normal,
    with twice that magnitude as its SD.

    Args:
        group: The group of each estimate, shape (n_estimates,).
        beta: The estimates.
        se: Their SEs.
        seed: The random seed of the sampler.

    Returns:
        One row per group: the columns of `summarize_draws` for the mean, and the posterior median
        `tau` of the between-study SD. `rhat` and `ess` are the worse of the two parameters'.
    """
    pm = import_pymc()
    scale = np.sqrt(np.bincount(group, beta**2 + se**2) / np.bincount(group))
    with pm.Model():
        mean = pm.Normal("mean", 0, 2, shape=len(scale))
        tau = pm.HalfNormal("tau", 0.5, shape=len(scale))
        variance = tau[group] ** 2 + (se / scale[group]) ** 2
        pm.Normal("beta", mean[group], variance**0.5, observed=beta / scale[group])
        trace = sample_pymc(seed)
    draws = np.stack([trace.posterior[name].to_numpy() * scale for name in ("mean", "tau")], axis=2)
    mean_draws, tau_draws = draws[:, :, 0], draws[:, :, 1]
    all_parameters = draws.reshape(*draws.shape[:2], -1)
    return summarize_draws(mean_draws).assign(
        tau=np.median(tau_draws, axis=(0, 1)),
        rhat=compute_split_rhat(all_parameters).reshape(2, -1).max(axis=0),
        ess=compute_effective_sample_size(all_parameters).reshape(2, -1).min(axis=0),
    )
