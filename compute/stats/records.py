"""Repeated records of a trait, such as plots or visits, under an additive two-way model.

Each record is its sample's effect plus its environment's effect plus a residual. The residual
holds both the gene-by-environment interaction and the measurement error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import FloatArray, IntArray
from compute.stats.covariates import MIN_DF


@dataclass(frozen=True)
class TraitRecords:
    """One trait's records. Every per-sample result is NaN for a sample without a record.

    Attributes:
        samples: Each record's sample index, shape (n_records,).
        environments: Each record's index into `environment_names`.
        values: Each record's value, which is not missing.
        environment_names: The environments that have a record.
        n_samples: The number of samples, including those without a record.
    """

    samples: IntArray
    environments: IntArray
    values: FloatArray
    environment_names: list[str]
    n_samples: int

    @classmethod
    def from_frame(cls, records: pd.DataFrame, n_samples: int) -> "TraitRecords":
        """Index the rows of `records`, which has `row`, `environment` and `value`.

        Args:
            records: At least one record. `row` is its sample's index.
            n_samples: The number of samples.
        """
        codes, names = pd.factorize(records["environment"], sort=True)
        rows, values = records["row"].to_numpy(np.int64), records["value"].to_numpy(float)
        return cls(rows, codes, values, list(names), n_samples)

    @cached_property
    def record_counts(self) -> IntArray:
        """The number of each sample's records, shape (n_samples,)."""
        return np.bincount(self.samples, minlength=self.n_samples)

    def average_by_sample(self, values: FloatArray) -> FloatArray:
        """Return each sample's mean of `values`, which has one value per record."""
        sums = np.bincount(self.samples, values, self.n_samples)
        return sums / np.where(self.record_counts, self.record_counts, np.nan)

    @cached_property
    def _cell_counts(self) -> sparse.csr_array:
        shape = (self.n_samples, len(self.environment_names))
        return sparse.csr_array(
            (np.ones(len(self.values)), (self.samples, self.environments)), shape
        )

    @cached_property
    def _component_labels(self) -> IntArray:
        """Each environment's group. Environments that share a sample are in one group."""
        return sparse.csgraph.connected_components(self._cell_counts.T @ self._cell_counts)[1]

    @cached_property
    def environment_effects(self) -> FloatArray:
        """The least-squares effect of each environment, which averages 0 over the records.

        Groups of environments without a shared sample cannot be compared through their samples,
        so the difference between the groups' means is attributed to the environments.
        """
        counts, labels = self._cell_counts, self._component_labels
        totals = counts.sum(axis=0)
        shares = sparse.diags_array(1 / np.maximum(self.record_counts, 1)) @ counts
        information = np.diag(totals) - (counts.T @ shares).toarray()
        deviations = self.values - self.average_by_sample(self.values)[self.samples]
        # Each group's effects have a free constant, which the second term fixes.
        constrained = information + (labels[:, None] == labels)
        effects = np.linalg.solve(constrained, np.bincount(self.environments, deviations))
        record_labels = labels[self.environments]
        group_sums = np.bincount(record_labels, self.values - effects[self.environments])
        return effects + (group_sums / np.bincount(record_labels))[labels] - self.values.mean()

    @cached_property
    def adjusted_values(self) -> FloatArray:
        """Each record minus its environment's effect."""
        return self.values - self.environment_effects[self.environments]

    @cached_property
    def adjusted_means(self) -> FloatArray:
        """Each sample's least-squares mean, its best linear unbiased estimate (BLUE)."""
        return self.average_by_sample(self.adjusted_values)

    @cached_property
    def residuals(self) -> FloatArray:
        """Each record minus the effects of its sample and its environment."""
        return self.adjusted_values - self.adjusted_means[self.samples]

    def compute_slopes(self, environment_scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Regress each sample's residuals on a property of its environments.

        Args:
            environment_scores: One value per environment. Their effects give Finlay and
                Wilkinson's regression, and an indicator gives one environment's contrast.

        Returns:
            Each sample's slope, which is NaN unless its scores vary, and that slope's precision in
            units of one record's.
        """
        scores = environment_scores[self.environments]
        centred = scores - self.average_by_sample(scores)[self.samples]
        precisions = np.bincount(self.samples, centred**2, self.n_samples)
        precisions[precisions <= 1e-12 * np.mean(scores**2)] = np.nan
        products = np.bincount(self.samples, centred * self.residuals, self.n_samples)
        return products / precisions, precisions.astype(float)

    def estimate_variance_components(self) -> dict[str, float]:
        """Return moment estimates, each NaN if it has fewer than `MIN_DF` degrees of freedom.

        Returns:
            `sample_variance`, between samples; `residual_variance`, between a sample's records;
            `error_variance`, between its records in one environment; and `reliability`, the
            proportion of the adjusted means' variance that is between samples.
        """
        is_recorded = self.record_counts > 0
        effect_count = len(self.environment_names) - self._component_labels.max() - 1
        residual_df = len(self.values) - is_recorded.sum() - effect_count
        residual_variance = _divide_by_df(float(self.residuals @ self.residuals), residual_df)
        cells = pd.Series(self.values).groupby([self.samples, self.environments])
        errors = self.values - cells.transform("mean").to_numpy()
        means = self.adjusted_means[is_recorded]
        total_variance = _divide_by_df(np.sum((means - means.mean()) ** 2), len(means) - 1)
        noise_variance = residual_variance * np.mean(1 / self.record_counts[is_recorded])
        sample_variance = float(np.maximum(total_variance - noise_variance, 0))
        return {
            "sample_variance": sample_variance,
            "residual_variance": residual_variance,
            "error_variance": _divide_by_df(errors @ errors, len(errors) - cells.ngroups),
            "reliability": sample_variance / total_variance if total_variance else np.nan,
        }

    def summarize_environments(self) -> pd.DataFrame:
        """Return one row per environment.

        Returns:
            Columns `environment`; `n`, `mean` and `sd` of the samples' means in it; and
            `correlation`, of those means with the same samples' adjusted means elsewhere.
        """
        records = pd.DataFrame({"value": self.values, "adjusted": self.adjusted_values})
        cells = records.groupby([self.environments, self.samples]).agg(
            value=("value", "mean"), total=("adjusted", "sum"), record_count=("value", "size")
        )
        samples = cells.index.get_level_values(1)
        other_counts = self.record_counts[samples] - cells["record_count"]
        other_totals = (self.adjusted_means * self.record_counts)[samples] - cells["total"]
        cells["elsewhere"] = other_totals / other_counts.where(other_counts > 0)
        by_environment = cells.groupby(level=0)
        correlations = by_environment[["value", "elsewhere"]].corr(min_periods=MIN_DF)
        return (
            by_environment["value"]
            .agg(n="size", mean="mean", sd="std")
            .assign(
                environment=self.environment_names,
                correlation=correlations["elsewhere"].xs("value", level=1),
            )
        )


def _divide_by_df(sum_of_squares: float, df: int) -> float:
    return float(sum_of_squares / df) if df >= MIN_DF else np.nan
