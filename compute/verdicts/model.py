"""The regression model of one candidate interaction, and its primary tests.

A genotypic interaction is reduced to the contrast that fits it best. By Scheffé's argument, the
square of that contrast's z-score is the joint chi-square, so one set of retests serves a single
product and a table of any size. Only the z-score that reaches a given p-value differs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy  # loads `scipy.optimize`, which is slow to import, on first use

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.caching import unlocked_cached_property
from compute.core.errors import UntestableError
from compute.genotypes.blocks import impute_mean_dosage
from compute.genotypes.coding import build_product_terms, encode_additive, encode_dominance
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.logistic import fit_logistic
from compute.stats.pvalues import chi2_to_neglog10p, neglog10p_to_z
from compute.terms.genotypic import build_genotypic_terms
from compute.terms.joint import fit_terms_in_mixed_model, orthogonalize_terms
from compute.terms.regression import Effect, ResidualizedTerm, extend_basis, fit_term_in_mixed_model
from compute.verdicts.context import TraitContext, subset_outcome
from compute.verdicts.finding import Finding


@dataclass(frozen=True)
class Coefficients:
    """The fitted terms of a product's model, on uncentered dosages.

    Attributes:
        terms: Every product of its variants, as indices among them, with the full product last.
        beta: The coefficients of `terms`.
        covariance: The covariance matrix of `beta`.
    """

    terms: list[tuple[int, ...]]
    beta: FloatArray
    covariance: FloatArray


def find_called_rows(dosages: DosageArray) -> IntArray:
    """Return the samples with a call at every variant of `dosages`, (n_variants, n_samples)."""
    return np.flatnonzero(~np.isnan(dosages).any(axis=0))


def multiply_columns(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the product of each column of `left` with each column of `right`."""
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def build_interaction_model(
    trait: TraitContext, finding: Finding, dosages: DosageArray
) -> "InteractionModel":
    """Return the model of `finding` for `trait`, given its variants' `dosages`."""
    model_type = GenotypicModel if finding.is_genotypic else ProductModel
    return model_type(trait, finding, dosages)


class InteractionModel(ABC):
    """What the two kinds of interaction share. Row indices count among the trait's samples.

    Attributes:
        trait: The trait.
        finding: The interaction.
        dosages: Its variants, shape (n_variants, n_samples).
        called_rows: The samples with a call at every variant.
        genotype_columns: Each variant's additive column, then each one's dominance column.
        lower_order: The columns that the interaction is conditioned on.
        tested_columns: The columns of the interaction itself.
        factors: The coded columns of each variant.
    """

    lower_order: FloatArray
    tested_columns: FloatArray
    factors: list[FloatArray]

    def __init__(self, trait: TraitContext, finding: Finding, dosages: DosageArray) -> None:
        self.trait, self.finding, self.dosages = trait, finding, dosages
        self.called_rows = find_called_rows(dosages)
        if not len(self.called_rows):
            raise UntestableError("no sample has a call at every variant")
        self.genotype_columns = np.vstack([encode_additive(dosages), encode_dominance(dosages)]).T

    @property
    @abstractmethod
    def df(self) -> int:
        """The interaction's degrees of freedom."""

    @abstractmethod
    def fit_unrelated(self) -> Effect:
        """Test the interaction among the called samples, assuming that they are unrelated."""

    @abstractmethod
    def fit_mixed(self, *extra: FloatArray) -> Effect:
        """Test the interaction in the trait's mixed model, given `extra` covariates."""

    @abstractmethod
    def build_contrast(self, response: FloatArray) -> FloatArray:
        """Return the one column that represents the interaction's effect on `response`."""

    @abstractmethod
    def build_other_terms(self, variant: int) -> FloatArray:
        """Return the columns of every term that omits the variant at index `variant`."""

    @unlocked_cached_property
    def ancestry_terms(self) -> FloatArray:
        """The ancestry axes, and their products with each variant's coded columns."""
        genome, samples = self.trait.genome, self.trait.outcome.samples
        axes = genome.compute_ancestry_axes(self.finding.variants, samples)
        return np.hstack([axes, multiply_columns(np.hstack(self.factors), axes)])

    @unlocked_cached_property
    def mixed_model(self) -> WholeGenomeNullModel:
        """The trait's null model, solved for every term that the checks fit in it."""
        return self.trait.mixed_model.presolve_columns(
            np.hstack([self.lower_order, self.tested_columns, self.ancestry_terms])
        )

    @unlocked_cached_property
    def unrelated_effect(self) -> Effect:
        """The result of `fit_unrelated`."""
        return self.fit_unrelated()

    @unlocked_cached_property
    def mixed_effect(self) -> Effect:
        """The result of `fit_mixed`."""
        return self.fit_mixed()

    @property
    def best_effect(self) -> Effect:
        """The more significant of `unrelated_effect` and `mixed_effect`."""
        return max(self.unrelated_effect, self.mixed_effect, key=lambda effect: effect.neglog10p)

    def convert_to_z(self, neglog10p: float) -> float:
        """Return the z-score whose square, as a chi-square on `df`, has this -log10 p."""
        z = float(neglog10p_to_z(neglog10p))
        if self.df == 1 or neglog10p < 1e-9:
            return z
        return scipy.optimize.brentq(
            lambda root: chi2_to_neglog10p(root**2, self.df) - neglog10p, z, z + 2 * self.df
        )

    def get_signed_z(self, effect: Effect) -> float:
        """Return the z-score of `effect`. A genotypic one has no sign, and counts as positive."""
        return (-1 if effect.beta < 0 else 1) * self.convert_to_z(effect.neglog10p)

    def build_basis(self, rows: IntArray, *extra: FloatArray) -> FloatArray:
        """Return an orthonormal basis of covariates, lower-order terms and `extra` in `rows`."""
        columns = np.hstack([self.trait.outcome.basis, self.lower_order, *extra])[rows]
        return extend_basis(np.ones((len(rows), 1)) / np.sqrt(max(len(rows), 1)), columns)


class ProductModel(InteractionModel):
    """One product of coded variants, given all its lower-order products."""

    def __init__(self, trait: TraitContext, finding: Finding, dosages: DosageArray) -> None:
        super().__init__(trait, finding, dosages)
        self._terms, self._columns = build_product_terms(dosages, finding.coding)
        self.lower_order, self.tested_columns = np.hsplit(self._columns, [-1])
        self.factors = [self._columns[:, [variant]] for variant in range(len(dosages))]

    @property
    def df(self) -> int:
        return 1

    def fit_unrelated(self) -> Effect:
        rows, outcome = self.called_rows, self.trait.outcome
        term = ResidualizedTerm.from_predictor(self.build_basis(rows), self._columns[rows, -1])
        fit_term = term.fit_logistic if outcome.is_binary else term.fit_least_squares
        return fit_term(outcome.values[rows])

    def fit_mixed(self, *extra: FloatArray) -> Effect:
        if not extra:
            effect, _ = self._mixed_fit
        else:
            columns = np.hstack([*extra, self._columns])
            effect, _ = fit_term_in_mixed_model(self.mixed_model, columns)
        if np.isnan(effect.neglog10p):
            raise UntestableError("the lower-order terms explain the interaction")
        return effect

    def build_contrast(self, response: FloatArray) -> FloatArray:
        return self._columns[:, -1]

    def build_other_terms(self, variant: int) -> FloatArray:
        return self._columns[:, [variant not in term for term in self._terms]]

    def fit_coefficients(self) -> Coefficients:
        """Fit all terms in the mixed model, in a form that is comparable between cohorts."""
        (interaction, information), outcome = self._mixed_fit, self.trait.outcome
        mixed_model, columns = self.trait.mixed_model, self._columns
        covariance = np.linalg.pinv(information, 1e-9)
        if outcome.is_binary:
            design = np.hstack([outcome.basis * np.sqrt(len(columns)), columns])
            fit = fit_logistic(design, outcome.values, mixed_model.null_model.offset, firth=True)
            n_terms = len(self._terms)
            beta, covariance = fit.coefficients[-n_terms:], fit.covariance[-n_terms:, -n_terms:]
            beta = beta * (interaction.beta / beta[-1] if beta[-1] else 1)
        else:
            beta = covariance @ (columns.T @ mixed_model.residuals)
        covariance = covariance * interaction.se**2 / covariance[-1, -1]
        is_additive = np.equal(self.finding.coding, "additive")
        shifts = -impute_mean_dosage(self.dosages).mean(axis=1) * is_additive
        expansion = _build_expansion_matrix(self._terms, shifts)
        return Coefficients(self._terms, expansion @ beta, expansion @ covariance @ expansion.T)

    @unlocked_cached_property
    def _mixed_fit(self) -> tuple[Effect, FloatArray]:
        return fit_term_in_mixed_model(self.mixed_model, self._columns)


class GenotypicModel(InteractionModel):
    """The interaction of variants as factors. Its effects have a p-value and no coefficient."""

    def __init__(self, trait: TraitContext, finding: Finding, dosages: DosageArray) -> None:
        super().__init__(trait, finding, dosages)
        self.lower_order, self.tested_columns = build_genotypic_terms(dosages)
        n_variants = len(dosages)
        self.factors = [self.genotype_columns[:, index::n_variants] for index in range(n_variants)]
        self._basis = self.build_basis(self.called_rows)
        self._tested = orthogonalize_terms(self._basis, self.tested_columns[self.called_rows])

    @property
    def df(self) -> int:
        return self._tested.shape[1]

    def fit_unrelated(self) -> Effect:
        rows = self.called_rows
        model = WholeGenomeNullModel.fit_independent(subset_outcome(self.trait.outcome, rows))
        effect = fit_terms_in_mixed_model(model, self.lower_order[rows], self.tested_columns[rows])
        return Effect(neglog10p=effect.neglog10p)

    def fit_mixed(self, *extra: FloatArray) -> Effect:
        is_called = self.tested_columns.sum(axis=1) > 0
        lower_order = np.hstack([self.lower_order, *extra])
        effect = fit_terms_in_mixed_model(
            self.mixed_model, lower_order, self.tested_columns, is_called
        )
        return Effect(neglog10p=effect.neglog10p)

    def build_contrast(self, response: FloatArray) -> FloatArray:
        response = response[self.called_rows]
        if self.trait.outcome.is_binary:
            design = np.hstack([self._basis, self._tested]) * np.sqrt(len(response))
            weights = fit_logistic(design, response, firth=True).coefficients[-self.df :]
        else:
            weights = response @ self._tested
        # Express it as one value per cell, so that it is the same function of the genotypes
        # whichever covariates a retest has.
        loadings = self._tested.T @ self.tested_columns[self.called_rows]
        cell_values, *_ = np.linalg.lstsq(loadings, weights, 1e-9)
        return self.tested_columns @ (cell_values / np.maximum(np.linalg.norm(cell_values), 1e-300))

    def build_other_terms(self, variant: int) -> FloatArray:
        others = np.delete(self.dosages, variant, axis=0)
        if len(others) == 1:
            return self.factors[1 - variant]
        return build_genotypic_terms(others)[1]


def _build_expansion_matrix(terms: list[tuple[int, ...]], shifts: FloatArray) -> np.ndarray:
    """Return the map from coefficients of products of (dosage + shift) to those of dosages."""
    expansion = np.zeros((len(terms), len(terms)), shifts.dtype)
    for column, term in enumerate(terms):
        for row, subterm in enumerate(terms):
            if set(subterm) <= set(term):
                expansion[row, column] = shifts[list(set(term) - set(subterm))].prod()
    return expansion
