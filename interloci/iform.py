"""iFORM's forward selection, on arrays."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute import iform
from compute.stats.covariates import find_complete_cases
from interloci.inputs import convert_columns, convert_dosages, convert_trait, require_same_order


def fit_iform(
    dosages: ArrayLike,
    trait: ArrayLike,
    covariates: ArrayLike | None = None,
    rules: iform.Rules | None = None,
    *,
    ploidy: int = 2,
) -> iform.IformFit:
    """Select variants and their interactions for a quantitative trait (Gosik et al., 2018).

    Assumes unrelated samples, and uses those that have the trait and every covariate. The
    standard errors and p-values do not account for the selection.

    Args:
        dosages: Effect-allele dosages, shape (n_variants, n_samples), with NaN where missing.
        trait: Shape (n_samples,), with NaN where missing.
        covariates: Numeric, shape (n_samples, n_covariates), without an intercept.
        rules: The settings of the search. The default is `Rules()`.
        ploidy: 2, or 1 for haploids whose dosages are 0 and 1.

    Returns:
        The fit. In its `terms` and `path`, `variants` are a data frame's row labels, or else
        indices.

    Raises:
        UntestableError: If there are too few samples, or no variant can be searched.
    """
    require_same_order(dosages, trait=trait, covariates=covariates)
    matrix = convert_dosages(dosages, ploidy)
    values = convert_trait("trait", trait, matrix.shape[1])
    columns = convert_columns("covariates", covariates, matrix.shape[1])
    samples = np.flatnonzero(find_complete_cases(values, columns))
    fit = iform.fit_iform(
        matrix.take(samples, axis=1), values[samples], columns[samples], rules, ploidy=ploidy
    )
    if not isinstance(dosages, pd.DataFrame):
        return fit
    labels = dosages.index

    def label_variants(terms: pd.DataFrame) -> pd.DataFrame:
        return terms.assign(variants=[tuple(labels[list(term)]) for term in terms["variants"]])

    return replace(fit, terms=label_variants(fit.terms), path=label_variants(fit.path))
