"""Small simulated files of summary statistics."""

import numpy as np
import pandas as pd
from scipy import stats


def write_scan(path, seed, variant_count=200):
    """Write a scan with one genome-wide significant variant. `path`'s suffix can compress it."""
    rng = np.random.default_rng(seed)
    z_scores = rng.normal(size=variant_count)
    z_scores[rng.integers(variant_count)] = 8
    indices = np.arange(variant_count)
    rows = pd.DataFrame(
        {
            "SNP": [f"rs{index + 1}" for index in indices],
            "CHR": 1 + indices * 4 // variant_count,
            "BP": 50_000 * (indices + 1),
            "EA": "T",
            "NEA": "C",
            "BETA": 0.02 * z_scores,
            "SE": 0.02,
            "P": 2 * stats.norm.sf(np.abs(z_scores)),
        }
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, sep="\t", index=False, float_format="%.6g")
