"""Mapping of lead variants to their LD proxies, and of variants to genes.

All positions are on one `GenomeAxis`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import BoolArray, IntArray
from compute.genome.intervals import find_interval_overlaps, find_nearest_intervals
from compute.ld.correlation import LdReference

# Base pairs upstream and downstream of the transcription start site (TSS).
PROMOTER_WINDOW = (250, 500)
BASAL_DOMAIN_WINDOW = (5000, 1000)
MAX_DOMAIN_EXTENSION = 1_000_000
FLANK_SIZE = 1000
REGIONS = ("in a gene", "upstream", "downstream", "intergenic")


def find_ld_proxies(
    reference: LdReference, positions: IntArray, min_r2: float, window: float, leads: IntArray
) -> pd.DataFrame:
    """Find the variants in LD with each lead variant.

    Args:
        reference: The genotypes that LD is measured in.
        positions: Every variant's position.
        min_r2: The r² that a proxy must exceed.
        window: The greatest distance from a lead to a proxy, in base pairs.
        leads: Variant indices. They should be close together, since they share one LD panel.

    Returns:
        A row per pair, with the variant indices `lead` and `marker`, and their `r2`.
    """
    lead_rows, markers = find_interval_overlaps(
        positions[leads] - int(window), positions[leads] + int(window), positions
    )
    pair_leads = leads[lead_rows]
    panel_variants, marker_rows = np.unique(markers, return_inverse=True)
    panel = reference.load_panel(panel_variants)
    r2 = panel.compute_r2(panel_variants.searchsorted(pair_leads), marker_rows)
    pairs = pd.DataFrame({"lead": pair_leads, "marker": markers, "r2": r2})
    return pairs[(r2 > min_r2) & (pair_leads != markers)]


@dataclass(frozen=True)
class GeneMap:
    """The coordinates of genes, in genome order.

    Attributes:
        first_positions: Each gene's lowest position.
        last_positions: Its highest position.
        is_reverse: Whether it is on the reverse strand. A gene with no strand counts as forward.
    """

    first_positions: IntArray
    last_positions: IntArray
    is_reverse: BoolArray

    @property
    def tss_positions(self) -> IntArray:
        """The position of each gene's TSS."""
        return np.where(self.is_reverse, self.last_positions, self.first_positions)

    def find_nearby_genes(self, positions: IntArray, max_distance: int) -> pd.DataFrame:
        """Find the genes within `max_distance` base pairs of each of `positions`.

        Returns:
            A row per pair, with the position's index in `place`, the `gene` index and `distance`.
        """
        first, last = self.first_positions, self.last_positions
        genes, indices = find_interval_overlaps(
            first - max_distance, last + max_distance, positions
        )
        distances = np.maximum(first[genes] - positions[indices], positions[indices] - last[genes])
        return pd.DataFrame({"place": indices, "gene": genes, "distance": distances.clip(0)})

    def find_contacted_genes(self, positions: IntArray, anchors: IntArray) -> pd.DataFrame:
        """Find the genes whose promoter a chromatin loop connects to each position.

        Args:
            positions: The variants' positions.
            anchors: The first and last positions of each loop's two anchors, shape (n_loops, 4).

        Returns:
            A row per pair, with the position's index in `place`, and the `gene` index.
        """
        loops = np.vstack([anchors, anchors[:, [2, 3, 0, 1]]])  # in both directions
        promoter_first, promoter_last = self._get_tss_windows(*PROMOTER_WINDOW)
        loop_rows, indices = find_interval_overlaps(loops[:, 0], loops[:, 1], positions)
        distal_first, distal_last = loops[loop_rows, 2], loops[loop_rows, 3]
        contacts, genes = find_interval_overlaps(
            distal_first - sum(PROMOTER_WINDOW), distal_last, promoter_first
        )
        overlaps = promoter_last[genes] >= distal_first[contacts]
        return pd.DataFrame({"place": indices[contacts], "gene": genes})[overlaps].drop_duplicates()

    def classify_regions(self, positions: IntArray) -> np.ndarray:
        """Label each of `positions` with the first of `REGIONS` that applies.

        Upstream and downstream mean within `FLANK_SIZE` base pairs of a gene.
        """

        def measure_distances(first: IntArray, last: IntArray) -> np.ndarray:
            return find_nearest_intervals(positions, positions, first, last)[1]

        ends = np.where(self.is_reverse, self.first_positions, self.last_positions)
        conditions = [
            measure_distances(self.first_positions, self.last_positions) == 0,
            measure_distances(self.tss_positions, self.tss_positions) <= FLANK_SIZE,
            measure_distances(ends, ends) <= FLANK_SIZE,
        ]
        return np.select(conditions, REGIONS[:3], REGIONS[3])

    def find_regulatory_domains(self, positions: IntArray) -> sparse.csr_array:
        """Find the regulatory domains that contain each of `positions`, by GREAT's rule.

        A gene's basal domain is extended to the neighboring basal domains, or to 1 Mb.

        Returns:
            An incidence matrix, shape (n_positions, n_genes).
        """
        order = np.argsort(self.tss_positions)
        basal_first, basal_last = self._get_tss_windows(*BASAL_DOMAIN_WINDOW)
        tss, basal_first, basal_last = (
            self.tss_positions[order],
            basal_first[order],
            basal_last[order],
        )
        after_previous = np.append(0, np.maximum.accumulate(basal_last)[:-1] + 1)
        before_next = np.append(np.minimum.accumulate(basal_first[::-1])[-2::-1] - 1, 1 << 62)
        extended_first = np.maximum(after_previous, tss - MAX_DOMAIN_EXTENSION)
        extended_last = np.minimum(before_next, tss + MAX_DOMAIN_EXTENSION)
        domains, indices = find_interval_overlaps(
            np.minimum(basal_first, extended_first),
            np.maximum(basal_last, extended_last),
            positions,
        )
        return build_incidence_matrix(indices, order[domains], (len(positions), len(order)))

    def _get_tss_windows(self, upstream: int, downstream: int) -> tuple[IntArray, IntArray]:
        left_extent = np.where(self.is_reverse, downstream, upstream)
        return self.tss_positions - left_extent, self.tss_positions + (
            upstream + downstream - left_extent
        )


def build_incidence_matrix(
    rows: IntArray, columns: IntArray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Build a matrix of `shape` with 1 at each pair of `rows` and `columns`, even if repeated."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape).sign()


def merge_leads_into_loci(
    positions: IntArray, lead_genes: sparse.csr_array, max_distance: int
) -> IntArray:
    """Return each lead variant's locus index. Leads that share a gene or are close share a locus.

    Args:
        positions: The leads' positions.
        lead_genes: An incidence matrix, shape (n_leads, n_genes).
        max_distance: In base pairs.
    """
    close_pairs = find_interval_overlaps(positions, positions + max_distance, positions)
    is_close = build_incidence_matrix(*close_pairs, (len(positions), len(positions)))
    graph = is_close + lead_genes @ lead_genes.T
    return sparse.csgraph.connected_components(graph, directed=False)[1]
