"""Combination of polygenic risk scores (PRS) into one disease score, and comparison of scores."""

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.mixed.null import Outcome
from compute.stats.covariates import residualize
from compute.stats.logistic import fit_logistic

MIN_CASES = 20
MIN_TAIL_SAMPLES = 10
# Each metric of prevalence, with whether its tail is the top one, and its proportion of samples.
_TAILS = {
    f"{end}_{name}_prevalence": (end == "top", proportion)
    for end in ("top", "bottom")
    for name, proportion in {"1pct": 0.01, "5pct": 0.05, "decile": 0.1, "20pct": 0.2}.items()
}
METRICS = ("auc_roc", "auc_pr", "correlation", *_TAILS)
_IS_TOP_TAIL, _TAIL_PROPORTIONS = map(np.array, zip(*_TAILS.values(), strict=True))
_RANK_TOLERANCE = 1e-6


def fit_score_weights(scores: FloatArray, disease: Outcome) -> FloatArray:
    """Fit the log odds ratio per unit of each score, given the others and the covariates.

    Args:
        scores: For all samples, shape (n_samples, n_scores). Columns may be collinear.
        disease: Case status and covariates of the samples to fit on.

    Raises:
        UntestableError: If there are under `MIN_CASES` cases or controls.
    """
    _require_cases(disease)
    residuals = residualize(scores[disease.samples], disease.basis)
    basis, singular_values, axes = np.linalg.svd(residuals, full_matrices=False)
    is_kept = singular_values > _RANK_TOLERANCE * max(singular_values[0], _RANK_TOLERANCE)
    fit = fit_logistic(np.hstack([basis[:, is_kept], disease.basis]), disease.values)
    return (fit.coefficients[: is_kept.sum()] / singular_values[is_kept]) @ axes[is_kept]


class ScoreRanking:
    """Samples ranked by one score. A bootstrap replicate changes only how often each counts."""

    def __init__(self, score: FloatArray, is_case: FloatArray) -> None:
        """Rank the samples by `score`; `is_case` is 1 for cases and 0 for controls."""
        self._score, self._is_case = score, is_case
        self._ranks = np.unique(-score, return_inverse=True)[1]  # the highest score first

    def compute_metrics(self, sample_counts: np.ndarray) -> list[float]:
        """Compute the `METRICS`, in that order. Tied samples share a rank.

        Args:
            sample_counts: How often each sample was drawn, shape (n_samples,).
        """
        cases = np.bincount(self._ranks, sample_counts * self._is_case)
        samples = np.bincount(self._ranks, sample_counts)
        controls = samples - cases
        cumulative_cases, cumulative_samples = cases.cumsum(), samples.cumsum()
        n_cases, n_samples = cumulative_cases[-1], cumulative_samples[-1]
        auc_roc = controls @ (cumulative_cases - cases / 2) / (n_cases * controls.sum())
        auc_pr = cases @ (cumulative_cases / np.maximum(cumulative_samples, 1)) / n_cases
        tail_sizes = _TAIL_PROPORTIONS * n_samples
        cases_above = np.interp(
            np.where(_IS_TOP_TAIL, tail_sizes, n_samples - tail_sizes),
            np.append(0, cumulative_samples),
            np.append(0, cumulative_cases),
        )
        tail_cases = np.where(_IS_TOP_TAIL, cases_above, n_cases - cases_above)
        covariance = np.cov(self._score, self._is_case, aweights=sample_counts)
        sd_product = np.sqrt(covariance[0, 0] * covariance[1, 1])
        correlation = covariance[0, 1] / sd_product if sd_product else 0.0
        return [auc_roc, auc_pr, correlation, *(tail_cases / tail_sizes)]


def evaluate_risk_scores(
    scores: dict[str, FloatArray],
    disease: Outcome,
    comparisons: list[tuple[str, str]],
    *,
    n_replicates: int,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measure how well each covariate-adjusted score predicts a disease, by a paired bootstrap.

    Every score is evaluated on the same replicates, which makes small differences measurable.

    Args:
        scores: By model name, each for all samples.
        disease: Case status and covariates of the samples to evaluate on.
        comparisons: Pairs of a model's name and its baseline's.
        n_replicates: The number of bootstrap replicates.
        rng: Draws the replicates.

    Returns:
        A row per model and metric, and a row per comparison and metric with the model's gain.
        Tails of under `MIN_TAIL_SAMPLES` samples are omitted.

    Raises:
        UntestableError: If there are under `MIN_CASES` cases or controls.
    """
    _require_cases(disease)
    n_samples = len(disease.samples)
    rankings = [
        ScoreRanking(residualize(score[disease.samples], disease.basis).round(10), disease.values)
        for score in scores.values()
    ]

    def compute_all_metrics(sample_counts: np.ndarray) -> list[list[float]]:
        return [ranking.compute_metrics(sample_counts) for ranking in rankings]

    probabilities = np.full(n_samples, 1 / n_samples)
    replicates = [compute_all_metrics(np.ones(n_samples))]
    for _ in range(n_replicates):
        replicates.append(compute_all_metrics(rng.multinomial(n_samples, probabilities)))
    metrics = dict(zip(scores, np.array(replicates).swapaxes(0, 1), strict=True))
    accuracies = [
        _summarize_bootstrap(metrics[name], n_samples).assign(model=name) for name in scores
    ]
    gains = [
        _summarize_bootstrap(metrics[name] - metrics[baseline], n_samples).assign(
            model=name, baseline=baseline
        )
        for name, baseline in comparisons
    ]
    accuracy_table = pd.concat(accuracies).assign(n=n_samples, n_cases=int(disease.values.sum()))
    return accuracy_table, pd.concat(gains or [pd.DataFrame()])


def _require_cases(outcome: Outcome) -> None:
    if min(outcome.values.sum(), (1 - outcome.values).sum()) < MIN_CASES:
        raise UntestableError(f"one part of the samples has under {MIN_CASES} cases or controls")


def _summarize_bootstrap(metrics: FloatArray, n_samples: int) -> pd.DataFrame:
    """Summarize a row of estimates and a row per replicate. `p` is two-sided, against 0."""
    estimates, replicates = metrics[0], metrics[1:]
    ci_low, ci_high = np.quantile(replicates, [0.025, 0.975], axis=0)
    tail_count = np.minimum((replicates <= 0).sum(axis=0), (replicates >= 0).sum(axis=0))
    p = np.minimum(2 * (tail_count + 1) / len(metrics), 1)
    rows = pd.DataFrame(
        {"metric": METRICS, "estimate": estimates, "ci_low": ci_low, "ci_high": ci_high, "p": p}
    )
    small_tails = [
        name for name, (_, size) in _TAILS.items() if size * n_samples < MIN_TAIL_SAMPLES
    ]
    return rows[~rows["metric"].isin(small_tails)]
