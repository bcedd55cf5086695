"""The leave-one-chromosome-out (LOCO) kinship of a cross, and a trait's null model under it."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.mixed.reml import compute_reml_log_likelihood
from compute.qtl.probabilities import GenotypeProbabilities

_POSITIONS_PER_BLOCK = 256
_MAX_HERITABILITY = 1 - 1e-6


@dataclass(frozen=True)
class AlleleSharing:
    """The probability that two samples' random alleles are of one founder, summed over positions.

    Attributes:
        sums: Shape (n_samples, n_samples).
        position_count: The number of positions in the sums.
    """

    sums: FloatArray
    position_count: int

    @classmethod
    def from_probabilities(cls, chromosomes: list[GenotypeProbabilities]) -> "AlleleSharing":
        """Sum over every position of `chromosomes`."""
        sample_count = chromosomes[0].values.shape[1]
        sums = np.zeros((sample_count, sample_count))
        for chromosome in chromosomes:
            for start in range(0, len(chromosome.values), _POSITIONS_PER_BLOCK):
                block = chromosome.values[start : start + _POSITIONS_PER_BLOCK]
                alleles = block.transpose(1, 0, 2) @ chromosome.classes.alleles
                by_sample = alleles.reshape(sample_count, -1)
                sums += by_sample @ by_sample.T
        return cls(sums, sum(len(chromosome.values) for chromosome in chromosomes))

    def decompose_without(
        self, chromosome: GenotypeProbabilities, samples: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the eigenvalues and eigenvectors of twice the kinship of `samples`.

        Args:
            chromosome: The chromosome to leave out. It must not be the only one.
            samples: Sample indices.
        """
        omitted = AlleleSharing.from_probabilities([chromosome])
        sums = (self.sums - omitted.sums)[np.ix_(samples, samples)]
        values, vectors = np.linalg.eigh(2 * sums / (self.position_count - omitted.position_count))
        return np.maximum(values, 0), vectors


def estimate_heritability(eigenvalues: FloatArray, trait: FloatArray, basis: FloatArray) -> float:
    """Maximize the restricted likelihood (REML) over the proportion of polygenic variance.

    Args:
        eigenvalues: Those of the relationship matrix.
        trait: The trait in the coordinates of the eigenvectors, shape (n_samples,).
        basis: The covariates in the same coordinates, shape (n_samples, rank).
    """
    columns = np.c_[basis, trait]

    def compute_log_likelihood(heritability: float) -> float:
        variances = heritability * eigenvalues + 1 - heritability
        pivots = np.diag(np.linalg.cholesky((columns.T / variances) @ columns)) ** 2
        log_determinant = np.log(variances).sum() + np.log(pivots[:-1]).sum()
        df = len(trait) - basis.shape[1]
        return float(compute_reml_log_likelihood(log_determinant, pivots[-1], df))

    from scipy.optimize import minimize_scalar  # slow to import

    optimum = minimize_scalar(
        lambda heritability: -compute_log_likelihood(heritability),
        bounds=(0, _MAX_HERITABILITY),
        options={"xatol": 1e-7},
    )
    return float(max((0.0, optimum.x), key=compute_log_likelihood))
