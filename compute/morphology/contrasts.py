"""Contrasts of a knockdown with its control, and of a double knockdown with its singles."""

from collections.abc import Callable, Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.morphology.batches import estimate_batch_contrast
from compute.morphology.pools import QUANTILES, CellPool
from compute.morphology.quantile_regression import GroupedQuantileRegression, compute_bootstrap_p
from compute.stats.pvalues import compute_bonferroni_threshold, neglog10p_to_z
from compute.verdicts.rules import ValidationCheck, derive_verdict

TRIMMED_PROPORTION = 0.2  # in each tail, for Yuen's t-test
_INTERACTION_WEIGHTS = np.array([-1, -1, 1])  # of the two single effects and the double one
# The rows are the control, the first single, the second single and the double.
_FACTORIAL_DESIGN = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1]])

BatchRun = tuple[str, Sequence[CellPool]]  # a batch's name, and its pools at one flow rate
# The same with the pools of `_FACTORIAL_DESIGN`, and None for each knockdown that the run lacks.
FactorialRun = tuple[str, Sequence[CellPool | None]]


def estimate_knockdown_effect(runs: list[BatchRun]) -> pd.DataFrame:
    """Estimate a knockdown's relative change in each quantile of a feature.

    Args:
        runs: Each with the pools (control, knockdown).

    Returns:
        A row per quantile. `p` treats batches as the replicates. The `cell_` columns treat cells as
        the replicates, and each such p-value is the largest over the runs.
    """
    from scipy import stats  # slow to import

    pairs = [pools for _, pools in runs]
    estimates, replicates, quantile_p, rank_sum_p, trimmed_p = [], [], [], [], []
    for control, treated in pairs:
        estimates.append(_compute_relative_change(control.quantiles, treated.quantiles))
        replicates.append(
            _compute_relative_change(control.bootstrap_quantiles, treated.bootstrap_quantiles)
        )
        differences = treated.bootstrap_hd_quantiles - control.bootstrap_hd_quantiles
        quantile_p.append([compute_bootstrap_p(column) for column in differences.T])
        samples = control.values, treated.values
        rank_sum_p.append(stats.mannwhitneyu(*samples, method="asymptotic").pvalue)
        if np.ptp(control.values) or np.ptp(treated.values):
            with np.errstate(all="ignore"):
                yuen = stats.ttest_ind(*samples, equal_var=False, trim=TRIMMED_PROPORTION)
            trimmed_p.append(yuen.pvalue)
    ci_low, ci_high = np.quantile(np.mean(replicates, axis=0), [0.025, 0.975], axis=0)
    summary = _summarize_runs(
        runs, np.array(estimates)[:, None], np.array(replicates)[:, None], np.ones(1)
    )
    return summary.rename(columns={"mean": "relative_change"}).assign(
        cell_ci_low=ci_low,
        cell_ci_high=ci_high,
        cell_quantile_p=np.max(quantile_p, axis=0),
        cell_rank_sum_p=max(rank_sum_p),
        cell_trimmed_p=np.max(trimmed_p) if trimmed_p else np.nan,
    )


def estimate_knockdown_interaction(
    runs: Sequence[FactorialRun], n_resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Estimate how far a double knockdown departs from the sum of its singles' effects.

    Each effect is a difference from the control of the same run, so the knockdowns may come from
    separate experiments.

    Args:
        runs: Each with a control. Together they must have all three knockdowns.
        n_resamples: The number of bootstrap replicates for the quantile regression.
        rng: Draws those replicates.

    Returns:
        A row per scale and quantile. The log scale is included if every value is positive.
    """
    transforms: dict[str, Callable[..., FloatArray]] = {"raw": np.positive}
    if min(pool.values[0] for _, pools in runs for pool in pools if pool) > 0:
        transforms["log"] = np.log
    tables = [
        _estimate_interaction_on_scale(runs, transform, n_resamples, rng).assign(scale=scale)
        for scale, transform in transforms.items()
    ]
    return pd.concat(tables, ignore_index=True)


def derive_interaction_verdict(
    runs: Sequence[FactorialRun], medians: pd.DataFrame, n_tests: int
) -> str:
    """Return the verdict on a double knockdown's interaction.

    A nonsignificant one is "underpowered" if its interval allows half of the larger single effect.

    Args:
        runs: As given to `estimate_knockdown_interaction`.
        medians: That function's rows for the median, with the raw scale first.
        n_tests: The number of interactions tested, for the Bonferroni correction.
    """
    raw, threshold = medians.iloc[0], compute_bonferroni_threshold(n_tests)
    if np.isnan(raw["p"]):
        return "not_testable"
    neglog10p = -np.log10(medians["p"].clip(lower=1e-300).to_numpy())
    if neglog10p[0] >= threshold:
        signs = np.sign(medians["batch_estimate"].to_numpy() * raw["batch_estimate"])
        raw_z, *other_z = neglog10p_to_z(neglog10p) * signs
        return derive_verdict(
            [ValidationCheck.from_retest("scale", z, raw_z, threshold) for z in other_z]
        )
    single_effects = _subtract_controls(runs, lambda pool: pool.quantiles[0])[:, :2]
    largest_single_effect = np.abs(np.nanmean(single_effects, axis=0)).max()
    is_imprecise = max(-raw["ci_low"], raw["ci_high"]) > largest_single_effect / 2
    return "underpowered" if is_imprecise else "not_significant"


def compute_knockdown_efficiency(
    wells: pd.DataFrame, control: str, reference_gene: str
) -> pd.DataFrame:
    """Compute the knockdown efficiency 1 - 2^-ΔΔCt from quantitative PCR.

    Args:
        wells: The columns `cell_line`, `batch`, `condition`, `gene` and `ct`.
        control: The name of the control condition.
        reference_gene: The name of the housekeeping gene.

    Returns:
        A row per cell line, condition and gene, with the mean and the SD over batches.
    """
    mean_ct = wells.groupby(["cell_line", "batch", "condition", "gene"])["ct"].mean()
    delta_ct = _subtract_column(mean_ct.unstack("gene"), reference_gene)
    delta_delta_ct = _subtract_column(delta_ct.stack().unstack("condition"), control)
    efficiencies = 1 - 2 ** -delta_delta_ct.stack().dropna()
    groups = efficiencies.groupby(["cell_line", "condition", "gene"])
    return groups.agg(efficiency="mean", sd="std", n_batches="size").reset_index()


def _subtract_column(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.drop(columns=column).sub(table[column], axis=0)


def _compute_relative_change(control: FloatArray, treated: FloatArray) -> FloatArray:
    return treated / np.where(control > 0, control, np.nan) - 1


def _subtract_controls(
    runs: Sequence[FactorialRun], compute_statistic: Callable[[CellPool], FloatArray]
) -> FloatArray:
    """Return each knockdown's statistic minus its control's, shape (n_runs, 3, ...), or NaN."""
    differences = []
    for _, (control, *knockdowns) in runs:
        assert control
        baseline = compute_statistic(control)
        differences.append(
            [(compute_statistic(pool) if pool else np.nan) - baseline for pool in knockdowns]
        )
    return np.array(differences)


def _estimate_interaction_on_scale(
    runs: Sequence[FactorialRun],
    transform: Callable[..., FloatArray],
    n_resamples: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    estimates = _subtract_controls(runs, lambda pool: transform(pool.quantiles))
    replicates = _subtract_controls(runs, lambda pool: transform(pool.bootstrap_quantiles))
    all_pools = [pool for _, pools in runs for pool in pools]
    groups = [transform(pool.values) for pool in all_pools if pool]
    run_indicators = np.eye(len(runs)).repeat(4, axis=0)
    design = np.hstack([run_indicators, np.tile(_FACTORIAL_DESIGN, (len(runs), 1))])
    design = design[[pool is not None for pool in all_pools]]
    regression = GroupedQuantileRegression(design, groups)
    fits = pd.DataFrame(
        [astuple(regression.fit(quantile, n_resamples, rng)) for quantile in QUANTILES],
        columns=["estimate", "cell_se", "cell_plain_p", "cell_p"],
    )
    summary = _summarize_runs(runs, estimates, replicates, _INTERACTION_WEIGHTS)
    return summary.rename(columns={"mean": "batch_estimate"}).join(fits)


def _summarize_runs(
    runs: Sequence[FactorialRun], estimates: FloatArray, replicates: FloatArray, weights: FloatArray
) -> pd.DataFrame:
    """Test a weighted sum of knockdown effects. A batch with several flow rates counts once.

    `estimates` has shape (n_runs, n_knockdowns, n_quantiles), and `replicates` has an axis of
    bootstrap resamples before the last.
    """
    has_pool = np.array([[pool is not None for pool in pools[1:]] for _, pools in runs])
    batch_indices = np.unique([batch for batch, _ in runs], return_inverse=True)[1]
    run_counts = np.zeros((batch_indices.max() + 1, len(weights)))
    np.add.at(run_counts, batch_indices, has_pool)
    batch_counts = np.count_nonzero(run_counts, axis=0)
    run_weights = has_pool / run_counts[batch_indices].clip(1)

    batch_means = np.zeros((*run_counts.shape, len(QUANTILES)))
    weighted_estimates = np.where(has_pool[..., None], estimates * run_weights[..., None], 0)
    np.add.at(batch_means, batch_indices, weighted_estimates)
    batch_means[run_counts == 0] = np.nan
    pool_weights = (run_weights * weights / batch_counts)[has_pool]
    sampling_variance = np.tensordot(pool_weights, replicates[has_pool], 1).var(axis=0)
    summary = estimate_batch_contrast(batch_means, weights, sampling_variance)
    n_cells = sum(len(pool.values) for _, pools in runs for pool in pools if pool)
    return pd.DataFrame(summary).assign(
        quantile=QUANTILES, n_batches=batch_counts.min(), n_cells=n_cells
    )
