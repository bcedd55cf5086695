"""False loci from skewed traits, missing calls and sex, and the power of each remedy.

Each row refreshes one study that has null traits and as many traits with one causal variant.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.datasets import get_test_data_directory
from benchmarks.false_positives.harness import (
    STUDY_KEY,
    Rate,
    Scenario,
    count_traits,
    open_temporary_workspace,
    refresh_study,
    write_study,
)
from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from testing.simulations.association import (
    TRAIT_SHAPES,
    permute_within_strata,
    simulate_f2,
    simulate_human_x,
    simulate_rare_and_common,
    simulate_two_populations,
)
from testing.studies.cohorts import build_variant_frame
from testing.studies.sex import record_sex

Sections = dict[str, dict[str, object]]  # study sections, by the label of their rates

DEFAULTS: Sections = {"": {"gwas": {}}}
UNTRANSFORMED: Sections = {
    "untransformed least squares": {"gwas": {"model": "linear", "transform": "none"}}
}
LINEAR: Sections = {"`model: linear`": {"gwas": {"model": "linear"}}}
LOGISTIC: Sections = {"logistic with 2 PCs": {"gwas": {"model": "linear", "pcs": 2}}}
ITERATIVE: Sections = {"`solver: iterative`": {"gwas": {"solver": "iterative"}}}
IFORM: Sections = {"iFORM": {"iform": {}}}


def measure_rates(
    dosages: DosageArray,
    chroms: np.ndarray,
    null_traits: FloatArray,
    causal_traits: FloatArray,
    causal_variants: IntArray,
    sections: Sections,
    *,
    covariates: pd.DataFrame | None = None,
    is_male: BoolArray | None = None,
    null_filter: str = "true",
) -> list[Rate]:
    """Count the null traits with a finding, and the causal variants that are significant.

    Args:
        dosages: Shape (n_variants, n_samples).
        chroms: Each variant's chromosome name.
        null_traits: Shape (n_traits, n_samples).
        causal_traits: The same shape.
        causal_variants: The index of each causal trait's variant.
        sections: The analyses to run, each in a refresh of its own.
        covariates: One row per sample.
        is_male: Each sample's sex, for the `.fam` file. By default it is not recorded.
        null_filter: A SQL condition on `loci` that selects the chromosomes without an effect.
    """
    count = len(null_traits)
    positions = 100_000 * np.arange(1, len(dosages) + 1)
    variants = build_variant_frame(len(dosages)).assign(chrom=chroms, pos=positions)
    is_null = f"trait[2:]::INT < {count}"
    causal_ids = [f"v{variant}" for variant in causal_variants]
    is_causal = f"NOT {is_null} AND variant = {causal_ids}[trait[2:]::INT - {count - 1}]"
    rates = []
    for label, section in sections.items():
        suffix = f", {label}" if label else ""
        is_null_only = label in IFORM or label in ITERATIVE  # these cost most per trait
        with open_temporary_workspace() as driver:
            traits = null_traits if is_null_only else np.vstack([null_traits, causal_traits])
            write_study(driver, variants, dosages, traits, covariates=covariates, **section)
            if is_male is not None:
                record_sex(driver.studies_directory / f"{STUDY_KEY}.fam", is_male)
            refresh_study(driver)
            if "iform" in section:
                chrom = "split_part(unnest(positions), ':', 1) AS chrom"
                terms = f"(SELECT study, trait, {chrom} FROM iform_terms) WHERE {null_filter}"
                rates.append(Rate("an iFORM term", count_traits(driver, terms), count))
                continue
            false_count = count_traits(driver, f"loci WHERE {is_null} AND {null_filter}")
            true_count = count_traits(driver, f"clumps WHERE {is_causal}")
        is_default = label not in UNTRANSFORMED
        rates.append(
            Rate(f"a locus{suffix}", false_count, count, "false" if is_default else "context")
        )
        if not is_null_only:
            rates.append(Rate(f"the causal variant{suffix}", true_count, count, "power"))
    return rates


def draw_effects(
    rng: np.random.Generator, dosages: DosageArray, eligible: BoolArray, count: int, variance: float
) -> tuple[IntArray, FloatArray]:
    """Draw `count` of the `eligible` variants, and return them with effects of this `variance`."""
    variants = rng.choice(np.flatnonzero(eligible), count)
    centred = np.nan_to_num(
        dosages[variants] - np.nanmean(dosages[variants], axis=1, keepdims=True)
    )
    return variants, np.sqrt(variance) * centred / centred.std(axis=1, keepdims=True)


def measure_skewed(shape: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Test traits of one `shape` in 1,000 samples. Half of the variants have a MAF of 1% to 5%."""
    dosages = simulate_rare_and_common(rng, 1000, 1000)
    variance = 0.15 if shape == "rare counts" else 0.03
    variants, effects = draw_effects(rng, dosages, np.ones(1000, bool), count, variance)
    null_traits, causal_traits = (
        TRAIT_SHAPES[shape](rng, shift + rng.normal(size=(count, 1000))) for shift in (0, effects)
    )
    sections = DEFAULTS | UNTRANSFORMED | (IFORM if shape == "log-normal" else {})
    chroms = 1 + np.arange(1000) // 500
    return measure_rates(dosages, chroms, null_traits, causal_traits, variants, sections)


def measure_selective_genotyping(rng: np.random.Generator, count: int) -> list[Rate]:
    """Shuffle blood pressure within the genotyping strata of R/qtl's `hyper` backcross."""
    cross = pd.read_csv(get_test_data_directory() / "mouse-hypertension/hyper.csv", dtype=str)
    calls = cross.iloc[2:, 2:].to_numpy().T
    dosages = np.select([calls == "BB", calls == "BA", calls == "AA"], [0, 1, 2], np.nan)
    is_called = ~np.isnan(dosages)
    blood_pressure = cross["bp"][2:].to_numpy(float)
    null_traits, noise = (
        permute_within_strata(rng, blood_pressure, is_called.sum(axis=0) > 100, count)
        for _ in range(2)
    )
    variants, effects = draw_effects(rng, dosages, is_called.sum(axis=1) > 80, count, 12)
    chroms = cross.iloc[0, 2:].to_numpy()
    sections = DEFAULTS | ITERATIVE | LINEAR | IFORM
    return measure_rates(
        dosages,
        chroms,
        null_traits,
        noise + effects,
        variants,
        sections,
        is_male=np.ones(250, bool),
    )


def measure_differential_missingness(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test diseases in two populations. A batch with few cases lacks half of the variants."""
    dosages, populations = simulate_two_populations(rng, 2000, 400)
    is_in_batch = rng.random(400) < 0.6
    variants, effects = draw_effects(rng, dosages, np.ones(2000, bool), count, 1.5)
    log_odds = np.where(is_in_batch, -3.5, -1) + populations
    null_traits, causal_traits = (
        (log_odds + shift + rng.logistic(size=(count, 400)) > 0) * 1.0 for shift in (0, effects)
    )
    dosages[::2][(rng.random((1000, 400)) < 0.9) & is_in_batch] = np.nan
    chroms = 1 + np.arange(2000) // 1000
    return measure_rates(dosages, chroms, null_traits, causal_traits, variants, DEFAULTS | LOGISTIC)


def measure_x_chromosome(design: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Test traits that differ by 1.5 SD between the sexes, without a sex covariate."""
    is_male = rng.random(500) < 0.5
    if design == "F2":
        dosages = simulate_f2(rng, 5, 20, is_male, 0)
        chroms = np.repeat([*"12345", "X"], 20)
    else:
        autosomes = simulate_chromosome(rng, 600, 500, correlation=0.3)
        dosages = np.vstack([autosomes, simulate_human_x(rng, 200, is_male, male_dosage=1)])
        chroms = np.repeat([*"123", "X"], 200)
    variants, effects = draw_effects(rng, dosages, chroms == "X", count, 0.07)
    null_traits, causal_traits = (
        1.5 * is_male + shift + rng.normal(size=(count, 500)) for shift in (0, effects)
    )
    recorded_sex = None if design == "unrecorded" else is_male
    sections = DEFAULTS | (IFORM if design == "F2" else {})
    return measure_rates(
        dosages, chroms, null_traits, causal_traits, variants, sections, is_male=recorded_sex
    )


def measure_single_chromosome(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test normal traits against one chromosome with strong LD, which cannot be left out whole."""
    dosages = simulate_chromosome(rng, 1000, 400, correlation=0.95)
    variants, effects = draw_effects(rng, dosages, np.ones(1000, bool), count, 0.07)
    null_traits, noise = rng.normal(size=(2, count, 400))
    chroms = np.ones(1000, int)
    return measure_rates(dosages, chroms, null_traits, noise + effects, variants, DEFAULTS | LINEAR)


def measure_shared_environment(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test 200 sibships of 4, whose shared environment is 30% of each trait's variance.

    The polygenic effects, which are another 40%, are on the odd chromosomes.
    """
    dosages, chroms = simulate_sibships(rng, 8, 150, 200, 4), 1 + np.arange(1200) // 150
    genetic = [simulate_trait(rng, dosages[chroms % 2 == 1], 0.4)[1] for _ in range(2 * count)]
    shared = rng.normal(size=(2 * count, 200)).repeat(4, axis=1)
    traits = genetic + np.sqrt(0.3) * (shared + rng.normal(size=shared.shape))
    variants, effects = draw_effects(rng, dosages, dosages.std(axis=1) > 0.4, count, 0.04)
    return measure_rates(
        dosages,
        chroms,
        traits[:count],
        traits[count:] + effects,
        variants,
        DEFAULTS,
        null_filter="chrom::INT % 2 = 0",
    )


def measure_related_mice(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test log-normal, polygenic traits with a sex difference in 500 heterogeneous stock mice.

    The causal variants are on odd autosomes, so a locus on any other chromosome is false.
    """
    directory = get_test_data_directory() / "mouse-heterogeneous-stock"
    samples = np.sort(rng.choice(1814, 500, replace=False))
    genotypes = pd.read_csv(directory / "genotypes.tsv.gz", sep="\t", index_col=0)
    dosages = genotypes.to_numpy(np.float32)[::5, samples]
    chroms = pd.read_csv(directory / "map.tsv", sep="\t", dtype=str)["chr"].to_numpy()[::5]
    sex = pd.read_csv(directory / "phenotypes.tsv", sep="\t")["GENDER"].to_numpy()[samples]
    is_odd = np.isin(chroms, [str(number) for number in range(1, 20, 2)])
    is_male = sex == "M"
    liabilities = [simulate_trait(rng, dosages[is_odd], 0.4)[0] + is_male for _ in range(2 * count)]
    variants, effects = draw_effects(rng, dosages, dosages.std(axis=1) > 0.4, count, 0.1)
    null_traits, causal_traits = np.exp(liabilities[:count]), np.exp(liabilities[count:] + effects)
    null_filter = "(chrom = 'X' OR try_cast(chrom AS INT) % 2 = 0)"
    return measure_rates(
        dosages,
        chroms,
        null_traits,
        causal_traits,
        variants,
        DEFAULTS | IFORM,
        is_male=is_male,
        null_filter=null_filter,
    )


def measure_soybean_families(kind: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Test traits whose mean and variance differ among ten soybean families of 50 inbred lines.

    Whole families lack a quarter of the calls. The families are not given as a covariate. A `kind`
    of "binary" makes cases of each trait's top 40%.
    """
    directory = get_test_data_directory() / "soybean-nam"
    lines = pd.read_csv(directory / "line_means.tsv", sep="\t")
    genotypes = pd.read_csv(directory / "genotypes.tsv.gz", sep="\t", index_col=0)
    lines = lines[lines["id"].isin(genotypes.columns)]
    families = rng.choice(lines["family"].unique(), 10, replace=False)
    lines = lines[lines["family"].isin(families)].groupby("family").head(50)
    dosages = genotypes[lines["id"]].to_numpy(np.float32)[::2]
    chroms = pd.read_csv(directory / "map.tsv", sep="\t")["chr"].to_numpy()[::2]
    family_indices = pd.factorize(lines["family"])[0]
    means, log_sds = rng.normal(size=(2, 2 * count, 10))[:, :, family_indices]
    traits = 0.7 * means + np.exp(0.3 * log_sds) * rng.normal(size=means.shape)
    is_eligible = np.isfinite(dosages).mean(axis=1) > 0.5
    is_eligible[is_eligible] = np.nanstd(dosages[is_eligible], axis=1) > 0.5
    variants, effects = draw_effects(rng, dosages, is_eligible, count, 0.1)
    if kind == "binary":
        traits[count:] += 1.5 * effects
        traits = (traits > np.quantile(traits, 0.6, axis=1, keepdims=True)) * 1.0
        return measure_rates(dosages, chroms, traits[:count], traits[count:], variants, DEFAULTS)
    return measure_rates(
        dosages, chroms, traits[:count], traits[count:] + effects, variants, DEFAULTS | IFORM
    )


def measure_continental_batches(rng: np.random.Generator, count: int) -> list[Rate]:
    """Test 546 people of 1000 Genomes, in three batches that each lack a third of the variants.

    The batches are partly confounded with the continents, and both shift the traits. No variant
    has a call rate above 80%.
    """
    directory = get_test_data_directory() / "1000g-genomewide"
    variant_table = pd.read_csv(directory / "1kg_phase1_thinned.bim", sep=r"\s+", header=None)
    packed = np.fromfile(directory / "1kg_phase1_thinned.bed", np.uint8, offset=3)
    rows = np.flatnonzero(pd.to_numeric(variant_table[0], errors="coerce") <= 22)
    rows = rows[:: len(rows) // 1500]
    codes = packed.reshape(len(variant_table), -1)[rows, :, None] >> np.arange(0, 8, 2) & 3
    dosages = np.array([2, np.nan, 1, 0], np.float32)[codes.reshape(len(rows), -1)[:, :1092:2]]
    centred = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    ancestry = np.linalg.svd(centred, full_matrices=False).Vh[:2] * np.sqrt(546)
    batches = np.digitize(ancestry[0] + rng.normal(size=546), [-0.6, 0.6])
    traits = rng.normal(size=(2 * count, 546)) + rng.normal(0, 0.5, (2 * count, 2)) @ ancestry
    traits += rng.normal(0, 0.5, (2 * count, 3))[:, batches]
    variants, effects = draw_effects(rng, dosages, centred.std(axis=1) > 0.5, count, 0.12)
    dosages[rng.integers(3, size=(len(rows), 1)) == batches] = np.nan
    chroms = variant_table[0].to_numpy()[rows]
    return measure_rates(
        dosages, chroms, traits[:count], traits[count:] + effects, variants, DEFAULTS | IFORM
    )


def build_scenarios(measure: Callable[..., list[Rate]], names: dict[str, str]) -> list[Scenario]:
    """Return a scenario per key of `names`, whose value is the first argument of `measure`."""
    return [Scenario(name, partial(measure, argument)) for name, argument in names.items()]


SCENARIOS = [
    *build_scenarios(measure_skewed, {f"Rare alleles, {shape}": shape for shape in TRAIT_SHAPES}),
    Scenario("Selective genotyping (real backcross)", measure_selective_genotyping),
    Scenario("Binary trait, differential missingness", measure_differential_missingness),
    *build_scenarios(
        measure_x_chromosome,
        {
            "X in an F2": "F2",
            "X with males coded 0-1": "outbred",
            "X with males coded 0-1, sex unrecorded": "unrecorded",
        },
    ),
    Scenario("One chromosome", measure_single_chromosome),
    Scenario("Sibships with a shared environment", measure_shared_environment),
    Scenario("Held out: related mice, skewed and dimorphic (real genotypes)", measure_related_mice),
    *build_scenarios(
        measure_soybean_families,
        {
            "Soybean families of unequal variance (real genotypes)": "quantitative",
            "Disease in soybean families (real genotypes)": "binary",
        },
    ),
    Scenario(
        "Held out: batches confounded with continents (real genotypes)", measure_continental_batches
    ),
]
