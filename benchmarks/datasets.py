"""The benchmarks' inputs: cached simulations, and the location of the real data sets."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray
from compute.core.chunks import create_chunk_rng
from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed

# Inputs are slow to simulate, so they are kept between runs.
CACHE_DIRECTORY = Path(
    os.environ.get("INTERLOCI_BENCHMARK_DIR", Path(tempfile.gettempdir(), "interloci-bench"))
)
N_TRAITS = 20
N_COVARIATES = 12
BINARY_TRAIT = "disease"
_CALLS_PER_BLOCK = 20_000_000
_CAUSAL_STRIDE = 50  # every 50th variant of a block affects every trait

# One row in a hundred shares its rsID with the previous row, as at multi-allelic sites.
_REGENIE_QUERY = """
    SELECT 1 + 22 * i // {row_count} AS CHROM, 1 + i % ({row_count} // 22) * {spacing} AS GENPOS,
           'rs' || hash(i - (i % 100 = 1)::INT) % 4000000000 AS ID,
           'ACGT'[1 + i % 4] AS ALLELE0, 'CGTA'[1 + i % 4] AS ALLELE1,
           round(0.001 + 0.998 * random(), 6) AS A1FREQ, round(random(), 6) AS INFO, 400000 AS N,
           'ADD' AS TEST, round(z * se, 8) AS BETA, se AS SE, round(z * z, 6) AS CHISQ,
           round(-log10(p), 6) AS LOG10P, 'NA' AS EXTRA
    FROM (SELECT *, sign(random() - 0.5) * -ln(p / (2 - p)) / 1.702 AS z
          FROM (SELECT range AS i, random() AS p, round(0.002 + random() / 50, 8) AS se
                FROM range({row_count})))
"""


def get_test_data_directory() -> Path:
    """Return the directory of the real data sets.

    Raises:
        SystemExit: If INTERLOCI_TEST_DATA is not set.
    """
    directory = os.environ.get("INTERLOCI_TEST_DATA")
    if not directory:
        raise SystemExit("Set INTERLOCI_TEST_DATA to the directory of the real data sets.")
    return Path(directory).resolve()


def ensure_cohort(n_samples: int, n_variants: int, missing_rate: float = 0.0) -> Path:
    """Simulate a cohort unless it is cached, and return the prefix of its files.

    Beside the PLINK 1 files, `.traits` holds the polygenic traits y0 to y19 and `BINARY_TRAIT`,
    and `.covar` holds the covariates c0 to c11.

    Args:
        n_samples: The number of samples.
        n_variants: The number of variants, which are 1 kb apart on 22 chromosomes.
        missing_rate: The proportion of missing calls, in whole percentage points.
    """
    prefix = CACHE_DIRECTORY / f"cohort_{n_samples}x{n_variants}_{round(missing_rate * 100)}"
    if prefix.with_suffix(".covar").exists():  # the last file to be written
        return prefix
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    trait_rng = create_chunk_rng(1, "traits")
    block_size = min(max(_CALLS_PER_BLOCK // n_samples, 100), n_variants)
    genetic_values = np.zeros((n_samples, N_TRAITS))

    def simulate_blocks() -> Iterator[DosageArray]:
        """Yield the dosages, and accumulate their effects in `genetic_values`."""
        for start in range(0, n_variants, block_size):
            rng = create_chunk_rng(1, "genotypes", start)
            count = min(block_size, n_variants - start)
            dosages = simulate_chromosome(rng, count, n_samples, correlation=0.7, maf=(0.01, 0.5))
            causal = dosages[::_CAUSAL_STRIDE]
            genetic_values[:] += causal.T @ trait_rng.normal(size=(len(causal), N_TRAITS))
            missing_indices = rng.integers(dosages.size, size=int(missing_rate * dosages.size))
            dosages.ravel()[missing_indices] = np.nan
            yield dosages

    sample_ids = [f"s{index}" for index in range(n_samples)]
    write_bed(prefix, make_variant_frame(n_variants), sample_ids, simulate_blocks())
    write_phenotypes(prefix, trait_rng, sample_ids, genetic_values)
    return prefix


def make_variant_frame(n_variants: int) -> pd.DataFrame:
    """Return `n_variants` variants that are 1 kb apart on 22 chromosomes."""
    indices = np.arange(n_variants)
    return pd.DataFrame(
        {
            "marker": [f"rs{index}" for index in indices],
            "chrom": 1 + 22 * indices // n_variants,
            "pos": 1000 * (indices + 1) % 2**30,
            "effect_allele": "A",
            "other_allele": "G",
        }
    )


def write_phenotypes(
    prefix: Path, rng: np.random.Generator, sample_ids: list[str], genetic_values: FloatArray
) -> None:
    """Write the `.traits` and `.covar` files of a simulated cohort.

    Args:
        prefix: The path of both files, without a suffix.
        rng: Draws the covariates and the residuals.
        sample_ids: The sample IDs, which are also written as family IDs.
        genetic_values: Shape (n_samples, n_traits).
    """
    index = pd.MultiIndex.from_arrays([sample_ids, sample_ids], names=["FID", "IID"])
    covariates = pd.DataFrame(rng.normal(size=(len(index), N_COVARIATES)), index).add_prefix("c")
    centered = genetic_values - genetic_values.mean(axis=0)
    values = 0.65 * centered / genetic_values.std(axis=0) + rng.normal(size=genetic_values.shape)
    traits = pd.DataFrame(values + 0.3 * covariates[["c0"]].to_numpy(), index).add_prefix("y")
    is_case = traits["y0"] > traits["y0"].quantile(0.9)
    traits[BINARY_TRAIT] = np.where(is_case, 2, 1)  # PLINK's coding
    traits.to_csv(prefix.with_suffix(".traits"), sep="\t", float_format="%.5f")
    covariates.to_csv(prefix.with_suffix(".covar"), sep="\t", float_format="%.5f")


def get_cohort_inputs(prefix: Path) -> dict[str, str]:
    """Return the study keys that name a simulated cohort's files.

    Args:
        prefix: The result of `ensure_cohort`.
    """
    suffixes = {"genotypes": ".bed", "phenotypes": ".traits", "covariates": ".covar"}
    return {key: str(prefix.with_suffix(suffix)) for key, suffix in suffixes.items()}


def write_null_sumstats(
    connection: duckdb.DuckDBPyConnection, path: Path, row_count: int, *, spacing: int, seed: float
) -> None:
    """Write summary statistics with uniform p-values, in regenie's format.

    Args:
        connection: Generates the rows.
        path: The file to write. It is compressed if its name ends in `.gz`.
        row_count: The number of variants.
        spacing: The distance between adjacent variants, in base pairs.
        seed: DuckDB's random seed, from -1 to 1.
    """
    connection.execute(f"SET enable_progress_bar = false; SELECT setseed({seed})").fetchall()
    query = _REGENIE_QUERY.format(row_count=row_count, spacing=spacing)
    connection.sql(query).write_csv(str(path), sep=" ")


def ensure_sumstats(row_count: int, suffix: str = "") -> Path:
    """Simulate a file of summary statistics unless it is cached, and return its path.

    Args:
        row_count: The number of variants.
        suffix: `.gz` for a compressed file.
    """
    path = CACHE_DIRECTORY / f"sumstats_{row_count}.regenie{suffix}"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        with duckdb.connect() as connection:
            write_null_sumstats(connection, path, row_count, spacing=29, seed=0.1)
    return path
