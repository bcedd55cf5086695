"""Coordinated epistasis: traits that are a function of one additive index, and planted synergy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from benchmarks.datasets import get_test_data_directory
from benchmarks.false_positives.harness import (
    Rate,
    Scenario,
    count_traits,
    open_temporary_workspace,
    refresh_study,
    write_study,
)
from compute.core.arrays import DosageArray, FloatArray
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships
from testing.simulations.coordinated import (
    NULL_SCENARIOS,
    SimulatedPopulation,
    make_coordinated_simulator,
    simulate_assay_error,
)

TraitSimulator = Callable[[np.random.Generator, SimulatedPopulation], FloatArray]
_SIBSHIP_SIZE = 4
_MARKERS_PER_CAUSAL_VARIANT = 4


@dataclass(frozen=True)
class Cohort:
    """The genotypes of a row.

    Attributes:
        variants: The genotyped variants, as `write_study` takes them.
        dosages: Their dosages, shape (n_variants, n_samples).
        causal: The variants that affect the traits, which need not be genotyped.
    """

    variants: pd.DataFrame
    dosages: DosageArray
    causal: SimulatedPopulation


def build_variants(variant_count: int, chromosome_count: int, spacing: int) -> pd.DataFrame:
    """Return `variant_count` variants, `spacing` bp apart on `chromosome_count` chromosomes."""
    indices = np.arange(variant_count)
    chromosomes = 1 + chromosome_count * indices // variant_count
    positions = spacing * (1 + indices - np.searchsorted(chromosomes, chromosomes))
    columns = {"marker": [f"v{index}" for index in indices], "chrom": chromosomes, "pos": positions}
    return pd.DataFrame(columns).assign(effect_allele="A", other_allele="G")


def build_causal_population(rng: np.random.Generator, dosages: DosageArray) -> SimulatedPopulation:
    """Shuffle the rows of `dosages` with `rng`, so that each pathway spans every chromosome."""
    return SimulatedPopulation(rng.permutation(dosages), np.zeros(dosages.shape[1]))


def simulate_unlinked(
    rng: np.random.Generator, group_count: int = 1, *, is_paper_size: bool = False
) -> Cohort:
    """Simulate unrelated samples of `group_count` populations with `rng`, without LD.

    With `is_paper_size`, there are 10,000 samples, 1,000 variants and 22 chromosomes; otherwise
    5,000, 300 and 8.
    """
    samples, variants, chromosomes = (10_000, 1000, 22) if is_paper_size else (5000, 300, 8)
    population = SimulatedPopulation.simulate(rng, samples, variants, group_count)
    dosages = rng.permutation(population.dosages)
    return Cohort(build_variants(variants, chromosomes, 10**6), dosages, population)


def simulate_linked(rng: np.random.Generator) -> Cohort:
    """Simulate 5,000 samples with `rng`: 600 markers in strong LD with 200 untyped causal ones."""
    dosages = np.vstack([simulate_chromosome(rng, 100, 5000, correlation=0.9) for _ in range(8)])
    is_causal = np.arange(len(dosages)) % _MARKERS_PER_CAUSAL_VARIANT == 0
    causal = build_causal_population(rng, dosages[is_causal])
    return Cohort(build_variants(600, 8, 100_000), dosages[~is_causal], causal)


def simulate_siblings(rng: np.random.Generator) -> Cohort:
    """Simulate 1,000 sibships of four with `rng`, at 1,200 markers, of which 240 are causal."""
    dosages = simulate_sibships(rng, 12, 100, 1000, _SIBSHIP_SIZE)
    causal = build_causal_population(rng, dosages[::5])
    return Cohort(build_variants(1200, 12, 500_000), dosages, causal)


def read_mice(rng: np.random.Generator) -> Cohort:
    """Read 1,814 related mice at every fifth autosomal marker; `rng` draws 200 causal markers."""
    directory = get_test_data_directory() / "mouse-heterogeneous-stock"
    markers = pd.read_csv(directory / "map.tsv", sep="\t", dtype={"chr": str})
    dosages = pd.read_csv(directory / "genotypes.tsv.gz", sep="\t", index_col=0).to_numpy(
        np.float32
    )
    autosomal = np.flatnonzero(markers["chr"] != "X")
    causal = build_causal_population(rng, dosages[rng.choice(autosomal, 200, replace=False)])
    typed = markers.iloc[autosomal[::5]]
    positions = 1 + (2e6 * typed["position"]).astype(int)  # about 2 Mb per cM
    variants = typed.assign(chrom=typed["chr"], pos=positions, effect_allele="A", other_allele="G")
    return Cohort(variants, dosages[typed.index], causal)


def simulate_shared_environment(
    rng: np.random.Generator, population: SimulatedPopulation
) -> FloatArray:
    """Simulate with `rng` a biomarker of `population` whose assay error each sibship shares."""
    trait = simulate_assay_error(rng, population)
    return trait + 0.7 * rng.normal(size=len(trait) // _SIBSHIP_SIZE).repeat(_SIBSHIP_SIZE)


def measure_verdicts(
    simulate_cohort: Callable[[np.random.Generator], Cohort],
    simulate_trait: TraitSimulator,
    kind: Literal["false", "power"],
    rng: np.random.Generator,
    trait_count: int,
    **section: object,
) -> list[Rate]:
    """Refresh one study of simulated traits, and count the traits that pass each stage.

    Args:
        simulate_cohort: Simulates the genotypes.
        simulate_trait: Simulates one trait.
        kind: Whether a `supported` verdict is false.
        rng: The random generator.
        trait_count: The number of traits.
        **section: Keys of the `coordinated` section. Permutations do not affect the verdict, and
            are turned off.
    """
    cohort = simulate_cohort(rng)
    traits = np.array([simulate_trait(rng, cohort.causal) for _ in range(trait_count)])
    conditions = [
        ("the signed test passes on every scale", "p <= 0.05", "context"),
        ("the single-index test rejects", "single_index_p <= 0.05", kind),
        ("both pass, as one trait needs", "p <= 0.05 AND single_index_p <= 0.05", kind),
        ("`supported` in a study of them all", "verdict = 'supported'", kind),
        ("no single-index test", "single_index_p IS NULL", "context"),
    ]
    with open_temporary_workspace() as driver:
        settings = section | {"permutations": 0}
        write_study(driver, cohort.variants, cohort.dosages, traits, coordinated=settings)
        refresh_study(driver)
        return [
            Rate(outcome, count_traits(driver, f"ce_traits WHERE {where}"), trait_count, rate_kind)
            for outcome, where, rate_kind in conditions
        ]


def _build_scenario(
    name: str,
    simulate_cohort: Callable[[np.random.Generator], Cohort],
    simulate_trait: TraitSimulator,
    kind: Literal["false", "power"] = "false",
    **section: object,
) -> Scenario:
    return Scenario(
        name, partial(measure_verdicts, simulate_cohort, simulate_trait, kind, **section)
    )


_simulate_paper_cohort = partial(simulate_unlinked, is_paper_size=True)
SCENARIOS = [
    *(
        _build_scenario(name, partial(simulate_unlinked, group_count=groups), simulate, pcs=pcs)
        for name, (simulate, groups, pcs) in NULL_SCENARIOS.items()
    ),
    _build_scenario("Assay error with LD", simulate_linked, simulate_assay_error),
    _build_scenario("Assay error in sibships", simulate_siblings, simulate_shared_environment),
    _build_scenario(
        "Assay error at the paper's size", _simulate_paper_cohort, simulate_assay_error
    ),
    _build_scenario("Assay error in heterogeneous stock mice", read_mice, simulate_assay_error),
    *(
        _build_scenario(name, simulate_cohort, make_coordinated_simulator(gamma), "power")
        for name, simulate_cohort, gamma in [
            ("Planted at the paper's size, gamma = 0.2", _simulate_paper_cohort, 0.2),
            ("Planted, gamma = -0.2", simulate_unlinked, -0.2),
            ("Planted, gamma = 0.1", simulate_unlinked, 0.1),
            ("Planted with LD, gamma = 0.3", simulate_linked, 0.3),
            ("Planted in sibships, gamma = 0.3", simulate_siblings, 0.3),
        ]
    ),
]
