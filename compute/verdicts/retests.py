"""Retests of a candidate interaction under each artifact that can imitate one."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.intervals import get_chromosome_index
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import encode_additive
from compute.stats.covariates import residualize
from compute.terms.genotypic import build_genotypic_terms
from compute.terms.joint import fit_terms_in_mixed_model
from compute.terms.ordinal import fit_ordinal_effect, is_heavily_tied
from compute.terms.regression import ResidualizedTerm, extend_basis
from compute.verdicts.context import MIN_SIGNAL_NEGLOG10P
from compute.verdicts.families import has_relatives
from compute.verdicts.link import check_link
from compute.verdicts.model import InteractionModel, multiply_columns
from compute.verdicts.residuals import has_normal_errors
from compute.verdicts.rules import MIN_RETAINED_Z, RetestRule, ValidationCheck

OUTLIER_COUNT = 3
MAX_NEARBY_SIGNALS = 10
_MIN_SAMPLES_PER_CREDIBLE_VARIANT = 20
_MIN_ANCESTRY_NEGLOG10P = 1.3  # p < 0.05
_MIN_COLLIDER_Z = 3.29  # p < 0.001 for the interaction's effect on the covariates


class CandidateRetests:
    """The retests of one candidate. Each z-score is positive if its sign agrees with it.

    They start from the more powerful of its two primary models, so that each changes one
    assumption.
    """

    def __init__(self, model: InteractionModel, credible_variants: Sequence[int] = ()) -> None:
        """Prepare the retests of an interaction.

        Args:
            model: The interaction.
            credible_variants: The indices of the trait's probable causal variants. The check
                `additive` conditions on those that share a chromosome with the interaction.
        """
        self._credible_variants = np.array(credible_variants, int)
        self._model, self._trait, self._outcome = model, model.trait, model.trait.outcome
        self._rows, best = model.called_rows, model.best_effect
        is_mixed = best is model.mixed_effect
        # The trait as tested, in column 0, and then on any other scales.
        self._responses = self._outcome.values[:, None]
        if not self._outcome.is_binary:
            self._responses = self._trait.adjusted_scales if is_mixed else self._trait.scales
        self._sign = -1 if best.beta < 0 else 1
        self._contrast = self._sign * model.build_contrast(self._responses[:, 0])
        self._term = self._residualize_contrast(self._rows)
        self._original_z = model.convert_to_z(best.neglog10p)
        # Rescales the fixed-effect retests, so that an unchanged one gives the original z-score.
        baseline_z = self._fit_term(self._term, self._rows)
        self._z_scale = self._original_z / baseline_z if baseline_z > 1 else 1.0

    def run_retests(self, threshold: float) -> list[ValidationCheck]:
        """Return the checks that apply, given the search's `threshold` as -log10 p."""
        rule = RetestRule(self._original_z, self._model.convert_to_z(threshold))
        outlier_z = self._compute_z(self._find_rows_without_outliers())
        additive_z = self._compute_z(self._rows, *self._find_additive_signals())
        relatedness_z = min([self._test_given_ancestry(), *self._test_by_family()])
        checks = [
            rule.judge_retest("outliers", outlier_z, is_conservative=True),
            rule.judge_retest("additive", additive_z),
            rule.judge_retest("relatedness", relatedness_z),
            *self._check_variance_and_scale(rule),
        ]
        if self._outcome.basis.shape[1] > 1:
            covariate_z = min([self._test_given_covariate_terms(), *self._test_total_effect()])
            checks.append(rule.judge_retest("covariates", covariate_z, is_conservative=True))
        if not self._trait.is_risk_scale:
            checks.append(check_link(self._model, self._contrast, rule))
        return checks

    def _residualize_contrast(self, rows: IntArray, *extra: FloatArray) -> ResidualizedTerm:
        basis = self._model.build_basis(rows, *extra)
        return ResidualizedTerm.from_predictor(basis, self._contrast[rows])

    def _fit_term(self, term: ResidualizedTerm, rows: IntArray) -> float:
        fit_term = term.fit_logistic if self._outcome.is_binary else term.fit_least_squares
        return fit_term(self._responses[rows, 0]).z

    def _compute_z(self, rows: IntArray, *extra: FloatArray) -> float:
        """Return the interaction's z-score given `extra` covariates, or 0 if it is untestable."""
        try:
            return self._z_scale * self._fit_term(self._residualize_contrast(rows, *extra), rows)
        except UntestableError:
            return 0.0

    def _find_rows_without_outliers(self) -> IntArray:
        """Return the called rows, less the `OUTLIER_COUNT` that contribute most to the score."""
        term = self._term
        contributions = term.values * residualize(self._responses[self._rows, 0], term.basis)
        return np.sort(self._rows[np.argsort(contributions)[:-OUTLIER_COUNT]])

    def _find_additive_signals(self) -> tuple[FloatArray, FloatArray]:
        """Return columns for the main effects and genome-wide signals, and for nearby signals."""
        trait, model = self._trait, self._model
        chroms = get_chromosome_index(trait.genome.positions[self._credible_variants])
        own_chroms = get_chromosome_index(trait.genome.positions[list(model.finding.variants)])
        credible = self._credible_variants[np.isin(chroms, own_chroms)]
        credible = credible[: len(self._rows) // _MIN_SAMPLES_PER_CREDIBLE_VARIANT]
        dosages = read_dosages(trait.genome.source, credible, self._outcome.samples)
        known = np.hstack(
            [model.genotype_columns, trait.additive_signals, encode_additive(dosages).T]
        )
        basis = extend_basis(self._outcome.basis, np.hstack([model.lower_order, known]))
        nearby_variants = trait.genome.find_nearby_variants(model.finding.variants)
        return known, trait.select_additive_signals(
            nearby_variants, basis, MIN_SIGNAL_NEGLOG10P, MAX_NEARBY_SIGNALS
        )

    def _test_given_ancestry(self) -> float:
        """Return the mixed model's z-score when each main effect may vary with ancestry.

        If no main effect does, those terms cannot lower the mixed model's own z-score.
        """
        model, terms = self._model, self._model.ancestry_terms
        mixed_z = self._sign * model.get_signed_z(model.mixed_effect)
        if not terms.shape[1]:
            return mixed_z
        try:
            z = self._sign * model.get_signed_z(model.fit_mixed(terms))
            if z >= mixed_z or z < MIN_RETAINED_Z * mixed_z:
                return z
            ancestry = fit_terms_in_mixed_model(model.mixed_model, model.lower_order, terms)
        except UntestableError:
            return 0.0
        return z if ancestry.neglog10p > _MIN_ANCESTRY_NEGLOG10P else mixed_z

    def _test_by_family(self) -> list[float]:
        """Return the larger z-score of two valid cluster-robust tests; none without relatives."""
        rows, families = self._rows, self._trait.genome.families
        if families is None:
            return []
        families = families.subset_samples(self._outcome.samples[rows])
        if not has_relatives(families.family_labels):
            return []
        main_effects = np.hstack(self._model.factors)[rows]
        covariates = np.hstack([self._outcome.basis, self._model.lower_order])[rows]
        regression = covariates, self._contrast[rows], self._responses[rows, 0]
        z_scores = [0.0]
        with suppress(UntestableError):
            z_scores.append(families.fit_between_families(*regression).z)
            z_scores.append(families.fit_within_families(main_effects, *regression).z)
        return [max(z_scores)]

    def _test_given_covariate_terms(self) -> float:
        """Return the z-score given variant x covariate terms (Keller, Biol Psychiatry 75:18, 2014).

        A term a x E imitates a x b only through the part of b that the covariates predict. That
        part stands for all covariates, so their number costs no degree of freedom.
        """
        model, basis = self._model, self._outcome.basis[:, 1:]
        predicted = [basis @ (basis.T @ factor) for factor in model.factors]
        products = [multiply_columns(*pair) for pair in combinations(predicted, 2)]
        products += [
            multiply_columns(columns, model.build_other_terms(variant))
            for variant, columns in enumerate(predicted)
        ]
        return self._compute_z(self._rows, *products)

    def _test_total_effect(self) -> list[float]:
        """Return the z-score without collider bias, if the interaction affects the covariates.

        Adjusting for a covariate then transfers the interaction to the trait, with its sign
        reversed. The effect without that adjustment has no such bias.
        """
        rows, term = self._rows, self._term
        values = self._outcome.values[rows]
        intercept = np.full((len(rows), 1), len(rows) ** -0.5)
        unadjusted = ResidualizedTerm.from_predictor(
            extend_basis(intercept, self._model.lower_order[rows]), self._contrast[rows]
        )
        beta = term.fit_least_squares(values).beta
        remainder = values - beta * self._contrast[rows]
        indirect = unadjusted.fit_least_squares(term.basis @ (remainder @ term.basis))
        if beta <= 0 or not indirect.z < -_MIN_COLLIDER_Z:
            return []
        return [self._original_z * (1 + indirect.beta / beta)]

    def _test_latent_scale(self) -> list[float]:
        """Return an ordinal model's z-score for a heavily tied trait, and none for other traits.

        No transformation removes ties, so such a trait is treated as a binned latent variable.
        """
        values = self._outcome.values[self._rows]
        if not is_heavily_tied(values):
            return []
        basis = self._model.build_basis(self._rows, self._trait.additive_signals)
        try:
            return [fit_ordinal_effect(values, basis, self._contrast[self._rows]).z]
        except UntestableError:
            return [0.0]

    def _check_variance_and_scale(self, rule: RetestRule) -> list[ValidationCheck]:
        """Retest with a heteroscedasticity-robust SE, and on the trait's other scales."""
        rows, term = self._rows, self._term
        response, *other_scales = self._responses[rows].T
        robust_z = self._z_scale * term.fit_robust(response).z
        if self._outcome.is_binary:  # on the scale of risk instead of log odds
            return [rule.judge_retest("scale", robust_z)]
        if self._trait.is_risk_scale:
            return [rule.judge_retest("variance", robust_z)]
        scale_z = [self._z_scale * term.fit_least_squares(other).z for other in other_scales]
        scale_z += self._test_latent_scale()
        # With normal errors of equal variance the primary test is valid, and these only lose power.
        _, cells = build_genotypic_terms(self._model.dosages)
        basis = self._model.build_basis(rows, cells, self._trait.additive_signals)
        is_valid = has_normal_errors(self._outcome.values[rows], basis, term.values)
        return [
            rule.judge_retest("variance", robust_z, is_conservative=is_valid),
            rule.judge_retest("scale", min(scale_z), is_conservative=is_valid),
        ]
