"""The classical names for a pair's table of genotype means."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from compute.core.arrays import DosageArray, FloatArray
from compute.stats.covariates import residualize
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.terms.genotypic import index_genotype_cells

_MIN_FIT_P = 0.01
# In a large sample, a pattern also fits if it leaves this proportion of the table's variation.
_MAX_UNEXPLAINED_PROPORTION = 0.02
_MIN_EFFECT_Z = 2.576
# Ratios of a variant's masked effect to its unmasked effect: the largest allowed if the masked
# effect is not significant, and if it is.
_MAX_MASKED_RATIO = 1 / 3
_NEGLIGIBLE_RATIO = 0.1


@dataclass(frozen=True)
class _MeanTable:
    """Genotype means, and their inverse variances, which are 0 in empty and small cells."""

    means: FloatArray
    weights: FloatArray

    def transpose(self) -> "_MeanTable":
        return _MeanTable(self.means.T, self.weights.T)

    def is_constant_within(self, *groups: np.ndarray) -> bool:
        """Return whether one mean fits the cells of each of `groups`, which are masks."""
        chi2 = sum(self._compute_heterogeneity(group) for group in groups)
        df = sum(np.count_nonzero(self.weights[group]) - 1 for group in groups)
        total_chi2 = self._compute_heterogeneity(self.weights > 0)
        return bool(df > 0) and bool(
            special.chdtrc(df, chi2) > _MIN_FIT_P or chi2 < _MAX_UNEXPLAINED_PROPORTION * total_chi2
        )

    def fit_row_slopes(self) -> tuple[FloatArray, FloatArray]:
        """Return the column variant's additive effect in each row, and its z-score.

        It compares the row's outermost genotypes, so dominance does not affect it. Both are 0 in a
        row with only one cell.
        """
        slopes, z = np.zeros((2, len(self.means)))
        for row, (means, weights) in enumerate(zip(self.means, self.weights, strict=True)):
            first, last = np.flatnonzero(weights)[[0, -1]]
            difference = means[last] - means[first]
            slopes[row] = difference / max(last - first, 1)
            z[row] = difference / np.sqrt(1 / weights[first] + 1 / weights[last])
        return slopes, z

    def _compute_heterogeneity(self, group: np.ndarray) -> float:
        means, weights = self.means[group], self.weights[group]
        return float(weights @ (means - weights @ means / max(weights.sum(), 1e-300)) ** 2)


def name_patterns(dosages: DosageArray, values: FloatArray, basis: FloatArray) -> list[str]:
    """Return the classical terms that an interacting pair's genotype means clearly show.

    Complementary and duplicate gene action are the two kinds of mutual masking, so they are
    returned after "masking". Any other result has at most one term.

    Args:
        dosages: The two variants, shape (2, n_samples), without missing calls.
        values: The trait, shape (n_samples,). For a binary trait, the means are risks.
        basis: An orthonormal basis of the intercept and the covariates.
    """
    table = _tabulate_means(dosages, values, basis)
    if min(table.means.shape) < 2:
        return []
    if mutual_masking := _name_mutual_masking(table):
        return ["masking", mutual_masking]
    tables = table, table.transpose()
    row_z = [side.fit_row_slopes()[1] for side in tables]
    if any(z.max() > _MIN_EFFECT_Z and z.min() < -_MIN_EFFECT_Z for z in row_z):
        return ["sign"]
    if any(map(_has_masking_row, tables)):
        return ["masking"]
    return ["synergistic"] if all(map(_has_growing_effect, tables)) else []


def _tabulate_means(dosages: DosageArray, values: FloatArray, basis: FloatArray) -> _MeanTable:
    """Return the covariate-adjusted means, without the genotypes that have only small cells."""
    cells = index_genotype_cells(dosages)
    counts = np.bincount(cells, minlength=9)
    occupied = np.flatnonzero(counts)
    cell_basis = (cells[:, None] == occupied) / np.sqrt(counts[occupied])
    effects, *_ = np.linalg.lstsq(residualize(basis[:, 1:], cell_basis), values, 1e-6)
    adjusted = values - basis[:, 1:] @ effects
    means = np.bincount(cells, adjusted, 9) / np.maximum(counts, 1)
    variance = max(np.mean((adjusted - means[cells]) ** 2), 1e-9 * values.var())
    weights = np.where(counts >= MIN_GROUP_SIZE, counts / variance, 0).reshape(3, 3)
    kept = np.ix_(weights.any(axis=1), weights.any(axis=0))
    return _MeanTable(means.reshape(3, 3)[kept], weights[kept])


def _name_mutual_masking(table: _MeanTable) -> str | None:
    """Return the name of a table of two levels, in which both variants are fully dominant."""
    if table.means.shape != (3, 3):
        return None
    rows, columns = np.indices((3, 3))
    for row, column in product((0, 2), repeat=2):  # the recessive homozygotes
        groups = {
            "complementary": (rows != row) & (columns != column),  # 9:7 in an F2
            "duplicate": (rows == row) & (columns == column),  # 15:1
        }
        for name, group in groups.items():
            if table.weights[group].any() and table.is_constant_within(group, ~group):
                return name
    return None


def _has_masking_row(table: _MeanTable) -> bool:
    """Return whether a homozygote of the row variant removes the column variant's effect."""
    slopes, z = table.fit_row_slopes()
    rows = np.indices(table.means.shape)[0]
    for row, opposite in ((0, len(slopes) - 1), (len(slopes) - 1, 0)):
        if abs(z[opposite]) < _MIN_EFFECT_Z or np.count_nonzero(table.weights[row]) < 2:
            continue
        ratio = abs(slopes[row] / slopes[opposite])
        is_absent = abs(z[row]) < _MIN_EFFECT_Z or ratio < _NEGLIGIBLE_RATIO
        if ratio < _MAX_MASKED_RATIO and is_absent and table.is_constant_within(rows == row):
            return True
    return False


def _has_growing_effect(table: _MeanTable) -> bool:
    """Return whether the column variant's effect has one sign in every row, and changes in size."""
    slopes, z = table.fit_row_slopes()
    if not ((z > _MIN_EFFECT_Z).all() or (z < -_MIN_EFFECT_Z).all()):
        return False
    return bool(abs(slopes[-1] - slopes[0]) > _MIN_EFFECT_Z * np.hypot(*(slopes / z)[[0, -1]]))
