"""Replication of a known interaction in new samples, with LD proxies for absent variants."""

import numpy as np
from scipy import special

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import (
    Coding,
    build_product_terms,
    count_smallest_cell,
    encode_additive,
)
from compute.ld.correlation import GENOME_WIDE_LD_SAMPLES, LdReference
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.pvalues import z_to_neglog10p
from compute.terms.regression import (
    Effect,
    ResidualizedTerm,
    extend_basis,
    fit_term_in_mixed_model,
)

MIN_PROXY_R2 = 0.8
PROXY_WINDOW = 1_000_000  # base pairs
MIN_CELL_SIZE = 10
FAMILY_WISE_ERROR_RATE = 0.05
_MAX_PROXY_CANDIDATES = 2000


def list_ld_proxies(
    reference: LdReference, positions: IntArray, variant: int
) -> tuple[IntArray, FloatArray]:
    """List the variants within `PROXY_WINDOW` of a given one that reach `MIN_PROXY_R2` with it.

    Args:
        reference: The genotypes of the discovery study.
        positions: The genomic position of every variant of `reference`.
        variant: The index of the variant to replace.

    Returns:
        The proxies' indices and signed correlations. The variant itself is first, and the rest
        follow by decreasing LD and then by distance.
    """
    distances = np.abs(positions - positions[variant])
    candidates = np.setdiff1d(np.flatnonzero(distances <= PROXY_WINDOW), variant)
    nearest_first = np.argsort(distances[candidates], kind="stable")
    candidates = candidates[nearest_first[:_MAX_PROXY_CANDIDATES]]
    samples = reference.thin_samples(GENOME_WIDE_LD_SAMPLES).samples
    dosages = read_dosages(reference.source, np.append(variant, candidates), samples)
    centred = encode_additive(dosages)
    normalized = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    correlations = normalized[1:] @ normalized[0]
    order = np.argsort(-np.abs(correlations).round(9), kind="stable")
    order = order[correlations[order] ** 2 >= MIN_PROXY_R2]
    return np.append(variant, candidates[order]), np.append(1.0, correlations[order])


def fit_term_robustly(
    model: WholeGenomeNullModel, columns: FloatArray, is_called: BoolArray
) -> Effect:
    """Test the last of some predictors among the samples that have calls.

    For a quantitative trait, the mixed model's SE is raised by the factor by which the HC3 SE
    exceeds the ordinary one. The test then holds under skewed or unequal residuals, and where
    calls are missing according to the trait.

    Args:
        model: The trait's null model.
        columns: The predictors, shape (n_samples, k). Only the rows of `is_called` are read.
        is_called: Whether each sample has a call at every variant.

    Raises:
        UntestableError: If the last predictor is aliased.
    """
    outcome = model.null_model.outcome
    columns = np.where(is_called[:, None], columns, 0)
    basis = extend_basis(outcome.basis, np.column_stack([is_called, columns[:, :-1]]))
    term = ResidualizedTerm.from_predictor(basis, columns[:, -1])
    design = np.column_stack([basis[:, outcome.basis.shape[1] :], columns[:, -1]])
    effect, _ = fit_term_in_mixed_model(model, design)
    if np.isnan(effect.neglog10p):
        raise UntestableError("the tested term is collinear with the other terms")
    if outcome.is_binary:
        return effect
    inflation = term.fit_robust(model.residuals).se / term.fit_least_squares(model.residuals).se
    if inflation <= 1:
        return effect
    neglog10p = float(z_to_neglog10p(effect.z / inflation))
    return Effect(effect.beta, effect.se * inflation, neglog10p)


def replicate_interaction(
    model: WholeGenomeNullModel, dosages: DosageArray, coding: tuple[Coding, ...]
) -> Effect:
    """Test the product of some variants, given all its lower-order terms.

    Args:
        model: The trait's null model in the replication samples.
        dosages: The variants or their proxies, shape (n_variants, n_samples). They count the
            discovery study's effect alleles.
        coding: The coding of each variant.

    Raises:
        UntestableError: If a genotype combination is too rare, or the product is aliased.
    """
    require_carriers(dosages, coding)
    _, columns = build_product_terms(dosages, coding)
    return fit_term_robustly(model, columns, np.isfinite(dosages.sum(axis=0)))


def require_carriers(dosages: DosageArray, coding: tuple[Coding, ...] | None = None) -> None:
    """Raise `UntestableError` if a combination of `dosages`, under `coding`, is too rare."""
    if count_smallest_cell(dosages, coding) < MIN_CELL_SIZE:
        raise UntestableError(f"a genotype combination has under {MIN_CELL_SIZE} samples")


def compute_replication_z_threshold(n_tests: int) -> float:
    """Return the one-sided, Bonferroni-corrected z threshold, in the direction of the discovery.

    Args:
        n_tests: The number of replication attempts.
    """
    return float(-special.ndtri(FAMILY_WISE_ERROR_RATE / max(n_tests, 1)))
