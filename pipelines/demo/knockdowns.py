"""Simulated knock-down experiments: one of the lo-siRF paper's size, and a small one as frames."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.chunks import create_chunk_rng
from compute.morphology.simulate import PIXEL_SIZE, simulate_frames
from pipelines.demo.genomes import SEED

_TARGET_GENES = ("SIMHEART1", "SIMHEART2", "SIMHEART3")
_REFERENCE_GENE = "RPLP0"
_CONDITIONS = ("scramble", *_TARGET_GENES, "SIMHEART1+SIMHEART2", "SIMHEART1+SIMHEART3")
_N_BATCHES = 4


@dataclass(frozen=True)
class _CellLine:
    """A cell line. Diameters are in micrometres, and the tuples follow `_CONDITIONS`."""

    name: str
    median_diameter: float
    cell_counts: tuple[int, ...]
    diameter_changes: tuple[float, ...]


_CELL_LINES = (
    _CellLine(
        name="unaffected",
        median_diameter=19.0,
        cell_counts=(20_000, 38_000, 16_000, 11_000, 22_000, 17_000),
        diameter_changes=(0, 0, -1.0, -0.7, -1.9, -0.7),
    ),
    _CellLine(
        name="hypertrophic",
        median_diameter=21.0,
        cell_counts=(25_000, 18_000, 29_000, 19_000, 44_000, 34_000),
        diameter_changes=(0, -0.7, -1.1, -0.4, -1.8, 0),
    ),
)


def write_knockdowns(data_directory: Path) -> dict[str, object]:
    """Write a table of measured cells and a table of qPCR wells, and return their study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    rng = create_chunk_rng(SEED, "knock-downs")
    pools, wells = [], []
    for line, batch in product(_CELL_LINES, range(1, _N_BATCHES + 1)):
        batch_median = line.median_diameter + rng.normal(0, 0.6)
        conditions = zip(_CONDITIONS, line.cell_counts, line.diameter_changes, strict=True)
        for condition, cell_count, diameter_change in conditions:
            labels = {"cell_line": line.name, "condition": condition, "batch": batch}
            cells = _simulate_pool(rng, batch_median + diameter_change, cell_count // _N_BATCHES)
            pools.append(pd.DataFrame(labels | cells))
            for gene in (_REFERENCE_GENE, *_TARGET_GENES):
                cycle_threshold = _get_expected_ct(gene, condition) + rng.normal(0, 0.2)
                wells.append(labels | {"gene": gene, "ct": cycle_threshold})
    pd.concat(pools).round(4).to_csv(data_directory / "cells.csv", index=False)
    pd.DataFrame(wells).round(2).to_csv(data_directory / "qpcr.csv", index=False)
    return {
        "title": "Simulated knock-downs",
        "description": (
            "293,000 heart cells. Planted: SIMHEART1 with SIMHEART2 shrinks unaffected cells more "
            "than the two add up to, and SIMHEART1 with SIMHEART3 shrinks hypertrophic cells less. "
            "The other pairs are additive, and every pool has noise of its own."
        ),
        "morphology": {
            "cells": "../data/cells.csv",
            "control": "scramble",
            "qpcr": "../data/qpcr.csv",
        },
    }


def write_recordings(data_directory: Path) -> dict[str, object]:
    """Write bright-field TIFF stacks and their design table, and return their study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    import tifffile

    rng = create_chunk_rng(SEED, "frames")
    median_diameters = {"scramble": 20, "SIMHEART2": 18}
    (data_directory / "frames").mkdir(exist_ok=True)
    design_rows = []
    for (condition, median_diameter), batch in product(median_diameters.items(), (1, 2, 3)):
        relative_path = f"frames/{condition}_{batch}.tif"
        frames, _ = simulate_frames(rng, 120, median=median_diameter)
        tifffile.imwrite(data_directory / relative_path, frames, photometric="minisblack")
        design_rows.append((relative_path, "unaffected", condition, batch, "bottom", PIXEL_SIZE))
    columns = ["file", "cell_line", "condition", "batch", "outlet", "pixel_size"]
    pd.DataFrame(design_rows, columns=columns).to_csv(data_directory / "design.csv", index=False)
    return {
        "title": "Simulated microscope frames",
        "description": "Cells, clumps, debris and a stuck cell. Planted: SIMHEART2 shrinks "
        "cells by 10%.",
        "morphology": {"frames": "../data/design.csv", "posterior": False},
    }


def _simulate_pool(
    rng: np.random.Generator, median_diameter: float, cell_count: int
) -> dict[str, object]:
    """Simulate the features of one pool's cells, with a random effect of the pool on diameter."""
    pool_median = median_diameter + rng.normal(0, 0.07)
    return {
        "diameter": pool_median * np.exp(rng.normal(0, 0.17, cell_count)),
        "roundness_error": rng.gamma(5, 0.016, cell_count),
    }


def _get_expected_ct(gene: str, condition: str) -> float:
    """Return the mean qPCR cycle threshold, which is higher for a silenced gene."""
    if gene == _REFERENCE_GENE:
        return 18
    return 26.5 if gene in condition else 24
