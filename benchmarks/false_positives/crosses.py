"""QTL scans of a simulated F2: null traits, and two loci with and without an interaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

import numpy as np

from benchmarks.false_positives.harness import (
    STUDY_KEY,
    Rate,
    Scenario,
    count_traits,
    open_temporary_workspace,
    refresh_study,
)
from compute.core.arrays import FloatArray
from compute.qtl.cross import MISSING, Cross
from testing.simulations.crosses import simulate_cross, write_rqtl_file
from testing.workspace import WorkspaceDriver

_SAMPLE_COUNT = 300
# The trait's mean, in residual SDs, by the numbers of B alleles at two unlinked markers.
_TWO_LOCUS_MEANS = {
    "additive": np.add.outer([0, 0.7, 1.4], [0, 0.7, 1.4]),
    "dominant": np.add.outer([0, 1.4, 1.4], [0, 1.4, 1.4]),
    "complementary": 2.0 * np.outer([0, 1, 1], [0, 1, 1]),
    "masking": np.outer([0, 1, 1], [0, 1.3, 2.6]),
}


@contextmanager
def _scan_traits(cross: Cross, traits: FloatArray, **section: object) -> Iterator[WorkspaceDriver]:
    with open_temporary_workspace() as driver:
        columns = {f"t{index}": values for index, values in enumerate(traits)}
        write_rqtl_file(driver.studies_directory / "cross.csv", cross, columns)
        settings = {"step_cm": 5, "permutations": 99} | section
        genotypes = {"file": "cross.csv", "format": "rqtl"}
        driver.write_study(STUDY_KEY, genotypes=genotypes, qtl=settings)
        refresh_study(driver)
        yield driver


def measure_null_traits(design: str, rng: np.random.Generator, trial_count: int) -> list[Rate]:
    """Count the null traits with a significant peak.

    Args:
        design: `log-normal`, `rare cases` or `selective genotyping`.
        rng: The random generator.
        trial_count: The number of traits.
    """
    cross = simulate_cross(rng, "f2", _SAMPLE_COUNT, chromosome_count=5, missing=0.05)
    traits = rng.normal(size=(trial_count, _SAMPLE_COUNT))
    model = "mixed"
    if design == "log-normal":
        traits = np.exp(traits)
    elif design == "rare cases":
        traits, model = (traits > 1.6).astype(float), "linear"
    else:  # the first third has each trait's extremes, and only it is typed on most chromosomes
        traits = np.take_along_axis(traits, np.argsort(-np.abs(traits)), axis=1)
        for stratum in np.split(traits, [_SAMPLE_COUNT // 3], axis=1):
            rng.permuted(stratum, axis=1, out=stratum)
        for chromosome in cross.chromosomes[1:]:
            chromosome.calls[:, _SAMPLE_COUNT // 3 :] = MISSING
    with _scan_traits(cross, traits, model=model) as driver:
        return [Rate("a QTL", count_traits(driver, "qtl_peaks WHERE significant"), trial_count)]


def measure_two_loci(pattern: str, rng: np.random.Generator, trial_count: int) -> list[Rate]:
    """Count the traits with a significant interaction in the two-QTL scan, and a supported one.

    Args:
        pattern: A key of `_TWO_LOCUS_MEANS`.
        rng: The random generator.
        trial_count: The number of traits.
    """
    cross = simulate_cross(rng, "f2", _SAMPLE_COUNT, chromosome_count=4, length_cm=60)
    means = _TWO_LOCUS_MEANS[pattern][cross.chromosomes[0].calls[2], cross.chromosomes[2].calls[4]]
    traits = means + rng.normal(size=(trial_count, _SAMPLE_COUNT))
    kind: Literal["false", "power"] = "false" if pattern in ("additive", "dominant") else "power"
    with _scan_traits(cross, traits, model="linear", step_cm=10, pairs=True) as driver:
        significant_count = count_traits(driver, "qtl_pairs WHERE significant")
        supported_count = count_traits(driver, "interactions WHERE verdict = 'supported'")
    return [
        Rate("a significant interaction", significant_count, trial_count, kind),
        Rate("a `supported` pair", supported_count, trial_count, kind),
    ]


SCENARIOS = [
    *(
        Scenario(f"null traits, {design}", partial(measure_null_traits, design))
        for design in ("log-normal", "rare cases", "selective genotyping")
    ),
    *(
        Scenario(f"two QTL, {pattern}", partial(measure_two_loci, pattern))
        for pattern in _TWO_LOCUS_MEANS
    ),
]
