"""Heritability on the liability scale of a threshold model."""

import numpy as np
from scipy import special


def compute_liability_factor(prevalence: float, sample_prevalence: float) -> float:
    """Return the factor from a binary trait's observed-scale heritability to its liability's.

    It allows for the oversampling of cases (Lee et al., AJHG 88:294, 2011).

    Args:
        prevalence: The proportion of cases in the population.
        sample_prevalence: Their proportion among the scanned samples.
    """
    density = np.exp(-(special.ndtri(prevalence) ** 2) / 2) / np.sqrt(2 * np.pi)
    population_variance = prevalence * (1 - prevalence)
    return (population_variance / density) ** 2 / (sample_prevalence * (1 - sample_prevalence))
