"""A linear mixed model of expression among close relatives.

Each gene has its own variance ratio. Whitening by it leaves uncorrelated residuals, so the
least-squares tests, the permutations and the fine-mapping apply unchanged.
"""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray
from compute.eqtel.sampler import Float32Array
from compute.mixed.reml import KinshipSpectrum, find_best_ratio

# The proportion by which relatives must be able to inflate a test's variance.
_MIN_INFLATION = 0.02
_MAX_VARIANCE_RATIO = 20


def can_inflate_tests(relationships: FloatArray, sample_count: int) -> bool:
    """Return whether related pairs could noticeably inflate the tests of a fully heritable gene.

    Args:
        relationships: Each pair's coefficient of relationship.
        sample_count: The number of samples.
    """
    return bool(2 * relationships @ relationships > _MIN_INFLATION * sample_count)


@dataclass(frozen=True)
class RelativeWhitener:
    """Removes the correlation between relatives from Theil's residuals.

    Attributes:
        eigenvalues: Of the relationship matrix of the residuals, shape (df,).
        eigenvectors: Of the same matrix, shape (df, df).
    """

    eigenvalues: FloatArray
    eigenvectors: Float32Array

    @classmethod
    def from_matrix(cls, relationships: FloatArray) -> "RelativeWhitener":
        """Decompose `relationships`, shape (df, df), and raise negative eigenvalues to 0."""
        eigenvalues, eigenvectors = np.linalg.eigh(relationships)
        return cls(np.maximum(eigenvalues, 0), eigenvectors.astype(np.float32))

    def whiten_gene(
        self, rotated_dosages: Float32Array, expression: FloatArray
    ) -> tuple[Float32Array, FloatArray]:
        """Return a gene's dosages and expression, whitened at its REML variance ratio.

        Args:
            rotated_dosages: Residuals multiplied by `eigenvectors`, shape (n_variants, df).
            expression: Residuals, shape (df,).
        """
        eigenvalues, rotated = self.eigenvalues, expression @ self.eigenvectors
        spectrum = KinshipSpectrum(eigenvalues, np.ones(len(rotated)), eigenvalues, rotated**2)
        profile = spectrum.compute_profile_likelihood(len(rotated))
        weights = (1 + find_best_ratio(profile, _MAX_VARIANCE_RATIO) * eigenvalues) ** -0.5
        return rotated_dosages * weights.astype(np.float32), rotated * weights
