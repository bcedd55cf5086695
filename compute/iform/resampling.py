"""Measure the selection bias of an iFORM fit by repeating the whole search on resampled data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.errors import UntestableError
from compute.iform.markers import MarkerColumns
from compute.iform.model import IformFit, fit_columns
from compute.iform.rules import ModelTerm, Rules
from compute.stats.covariates import build_covariate_projection

SUBSAMPLE_FRACTION = 0.75  # drawn without replacement
SAME_TERM_R2 = 0.5  # linked markers are LD proxies, so terms with this r² count as the same


@dataclass(frozen=True)
class IformResampling:
    """Resampling statistics of one fit. A statistic that was not requested is NaN.

    Attributes:
        frequency: For each term, the proportion of subsamples that select it.
        cv_r2: The cross-validated R², given the covariates. It can be negative.
        permutation_p: The probability that a permuted trait improves as much on the EBIC of the
            empty model.
        permuted_r2: The 95th percentile of the R² of permuted traits.
    """

    frequency: FloatArray
    cv_r2: float
    permutation_p: float
    permuted_r2: float


@dataclass(frozen=True)
class _Resampler:
    """The data of one search. Each public method is one picklable unit of work."""

    columns: MarkerColumns
    trait: FloatArray
    covariates: FloatArray
    rules: Rules
    seed: int

    def _select_terms(self, sample_indices: IntArray) -> list[ModelTerm]:
        try:
            fit = fit_columns(
                self.columns.subset_samples(sample_indices),
                self.trait[sample_indices],
                self.covariates[sample_indices],
                self.rules,
            )
        except UntestableError:
            return []
        return list(fit.terms["columns"])

    def run_subsample(self, terms: list[ModelTerm], replicate: int) -> FloatArray:
        """Return 1 for each of `terms` that the search selects in a subsample, and otherwise 0."""
        n_samples = len(self.trait)
        order = create_chunk_rng(self.seed, "subsample", replicate).permutation(n_samples)
        selected = self._select_terms(order[: int(SUBSAMPLE_FRACTION * n_samples)])
        reference_design = _normalize_columns(self.columns.compute_products(terms))
        selected_design = _normalize_columns(self.columns.compute_products(selected))
        is_correlated = (reference_design.T @ selected_design) ** 2 >= SAME_TERM_R2
        has_same_degree = np.equal.outer(list(map(len, terms)), list(map(len, selected)))
        return (is_correlated & has_same_degree).any(axis=1).astype(float)

    def run_permutation(self, replicate: int) -> tuple[float, float]:
        """Return the EBIC gain and R² after permuting the trait's residuals on the covariates."""
        projection = build_covariate_projection(self.covariates, min_df=0)
        residuals = projection.residualize_trait(self.trait)
        rng = create_chunk_rng(self.seed, "permutation", replicate)
        permuted_trait = self.trait - residuals + rng.permutation(residuals)
        fit = fit_columns(self.columns, permuted_trait, self.covariates, self.rules)
        return _compute_ebic_gain(fit), fit.r2

    def run_fold(self, folds: IntArray, fold: int) -> FloatArray:
        """Return a fold's squared error with the terms that the other folds select, and none."""
        is_training = folds != fold
        basis = build_covariate_projection(self.covariates, min_df=0).basis
        squared_errors = []
        for terms in (self._select_terms(np.flatnonzero(is_training)), []):
            design = np.hstack([basis, self.columns.compute_products(terms)])
            beta = np.linalg.lstsq(design[is_training], self.trait[is_training], rcond=1e-9)[0]
            squared_errors.append(np.sum((self.trait - design @ beta)[~is_training] ** 2))
        return np.array(squared_errors)


def _normalize_columns(design: FloatArray) -> FloatArray:
    centered = design - design.mean(axis=0)
    return centered / np.linalg.norm(centered, axis=0)


def _compute_ebic_gain(fit: IformFit) -> float:
    return float(fit.path["ebic"].iloc[0] - fit.ebic)


def resample_search(
    columns: MarkerColumns,
    trait: FloatArray,
    covariates: FloatArray,
    rules: Rules,
    fit: IformFit,
    *,
    subsamples: int,
    permutations: int,
    folds: IntArray | None,
    seed: int = 1,
    stage: str = "iform",
    runner: Runner | None = None,
) -> IformResampling:
    """Repeat the search on subsamples, on permuted traits and in cross-validation.

    The permutations assume that samples are exchangeable.

    Args:
        columns: The candidate main effects.
        trait: Shape (n_samples,), without missing values.
        covariates: Shape (n_samples, n_covariates), without missing values or an intercept.
        rules: The settings of the search.
        fit: The result of `fit_columns` on the four arguments above.
        subsamples: The number of subsamples, or 0 to skip them.
        permutations: The number of permutations, or 0 to skip them.
        folds: Each sample's cross-validation fold, or None to skip cross-validation.
        seed: The seed of the subsamples and permutations.
        stage: The prefix of the checkpoint keys, which must differ between traits.
        runner: Runs the replicates in parallel. The default uses every core.
    """
    resampler = _Resampler(columns, trait, covariates, rules, seed)
    map_replicates = partial((runner or Runner()).map, chunk_bytes=columns.values.nbytes)
    terms = list(fit.terms["columns"])

    frequency = np.full(len(terms), np.nan)
    if subsamples and terms:
        run_subsample = partial(resampler.run_subsample, terms)
        selections = map_replicates(f"{stage}-subsample", run_subsample, range(subsamples))
        frequency = np.mean(list(selections), axis=0)

    permutation_p = permuted_r2 = np.nan
    if permutations:
        results = map_replicates(f"{stage}-shuffle", resampler.run_permutation, range(permutations))
        null_gains, null_r2 = np.array(list(results)).T
        permutation_p = (1 + np.sum(null_gains >= _compute_ebic_gain(fit))) / (1 + permutations)
        permuted_r2 = np.quantile(null_r2, 0.95)

    cv_r2 = np.nan
    if folds is not None:
        run_fold = partial(resampler.run_fold, folds)
        fold_errors = map_replicates(f"{stage}-fold", run_fold, np.unique(folds).tolist())
        model_error, null_error = np.sum(list(fold_errors), axis=0)
        cv_r2 = 1 - model_error / null_error
    return IformResampling(frequency, cv_r2, permutation_p, permuted_r2)
