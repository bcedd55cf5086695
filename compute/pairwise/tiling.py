"""Runs a pair screen over two sets of variants, tile by tile, on either device."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, product

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.device.selection import CPU, resolve_device
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import Tile, count_pairs, sort_candidates
from compute.pairwise.tables import PANEL_VARIANTS

_TILE_CALLS = 1 << 27  # genotype calls (variants x samples) on each side of a CPU tile


def screen_pairs(
    screen: PairScreen, first: IntArray, second: IntArray, stage: str, runner: Runner
) -> tuple[FloatArray, int]:
    """Screen each pair of a variant from each set.

    Args:
        screen: The trait's screen.
        first: Distinct variant indices.
        second: Distinct variant indices, which may overlap `first`.
        stage: The name of the tiles' checkpoints.
        runner: How to run the tiles, and on which device.

    Returns:
        The candidates, strongest first, as rows of two variant indices and a statistic; and the
        number of tests that the pairs admit.
    """
    if count_pairs(first, second) == 0:
        return np.empty((0, 3)), 0
    device_name = resolve_device(runner.device).name
    if device_name == CPU:
        panel_count = _TILE_CALLS // (PANEL_VARIANTS * len(screen.model.samples))
        tile_size = PANEL_VARIANTS * int(np.clip(panel_count, 2, 12))
        tiles = _split_into_tiles(first, second, tile_size)
        tile_results = runner.map(
            stage, screen, tiles, chunk_bytes=4 * tile_size * len(screen.model.samples)
        )
    else:
        tile_results = _screen_on_device(screen, first, second, stage, runner, device_name)

    parts, pending_count, test_count = [], 0, 0
    for tile_candidates, tile_test_count in tile_results:
        parts.append(tile_candidates)
        pending_count += len(tile_candidates)
        test_count += tile_test_count
        if pending_count > screen.max_candidates:
            parts, pending_count = [screen.select_candidates(parts)], 0
    return sort_candidates(screen.select_candidates(parts)), test_count


def _screen_on_device(
    screen: PairScreen,
    first: IntArray,
    second: IntArray,
    stage: str,
    runner: Runner,
    device_name: str,
) -> Iterator[tuple[FloatArray, int]]:
    """Return each tile's candidates and number of tests, from the torch kernels."""
    from compute.device.tensors import create_device_runner, get_torch_device
    from compute.pairwise.torch_screen import TorchPairScreen

    device = get_torch_device(device_name)
    device_screen = TorchPairScreen(screen, device, count_pairs(first, second))
    tiles = _split_into_tiles(first, second, device_screen.tile_size)
    # Checkpoints are numbered by tile, so each tiling needs its own stage name.
    return create_device_runner(runner, device, max_threads=1).map(
        f"{stage}-torch-{device_screen.tile_size}", device_screen, tiles
    )


def _split_into_tiles(first: IntArray, second: IntArray, tile_size: int) -> list[Tile]:
    """Return tiles that cover each pair of a variant from each set exactly once."""

    def split_evenly(variants: IntArray) -> list[IntArray]:
        if len(variants) == 0:
            return []
        panel_count = math.ceil(
            len(variants) / math.ceil(len(variants) / tile_size) / PANEL_VARIANTS
        )
        size = min(panel_count * PANEL_VARIANTS, tile_size)
        return np.split(variants, np.arange(size, len(variants), size))

    shared = split_evenly(np.intersect1d(first, second))
    only_first = split_evenly(np.setdiff1d(first, second))
    only_second = split_evenly(np.setdiff1d(second, first))
    tiles = []
    for left, right in [
        *product(shared, only_first + only_second),
        *product(only_first, only_second),
    ]:
        tiles.append((left, right) if len(left) >= len(right) else (right, left))
    return [*tiles, *combinations_with_replacement(shared, 2)]
