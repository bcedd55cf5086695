"""The single-index null: is the trait a nonlinear function of one additive index?

Such a link (global epistasis) makes every two loci interact. The trait's other quantitative trait
loci (QTL) identify it, because a link changes their effects wherever its slope changes. Without
other QTL, a link and a pairwise interaction are the same model, and the check does not apply.
"""

from dataclasses import replace

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.stats.covariates import residualize
from compute.terms.genotypic import build_genotypic_terms
from compute.terms.regression import ResidualizedTerm, extend_basis
from compute.verdicts.model import InteractionModel
from compute.verdicts.rules import RetestRule, ValidationCheck

MIN_LINK_Z = 1.645  # one-sided p < 0.05: the other QTL show a link that predicts the interaction
MIN_REMAINING_NEGLOG10P = 2.7  # p < 0.002, or z > 3.09, for the interaction given the link
_MAX_UNLINKED_R2 = 0.05
_KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
_SLOPE_STEP = 1e-4


def check_link(model: InteractionModel, contrast: FloatArray, rule: RetestRule) -> ValidationCheck:
    """Test whether the other QTL show a link, and whether the interaction holds given that link.

    Args:
        model: The interaction.
        contrast: Its column, oriented so that its coefficient is positive.
        rule: Supplies the search's threshold, which this check never exceeds.
    """
    trait, rows = model.trait, model.called_rows
    values, contrast = trait.outcome.values[rows], contrast[rows]
    own_loci = model.genotype_columns[rows]
    signals = np.hstack([trait.additive_signals, trait.polygenic_background])[rows]
    basis = model.build_basis(rows)
    other_qtl = _select_unlinked(signals, extend_basis(basis[:, :1], own_loci))
    if not other_qtl.shape[1]:
        return ValidationCheck("link", "skipped")
    covariates = extend_basis(basis[:, :1], trait.outcome.basis[rows])
    loci = extend_basis(basis[:, :1], np.hstack([own_loci, signals]))[:, 1:]
    try:
        term = ResidualizedTerm.from_predictor(extend_basis(basis, loci), contrast)
        cells = build_genotypic_terms(model.dosages)[1][rows]
        unlinked_index = _fit_linear_index(values, covariates, np.hstack([own_loci, other_qtl]))
        link_z = _test_link(values, extend_basis(term.basis, cells), unlinked_index, term.values)
        index = _fit_linear_index(values, covariates, loci)
        link_basis = _linearize_link(_standardize(values), covariates, loci, index)
        remaining_z = _test_remaining_effect(values, term.values, link_basis)
    except UntestableError:
        return ValidationCheck("link", "skipped")
    if link_z < MIN_LINK_Z:
        return ValidationCheck("link", "passed", remaining_z, None, link_z)
    required_z = min(model.convert_to_z(MIN_REMAINING_NEGLOG10P), rule.required_z)
    check = ValidationCheck.from_condition(
        "link", remaining_z >= required_z, remaining_z, required_z
    )
    return replace(check, evidence=link_z)


def build_natural_spline(x: FloatArray, knots: FloatArray) -> FloatArray:
    """Return the nonlinear columns of a natural cubic spline, shape (len(x), len(knots) - 2).

    Args:
        x: Where to evaluate it.
        knots: Distinct and ascending.
    """
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return differences[:, :-1] - differences[:, -1:]


def _select_unlinked(signals: FloatArray, own_basis: FloatArray) -> FloatArray:
    """Return the columns of `signals` that are not in LD with the candidate's own variants.

    A linked one may be the causal variant that the candidate tags. The candidate's interaction
    would then count as evidence for the link.
    """
    centered = signals - signals.mean(axis=0)
    explained_ss = np.sum((own_basis.T @ centered) ** 2, axis=0)
    max_r2 = _MAX_UNLINKED_R2 + own_basis.shape[1] / len(signals)
    return signals[:, explained_ss < max_r2 * np.sum(centered**2, axis=0)]


def _find_knots(index: FloatArray) -> FloatArray:
    knots = np.unique(np.quantile(index, _KNOT_QUANTILES).round(6))
    if len(knots) < 3:
        raise UntestableError("the additive index has too few distinct values")
    return knots


def _standardize(values: FloatArray) -> FloatArray:
    return (values - values.mean()) / np.maximum(values.std(), 1e-300)


def _fit_linear_index(values: FloatArray, covariates: FloatArray, loci: FloatArray) -> FloatArray:
    weights, *_ = np.linalg.lstsq(residualize(loci, covariates), values, 1e-9)
    return _standardize(loci @ weights)


def _test_link(
    values: FloatArray, saturated_basis: FloatArray, index: FloatArray, term: FloatArray
) -> float:
    """Return the z-score of the interaction that the link predicts, from the other QTL alone.

    `saturated_basis` has a mean per cell of the candidate's table, so the table cannot inform the
    spline. The prediction is a linear combination of the spline's coefficients.
    """
    spline = build_natural_spline(index, _find_knots(index))
    identified = residualize(spline, saturated_basis)
    if np.sum(identified**2) < 1e-9 * np.sum(spline**2):
        raise UntestableError("no other locus informs the link")
    sample_weights = (term @ spline) @ np.linalg.pinv(identified, 1e-6)
    full_basis = extend_basis(saturated_basis, identified)
    leverage = np.minimum(np.vecdot(full_basis, full_basis), 0.99)
    scores = sample_weights * residualize(values, full_basis) / (1 - leverage)  # HC3
    return float(sample_weights @ values / np.maximum(np.linalg.norm(scores), 1e-300))


def _linearize_link(
    values: FloatArray, covariates: FloatArray, loci: FloatArray, index: FloatArray
) -> FloatArray:
    """Return an orthonormal basis of the single-index model, linearized at `index`.

    Besides the spline it has each locus times the link's slope, so that an error in the index's
    weights does not pass for an interaction.
    """
    knots = _find_knots(index)
    spline, shifted = (
        np.column_stack([x, build_natural_spline(x, knots)]) for x in (index, index + _SLOPE_STEP)
    )
    coefficients, *_ = np.linalg.lstsq(residualize(spline, covariates), values, 1e-9)
    slopes = (shifted - spline) @ coefficients / _SLOPE_STEP
    return extend_basis(covariates, np.hstack([spline, slopes[:, None] * loci]))


def _test_remaining_effect(values: FloatArray, term: FloatArray, link_basis: FloatArray) -> float:
    try:
        return ResidualizedTerm.from_predictor(link_basis, term).fit_robust(values).z
    except UntestableError:  # the link reproduces the interaction exactly
        return 0.0
