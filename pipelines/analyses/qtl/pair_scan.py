"""Turn one trait's two-QTL scan into table rows, and into findings for the verdicts."""

from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.genotypes.coding import Coding
from compute.qtl.cross import AA, AB, BB, Cross
from compute.qtl.markers import rank_proxy_markers
from compute.qtl.pairs import STATISTICS, ChromosomePairScan
from compute.qtl.permutations import compute_permutation_p, compute_permutation_threshold
from compute.qtl.probabilities import GenotypeProbabilities
from compute.qtl.projection import Float32Array
from compute.stats.disclosure import MIN_GROUP_SIZE, round_bin_width
from compute.stats.pvalues import chi2_to_neglog10p
from compute.verdicts import Finding
from pipelines.framework.tables import RowsByTable
from warehouse.schema.qtl import QtlPairLod, QtlPairs, QtlPairScans

_HEATMAP_BIN_COUNT = 200  # along the genome, at most
_MAX_NEGLOG10P = 15  # keeps the equivalent number of tests within 64 bits


@dataclass(frozen=True)
class PairTabulator:
    """Builds the two-QTL tables of each trait of one cross.

    Attributes:
        cross: The cross.
        chromosomes: Its genotype probabilities on the two-QTL scan's grid.
        variant_ids: By variant index.
        alpha: The genome-wide significance level.
    """

    cross: Cross
    chromosomes: list[GenotypeProbabilities]
    variant_ids: pd.Series
    alpha: float

    def build_results(
        self, scans: list[ChromosomePairScan], samples: IntArray
    ) -> tuple[RowsByTable, list[Finding]]:
        """Return one trait's rows without the `trait` column, and its significant interactions.

        Args:
            scans: The trait's scan of each pair of chromosomes.
            samples: The samples that have the trait.
        """
        statistics = np.array([scan.maxima for scan in scans])
        pairs = pd.DataFrame(map(self._describe_best_positions, scans))
        thresholds = {}
        for index, name in enumerate(STATISTICS):
            observed, maxima = statistics[:, index, 0], statistics[:, index, 1:].max(axis=0)
            pairs[f"lod_{name}"] = observed
            pairs[f"p_{name}"] = compute_permutation_p(observed, maxima)
            thresholds[f"threshold_{name}"] = compute_permutation_threshold(maxima, self.alpha)
        pairs["significant"] = pairs["lod_int"] > thresholds["threshold_int"]

        findings = []
        pairs[["marker_a", "marker_b"]] = None
        for index in pairs.index[pairs["significant"]]:
            finding = self._build_finding(scans[index], samples, thresholds["threshold_int"])
            pairs.loc[index, ["marker_a", "marker_b"]] = self.variant_ids[
                list(finding.variants)
            ].tolist()
            findings.append(finding)

        genome_length = sum(np.ptp(part.positions) for part in self.chromosomes)
        spacing = np.median(
            np.concatenate([np.diff(part.positions) for part in self.chromosomes] + [[1]])
        )
        bin_cm = max(round_bin_width(max(genome_length, 1) / _HEATMAP_BIN_COUNT), round(spacing, 3))
        summary = {
            "n_pairs": sum(np.count_nonzero(~np.isnan(scan.full)) for scan in scans),
            "n_permutations": statistics.shape[2] - 1,
            "bin_cm": bin_cm,
        }
        rows: RowsByTable = {
            QtlPairScans: pd.DataFrame([summary | thresholds]),
            QtlPairs: pairs,
            QtlPairLod: self._build_heatmap(scans, bin_cm),
        }
        return rows, findings

    def _describe_best_positions(self, scan: ChromosomePairScan) -> dict[str, object]:
        first, second = self.chromosomes[scan.first], self.chromosomes[scan.second]
        full, additive = _find_maximum(scan.full), _find_maximum(scan.additive)
        return {
            "chrom_a": first.name,
            "chrom_b": second.name,
            "position_a_cm": first.positions[full[0]],
            "position_b_cm": second.positions[full[1]],
            "additive_a_cm": first.positions[additive[0]],
            "additive_b_cm": second.positions[additive[1]],
        }

    def _build_finding(
        self, scan: ChromosomePairScan, samples: IntArray, threshold: float
    ) -> Finding:
        """Return the best full model's proxy markers, as one of a search with `threshold`."""
        variants: list[int] = []
        df, has_three_classes = 1, False
        for rank, index in zip((scan.first, scan.second), _find_maximum(scan.full), strict=True):
            calls, probabilities = self.cross.chromosomes[rank], self.chromosomes[rank]
            proxies = rank_proxy_markers(calls, probabilities, index, samples)
            variants.append(next(int(proxy) for proxy in proxies if proxy not in variants))
            marker_calls = calls.calls[calls.variants == variants[-1]][0, samples]
            class_sizes = [np.sum(marker_calls == code) for code in (AA, AB, BB)]
            has_three_classes |= min(class_sizes) >= MIN_GROUP_SIZE
            df *= probabilities.count_predictors(samples)
        neglog10p = min(float(chi2_to_neglog10p(2 * np.log(10) * threshold, df)), _MAX_NEGLOG10P)
        coding: Coding = "genotypic" if has_three_classes else "additive"
        equivalent_test_count = max(round(0.05 * 10**neglog10p), 1)
        return Finding(tuple(sorted(variants)), (coding, coding), equivalent_test_count)

    def _build_heatmap(self, scans: list[ChromosomePairScan], bin_cm: float) -> pd.DataFrame:
        offsets, bins = [], []
        for part in self.chromosomes:
            numbers = ((part.positions - part.positions[0]) / bin_cm + 1e-6).astype(int)
            distinct_numbers, first_indices = np.unique(numbers, return_index=True)
            offsets.append(first_indices)
            bins += [
                (part.name, part.positions[0] + bin_cm * number) for number in distinct_numbers
            ]
        spans = list(starmap(slice, pairwise(np.cumsum([0, *map(len, offsets)]))))
        maxima = np.full((3, len(bins), len(bins)), np.nan)
        for scan in scans:
            scores = np.array([scan.full, scan.additive, scan.full - scan.additive])
            scores = np.fmax.reduceat(scores, offsets[scan.first], axis=1)
            scores = np.fmax.reduceat(scores, offsets[scan.second], axis=2)
            maxima[:, spans[scan.first], spans[scan.second]] = scores
        rows, columns = np.nonzero(~np.isnan(maxima[0]))
        first = pd.DataFrame(bins, columns=["chrom_a", "position_a_cm"]).take(rows)
        second = pd.DataFrame(bins, columns=["chrom_b", "position_b_cm"]).take(columns)
        lod = pd.DataFrame(maxima[:, rows, columns].T, columns=["lod_full", "lod_add", "lod_int"])
        return pd.concat([part.reset_index(drop=True) for part in (first, second, lod)], axis=1)


def _find_maximum(lod: Float32Array) -> tuple[int, int]:
    return divmod(int(np.nanargmax(lod)), lod.shape[1])
