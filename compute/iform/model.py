"""Fit an iFORM model: run the forward search, choose the model size by EBIC, and refit.

EBIC is the extended Bayesian information criterion, and RSS is the residual sum of squares.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.iform.markers import MarkerColumns, encode_markers
from compute.iform.rules import ModelTerm, Rules
from compute.iform.search import ForwardSearch
from compute.iform.structure import attach_inflation, find_ancestry_axes, split_single_chromosome
from compute.stats.covariates import COLLINEARITY_TOLERANCE, build_covariate_projection, residualize
from compute.stats.pvalues import t_to_neglog10p
from compute.stats.scales import Scale, Transform, choose_trait_scale, needs_ranks

MIN_RESIDUAL_DF = 20
EXACT_FIT_TOLERANCE = 1e-20  # an RSS below this proportion of the total is rounding error
MAX_STEPS_WITHOUT_IMPROVEMENT = 50  # of the EBIC; the paper's only limit is n / log2(n) steps


@dataclass(frozen=True)
class IformFit:
    """A fitted iFORM model. Variants are identified by their row in the dosage matrix.

    Attributes:
        n: The number of samples.
        n_markers: The number of markers searched, after dropping rare and duplicate ones.
        n_products: The number of candidate interactions that the search evaluated.
        r2: The proportion explained of the variance that remains after the covariates.
        path: One row per step, with step, columns, variants, coding, ebic, r2 and dispersion. Step
            0 is the empty model.
        terms: One row per selected term, with step, columns, variants, coding, degree, beta, se
            and neglog10p. `fit_iform` adds raw_beta and raw_se, the estimates for the
            untransformed trait, which are NaN if `scale` is the original one.
        scale: The scale of the trait in the search and in the estimates.
        ancestry_axis_count: The number of axes of ancestry that were added to the covariates.
    """

    n: int
    n_markers: int
    n_products: int
    r2: float
    path: pd.DataFrame
    terms: pd.DataFrame
    scale: Scale = "original"
    ancestry_axis_count: int = 0

    @property
    def ebic(self) -> float:
        """The EBIC of the selected model."""
        return float(self.path["ebic"].iloc[len(self.terms)])


class _PathStep(NamedTuple):
    term: ModelTerm
    ebic: float
    r2: float
    dispersion: float = 1.0


def fit_iform(
    dosages: DosageArray,
    trait: FloatArray,
    covariates: FloatArray | None = None,
    rules: Rules | None = None,
    *,
    ploidy: int = 2,
    chroms: IntArray | None = None,
) -> IformFit:
    """Select markers and their interactions for one quantitative trait (Gosik et al., 2018).

    The SEs and p-values do not account for the selection.

    Args:
        dosages: Shape (n_variants, n_samples). Missing values are imputed with the variant's mean.
        trait: Shape (n_samples,), without missing values.
        covariates: Shape (n_samples, n_covariates), without missing values or an intercept.
        rules: The settings of the search. The default is `Rules()`.
        ploidy: The maximum dosage.
        chroms: Each variant's chromosome index, ascending. Without it, or under the published
            procedure, the search assumes unrelated samples of one population.

    Raises:
        UntestableError: If there are too few samples, or no marker can be searched.
    """
    rules = rules or Rules()
    covariates = np.empty((len(trait), 0)) if covariates is None else covariates
    given_count = covariates.shape[1]
    columns, covariates = prepare_search(dosages, covariates, rules, ploidy, chroms)
    axis_count = covariates.shape[1] - given_count
    basis = build_covariate_projection(covariates, min_df=MIN_RESIDUAL_DF).basis
    fit = fit_columns(columns, trait, covariates, rules)
    scaled = choose_trait_scale(trait, basis, _choose_transform(columns, fit, basis, trait, rules))
    if scaled.scale == "original":
        terms = fit.terms.assign(raw_beta=np.nan, raw_se=np.nan)
        return replace(fit, terms=terms, ancestry_axis_count=axis_count)
    fit = fit_columns(columns, scaled.values, covariates, rules)
    raw_estimates, _ = _refit_terms(columns, fit.terms, basis, residualize(trait, basis))
    terms = fit.terms.assign(raw_beta=raw_estimates["beta"], raw_se=raw_estimates["se"])
    return replace(fit, terms=terms, scale=scaled.scale, ancestry_axis_count=axis_count)


def prepare_search(
    dosages: DosageArray, covariates: FloatArray, rules: Rules, ploidy: int, chroms: IntArray | None
) -> tuple[MarkerColumns, FloatArray]:
    """Return the candidate main effects, and `covariates` followed by any axes of ancestry.

    Args:
        dosages: Shape (n_variants, n_samples).
        covariates: Shape (n_samples, n_covariates), without missing values or an intercept.
        rules: The settings of the search.
        ploidy: The maximum dosage.
        chroms: Each variant's chromosome index, or None to assume unrelated samples.

    Raises:
        UntestableError: If there are too few samples.
    """
    # Check the sample size first, because encoding fails with too few samples.
    basis = build_covariate_projection(covariates, min_df=MIN_RESIDUAL_DF).basis
    columns = encode_markers(dosages, rules, ploidy)
    if chroms is None or rules.is_published or not len(columns.values):
        return columns, covariates
    chroms = split_single_chromosome(columns, chroms, basis)
    covariates = np.hstack([covariates, find_ancestry_axes(columns, chroms, basis)])
    basis = build_covariate_projection(covariates, min_df=MIN_RESIDUAL_DF).basis
    return attach_inflation(columns, chroms, basis), covariates


def _choose_transform(
    columns: MarkerColumns, fit: IformFit, basis: FloatArray, trait: FloatArray, rules: Rules
) -> Transform:
    """Replace `auto` by `none` if `fit`, the untransformed trait's model, has normal residuals.

    Strong interactions skew a trait, and ranking it would remove them.
    """
    if rules.transform != "auto":
        return rules.transform
    design = np.hstack([basis, columns.compute_products(list(fit.terms["columns"]))])
    is_exact_fit = fit.r2 > 1 - COLLINEARITY_TOLERANCE
    if rules.is_published or is_exact_fit:
        return "none"
    return "auto" if needs_ranks(residualize(trait, np.linalg.qr(design).Q)) else "none"


def fit_columns(
    columns: MarkerColumns, trait: FloatArray, covariates: FloatArray | None, rules: Rules
) -> IformFit:
    """Run `fit_iform` on markers that are already encoded, and a trait that is already scaled.

    Args:
        columns: The candidate main effects.
        trait: Shape (n_samples,), without missing values.
        covariates: Shape (n_samples, n_covariates), without missing values or an intercept.
        rules: The settings of the search.

    Raises:
        UntestableError: If there are too few samples or no columns, or the selected terms are
            collinear with the intercept.
    """
    n_samples = len(trait)
    if covariates is None:
        covariates = np.empty((n_samples, 0))
    projection = build_covariate_projection(covariates, min_df=MIN_RESIDUAL_DF)
    basis, residuals = projection.basis, projection.residualize_trait(trait)
    if len(columns.values) == 0:
        raise UntestableError(
            f"no variant is polymorphic with a MAF of at least `min_maf` ({rules.min_maf:g}) "
            "among the trait's samples"
        )

    max_steps = min(int(n_samples / np.log2(n_samples)) + 1, (n_samples - projection.rank) // 2)
    search_basis, search_residuals = basis, residuals
    if rules.is_published:  # the published search has no intercept
        search_basis = basis[:, 1:]
        search_residuals = residualize(trait, search_basis)
    else:
        columns = columns.attach_variance_ratios(trait, basis)
    search = ForwardSearch(columns, search_basis, search_residuals, rules, max_steps)
    steps, model_size = _run_search(
        search,
        rules,
        n_samples=n_samples,
        n_columns=len(columns.values),
        initial_rss=float(search_residuals @ search_residuals),
        null_rss=float(residuals @ residuals),
    )

    path = _tabulate_path(steps, columns)
    terms = path.iloc[1 : model_size + 1].drop(columns=["ebic", "r2"]).reset_index(drop=True)
    terms["degree"] = [len(term) for term in terms["columns"]]
    estimates, r2 = _refit_terms(columns, terms, basis, residuals)
    n_markers = int(np.sum(~columns.is_dominance))
    return IformFit(n_samples, n_markers, search.n_products, r2, path, terms.join(estimates))


def _run_search(
    search: ForwardSearch,
    rules: Rules,
    *,
    n_samples: int,
    n_columns: int,
    initial_rss: float,
    null_rss: float,
) -> tuple[list[_PathStep], int]:
    """Return the steps of the search, and the number of terms that minimises the EBIC.

    `initial_rss` is where the search starts. `null_rss`, the RSS given the intercept and the
    covariates, is the denominator of R².
    """
    penalty_per_term = (np.log(n_samples) + 2 * np.log(n_columns)) / n_samples
    min_rss = EXACT_FIT_TOLERANCE * initial_rss
    steps = [_PathStep((), np.log(initial_rss / n_samples), 0.0)]
    best_size, previous_rss = 0, initial_rss
    for size, (term, rss, dispersion) in enumerate(search, start=1):
        # A term is credited with its reduction of the RSS divided by its dispersion.
        rss_ratio = (1 - 1 / dispersion) + max(rss, min_rss) / previous_rss / dispersion
        ebic, previous_rss = steps[-1].ebic + np.log(rss_ratio) + penalty_per_term, rss
        steps.append(_PathStep(term, ebic, max(1 - rss / null_rss, 0), dispersion))
        if ebic < steps[best_size].ebic or (rules.is_published and best_size == 0):
            best_size = size
        has_stalled = size - best_size >= MAX_STEPS_WITHOUT_IMPROVEMENT and not rules.is_published
        if rss <= min_rss or has_stalled:
            break
    return steps, best_size


def _tabulate_path(steps: list[_PathStep], columns: MarkerColumns) -> pd.DataFrame:
    path = pd.DataFrame(steps).rename(columns={"term": "columns"}).rename_axis("step").reset_index()
    codings = np.where(columns.is_dominance, "dominance", "additive")
    path["variants"] = [tuple(columns.variants[list(term)].tolist()) for term in path["columns"]]
    path["coding"] = [tuple(codings[list(term)].tolist()) for term in path["columns"]]
    return path


def _refit_terms(
    columns: MarkerColumns, terms: pd.DataFrame, basis: FloatArray, residuals: FloatArray
) -> tuple[pd.DataFrame, float]:
    """Return the least-squares beta, se and neglog10p of each term, and the partial R²."""
    design = columns.compute_products(list(terms["columns"]))
    orthonormal, triangular = np.linalg.qr(residualize(design, basis))
    if (np.abs(triangular.diagonal()) < 1e-8).any():
        raise UntestableError(
            "the selected terms are collinear with the intercept, which `procedure: published` "
            "allows. Use `procedure: recommended`"
        )
    n_terms = len(triangular)
    inverse = solve_triangular(triangular, np.eye(n_terms))
    beta = inverse @ (orthonormal.T @ residuals)
    null_rss = float(residuals @ residuals)
    rss = float(np.sum(residualize(residuals, orthonormal) ** 2))
    rss = max(rss, EXACT_FIT_TOLERANCE * null_rss)
    df = len(residuals) - basis.shape[1] - n_terms
    dispersions = terms["dispersion"].to_numpy()
    se = np.linalg.norm(inverse, axis=1) * np.sqrt(dispersions * rss / df)
    estimates = pd.DataFrame({"beta": beta, "se": se, "neglog10p": t_to_neglog10p(beta / se, df)})
    r2 = float(1 - rss / null_rss) if n_terms else 0.0
    return estimates, r2
