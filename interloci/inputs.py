"""Check and convert the arrays and data frames that callers pass to the methods."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute.core.arrays import DosageArray, FloatArray
from compute.core.errors import UntestableError
from compute.mixed.models import fit_nulls
from compute.mixed.null import Outcome


def require_same_order(
    matrix: ArrayLike, *, matrix_name: str = "dosages", **per_sample: ArrayLike | None
) -> None:
    """Raise `ValueError` if sample labels show that some inputs are not aligned.

    Args:
        matrix: Has one column per sample.
        matrix_name: The caller's parameter for `matrix`, for the error message.
        **per_sample: By parameter name, inputs with one row per sample. Only the labels of a data
            frame or series are compared, and default labels are ignored.
    """
    labels = {matrix_name: matrix.columns} if isinstance(matrix, pd.DataFrame) else {}
    for name, values in per_sample.items():
        if isinstance(values, pd.DataFrame | pd.Series):
            labels[name] = values.index
    labelled = {
        name: index.astype(str)
        for name, index in labels.items()
        if not isinstance(index, pd.RangeIndex)
    }
    for (name, index), (other_name, other_index) in combinations(labelled.items(), 2):
        if not index.equals(other_index) and index.isin(other_index).any():
            raise ValueError(
                f"`{name}` and `{other_name}` list their samples differently, and samples are "
                "matched by position. Align them first, for example with `reindex`."
            )


def convert_dosages(dosages: ArrayLike, ploidy: int = 2) -> DosageArray:
    """Return `dosages` as a matrix of floats, which must lie between 0 and `ploidy` or be NaN."""
    if ploidy not in (1, 2):
        raise ValueError(f"`ploidy` is {ploidy}. Give 1 or 2.")
    if np.ndim(dosages) != 2:
        raise ValueError(f"`dosages` has shape {np.shape(dosages)}. Give (n_variants, n_samples).")
    try:
        matrix = np.ascontiguousarray(pd.DataFrame(dosages).to_numpy(np.float32, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"`dosages` must hold counts of the effect allele: {error}") from None
    if (matrix < 0).any() or (matrix > ploidy).any():
        raise ValueError(
            f"`dosages` ranges from {np.nanmin(matrix):g} to {np.nanmax(matrix):g}. Give values "
            f"from 0 to {ploidy}, and NaN for a missing genotype."
        )
    return matrix


def convert_columns(name: str, values: ArrayLike | None, sample_count: int) -> FloatArray:
    """Return per-sample values as floats of shape (n_samples, n_columns).

    Args:
        name: The caller's parameter, for error messages.
        values: A vector, or a matrix with one row per sample. None has no columns.
        sample_count: The expected number of rows.
    """
    if values is None:
        return np.empty((sample_count, 0))
    try:
        columns = pd.DataFrame(values).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` must be a numeric vector or matrix: {error}") from None
    if len(columns) != sample_count:
        raise ValueError(
            f"`{name}` has {len(columns):,} rows, and there are {sample_count:,} samples. Give it "
            "one row per sample; genotypes and scores have their samples in columns."
        )
    if np.isinf(columns).any():
        raise ValueError(f"`{name}` has an infinite value. Use NaN for a missing one.")
    return columns


def convert_trait(name: str, values: ArrayLike, sample_count: int) -> FloatArray:
    """Return the parameter `name`, whose `values` must be one column of `sample_count` rows."""
    columns = convert_columns(name, values, sample_count)
    if columns.shape[1] != 1:
        raise ValueError(f"`{name}` has {columns.shape[1]} columns. Give one.")
    return columns[:, 0]


def is_binary_trait(values: FloatArray) -> bool:
    """Return whether every one of `values` is 0, 1 or missing."""
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def build_outcome(
    trait: ArrayLike, covariates: ArrayLike | None, sample_count: int, *, trait_name: str = "trait"
) -> Outcome:
    """Return a `trait` with its `covariates`, among those of `sample_count` samples with both.

    Error messages call `trait` by `trait_name`, the caller's parameter.

    Raises:
        UntestableError: If no model can be fitted, as for a constant trait.
    """
    values = convert_trait(trait_name, trait, sample_count)
    models = fit_nulls(
        values[:, None],
        convert_columns("covariates", covariates, sample_count),
        binary=[0] if is_binary_trait(values) else [],
    )
    if not models.fitted:
        raise UntestableError(f"`{trait_name}` cannot be tested: {models.untestable_reasons[0]}.")
    return models.fitted[0].outcome
