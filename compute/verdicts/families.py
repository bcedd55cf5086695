"""Cluster-robust tests, which assume nothing about the covariance between relatives.

The mixed model accounts only for additive sharing at the markers. Twins and replicated lines share
more than that, and a marker's effect can differ between large families.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.stats.covariates import residualize
from compute.stats.splits import label_connected_components
from compute.terms.regression import Effect, ResidualizedTerm, extend_basis

# The number of distinct genomes at which a family gets its own mean and slopes.
MIN_LARGE_FAMILY_SIZE = 10
MIN_RELATED_PROPORTION = 0.05  # of the samples; fewer relatives cannot affect a test


def has_relatives(family_labels: IntArray) -> bool:
    """Return whether enough samples have a relative to affect a test.

    Args:
        family_labels: Each sample's family, as a nonnegative integer.
    """
    has_relative = np.bincount(family_labels)[family_labels] > 1
    return bool(np.mean(has_relative) >= MIN_RELATED_PROPORTION)


@dataclass(frozen=True)
class FamilyClusters:
    """The clusters of related samples.

    Attributes:
        family_labels: Each sample's group of first-degree relatives and duplicates.
        clone_labels: Each sample's group of genetically identical samples.
    """

    family_labels: IntArray
    clone_labels: IntArray

    @classmethod
    def from_related_pairs(
        cls, n_samples: int, samples: IntArray, pairs: pd.DataFrame
    ) -> "FamilyClusters":
        """Group samples by the connected components of their relationships.

        Args:
            n_samples: The number of genotyped samples.
            samples: The indices of the samples among which relatives were sought.
            pairs: From `find_relatives`: `a` and `b`, which index `samples`, and `degree`.
        """
        edges, degrees = samples[pairs[["a", "b"]].to_numpy(np.int64)], pairs["degree"].to_numpy()
        return cls(
            label_connected_components(n_samples, edges[degrees != "second degree"]),
            label_connected_components(n_samples, edges[degrees == "duplicate"]),
        )

    def subset_samples(self, samples: IntArray) -> "FamilyClusters":
        """Return the clusters of the samples at the indices `samples`."""
        return FamilyClusters(self.family_labels[samples], self.clone_labels[samples])

    def fit_between_families(
        self, covariates: FloatArray, term: FloatArray, trait: FloatArray
    ) -> Effect:
        """Test a term with each family as one cluster, which suits many families.

        Args:
            covariates: Shape (n_samples, n_covariates), spanning the intercept.
            term: The tested predictor, shape (n_samples,).
            trait: Shape (n_samples,).
        """
        basis = extend_basis(np.empty((len(trait), 0)), covariates)
        return ResidualizedTerm.from_predictor(basis, term).fit_robust(trait, self.family_labels)

    def fit_within_families(
        self, main_effects: FloatArray, covariates: FloatArray, term: FloatArray, trait: FloatArray
    ) -> Effect:
        """Test a term with a mean and main effects per large family, which suits a few families.

        Args:
            main_effects: The coded genotypes, shape (n_samples, n_variants).
            covariates: Shape (n_samples, n_covariates), spanning the intercept.
            term: The tested predictor, shape (n_samples,).
            trait: Shape (n_samples,).
        """
        columns, clusters = np.column_stack([covariates, term, trait]), self.family_labels.copy()
        family_sizes = pd.Series(self.clone_labels).groupby(self.family_labels).nunique()
        for family in family_sizes.index[family_sizes >= MIN_LARGE_FAMILY_SIZE]:
            rows = np.flatnonzero(self.family_labels == family)
            intercept = np.full((len(rows), 1), len(rows) ** -0.5)
            columns[rows] = residualize(columns[rows], extend_basis(intercept, main_effects[rows]))
            clusters[rows] = -1 - self.clone_labels[rows]  # negative, so unlike any family label
        basis = extend_basis(np.empty((len(trait), 0)), columns[:, :-2])
        residualized_term = ResidualizedTerm.from_predictor(basis, columns[:, -2])
        return residualized_term.fit_robust(columns[:, -1], clusters)
