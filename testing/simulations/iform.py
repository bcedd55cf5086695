"""The simulation of the iFORM paper. Its four true models are reconstructed from its tables."""

import numpy as np

from compute.iform import fit_columns
from compute.iform.markers import MarkerColumns

_MAIN_EFFECTS = [(0,), (1,), (2,), (3,)]
_PURE_INTERACTIONS = [(4, 5), (4, 6), (5, 6), (4, 7), (4, 5, 6)]
SCENARIOS = {
    "S1": [*_MAIN_EFFECTS, (0, 1), (0, 2), (1, 2), (0, 3), (0, 1, 2)],  # strong heredity
    "S2": [*_MAIN_EFFECTS, (0, 1), (0, 2), (1, 2), (0, 4), (0, 1, 4)],  # weak heredity
    "S3": _MAIN_EFFECTS + _PURE_INTERACTIONS,  # violates heredity
    "S4": _PURE_INTERACTIONS,
}
# The test MSE and the model size, by (order, heredity) and scenario, from Tables 1 to 4.
PUBLISHED_RESULTS = {
    (1, "weak"): {"S1": (3.49, 4.04), "S2": (3.48, 4.03), "S3": (3.51, 4.02), "S4": (3.45, 1.00)},
    (2, "weak"): {"S1": (1.25, 8.08), "S2": (1.20, 8.07), "S3": (3.44, 4.77), "S4": (3.18, 2.27)},
    (2, "strong"): {"S1": (1.20, 8.00), "S2": (1.71, 7.54), "S3": (3.51, 4.02), "S4": (3.43, 1.08)},
    (3, "weak"): {"S1": (1.14, 9.13), "S2": (1.08, 9.03), "S3": (3.45, 4.57), "S4": (3.21, 1.86)},
    (3, "strong"): {"S1": (1.06, 8.95), "S2": (1.71, 7.58), "S3": (3.51, 4.02), "S4": (3.43, 1.08)},
}
_N_MARKERS = 50
_N_TRAINING = 200
_N_TEST = 2000  # the paper has 100; more samples estimate the same error with less noise


def simulate_testcross(rng, terms, n_samples=_N_TRAINING, n_markers=_N_MARKERS):
    """Return 0/1 dosages and a trait in which every coefficient is 3 and the noise has variance 1.

    Args:
        rng: The random generator.
        terms: The marker indices of each true term.
        n_samples: The number of samples.
        n_markers: The number of unlinked markers.
    """
    dosages = rng.integers(2, size=(n_markers, n_samples)).astype(float)
    genetic_values = sum(3 * (dosages[list(term)] - 0.5).prod(axis=0) for term in terms)
    return dosages, genetic_values + rng.normal(size=n_samples)


def run_scenario(scenario, rules, n_replicates):
    """Return the mean test MSE and the mean model size.

    Args:
        scenario: A key of `SCENARIOS`.
        rules: The settings of the search.
        n_replicates: The number of simulated data sets.
    """
    rng, n_samples, results = np.random.default_rng(1), _N_TRAINING + _N_TEST, []
    for _ in range(n_replicates):
        columns = MarkerColumns.from_values(rng.integers(2, size=(_N_MARKERS, n_samples)) - 0.5)
        genetic_values = 3 * columns.compute_products(SCENARIOS[scenario]).sum(axis=1)
        trait = genetic_values + rng.normal(size=n_samples)
        training_columns = columns.subset_samples(np.arange(_N_TRAINING))
        terms = fit_columns(training_columns, trait[:_N_TRAINING], None, rules).terms
        errors = trait - columns.compute_products(list(terms["columns"])) @ terms["beta"].to_numpy()
        intercept = errors[:_N_TRAINING].mean()
        results.append((np.mean((errors[_N_TRAINING:] - intercept) ** 2), len(terms)))
    return np.mean(results, axis=0)
