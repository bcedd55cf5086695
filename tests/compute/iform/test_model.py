"""Test the iFORM search against a slow reference, and on the paper's simulations."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm

from compute.core.errors import UntestableError
from compute.iform import Rules, fit_iform
from compute.iform.markers import encode_markers
from testing.simulations.iform import (
    PUBLISHED_RESULTS,
    SCENARIOS,
    run_scenario,
    simulate_testcross,
)

STRONG_HEREDITY_TERMS = SCENARIOS["S1"]
WEAK_HEREDITY_TERMS = SCENARIOS["S2"]


def fit_model(dosages, trait, covariates=None, *, ploidy=2, dominance=False, **settings):
    """Run `fit_iform`, by default without dominance columns."""
    rules = Rules(dominance=dominance, **settings)
    return fit_iform(dosages, trait, covariates, rules, ploidy=ploidy)


def iterate_candidates(selected, n_markers, order, heredity):
    """Yield every term that the definition of the heredity rule allows."""
    satisfies_rule = all if heredity == "strong" else any
    for degree in range(1, order + 1):
        for term in combinations(range(n_markers), degree):
            has_parents = (parent in selected for parent in combinations(term, degree - 1))
            if term not in selected and (degree == 1 or satisfies_rule(has_parents)):
                yield term


def build_design(centered_dosages, covariates, terms):
    products = [centered_dosages[list(term)].prod(axis=0) for term in terms]
    return np.column_stack([*products, np.ones(len(covariates)), covariates])


def run_reference_search(centered_dosages, trait, covariates, order, heredity, n_steps):
    """Return the terms and the EBIC of each step, refitting the model for every candidate."""
    n_markers, n_samples = centered_dosages.shape
    penalty = (np.log(n_samples) + 2 * np.log(n_markers)) / n_samples

    def compute_rss(terms):
        design = build_design(centered_dosages, covariates, terms)
        return np.sum((trait - design @ np.linalg.lstsq(design, trait)[0]) ** 2)

    selected, ebic = [], []
    for _ in range(n_steps):
        candidates = list(iterate_candidates(selected, n_markers, order, heredity))
        if not candidates:
            break
        selected.append(min(candidates, key=lambda term: compute_rss([*selected, term])))
        ebic.append(np.log(compute_rss(selected) / n_samples) + len(selected) * penalty)
    return selected, ebic


@pytest.mark.parametrize("heredity", ["strong", "weak"])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(2))
def test_path_matches_reference_search_and_refit_matches_statsmodels(heredity, order, seed):
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(2, 0.4, (8, 120)).astype(float)
    covariates = rng.normal(size=(120, 2))
    true_design = build_design(dosages - 0.8, covariates, STRONG_HEREDITY_TERMS)
    trait = true_design.sum(axis=1) + rng.normal(size=120)
    dosages[rng.random(dosages.shape) < 0.02] = np.nan

    fit = fit_model(dosages, trait, covariates, order=order, heredity=heredity, transform="none")

    centered = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    terms, ebic = run_reference_search(centered, trait, covariates, order, heredity, n_steps=18)
    assert fit.path["variants"].tolist() == [(), *terms]
    np.testing.assert_allclose(fit.path["ebic"][1:], ebic, rtol=1e-9)

    model_size = int(np.argmin(ebic)) + 1
    ols = sm.OLS(trait, build_design(centered, covariates, terms[:model_size])).fit()
    expected = np.column_stack([ols.params, ols.bse, -np.log10(ols.pvalues)])[:model_size]
    np.testing.assert_allclose(fit.terms[["beta", "se", "neglog10p"]], expected, rtol=1e-7)
    null_ols = sm.OLS(trait, build_design(centered, covariates, [])).fit()
    assert fit.r2 == pytest.approx(1 - ols.ssr / null_ols.ssr)


@pytest.mark.parametrize(
    ("true_terms", "heredity"), [(STRONG_HEREDITY_TERMS, "strong"), (WEAK_HEREDITY_TERMS, "weak")]
)
def test_simulated_three_way_interaction_is_recovered(true_terms, heredity):
    rng = np.random.default_rng(1)
    fits = [
        fit_model(*simulate_testcross(rng, true_terms), order=3, heredity=heredity)
        for _ in range(60)
    ]
    assert np.mean([true_terms[-1] in set(fit.terms["variants"]) for fit in fits]) > 0.75
    assert np.mean([len(fit.terms) for fit in fits]) == pytest.approx(9, abs=0.4)


def test_weak_heredity_finds_a_partner_without_a_main_effect():
    dosages, trait = simulate_testcross(np.random.default_rng(2), [(0,), (0, 40)])
    assert (0, 40) in set(fit_model(dosages, trait, heredity="weak").terms["variants"])
    assert fit_model(dosages, trait, order=1).terms["variants"].tolist() == [(0,)]


@pytest.mark.parametrize("heredity", ["strong", "weak"])
def test_null_and_additive_traits_rarely_get_a_false_term(heredity):
    rng = np.random.default_rng(3)

    def select_terms(true_terms):
        return fit_model(*simulate_testcross(rng, true_terms), order=3, heredity=heredity).terms

    main_effects = STRONG_HEREDITY_TERMS[:4]
    assert np.mean([len(select_terms([])) > 0 for _ in range(100)]) <= 0.05
    assert np.mean([(select_terms(main_effects)["degree"] > 1).any() for _ in range(100)]) <= 0.1


def test_swapping_alleles_changes_only_signs():
    dosages, trait = simulate_testcross(np.random.default_rng(4), WEAK_HEREDITY_TERMS)
    swapped_dosages = np.vstack([1 - dosages[:1], dosages[1:]])
    original = fit_model(dosages, trait, order=3, heredity="weak").terms
    swapped = fit_model(swapped_dosages, trait, order=3, heredity="weak").terms
    assert swapped["variants"].tolist() == original["variants"].tolist()
    signs = [-1 if 0 in term else 1 for term in original["variants"]]
    np.testing.assert_allclose(swapped["beta"], original["beta"] * signs)


def test_duplicate_constant_and_rare_markers_are_not_searched():
    dosages, trait = simulate_testcross(np.random.default_rng(5), [(0,)], n_markers=5)
    constant, missing, rare = np.ones(200), np.full(200, np.nan), np.r_[1, np.zeros(199)]
    all_dosages = np.vstack([constant, missing, rare, dosages, dosages[0], 1 - dosages[0]])
    fit = fit_model(all_dosages, trait, min_maf=0.05, ploidy=1)
    assert fit.n_markers == 5
    assert fit.terms["variants"].tolist() == [(3,)]


def test_exact_fit_stops_the_search_with_finite_statistics():
    dosages, _ = simulate_testcross(np.random.default_rng(6), [])
    fit = fit_model(dosages, 2 * dosages[7])
    assert fit.terms["variants"].tolist() == [(7,)]
    assert np.isfinite([fit.ebic, *fit.terms["neglog10p"]]).all()


def test_too_few_samples_raises_untestable_error():
    with pytest.raises(UntestableError, match="too few samples"):
        fit_model(*simulate_testcross(np.random.default_rng(7), [], n_samples=10))


def test_dominance_is_selected_and_never_multiplied_by_the_same_marker():
    rng = np.random.default_rng(8)
    intercross, testcross = rng.binomial(2, 0.5, (20, 600)), rng.integers(2, size=(10, 600))
    dosages = np.vstack([intercross, testcross]).astype(float)
    additive, dominance = dosages[0] - 1, (dosages[1] == 1) - 0.5
    genetic_values = additive + 2 * dominance + 2 * additive * dominance + (dosages[1] - 1)
    trait = genetic_values + rng.normal(size=600)

    fit = fit_model(dosages, trait, dominance=True, heredity="weak", order=3)

    estimates = {(term.variants, term.coding): term.beta for term in fit.terms.itertuples()}
    assert estimates == {
        ((0,), ("additive",)): pytest.approx(1, abs=0.2),
        ((1,), ("additive",)): pytest.approx(1, abs=0.2),
        ((1,), ("dominance",)): pytest.approx(2, abs=0.3),
        ((0, 1), ("additive", "dominance")): pytest.approx(2, abs=0.3),
    }
    assert all(len(set(term)) == len(term) for term in fit.path["variants"])
    columns = encode_markers(dosages, Rules(), ploidy=2)
    assert columns.variants[columns.is_dominance].tolist() == list(range(20))


def test_four_way_interaction_is_recovered():
    true_terms = []
    for degree in range(1, 5):
        true_terms += combinations(range(4), degree)
    # Repeating the terms of degrees 3 and 4 multiplies their coefficients by four.
    repeated_terms = true_terms + 3 * true_terms[-5:]
    dosages, trait = simulate_testcross(np.random.default_rng(9), repeated_terms, n_samples=600)
    assert set(fit_model(dosages, trait, order=4).terms["variants"]) == set(true_terms)


@pytest.mark.parametrize(
    ("scenario", "order", "heredity"),
    [
        ("S1", 3, "strong"),
        ("S2", 2, "strong"),
        ("S2", 3, "weak"),
        ("S3", 2, "weak"),
        ("S4", 1, "weak"),
    ],
)
def test_published_test_errors_are_reproduced(scenario, order, heredity):
    actual_mse, _ = run_scenario(scenario, Rules(order, heredity, "published"), n_replicates=60)
    expected_mse, _ = PUBLISHED_RESULTS[order, heredity][scenario]
    assert actual_mse == pytest.approx(expected_mse, abs=0.15)
