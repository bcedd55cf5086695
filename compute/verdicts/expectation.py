"""The trait means that a genotype table would have without its interaction."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import FloatArray, IntArray


def compute_expected_means(cells: pd.DataFrame, *, is_binary: bool) -> FloatArray:
    """Fit every lower-order margin of a genotype table by weighted least squares.

    For a pair of variants, that is the additive expectation. Only the published cells are used, so
    the result discloses nothing about the suppressed ones.

    Args:
        cells: One variant set's table, with the columns `genotypes`, `n` and `mean`. A suppressed
            cell has a missing mean.
        is_binary: Whether the means are risks, which are then fitted on the log-odds scale.

    Returns:
        Each cell's expected mean. It is NaN for suppressed cells, and for all cells if too few are
        published to leave a degree of freedom.
    """
    is_published, expected = cells["mean"].notna().to_numpy(), np.full(len(cells), np.nan)
    if not is_published.any():
        return expected
    genotypes, counts, means = (
        np.array(cells[name][is_published].tolist()) for name in ("genotypes", "n", "mean")
    )
    design = _build_margin_indicators(genotypes)
    response, weights = means, counts
    if is_binary:
        risks = (counts * means + 0.5) / (counts + 1)
        response, weights = special.logit(risks), counts * risks * (1 - risks)
    root_weights = np.sqrt(weights)
    coefficients, _, rank, _ = np.linalg.lstsq(
        design * root_weights[:, None], response * root_weights, 1e-9
    )
    if rank < len(design):
        fitted = design @ coefficients
        expected[is_published] = special.expit(fitted) if is_binary else fitted
    return expected


def _build_margin_indicators(genotypes: IntArray) -> FloatArray:
    """Return an indicator column for each cell of each margin that omits one variant."""
    n_variants, indicators = genotypes.shape[1], []
    for margin in combinations(range(n_variants), n_variants - 1):
        cell_codes = genotypes[:, list(margin)] @ 3 ** np.arange(len(margin))
        indicators.append(cell_codes[:, None] == np.unique(cell_codes))
    return np.hstack(indicators).astype(float)
