"""Studies that must not be pooled or replicated, and comparable ones that must.

Every scenario refreshes whole studies and then their comparisons. A finding to replicate is named
as a hypothesis, so that each trait has exactly one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.false_positives.harness import (
    Rate,
    Scenario,
    open_temporary_workspace,
    refresh_study,
    write_study,
)
from compute.core.arrays import DosageArray, FloatArray
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships
from testing.simulations.cross_study import simulate_linked_markers, write_cross
from testing.workspace import WorkspaceDriver
from warehouse.workspace.layout import CROSS_STUDY_KEY

SAMPLE_COUNT, VARIANT_COUNT = 400, 400
PAIR = (10, 110)
_GWAS = {"gwas": {"model": "linear"}}
_LEFT_OUT = "meta_studies WHERE reason IS NOT NULL"
_POOLED = "meta_associations"

Transform = Callable[[FloatArray], FloatArray]


@contextmanager
def _open_workspace() -> Iterator[WorkspaceDriver]:
    with open_temporary_workspace() as driver:
        driver.write_settings(compute={"threads": 1}, across={"posteriors": 0})
        yield driver


def _refresh_workspace(driver: WorkspaceDriver) -> None:
    for path in sorted(driver.studies_directory.glob("*.yaml")):
        refresh_study(driver, path.stem)
    refresh_study(driver, CROSS_STUDY_KEY)


def _count(driver: WorkspaceDriver, rows: str, column: str = "trait") -> int:
    return driver.query_rows(f"SELECT count(DISTINCT {column}) FROM {rows}")[0][0]


def _count_replications(driver: WorkspaceDriver, condition: str) -> int:
    return _count(driver, f"replications WHERE {condition}", "interaction_id")


def _build_variants(count: int, chromosome_count: int = 10) -> pd.DataFrame:
    indices = np.arange(count)
    variants = {"marker": [f"v{index}" for index in indices], "pos": 1_000_000 * (indices + 1)}
    chrom = (1 + indices * chromosome_count // count).astype(str)
    return pd.DataFrame(variants).assign(chrom=chrom, effect_allele="T", other_allele="C")


def _name_pairs(trait_count: int, variants: list[str]) -> dict[str, object]:
    return {
        "hypotheses": [{"trait": f"t{index}", "variants": variants} for index in range(trait_count)]
    }


def _simulate_cohort(rng: np.random.Generator, frequencies: FloatArray) -> DosageArray:
    return rng.binomial(2, frequencies[:, None], (len(frequencies), SAMPLE_COUNT)).astype(
        np.float32
    )


def _simulate_traits(
    rng: np.random.Generator, dosages: DosageArray, count: int, additive: float, product: float
) -> FloatArray:
    """Return traits with effects per SD of each variant of `PAIR`, and of their product."""
    first, second = ((row - row.mean()) / row.std() for row in dosages[list(PAIR)])
    genetic = additive * (first + second) + product * first * second
    return genetic + rng.normal(size=(count, dosages.shape[1]))


@contextmanager
def _compare_two_cohorts(
    rng: np.random.Generator,
    count: int,
    transforms: tuple[Transform, Transform],
    effects: tuple[float, float] = (0.3, 0.35),
    **second_sections: object,
) -> Iterator[WorkspaceDriver]:
    """Refresh two cohorts of one population, each with its own transformation of the traits."""
    frequencies = rng.uniform(0.25, 0.5, VARIANT_COUNT)
    sections = [_name_pairs(count, [f"v{index}" for index in PAIR]), second_sections]
    with _open_workspace() as driver:
        for key, transform, own_sections in zip("ab", transforms, sections, strict=True):
            dosages = _simulate_cohort(rng, frequencies)
            traits = transform(_simulate_traits(rng, dosages, count, *effects))
            variants = _build_variants(VARIANT_COUNT)
            write_study(
                driver, variants, dosages, traits, key=key, build="sim", **_GWAS | own_sections
            )
        _refresh_workspace(driver)
        yield driver


def measure_other_species(rng: np.random.Generator, count: int) -> list[Rate]:
    """Two F2s with no `build` or `species`, and the same names on the same 10 cM grid."""
    grid = {"markers": 12, "spacing_cm": 10}
    names = [f"m{index}" for index in range(120)]
    with _open_workspace() as driver:
        for key, effect in [("mouse", 0.35), ("maize", 0)]:
            dosages = simulate_linked_markers(rng, 300, chromosomes=10, meioses=2, **grid)
            traits = _simulate_traits(rng, dosages, count, effect, effect)
            columns = {f"t{index}": values for index, values in enumerate(traits)}
            sections = _name_pairs(count, [names[index] for index in PAIR]) if effect else {}
            write_cross(
                driver, key, dosages, columns, marker_names=names, **grid, **_GWAS | sections
            )
        _refresh_workspace(driver)
        return [
            Rate("pooled", _count(driver, _POOLED), count),
            Rate("tested for replication", _count_replications(driver, "n IS NOT NULL"), count),
        ]


def measure_unrelated_backcrosses(rng: np.random.Generator, count: int) -> list[Rate]:
    """Backcrosses of 200 with 50 markers on two chromosomes. A trial is a pair of studies."""
    study_count = int(np.ceil((1 + np.sqrt(1 + 8 * count)) / 2))
    grid, names = {"markers": 25, "spacing_cm": 4}, [f"D{index}Mit" for index in range(50)]
    with _open_workspace() as driver:
        write = partial(write_cross, driver, marker_names=names, species="mouse", **grid, **_GWAS)
        for index in range(study_count):
            dosages = simulate_linked_markers(rng, 200, chromosomes=2, meioses=1, **grid)
            write(f"cross{index}", dosages, {"weight": dosages[10] + rng.normal(size=200)})
        _refresh_workspace(driver)
        pair_count = study_count * (study_count - 1) // 2
        rows = "study_overlaps WHERE study < other_study AND overlapping IS NOT false"
        return [
            Rate(
                "not taken as independent", _count(driver, rows, "(study, other_study)"), pair_count
            ),
            Rate("a study left out", _count(driver, _LEFT_OUT, "other_study"), study_count - 1),
        ]


def measure_opposite_coding(rng: np.random.Generator, count: int) -> list[Rate]:
    """The second study codes every trait in the opposite direction."""
    with _compare_two_cohorts(rng, count, (np.positive, np.negative)) as driver:
        return [
            Rate("pooled", _count(driver, _POOLED), count),
            Rate("fails to replicate", _count_replications(driver, "NOT replicated"), count),
        ]


def _convert_to_celsius(traits: FloatArray) -> FloatArray:
    return 37 + 0.4 * traits


def _convert_to_fahrenheit(traits: FloatArray) -> FloatArray:
    return 32 + 1.8 * _convert_to_celsius(traits)


def measure_other_units(rng: np.random.Generator, count: int) -> list[Rate]:
    """Body temperature in degrees Celsius and Fahrenheit."""
    with _compare_two_cohorts(rng, count, (_convert_to_celsius, _convert_to_fahrenheit)) as driver:
        interaction_count = _count(driver, "meta_interactions", "interaction_id")
        return [
            Rate("pooled", _count(driver, _POOLED), count),
            Rate("interaction pooled", interaction_count, count),
        ]


def measure_declared_scale(rng: np.random.Generator, count: int) -> list[Rate]:
    """Negated degrees Fahrenheit, which `trait_scales` declares."""
    transforms = _convert_to_celsius, lambda traits: -_convert_to_fahrenheit(traits)
    scales = {f"t{index}": {"sign": -1, "factor": 1 / 1.8} for index in range(count)}
    with _compare_two_cohorts(rng, count, transforms, trait_scales=scales) as driver:
        return _measure_comparable_rates(driver, count, has_interaction=True)


def _measure_comparable_rates(
    driver: WorkspaceDriver, count: int, *, has_interaction: bool
) -> list[Rate]:
    replicated_count = _count_replications(driver, "replicated")
    return [
        Rate("left out of the meta-analysis", _count(driver, _LEFT_OUT), count),
        Rate("interaction not tested", _count_replications(driver, "replicated IS NULL"), count),
        Rate("interaction not pooled", _count(driver, "meta_exclusions", "interaction_id"), count),
        Rate("replicated", replicated_count, count, "power" if has_interaction else "false"),
    ]


def measure_comparable_cohorts(
    transforms: tuple[Transform, Transform],
    effects: tuple[float, float],
    rng: np.random.Generator,
    count: int,
) -> list[Rate]:
    """Two independent cohorts with the same traits."""
    with _compare_two_cohorts(rng, count, transforms, effects) as driver:
        return _measure_comparable_rates(driver, count, has_interaction=effects[1] != 0)


def measure_siblings(rng: np.random.Generator, count: int) -> list[Rate]:
    """Each sample has a sibling in the other cohort. The traits are null, and correlate 0.5."""
    dosages = simulate_sibships(rng, 20, 50, SAMPLE_COUNT, 2)
    family_effects = rng.normal(size=(count, SAMPLE_COUNT))
    with _open_workspace() as driver:
        for index, sections in enumerate([_name_pairs(count, ["v10", "v110"]), {}]):
            traits = family_effects + rng.normal(size=family_effects.shape)
            data = _build_variants(len(dosages), 20), dosages[:, index::2], traits
            write_study(driver, *data, key="ab"[index], build="sim", **_GWAS | sections)
        _refresh_workspace(driver)
        (left_out_count,) = driver.query_rows("SELECT max(n_left_out) FROM replications")[0]
        return [
            Rate("pooled", _count(driver, _POOLED), count),
            Rate("siblings kept for replication", SAMPLE_COUNT - left_out_count, SAMPLE_COUNT),
        ]


def measure_replication_artefact(design: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Null pairs, in cohorts with selective genotyping or with an X chromosome."""
    variants, sex = _build_variants(VARIANT_COUNT), np.arange(SAMPLE_COUNT) % 2
    pair = [f"v{index}" for index in PAIR]
    with _open_workspace() as driver:
        for key, sections in [("a", _name_pairs(count, pair)), ("b", {})]:
            dosages = simulate_chromosome(
                rng, VARIANT_COUNT, SAMPLE_COUNT, correlation=0, maf=(0.4, 0.5)
            )
            traits = rng.normal(size=(count, SAMPLE_COUNT))
            if design == "selective genotyping":
                is_extreme = np.arange(SAMPLE_COUNT) < SAMPLE_COUNT * 0.6
                traits *= np.where(is_extreme, 2.5, 1)
                dosages[np.ix_(PAIR, ~is_extreme)] = np.nan
            else:  # both variants are on X, where males are coded 0 or 1
                variants.loc[: PAIR[1] + 9, "chrom"] = "X"
                is_x = (variants["chrom"] == "X").to_numpy()
                dosages[np.ix_(is_x, sex == 1)] = rng.integers(2, size=(is_x.sum(), sex.sum()))
                traits += 1.5 * sex
            write_study(driver, variants, dosages, traits, key=key, build="sim", **sections)
            if design != "selective genotyping":
                fam_path = driver.studies_directory / f"{key}.fam"
                fam = pd.read_csv(fam_path, sep=" ", header=None)
                fam[4] = 2 - sex
                fam.to_csv(fam_path, sep=" ", header=False, index=False)
        _refresh_workspace(driver)
        return _measure_comparable_rates(driver, count, has_interaction=False)[1:]


def measure_imports(design: str, rng: np.random.Generator, count: int) -> list[Rate]:
    """Imported scans of 150 variants, each with one true association."""
    variants = _build_variants(150).rename(columns={"marker": "variant"}).assign(n=10_000, se=0.01)
    effects = 0.08 * (variants.index == 10)
    scans: dict[str, list[dict[str, str]]] = {"a": [], "b": []}
    with _open_workspace() as driver:
        for index in range(count):
            first, second = (variants.assign(beta=rng.normal(effects, 0.01)) for _ in scans)
            second, options = {
                "independent": (second, {}),
                "repeated": (first.round({"beta": 5}), {}),
                "fahrenheit": (second.assign(beta=1.8 * second["beta"], se=0.018), {}),
                "opposite": (second.assign(beta=-second["beta"]), {}),
                "interaction": (second.assign(test="ADDxE"), {"test": "ADDxE"}),
            }[design]
            for key, rows, own_options in [("a", first, {}), ("b", second, options)]:
                rows.to_csv(driver.studies_directory / f"{key}{index}.csv", index=False)
                scans[key].append({"trait": f"t{index}", "file": f"{key}{index}.csv"} | own_options)
        for key, sumstats in scans.items():
            driver.write_study(key, build="sim", sumstats=sumstats)
        _refresh_workspace(driver)
        if design == "independent":
            return [Rate("left out of the meta-analysis", _count(driver, _LEFT_OUT), count)]
        return [Rate("pooled", _count(driver, _POOLED), count)]


def _dichotomize(traits: FloatArray) -> FloatArray:
    return (traits > 0.5).astype(int)


_COMPARABLE_TRAITS: dict[str, tuple[tuple[Transform, Transform], tuple[float, float]]] = {
    "with an interaction": ((np.positive, np.positive), (0.3, 0.35)),
    "additive": ((np.positive, np.positive), (0.3, 0)),
    "null and log-normal": ((np.exp, np.exp), (0, 0)),
    "null and binary": ((_dichotomize, _dichotomize), (0, 0)),
    "with SDs a quarter apart": ((np.positive, partial(np.multiply, 1.25)), (0.3, 0.35)),
}

SCENARIOS = [
    Scenario("two species on one cM grid", measure_other_species),
    Scenario("unrelated backcrosses with 50 markers", measure_unrelated_backcrosses),
    Scenario("opposite coding", measure_opposite_coding),
    Scenario("Celsius and Fahrenheit", measure_other_units),
    Scenario("declared sign and units", measure_declared_scale),
    Scenario("a cohort of siblings", measure_siblings),
    Scenario("imported excerpt, repeated", partial(measure_imports, "repeated")),
    Scenario("imported GxE test beside a main effect", partial(measure_imports, "interaction")),
    Scenario("imported in Celsius and Fahrenheit", partial(measure_imports, "fahrenheit")),
    Scenario("imported with opposite coding", partial(measure_imports, "opposite")),
    Scenario("imported and independent", partial(measure_imports, "independent")),
    *(
        Scenario(f"comparable cohorts, {name}", partial(measure_comparable_cohorts, *arguments))
        for name, arguments in _COMPARABLE_TRAITS.items()
    ),
    *(
        Scenario(f"null pairs under {design}", partial(measure_replication_artefact, design))
        for design in ("selective genotyping", "X linkage and a sex difference")
    ),
]
