"""Write the demo's genomic annotations."""

from pathlib import Path

import pandas as pd


def make_intervals(sites: pd.DataFrame, flank: int, *, column: str = "pos") -> pd.DataFrame:
    """Return the `chrom`, `start` and `end` of an interval centred on each site.

    Args:
        sites: Has `chrom` and a position.
        flank: The distance from the site to each end, in base pairs.
        column: The column of `sites` that holds the position.
    """
    intervals = sites[["chrom"]].assign(start=sites[column] - flank, end=sites[column] + flank)
    return intervals.reset_index(drop=True)


def write_peaks(path: Path, sites: pd.DataFrame, flank: int) -> None:
    """Write a BED file with a peak centred on each site.

    Args:
        path: The file to write.
        sites: Has `chrom` and `pos`.
        flank: The distance from the site to each end of its peak, in base pairs.
    """
    make_intervals(sites, flank).to_csv(path, sep="\t", header=False, index=False)
