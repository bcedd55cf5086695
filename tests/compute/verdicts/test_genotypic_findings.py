"""Verdicts on genotypic findings, and the classical names of their genotype means."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import special

from compute.verdicts import Finding
from compute.verdicts.patterns import name_patterns
from testing.simulations import pair_studies
from testing.simulations.confounding import ValidationCohort
from testing.simulations.pair_studies import EPISTATIC_TABLES, scale_interaction

PAIR, GENOTYPIC = (30, 250), ("genotypic", "genotypic")
EXPECTED_PATTERNS = {
    "masking": ["masking"],
    "complementary": ["masking", "complementary"],
    "duplicate": ["masking", "duplicate"],
    "synergistic": ["synergistic"],
    "sign": ["sign"],
    "dominance x dominance": [],
}


@pytest.fixture(scope="module")
def cohort():
    return ValidationCohort(pair_studies.simulate_f2_dosages(np.random.default_rng(0)))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def get_means(cohort, table):
    return table[tuple(cohort.dosages[list(PAIR)].astype(int))]


@pytest.mark.parametrize("name", EPISTATIC_TABLES)
def test_each_classical_pattern_is_supported_and_named(cohort, rng, name):
    trait = rng.normal(get_means(cohort, scale_interaction(EPISTATIC_TABLES[name], 0.15)))
    result = cohort.validate(trait, PAIR, coding=GENOTYPIC)
    assert (result.verdict, result.df, result.patterns) == ("supported", 4, EXPECTED_PATTERNS[name])
    a, b = cohort.dosages[list(PAIR)]
    table = pd.DataFrame({"y": trait, "a": a, "b": b})
    full, null = (smf.ols(f"y ~ C(a) {operator} C(b)", table).fit() for operator in "*+")
    expected_p = full.compare_f_test(null)[1]
    assert result.unrelated_effect.neglog10p == pytest.approx(-np.log10(expected_p))
    assert np.isnan(result.effect.beta) and result.coefficients is None


@pytest.mark.parametrize("name", EPISTATIC_TABLES)
def test_names_ignore_the_alleles_counted_the_order_and_covariates(cohort, rng, name):
    dosages = cohort.dosages[list(PAIR)]
    covariate = rng.normal(dosages[0])
    trait = 3 * covariate - rng.normal(get_means(cohort, EPISTATIC_TABLES[name]), 0.2)
    basis = np.linalg.qr(np.column_stack([np.ones(len(trait)), covariate])).Q
    recoded = np.array([dosages[1], 2 - dosages[0]])
    assert name_patterns(recoded, trait, basis) == EXPECTED_PATTERNS[name]


@pytest.mark.parametrize("name", pair_studies.NONEPISTATIC_TABLES)
def test_main_effects_are_neither_significant_nor_named(cohort, rng, name):
    trait = rng.normal(2 * get_means(cohort, pair_studies.NONEPISTATIC_TABLES[name]))
    result = cohort.validate(trait, PAIR, 1, GENOTYPIC)
    assert (result.verdict, result.patterns) == ("not_significant", [])


def test_artifacts_of_a_genotypic_finding_get_their_verdicts(cohort, rng):
    a, b = cohort.dosages[list(PAIR)]
    noise = rng.normal(size=len(a))
    with_outliers = noise.copy()
    with_outliers[np.flatnonzero(a + b == 4)[:3]] += 30
    traits = {"outlier_driven": with_outliers, "scale_dependent": np.exp(0.5 * (a + b + noise / 3))}
    verdicts = [cohort.validate(trait, PAIR, 100, GENOTYPIC).verdict for trait in traits.values()]
    assert verdicts == list(traits)


@pytest.mark.parametrize("coding", ["additive", "genotypic"])
def test_a_fully_penetrant_binary_trait_is_judged_on_the_risk_scale(cohort, coding):
    cases = get_means(cohort, EPISTATIC_TABLES["complementary"]) > 0
    result = cohort.validate(cases, PAIR, 100, (coding,) * 2)
    assert (result.verdict, result.is_risk_scale) == ("supported", True)
    assert result.patterns == EXPECTED_PATTERNS["complementary"]


def test_additive_log_odds_stay_on_the_logistic_scale(cohort, rng):
    risks = special.expit(1.3 * cohort.dosages[list(PAIR)].sum(axis=0) - 4.5)
    result = cohort.validate(rng.random(len(risks)) < risks, PAIR, 1, GENOTYPIC)
    assert (result.verdict, result.is_risk_scale) == ("not_significant", False)


def test_a_genotypic_triple_has_eight_degrees_of_freedom(cohort, rng):
    variants = (*PAIR, 390)
    trait = rng.normal(0.5 * (2.0 * (cohort.dosages[list(variants)] == 1) - 1).prod(axis=0))
    covariates = rng.normal(size=(len(trait), 1))
    result = cohort.validate(trait, variants, coding=("genotypic",) * 3, covariates=covariates)
    assert (result.verdict, result.df) == ("supported", 8)


def test_a_genotypic_finding_takes_no_other_coding():
    with pytest.raises(ValueError, match="genotypic"):
        Finding(PAIR, ("genotypic", "additive"), 1)
