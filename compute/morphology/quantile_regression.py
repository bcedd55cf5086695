"""Quantile regression in which many cells share each row of the design."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray

# Bin edges, as distances in rank from the fitted value. Bins widen geometrically.
_EDGE_OFFSETS = np.unique(np.rint(1.5 ** np.arange(60))).astype(int)
_EPSILON = np.finfo(float).eps ** 0.5


@dataclass(frozen=True)
class QuantileEstimate:
    """The last coefficient of a quantile regression.

    Attributes:
        beta: The estimate.
        se: The sandwich standard error, which is "nid" in R's quantreg.
        p: From Student's t distribution.
        bootstrap_p: From the bootstrap distribution of the t statistic.
    """

    beta: float
    se: float
    p: float
    bootstrap_p: float


@dataclass(frozen=True)
class GroupedQuantileRegression:
    """A regression whose observations fall into a few groups with identical predictors.

    Attributes:
        design: Shape (n_groups, n_coefficients), of full rank.
        groups: Each group's values, ascending.
    """

    design: FloatArray
    groups: list[FloatArray]

    def solve(self, quantile: float) -> FloatArray:
        """Find the coefficients that exactly minimize the check loss at `quantile`.

        Values far from the fit are binned, which changes nothing while a bin stays on one side of
        the fit. The small linear program that remains is solved again until every bin does.
        """
        sizes = self._group_sizes
        cumulative_sums = [np.append(0, values.cumsum()) for values in self.groups]
        tolerance = 1e-9 * max(np.abs(values[[0, -1]]).max() for values in self.groups)
        ranks, bin_edges = (quantile * sizes).astype(int), [np.array([0, size]) for size in sizes]
        while True:
            bin_edges = [
                _refine_bin_edges(edges, rank) for edges, rank in zip(bin_edges, ranks, strict=True)
            ]
            beta = self._solve_binned(quantile, bin_edges, cumulative_sums)
            fitted = self.design @ beta
            low_ranks = self._find_ranks(fitted - tolerance, "left")
            ranks = self._find_ranks(fitted + tolerance, "right")
            if all(
                ((low <= edges) & (edges <= high)).any()
                for edges, low, high in zip(bin_edges, low_ranks, ranks, strict=True)
            ):
                return beta

    def fit(self, quantile: float, n_resamples: int, rng: np.random.Generator) -> QuantileEstimate:
        """Estimate and test the last coefficient.

        Each bootstrap replicate is refitted by one Newton step (Chernozhukov et al., 2022).

        Args:
            quantile: Between 0 and 1.
            n_resamples: The number of bootstrap replicates.
            rng: Draws the replicates.

        Returns:
            The estimate. Its SE and p-values are NaN if ties prevent a density estimate.
        """
        sizes = self._group_sizes
        bandwidth = _compute_hall_sheather_bandwidth(quantile, sizes.sum())
        levels = quantile - bandwidth, quantile, quantile + bandwidth
        coefficients = np.array([self.solve(level) for level in levels])
        fitted, beta = coefficients @ self.design.T, coefficients[1, -1]
        spans = fitted[2] - fitted[0]
        if (spans <= _EPSILON).mean() > 0.25:
            return QuantileEstimate(beta, np.nan, np.nan, np.nan)
        se, inverse_information = self._compute_sandwich_se(quantile, bandwidth, spans)

        # A replicate matters only through each group's counts below the three fitted values.
        counts_below = np.maximum.accumulate([self._find_ranks(row, "right") for row in fitted])
        interval_counts = np.diff(np.vstack([np.zeros_like(sizes), counts_below, sizes]), axis=0)
        probabilities = interval_counts.T / sizes[:, None]
        draws = rng.multinomial(sizes, probabilities, (n_resamples, len(sizes)))
        resampled_counts = draws.cumsum(axis=2)[..., :3].transpose(0, 2, 1)
        steps = (counts_below - resampled_counts) @ self.design @ inverse_information
        resampled_spans = spans + (steps[:, 2] - steps[:, 0]) @ self.design.T
        resampled_se = self._compute_sandwich_se(quantile, bandwidth, resampled_spans)[0]
        bootstrap_p = compute_bootstrap_p(steps[:, 1, -1] / resampled_se - beta / se)
        p = 2 * special.stdtr(sizes.sum() - self.design.shape[1], -abs(beta / se))
        return QuantileEstimate(beta, float(se), p, bootstrap_p)

    @property
    def _group_sizes(self) -> IntArray:
        return np.array([len(values) for values in self.groups])

    def _find_ranks(self, fitted: FloatArray, side: Literal["left", "right"]) -> IntArray:
        by_group = zip(self.groups, fitted, strict=True)
        return np.array([values.searchsorted(value, side) for values, value in by_group])

    def _solve_binned(
        self, quantile: float, bin_edges: list[IntArray], cumulative_sums: list[FloatArray]
    ) -> FloatArray:
        """Solve the dual linear program, with each bin as one weighted observation."""
        from scipy.optimize import linprog  # slow to import

        counts = np.concatenate([np.diff(edges) for edges in bin_edges])
        totals = np.concatenate(
            [np.diff(sums[edges]) for sums, edges in zip(cumulative_sums, bin_edges, strict=True)]
        )
        bin_design = self.design.repeat([len(edges) - 1 for edges in bin_edges], axis=0)
        for method in ("highs-ds", "highs-ipm"):  # the faster one stalls on a few in 10,000
            dual = linprog(
                -totals / counts,
                A_eq=bin_design.T,
                b_eq=(1 - quantile) * self._group_sizes @ self.design,
                bounds=np.column_stack([np.zeros_like(counts), counts]),
                method=method,
                options={"presolve": False},
            )
            if dual.success:
                break
        return -dual.eqlin.marginals

    def _compute_sandwich_se(
        self, quantile: float, bandwidth: float, spans: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the last coefficient's SE, and the inverse of the information matrix.

        `spans`, of shape (..., n_groups), separates the fits at `quantile` ± `bandwidth`.
        """
        design, sizes = self.design, self._group_sizes
        densities = np.where(
            spans > _EPSILON, 2 * bandwidth / np.maximum(spans - _EPSILON, 1e-300), 0
        )
        outer_products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        information = (sizes * densities) @ outer_products
        information = information.reshape(*spans.shape[:-1], -1, design.shape[1])
        ridge = 1e-13 * information.max() * np.eye(design.shape[1])
        inverse = np.linalg.inv(information + ridge)
        variance = quantile * (1 - quantile) * (inverse[..., -1] @ design.T) ** 2 @ sizes
        return np.sqrt(variance), inverse


def compute_bootstrap_p(replicates: FloatArray) -> float:
    """Return twice the smaller proportion of `replicates` on one side of 0, but never 0."""
    proportion = np.mean(replicates < 0) + np.mean(replicates == 0) / 2
    return float(max(2 * min(proportion, 1 - proportion), 1 / len(replicates)))


def _refine_bin_edges(edges: IntArray, rank: int) -> IntArray:
    new_edges = np.r_[rank - _EDGE_OFFSETS, rank, rank + _EDGE_OFFSETS]
    return np.union1d(edges, new_edges.clip(0, edges[-1]))


def _compute_hall_sheather_bandwidth(quantile: float, n_values: int) -> float:
    z = special.ndtri(quantile)
    shape = 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1)
    bandwidth = (special.ndtri(0.975) ** 2 * shape / n_values) ** (1 / 3)
    while not bandwidth <= quantile <= 1 - bandwidth:
        bandwidth /= 2
    return bandwidth
