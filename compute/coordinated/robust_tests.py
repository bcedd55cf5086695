"""The tests behind the verdict: untrimmed, on several scales, and with robust SEs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.coordinated.link import fit_on_estimated_link
from compute.coordinated.trait import ChromosomeScores, CoordinatedTrait
from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.terms.regression import Effect, ResidualizedTerm, extend_basis

# The effect size at which power is reported: each pair's interaction divided by the product of its
# main effects, in SDs of the trait. It is close to the paper's simulated effect, and has the
# curvature of exp(0.25 y).
REFERENCE_CURVATURE = 0.25


@dataclass(frozen=True)
class RobustTests:
    """Tests of PRS interaction that allow for scale, heteroscedasticity and population structure.

    The scores are residualised on the covariates before they are multiplied, and the effects of
    the even and the odd score may vary with each principal component (PC).

    Attributes:
        trait: The trait and its covariates.
        unadjusted_scores: The scores of the trait's samples.
    """

    trait: CoordinatedTrait
    unadjusted_scores: ChromosomeScores

    @cached_property
    def scores(self) -> ChromosomeScores:
        """The scores, residualised on the covariates."""
        return self.unadjusted_scores.residualize(self.trait.outcome.basis)

    @cached_property
    def _null_basis(self) -> FloatArray:
        """A basis of the covariates, the even and odd scores, and their products with each PC."""
        even_odd, pcs = self.scores.even_odd, self.trait.pcs
        pc_interactions = (even_odd[:, :, None] * pcs[:, None]).reshape(len(pcs), -1)
        return extend_basis(self.trait.outcome.basis, np.hstack([even_odd, pc_interactions]))

    @cached_property
    def _signed_term(self) -> ResidualizedTerm:
        basis = self.scores.add_main_effects(self._null_basis)
        return ResidualizedTerm.from_predictor(basis, self.scores.pair_product_sum)

    def test_theta(self) -> Effect:
        """Regress the odd score on the even score, to detect structure or assortative mating.

        Raises:
            UntestableError: If either score is constant.
        """
        even, odd = self.scores.even_odd.T
        if not odd.any():
            raise UntestableError("The PRS has no variant on the odd chromosomes.")
        term = ResidualizedTerm.from_predictor(self.trait.outcome.basis, even)
        return term.fit_robust(odd, self.trait.families)

    def test_even_odd(self) -> dict[str, Effect]:
        """Test the product of the even and the odd score, and return the effect by scale."""
        product = self.scores.even_odd.prod(axis=1)
        return self._fit_on_both_scales(ResidualizedTerm.from_predictor(self._null_basis, product))

    def test_signed_sum(self) -> dict[str, Effect]:
        """Test the sum of the products of all chromosome pairs.

        Returns:
            The effect by scale: `raw` and `log_odds` for a binary trait, and otherwise `raw`,
            `rank_normal`, `link` and `ordinary`, which is `raw` with ordinary least-squares SEs.
        """
        trait, term = self.trait, self._signed_term
        effects = self._fit_on_both_scales(term)
        if trait.outcome.is_binary:
            return effects
        effects["ordinary"] = term.fit_least_squares(trait.standardized_values)
        sign = np.sign(self.scores.total @ trait.normal_scores) or 1
        effects["link"] = fit_on_estimated_link(
            term, trait.normal_scores, sign * self.scores.total, trait.families
        )
        return effects

    def compute_reference_effect(self) -> float:
        """Return the signed estimate expected at `REFERENCE_CURVATURE`.

        It follows from the main effect of each chromosome's score. For a binary trait it is in log
        odds, and the SD of the logistic distribution replaces the trait's.
        """
        scores, trait = self.scores, self.trait
        slopes = trait.standardized_values @ scores.standardized / trait.n_samples
        score_sds = scores.values.std(axis=0)
        pair_weights = np.triu(np.outer(score_sds, score_sds), 1)
        weighted_sum = abs(slopes @ pair_weights @ slopes)
        effect = REFERENCE_CURVATURE * weighted_sum / np.linalg.norm(pair_weights)
        if trait.outcome.is_binary:
            return float(effect / (trait.outcome.values.var() * np.pi / 3**0.5))
        return float(effect)

    def _fit_on_both_scales(self, term: ResidualizedTerm) -> dict[str, Effect]:
        trait = self.trait
        effects = {"raw": term.fit_robust(trait.standardized_values, trait.families)}
        if trait.outcome.is_binary:
            effects["log_odds"] = term.fit_logistic(trait.outcome.values)
        else:
            normal_scores = trait.standardize_values(trait.normal_scores)
            effects["rank_normal"] = term.fit_robust(normal_scores, trait.families)
        return effects
