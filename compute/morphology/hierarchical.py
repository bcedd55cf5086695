"""A Bayesian model of the pools' medians, with random effects of batches and of pools."""

import numpy as np
import pandas as pd

from compute.stats.mcmc import import_pymc, sample_pymc, summarize_draws

# Prior scales, in standard deviations of the control's cells.
_EFFECT_PRIOR_SD = 1.0
_BATCH_PRIOR_SD = 0.5
_POOL_PRIOR_SD = 0.25


def sample_effect_posterior(pools: pd.DataFrame, seed: int = 1) -> pd.DataFrame:
    """Sample the posterior of the knockdown effects with the No-U-Turn Sampler (NUTS).

    Batch and pool effects are normal. They are integrated out, because with few batches they form
    a funnel that NUTS cannot traverse.

    Args:
        pools: A row per pool, with its `block` (a cell line and feature, independent of the other
            blocks), its `batch`, its standardized `median` with an `se`, and the list of `terms`
            whose effects add up in it.
        seed: Seeds the sampler.

    Returns:
        A row per `block` and `term`, with `mean`, `ci_low`, `ci_high`, `above_zero`, `rhat`, `ess`
        and `divergences`.
    """
    pm = import_pymc()
    pool_blocks, blocks = pd.factorize(pools["block"])
    pool_batches = pools.groupby(["block", "batch"]).ngroup().to_numpy()
    batch_indicators = np.eye(pool_batches.max() + 1)[pool_batches].T  # (n_batches, n_pools)
    batch_blocks = pool_blocks[batch_indicators.argmax(axis=1)]
    design, terms = _build_term_design(pools)
    with pm.Model():
        intercepts = pm.Normal("level", 0, 2, shape=len(blocks))
        effects = pm.Normal("effects", 0, _EFFECT_PRIOR_SD, shape=len(terms))
        batch_sd = pm.HalfNormal("batch_sd", _BATCH_PRIOR_SD, shape=len(blocks))
        batch_variances = batch_sd[batch_blocks] ** 2
        pool_sd = pm.HalfNormal("pool_sd", _POOL_PRIOR_SD, shape=len(blocks))
        pool_variances = pool_sd[pool_blocks] ** 2 + pools["se"].to_numpy() ** 2
        residuals = pools["median"].to_numpy() - intercepts[pool_blocks] - design @ effects
        # Each batch adds a rank-one term to a diagonal covariance (Sherman-Morrison formula).
        inflation = 1 + batch_variances * (batch_indicators @ (1 / pool_variances))
        batch_scores = batch_indicators @ (residuals / pool_variances)
        batch_terms = batch_variances * batch_scores**2 / inflation - pm.math.log(inflation)
        pool_terms = residuals**2 / pool_variances + pm.math.log(pool_variances)
        pm.Potential("medians", (batch_terms.sum() - pool_terms.sum()) / 2)
        trace = sample_pymc(seed)
    summary = summarize_draws(trace.posterior["effects"].to_numpy())
    divergences = int(trace.sample_stats["diverging"].sum())
    return terms.to_frame(False, ["block", "term"]).join(summary).assign(divergences=divergences)


def _build_term_design(pools: pd.DataFrame) -> tuple[np.ndarray, pd.MultiIndex]:
    """Return the indicators of shape (n_pools, n_terms), and each column's (block, term)."""
    pool_terms = pools[["block", "terms"]].reset_index(drop=True).explode("terms").dropna()
    columns, terms = pd.MultiIndex.from_frame(pool_terms, names=["block", "term"]).factorize()
    design = np.zeros((len(pools), len(terms)))
    design[pool_terms.index, columns] = 1
    return design, terms
