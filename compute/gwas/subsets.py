"""Many least-squares scans at once, each on a subset of the samples, as for cross-validation.

Each trait is adjusted for the covariates exactly, within its subset. A variant's adjusted variance
is taken from all the samples, so that a further scan costs one column of one matrix product.
"""

from dataclasses import dataclass

import numpy as np

from compute.calls import Calls
from compute.core.arrays import FloatArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_variant_calls, split_by_chromosome
from compute.genotypes.products import DosageMatrix, FloatMatrix
from compute.genotypes.qc import compute_maf
from compute.genotypes.source import GenotypeSource
from compute.stats.covariates import MIN_DF, build_covariate_projection, find_complete_cases
from compute.stats.pvalues import z_to_neglog10p

_CHUNK_CALLS = 1 << 26
_COLLINEARITY_TOLERANCE = 1e-4  # of a variant's variance; single precision resolves no less


@dataclass(frozen=True)
class SubsetScans:
    """The results of `scan_subsets`."""

    beta: FloatMatrix  # shape (n_scans, n_variants); NaN where there is no test
    neglog10p: FloatMatrix  # the same shape
    untestable_reasons: dict[int, str]  # by scan index


def scan_subsets(
    source: GenotypeSource,
    traits: FloatArray,
    covariates: FloatArray,
    *,
    min_maf: float = 0.01,
    runner: Runner | None = None,
) -> SubsetScans:
    """Test each variant in each scan, in single precision. A missing call counts as the mean.

    Args:
        source: The genotypes.
        traits: Shape (n_samples, n_scans). Each column is NaN outside its subset.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        min_maf: Variants that are rarer in the union of the subsets are not tested.
        runner: How to run the chunks. They are not checkpointed.
    """
    runner = (runner or Runner()).without_checkpoints()
    subset_masks = np.array([find_complete_cases(trait, covariates) for trait in traits.T])
    n_scans, is_used = len(subset_masks), subset_masks.any(axis=0)
    basis = build_covariate_projection(covariates[is_used], min_df=MIN_DF).basis
    design = np.zeros((len(traits), n_scans + basis.shape[1] + 1), np.float32)
    design[is_used, n_scans:] = np.column_stack([basis[:, 1:], np.ones((len(basis), 2))])

    residual_norms, subset_df = np.full(n_scans, np.nan), np.full(n_scans, np.nan)
    untestable_reasons = {}
    mask_keys = [mask.tobytes() for mask in subset_masks]
    projected_key = None
    # In this order, the scans of one subset are consecutive, and share its projection.
    for scan_index in sorted(range(n_scans), key=mask_keys.__getitem__):
        mask = subset_masks[scan_index]
        try:
            if mask_keys[scan_index] != projected_key:
                projection = build_covariate_projection(covariates[mask], min_df=MIN_DF)
                projected_key = mask_keys[scan_index]
            residuals = projection.residualize_trait(traits[mask, scan_index])
        except UntestableError as error:
            untestable_reasons[scan_index] = str(error)
            continue
        residual_norms[scan_index] = np.linalg.norm(residuals)
        subset_df[scan_index] = mask.sum() - projection.rank
        design[mask, scan_index] = residuals / residual_norms[scan_index]

    union_df = len(basis) - basis.shape[1]
    scanner = _SubsetScanner(source, design, residual_norms, subset_df, union_df, min_maf)
    chunk_size = max(_CHUNK_CALLS // source.n_samples, 256)
    chunks = split_by_chromosome(np.zeros(source.blocks[-1].stop, int), chunk_size)
    beta, neglog10p = np.concatenate(list(runner.map("subsets", scanner, chunks)), axis=2)
    return SubsetScans(beta, neglog10p, untestable_reasons)


@dataclass(frozen=True)
class _SubsetScanner:
    """Tests a chunk of variants in every scan."""

    source: GenotypeSource
    # Columns: each scan's residuals of unit length, the covariate basis without its intercept, and
    # the indicator of the union of the subsets, twice.
    design: FloatMatrix
    residual_norms: FloatArray
    subset_df: FloatArray
    union_df: int
    min_maf: float

    def __call__(self, variants: range) -> FloatMatrix:
        """Return `beta` and `neglog10p`, stacked to shape (2, n_scans, n_variants)."""
        calls = Calls.concatenate(list(iter_variant_calls(self.source, np.array(variants))))
        matrix, n_scans = DosageMatrix(calls), len(self.subset_df)
        products = matrix.multiply(self.design, squared_columns=1).astype(float)
        missing_sums = matrix.sum_over_missing(self.design)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean_dosage = products[:, -2] / (self.design[:, -1].sum() - missing_sums[:, -1])
            centred_squares = products[:, -1] - mean_dosage * products[:, -2]
            products += mean_dosage[:, None] * missing_sums
            adjusted_squares = centred_squares - np.sum(products[:, n_scans:-2] ** 2, axis=1)

            is_varying = adjusted_squares > _COLLINEARITY_TOLERANCE * np.maximum(centred_squares, 1)
            is_common = compute_maf(mean_dosage / self.source.ploidy) >= self.min_maf
            adjusted_squares = np.where(is_varying & is_common, adjusted_squares, np.nan)
            variance = np.outer(self.subset_df / self.union_df, adjusted_squares)
            scores = products[:, :n_scans].T
            r2 = np.minimum(scores**2 / variance, 1 - 1e-9)
            # Wallace's normal approximation to Student's t.
            z = np.sqrt(-(self.subset_df[:, None] - 1.5) * np.log1p(-r2))
        beta = scores * self.residual_norms[:, None] / variance
        return np.array([beta, z_to_neglog10p(z)], np.float32)
