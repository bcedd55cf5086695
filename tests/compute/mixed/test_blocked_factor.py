"""The single-precision factorization, against the dense solution in double precision."""

from dataclasses import replace

import numpy as np
import pytest

from compute.calls import Calls
from compute.core.chunks import Runner
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from compute.mixed.blocked_factor import BlockedFactor, compute_grm_blocks
from compute.mixed.models import fit_nulls
from compute.mixed.null import NullModel
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.simulation.genotypes import simulate_sibships, simulate_trait


def simulate_families(is_binary):
    """Return a GRM of all but 5 samples, and a trait that lacks a whole block of the others."""
    rng = np.random.default_rng(0)
    dosages = simulate_sibships(rng, 4, 150, 50, 6).astype(float)
    trait = simulate_trait(rng, dosages, 0.6)[0]
    dosages[:, ::9][rng.random((600, 34)) < 0.3] = np.nan
    trait = 1.0 * (trait > 0) if is_binary else trait
    trait[:5] = trait[60:140] = trait[::17] = np.nan
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    kinship = Kinship.of(source, np.arange(600), np.arange(600) // 150, np.arange(5, 300))
    models = fit_nulls(trait[:, None], rng.normal(size=(300, 2)), binary=[0] * is_binary)
    return kinship, models.fitted[0].outcome


@pytest.mark.parametrize("is_binary", [False, True])
def test_solutions_equal_those_of_the_dense_covariance(is_binary, monkeypatch):
    monkeypatch.setattr("compute.mixed.blocked_factor._BLOCK_SAMPLES", 64)
    monkeypatch.setattr("compute.mixed.blocked_factor._BATCH_VARIANTS", 100)
    kinship, outcome = simulate_families(is_binary)
    null_model, identity = NullModel.fit_independent(outcome), np.eye(len(outcome.samples))
    weighting = null_model.weight_and_residualize(identity)
    grm = kinship.to_dense(outcome.samples).compute_loco_matrix(NO_CHROMOSOME)
    columns = weighting @ np.random.default_rng(1).normal(size=(len(identity), 4))
    expected = np.linalg.solve(identity + 20 * weighting @ grm @ weighting.T, columns)
    factor = BlockedFactor.from_grm(
        compute_grm_blocks(kinship), outcome.samples - 5, null_model, 20
    )
    np.testing.assert_allclose(factor.solve_columns(columns), expected, atol=2e-5)


def test_only_many_columns_are_solved_by_the_factorization():
    kinship, outcome = simulate_families(is_binary=False)
    fitter = WholeGenomeNullFitter(kinship, 1, Runner(), expected_column_count=2)
    iterative = fitter.fit(outcome, dense_up_to=0)
    factorized = replace(fitter, expected_column_count=2000).fit(outcome, dense_up_to=0)
    assert iterative.apply_inverse.func.__name__ == "solve_columns"
    assert isinstance(factorized.apply_inverse.__self__, BlockedFactor)
    np.testing.assert_allclose(factorized.residuals, iterative.residuals, atol=5e-3)
