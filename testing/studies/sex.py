"""Record the samples' sex in simulated genotype files."""

import numpy as np
import pandas as pd


def record_sex(fam_path, is_male):
    """Set the sex column of the PLINK file `fam_path` from `is_male`, shape (n_samples,)."""
    samples = pd.read_csv(fam_path, sep=" ", header=None)
    samples[4] = np.where(is_male, 1, 2)
    samples.to_csv(fam_path, sep=" ", header=False, index=False)
