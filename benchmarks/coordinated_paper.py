"""Reproduce Table 1 and the power curves of the coordinated epistasis paper from its simulation.

Theta is the correlation test of the even and odd scores, and gamma the test of their interaction.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

from benchmarks.reporting import print_row
from compute.coordinated.original_tests import OriginalTests
from compute.coordinated.trait import ChromosomeScores
from compute.core.chunks import count_available_cores, create_chunk_rng
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize
from compute.terms.regression import ResidualizedTerm
from testing.simulations.coordinated import SimulatedPopulation

TRAITS_PER_POPULATION = 20
_PATHWAY_SIZE = 300  # variants
_CRITICAL_CHI_SQUARE = 3.841  # for alpha = 0.05 with one degree of freedom


@dataclass(frozen=True)
class PaperScenario:
    """The settings of one row.

    Attributes:
        model: The genetic architecture, as in `SimulatedPopulation.simulate_trait`.
        n_samples: The number of analysed samples.
        h2: The additive heritability.
        gamma: The coefficient of the pathways' product.
        n_groups: The number of subpopulations.
        reuses_seed: Whether effects follow from allele frequencies, as in the authors' code.
        n_pcs: The number of principal components to adjust for.
        assortative: Whether the samples are the children of assortative matings.
        oracle: Whether the two scores follow the true pathways instead of a random partition.
    """

    model: str = "coordinated"
    n_samples: int = 10_000
    h2: float = 0.5
    gamma: float = 0.2
    n_groups: int = 1
    reuses_seed: bool = False
    n_pcs: int = 0
    assortative: bool = False
    oracle: bool = False

    @property
    def traits_per_population(self) -> int:
        """The number of traits that share genotypes. A reused seed fixes their effects too."""
        return 1 if self.reuses_seed else TRAITS_PER_POPULATION


def _build_scenarios() -> dict[str, PaperScenario]:
    """Return the scenarios by name. A name seeds its scenario's random generator."""
    scenarios = {}
    for model in ("additive", "isotropic", "coordinated"):
        scenarios[f"{model}, random mating"] = PaperScenario(model)
        scenarios[f"{model}, structure"] = PaperScenario(model, n_groups=2)
        scenarios[f"{model}, structure, one PC"] = PaperScenario(model, n_groups=2, n_pcs=1)
        scenarios[f"{model}, assortative mating"] = PaperScenario(model, assortative=True)
    scenarios["coordinated, oracle split"] = PaperScenario(oracle=True)
    for n_samples in (1000, 5000, 20_000):
        scenarios[f"n = {n_samples:,}"] = PaperScenario(n_samples=n_samples)
    for h2 in (0.1, 0.3, 0.7):
        scenarios[f"h² = {h2}"] = PaperScenario(h2=h2)
    for gamma in (-0.4, -0.2, 0.1, 0.4):
        scenarios[f"gamma = {gamma}"] = PaperScenario(gamma=gamma)
    for name in [name for name in scenarios if name.startswith(("additive", "coordinated"))]:
        if name.endswith(("structure", "assortative mating")):
            scenarios[f"{name}, reused seed"] = replace(scenarios[name], reuses_seed=True)
    scenarios["three pathways"] = PaperScenario("three")
    return scenarios


SCENARIOS = _build_scenarios()


@dataclass(frozen=True)
class _SampleHalf:
    """Standardised genotypes (n_variants, n_samples), and an orthonormal covariate basis."""

    genotypes: np.ndarray
    basis: np.ndarray


def _split_samples(population: SimulatedPopulation, n_pcs: int) -> list[_SampleHalf]:
    """Return the training half, for the GWAS, and the test half."""
    halves = []
    for genotypes in np.split(population.standardised, 2, axis=1):
        if n_pcs > 0:
            components = svds(genotypes, n_pcs, rng=1)[2].T
        else:
            components = np.empty((genotypes.shape[1], 0))
        projection = build_covariate_projection(components.astype(float), min_df=1)
        halves.append(_SampleHalf(genotypes, projection.basis))
    return halves


def _estimate_effects(half: _SampleHalf, trait: np.ndarray) -> np.ndarray:
    """Return each variant's least-squares effect, given the covariates."""
    explained = np.sum((half.genotypes @ half.basis.astype(np.float32)) ** 2, axis=1)
    sums_of_squares = np.vecdot(half.genotypes, half.genotypes) - explained
    residuals = residualize(trait, half.basis).astype(np.float32)
    return half.genotypes @ residuals / sums_of_squares.clip(1e-3)


def _compute_chi_squares(
    rng: np.random.Generator, halves: list[_SampleHalf], trait: np.ndarray, *, oracle: bool
) -> list[float]:
    """Return the chi-square statistics of theta and gamma."""
    training, test = halves
    training_trait, test_trait = np.split(trait, 2)
    effects = _estimate_effects(training, training_trait)
    if oracle:
        partition = np.arange(len(effects)) // _PATHWAY_SIZE
    else:
        partition = rng.permutation(len(effects)) % 2
    weights = effects[:, None] * (partition[:, None] == [0, 1])
    score_values = (test.genotypes.T @ weights).astype(float)
    scores = ChromosomeScores.from_sums(score_values, np.array([True, False]))

    outcome = Outcome(np.arange(len(test_trait)), test_trait, test.basis, False)
    gamma = OriginalTests(outcome, scores).test_even_odd()
    even, odd = scores.even_odd.T
    theta = ResidualizedTerm.from_predictor(test.basis, even).fit_least_squares(odd)
    return [(effect.beta / effect.se) ** 2 for effect in (theta, gamma)]


def simulate_population_tests(scenario_name: str, population_index: int) -> list[list[float]]:
    """Return the chi-square statistics of theta and gamma for each trait of one population.

    Args:
        scenario_name: A key of `SCENARIOS`.
        population_index: Selects the random stream.
    """
    threadpool_limits(1)
    scenario = SCENARIOS[scenario_name]
    rng = create_chunk_rng(1, scenario_name, population_index)
    population = SimulatedPopulation.simulate(
        rng,
        2 * scenario.n_samples if scenario.assortative else scenario.n_samples,
        groups=scenario.n_groups,
    )
    if not scenario.assortative:
        halves = _split_samples(population, scenario.n_pcs)

    def simulate_trait(samples: SimulatedPopulation, effects: np.ndarray, seed: int) -> np.ndarray:
        return samples.simulate_trait(
            np.random.default_rng(seed), effects, scenario.model, scenario.h2, scenario.gamma
        )

    chi_squares = []
    for _ in range(scenario.traits_per_population):
        if scenario.reuses_seed:
            effects = population.derive_effects_from_frequencies(scenario.h2)
        else:
            effects = population.simulate_effects(rng, scenario.h2)
        trait_seed = int(rng.integers(1 << 60))
        trait = simulate_trait(population, effects, trait_seed)
        if scenario.assortative:
            children = population.simulate_children(rng, trait)
            order = rng.permutation(len(children.group))
            children = SimulatedPopulation(children.dosages.take(order, axis=1), children.group)
            # The same seed gives the children the same interactions as their parents.
            trait = simulate_trait(children, effects, trait_seed)
            halves = _split_samples(children, scenario.n_pcs)
        chi_squares.append(_compute_chi_squares(rng, halves, trait, oracle=scenario.oracle))
    return chi_squares


def main(n_traits: int = 400, pattern: str = "") -> None:
    """Print each test's mean chi-square, its SE over populations, and its rejection rate.

    Args:
        n_traits: The number of traits per scenario.
        pattern: Only the scenarios whose name contains it are run.
    """
    print_row("Scenario", "θ: mean χ² ± SE (rejection rate)", "γ: mean χ² ± SE (rejection rate)")
    with ProcessPoolExecutor(count_available_cores()) as pool:
        for name, scenario in SCENARIOS.items():
            if pattern not in name:
                continue
            population_indices = range(n_traits // scenario.traits_per_population)
            results = pool.map(partial(simulate_population_tests, name), population_indices)
            cells = []
            for chi_squares in np.array(list(results)).transpose(2, 0, 1):  # populations x traits
                se = chi_squares.mean(axis=1).std(ddof=1) / np.sqrt(len(chi_squares))
                rejection_rate = (chi_squares > _CRITICAL_CHI_SQUARE).mean()
                cells.append(f"{chi_squares.mean():,.1f} ± {se:,.1f} ({rejection_rate:.2f})")
            print_row(name, *cells)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
