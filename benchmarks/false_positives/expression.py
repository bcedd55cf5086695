"""False eQTLs from ancestry, relatives, skewed expression and missing calls.

Each row refreshes one study, in which a trial is a gene without a cis effect.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.datasets import get_test_data_directory
from benchmarks.false_positives.coordinated import build_variants
from benchmarks.false_positives.harness import (
    STUDY_KEY,
    Rate,
    Scenario,
    open_temporary_workspace,
    refresh_study,
)
from compute.core.arrays import DosageArray, FloatArray
from compute.simulation.genotypes import simulate_sibships
from testing.simulations.association import TRAIT_SHAPES, simulate_rare_and_common
from testing.studies.cohorts import read_bed
from testing.studies.expression import write_expression_study

NullGenes = tuple[DosageArray, FloatArray]  # the dosages and the expression
_SAMPLE_COUNT = 400
_VARIANT_COUNT = 4000
_NOMINAL_NEGLOG10P = 4
_WINDOW_KB = 10_000  # 21 variants, or more in real genotypes


def read_thousand_genomes() -> tuple[DosageArray, FloatArray]:
    """Return real dosages, and indicators of 14 populations of shape (14, n_samples)."""
    directory = get_test_data_directory() / "1000g-genomewide"
    _, sample_ids, dosages = read_bed(directory / "1kg_phase1_thinned")
    panel = pd.read_csv(next(directory.glob("*.panel")), sep=r"\s+", index_col="sample")
    populations = panel["pop"].reindex(sample_ids)
    indicators = pd.get_dummies(populations.dropna()).to_numpy(float).T
    return dosages[:, populations.notna()].astype(np.float32), indicators


def simulate_population_means(rng: np.random.Generator, gene_count: int) -> NullGenes:
    """Simulate with `rng` `gene_count` genes whose means differ among real populations."""
    dosages, indicators = read_thousand_genomes()
    means = 0.5 * rng.normal(size=(gene_count, len(indicators))) @ indicators
    return dosages, means + rng.normal(size=means.shape)


def simulate_family_means(rng: np.random.Generator, gene_count: int) -> NullGenes:
    """Simulate with `rng` `gene_count` genes whose means differ among sibships of four."""
    dosages = simulate_sibships(rng, 20, _VARIANT_COUNT // 20, _SAMPLE_COUNT // 4, 4)
    means = 0.7 * rng.normal(size=(gene_count, _SAMPLE_COUNT // 4)).repeat(4, axis=1)
    return dosages, means + rng.normal(size=means.shape)


def simulate_skewed_genes(shape: str, rng: np.random.Generator, gene_count: int) -> NullGenes:
    """Simulate with `rng` `gene_count` genes of one of `TRAIT_SHAPES`, and rare alleles."""
    liability = rng.normal(size=(gene_count, _SAMPLE_COUNT))
    dosages = simulate_rare_and_common(rng, _VARIANT_COUNT, _SAMPLE_COUNT)
    return dosages, TRAIT_SHAPES[shape](rng, liability)


def simulate_selective_calls(rng: np.random.Generator, gene_count: int) -> NullGenes:
    """Simulate with `rng` `gene_count` genes that vary less in the samples that lack calls."""
    dosages = rng.binomial(2, 0.3, (_VARIANT_COUNT, _SAMPLE_COUNT)).astype(np.float32)
    is_untyped = np.arange(_SAMPLE_COUNT) % 2 == 0
    dosages[::2, is_untyped] = np.nan
    noise = rng.normal(size=(gene_count, _SAMPLE_COUNT))
    return dosages, np.where(is_untyped, 0.3 * noise, noise)


def measure_false_eqtls(
    simulate_genes: Callable[[np.random.Generator, int], NullGenes],
    section: dict[str, object],
    rng: np.random.Generator,
    gene_count: int,
) -> list[Rate]:
    """Count the null genes that are significant.

    Args:
        simulate_genes: Simulates the genotypes and the expression.
        section: Keys of the `eqtel` section. With `pcs`, the rates are only for comparison.
        rng: The random generator.
        gene_count: The number of genes.
    """
    dosages, expression = simulate_genes(rng, gene_count)
    variants = build_variants(len(dosages), 20, 10**6 * _VARIANT_COUNT // len(dosages))
    with open_temporary_workspace() as driver:
        write_expression_study(
            driver, STUDY_KEY, variants, dosages, expression, window_kb=_WINDOW_KB, **section
        )
        refresh_study(driver)
        query = f"SELECT count(*), count_if(gene_neglog10p >= {-np.log10(0.05)}) FROM eqtl_genes"
        [(tested_count, significant_count)] = driver.query_rows(query)
        query = f"SELECT count(*), count_if(neglog10p >= {_NOMINAL_NEGLOG10P}) FROM eqtls"
        [(test_count, extreme_count)] = driver.query_rows(query)
    outcome = f"a variant with p < 1e-{_NOMINAL_NEGLOG10P}"
    return [
        Rate(
            "a gene with p < 0.05",
            significant_count,
            tested_count,
            "context" if "pcs" in section else "false",
        ),
        Rate(outcome, extreme_count, test_count, "context"),
    ]


# Hidden factors are turned off, because they would absorb a confounder that all genes share.
SCENARIOS = [
    Scenario(name, partial(measure_false_eqtls, simulate_genes, {"factors": 0} | section))
    for name, simulate_genes, section in [
        ("14 real populations", simulate_population_means, {}),
        ("14 real populations, `pcs: 0`", simulate_population_means, {"pcs": 0}),
        ("Sibships", simulate_family_means, {}),
        *(
            (f"Rare alleles, {shape}", partial(simulate_skewed_genes, shape), {"min_maf": 0.01})
            for shape in ("log-normal", "rare counts")
        ),
        ("Selective genotyping", simulate_selective_calls, {}),
    ]
]
