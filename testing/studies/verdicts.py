"""A simulated study in which each trait is named after the verdict that its interaction gets."""

import numpy as np
import pandas as pd

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame

_SAMPLE_COUNT, _VARIANT_COUNT = 1000, 30
_TESTED_PAIRS = {  # The other traits' hypotheses are v0 × v10.
    "too_few_carriers": ["v2", "v12"],
    "explained_by_additive": ["v0", "v3"],
    "missing_call_artefact": ["v5", "v10"],
    "confounded": ["v7", "v17"],
}


def add_verdict_study(lab, key):
    """Add the study `key`. Searches give two of its verdicts, and hypotheses the others."""
    rng, directory = np.random.default_rng(0), lab.studies_directory
    dosages = rng.binomial(2, 0.5, (_VARIANT_COUNT, _SAMPLE_COUNT)).astype(np.float32)
    dosages[[2, 12]] = rng.binomial(1, 0.085, (2, _SAMPLE_COUNT))
    dosages[[6, 22]] = rng.binomial(1, 0.22, (2, _SAMPLE_COUNT))
    dosages[6, dosages[6] * dosages[22] == 1] = np.nan  # no double carrier is called
    dosages[5, 400:] = np.nan
    exposure = dosages[17] + rng.normal(0, 0.5, _SAMPLE_COUNT)
    traits = _simulate_traits(rng, dosages, exposure)

    sample_ids = pd.Index([f"SECRET{index}" for index in range(_SAMPLE_COUNT)], name="sample")
    pd.DataFrame(traits, sample_ids).to_csv(directory / f"{key}.csv")
    pd.DataFrame({"exposure": exposure}, sample_ids).to_csv(directory / f"{key}_covariates.csv")
    write_bed(directory / key, build_variant_frame(_VARIANT_COUNT), sample_ids, [dosages])
    hypotheses = [
        {"trait": trait, "variants": _TESTED_PAIRS.get(trait, ["v0", "v10"])}
        | ({"direction": "negative"} if trait == "opposite_direction" else {})
        for trait in traits
        if trait not in ("suggestive", "not_testable")
    ]
    lab.write_study(
        key,
        genotypes=f"{key}.bed",
        phenotypes=f"{key}.csv",
        covariates=f"{key}_covariates.csv",
        hypotheses=hypotheses,
        pairwise={"traits": ["suggestive", "not_significant", "underpowered"]},
        iform={"traits": ["not_testable"], "dominance": False},
    )


def _simulate_traits(rng, dosages, exposure):
    centred = np.nan_to_num(dosages - 1)
    first, second = centred[[0, 10]]
    product = first * second
    noise = rng.choice([-1, 1], _SAMPLE_COUNT) * rng.uniform(0.7, 1.3, _SAMPLE_COUNT)

    def plant_product(z, residuals, column=product):
        """Return a trait in which `column` has the least-squares z-score `z`."""
        design = np.column_stack([np.ones(_SAMPLE_COUNT), first, second, exposure, column])
        residuals = residuals - design @ np.linalg.lstsq(design, residuals)[0]
        return residuals + z * residuals.std() * column / np.linalg.norm(column)

    is_outlier = np.isin(np.arange(_SAMPLE_COUNT), np.flatnonzero(product == 1)[:3])
    is_called = ~np.isnan(dosages[5])
    return {
        "supported": plant_product(10, noise),
        "suggestive": plant_product(4.15, noise),
        "underpowered": plant_product(3, noise * (1 + 0.2 * product**2)),
        "not_significant": plant_product(0.5, noise),
        "not_testable": noise + 2 * (centred[6] + centred[22]) + 12 * np.isnan(dosages[6]),
        "opposite_direction": plant_product(10, noise),
        "too_few_carriers": noise + 4 * dosages[2] * dosages[12],
        "missing_call_artefact": plant_product(
            3.5, noise * np.where(is_called, 1, 0.1), centred[5] * second
        ),
        "outlier_driven": plant_product(1, noise) + 25 * is_outlier,
        "explained_by_additive": noise + first * centred[3],
        "confounded": noise + 0.4 * centred[7] * (exposure - 1),
        "unequal_variance": plant_product(4.2, noise * (0.3 + product**2)),
        "scale_dependent": np.exp(0.5 * (first + second) + 0.2 * noise),
    }
