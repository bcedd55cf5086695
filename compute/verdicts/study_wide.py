"""Control of the false discovery rate (FDR) across all the searches of one study."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.stats.pvalues import adjust_benjamini_hochberg

MAX_FDR = 0.05


def compute_q_values(
    corrected_p: FloatArray, searches: Sequence[Hashable], search_count: int
) -> FloatArray:
    """Return the lowest FDR at which each finding is a discovery.

    The Benjamini-Hochberg procedure runs on each search's smallest p-value, so that many findings
    for one trait do not lower the threshold for the other traits. A search's other findings must
    reach the same cutoff.

    Args:
        corrected_p: The p-value of each finding that passes every other check, already corrected
            for the tests of its own search.
        searches: The search that each finding comes from, such as its trait and method.
        search_count: The number of searches, including those without such a finding.
    """
    smallest_p = np.sort(pd.Series(corrected_p).groupby(pd.factorize(pd.Series(searches))[0]).min())
    padded_p = np.append(smallest_p, np.ones(search_count - len(smallest_p)))
    search_q = np.append(adjust_benjamini_hochberg(padded_p), 1.0)
    ranks = np.searchsorted(padded_p, corrected_p, side="right")
    return np.minimum(corrected_p * search_count / ranks, search_q[ranks])
