"""Dominant, recessive and genotypic (2-df) tests of single variants.

Each genotype class's indicator is tested as a variant is, against the same null model. The
genotypic test combines the two rarest classes' statistics. Their correlation follows from the three
score variances, because the indicators sum to 1. For least squares the result is the usual F test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from compute.calls import MISSING_CALL, Calls
from compute.core.arrays import FloatArray
from compute.genotypes.blocks import iter_variant_calls
from compute.genotypes.qc import compute_maf
from compute.gwas.chunks import AssociationTest, ChunkEstimates, ChunkScanner
from compute.gwas.kernels import ScanKernels
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.pvalues import chi2_to_neglog10p, f_to_neglog10p, neglog10p_to_z

Coding = Literal["dominant", "recessive", "genotypic"]

_MAX_EXPLAINED = 1 - 1e-12


@dataclass(frozen=True)
class CodingScanner(ChunkScanner):
    """Tests a chunk of diploid variants under other codings. Dosages are rounded.

    Attributes:
        codings: The tests to report.
        min_allele_frequency: The lowest minor allele frequency. `min_maf` applies to indicators.
    """

    codings: Sequence[Coding] = ()
    min_allele_frequency: float = 0.0

    def run_tests(
        self, tests: list[AssociationTest], variants: range, kernels: ScanKernels
    ) -> pd.DataFrame:
        """Return the rows of `variants`, from `tests` that were built with the same `kernels`.

        A test has a row only if each group that it compares has `MIN_GROUP_SIZE` samples.
        """
        blocks = [
            calls.to_hard_calls() for calls in iter_variant_calls(self.source, np.array(variants))
        ]
        classes = [
            self.estimate_effects(
                tests, [_indicate_class(each, copies) for each in blocks], kernels
            )
            for copies in range(3)
        ]
        n = classes[0]["n"]
        counts = np.array([estimates["dosage_sum"] / 2 for estimates in classes]).round()
        eaf = (counts[1] + 2 * counts[2]) / np.maximum(2 * n, 1)
        is_common = compute_maf(eaf) >= self.min_allele_frequency
        columns, _ = self.find_result_columns()
        traits = np.array(sorted(columns, key=columns.__getitem__))

        frames = []
        for coding in self.codings:
            if coding == "genotypic":
                fields = {"neglog10p": _test_genotypic(classes)}
                smallest_group = counts.min(axis=0)
            else:
                copies, scale = (0, -2) if coding == "dominant" else (2, 2)
                fields = {
                    "beta": scale * classes[copies]["beta"],
                    "se": 2 * classes[copies]["se"],
                    "neglog10p": classes[copies]["neglog10p"],
                }
                smallest_group = np.minimum(counts[copies], n - counts[copies])
            is_reported = is_common & (smallest_group >= MIN_GROUP_SIZE)
            is_reported &= np.isfinite(fields["neglog10p"])
            row_indices, column_indices = np.nonzero(is_reported)
            keys = {"variant": variants.start + row_indices, "trait": traits[column_indices]}
            fields |= {"eaf": eaf, "n": n.astype(np.int32)}
            values = {name: array[is_reported] for name, array in fields.items()}
            frames.append(pd.DataFrame({**keys, "test": coding, **values}))
        rows = pd.concat(frames).sort_values("variant", kind="stable")
        return rows.reindex(columns=[*keys, "test", "eaf", "n", "beta", "se", "neglog10p"])


def _indicate_class(calls: Calls, copies: int) -> Calls:
    """Recode hard calls as 2 where they equal `copies`, and as 0 elsewhere unless missing."""
    shifts = np.arange(0, 8, 2)
    codes = (np.arange(256)[:, None] >> shifts) & 3
    recoded = np.where(codes == MISSING_CALL, MISSING_CALL, 2 * (codes == copies))
    packed = np.sum(recoded << shifts, axis=1).astype(np.uint8)[calls.packed]
    packed[:, -1] &= 0xFF >> 2 * (-calls.n_samples % 4)  # the padding stays 0
    return Calls(packed, calls.n_samples)


def _test_genotypic(classes: list[ChunkEstimates]) -> FloatArray:
    """Return the 2-df test's -log10 p, from the tests of the three classes' indicators."""
    variances = np.array([estimates["variance"] for estimates in classes])
    order = np.argsort(variances, axis=0)
    smallest, middle, largest = np.take_along_axis(variances, order, axis=0)
    df = classes[0]["df"]
    is_normal = np.isinf(df)  # a binary trait's p-values are better calibrated than its SEs
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = []
        for estimates in classes:
            t = estimates["beta"] / estimates["se"]
            z = np.sign(t) * neglog10p_to_z(estimates["neglog10p"])
            statistics.append(np.where(is_normal, z, t / np.sqrt(df + t**2)))
        first, second, _ = np.take_along_axis(np.array(statistics), order, axis=0)
        correlation = (largest - smallest - middle) / (2 * np.sqrt(smallest * middle))
        # A chi-square for a binary trait, and otherwise the proportion of variance explained.
        combined = first**2 + (second - correlation * first) ** 2 / (1 - correlation**2)
        combined[~(np.abs(correlation) < 0.999)] = np.nan
        explained = np.minimum(combined[~is_normal], _MAX_EXPLAINED)
        residual_df = df[~is_normal] - 1
        neglog10p = np.empty(combined.shape)
        neglog10p[is_normal] = chi2_to_neglog10p(combined[is_normal], 2)
        f = explained / (1 - explained) * residual_df / 2
        neglog10p[~is_normal] = f_to_neglog10p(f, 2, residual_df)
    return neglog10p
