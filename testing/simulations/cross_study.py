"""Simulated crosses for comparisons of studies."""

import numpy as np
import pandas as pd


def simulate_linked_markers(rng, sample_count, *, chromosomes, markers, spacing_cm, meioses):
    """Return the dosages of a cross of two inbred lines, of shape (n_markers, n_samples).

    Args:
        rng: The random generator.
        sample_count: The number of offspring.
        chromosomes: The number of chromosomes.
        markers: The number of markers on each.
        spacing_cm: The distance between neighbouring markers, by Haldane's map function.
        meioses: 1 for a backcross, and 2 for an F2.
    """
    shape = (chromosomes, markers, meioses, sample_count)
    switch_probabilities = np.full((markers, 1, 1), -np.expm1(-spacing_cm / 50) / 2)
    switch_probabilities[0] = 0.5
    haplotypes = np.cumsum(rng.random(shape) < switch_probabilities, axis=1) % 2
    return haplotypes.sum(axis=2).reshape(-1, sample_count).astype(np.float32)


def write_cross(driver, key, dosages, traits, *, marker_names, markers, spacing_cm, **sections):
    """Write a cross in R/qtl's CSV format, on a regular genetic map, and its study file.

    Args:
        driver: The workspace.
        key: The study's key.
        dosages: From `simulate_linked_markers`.
        traits: By name, each trait's values.
        marker_names: The name of each marker.
        markers: The number of markers on each chromosome.
        spacing_cm: The distance between neighbouring markers.
        **sections: The other keys of the study file.
    """
    indices = np.arange(len(dosages))
    codes = np.array(["A", "H", "B"])[dosages.T.astype(int)]
    genetic_map = [indices // markers + 1, indices % markers * spacing_cm]
    table = pd.concat(
        [
            pd.DataFrame(traits).set_axis(range(2, len(codes) + 2)),
            pd.DataFrame([*genetic_map, *codes], columns=marker_names),
        ],
        axis=1,
    )
    table.sort_index().to_csv(driver.studies_directory / f"{key}.csv", index=False)
    driver.write_study(key, genotypes={"file": f"{key}.csv", "format": "rqtl"}, **sections)
