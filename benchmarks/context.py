"""Time the `gxe` and `vqtl` scans against plink2's `--glm`, in CPU seconds on one thread.

The environment variable `PLINK2` names that program. The scan is the computation on genotypes in
memory, with compiled kernels. plink2 reads the same genotypes from its file. It fits the same
terms without robust errors, and for `vqtl` it regresses ready-made absolute residuals.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.datasets import make_variant_frame
from benchmarks.reporting import print_header, print_row
from compute.calls import Calls
from compute.core.arrays import DosageArray, FloatArray
from compute.core.chunks import Runner, ThreadExecutor
from compute.genotypes import InMemoryGenotypes
from compute.gxe.exposures import ExposureTest
from compute.gxe.null_models import build_exposure_covariates
from compute.robust.scan import RobustTest, scan_robust_tests
from compute.stats.pvalues import neglog10p_to_z
from compute.vqtl.dispersion import DispersionTest
from pipelines.demo.plink_writer import write_bed

N_SAMPLES = 20_000
N_COVARIATES = 10
_BLOCK_VARIANTS = 500


class Comparison:
    """One simulated cohort, in memory and as PLINK files in `directory`."""

    def __init__(self, directory: Path, n_variants: int, missing_rate: float) -> None:
        """Simulate `n_variants` variants in `directory`, with calls missing at `missing_rate`."""
        self._directory, self._rng = directory, np.random.default_rng(1)
        sizes = np.diff([*range(0, n_variants, _BLOCK_VARIANTS), n_variants])
        blocks = [Calls.from_dosages(self._draw_dosages(size, missing_rate)) for size in sizes]
        self._source = InMemoryGenotypes(Calls.concatenate(blocks))
        sample_ids = pd.Index([f"s{index}" for index in range(N_SAMPLES)])
        dosages = (block.to_dosages() for block in blocks)
        write_bed(directory / "g", make_variant_frame(n_variants), sample_ids, dosages)
        self._ids = pd.read_csv(
            directory / "g.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"]
        )

    def _draw_dosages(self, variant_count: int, missing_rate: float) -> DosageArray:
        frequencies = self._rng.uniform(0.05, 0.5, (variant_count, 1))
        draws = self._rng.random((variant_count, N_SAMPLES), np.float32)
        is_carrier = draws < 1 - (1 - frequencies) ** 2
        dosages = np.add(is_carrier, draws < frequencies**2, dtype=np.float32)
        dosages[self._rng.random(draws.shape, np.float32) < missing_rate] = np.nan
        return dosages

    def time_scan(self, fit_test: Callable[[], RobustTest]) -> tuple[float, pd.DataFrame]:
        """Return the CPU seconds and the rows of the test that `fit_test` fits."""
        runner, calls = Runner(ThreadExecutor(1)), self._source.calls
        list(scan_robust_tests(InMemoryGenotypes(calls[:8]), [fit_test()], np.zeros(8, int)))
        start, chroms = time.process_time(), np.zeros(len(calls), int)
        rows = pd.concat(scan_robust_tests(self._source, [fit_test()], chroms, runner=runner))
        return time.process_time() - start, rows

    def time_plink2(
        self, trait: FloatArray, covariates: FloatArray, *, has_interaction: bool
    ) -> tuple[float, pd.DataFrame]:
        """Return plink2's CPU seconds and rows. An interaction is with the first covariate."""
        table = self._ids.join(pd.DataFrame(covariates).add_prefix("c"))
        table.to_csv(self._directory / "c.tsv", sep="\t", index=False)
        self._ids.assign(y=trait).to_csv(self._directory / "y.tsv", sep="\t", index=False)
        options = "--bfile g --pheno y.tsv --1 --covar c.tsv --threads 1 --out out --glm hide-covar"
        options += " omit-ref"
        if has_interaction:
            product_index = covariates.shape[1] + 2
            options += f" interaction --parameters 1-{product_index} --tests {product_index}"
        start = _get_child_seconds()
        command = [os.environ.get("PLINK2", "plink2"), *options.split()]
        subprocess.run(command, cwd=self._directory, check=True, capture_output=True)
        seconds, path = _get_child_seconds() - start, next(self._directory.glob("out.y.glm.*"))
        rows = pd.read_csv(path, sep="\t")
        path.unlink()
        return seconds, rows[rows["TEST"] == ("USER_1DF" if has_interaction else "ADD")]


def _get_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _compare_scans(comparison: Comparison, suffix: str) -> None:
    rng = np.random.default_rng(2)
    exposure, covariates = rng.normal(size=N_SAMPLES), rng.normal(size=(N_SAMPLES, N_COVARIATES))
    trait = 0.3 * exposure + rng.normal(size=N_SAMPLES)
    for label, values, has_products in (
        ("`gxe`", trait, True),
        ("`gxe` without covariate products", trait, False),
        ("`gxe`, binary", (trait > 1.3).astype(float), True),
    ):
        options: dict[str, Any] = {
            "is_binary": label.endswith("binary"),
            "covariate_interactions": has_products,
        }
        seconds, rows = comparison.time_scan(
            partial(ExposureTest.fit, values, exposure, covariates, **options)
        )
        columns = build_exposure_covariates(exposure, covariates, has_interactions=has_products)
        columns = np.roll(columns, -N_COVARIATES, axis=1)
        _print_result(
            label + suffix,
            seconds,
            rows,
            *comparison.time_plink2(values, columns, has_interaction=True),
        )
    fit_test = partial(DispersionTest.fit, trait, covariates)
    reference = comparison.time_plink2(
        fit_test().null_model.outcome.values, covariates, has_interaction=False
    )
    _print_result("`vqtl`" + suffix, *comparison.time_scan(fit_test), *reference)


def _print_result(
    label: str, seconds: float, rows: pd.DataFrame, plink_seconds: float, plink_rows: pd.DataFrame
) -> None:
    plink_z = neglog10p_to_z(-np.log10(plink_rows["P"].to_numpy()))
    differences = pd.Series(np.abs(neglog10p_to_z(rows["neglog10p"].to_numpy()) - plink_z))
    ratio = f"{plink_seconds / seconds:.1f}×"
    print_row(
        label, f"{seconds:.2f} s", f"{plink_seconds:.2f} s", ratio, f"{differences.median():.1g}"
    )


def main() -> None:
    """Print the comparison, for as many variants as the command line says."""
    n_variants = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    threadpool_limits(1)
    title = f"{N_SAMPLES:,} samples × {n_variants:,} variants, {N_COVARIATES} covariates"
    print_header(title, "Interloci", "plink2", "Speed", "Median difference in z")
    for missing_rate, suffix in ((0.0, ""), (0.01, ", 1% missing")):
        with tempfile.TemporaryDirectory(prefix="interloci-context-") as directory:
            _compare_scans(Comparison(Path(directory), n_variants, missing_rate), suffix)


if __name__ == "__main__":
    main()
