"""Sort rows that were combined from several queries."""

import numpy as np
import pandas as pd

from compute.genome.chromosomes import rank_chromosomes


def sort_by_position(rows: pd.DataFrame) -> pd.DataFrame:
    """Return rows in genome order, with a new index.

    Args:
        rows: A table with the columns `chrom` and `pos`.
    """
    order = np.lexsort([rows["pos"], rank_chromosomes(rows["chrom"])])
    return rows.iloc[order].reset_index(drop=True)
