"""Small simulated knock-down studies."""

from itertools import product

import numpy as np
import pandas as pd
import tifffile

from compute.morphology.simulate import PIXEL_SIZE, simulate_frames

# Each condition's change in diameter, in micrometres. Only B+A is non-additive.
DIAMETER_EFFECTS = {"Scramble": 0, "A": -1, "B": -2, "C": 0.5, "B+A": -5, "A+C": -0.5}


def add_cell_table_study(lab, key, batch_count=4, **morphology):
    """Write a study with a table of 400 cells per batch and condition, and return the table.

    Args:
        lab: The workspace driver.
        key: The study's key.
        batch_count: The number of batches.
        **morphology: Overrides for the `morphology:` section.
    """
    rng, pools = np.random.default_rng(0), []
    for batch, (condition, change) in product(range(batch_count), DIAMETER_EFFECTS.items()):
        diameters = (20 + batch / 2 + change + rng.normal(0, 0.1)) * rng.lognormal(0, 0.1, 400)
        pools.append(
            pd.DataFrame(
                {"cell_line": "wt", "condition": condition, "batch": batch, "diameter": diameters}
            )
        )
    cells = pd.concat(pools, ignore_index=True).round(4)
    cells.to_csv(lab.studies_directory / f"{key}.csv", index=False)
    settings = {"cells": f"{key}.csv", "resamples": 200, "posterior": False}
    lab.write_study(key, morphology=settings | morphology)
    return cells


def add_image_study(lab, key, **morphology):
    """Write a study with four TIFF recordings: two batches of a control and one knock-down.

    Args:
        lab: The workspace driver.
        key: The study's key.
        **morphology: Overrides for the `morphology:` section.

    Returns:
        The design table, and each recording's frames by file name.
    """
    rng, design, stacks = np.random.default_rng(0), [], {}
    for (condition, median), batch in product({"scramble": 20, "A": 17}.items(), (1, 2)):
        file = f"{condition}{batch}.tif"
        stacks[file] = simulate_frames(rng, 50, median=median)[0]
        tifffile.imwrite(lab.studies_directory / file, stacks[file])
        design.append((file, condition, batch, PIXEL_SIZE))
    design = pd.DataFrame(design, columns=["File", "Condition", "Batch", "Pixel size (µm)"])
    design.to_csv(lab.studies_directory / "design.csv", index=False)
    settings = {"frames": "design.csv", "resamples": 200, "posterior": False}
    lab.write_study(key, morphology=settings | morphology)
    return design, stacks
