"""Combine the robust tests at each PRS threshold into one verdict for the trait."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from compute.stats.pvalues import (
    adjust_benjamini_hochberg,
    compute_bonferroni_threshold,
    neglog10p_to_z,
)
from compute.terms.regression import Effect
from compute.verdicts.rules import SUPPORTED, ValidationCheck, derive_verdict

FDR_LEVEL = 0.05  # of the `supported` verdicts among a study's traits
MIN_POWER = 0.8  # below this, a non-significant trait is `underpowered`


@dataclass(frozen=True)
class ThresholdEvidence:
    """The results of `RobustTests` at one threshold.

    Attributes:
        signed_effects: The signed test's effect, by scale.
        theta: The slope of the odd score on the even score.
        accuracy: The partial correlation of the PRS with the trait.
        reference_effect: The effect at which power is computed.
        has_families: Whether the robust SEs are clustered by family.
    """

    signed_effects: dict[str, Effect]
    theta: Effect
    accuracy: float
    reference_effect: float
    has_families: bool

    @property
    def primary_effect(self) -> Effect:
        """The test that decides significance. The other scales re-test it."""
        return self.signed_effects.get("ordinary") or self.signed_effects["log_odds"]

    @property
    def weakest_z(self) -> float:
        """The smallest z over the scales. It is negative if one has the opposite sign."""
        return min(self._orient_z_scores().values())

    def _orient_z_scores(self) -> dict[str, float]:
        """Return each scale's z, positive where it has the sign of the primary effect."""
        sign = np.sign(self.primary_effect.beta)
        return {scale: sign * effect.z for scale, effect in self.signed_effects.items()}

    def run_checks(self, n_thresholds: int) -> list[ValidationCheck]:
        """Return the significance check and the re-tests.

        Args:
            n_thresholds: The number of PRS thresholds, for the Bonferroni correction.
        """
        min_neglog10p = compute_bonferroni_threshold(n_thresholds)
        primary, z_by_scale = self.primary_effect, self._orient_z_scores()
        retest_z = {}
        if "ordinary" in z_by_scale:
            del z_by_scale["ordinary"]
            retest_z["relatedness" if self.has_families else "variance"] = z_by_scale.pop("raw")
        retest_z["scale"] = min(z_by_scale.values())

        is_significant = primary.neglog10p >= min_neglog10p
        checks = {
            "significance": ValidationCheck.from_condition(
                "significance", is_significant, primary.neglog10p, min_neglog10p
            )
        }
        for name, z in retest_z.items():
            checks[name] = ValidationCheck.from_retest(name, z, abs(primary.z), min_neglog10p)

        # Unmodelled structure that correlates the even and odd scores this strongly could produce
        # an interaction of this size, if its square explained a quarter of the trait's variance.
        effect_size = abs(self.signed_effects["raw"].beta)
        if self.theta.neglog10p >= min_neglog10p and self.theta.beta >= effect_size:
            checks["relatedness"] = ValidationCheck(
                "relatedness", "failed", self.theta.beta, effect_size
            )
        return list(checks.values())

    def compute_power(self, n_thresholds: int) -> float:
        """Return the power to detect `reference_effect`, on the raw or the log-odds scale.

        Args:
            n_thresholds: The number of PRS thresholds, for the Bonferroni correction.
        """
        effect = self.signed_effects.get("log_odds", self.signed_effects["raw"])
        expected_z = self.reference_effect / effect.se
        critical_z = neglog10p_to_z(compute_bonferroni_threshold(n_thresholds))
        return float(special.ndtr(expected_z - critical_z) + special.ndtr(-expected_z - critical_z))


def assign_trait_verdict(evidence: list[ThresholdEvidence]) -> tuple[int, str, float]:
    """Choose the threshold with the best support for an interaction, and return its verdict.

    If the most significant threshold is `confounded`, that threshold decides.

    Args:
        evidence: One item per testable threshold.

    Returns:
        The index in `evidence` of the chosen threshold, the verdict, and the highest power at any
        threshold.
    """
    n_thresholds = len(evidence)
    verdicts = [derive_verdict(item.run_checks(n_thresholds)) for item in evidence]
    power = max(item.compute_power(n_thresholds) for item in evidence)
    neglog10p = [item.primary_effect.neglog10p for item in evidence]
    significant = [index for index in range(n_thresholds) if verdicts[index] != "not_significant"]
    if not significant:
        null_verdict = "not_significant" if power >= MIN_POWER else "underpowered"
        return int(np.argmax(neglog10p)), null_verdict, power

    chosen = max(significant, key=lambda index: neglog10p[index])
    if verdicts[chosen] != "confounded":
        chosen = max(
            significant, key=lambda index: (verdicts[index] == SUPPORTED, evidence[index].weakest_z)
        )
    return chosen, verdicts[chosen], power


def control_verdicts_across_traits(summaries: pd.DataFrame) -> pd.DataFrame:
    """Add `verdict_fdr`, and keep `supported` only where it is at most `FDR_LEVEL`.

    `supported` claims that two null hypotheses are both false, so a trait's p-value is the larger
    of `p` and `single_index_p` (an intersection-union test).

    Args:
        summaries: One row per trait of a study, with `verdict`, `p` and `single_index_p`.
    """
    joint_p = np.maximum(summaries["p"].astype(float), summaries["single_index_p"].astype(float))
    fdr = adjust_benjamini_hochberg(joint_p.fillna(1).where(summaries["p"].notna()))
    is_demoted = (summaries["verdict"] == SUPPORTED) & (fdr > FDR_LEVEL)
    verdicts = summaries["verdict"].mask(is_demoted, "suggestive")
    return summaries.assign(verdict=verdicts, verdict_fdr=fdr)
