"""Grouping of significant variants into LD clumps, and of nearby clumps into loci."""

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.genome.intervals import find_window_bounds
from compute.ld.correlation import ABSENT_VARIANT, ADJACENT_MARKERS, LdPanel

_UNKNOWN_MARKER_DISTANCE = 1 << 20  # to or from a variant that the LD reference does not have


def find_loci(
    hits: pd.DataFrame, panel: LdPanel, *, r2: float, window: float, merge_distance: float
) -> pd.DataFrame:
    """Assign each significant variant to a clump and a locus, separately for each trait.

    A clump extends for as long as its LD does, so the broad peak of a cross is a single clump.

    Args:
        hits: One chromosome's significant variants, with `trait`, `variant`, `pos`, `neglog10p` and
            `marker`, which is the variant's index in the LD reference or `ABSENT_VARIANT`.
        panel: The same variants, in the same order.
        r2: The smallest r² between a clump's index variant and its other variants.
        window: How far a clump searches beyond each of its variants, in base pairs.
        merge_distance: Clumps within this many base pairs form one locus.

    Returns:
        `hits` with the `index_variant` of each row's clump and the `lead_variant` of its locus.
    """
    hits = hits.reset_index(drop=True)
    index_rows, lead_rows = np.empty(len(hits), int), np.empty(len(hits), int)
    positions, markers, neglog10p = (
        hits[name].to_numpy() for name in ("pos", "marker", "neglog10p")
    )
    for trait_rows in hits.groupby("trait").indices.values():
        rows = trait_rows[np.argsort(positions[trait_rows], kind="stable")]
        window_bounds = _find_hit_windows(positions[rows], markers[rows], window)
        clumps = panel.clump_variants(
            rows, neglog10p[rows], window_bounds, r2=r2, extend_window=True
        )
        _, merge_stops = _find_hit_windows(positions[rows], markers[rows], merge_distance)
        loci = _merge_clumps(clumps, merge_stops)
        index_rows[rows] = rows[clumps]
        # Sorting keeps each locus's range of indices, and puts its strongest variant first.
        lead_rows[rows] = rows[np.lexsort([-neglog10p[rows], loci])[np.searchsorted(loci, loci)]]
    variant_ids = hits["variant"].to_numpy()
    return hits.assign(index_variant=variant_ids[index_rows], lead_variant=variant_ids[lead_rows])


def _find_hit_windows(
    positions: IntArray, markers: IntArray, distance: float
) -> tuple[IntArray, IntArray]:
    """Return the bounds of the hits within `distance` base pairs or `ADJACENT_MARKERS` markers."""
    is_step_unknown = (markers[1:] == ABSENT_VARIANT) | (markers[:-1] == ABSENT_VARIANT)
    marker_steps = np.where(is_step_unknown, _UNKNOWN_MARKER_DISTANCE, np.diff(markers))
    marker_coordinates = np.append(0, np.abs(marker_steps).cumsum())
    return find_window_bounds([(positions, distance), (marker_coordinates, ADJACENT_MARKERS)])


def _merge_clumps(clumps: IntArray, window_stops: IntArray) -> IntArray:
    """Return each hit's locus index. A locus ends where no clump or merge window continues."""
    indices = np.arange(len(clumps))
    last_by_clump = np.zeros_like(indices)
    np.maximum.at(last_by_clump, clumps, indices)
    last_connected = np.maximum.accumulate(np.maximum(last_by_clump[clumps], window_stops - 1))
    starts_new_locus = last_connected[:-1] < indices[1:]
    return np.append(0, np.cumsum(starts_new_locus))
