"""Ordinary least squares, in which a sample without a call is left out of that variant's test."""

import numpy as np

from compute.gwas.estimates import VariantEstimates, VariantSums, estimate_least_squares
from compute.gwas.kernels import GenotypeBlock, ScanKernels
from compute.mixed.null import NullModel


class LinearTest:
    """Tests traits that have the same samples, and so share the products with the covariates."""

    def __init__(self, null_models: list[NullModel], n_samples: int, kernels: ScanKernels) -> None:
        """Build the design matrix.

        Args:
            null_models: One least-squares fit per trait, all with the same samples and basis.
            n_samples: The number of genotyped samples.
            kernels: The kernels that will load the genotype blocks.
        """
        samples, basis = null_models[0].outcome.samples, null_models[0].basis
        self._rank = basis.shape[1]
        self._null_rss = np.array([null_model.rss for null_model in null_models])
        self._is_included = np.isin(np.arange(n_samples), samples)

        n_columns = self._rank + len(null_models) + 2
        design = np.zeros((n_samples, n_columns), order=kernels.design_order)
        design[samples, : self._rank] = basis
        for column, null_model in enumerate(null_models, start=self._rank):
            design[:, column][samples] = null_model.residuals / np.sqrt(null_model.rss)
        design[samples, -2:] = 1
        self._design = kernels.load_design(design)

    def __call__(self, block: GenotypeBlock) -> list[VariantEstimates]:
        """Test a block of variants, and return one result with a column per trait.

        Args:
            block: Genotypes of all samples.
        """
        regression = block.compute_regression_sums(self._design, self._is_included, self._rank)
        centred_squares = regression.dosage_squares - regression.dosage_sum**2 / regression.n
        sums = VariantSums(
            n=regression.n[:, None],
            dosage_sum=regression.dosage_sum[:, None],
            dosage_squares=regression.dosage_squares[:, None],
            centred_squares=centred_squares[:, None],
            variance=regression.variance[:, None],
            score=regression.scores * np.sqrt(self._null_rss),
        )
        df = regression.n - regression.rank - 1
        null_rss = regression.trait_squares * self._null_rss
        return [estimate_least_squares(sums, null_rss, df[:, None])]
