"""The statistics of Sheppard et al. (2021): a trimmed, rank-normalised trait and ordinary SEs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd

from compute.coordinated.joint import FactorPairs, JointEffect, JointTestDesign
from compute.coordinated.trait import ChromosomeScores
from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.mixed.null import Outcome
from compute.stats.pvalues import chi2_to_neglog10p, t_to_neglog10p
from compute.terms.regression import Effect, ResidualizedTerm, extend_basis


@dataclass(frozen=True)
class OriginalTests:
    """The published tests of one trait at one PRS threshold.

    Each test raises `UntestableError` if its products are collinear with the other terms.

    Attributes:
        outcome: The trait and its covariates, usually `CoordinatedTrait.trimmed_outcome`.
        scores: The scores of the outcome's samples.
    """

    outcome: Outcome
    scores: ChromosomeScores

    def test_even_odd(self) -> Effect:
        """Test gamma: the product of the even and the odd score, given both main effects."""
        even_odd = self.scores.even_odd
        return self._test_term(extend_basis(self.outcome.basis, even_odd), even_odd.prod(axis=1))

    def test_signed_sum(self) -> Effect:
        """Test the sum of the products of all chromosome pairs, given every main effect."""
        basis = self.scores.add_main_effects(self.outcome.basis)
        return self._test_term(basis, self.scores.pair_product_sum)

    def _test_term(self, basis: FloatArray, predictor: FloatArray) -> Effect:
        term = ResidualizedTerm.from_predictor(basis, predictor)
        if self.outcome.is_binary:
            return term.fit_logistic(self.outcome.values)
        return term.fit_least_squares(self.outcome.values)

    @cached_property
    def _chromosome_pairs(self) -> FactorPairs:
        return list(combinations(self.scores.standardized.T.copy(), 2))

    @cached_property
    def pair_design(self) -> JointTestDesign:
        """The design that has one tested product per pair of chromosomes."""
        pairs = self._chromosome_pairs
        if not pairs:
            raise UntestableError("the PRS has variants on fewer than two chromosomes")
        main_effects = [self.scores.standardized]
        return JointTestDesign.from_products(self.outcome.basis, main_effects, pairs, len(pairs))

    def test_chromosome_pairs(self) -> tuple[JointEffect, pd.DataFrame]:
        """Test the products of all chromosome pairs jointly.

        Returns:
            The joint test, and one row per pair with its chromosome indices (a, b), beta and se.
        """
        effect = self.pair_design.test_outcome(self.outcome)
        pairs = pd.DataFrame(combinations(self.scores.chromosomes, 2), columns=["a", "b"])
        return effect, pairs.assign(beta=effect.beta, se=effect.se)

    def correlate_chromosomes(self) -> pd.DataFrame:
        """Return theta, the correlation of each two scores given the covariates, with its SE.

        The rows are in the order of `test_chromosome_pairs`.
        """
        basis = self.outcome.basis
        correlations = np.atleast_2d(np.corrcoef(self.scores.residualize(basis).values.T))
        theta = correlations[np.triu_indices(len(self.scores), 1)]
        df = len(basis) - basis.shape[1] - 1
        return pd.DataFrame({"theta": theta, "theta_se": np.sqrt((1 - theta**2).clip(0) / df)})

    def test_tissues(self, *tissues: ChromosomeScores) -> JointEffect:
        """Test for interaction through tissue-specific scores, given all chromosome pairs.

        With one tissue, the tested terms are its products with the genome-wide scores of the other
        chromosomes. With two, they are the products between the tissues, and each tissue's products
        with the genome-wide scores join the null model.

        Args:
            *tissues: One or two sets of scores, each from the variants of one tissue.
        """
        null_pairs = list(self._chromosome_pairs)
        if len(tissues) == 1:
            tested_pairs = _pair_across_chromosomes(self.scores, tissues[0])
        else:
            tested_pairs = _pair_across_chromosomes(*tissues)
            for tissue in tissues:
                null_pairs += _pair_across_chromosomes(self.scores, tissue)
        if not tested_pairs:
            raise UntestableError("the tissue contains no variant of the PRS")
        main_effects = [scores.standardized for scores in (self.scores, *tissues)]
        design = JointTestDesign.from_products(
            self.outcome.basis, main_effects, null_pairs + tested_pairs, len(tested_pairs)
        )
        return design.test_outcome(self.outcome)


def _pair_across_chromosomes(first: ChromosomeScores, second: ChromosomeScores) -> FactorPairs:
    """Pair each score in `first` with each score in `second` from a different chromosome."""
    first_scores = zip(first.chromosomes, first.standardized.T.copy(), strict=True)
    second_scores = zip(second.chromosomes, second.standardized.T.copy(), strict=True)
    pairs = []
    for (chromosome_a, score_a), (chromosome_b, score_b) in product(first_scores, second_scores):
        if chromosome_a != chromosome_b:
            pairs.append((score_a, score_b))
    return pairs


def draw_permutations(n_samples: int, n_permutations: int, rng: np.random.Generator) -> IntArray:
    """Return the observed order, followed by random ones, shape (1 + n_permutations, n_samples).

    Args:
        n_samples: The number of samples.
        n_permutations: The number of random orders.
        rng: Their source.
    """
    orders = np.tile(np.arange(n_samples), (1 + n_permutations, 1))
    rng.permuted(orders[1:], axis=1, out=orders[1:])
    return orders


def assess_pair_replication(
    pairs: pd.DataFrame, internal_scores: ChromosomeScores, external_scores: ChromosomeScores
) -> dict[str, float]:
    """Regress the external pair estimates on the internal ones through the origin, as published.

    Both sets of estimates share the noise of one trait, so without any epistasis they are still
    correlated to the extent that their scores are.

    Args:
        pairs: One row per chromosome pair, with a, b, beta, se, beta_external and se_external.
        internal_scores: The scores behind beta.
        external_scores: The scores behind beta_external, in the same samples.

    Returns:
        `n_pairs`; the published `slope`, `se` and `neglog10p`; `null_slope`, the slope expected
        without epistasis; and `adjusted_neglog10p`, for agreement in excess of that.

    Raises:
        UntestableError: If there are fewer than three pairs.
    """
    if len(pairs) < 3:
        raise UntestableError(
            f"the two scores share {len(pairs)} pairs of chromosomes, and at least 3 are required"
        )
    internal, external = pairs["beta"], pairs["beta_external"]
    internal_ss, df = internal @ internal, len(pairs) - 1
    slope = internal @ external / internal_ss
    rss = max(np.sum((external - slope * internal) ** 2), 1e-12 * (external @ external))
    se = np.sqrt(rss / df / internal_ss)

    score_correlations = _to_frame(internal_scores).corrwith(_to_frame(external_scores))
    null_correlations = (
        score_correlations[pairs["a"]].to_numpy() * score_correlations[pairs["b"]].to_numpy()
    )
    null_covariance = null_correlations @ (pairs["se"] * pairs["se_external"])
    z_product_sum = (internal / pairs["se"]) @ (external / pairs["se_external"])
    return {
        "n_pairs": len(pairs),
        "slope": slope,
        "se": se,
        "neglog10p": float(t_to_neglog10p(slope / se, df)),
        "null_slope": null_covariance / np.sum(pairs["se"] ** 2),
        "adjusted_neglog10p": _test_z_product_sum(z_product_sum, null_correlations),
    }


def _to_frame(scores: ChromosomeScores) -> pd.DataFrame:
    return pd.DataFrame(scores.standardized, columns=scores.chromosomes)


def _test_z_product_sum(z_product_sum: float, correlations: FloatArray) -> float:
    """Return the one-sided -log10 p of a sum of products of correlated standard normal variables.

    The null distribution is approximated by the shifted gamma with the same first three cumulants.
    """
    excess = z_product_sum - correlations.sum()
    variance = np.sum(1 + correlations**2)
    third_cumulant = max(np.sum(2 * correlations * (3 + correlations**2)), 1e-2 * len(correlations))
    shape = 4 * variance**3 / third_cumulant**2
    scale = third_cumulant / variance / 2
    return float(chi2_to_neglog10p(max(2 * (shape + excess / scale), 0), 2 * shape))
