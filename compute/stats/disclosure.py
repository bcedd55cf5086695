"""Disclosure control: aggregates that describe no group of fewer than `MIN_GROUP_SIZE` samples."""

from itertools import combinations

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.core.bits import pack_mask
from compute.genotypes.coding import count_smallest_cell

MIN_GROUP_SIZE = 5
_TARGET_BIN_COUNT = 30
_SPAN_TOLERANCE = 1e-6  # an indicator with a smaller residual sum of squares is fully determined
_BLOCK_CELLS = 128


def compute_safe_histogram(values: FloatArray, *, ceiling: float = np.inf) -> pd.DataFrame:
    """Bin values on a grid of round numbers, and merge each small bin with a neighbour.

    The grid ends next to the fifth most extreme value on each side, and the outer bins also count
    the values beyond them, so the edges disclose no extreme value.

    Args:
        values: Shape (n_samples,), without missing values.
        ceiling: The largest possible value, such as 1 for a call rate. No bin starts at it.

    Returns:
        One row per nonempty bin with `low`, `high` and `n`, or no rows if there are too few values.
    """
    sorted_values = np.sort(values)
    if len(sorted_values) < MIN_GROUP_SIZE:
        return pd.DataFrame({"low": [], "high": [], "n": []})
    low, high = np.sort(sorted_values[[MIN_GROUP_SIZE - 1, -MIN_GROUP_SIZE]])
    if high > low:
        width = round_bin_width(max((high - low) / _TARGET_BIN_COUNT, 1e-9 * abs(high)))
    else:
        width = round_bin_width(abs(high) / _TARGET_BIN_COUNT or 1.0)
    low, high = min(low, ceiling - width / 2), min(high, ceiling - width / 2)
    first_bin = np.floor(low / width)
    bin_indices = np.floor(np.clip(sorted_values, low, high) / width) - first_bin

    occupied, counts = np.unique(bin_indices, return_counts=True)
    bins = _merge_small_bins(np.column_stack([occupied, occupied + 1, counts]).astype(int))
    lows, highs = (first_bin + bins[:, :2].T) * width
    return pd.DataFrame({"low": lows, "high": highs, "n": bins[:, 2]})


def _merge_small_bins(bins: IntArray) -> IntArray:
    """Merge each small bin with its smaller neighbour, so that a spike keeps its own narrow bin.

    Args:
        bins: The start, end and count of each occupied bin in order, shape (n_bins, 3).
    """
    while bins[:, 2].min() < MIN_GROUP_SIZE:
        counts = np.concatenate([[np.inf], bins[:, 2], [np.inf]])
        smallest = int(bins[:, 2].argmin())
        left = smallest - 1 if counts[smallest] <= counts[smallest + 2] else smallest
        bins[left, 1:] = bins[left + 1, 1], bins[left, 2] + bins[left + 1, 2]
        bins = np.delete(bins, left + 1, axis=0)
    return bins


def compute_safe_density(x: FloatArray, y: FloatArray) -> pd.DataFrame:
    """Count points on a two-dimensional grid of round numbers, and omit the small cells.

    Args:
        x: The first coordinate, shape (n_samples,).
        y: The second coordinate, shape (n_samples,).

    Returns:
        One row per cell: its centre `x` and `y`, `n`, `width` and `height`.
    """
    bins_per_axis = np.clip(np.sqrt(len(x) / 2), 4, 60)
    width, height = (
        round_bin_width(np.ptp(np.quantile(values, [0.01, 0.99])) / bins_per_axis or 1.0)
        for values in (x, y)
    )
    centres = {"x": (np.floor(x / width) + 0.5) * width, "y": (np.floor(y / height) + 0.5) * height}
    cells = pd.DataFrame(centres).value_counts().reset_index(name="n")
    return cells[cells["n"] >= MIN_GROUP_SIZE].assign(width=width, height=height)


def round_bin_width(min_width: float) -> float:
    """Round a width up to 1, 2 or 5 times a power of ten.

    Args:
        min_width: A positive width.
    """
    power = 10.0 ** np.floor(np.log10(min_width))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_width)


def compute_genotype_means(
    dosages: DosageArray,
    trait: FloatArray,
    variant_sets: list[tuple[int, ...]],
    *,
    published_set_count: int = 0,
) -> pd.DataFrame:
    """Tabulate a trait by the genotype combinations of several variant sets, with cell suppression.

    A cell is suppressed if it is small, or if it would let a linear combination of the shown cells
    of all sets and the overall mean isolate a small group. Cells of higher-order sets and larger
    cells are shown in preference.

    Args:
        dosages: Shape (n_variants, n_samples). A sample with a missing genotype is excluded from
            the sets that contain that variant.
        trait: Shape (n_samples,), without missing values.
        variant_sets: The row indices in `dosages` of each set.
        published_set_count: The number of leading sets that were already published on their own.
            The cells that were shown then are treated as known.

    Returns:
        One row per observed cell: the index of its `set`, its `genotypes`, the trait's `n`, `mean`
        and `se` (all NaN if it is suppressed), and whether it is `small`.
    """
    table, cell_masks, small_groups = _tabulate_cells(dosages, trait, variant_sets)

    known_cells: list[int] = []
    published_cell_count = 0
    if published_set_count:
        published = compute_genotype_means(dosages, trait, variant_sets[:published_set_count])
        known_cells = np.flatnonzero(published["n"].notna()).tolist()
        published_cell_count = len(published)

    # Each variant's marginal effect is public. Together with any cell of a set whose dichotomized
    # table has a small cell, it would determine that small cell.
    is_set_suppressed = [
        len(variants) > 1 and 0 < count_smallest_cell(dosages[list(variants)]) < MIN_GROUP_SIZE
        for variants in variant_sets
    ]
    set_of_cell, cell_sizes = table["set"].tolist(), table["n"].tolist()
    candidate_cells = [
        cell
        for cell in range(published_cell_count, len(table))
        if not is_set_suppressed[set_of_cell[cell]] and cell_sizes[cell] >= MIN_GROUP_SIZE
    ]
    candidate_cells.sort(
        key=lambda cell: (-len(variant_sets[set_of_cell[cell]]), -cell_sizes[cell])
    )

    is_shown = _select_safe_cells(
        cell_masks, small_groups, known_cells, candidate_cells, len(trait)
    )
    table = table.astype({"n": float}).assign(small=table["n"] < MIN_GROUP_SIZE)
    table.loc[~is_shown, ["n", "mean", "se"]] = np.nan
    return table


def _tabulate_cells(
    dosages: DosageArray, trait: FloatArray, variant_sets: list[tuple[int, ...]]
) -> tuple[pd.DataFrame, list[np.ndarray], list[np.ndarray]]:
    """Return the unsuppressed table, and the packed sample masks of its rows and small groups."""
    genotypes = np.nan_to_num(np.rint(dosages), nan=-1).astype(np.int8)
    rows, cell_masks = [], []
    small_groups: list[np.ndarray] = []
    for set_index, variants in enumerate(variant_sets):
        cell_genotypes, cell_of_sample = np.unique(
            genotypes[list(variants)], axis=1, return_inverse=True
        )
        masks = cell_of_sample.ravel() == np.arange(cell_genotypes.shape[1])[:, None]
        small_groups += map(pack_mask, _find_small_groups(cell_genotypes, masks))
        for combination, mask in zip(cell_genotypes.T, masks, strict=True):
            if (combination < 0).any():
                continue
            values = trait[mask]
            se = values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan
            rows.append((set_index, combination.tolist(), len(values), values.mean(), se))
            cell_masks.append(pack_mask(mask))
    table = pd.DataFrame(rows, columns=["set", "genotypes", "n", "mean", "se"])
    return table, cell_masks, small_groups


def _find_small_groups(cell_genotypes: np.ndarray, cell_masks: BoolArray) -> list[BoolArray]:
    """Return the sample masks of the small cells, and of their small unions along each margin.

    Args:
        cell_genotypes: Shape (n_variants, n_cells), with -1 for a missing genotype.
        cell_masks: Shape (n_cells, n_samples).
    """
    is_small = cell_masks.sum(axis=1) < MIN_GROUP_SIZE
    has_missing = (cell_genotypes < 0).any(axis=0)
    n_variants = len(cell_genotypes)
    margins: list[tuple[int, ...]] = []
    for margin_size in range(n_variants + 1):
        margins += combinations(range(n_variants), margin_size)

    groups = []
    for is_selected in (is_small, is_small & has_missing, is_small & ~has_missing):
        for margin in margins:
            cell_levels = [tuple(genotypes) for genotypes in cell_genotypes[list(margin)].T]
            for level in {cell_levels[cell] for cell in np.flatnonzero(is_selected)}:
                has_level = [cell_level == level for cell_level in cell_levels]
                groups.append(cell_masks[is_selected & has_level].any(axis=0))
    distinct_groups = {group.tobytes(): group for group in groups if group.sum() < MIN_GROUP_SIZE}
    return list(distinct_groups.values())


def _select_safe_cells(
    cell_masks: list[np.ndarray],
    small_groups: list[np.ndarray],
    known_cells: list[int],
    candidate_cells: list[int],
    n_samples: int,
) -> BoolArray:
    """Show the known cells, then each candidate in turn unless it would reveal a small group.

    A group is revealed if its indicator vector lies in the span of the shown cells' indicators.
    The shown cells are the pivots of a blocked Cholesky factorization of the Gram matrix of all
    indicators, which leaves each group's residual sum of squares.
    """
    cells = [*known_cells, *candidate_cells]
    is_shown = np.zeros(len(cell_masks), bool)
    is_shown[cells] = True
    if not cells or not small_groups:
        return is_shown
    masks = np.array([*(cell_masks[cell] for cell in cells), *small_groups])
    sizes = np.bitwise_count(masks).sum(axis=1, dtype=float)
    protected = slice(-len(small_groups), None)
    residual_ss = (sizes - sizes**2 / n_samples)[protected]
    # Each block of the factor's rows has the columns from its own first cell on.
    factor_blocks = [sizes[None] / np.sqrt(n_samples)]  # the overall mean is public
    for start in range(0, len(cells), _BLOCK_CELLS):
        block = masks[start : min(start + _BLOCK_CELLS, len(cells))]
        gram = np.array(
            [np.bitwise_count(mask & masks[start:]).sum(axis=1, dtype=float) for mask in block]
        )
        for factor in factor_blocks:
            columns = factor[:, -gram.shape[1] :]
            gram -= columns[:, : len(block)].T @ columns
        rank = 0  # the rows of `gram` before this one have been replaced by those of the factor
        for index in range(len(block)):
            row = gram[index] - gram[:rank, index] @ gram[:rank]
            if row[index] <= _SPAN_TOLERANCE:  # the shown cells already determine it
                continue
            row /= np.sqrt(row[index])
            new_residual_ss = residual_ss - row[protected] ** 2
            is_revealed = (residual_ss >= _SPAN_TOLERANCE) & (new_residual_ss < _SPAN_TOLERANCE)
            if start + index >= len(known_cells) and is_revealed.any():
                is_shown[cells[start + index]] = False
                continue
            gram[rank], residual_ss, rank = row, new_residual_ss, rank + 1
        factor_blocks.append(gram[:rank].copy())
    return is_shown
