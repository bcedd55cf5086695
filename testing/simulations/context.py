"""Simulated cohorts for the tests of gene-by-environment interaction and of variance effects."""

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.genotypes import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.robust.scan import fit_relatedness_models, scan_robust_tests


def simulate_sibships(rng, n_variants, n_families, family_size, *, fst=0.0):
    """Return the dosages of unlinked variants in full sibs, and each sample's family.

    With `fst`, the first and second halves of the families come from two populations.
    """
    frequencies = rng.uniform(0.1, 0.9, (n_variants, 1))
    shifts = np.sqrt(fst * frequencies * (1 - frequencies)) * rng.normal(size=(n_variants, 2))
    by_family = (frequencies + shifts).clip(0.02, 0.98)[:, 2 * np.arange(n_families) // n_families]
    parents = rng.random((2, 2, n_variants, n_families)) < by_family
    families = np.repeat(np.arange(n_families), family_size)
    is_first = rng.random((2, n_variants, len(families))) < 0.5
    inherited = np.where(is_first, parents[:, 0][..., families], parents[:, 1][..., families])
    return inherited.sum(axis=0).astype(np.float32), families


def draw_polygenic_values(rng, dosages):
    """Return standardized genetic values to which every variant of `dosages` contributes."""
    values = rng.normal(size=len(dosages)) @ dosages
    return (values - values.mean()) / values.std()


def scan_dosages(dosages, tests, chroms=None):
    """Return the rows of robust `tests` of `dosages`. `chroms` selects the mixed model."""
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    if chroms is None:
        return pd.concat(scan_robust_tests(source, tests, np.zeros(len(dosages), int)))
    kinship = Kinship.of(source, np.arange(len(dosages)), chroms)
    models = fit_relatedness_models(tests, np.empty((source.n_samples, 0)), kinship)
    return pd.concat(scan_robust_tests(source, tests, chroms, models))
