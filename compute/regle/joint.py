"""A multivariate test of a variant against several traits, from their scans of the same samples."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.stats.pvalues import f_to_neglog10p

_MAX_NULL_Z = 4
_MIN_VARIANTS_PER_TRAIT = 10
_MIN_EIGENVALUE = 0.01  # of the correlation matrix; smaller ones indicate redundant traits


@dataclass(frozen=True)
class MultiTraitTest:
    """Hotelling's T² test of a variant's z-scores.

    Their correlation is estimated from the variants with no effect. The correlation of the traits
    themselves would be wrong for mixed models, which weight each trait's samples differently.

    Attributes:
        whitening: Maps z-scores to uncorrelated ones, shape (n_traits, df).
        n_variants: The number of variants from which the correlation was estimated.
    """

    whitening: FloatArray
    n_variants: int

    @classmethod
    def from_z_scores(cls, z_scores: FloatArray) -> "MultiTraitTest":
        """Estimate the null correlation of the z-scores.

        Args:
            z_scores: Genome-wide, shape (n_variants, n_traits).

        Raises:
            UntestableError: If too few variants appear null for every trait.
        """
        null_z = z_scores[(np.abs(z_scores) < _MAX_NULL_Z).all(axis=1)]
        if len(null_z) < _MIN_VARIANTS_PER_TRAIT * z_scores.shape[1]:
            raise UntestableError(
                f"only {len(null_z):,} variants show how the scans are correlated"
            )
        normalized = null_z / np.linalg.norm(null_z, axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(normalized.T @ normalized)
        is_kept = eigenvalues > _MIN_EIGENVALUE
        return cls(eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]), len(null_z))

    @property
    def df(self) -> int:
        """The degrees of freedom: the number of nonredundant traits."""
        return self.whitening.shape[1]

    def __call__(self, z_scores: FloatArray) -> FloatArray:
        """Compute each variant's -log10 p.

        Args:
            z_scores: Shape (n_variants, n_traits). A row with a NaN gives NaN.
        """
        denominator_df = self.n_variants - self.df + 1
        t_squared = np.sum((z_scores @ self.whitening) ** 2, axis=1)
        f_statistic = t_squared / self.df * denominator_df / self.n_variants
        return f_to_neglog10p(f_statistic, self.df, denominator_df)
