"""The genotypic interaction test, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special

from compute.core.errors import UntestableError
from compute.mixed.null import NullModel, Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.covariates import build_covariate_projection
from compute.terms.genotypic import fit_genotypic_interaction, has_separation

SAMPLE_COUNT = 400


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    a, b = rng.binomial(2, 0.5, (2, SAMPLE_COUNT)).astype(float)
    age = rng.normal(size=SAMPLE_COUNT)
    y = a + age + 0.8 * (a == 1) * (b == 1) + rng.normal(size=SAMPLE_COUNT)
    return pd.DataFrame({"a": a, "b": b, "age": age, "y": y, "ill": (y > 1.2).astype(float)})


def build_outcome(table, trait="y", covariates=("age",)):
    basis = build_covariate_projection(table[list(covariates)].to_numpy(), min_df=1).basis
    return Outcome(np.arange(len(table)), table[trait].to_numpy(), basis, trait == "ill")


def fit_interaction(table, **options):
    model = WholeGenomeNullModel.fit_independent(build_outcome(table, **options))
    return fit_genotypic_interaction(model, table[["a", "b"]].to_numpy().T)


def compute_anova(table, covariates="age"):
    full, null = (
        smf.ols(f"y ~ {covariates} + {terms}", table).fit()
        for terms in ("C(3 * a + b)", "C(a) + C(b)")
    )
    return full.compare_f_test(null)


@pytest.mark.parametrize(
    ("query", "expected_df"), [("a >= 0", 4), ("a + b < 4", 3), ("a < 2", 2), ("a < 2 & b < 2", 1)]
)
def test_degrees_of_freedom_follow_the_occupied_cells(table, query, expected_df):
    table = table.query(query)
    effect, (_, expected_p, df) = fit_interaction(table), compute_anova(table)
    assert effect.df == df == expected_df
    assert effect.neglog10p == pytest.approx(-np.log10(expected_p))


def test_a_table_without_a_free_cell_is_untestable(table):
    with pytest.raises(UntestableError):
        fit_interaction(table.query("a == b"))


def test_missing_calls_that_depend_on_the_trait_give_the_complete_case_test(table):
    table.loc[(table["y"] - table["y"].mean()).abs() < 1, "a"] = np.nan
    _, expected_p, _ = compute_anova(table.dropna(), "1")
    assert fit_interaction(table, covariates=()).neglog10p == pytest.approx(-np.log10(expected_p))


def test_a_mixed_model_gives_the_generalized_least_squares_test(table):
    outcome = build_outcome(table)
    families = np.arange(SAMPLE_COUNT) // 4
    covariance = np.eye(SAMPLE_COUNT) + (families[:, None] == families)
    projector = np.eye(SAMPLE_COUNT) - outcome.basis @ outcome.basis.T
    inverse = np.linalg.pinv(projector @ covariance @ projector, hermitian=True, rcond=1e-9)
    model = WholeGenomeNullModel(NullModel.fit_independent(outcome), inverse.__matmul__)
    full, null = (
        smf.gls(f"y ~ age + {terms}", table, sigma=covariance).fit()
        for terms in ("C(a) * C(b)", "C(a) + C(b)")
    )
    effect = fit_genotypic_interaction(model, table[["a", "b"]].to_numpy().T)
    assert effect.neglog10p == pytest.approx(-np.log10(full.compare_f_test(null)[1]))


def test_a_binary_trait_gets_the_likelihood_ratio_test(table):
    full, null = (
        smf.glm(f"ill ~ age + {terms}", table, family=sm.families.Binomial()).fit()
        for terms in ("C(a) * C(b)", "C(a) + C(b)")
    )
    assert fit_interaction(table, trait="ill").chi2 == pytest.approx(
        null.deviance - full.deviance, rel=0.01
    )


@pytest.mark.parametrize(
    ("compute_risk", "expected"),
    [
        (lambda a, b: 1.0 * (a > 0) * (b > 0), True),
        (lambda a, b: 0.01 + 0.6 * (a > 0) * (b > 0), True),
        (lambda a, b: 1.0 * (a == 0) * (b == 0), True),
        (lambda a, b: special.expit(1.2 * (a + b) - 3), False),
        # A large odds ratio, but the other variant's effect is visible in both groups.
        (lambda a, b: special.expit(4 * (a == 2) + b - 4), False),
    ],
)
def test_separation_needs_a_genotype_that_fixes_the_trait(compute_risk, expected):
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.5, (2, 3000)).astype(float)
    cases = (rng.random(3000) < compute_risk(*dosages)).astype(float)
    assert has_separation(dosages, cases) is expected
