"""Compare the knock-downs of one cell line with its control, for one feature.

A pool is the cells of one condition in one run, and a run is one batch at one flow rate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from compute.core.chunks import create_chunk_rng
from compute.morphology import contrasts
from compute.morphology.pools import MIN_CELLS, CellPool
from pipelines.analyses.morphology.conditions import find_double_knockdowns
from pipelines.framework.tables import RowsByTable, TableCollector
from warehouse.schema import morphology as schema

# By batch and flow rate, and then by condition.
_PoolsByRun: TypeAlias = dict[tuple[str, str], dict[str, CellPool]]


@dataclass(frozen=True)
class FeatureBlock:
    """The rows of the table `cells` for one feature of one cell line, and one `outlet` or all."""

    cell_line: str
    feature: str
    cells: pd.DataFrame
    outlet: str = ""


def compare_conditions(
    block: FeatureBlock, *, control: str, resamples: int, n_tests: int, seed: int
) -> RowsByTable:
    """Return each condition's effect, each double knock-down's interaction, and the pools.

    Args:
        block: The cells to compare.
        control: The control condition.
        resamples: The number of bootstrap resamples.
        n_tests: The number of interactions in the study, for the multiple-testing correction.
        seed: The study's seed.
    """
    rng = create_chunk_rng(seed, f"{block.cell_line} {block.feature} {block.outlet}".rstrip())
    pools = _build_pools(block.cells, resamples, rng)
    conditions = sorted(set(block.cells["condition"]) - {control})
    doubles = find_double_knockdowns(conditions)
    tables = TableCollector()
    for condition in conditions:
        runs = _select_complete_runs(pools, [control, condition])
        if runs:
            rows = contrasts.estimate_knockdown_effect(runs)
            tables.add_rows(
                {schema.CellEffects: rows[:1], schema.CellEffectQuantiles: rows},
                condition=condition,
            )
    for condition, singles in doubles.items():
        factorial_runs = _select_factorial_runs(pools, [control, *singles, condition])
        if factorial_runs:
            rows = contrasts.estimate_knockdown_interaction(factorial_runs, resamples, rng)
            medians = rows[rows["quantile"] == 0.5]
            summary = medians[:1].assign(
                verdict=contrasts.derive_interaction_verdict(factorial_runs, medians, n_tests),
                separate_experiments=not all(all(run) for _, run in factorial_runs),
            )
            tables.add_rows(
                {schema.CellInteractions: summary, schema.CellInteractionQuantiles: rows},
                condition=condition,
            )
    if pools:
        tables.add_rows({schema.CellPools: pd.DataFrame(_iter_pool_rows(pools, control, doubles))})
    return tables.concat_all_tables()


def _build_pools(cells: pd.DataFrame, resamples: int, rng: np.random.Generator) -> _PoolsByRun:
    pools: _PoolsByRun = {}
    groups = cells.groupby(["batch", "flow_rate", "condition"])["value"]
    for (batch, flow_rate, condition), values in groups:
        if len(values) >= MIN_CELLS:
            run = pools.setdefault((batch, flow_rate), {})
            run[condition] = CellPool.from_values(values.to_numpy(), resamples, rng)
    return pools


def _select_complete_runs(pools: _PoolsByRun, conditions: list[str]) -> list[contrasts.BatchRun]:
    return [
        (batch, [run[condition] for condition in conditions])
        for (batch, _), run in pools.items()
        if run.keys() >= set(conditions)
    ]


def _select_factorial_runs(
    pools: _PoolsByRun, conditions: list[str]
) -> Sequence[contrasts.FactorialRun]:
    """Return the runs that test the last of `conditions`, of which the first is the control.

    If two batches have every condition, only such runs are used, since they need no assumption that
    an effect is the same in different experiments.
    """
    complete_runs = _select_complete_runs(pools, conditions)
    if len({batch for batch, _ in complete_runs}) >= 2:
        return complete_runs
    control, *knockdowns = conditions
    runs = [
        (batch, run)
        for (batch, _), run in pools.items()
        if control in run and not run.keys().isdisjoint(knockdowns)
    ]
    if not {condition for _, run in runs for condition in run} >= set(knockdowns):
        return []
    return [(batch, [run.get(condition) for condition in conditions]) for batch, run in runs]


def _iter_pool_rows(
    pools: _PoolsByRun, control: str, doubles: dict[str, list[str]]
) -> Iterator[dict[str, object]]:
    for (batch, flow_rate), run in pools.items():
        medians = pd.Series({condition: pool.quantiles[0] for condition, pool in run.items()})
        for condition, pool in run.items():
            # The additive expectation is NaN unless the condition is a double knock-down.
            additive_terms = medians.reindex([*doubles.get(condition, ["", ""]), control])
            yield {
                "batch": batch,
                "flow_rate": flow_rate,
                "condition": condition,
                "is_control": condition == control,
                "n": len(pool.values),
                "median": medians[condition],
                "se": pool.bootstrap_quantiles[:, 0].std(),
                "expected": additive_terms @ [1, 1, -1],
                "spread": pool.values.std(),
            }
