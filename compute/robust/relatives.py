"""The correction of any score for relatedness and population structure.

A score is a sum of dosages times per-sample contributions, such as exposure x residual or the
absolute residual. Those contributions are a trait of their own, whose mixed model captures whatever
makes them alike among relatives: polygenic interactions and variance effects, or shared exposures.
Comparing that model's score with the least-squares one gives the correction.
"""

import numpy as np

from compute.genotypes.products import DosageMatrix
from compute.mixed.null import NullModel
from compute.robust.estimates import ScoreAdjustment
from compute.robust.scores import TermSums


class RelatednessCorrector:
    """Computes the `ScoreAdjustment` of one term, for variants on one chromosome."""

    def __init__(self, mixed_model: NullModel) -> None:
        """Build the design matrix.

        Args:
            mixed_model: The leave-one-chromosome-out (LOCO) model of the term's contributions.
        """
        independent_model = NullModel.fit_independent(mixed_model.outcome)
        polygenic_effects = independent_model.residuals - mixed_model.residuals
        self._mixed_model = mixed_model
        self._rss_ratio = mixed_model.rss / independent_model.rss
        self._design = np.column_stack(
            [independent_model.basis, mixed_model.directions, polygenic_effects]
        )

    def compute_adjustment(self, matrix: DosageMatrix, sums: TermSums) -> ScoreAdjustment:
        """Return the adjustment for the genotypes `matrix`, whose `sums` give their moments."""
        model, rank = self._mixed_model, self._mixed_model.outcome.basis.shape[1]
        products = matrix.multiply_centred(self._design, sums.mean_dosage)
        centred_squares = sums.dosage_squares - sums.n * sums.mean_dosage**2
        independent_variance = centred_squares - np.sum(products[:, :rank] ** 2, axis=1)
        direction_variance = products[:, rank:-1] ** 2 @ model.loadings
        ratio = model.variance_scale + direction_variance / independent_variance.clip(1e-12)
        ratio[ratio <= 0] = np.nan
        return ScoreAdjustment(products[:, -1], ratio, ratio * self._rss_ratio)
