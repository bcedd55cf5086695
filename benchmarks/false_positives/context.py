"""False interactions with exposures, differences between strata and variance effects.

Each row refreshes one study with default settings. Its null traits have main effects, and a
further trait for every five of those has one planted effect.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.false_positives.harness import (
    STUDY_KEY,
    Rate,
    Scenario,
    count_traits,
    open_temporary_workspace,
    refresh_study,
    write_study,
)
from compute.core.arrays import DosageArray, FloatArray
from testing.simulations.context import draw_polygenic_values, simulate_sibships
from testing.studies.cohorts import build_variant_frame

SAMPLE_COUNT = 600
VARIANT_COUNT = 1000  # on two chromosomes; the first two variants have the effects
NULL_TRAITS_PER_PLANTED = 5

# A trait, from its linear predictor, standard normal noise and the exposure.
TraitShape = Callable[[FloatArray, FloatArray, FloatArray], FloatArray]
SHAPES: dict[str, TraitShape] = {
    "Noise that grows with the exposure": lambda mean, noise, e: mean + np.exp(0.5 * e) * noise,
    "Log-normal": lambda mean, noise, _: np.exp(mean + noise),
    "Additive with skewed noise": lambda mean, noise, _: mean + np.exp(0.7 * noise),
    "Counts, mostly zero": lambda mean, noise, _: np.floor(np.exp(0.7 * (mean + noise) - 0.6)),
    "Binary, 15% cases": lambda mean, noise, _: (mean + noise > 1.2).astype(float),
}


def measure_rates(
    dosages: DosageArray,
    exposure: FloatArray,
    traits: FloatArray,
    null_count: int,
    *,
    scans: tuple[str, ...] = ("gxe", "stratum_difference", "vqtl"),
    null_filter: str = "true",
    model: str = "mixed",
) -> list[Rate]:
    """Count the null traits with a finding in each scan, and the others in which v1 is found.

    Args:
        dosages: Shape (`VARIANT_COUNT`, `SAMPLE_COUNT`).
        exposure: Shape (`SAMPLE_COUNT`,). Its sign defines the strata.
        traits: Shape (n_traits, `SAMPLE_COUNT`), with the null traits first.
        null_count: Their number.
        scans: The values of `context_scans.scan` to run.
        null_filter: A SQL condition on `context_hits` that selects the variants without an effect.
        model: The sections' `model`. Only the default's rates must be nominal.
    """
    covariates = pd.DataFrame({"exposure": exposure, "group": np.where(exposure > 0, "b", "a")})
    common = {"covariates": ["exposure"], "model": model}
    sections = {
        "gxe": {"gxe": common | {"exposures": ["exposure"]}},
        "stratum_difference": {"gwas": common | {"strata": "group"}},
        "vqtl": {"vqtl": common},
    }
    study: dict[str, Any] = {
        key: section for scan in scans for key, section in sections[scan].items()
    }
    is_null, rates = f"trait[2:]::INT < {null_count}", []
    with open_temporary_workspace() as driver:
        write_study(driver, _build_variants(), dosages, traits, covariates=covariates, **study)
        refresh_study(driver)
        for scan in scans:
            hits = f"context_hits WHERE significant AND scan = '{scan}'"
            false_count = count_traits(driver, f"{hits} AND {is_null} AND {null_filter}")
            if model != "mixed":
                rates.append(
                    Rate(f"`{scan}`, `model: {model}`", false_count, null_count, "context")
                )
                continue
            true_count = count_traits(driver, f"{hits} AND NOT {is_null} AND variant = 'v1'")
            rates.append(Rate(f"a `{scan}` hit", false_count, null_count))
            rates.append(Rate("the planted variant", true_count, len(traits) - null_count, "power"))
    return rates


def draw_planted_effects(
    rng: np.random.Generator, dosages: DosageArray, exposure: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the noise of `count` null traits, and then of the planted ones.

    In those, v1 of `dosages` interacts with `exposure` and scales the noise, which `rng` draws.
    """
    planted_count = max(count // NULL_TRAITS_PER_PLANTED, 1)
    is_planted = np.arange(count + planted_count) >= count
    planted = is_planted[:, None] * (dosages[1] - dosages[1].mean())
    return 0.6 * planted * exposure, np.exp(0.4 * planted) * rng.normal(size=planted.shape)


def measure_shape(shape: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Test unrelated samples. Half the variants have a MAF of 1.5% to 5%; v0 shifts the mean."""
    frequencies = np.where(np.arange(VARIANT_COUNT) < VARIANT_COUNT // 2, 0.3, 0.0)
    frequencies[frequencies == 0] = rng.uniform(0.015, 0.05, VARIANT_COUNT // 2)
    dosages = rng.binomial(2, frequencies[:, None], (VARIANT_COUNT, SAMPLE_COUNT)).astype(
        np.float32
    )
    exposure = rng.normal(size=SAMPLE_COUNT)
    interactions, noise = draw_planted_effects(rng, dosages, exposure, count)
    traits = SHAPES[shape](0.3 * (dosages[0] - 0.6 + exposure) + interactions, noise, exposure)
    scans = ("gxe", "stratum_difference", *(() if shape.startswith("Binary") else ("vqtl",)))
    return measure_rates(dosages, exposure, traits, count, scans=scans)


def measure_relatives(fst: float, rng: np.random.Generator, count: int) -> list[Rate]:
    """Test 30 sibships with shared exposures, whose chromosome 1 has polygenic effects.

    Those act on the mean, the exposure's slope and the variance. Chromosome 2 is null. With `fst`,
    the sibships come from two populations.
    """
    dosages, families = simulate_sibships(rng, VARIANT_COUNT, 30, SAMPLE_COUNT // 30, fst=fst)
    exposure = 0.7 * (rng.normal(size=30)[families] + rng.normal(size=SAMPLE_COUNT))
    interactions, all_noise = draw_planted_effects(rng, dosages, exposure, count)
    traits = 2 * interactions
    for trait, noise in zip(traits, all_noise, strict=True):
        mean, slope, log_sd = (
            draw_polygenic_values(rng, dosages[: VARIANT_COUNT // 2]) for _ in range(3)
        )
        trait += mean + 0.6 * slope * exposure + np.exp(0.3 * log_sd) * noise
    measure = partial(measure_rates, dosages, exposure, traits, count, null_filter="chrom = '2'")
    return measure() + measure(scans=("gxe",), model="linear")


def measure_pairs_after_vqtl(rng: np.random.Generator, count: int) -> list[Rate]:
    """Pair a variant that changes only the variance with all others, which have no effect."""
    dosages = rng.binomial(2, 0.3, (VARIANT_COUNT // 5, SAMPLE_COUNT)).astype(np.float32)
    traits = np.exp(0.5 * dosages[0]) * rng.normal(size=(count, SAMPLE_COUNT))
    variants = build_variant_frame(len(dosages))
    with open_temporary_workspace() as driver:
        write_study(driver, variants, dosages, traits, vqtl={}, pairwise={"variants": "vqtl"})
        refresh_study(driver)
        return [
            Rate("the variance effect", count_traits(driver, "pair_scans"), count, "power"),
            Rate("a significant pair", count_traits(driver, "interactions"), count),
            Rate(
                "a `supported` pair",
                count_traits(driver, "interactions WHERE verdict = 'supported'"),
                count,
            ),
        ]


def measure_environments(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test sibships in four environments that differ in their noise, with 20% of plots missing.

    Chromosome 1 has polygenic effects on the mean and on the slope. Chromosome 2 is null.
    """
    dosages, _ = simulate_sibships(rng, VARIANT_COUNT, 30, SAMPLE_COUNT // 30)
    planted, _ = draw_planted_effects(rng, dosages, np.ones(SAMPLE_COUNT), count)
    environments = np.arange(4)[:, None]
    columns = {}
    for trait_index, planted_slope in enumerate(planted):
        mean, slope = (draw_polygenic_values(rng, dosages[: VARIANT_COUNT // 2]) for _ in range(2))
        noise = np.exp(0.3 * environments + 0.5 * rng.normal(size=(4, SAMPLE_COUNT)))
        columns[f"t{trait_index}"] = mean + (2 + 0.3 * slope + planted_slope) * environments + noise
    sample_ids = [f"{STUDY_KEY}{index}" for index in range(SAMPLE_COUNT)]
    index = pd.MultiIndex.from_product([list("abcd"), sample_ids], names=["site", "sample"])
    plots = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    with open_temporary_workspace() as driver:
        write_study(driver, _build_variants(), dosages, planted, gxe={})
        plots = plots[rng.random(len(plots)) < 0.8].swaplevel()
        plots.to_csv(driver.studies_directory / f"{STUDY_KEY}_traits.csv")
        refresh_study(driver)
        hits, is_null = "context_hits WHERE significant", f"trait[2:]::INT < {count}"
        false_count = count_traits(driver, f"{hits} AND {is_null} AND chrom = '2'")
        true_count = count_traits(driver, f"{hits} AND NOT {is_null} AND variant = 'v1'")
    return [
        Rate("a `gxe` hit", false_count, count),
        Rate("the planted variant", true_count, len(planted) - count, "power"),
    ]


def _build_variants() -> pd.DataFrame:
    chroms = np.repeat(["1", "2"], VARIANT_COUNT // 2)
    return build_variant_frame(VARIANT_COUNT).assign(chrom=chroms)


SCENARIOS = (
    *(Scenario(shape, partial(measure_shape, shape)) for shape in SHAPES),
    Scenario("Sibships with polygenic interaction", partial(measure_relatives, 0.0)),
    Scenario("The same, from two populations", partial(measure_relatives, 0.1)),
    Scenario("Sibships in four environments", measure_environments),
    Scenario("A pair scan of pure variance effects", measure_pairs_after_vqtl),
)
