"""Compare fine-mapped variants (eeSNPs) with matched control variants."""

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.eqtel.mapping import GeneRegression

N_NULL_DRAWS = 9999
# A lead variant whose -log10 p exceeds the next variant's by this much is assumed to be causal.
MIN_CLEAR_LEAD_GAP = 2.5
MIN_DISRUPTION_RATIO = 1.5  # of lead variants to their controls, for a motif to be informative
SIGNIFICANCE_LEVEL = 0.05


def compare_with_controls(values: FloatArray, rng: np.random.Generator) -> dict[str, float]:
    """Test whether some variants have a higher mean value than their matched controls.

    The null distribution draws one value at random from each row.

    Args:
        values: Shape (n_variants, 1 + n_controls), with the tested variant's value first.
        rng: The source of the null draws.

    Returns:
        `n`, the number of rows; the mean `value` and `control`; and the one-sided `p`.
    """
    informative_rows = values[np.ptp(values, axis=1) > 0]
    null_sums = np.zeros(N_NULL_DRAWS)
    for row in informative_rows:
        null_sums += rng.choice(row, N_NULL_DRAWS)
    n_as_extreme = np.sum(null_sums >= informative_rows[:, 0].sum() - 1e-9)
    return {
        "n": len(values),
        "value": values[:, 0].mean(),
        "control": values[:, 1:].mean(),
        "p": (1 + n_as_extreme) / (1 + N_NULL_DRAWS),
    }


def compute_subset_r2(
    regression: GeneRegression, variants: IntArray, is_in_subset: BoolArray
) -> FloatArray:
    """Return the variance that each of some subsets of a gene's variants explains jointly.

    Args:
        regression: The gene's data.
        variants: Rows of `regression.x`.
        is_in_subset: Shape (len(variants), n_subsets).
    """
    subsets, subset_indices = np.unique(is_in_subset.T, axis=0, return_inverse=True)
    r2 = np.array([regression.compute_joint_r2(variants[subset]) for subset in subsets])
    return r2[subset_indices]


def estimate_causal_fraction(eesnps: pd.DataFrame, leads: pd.DataFrame) -> pd.Series:
    """Divide the eeSNPs' excess motif disruption by that of clear lead variants.

    With a common background, this equals the paper's ratio of (enrichment - 1). Unlike that ratio,
    it is finite when no control is disrupted.

    Args:
        eesnps: One row of `compare_with_controls` per motif, for the eeSNPs.
        leads: The same for the clear lead variants.

    Returns:
        One value per motif, which is NaN unless the lead variants significantly disrupt it.
    """
    eesnp_excess = eesnps["value"] - eesnps["control"]
    lead_excess = leads["value"] - leads["control"]
    is_enriched = leads["value"] >= MIN_DISRUPTION_RATIO * leads["control"]
    return eesnp_excess / lead_excess.where(is_enriched & (leads["p"] <= SIGNIFICANCE_LEVEL))
