"""Replication and pooling of genotypic interactions, which have several degrees of freedom.

Every study uses the same contrasts: the products of each variant's codes -1, 0, 1 (additive) and
0, 1, 0 (dominance). Given the lower-order margins, their coefficients do not depend on allele
frequencies. The discovery study's coefficients define a *pattern*, and replication tests that one
pattern, with one degree of freedom and a direction.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from compute.core.arrays import DosageArray, FloatArray
from compute.meta.pooling import RANK_TOLERANCE
from compute.meta.replication import fit_term_robustly, require_carriers
from compute.mixed.null import NullModel
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.covariates import residualize
from compute.terms.genotypic import build_genotypic_terms
from compute.terms.joint import orthogonalize_terms
from compute.terms.regression import Effect, extend_basis


@dataclass(frozen=True)
class ContrastScores:
    """One study's evidence on the contrasts of a genotypic interaction. It can be stored as JSON.

    Attributes:
        scores: The score of each contrast, given the lower-order margins.
        information: The covariance matrix of `scores`.
    """

    scores: list[float]
    information: list[list[float]]

    @property
    def coefficients(self) -> FloatArray:
        """The contrasts' estimates. Where empty cells leave a choice, they have the least norm."""
        return np.linalg.pinv(self.information, RANK_TOLERANCE, hermitian=True) @ self.scores

    def rescale_trait(self, factor: float) -> "ContrastScores":
        """Return the evidence for the trait multiplied by `factor`, which may be negative."""
        scores, information = np.divide(self.scores, factor), np.divide(self.information, factor**2)
        return ContrastScores(scores.tolist(), information.tolist())


def build_contrasts(dosages: DosageArray) -> FloatArray:
    """Return the contrasts, shape (n_samples, 2 ** n_variants). A missing call makes them 0.

    Args:
        dosages: Diploid dosages, shape (n_variants, n_samples). They are rounded.
    """
    additive = np.rint(dosages).astype(float) - 1
    codes = np.stack([additive, 1 - np.abs(additive)], axis=1)
    return np.nan_to_num([np.prod(factors, axis=0) for factors in product(*codes)]).T


def score_contrasts(model: WholeGenomeNullModel, dosages: DosageArray) -> ContrastScores:
    """Compute the scores of a genotypic interaction's contrasts.

    Args:
        model: The trait's null model.
        dosages: Diploid dosages, shape (n_variants, n_samples), with NaN for a missing call.

    Raises:
        UntestableError: If the occupied cells leave the interaction no degree of freedom.
    """
    null, outcome = model.null_model, model.null_model.outcome
    basis = extend_basis(outcome.basis, build_genotypic_terms(dosages)[0])
    contrasts = residualize(build_contrasts(dosages), basis)
    df = orthogonalize_terms(basis, build_contrasts(dosages)).shape[1]
    if outcome.is_binary:
        null = NullModel.fit_independent(replace(outcome, basis=basis), null.offset)
        weighted = null.weight_and_residualize(contrasts)
        scores, information = contrasts.T @ null.residuals, weighted.T @ weighted
        return ContrastScores(scores.tolist(), information.tolist())

    # Residualize the trait and the contrasts on the margins, by generalized least squares.
    margins = basis[:, outcome.basis.shape[1] :]
    columns = np.column_stack([contrasts, null.residuals])
    solved_margins = model.solve(margins)
    columns = columns - margins @ np.linalg.solve(
        margins.T @ solved_margins, solved_margins.T @ columns
    )
    solved = model.solve(columns)
    gram = columns.T @ solved
    evidence = ContrastScores(gram[:-1, -1].tolist(), gram[:-1, :-1].tolist())
    weights = np.append(-evidence.coefficients, 1)
    is_called = ~np.isnan(dosages).any(axis=0)
    rss = (columns @ weights)[is_called] @ (solved @ weights)[is_called]
    variance = max(rss, 1e-13 * null.rss) / max(is_called.sum() - basis.shape[1] - df, 1)
    return ContrastScores((gram[:-1, -1] / variance).tolist(), (gram[:-1, :-1] / variance).tolist())


def replicate_pattern(
    model: WholeGenomeNullModel, dosages: DosageArray, coefficients: FloatArray
) -> Effect:
    """Test a known pattern of interaction, given the lower-order margins.

    Args:
        model: The trait's null model in the replication samples.
        dosages: Diploid dosages of the discovery study's effect alleles, shape
            (n_variants, n_samples).
        coefficients: The discovery study's estimates of the contrasts.

    Returns:
        The multiple of the pattern that fits, which is 1 if it has the discovered size.

    Raises:
        UntestableError: If a genotype combination is too rare, or the pattern is aliased.
    """
    require_carriers(dosages)
    margins, _ = build_genotypic_terms(dosages)
    columns = np.column_stack([margins, build_contrasts(dosages) @ coefficients])
    return fit_term_robustly(model, columns, np.isfinite(dosages.sum(axis=0)))
