"""The power of a test of an interaction, from the design and the trait's residual variance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.core.arrays import DosageArray
from compute.core.errors import UntestableError
from compute.genotypes.coding import Coding, build_product_terms
from compute.mixed.null import Outcome
from compute.stats.covariates import residualize
from compute.stats.pvalues import f_to_neglog10p
from compute.terms.genotypic import build_genotypic_terms
from compute.terms.joint import orthogonalize_terms
from compute.terms.regression import Effect, ResidualizedTerm, extend_basis

TARGET_POWER = 0.8
REFERENCE_VARIANCE = 0.01  # the proportion of residual variance explained, if none is claimed


@dataclass(frozen=True)
class InteractionDesign:
    """What a set of samples can show about one interaction, if they are unrelated.

    Attributes:
        n_samples: The number of samples with a call at every variant.
        df: The degrees of freedom of the test.
        effect: The product's estimate without a random effect. A genotypic test has only the
            p-value of its F test.
    """

    n_samples: int
    df: int
    effect: Effect

    @classmethod
    def from_genotypes(
        cls, outcome: Outcome, dosages: DosageArray, coding: tuple[Coding, ...]
    ) -> "InteractionDesign":
        """Fit an interaction among the samples that have every call.

        Args:
            outcome: The trait and its covariates.
            dosages: Shape (n_variants, n_samples), with NaN for a missing call.
            coding: The coding of each variant.

        Raises:
            UntestableError: If the lower-order terms explain the interaction.
        """
        is_called = ~np.isnan(dosages).any(axis=0)
        dosages, values = dosages[:, is_called], outcome.values[is_called]
        if len(values) < 2 ** len(coding):
            raise UntestableError("too few samples have a call at every variant")
        intercept = np.full((len(values), 1), len(values) ** -0.5)
        basis = extend_basis(intercept, outcome.basis[is_called])
        if "genotypic" in coding:
            margins, cells = build_genotypic_terms(dosages)
            basis = extend_basis(basis, margins)
            contrasts, residuals = orthogonalize_terms(basis, cells), residualize(values, basis)
            df = contrasts.shape[1]
            residual_df = len(values) - basis.shape[1] - df
            explained = np.sum((residuals @ contrasts) ** 2)
            with np.errstate(divide="ignore", invalid="ignore"):
                f = explained * residual_df / (df * (residuals @ residuals - explained))
                neglog10p = float(f_to_neglog10p(f, df, residual_df))
            return cls(len(values), df, Effect(neglog10p=neglog10p))
        _, columns = build_product_terms(dosages, coding)
        term = ResidualizedTerm.from_predictor(extend_basis(basis, columns[:, :-1]), columns[:, -1])
        fit = term.fit_logistic if outcome.is_binary else term.fit_least_squares
        return cls(len(values), 1, fit(values))

    def compute_power(self, level: float, beta: float = np.nan) -> float:
        """Return the power of the two-sided test at the significance level `level`.

        It is for the effect `beta` or, without one, for an interaction that explains
        `REFERENCE_VARIANCE` of the variance that the lower-order terms leave.
        """
        noncentrality = (beta / self.effect.se) ** 2
        if np.isnan(noncentrality):
            noncentrality = self.n_samples * REFERENCE_VARIANCE / (1 - REFERENCE_VARIANCE)
        return float(1 - special.chndtr(special.chdtri(self.df, level), self.df, noncentrality))

    def compute_detectable_effect(self, level: float) -> tuple[float, float]:
        """Return the effect, and the proportion of variance, with `TARGET_POWER` at `level`."""
        noncentrality = special.chndtrinc(special.chdtri(self.df, level), self.df, 1 - TARGET_POWER)
        beta = np.sqrt(noncentrality) * self.effect.se
        return float(beta), float(noncentrality / (noncentrality + self.n_samples))
