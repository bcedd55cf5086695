"""Encode marker genotypes as the additive and dominance columns that a search selects from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.genotypes.blocks import impute_mean_dosage
from compute.genotypes.coding import (
    count_genotype_classes,
    encode_additive,
    encode_dominance,
    encode_heterozygous,
)
from compute.genotypes.qc import compute_maf
from compute.gwas.heteroscedasticity import fit_residual_variances
from compute.iform.rules import ModelTerm, Rules
from compute.mixed.null import Outcome
from compute.stats.missingness import compute_called_dispersion

MIN_DOMINANCE_CLASS_SIZE = 10  # samples in each of the three genotype classes
_VARIANTS_PER_TILE = 64


@dataclass(frozen=True)
class StructureInflation:
    """How relatedness inflates the statistic of each main effect.

    Attributes:
        reference: The indices of columns that represent the genome.
        weights: For each column, the excess of its expected χ² over 1, per unit of the mean excess
            among the `reference` columns.
    """

    reference: IntArray
    weights: FloatArray

    def compute_factors(self, chi_squares: FloatArray) -> FloatArray:
        """Return each column's expected χ² if it has no effect, which is at least 1.

        Args:
            chi_squares: Each column's statistic, given the terms that are in the model.
        """
        return 1 + max(chi_squares[self.reference].mean() - 1, 0) * self.weights


@dataclass(frozen=True)
class MarkerColumns:
    """The candidate main effects.

    Attributes:
        values: Shape (n_columns, n_samples).
        variants: The row of the dosage matrix that each column encodes.
        is_dominance: Whether each column is a dominance column.
        is_missing: Which values are imputed, with the shape of `values`; or None to ignore that.
        variance_ratios: The factor by which unequal residual variances inflate each column's test.
        inflation: The effect of relatedness, or None if the samples show none.
    """

    values: FloatArray
    variants: IntArray
    is_dominance: BoolArray
    is_missing: sparse.csr_array | None = None
    variance_ratios: FloatArray | float = 1.0
    inflation: StructureInflation | None = None

    @classmethod
    def from_values(cls, values: FloatArray) -> "MarkerColumns":
        """Use already encoded values as one additive column per variant.

        Args:
            values: Shape (n_variants, n_samples).
        """
        return cls(values, np.arange(len(values)), np.zeros(len(values), bool))

    def subset_samples(self, sample_indices: IntArray) -> "MarkerColumns":
        """Return the same columns for some samples, without centring them again.

        Args:
            sample_indices: The samples to keep.
        """
        values = self.values.take(sample_indices, axis=1)
        is_missing = None if self.is_missing is None else self.is_missing[:, sample_indices]
        return replace(self, values=values, is_missing=is_missing)

    def compute_dispersions(self, residuals: FloatArray) -> FloatArray:
        """Return the inflation of each column's test by imputation and by unequal variances.

        Args:
            residuals: The trait given the covariates, shape (n_samples,).
        """
        if self.is_missing is None:
            return self.variance_ratios * np.ones(len(self.values))
        return self.variance_ratios * compute_called_dispersion(residuals, self.is_missing)

    def attach_variance_ratios(self, trait: FloatArray, basis: FloatArray) -> "MarkerColumns":
        """Return these columns with `variance_ratios`, if the covariates change the variance.

        Args:
            trait: Shape (n_samples,).
            basis: An orthonormal basis of the intercept and covariates, shape (n_samples, rank).
        """
        outcome = Outcome(np.arange(len(trait)), trait, basis, is_binary=False)
        variances = fit_residual_variances(outcome)
        if variances is None:
            return self
        ratios = []
        for start in range(0, len(self.values), _VARIANTS_PER_TILE):
            tile = self.values[start : start + _VARIANTS_PER_TILE].astype(np.float32)
            if self.is_missing is not None:
                tile[self.is_missing[start : start + _VARIANTS_PER_TILE].toarray()] = np.nan
            with np.errstate(divide="ignore", invalid="ignore"):  # a column within `basis` gives 1
                ratios.append(variances.compute_dosage_ratios(tile))
        return replace(self, variance_ratios=np.concatenate(ratios))

    def compute_products(self, terms: list[ModelTerm]) -> FloatArray:
        """Return the design matrix of some terms, shape (n_samples, n_terms).

        Args:
            terms: The column indices of each term.
        """
        products = [self.values[list(term)].prod(axis=0) for term in terms]
        return np.reshape(products, (len(terms), self.values.shape[1])).T


def encode_markers(dosages: DosageArray, rules: Rules, ploidy: int) -> MarkerColumns:
    """Make one column for each testcross marker, and two for each intercross marker.

    Constant markers, those below `rules.min_maf`, and duplicates of an earlier marker are dropped.

    Args:
        dosages: Shape (n_variants, n_samples). Missing values are imputed with the mean.
        rules: Sets the coding, the use of dominance columns and the minimum MAF.
        ploidy: The maximum dosage.
    """
    n_variants, n_samples = dosages.shape
    values = np.empty((2 * n_variants if rules.dominance else n_variants, n_samples))
    # Two fixed random projections identify a genotype pattern. Swapping the alleles changes only
    # their signs.
    projections = np.random.default_rng(0).normal(size=(n_samples, 2))
    seen_signatures: set[tuple[float, ...]] = set()
    labels: list[tuple[int, bool]] = []  # each column's variant, and whether it is dominance
    for start in range(0, n_variants, _VARIANTS_PER_TILE):
        tile = dosages[start : start + _VARIANTS_PER_TILE]
        additive, dominance, has_dominance = _encode_tile(tile, rules)
        signatures = np.abs(additive @ projections).round(7)
        for row in _find_searchable_markers(tile, rules.min_maf, ploidy):
            signature = tuple(signatures[row].tolist())
            if signature in seen_signatures:
                continue
            seen_signatures.add(signature)
            values[len(labels)] = additive[row]
            labels.append((start + row, False))
            if dominance is not None and has_dominance[row]:
                values[len(labels)] = dominance[row]
                labels.append((start + row, True))
    variants, is_dominance = np.reshape(labels, (-1, 2)).astype(np.int64).T
    is_missing = None if rules.is_published else sparse.csr_array(np.isnan(dosages))[variants]
    return MarkerColumns(values[: len(labels)], variants, is_dominance == 1, is_missing)


def _find_searchable_markers(dosages: DosageArray, min_maf: float, ploidy: int) -> list[int]:
    imputed = impute_mean_dosage(dosages)
    is_polymorphic = np.ptp(imputed, axis=1) > 1e-9
    is_common = compute_maf(imputed.mean(axis=1) / ploidy) >= min_maf
    return np.flatnonzero(is_polymorphic & is_common).tolist()


def _encode_tile(
    dosages: DosageArray, rules: Rules
) -> tuple[FloatArray, FloatArray | None, BoolArray]:
    """Return the additive codes, the dominance codes if needed, and which markers use them."""
    class_sizes = count_genotype_classes(dosages)
    min_class_size = 1 if rules.is_published else MIN_DOMINANCE_CLASS_SIZE
    has_dominance = (class_sizes.min(axis=1) >= min_class_size) & rules.dominance
    if rules.is_published:
        return *_encode_as_published(dosages, class_sizes), has_dominance
    dominance = encode_dominance(dosages) if has_dominance.any() else None
    return encode_additive(dosages), dominance, has_dominance


def _encode_as_published(
    dosages: DosageArray, class_sizes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Code two genotype classes as 0, 1; and three as -1, 0, 1 with dominance codes 0, 1, 0."""
    has_class = class_sizes > 0
    origin = np.where(has_class[:, 0] & ~has_class.all(axis=1), 0, 1)[:, None]
    spacing = np.where(has_class[:, 1], 1, 2)[:, None]
    additive = (impute_mean_dosage(dosages) - origin) / spacing
    return additive, impute_mean_dosage(encode_heterozygous(dosages))
