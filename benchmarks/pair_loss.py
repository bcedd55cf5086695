"""Measure how often the pair screen loses a significant pair, in simulated cohorts.

Each trait has planted pairs whose effects put them near the significance threshold, where the
screen's approximations matter most. A planted pair is lost if its exact test is significant and
the scan does not report it. The scan stores as few other pairs as it can, which is its worst case.
"""

from collections.abc import Callable
from unittest import mock

import numpy as np

from benchmarks.reporting import print_header, print_row
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, ThreadExecutor
from compute.pairwise import scan_pairs
from compute.pairwise.candidates import CandidateTester, PairTest
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships
from compute.stats.covariates import residualize
from compute.terms.regression import extend_basis
from testing.gwas import centre_dosages, fit_pair_model

N_PLANTED = 12
# Variants and samples. The larger scan is just large enough for the prescreen, where its margin is
# smallest. It is also treated as too large to screen every pair against every covariate.
SMALL, LARGE = (120, 1200), (320, 8000)
TRAIT_COUNTS = {SMALL: 100, LARGE: 60}
TESTS: tuple[PairTest, ...] = ("additive", "genotypic")
ISOLATES, EPISTATIC = (
    "Isolates as covariates, FST 0.75",
    "A covariate explains 50% to 90% of a product",
)
Rng, Shape = np.random.Generator, tuple[int, int]


def _assign_isolates(n_samples: int) -> IntArray:
    return np.maximum(np.arange(n_samples) % 8 - 5, 0)


def _simulate_linked(rng: Rng, shape: Shape, maf: tuple[float, float] = (0.05, 0.5)) -> FloatArray:
    return simulate_chromosome(rng, *shape, correlation=0.8, maf=maf).astype(float)


def _simulate_missing(rng: Rng, shape: Shape) -> FloatArray:
    rates = rng.choice([0.01, 0.1, 0.4], (shape[0], 1))
    return np.where(rng.random(shape) < rates, np.nan, _simulate_linked(rng, shape))


def _simulate_dosages(rng: Rng, shape: Shape) -> FloatArray:
    accuracy = rng.uniform(0.4, 1, (shape[0], 1))
    return accuracy * _simulate_linked(rng, shape) + (1 - accuracy) * rng.random(shape)


def _simulate_populations(rng: Rng, shape: Shape) -> FloatArray:
    """Simulate three populations of equal size, with an FST of 0.2."""
    ancestral = rng.uniform(0.2, 0.8, (shape[0], 1))
    frequencies = rng.beta(4 * ancestral, 4 * (1 - ancestral), (shape[0], 3))
    return rng.binomial(2, frequencies[:, np.arange(shape[1]) % 3]).astype(float)


def _simulate_isolates(rng: Rng, shape: Shape) -> FloatArray:
    """Simulate two minorities with an FST of 0.75, beside a population with rarer alleles."""
    frequencies = np.hstack(
        [rng.uniform(0, 0.1, (shape[0], 1)), rng.beta(1 / 6, 1 / 6, (shape[0], 2))]
    )
    return rng.binomial(2, frequencies[:, _assign_isolates(shape[1])].clip(0.01, 0.99)).astype(
        float
    )


def _simulate_relatives(rng: Rng, shape: Shape) -> FloatArray:
    return simulate_sibships(rng, 4, shape[0] // 4, shape[1] // 10, 10).astype(float)


SCENARIOS: dict[str, Callable[[Rng, Shape], FloatArray]] = {
    "LD": _simulate_linked,
    "MAF 1% to 5%": lambda rng, shape: _simulate_linked(rng, shape, (0.01, 0.05)),
    "MAF 6% to 12%": lambda rng, shape: _simulate_linked(rng, shape, (0.06, 0.12)),
    "1% to 40% missing": _simulate_missing,
    "Dosages": _simulate_dosages,
    "Populations as covariates": _simulate_populations,
    ISOLATES: _simulate_isolates,
    EPISTATIC: _simulate_linked,
    "Relatives, mixed model": _simulate_relatives,
}


def count_lost_pairs(rng: Rng, scenario: str, shape: Shape = SMALL) -> tuple[int, int]:
    """Return the numbers of one trait's planted pairs that are significant, and that are lost.

    Args:
        rng: Draws the genotypes, the pairs and the noise.
        scenario: A key of `SCENARIOS`.
        shape: The numbers of variants and samples.
    """
    n_variants, n_samples = shape
    dosages, is_mixed = SCENARIOS[scenario](rng, shape), SCENARIOS[scenario] is _simulate_relatives
    pairs = np.sort(rng.permutation(n_variants)[: 2 * N_PLANTED].reshape(-1, 2))
    factors = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    products = []
    for index, pair in enumerate(pairs):
        coded = factors[pair] if index % 2 else centre_dosages(1.0 * (np.rint(dosages[pair]) == 1))
        products.append(coded.prod(axis=0))
    groups = _assign_isolates(n_samples) if scenario == ISOLATES else np.arange(n_samples) % 3
    covariates = np.eye(3)[groups, 1:]
    if scenario == EPISTATIC:
        noise = rng.normal(size=(N_PLANTED, n_samples)) * rng.uniform(0.33, 1, (N_PLANTED, 1))
        covariates = (products + np.std(products, axis=1, keepdims=True) * noise).T
    trait = rng.normal(size=n_samples) + covariates.sum(axis=1) + factors[:120:10].sum(axis=0) / 5
    intercept = np.full((n_samples, 1), n_samples**-0.5)
    for pair, product in zip(pairs, products, strict=True):
        basis = extend_basis(intercept, np.hstack([covariates, factors[pair].T]))
        trait += rng.choice([-7, 7]) * product / max(np.linalg.norm(residualize(product, basis)), 1)
    chroms = np.arange(n_variants) * 4 // n_variants if is_mixed else None
    source, model = fit_pair_model(dosages, trait, covariates, chroms=chroms)
    runner = Runner(ThreadExecutor(1), threads=1)
    with mock.patch("compute.pairwise.covariate_bounds.MAX_COVARIATE_PAIRS", 100_000):
        scan = scan_pairs(
            source, model, np.arange(n_variants), tests=TESTS, min_reported_pairs=1, runner=runner
        )
    tester = CandidateTester(source, model, TESTS, model.fit_independent, scan.threshold, runner)
    # An unbounded screening statistic gets each pair both exact tests.
    exact, _ = tester.fit_candidates(np.column_stack([pairs, np.full(N_PLANTED, 1e9)]), N_PLANTED)
    significant = exact[exact["best_neglog10p"] >= scan.threshold]
    reported = significant.merge(scan.pairs[scan.pairs["significant"]], on=["a", "b"])
    return len(significant), len(significant) - len(reported)


def main() -> None:
    """Print one row per scenario."""
    print_header("Cohort", *(f"Lost in {shape[1]:,} samples" for shape in TRAIT_COUNTS))
    for name in SCENARIOS:
        cells = []
        for shape, trait_count in TRAIT_COUNTS.items():
            rng = np.random.default_rng(0)
            counts = [count_lost_pairs(rng, name, shape) for _ in range(trait_count)]
            significant_count, lost_count = np.sum(counts, axis=0)
            cells.append(f"{lost_count} of {significant_count:,}")
        print_row(name, *cells)


if __name__ == "__main__":
    main()
