"""Turn one trait's single-QTL scan into table rows."""

import numpy as np
import pandas as pd

from compute.mixed.null import Outcome
from compute.qtl.cross import ChromosomeCalls, Cross
from compute.qtl.peaks import estimate_class_means, find_peaks
from compute.qtl.permutations import compute_permutation_p, compute_permutation_threshold
from compute.qtl.probabilities import GenotypeProbabilities
from compute.qtl.scan import ChromosomeScan
from pipelines.analyses.qtl.settings import QtlSection
from pipelines.framework.tables import RowsByTable
from warehouse.schema.qtl import QtlChromosomes, QtlEffects, QtlLod, QtlPeaks, QtlScans


def list_scan_positions(
    chromosomes: list[GenotypeProbabilities], variant_ids: pd.Series
) -> pd.DataFrame:
    """Return `chrom`, `position_cm` and `marker` along `chromosomes`, named by `variant_ids`."""
    variants = np.concatenate([part.variants for part in chromosomes])
    return pd.DataFrame(
        {
            "chrom": [part.name for part in chromosomes for _ in part.positions],
            "position_cm": np.concatenate([part.positions for part in chromosomes]),
            "marker": variant_ids.reindex(variants).to_numpy(),
        }
    )


class ScanTabulator:
    """Builds the single-QTL tables of each trait of one cross."""

    def __init__(
        self,
        cross: Cross,
        chromosomes: list[GenotypeProbabilities],
        variant_ids: pd.Series,
        section: QtlSection,
    ) -> None:
        """Keep what all traits share.

        Args:
            cross: The cross.
            chromosomes: Its genotype probabilities.
            variant_ids: By variant index.
            section: The study's `qtl` section.
        """
        self._cross, self._chromosomes = cross, chromosomes
        self._variant_ids, self._section = variant_ids, section
        self._positions = list_scan_positions(chromosomes, variant_ids)

    def build_rows(
        self, outcome: Outcome, scans: list[ChromosomeScan], *, model: str, stratum_count: int
    ) -> RowsByTable:
        """Return one trait's rows, without the `trait` column.

        Args:
            outcome: The trait.
            scans: Its scan of each chromosome.
            model: The published name of its model.
            stratum_count: The number of permutation strata.
        """
        section = self._section
        maxima = np.max([scan.permuted_maxima for scan in scans], axis=0)
        threshold = compute_permutation_threshold(maxima, section.alpha)
        peaks = pd.DataFrame(
            row
            for rank, scan in enumerate(scans)
            for row in self._describe_peaks(rank, scan, threshold)
        )
        peaks["p"] = compute_permutation_p(peaks["lod"].to_numpy(), maxima)
        peaks["significant"] = peaks["lod"] > threshold
        effects = [
            estimate_class_means(self._chromosomes[peak.chrom_rank], peak.position, outcome).assign(
                chrom=peak.chrom, position_cm=peak.position_cm
            )
            for peak in peaks[
                peaks["significant"] | (peaks.index == peaks["lod"].idxmax())
            ].itertuples()
        ]
        summary = {
            "cross_type": self._cross.cross_type,
            "model": model,
            "transform": "none" if outcome.is_binary else section.transform,
            "n": len(outcome.samples),
            "n_permutations": section.permutations,
            "n_strata": stratum_count,
            "alpha": section.alpha,
            "threshold": threshold,
            "lod_drop": section.lod_drop,
        }
        return {
            QtlScans: pd.DataFrame([summary]),
            QtlChromosomes: self._describe_chromosomes(outcome, scans),
            QtlLod: self._positions.assign(lod=np.concatenate([scan.lod for scan in scans])),
            QtlPeaks: peaks,
            QtlEffects: pd.concat(effects),
        }

    def _describe_chromosomes(self, outcome: Outcome, scans: list[ChromosomeScan]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "chrom": part.name,
                "chrom_rank": rank,
                "first_cm": calls.positions[0],
                "last_cm": calls.positions[-1],
                "df": part.count_predictors(outcome.samples),
                "h2": scan.heritability,
            }
            for rank, (calls, part, scan) in enumerate(
                zip(self._cross.chromosomes, self._chromosomes, scans, strict=True)
            )
        )

    def _describe_peaks(
        self, rank: int, scan: ChromosomeScan, threshold: float
    ) -> list[dict[str, object]]:
        calls, positions = self._cross.chromosomes[rank], self._chromosomes[rank].positions
        peaks = find_peaks(
            positions,
            scan.lod,
            lod_drop=self._section.lod_drop,
            threshold=threshold,
            peak_drop=self._section.peak_drop or np.inf,
        )
        return [
            {
                "chrom": calls.name,
                "chrom_rank": rank,
                "position": peak.index,
                "position_cm": positions[peak.index],
                "marker": self._find_nearest_marker(calls, positions[peak.index]),
                "lod": scan.lod[peak.index],
                "ci_low_cm": positions[peak.lod_interval[0]],
                "ci_high_cm": positions[peak.lod_interval[1]],
                "bayes_low_cm": positions[peak.bayes_interval[0]],
                "bayes_high_cm": positions[peak.bayes_interval[1]],
            }
            for peak in peaks
        ]

    def _find_nearest_marker(self, calls: ChromosomeCalls, position: float) -> str:
        return self._variant_ids[calls.variants[np.abs(calls.positions - position).argmin()]]
