"""The genotypic interaction test, which treats each variant as a factor.

For two variants with three genotypes each it has 4 degrees of freedom, less one per empty cell.
"""

from itertools import combinations

import numpy as np
from scipy import special

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.terms.joint import JointDesign, JointEffect

# A genotype separates cases from controls if it differs from the other genotypes by this much.
_SEPARATION_ODDS_RATIO = 20.0
_SEPARATION_RISK_DIFFERENCE = 0.15
_MIN_SEPARATED_SAMPLES = 10
_MIN_HOMOGENEITY_P = 0.01


def index_genotype_cells(dosages: DosageArray) -> IntArray:
    """Return each sample's genotype combination as a base-3 number, or -1 if a call is missing.

    Args:
        dosages: Shape (n_variants, n_samples). They are rounded, and the first varies slowest.
    """
    radix_weights = 3 ** np.arange(len(dosages))[::-1]
    return np.nan_to_num(radix_weights @ np.rint(dosages), nan=-1).astype(np.int64)


def build_genotypic_terms(dosages: DosageArray) -> tuple[FloatArray, FloatArray]:
    """Build the design of a genotypic interaction, as indicator columns that may be aliased.

    Args:
        dosages: Shape (n_variants, n_samples), with at least two variants.

    Returns:
        The occupied cells of every margin that omits one variant, and those of the full table, each
        of shape (n_samples, n_cells). A sample with a missing call is 0 in every column.
    """
    indicators, margins = _encode_cells(dosages)
    return indicators @ margins, indicators


def _encode_cells(dosages: DosageArray) -> tuple[FloatArray, FloatArray]:
    """Return the indicators of the occupied cells, and the matrix that sums them into margins."""
    cells, variant_count = index_genotype_cells(dosages), len(dosages)
    occupied = np.flatnonzero(np.bincount(cells + 1)[1:])
    genotypes = np.array(np.unravel_index(occupied, (3,) * variant_count), np.float32)
    margins = []
    for variants in combinations(range(variant_count), variant_count - 1):
        margin_cells = index_genotype_cells(genotypes[list(variants)])
        margins.append(margin_cells[:, None] == np.unique(margin_cells))
    return (occupied[:, None] == cells).astype(float).T, np.hstack(margins).astype(float)


def fit_genotypic_interaction(model: WholeGenomeNullModel, dosages: DosageArray) -> JointEffect:
    """Test the highest-order interaction of some variants as factors, given all lower orders.

    A binary trait is tested on the log-odds scale. If `has_separation`, that scale has no
    information, and `model` should treat the trait as quantitative, which tests the risk scale.

    Args:
        model: The trait's fitted null model.
        dosages: Shape (n_variants, n_samples), with NaN for a missing call.

    Raises:
        UntestableError: If the occupied cells leave the interaction no degree of freedom.
    """
    return build_genotypic_design(model, dosages).fit_terms()


def build_genotypic_design(model: WholeGenomeNullModel, dosages: DosageArray) -> JointDesign:
    """Return the design that `fit_genotypic_interaction` tests for `model` and `dosages`.

    Raises:
        UntestableError: If the occupied cells leave the interaction no degree of freedom.
    """
    indicators, margins = _encode_cells(dosages)
    is_called = ~np.isnan(dosages.sum(axis=0))
    return JointDesign.from_combinations(
        model, indicators, margins, np.eye(len(margins)), is_called
    )


def has_separation(dosages: DosageArray, cases: FloatArray) -> bool:
    """Return whether one variant nearly fixes a binary trait, whatever the others' genotypes.

    Such a genotype has nearly infinite log odds, which absorb any effect of the other variants, so
    a logistic model cannot show even complete masking.

    Args:
        dosages: Shape (n_variants, n_samples), with NaN for a missing call.
        cases: 1 for a case and 0 for a control, shape (n_samples,).
    """
    cells = index_genotype_cells(dosages)
    is_called = cells >= 0
    cells, cases = cells[is_called], cases[is_called]
    return any(
        _is_separated(genotypes == homozygote, cells, cases)
        for genotypes in np.rint(dosages[:, is_called])
        for homozygote in np.unique(genotypes)[[0, -1] if len(genotypes) else []]
    )


def _is_separated(is_in_group: BoolArray, cells: IntArray, cases: FloatArray) -> bool:
    """Return whether a group or its complement has an extreme risk that is equal in its cells."""
    groups = is_in_group, ~is_in_group
    if min(group.sum() for group in groups) < _MIN_SEPARATED_SAMPLES:
        return False
    risks = np.array([(cases[group].sum() + 0.5) / (group.sum() + 1) for group in groups])
    log_odds = special.logit(risks)
    if np.ptp(log_odds) < np.log(_SEPARATION_ODDS_RATIO):
        return False
    if np.ptp(risks) < _SEPARATION_RISK_DIFFERENCE:
        return False
    extreme_group = groups[np.abs(log_odds).argmax()]
    return _compute_homogeneity_p(cells[extreme_group], cases[extreme_group]) > _MIN_HOMOGENEITY_P


def _compute_homogeneity_p(cells: IntArray, cases: FloatArray) -> float:
    """Return the p-value of the G test that every cell has the same risk."""
    _, cell_indices, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    risks, overall_risk = np.bincount(cell_indices, cases) / sizes, cases.mean()
    divergence = special.rel_entr(risks, overall_risk) + special.rel_entr(
        1 - risks, 1 - overall_risk
    )
    return float(special.chdtrc(max(len(sizes) - 1, 1), max(2 * sizes @ divergence, 0)))
