"""Checks of the correlation between a candidate's variants: linkage, and an unrecorded batch."""

from itertools import combinations

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.genome.intervals import get_base_pair_position, get_chromosome_index
from compute.stats.covariates import residualize
from compute.stats.pvalues import chi2_to_neglog10p, neglog10p_to_z
from compute.terms.regression import extend_basis
from compute.verdicts.model import InteractionModel
from compute.verdicts.rules import ValidationCheck, ValidationThresholds

# On one chromosome, any significant LD counts as linkage.
_LINKAGE_CHI2 = 10.83  # p < 0.001
_MIN_LINKAGE_R2 = 0.01
MAX_BATCH_Z = 3.29  # p < 0.001


def check_linkage(
    model: InteractionModel, thresholds: ValidationThresholds
) -> tuple[ValidationCheck, float]:
    """Return the `linkage` check of `model` at `thresholds`, and its variants' least distance."""
    positions = model.trait.genome.positions[list(model.finding.variants)]
    first, second = np.triu_indices(len(positions), 1)
    additive_columns = model.genotype_columns[model.called_rows, : len(positions)]
    r2 = np.atleast_2d(np.corrcoef(additive_columns.T))[first, second] ** 2
    chroms, base_pairs = get_chromosome_index(positions), get_base_pair_position(positions)
    is_same_chromosome = chroms[first] == chroms[second]
    has_distance = is_same_chromosome & (base_pairs[first] + base_pairs[second] > 0)
    distances = np.abs(positions[first] - positions[second])[has_distance]
    has_significant_ld = (r2 >= _MIN_LINKAGE_R2) & (len(model.called_rows) * r2 > _LINKAGE_CHI2)
    is_linked = (
        (r2 >= thresholds.max_r2).any()
        or (is_same_chromosome & has_significant_ld).any()
        or (distances < thresholds.min_distance).any()
    )
    check = ValidationCheck.from_condition("linkage", not is_linked, r2.max(), thresholds.max_r2)
    return check, distances.min() if len(distances) else np.nan


def check_batch(model: InteractionModel) -> ValidationCheck:
    """Test whether the variants of `model` are associated although they are unlinked.

    A batch of samples that is miscalled at both variants overfills one genotype combination, and
    gives it the batch's trait mean. Sampling by disease status associates real risk loci too, so a
    binary trait must show the association among its controls as well.
    """
    outcome, rows = model.trait.outcome, model.called_rows
    z_scores = _test_unlinked_pairs(model, rows, outcome.basis)
    if not len(z_scores):
        return ValidationCheck("batch", "skipped")
    if z_scores.max() > MAX_BATCH_Z:  # adjusting for a heritable covariate can cause that
        z_scores = np.minimum(z_scores, _test_unlinked_pairs(model, rows, outcome.basis[:, :1]))
    if z_scores.max() > MAX_BATCH_Z and (outcome.is_binary or model.trait.is_risk_scale):
        controls = rows[outcome.values[rows] == 0]
        z_scores = np.minimum(z_scores, _test_unlinked_pairs(model, controls, outcome.basis))
    z = float(z_scores.max())
    return ValidationCheck.from_condition("batch", z <= MAX_BATCH_Z, z, MAX_BATCH_Z)


def _test_unlinked_pairs(
    model: InteractionModel, rows: IntArray, covariates: FloatArray
) -> FloatArray:
    """Return a z-score for the association of each two variants on different chromosomes.

    The statistics are adjusted for `covariates` and ancestry, and then divided by their inflation
    against the rest of the genome, which relatives and structure cause.
    """
    genome, outcome, variants = model.trait.genome, model.trait.outcome, model.finding.variants
    chroms, n_variants = get_chromosome_index(genome.positions[list(variants)]), len(variants)
    pairs = [(a, b) for a, b in combinations(range(n_variants), 2) if chroms[a] != chroms[b]]
    if not pairs:
        return np.empty(0)
    axes = genome.compute_ancestry_axes(variants, outcome.samples)
    intercept = np.full((len(rows), 1), len(rows) ** -0.5)
    basis = extend_basis(intercept, np.hstack([covariates, axes])[rows])
    df = max(len(rows) - basis.shape[1], 0)
    additive = _normalize(residualize(model.genotype_columns[rows, :n_variants], basis))
    r2 = genome.correlate_with_background(additive, basis, outcome.samples[rows], chroms) ** 2
    inflation = np.ones(n_variants)
    if len(r2):
        inflation = np.maximum(df * np.median(r2, axis=0) / special.chdtri(1, 0.5), 1)
    factors = [
        extend_basis(basis, model.genotype_columns[rows, index::n_variants])[:, basis.shape[1] :]
        for index in range(n_variants)
    ]
    z_scores = []
    for a, b in pairs:
        scale, correlations = df / max(inflation[[a, b]]), factors[a].T @ factors[b]
        neglog10p = max(
            chi2_to_neglog10p(scale * (additive[:, a] @ additive[:, b]) ** 2, 1),
            chi2_to_neglog10p(scale * np.sum(correlations**2), max(correlations.size, 1)),
        )
        test_count = len(pairs) * (2 if correlations.size > 1 else 1)
        z_scores.append(neglog10p_to_z(max(neglog10p - np.log10(test_count), 0)))
    return np.abs(z_scores)


def _normalize(columns: FloatArray) -> FloatArray:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-6)
