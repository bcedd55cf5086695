"""Verdicts on pairs: traits that only imitate epistasis, and the power for traits that have it.

A false rate counts `suggestive` as well as `supported`. It is therefore the rate for a study of
one trait, which the correction across traits can only lower. The rows on real genotypes need
INTERLOCI_TEST_DATA.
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
    open_temporary_workspace,
    refresh_study,
    write_study,
)
from testing.simulations import confounding, pair_studies, real_pair_studies
from testing.simulations.pair_studies import PairStudy
from testing.studies.sex import record_sex

TRAITS_PER_STUDY = 50
MAX_MARKER_DISTANCE = 3  # between a reported variant and the causal one, in markers
F2_MAX_MARKER_DISTANCE = 10
F2_INTERACTION_VARIANCE = 0.1  # relative to the noise
PAIR_SCAN = {"pairwise": {"keep": 5}}  # `keep` only limits the stored nonsignificant pairs
# Weak heredity selects more false terms than iFORM's default does.
PAIR_SCAN_AND_IFORM = PAIR_SCAN | {"iform": {"heredity": "weak"}}
_UNREFUTED = ("supported", "suggestive")

Simulator = Callable[[np.random.Generator, int], PairStudy]


def find_interactions(study: PairStudy, sections: dict[str, object]) -> pd.DataFrame:
    """Refresh `study` with `sections`, and return its significant interactions.

    `trait` and `variants` are indices into the study's arrays.
    """
    indices = np.arange(len(study.dosages))
    variants = study.variants
    if variants is None:
        variants = pd.DataFrame({"chrom": confounding.CHROMS + 1, "pos": 20_000 * (indices + 1)})
    variants = variants.assign(
        marker=[f"v{index}" for index in indices], effect_allele="T", other_allele="C"
    )
    with open_temporary_workspace() as driver:
        write_study(
            driver, variants, study.dosages, study.traits, covariates=study.covariates, **sections
        )
        if study.is_male is not None:
            record_sex(driver.studies_directory / f"{STUDY_KEY}.fam", study.is_male)
        refresh_study(driver)
        return driver.query_frame(
            "SELECT trait[2:]::INT AS trait, method, verdict, patterns, "
            "list_sort([name[2:]::INT FOR name IN variants]) AS variants "
            "FROM interactions WHERE verdict <> 'not_significant'"
        )


def collect_interactions(
    simulate: Simulator,
    rng: np.random.Generator,
    trait_count: int,
    sections: dict[str, object] = PAIR_SCAN,
) -> pd.DataFrame:
    """Return `find_interactions` for `trait_count` traits, in studies of `TRAITS_PER_STUDY`.

    Args:
        simulate: Simulates one study.
        rng: The random generator.
        trait_count: The number of traits, which `trait` then indexes.
        sections: The analyses of each study.

    Returns:
        The interactions, with each one's `distance` in markers from its trait's pair, if any.
    """
    batches = []
    for start in range(0, trait_count, TRAITS_PER_STUDY):
        study = simulate(rng, min(TRAITS_PER_STUDY, trait_count - start))
        rows = find_interactions(study, sections)
        if study.pairs:
            rows["distance"] = [
                np.abs(variants - study.pairs[trait]).max() if len(variants) == 2 else np.inf
                for trait, variants in zip(rows["trait"], rows["variants"], strict=True)
            ]
        batches.append(rows.assign(trait=rows["trait"] + start))
    return pd.concat(batches, ignore_index=True)


def measure_false_rate(
    simulate: Simulator,
    rng: np.random.Generator,
    trait_count: int,
    sections: dict[str, object] = PAIR_SCAN,
) -> list[Rate]:
    """Count the traits with a significant interaction, and with one that passes its checks.

    The arguments are those of `collect_interactions`.
    """
    rows = collect_interactions(simulate, rng, trait_count, sections)
    rates = [Rate("a significant interaction", rows["trait"].nunique(), trait_count, "context")]
    unrefuted = rows[rows["verdict"].isin(_UNREFUTED)]
    for method in sections:
        count = unrefuted.loc[unrefuted["method"] == method, "trait"].nunique()
        rates.append(Rate(f"`supported` or `suggestive`, by `{method}`", count, trait_count))
    return rates


def measure_null_studies(rng: np.random.Generator, trait_count: int) -> list[Rate]:
    """Count the false findings of `trait_count` null traits, before and after the FDR."""
    rows = collect_interactions(pair_studies.simulate_null_traits, rng, trait_count)
    return [
        Rate(outcome, rows.loc[rows["verdict"].isin(verdicts), "trait"].nunique(), trait_count)
        for outcome, verdicts in (
            ("`supported` or `suggestive`", _UNREFUTED),
            ("`supported`", ["supported"]),
        )
    ]


def measure_power(
    simulate: Simulator,
    rng: np.random.Generator,
    trait_count: int,
    *,
    max_distance: int = MAX_MARKER_DISTANCE,
    pattern: str | None = None,
) -> list[Rate]:
    """Count the traits whose true pair is significant, and those in which it is `supported`.

    Args:
        simulate: Simulates one study.
        rng: The random generator.
        trait_count: The number of traits.
        max_distance: How many markers a finding's variants may lie from the true ones.
        pattern: The classical name that the pair should get, if any.
    """
    rows = collect_interactions(simulate, rng, trait_count)
    rows = rows[rows["distance"] <= max_distance]
    supported = rows[rows["verdict"] == "supported"]
    subsets = {"the true pair is significant": rows, "it is `supported`": supported}
    if pattern:
        is_named = [list(patterns[-1:]) == [pattern] for patterns in supported["patterns"]]
        subsets[f"and is named `{pattern}`"] = supported[np.array(is_named, bool)]
    return [
        Rate(outcome, subset["trait"].nunique(), trait_count, "power")
        for outcome, subset in subsets.items()
    ]


def _make_null_scenario(
    name: str,
    simulate: Callable[..., PairStudy],
    sections: dict[str, object] = PAIR_SCAN,
    **options: object,
) -> Scenario:
    simulator = partial(simulate, **options)
    return Scenario(name, partial(measure_false_rate, simulator, sections=sections))


def _make_real_scenario(name: str, simulate: Callable[..., PairStudy]) -> Scenario:
    def simulate_study(rng: np.random.Generator, trait_count: int) -> PairStudy:
        return simulate(rng, trait_count, get_test_data_directory())

    return Scenario(name, partial(measure_false_rate, simulate_study))


def _make_planted_scenario(variance: float, cohort_name: str) -> Scenario:
    simulate_cohort = {
        "unrelated": confounding.simulate_unrelated_samples,
        "families": confounding.simulate_families,
    }[cohort_name]
    simulate = partial(
        pair_studies.simulate_planted_pairs, variance=variance, simulate_cohort=simulate_cohort
    )
    return Scenario(
        f"power: product of {variance:.0%}, {cohort_name}", partial(measure_power, simulate)
    )


def _make_f2_scenario(name: str, table: np.ndarray, *, is_binary: bool = False) -> Scenario:
    simulate = partial(pair_studies.simulate_f2_table, table=table, is_binary=is_binary)
    pattern = None if name == "dominance x dominance" else name
    measure = partial(measure_power, simulate, max_distance=F2_MAX_MARKER_DISTANCE, pattern=pattern)
    return Scenario(f"power: F2, {'binary ' if is_binary else ''}{name}", measure)


SCENARIOS = [
    Scenario("null traits, 50 to a study", measure_null_studies),
    _make_null_scenario("variant x covariate", pair_studies.simulate_environment_interaction),
    _make_null_scenario("skewed heritable covariate", pair_studies.simulate_heritable_covariate),
    _make_null_scenario(
        "epistatic covariate", pair_studies.simulate_heritable_covariate, is_epistatic=True
    ),
    *(
        _make_null_scenario(
            f"link: {name}, {other_count} other loci",
            pair_studies.simulate_nonlinear_link,
            link=link,
            other_count=other_count,
        )
        for name, link in pair_studies.LINKS.items()
        for other_count in (10, 200)
    ),
    _make_null_scenario("unrecorded batch", pair_studies.simulate_unrecorded_batch),
    *(
        _make_null_scenario(name, pair_studies.simulate_discrete_trait, draw_values=draw_values)
        for name, draw_values in pair_studies.DISCRETE_TRAITS.items()
    ),
    _make_null_scenario("ascertainment", pair_studies.simulate_ascertainment),
    _make_null_scenario("X, with an effect in one sex", pair_studies.simulate_sex_specific_effect),
    *(
        _make_null_scenario(
            f"additive: {name}",
            pair_studies.simulate_confounded_traits,
            PAIR_SCAN if name.startswith("binary") else PAIR_SCAN_AND_IFORM,
            scenario=name,
        )
        for name in confounding.CONFOUNDING_SCENARIOS
    ),
    *(
        _make_null_scenario(f"F2: {name} loci", pair_studies.simulate_f2_table, table=table)
        for name, table in pair_studies.NONEPISTATIC_TABLES.items()
    ),
    _make_real_scenario("real: selective genotyping", real_pair_studies.shuffle_blood_pressure),
    _make_real_scenario("real: untyped cause", real_pair_studies.simulate_untyped_cause),
    # These two were written after the checks were final, and had no influence on them.
    _make_real_scenario("real: cage effects", real_pair_studies.simulate_cage_effects),
    _make_real_scenario(
        "real: effect in one population", real_pair_studies.simulate_population_specific_effect
    ),
    *(_make_planted_scenario(variance, "unrelated") for variance in (0.02, 0.03, 0.05)),
    _make_planted_scenario(0.05, "families"),
    *(
        _make_f2_scenario(name, pair_studies.scale_interaction(table, F2_INTERACTION_VARIANCE))
        for name, table in pair_studies.EPISTATIC_TABLES.items()
    ),
    *(
        _make_f2_scenario(name, 0.05 + 0.9 * pair_studies.EPISTATIC_TABLES[name], is_binary=True)
        for name in ("complementary", "duplicate")
    ),
]
