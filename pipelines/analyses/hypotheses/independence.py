"""Detect claims that were found in the samples that now test them, by their p-values."""

from dataclasses import dataclass, field, replace

import numpy as np

from compute.core.arrays import DosageArray
from compute.genotypes.coding import Coding
from compute.mixed.null import Outcome
from compute.stats.pvalues import neglog10p_to_z
from compute.terms.power import InteractionDesign

# Independent samples give z-scores that differ by 1 or more, on average.
_MAX_SAME_SAMPLE_Z_DIFFERENCE = 0.25
_MIN_CLAIMS_COMPARED = 5  # with fewer, the z-scores must agree proportionally more closely


@dataclass
class ClaimComparison:
    """The absolute differences between the z-scores that a list claims and one study's own."""

    z_differences: list[float] = field(default_factory=list)

    def add_claim(
        self, neglog10p: float, outcome: Outcome, dosages: DosageArray, coding: tuple[Coding, ...]
    ) -> None:
        """Compare a claim with the study's test, both with and without the covariates.

        Args:
            neglog10p: The claimed -log10 p. With NaN, nothing is recorded.
            outcome: The claim's trait in the study.
            dosages: Shape (n_variants, n_samples), with NaN for a missing call.
            coding: The coding of each variant.
        """
        if not np.isfinite(neglog10p):
            return
        intercept = np.full((len(outcome.samples), 1), len(outcome.samples) ** -0.5)
        effects = [
            InteractionDesign.from_genotypes(each, dosages, coding).effect
            for each in (outcome, replace(outcome, basis=intercept))
        ]
        # PLINK 1.9 refers its t statistic to the normal distribution, and PLINK 2 to Student's t.
        own_z = np.array([(abs(each.z), neglog10p_to_z(each.neglog10p)) for each in effects])
        difference = np.fmin.reduce(np.abs(own_z - neglog10p_to_z(neglog10p)), axis=None)
        if np.isfinite(difference):
            self.z_differences.append(float(difference))

    @property
    def median_difference(self) -> float:
        """The median of `z_differences`, or NaN if there are none."""
        return float(np.median(self.z_differences)) if self.z_differences else np.nan

    @property
    def is_from_same_samples(self) -> bool:
        """Whether the z-scores agree too closely to come from independent samples."""
        weight = min(len(self.z_differences) / _MIN_CLAIMS_COMPARED, 1)
        return self.median_difference <= weight * _MAX_SAME_SAMPLE_Z_DIFFERENCE
