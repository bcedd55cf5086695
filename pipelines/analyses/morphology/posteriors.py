"""Fit the hierarchical model to the pools' medians, and check its convergence."""

import pandas as pd

from compute.morphology.hierarchical import sample_effect_posterior
from compute.stats.mcmc import MAX_RHAT
from pipelines.analyses.morphology.conditions import find_double_knockdowns
from pipelines.analyses.morphology.settings import MorphologySettings
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import RowsByTable
from warehouse.schema.morphology import CellPosteriors

MAX_DIVERGENCES = 5
_BLOCK_KEYS = ["cell_line", "feature"]
_ESTIMATE_COLUMNS = ["mean", "ci_low", "ci_high"]


def fit_posteriors(
    context: AnalysisContext[MorphologySettings], pools: pd.DataFrame, effects: pd.DataFrame
) -> RowsByTable:
    """Return the posterior of each condition that is in several batches, if any is.

    The model is fitted in units of the control cells' standard deviation (SD).

    Args:
        context: The running analysis.
        pools: The rows of `cell_pools`.
        effects: The rows of `cell_effects`.
    """
    pools = _average_flow_rates(pools)
    controls = pools[pools["is_control"]]
    replicated = effects.query("n_batches > 1")[[*_BLOCK_KEYS, "condition"]]
    scales = controls.groupby(_BLOCK_KEYS)[["median", "spread"]].mean().query("spread > 0")
    scales = scales.add_prefix("control_").reset_index()
    scales = scales.merge(replicated[_BLOCK_KEYS].drop_duplicates()).reset_index(names="block")
    pools = pd.concat([controls, pools.merge(replicated)]).merge(scales, on=_BLOCK_KEYS)
    if pools.empty:
        return {}
    doubles = {
        block: find_double_knockdowns(list(conditions.unique()))
        for block, conditions in pools.groupby("block")["condition"]
    }
    terms = [
        [] if pool.is_control else [pool.condition, *doubles[pool.block].get(pool.condition, ())]
        for pool in pools.itertuples()
    ]
    standardized = pools.assign(
        median=(pools["median"] - pools["control_median"]) / pools["control_spread"],
        se=(pools["se"] / pools["control_spread"]).clip(lower=1e-3),
        terms=terms,
    )
    rows = sample_effect_posterior(standardized, context.settings.seed)
    rows = rows.rename(columns={"term": "condition"}).merge(scales, on="block")
    rows[_ESTIMATE_COLUMNS] = rows[_ESTIMATE_COLUMNS].mul(rows["control_spread"], axis=0)
    rhat, divergences = rows[["rhat", "divergences"]].max()
    context.record_check(
        "posterior",
        rhat <= MAX_RHAT and divergences <= MAX_DIVERGENCES,
        f"R-hat is at most {rhat:.3f}, with {divergences:.0f} divergences.",
    )
    is_interaction = [
        condition in doubles[block]
        for block, condition in zip(rows["block"], rows["condition"], strict=True)
    ]
    return {CellPosteriors: rows.assign(is_interaction=is_interaction)}


def _average_flow_rates(pools: pd.DataFrame) -> pd.DataFrame:
    """Return one row per batch and condition, after aligning the flow rates by their controls."""
    batch_keys = [*_BLOCK_KEYS, "batch"]
    controls = pools[pools["is_control"]]
    batch_medians = controls.groupby(batch_keys)["median"].transform("mean")
    shifts = controls[[*batch_keys, "flow_rate"]].assign(shift=controls["median"] - batch_medians)
    aligned = pools.merge(shifts).eval("median = median - shift")
    groups = aligned.groupby([*batch_keys, "condition", "is_control"], as_index=False)
    return groups[["median", "se", "spread"]].mean()
