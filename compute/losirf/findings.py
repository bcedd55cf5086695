"""Choose the selected sets to test for non-additivity in the held-out samples.

A set that contains one associated locus is often selected, so selected sets of three or more loci
are many. Testing them all would take the power from the few that can pass.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, ByteArray, FloatArray
from compute.core.errors import UntestableError
from compute.losirf.inputs import LosirfSamples
from compute.stats.transforms import apply_inverse_normal_transform
from compute.terms.regression import ResidualizedTerm, extend_basis

MAX_TESTED_DEGREE = 5  # the model of a set has every lower-order product
PRODUCT_SCREEN_LEVEL = 0.05


def select_findings(
    ranking: pd.DataFrame, features: ByteArray, samples: LosirfSamples
) -> BoolArray:
    """Mark each selected pair, and each larger one whose product term is significant in `samples`.

    Args:
        ranking: One row per set, with selected, degree and its representative features.
        features: Hard calls, shape (n_features, n_samples).
        samples: The training and validation sets. The held-out test is independent of them.
    """
    is_finding = ranking["selected"] & ranking["degree"].between(2, MAX_TESTED_DEGREE)
    is_screened = is_finding & (ranking["degree"] > 2)
    is_finding[is_screened] = screen_products(ranking["features"][is_screened], features, samples)
    return is_finding.to_numpy()


def screen_products(
    feature_sets: Iterable[tuple[int, ...]], features: ByteArray, samples: LosirfSamples
) -> BoolArray:
    """Return whether each set's product has p <= `PRODUCT_SCREEN_LEVEL`, given lower-order terms.

    Args:
        feature_sets: Tuples of row indices of `features`.
        features: Hard calls, shape (n_features, n_samples).
        samples: The trait, which is rank-normalised and centred within its strata.
    """
    scores = pd.Series(apply_inverse_normal_transform(samples.values))
    trait = (scores - scores.groupby(samples.strata).transform("mean")).to_numpy()
    neglog10p = [_test_product(features[list(members)], trait) for members in feature_sets]
    return np.array(neglog10p) >= -np.log10(PRODUCT_SCREEN_LEVEL)


def _test_product(calls: ByteArray, trait: FloatArray) -> float:
    """Return the -log10 p of the product of the rows of `calls`, given every lower-order term."""
    centered = calls - calls.mean(axis=1, keepdims=True)
    lower_terms = [
        np.prod(factors, axis=0)
        for degree in range(1, len(calls))
        for factors in combinations(centered, degree)
    ]
    basis = extend_basis(np.full((len(trait), 1), len(trait) ** -0.5), np.transpose(lower_terms))
    try:
        term = ResidualizedTerm.from_predictor(basis, centered.prod(axis=0))
    except UntestableError:
        return 0.0
    return term.fit_least_squares(trait).neglog10p
