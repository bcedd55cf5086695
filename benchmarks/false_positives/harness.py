"""What a module of scenarios needs: the types of a row, and a refresh of simulated data.

A module of this package that defines `SCENARIOS`, a sequence of `Scenario`, is an area.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from compute.core.arrays import DosageArray, FloatArray
from pipelines.demo.plink_writer import write_bed
from testing.workspace import WorkspaceDriver

NOMINAL_RATE = 0.05
STUDY_KEY = "simulated"


@dataclass(frozen=True)
class Rate:
    """The proportion of trials with some outcome.

    Attributes:
        outcome: What was counted, such as "a locus" or "a `supported` pair".
        count: The number of trials with that outcome.
        trial_count: The number of trials, which are usually traits.
        kind: A "false" rate must not exceed `NOMINAL_RATE`. "power" counts true findings, and
            "context" anything else, such as findings before their verdict.
    """

    outcome: str
    count: int
    trial_count: int
    kind: Literal["false", "power", "context"] = "false"

    @property
    def proportion(self) -> float:
        """The observed rate."""
        return self.count / self.trial_count

    @property
    def standard_error(self) -> float:
        """The binomial Monte Carlo standard error of `proportion`."""
        return float(np.sqrt(self.proportion * (1 - self.proportion) / self.trial_count))

    @property
    def confidence_interval(self) -> tuple[float, float]:
        """The exact 95% interval, which has a positive width even if `count` is 0."""
        return tuple(stats.binomtest(int(self.count), self.trial_count).proportion_ci())

    @property
    def is_inflated(self) -> bool:
        """Whether this is a false rate whose whole interval lies above `NOMINAL_RATE`."""
        return self.kind == "false" and self.confidence_interval[0] > NOMINAL_RATE


@dataclass(frozen=True)
class Scenario:
    """One row of the benchmark.

    Attributes:
        name: Unique within its area. It selects the row, and seeds its random generator.
        measure: Takes a random generator and the number of trials, and returns the row's rates.
    """

    name: str
    measure: Callable[[np.random.Generator, int], Sequence[Rate]]


@contextmanager
def open_temporary_workspace() -> Iterator[WorkspaceDriver]:
    """Yield an empty single-threaded workspace, which is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="interloci-false-positives-") as directory:
        driver = WorkspaceDriver(Path(directory))
        driver.write_settings(compute={"threads": 1})
        yield driver


def write_study(
    driver: WorkspaceDriver,
    variants: pd.DataFrame,
    dosages: DosageArray,
    traits: FloatArray,
    *,
    covariates: pd.DataFrame | None = None,
    key: str = STUDY_KEY,
    **sections: object,
) -> None:
    """Write a study file with its PLINK 1 genotypes, its traits and any covariates.

    Args:
        driver: The workspace.
        variants: Has `marker`, `chrom`, `pos`, `effect_allele` and `other_allele`.
        dosages: Hard calls, shape (n_variants, n_samples), with NaN for a missing call.
        traits: Shape (n_traits, n_samples). They are named t0, t1 and so on.
        covariates: One row per sample, in the order of `dosages`.
        key: The study's key, which also names its files.
        **sections: The other keys of the study file, such as `gwas={}`.
    """
    directory = driver.studies_directory
    sample_ids = pd.Index([f"{key}{index}" for index in range(dosages.shape[1])], name="sample")
    write_bed(directory / key, variants, sample_ids, [dosages])
    trait_table = pd.DataFrame(np.transpose(traits), sample_ids).add_prefix("t")
    trait_table.to_csv(directory / f"{key}_traits.csv")
    inputs = {"genotypes": f"{key}.bed", "phenotypes": f"{key}_traits.csv"}
    if covariates is not None:
        inputs["covariates"] = f"{key}_covariates.csv"
        covariates.set_axis(sample_ids).to_csv(directory / inputs["covariates"])
    driver.write_study(key, **inputs | sections)


def refresh_study(driver: WorkspaceDriver, key: str = STUDY_KEY) -> None:
    """Run the refresh engine on the study `key` of `driver`, and raise its first error.

    `CROSS_STUDY_KEY` as `key` runs the comparisons between studies.
    """
    for error in driver.refresh_without_dagster(key):
        raise error


def count_traits(driver: WorkspaceDriver, rows: str) -> int:
    """Count the distinct traits in `driver`'s warehouse among `rows`, a SQL FROM clause."""
    return driver.query_rows(f"SELECT count(DISTINCT (study, trait)) FROM {rows}")[0][0]
